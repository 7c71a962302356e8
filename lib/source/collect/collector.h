/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the engine's tables into a snapshot, and retires what has gone idle. */
#pragma once

#include "findings/spells.h"
#include "model/filter.h"
#include "model/snapshot.h"
#include "source/collect/tables.h"
#include "util/hash.h"

struct rscope_collector_options {
	struct rscope_filter filter;
	uint64_t idle_ns; /* 0 retires nothing */
	/* Retired flows to go on showing. Each is in at least one snapshot, with its last counts.
	 */
	size_t keep_retired;
};

/* What the source knows about where it stands. */
struct rscope_standpoint {
	struct rscope_hash local_addresses; /* as a key's source; for live hooks */
	bool whole_host;		    /* a capture on Linux's "any" device */
	/* Optional. Gives NULL where it does not know. */
	const struct rscope_owner *(*find_owner)(void *context, const struct rscope_flow *flow);
	void *context;
};

struct rscope_ranked_flow {
	uint64_t first_ns;
	const struct rscope_flow *flow;
};

typedef RSCOPE_LIST(struct rscope_ranked_flow) rscope_ranked_list;

struct rscope_collector {
	struct rscope_collector_options options;
	struct rscope_tables *tables;
	struct rscope_snapshot *snapshot;
	struct rscope_standpoint standpoint;
	struct rscope_hash flows;
	struct rscope_hash peers;
	struct rscope_hash setups;
	struct rscope_spells spells;
	RSCOPE_LIST(struct rscope_flow *) retired; /* oldest first */
	RSCOPE_LIST(struct rscope_key) idle;	   /* found during a visit, to be taken after it */
	/* The flows to show, as they lie in memory, and the same of the snapshot before. */
	rscope_ranked_list gathered;
	rscope_ranked_list gathered_before;
	void *latest_found; /* in ->flows, during a sweep */
	struct rscope_tally live_totals;
	struct rscope_tally retired_totals;
	uint64_t serials;
	uint64_t previous_ns;
	uint64_t return_paths_swept_ns; /* 0 if that is due */
};

void rscope_collector_init(struct rscope_collector *collector,
			   const struct rscope_collector_options *options,
			   struct rscope_tables *tables, struct rscope_snapshot *snapshot);
void rscope_collector_free(struct rscope_collector *collector);

/* Brings the snapshot, findings and all, up to its ->now_ns. Returns 0 or a negative errno. */
int rscope_collect(struct rscope_collector *collector);

/* For a snapshot that was read from JSON: applies the filter, and sums its flows into peers. */
int rscope_collect_imported(struct rscope_collector *collector);

/* Only the filtering. */
void rscope_filter_imported(struct rscope_snapshot *snapshot, const struct rscope_filter *filter);
