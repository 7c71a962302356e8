/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What one host measured over time, in a fixed number of slots that double as time goes on. */
#pragma once

#include <stdbool.h>

#include "model/histogram.h"

#define RSCOPE_SERIES_SLOTS 256

enum rscope_measure {
	/* From packets. */
	RSCOPE_SEEN_FRAMES,
	RSCOPE_SEEN_BYTES,
	RSCOPE_SEEN_RESENDS,
	RSCOPE_SEEN_GAPS,
	RSCOPE_SEEN_SEQUENCE_NAKS,
	RSCOPE_SEEN_RNR_NAKS,
	RSCOPE_SEEN_CE_MARKS,
	RSCOPE_SEEN_CNPS,
	RSCOPE_SEEN_PAUSES,
	/* From ports' counters. */
	RSCOPE_COUNTED_TX_BYTES,
	RSCOPE_COUNTED_RX_BYTES,
	RSCOPE_COUNTED_RESENDS,
	RSCOPE_COUNTED_GAPS,
	RSCOPE_COUNTED_SEQUENCE_NAKS,
	RSCOPE_COUNTED_RNR_NAKS,
	RSCOPE_COUNTED_CE_MARKS,
	RSCOPE_COUNTED_CNPS,
	RSCOPE_COUNTED_PAUSES_RECEIVED,
	RSCOPE_COUNTED_PAUSES_SENT,
	/* From traced programs. */
	RSCOPE_TRACED_BYTES,
	RSCOPE_TRACED_LATENCY_NS,
	RSCOPE_TRACED_LATENCY_SAMPLES,
	RSCOPE_MEASURES,
};

#define RSCOPE_FLOW_MEASURES RSCOPE_SEEN_PAUSES

/* What some stretch of time added. */
struct rscope_gain {
	uint64_t amounts[RSCOPE_MEASURES];
	bool measured[RSCOPE_MEASURES];
	struct rscope_histogram rtt;
};

struct rscope_slot {
	double amounts[RSCOPE_MEASURES];
	uint64_t measured_ns[RSCOPE_MEASURES]; /* how much of the slot each was measured for */
	float *rtts;			       /* RSCOPE_RTT_BUCKETS of them, or NULL */
};

/* Slot N starts N widths after the epoch. All zeroes is an empty series. */
struct rscope_series {
	uint64_t width_ns; /* 0 while it is empty */
	uint64_t first;
	uint64_t last;
	uint64_t totals[RSCOPE_MEASURES];
	bool measured[RSCOPE_MEASURES]; /* at any time */
	struct rscope_slot *slots;	/* a ring */
};

/*
 * Spreads @gain evenly from @from_ns up to @to_ns, on the wall clock. If the two are equal it goes
 * to that moment's slot, and adds no measured time. Returns 0 or -ENOMEM.
 */
int rscope_series_add(struct rscope_series *series, uint64_t from_ns, uint64_t to_ns,
		      const struct rscope_gain *gain);

static inline struct rscope_slot *rscope_series_slot(const struct rscope_series *series,
						     uint64_t number)
{
	return &series->slots[number % RSCOPE_SERIES_SLOTS];
}

/* These two give NAN for what was not measured. The first is for each second. */
double rscope_slot_rate(const struct rscope_slot *slot, enum rscope_measure measure);
double rscope_slot_rtt(const struct rscope_slot *slot, double fraction);

void rscope_series_free(struct rscope_series *series);
