/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One look at a physical netdev's pause counters, through ethtool and DCB. */
#pragma once

#include "net/netdev.h"

enum rscope_pause_unit {
	RSCOPE_PAUSE_FRAMES,
	RSCOPE_PAUSE_MICROSECONDS,
	RSCOPE_PAUSE_UNITS,
};

#define RSCOPE_PAUSE_SLOTS (RSCOPE_PAUSE_CLASSES * RSCOPE_PAUSE_WAYS * RSCOPE_PAUSE_UNITS)

static inline int rscope_pause_slot(int priority, enum rscope_pause_way way,
				    enum rscope_pause_unit unit)
{
	return (priority * RSCOPE_PAUSE_WAYS + (int)way) * RSCOPE_PAUSE_UNITS + (int)unit;
}

struct rscope_pause_sample {
	bool has[RSCOPE_PAUSE_SLOTS];
	uint64_t values[RSCOPE_PAUSE_SLOTS];
};

/* The slot of an ethtool statistic, or -1 if it is not about pause. */
int rscope_pause_slot_named(const char *statistic);

/* Fills the frame counts that the sample lacks, for the priorities that have PFC on. */
void rscope_pause_sample_add_dcb(struct rscope_pause_sample *sample, const struct rscope_dcb *dcb);

/* Fills a sample of zeroes. Returns 0, even if it has no such counters, or negative errno. */
typedef int rscope_pause_sampler(const char *sysfs, const char *netdev,
				 struct rscope_pause_sample *sample);
rscope_pause_sampler rscope_sample_pause;
