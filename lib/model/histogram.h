/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A distribution of round-trip times, in the engine's buckets. */
#pragma once

#include <stdint.h>

#include "datapath/track/rtt.h"

struct rscope_histogram {
	uint64_t samples;
	uint64_t sum_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint64_t buckets[RSCOPE_RTT_BUCKETS];
};

/* Where a bucket starts. RSCOPE_RTT_BUCKETS gives the end of the last. */
uint64_t rscope_bucket_start(int bucket);

/* @fraction is 0.5 for the median. The histogram must have samples. */
uint64_t rscope_quantile(const struct rscope_histogram *histogram, double fraction);

void rscope_histogram_add(struct rscope_histogram *sum, const struct rscope_histogram *more);

/* The same for a flow. There are many flows, so it keeps no empty ends. */
struct rscope_slim_histogram {
	uint64_t samples;
	uint64_t sum_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint64_t *buckets; /* allocated, unless it is a view */
	uint16_t first;
	uint16_t count;
};

/* For reading only. It lasts as long as @whole does. */
struct rscope_slim_histogram rscope_slim_view(const struct rscope_histogram *whole);

struct rscope_histogram rscope_widen(const struct rscope_slim_histogram *slim);
void rscope_histogram_add_slim(struct rscope_histogram *sum,
			       const struct rscope_slim_histogram *more);

/* As rscope_quantile(). */
uint64_t rscope_slim_quantile(const struct rscope_slim_histogram *slim, double fraction);

/* These return 0 or -ENOMEM. This one is for a histogram that is empty. */
int rscope_slim_copy(struct rscope_slim_histogram *slim, const struct rscope_histogram *whole);

/* This one widens @sum as far as it must. */
int rscope_slim_add(struct rscope_slim_histogram *sum, const struct rscope_slim_histogram *more);

/*
 * Catches up with the engine's buckets, which wrap. @fresh gets what came since the last time, and
 * must come with room for RSCOPE_RTT_BUCKETS.
 */
int rscope_slim_follow(struct rscope_slim_histogram *slim, const struct rscope_rtts *rtts,
		       struct rscope_slim_histogram *fresh);
