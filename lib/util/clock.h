/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Clocks, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "datapath/wire/base.h"

static inline uint64_t rscope_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * RSCOPE_SECOND + now.tv_nsec;
}

static inline struct timespec rscope_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / RSCOPE_SECOND), (long)(ns % RSCOPE_SECOND) };
}
