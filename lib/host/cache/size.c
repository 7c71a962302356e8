// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/cache/size.h"

#include <fcntl.h>
#include <stdlib.h>

#include "util/sysfs.h"

#define USABLE_PART 4
#define ASSUMED_LLC_BYTES (16 << 20)

uint64_t rscope_llc_bytes(void)
{
	uint64_t largest = 0;

	for (int index = 0;; index++) {
		int cache = rscope_sysfs_open(AT_FDCWD,
					      "/sys/devices/system/cpu/cpu0/cache/index%d", index);
		uint64_t bytes;
		char size[32];

		if (cache < 0)
			return largest;
		/* The kernel always writes it as "32768K". */
		rscope_sysfs_text(cache, "size", size, sizeof(size));
		rscope_sysfs_close(cache);
		bytes = strtoull(size, NULL, 10) << 10;
		largest = bytes > largest ? bytes : largest;
	}
}

uint64_t rscope_default_budget(void)
{
	return (rscope_llc_bytes() ?: ASSUMED_LLC_BYTES) / USABLE_PART;
}
