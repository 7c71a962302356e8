// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Two files at once: captures from two points, or two hosts' recordings. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as_two_files(data, size);
	return 0;
}
