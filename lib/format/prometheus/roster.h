/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which peers have series of their own, when not all can, and the sum of the rest. A peer's series
 * always have its whole counts. The rest's grow by what peers gain while they are off the list, so
 * neither falls or leaps when a peer moves.
 */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

#define RSCOPE_VANTAGES (RSCOPE_AT_RESPONDER + 1)

/* One bucket to each doubling. */
#define RSCOPE_EXPORTED_BUCKETS (RSCOPE_RTT_BUCKETS / RSCOPE_RTT_STEPS)

/* In the place of a peer's count of flows, it marks the sum of those that are left out. */
#define RSCOPE_THE_REST UINT32_MAX

struct rscope_roster {
	struct rscope_hash peers;
	RSCOPE_LIST(const struct rscope_peer *) listed; /* in the snapshot's order */
	bool has_rest;					/* some peer has been left out */
	struct rscope_peer rest;			/* only its tally's counts */
	struct rscope_histogram rest_rtts[RSCOPE_VANTAGES];
	uint8_t counters[RSCOPE_FLOW_COUNTERS]; /* those that the rest's series need */
	size_t counter_count;
	uint64_t round;
	uint64_t previous_ns;
};

void rscope_roster_init(struct rscope_roster *roster);
void rscope_roster_free(struct rscope_roster *roster);

/* Lists @room peers at most. It may take one snapshot twice. Returns 0 or -ENOMEM. */
int rscope_roster_update(struct rscope_roster *roster, const struct rscope_snapshot *snapshot,
			 size_t room);
