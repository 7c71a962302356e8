/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The size of the last-level cache. */
#pragma once

#include <stdint.h>

/* That of the first CPU, or 0 if sysfs does not say. */
uint64_t rscope_llc_bytes(void);

/* A backlog shares the cache with the program's own data, and with other programs. */
uint64_t rscope_default_budget(void);
