// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* pcap and pcapng files, plain or compressed. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size && *data != '{')
		read_as_source(data, size);
	return 0;
}
