/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns counts that only grow into a series for each host. */
#pragma once

#include "model/filter.h"
#include "model/history/series.h"
#include "model/snapshot.h"
#include "util/hash.h"

struct rscope_host_history {
	char name[RSCOPE_HOST_NAME]; /* empty where there can be only one */
	struct rscope_series series;
	struct rscope_hash baselines; /* the counts of each flow, port and QP when last taken */
	uint64_t takes;
	uint64_t previous_ns;
	uint32_t run;
};

/* All zeroes is an empty one, with no filter. */
struct rscope_history {
	struct rscope_hash hosts; /* of struct rscope_host_history; never added up, since two hosts
				     see the same packets */
	struct rscope_filter filter;
	bool is_incomplete; /* memory ran out */
};

/* Adds it if it is new. Gives NULL if there is no memory. */
struct rscope_host_history *rscope_history_host(struct rscope_history *history, const char *name);

/* Takes that host's next snapshot. Unless it is @inside the window, it is only the baseline. */
void rscope_history_take(struct rscope_history *history, const char *name,
			 const struct rscope_snapshot *snapshot, bool inside);

/*
 * For a source that knows which flows have changed, as a capture does. Adds to @gain what is new of
 * the flow since it was last given under @key.
 */
void rscope_history_take_flow(struct rscope_history *history, struct rscope_host_history *host,
			      const struct rscope_key *key, const struct rscope_flow *flow,
			      struct rscope_gain *gain);

void rscope_history_free(struct rscope_history *history);
