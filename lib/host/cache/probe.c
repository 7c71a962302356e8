// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/cache/probe.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cache/size.h"
#include "util/clock.h"
#include "util/list.h"
#include "util/pattern.h"

#define SMALLEST_BYTES (256 << 10)
#define LEAST_UNCACHED_BYTES (128 << 20)
#define MOST_UNCACHED_BYTES (1 << 30)
#define ROUNDS 9
#define BYTES_A_TIMING (64 << 20)

/* The cheapest of this many last points stands for memory, whose cost is the noisiest. */
#define MEMORY_POINTS 5
/* Memory must cost this many times what the cache does, for there to be a knee. */
#define LEAST_CLIMB 1.25
/* Within one level of cache, twice the backlog costs at most this many times as much. */
#define LEVEL_SLOPE 1.10

uint64_t rscope_uncached_bytes(void)
{
	return rscope_min(rscope_max(8 * rscope_llc_bytes(), LEAST_UNCACHED_BYTES),
			  MOST_UNCACHED_BYTES);
}

void *rscope_cache_arena(size_t bytes)
{
	void *arena;

	if (posix_memalign(&arena, getpagesize(), bytes))
		return NULL;
	rscope_pattern_fill(arena, bytes, UINT64_MAX);
	return arena;
}

void rscope_stay_on_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t only;

	if (cpu < 0)
		return;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	/* If this is refused, the figures are only noisier. */
	sched_setaffinity(0, sizeof(only), &only);
}

static bool write_and_read(void *arena, uint64_t bytes, uint64_t passes)
{
	bool intact = true;

	for (uint64_t pass = 0; pass < passes; pass++) {
		rscope_pattern_fill(arena, bytes, pass);
		intact &= rscope_pattern_matches(arena, bytes, pass);
	}
	return intact;
}

/* On the thread's own clock, which leaves out the time that others have the CPU. */
static double time_backlog(void *arena, uint64_t bytes, bool *intact)
{
	uint64_t passes = rscope_max(BYTES_A_TIMING / bytes, 1), start_ns;

	/* The size before left other lines in the cache. */
	*intact &= write_and_read(arena, bytes, 1);
	start_ns = rscope_clock(CLOCK_THREAD_CPUTIME_ID);
	*intact &= write_and_read(arena, bytes, passes);
	return (double)(rscope_clock(CLOCK_THREAD_CPUTIME_ID) - start_ns) /
	       (double)(passes * bytes);
}

static int by_cost(const void *a, const void *b)
{
	return rscope_compare(*(const double *)a, *(const double *)b);
}

int rscope_cache_sweep(struct rscope_cache_curve *curve, struct rscope_error *error)
{
	uint64_t largest = rscope_uncached_bytes();
	double costs[RSCOPE_MOST_CACHE_POINTS][ROUNDS];
	void *arena;
	bool intact = true;

	rscope_stay_on_cpu();
	arena = rscope_cache_arena(largest);
	if (!arena)
		return rscope_fail(error, ENOMEM, "the sweep needs %d MiB of memory; free some",
				   (int)(largest >> 20));
	curve->count = 0;
	for (uint64_t bytes = SMALLEST_BYTES; bytes <= largest;
	     bytes += bytes / (curve->count % 2 ? 2 : 3))
		curve->points[curve->count++].bytes = bytes;
	/* Every size in each round, so that a busy spell cannot pass for a step in the curve. */
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < curve->count; i++)
			costs[i][round] = time_backlog(arena, curve->points[i].bytes, &intact);
	for (size_t i = 0; i < curve->count; i++) {
		qsort(costs[i], ROUNDS, sizeof(double), by_cost);
		curve->points[i].ns_per_byte = costs[i][ROUNDS / 2];
	}
	free(arena);
	if (!intact)
		return rscope_fail(error, EIO, "memory did not keep what was written; test it");
	return 0;
}

/*
 * Each level of cache is a plateau, and the last is wanted, so this walks down from the memory's.
 * Noise only adds, and a larger backlog is never cheaper: a point costs no more than any after it.
 */
const struct rscope_cache_point *rscope_cache_knee(const struct rscope_cache_curve *curve)
{
	double costs[RSCOPE_MOST_CACHE_POINTS], least = INFINITY;

	if (curve->count < MEMORY_POINTS)
		return NULL;
	for (size_t i = curve->count; i--;)
		costs[i] = least = fmin(least, curve->points[i].ns_per_byte);
	for (size_t memory = curve->count - MEMORY_POINTS, i = memory; i >= 2; i--) {
		if (costs[i] * LEAST_CLIMB > costs[memory])
			continue;
		if (costs[i] <= costs[i - 2] * LEVEL_SLOPE)
			return &curve->points[i];
	}
	return NULL;
}
