// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/history/series.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define FIRST_WIDTH_NS 1000

/* @more gives up its RTTs. */
static void merge(struct rscope_slot *sum, struct rscope_slot *more)
{
	for (int i = 0; i < RSCOPE_MEASURES; i++) {
		sum->amounts[i] += more->amounts[i];
		sum->measured_ns[i] += more->measured_ns[i];
	}
	if (!sum->rtts) {
		sum->rtts = more->rtts;
		return;
	}
	for (int i = 0; more->rtts && i < RSCOPE_RTT_BUCKETS; i++)
		sum->rtts[i] += more->rtts[i];
	free(more->rtts);
}

/* Widens the slots until they hold both moments too. */
static int reach(struct rscope_series *series, uint64_t first_ns, uint64_t last_ns)
{
	struct rscope_series wider = *series;
	int doublings = 0;

	wider.width_ns = series->width_ns ?: FIRST_WIDTH_NS;
	wider.first = first_ns / wider.width_ns;
	wider.last = last_ns / wider.width_ns;
	if (series->slots) {
		wider.first = rscope_min(wider.first, series->first);
		wider.last = rscope_max(wider.last, series->last);
	}
	for (; wider.last - wider.first >= RSCOPE_SERIES_SLOTS; doublings++) {
		wider.width_ns *= 2;
		wider.first /= 2;
		wider.last /= 2;
	}
	if (doublings || !series->slots) {
		wider.slots = calloc(RSCOPE_SERIES_SLOTS, sizeof(*wider.slots));
		if (!wider.slots)
			return -ENOMEM;
		for (uint64_t i = series->first; series->slots && i <= series->last; i++)
			merge(rscope_series_slot(&wider, i >> doublings),
			      rscope_series_slot(series, i));
		free(series->slots);
	}
	*series = wider;
	return 0;
}

static int add_share(struct rscope_slot *slot, const struct rscope_gain *gain, double share,
		     uint64_t ns)
{
	for (int i = 0; i < RSCOPE_MEASURES; i++) {
		slot->amounts[i] += share * (double)gain->amounts[i];
		slot->measured_ns[i] += gain->measured[i] ? ns : 0;
	}
	if (!gain->rtt.samples)
		return 0;
	slot->rtts = slot->rtts ?: calloc(RSCOPE_RTT_BUCKETS, sizeof(*slot->rtts));
	if (!slot->rtts)
		return -ENOMEM;
	for (int i = 0; i < RSCOPE_RTT_BUCKETS; i++)
		slot->rtts[i] += (float)(share * (double)gain->rtt.buckets[i]);
	return 0;
}

int rscope_series_add(struct rscope_series *series, uint64_t from_ns, uint64_t to_ns,
		      const struct rscope_gain *gain)
{
	uint64_t span_ns = rscope_elapsed(from_ns, to_ns);
	int err = reach(series, from_ns, span_ns ? to_ns - 1 : from_ns);

	if (err)
		return err;
	for (int i = 0; i < RSCOPE_MEASURES; i++) {
		series->totals[i] += gain->amounts[i];
		series->measured[i] |= gain->measured[i];
	}
	do {
		uint64_t width_ns = series->width_ns;
		uint64_t ns =
			rscope_min(width_ns - from_ns % width_ns, rscope_elapsed(from_ns, to_ns));

		err = add_share(rscope_series_slot(series, from_ns / width_ns), gain,
				span_ns ? (double)ns / (double)span_ns : 1, ns);
		from_ns += ns;
	} while (!err && from_ns < to_ns);
	return err;
}

double rscope_slot_rate(const struct rscope_slot *slot, enum rscope_measure measure)
{
	uint64_t ns = slot->measured_ns[measure];

	return ns ? slot->amounts[measure] * 1e9 / (double)ns : NAN;
}

double rscope_slot_rtt(const struct rscope_slot *slot, double fraction)
{
	double all = 0, below = 0;

	if (!slot->rtts)
		return NAN;
	for (int i = 0; i < RSCOPE_RTT_BUCKETS; i++)
		all += slot->rtts[i];
	for (int i = 0; all > 0 && i < RSCOPE_RTT_BUCKETS; i++) {
		below += slot->rtts[i];
		if (below >= fraction * all)
			return (double)(rscope_bucket_start(i) + rscope_bucket_start(i + 1)) / 2;
	}
	return NAN;
}

void rscope_series_free(struct rscope_series *series)
{
	for (int i = 0; series->slots && i < RSCOPE_SERIES_SLOTS; i++)
		free(series->slots[i].rtts);
	free(series->slots);
	*series = (struct rscope_series){ 0 };
}
