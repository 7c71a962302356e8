// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/histogram.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t rscope_bucket_start(int bucket)
{
	int shift = bucket / RSCOPE_RTT_STEPS + RSCOPE_RTT_FIRST_BIT - RSCOPE_RTT_STEP_BITS;

	return (uint64_t)(RSCOPE_RTT_STEPS + bucket % RSCOPE_RTT_STEPS) << shift;
}

uint64_t rscope_quantile(const struct rscope_histogram *histogram, double fraction)
{
	struct rscope_slim_histogram view = rscope_slim_view(histogram);

	return rscope_slim_quantile(&view, fraction);
}

void rscope_histogram_add(struct rscope_histogram *sum, const struct rscope_histogram *more)
{
	struct rscope_slim_histogram view = rscope_slim_view(more);

	rscope_histogram_add_slim(sum, &view);
}

struct rscope_slim_histogram rscope_slim_view(const struct rscope_histogram *whole)
{
	return (struct rscope_slim_histogram){ whole->samples,
					       whole->sum_ns,
					       whole->min_ns,
					       whole->max_ns,
					       (uint64_t *)whole->buckets,
					       0,
					       RSCOPE_RTT_BUCKETS };
}

void rscope_histogram_add_slim(struct rscope_histogram *sum,
			       const struct rscope_slim_histogram *more)
{
	if (!more->samples)
		return;
	sum->min_ns = sum->samples ? rscope_min(sum->min_ns, more->min_ns) : more->min_ns;
	sum->max_ns = rscope_max(sum->max_ns, more->max_ns);
	sum->samples += more->samples;
	sum->sum_ns += more->sum_ns;
	for (int i = 0; i < more->count; i++)
		sum->buckets[more->first + i] += more->buckets[i];
}

struct rscope_histogram rscope_widen(const struct rscope_slim_histogram *slim)
{
	struct rscope_histogram whole = { 0 };

	rscope_histogram_add_slim(&whole, slim);
	return whole;
}

/* The harmonic mean of the edges is as far from one as from the other, in proportion. */
static uint64_t bucket_middle(int bucket)
{
	double low = (double)rscope_bucket_start(bucket);
	double high = (double)rscope_bucket_start(bucket + 1);

	return (uint64_t)lrint(2 * low * high / (low + high));
}

uint64_t rscope_slim_quantile(const struct rscope_slim_histogram *slim, double fraction)
{
	uint64_t rank = (uint64_t)ceil(fraction * (double)slim->samples), seen = 0;
	int place = 0;

	while (place < slim->count - 1 && (seen += slim->buckets[place]) < rank)
		place++;
	return rscope_min(rscope_max(bucket_middle(slim->first + place), slim->min_ns),
			  slim->max_ns);
}

/* Makes room for the buckets from @first to @last, which include those that it has. */
static int stretch(struct rscope_slim_histogram *slim, size_t first, size_t last)
{
	uint64_t *buckets;

	if (last + 1 - first == slim->count)
		return 0;
	buckets = calloc(last + 1 - first, sizeof(*buckets));
	if (!buckets)
		return -ENOMEM;
	if (slim->count)
		memcpy(buckets + (slim->first - first), slim->buckets,
		       slim->count * sizeof(*buckets));
	free(slim->buckets);
	slim->buckets = buckets;
	slim->first = first;
	slim->count = last + 1 - first;
	return 0;
}

int rscope_slim_copy(struct rscope_slim_histogram *slim, const struct rscope_histogram *whole)
{
	size_t first = 0, last = RSCOPE_RTT_BUCKETS - 1;

	if (!whole->samples)
		return 0;
	while (first < last && !whole->buckets[first])
		first++;
	while (first < last && !whole->buckets[last])
		last--;
	if (stretch(slim, first, last))
		return -ENOMEM;
	memcpy(slim->buckets, whole->buckets + first, slim->count * sizeof(*slim->buckets));
	slim->samples = whole->samples;
	slim->sum_ns = whole->sum_ns;
	slim->min_ns = whole->min_ns;
	slim->max_ns = whole->max_ns;
	return 0;
}

int rscope_slim_add(struct rscope_slim_histogram *sum, const struct rscope_slim_histogram *more)
{
	size_t first = more->first, end = first + more->count;

	if (!more->samples)
		return 0;
	if (sum->count) {
		first = rscope_min(first, sum->first);
		end = rscope_max(end, sum->first + sum->count);
	}
	if (stretch(sum, first, end - 1))
		return -ENOMEM;
	sum->min_ns = sum->samples ? rscope_min(sum->min_ns, more->min_ns) : more->min_ns;
	sum->max_ns = rscope_max(sum->max_ns, more->max_ns);
	sum->samples += more->samples;
	sum->sum_ns += more->sum_ns;
	for (int i = 0; i < more->count; i++)
		sum->buckets[more->first - first + i] += more->buckets[i];
	return 0;
}

int rscope_slim_follow(struct rscope_slim_histogram *slim, const struct rscope_rtts *rtts,
		       struct rscope_slim_histogram *fresh)
{
	const struct rscope_rtt_summary *summary = &rtts->summary;
	uint64_t samples = 0;

	fresh->samples = 0;
	if (summary->sum_ns == slim->sum_ns)
		return 0;
	slim->min_ns = rscope_min(slim->min_ns ?: UINT64_MAX, summary->min_ns);
	slim->max_ns = rscope_max(slim->max_ns, summary->max_ns);
	if (stretch(slim, rscope_rtt_bucket(slim->min_ns), rscope_rtt_bucket(slim->max_ns)))
		return -ENOMEM;
	for (int i = 0; i < slim->count; i++) {
		uint32_t gain = rtts->buckets[slim->first + i] - (uint32_t)slim->buckets[i];

		fresh->buckets[i] = gain;
		slim->buckets[i] += gain;
		samples += gain;
	}
	*fresh = (struct rscope_slim_histogram){ samples,	 summary->sum_ns - slim->sum_ns,
						 slim->min_ns,	 slim->max_ns,
						 fresh->buckets, slim->first,
						 slim->count };
	slim->samples += samples;
	slim->sum_ns = summary->sum_ns;
	return 0;
}
