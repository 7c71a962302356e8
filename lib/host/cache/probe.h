/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much backlog the cache really holds, by measurement. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/error.h"

#define RSCOPE_MOST_CACHE_POINTS 32

/* What it costs to write a backlog of this size and then read it. */
struct rscope_cache_point {
	uint64_t bytes;
	double ns_per_byte;
};

/* Sizes rise, and double at every second point. */
struct rscope_cache_curve {
	struct rscope_cache_point points[RSCOPE_MOST_CACHE_POINTS];
	size_t count;
};

/* A backlog of this size is far too large for the cache. */
uint64_t rscope_uncached_bytes(void);

/* Memory that is already paged in, so that no fault is timed. Free it with free(). */
void *rscope_cache_arena(size_t bytes);

/* Keeps the calling thread on its CPU: moving would leave its cache behind. */
void rscope_stay_on_cpu(void);

/* Takes a few seconds of one CPU. Returns 0 or a negative errno. */
int rscope_cache_sweep(struct rscope_cache_curve *curve, struct rscope_error *error);

/* The largest backlog before the cost climbs to that of memory, or NULL if there is no climb. */
const struct rscope_cache_point *rscope_cache_knee(const struct rscope_cache_curve *curve);
