/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which flows a line of a recording lists, and the sums of the others. */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

struct rscope_flow_listing {
	struct rscope_hash flows; /* what is remembered of each */
	struct rscope_hash sums;
	size_t rows[2]; /* of those: for peers, and for jobs */
	uint64_t lines;
	size_t seated; /* flows that are listed in every line, troubled or not */
	struct rscope_snapshot line;
};

/*
 * Makes listing->line a shallow copy of @snapshot, with every troubled flow and up to @most others;
 * or with all, if @most is 0. It must be given every snapshot. Returns 0 or -ENOMEM.
 */
int rscope_list_flows(struct rscope_flow_listing *listing, const struct rscope_snapshot *snapshot,
		      size_t most);

void rscope_flow_listing_free(struct rscope_flow_listing *listing);

/* The sum of the counts whose every rise gets a flow listed. */
uint64_t rscope_trouble_count(const struct rscope_tally *tally);

/*
 * For a pass over a line's flows, in which *@next starts at 0. Gives the counts that @flow had at
 * the line before, if that one left it out; or else NULL.
 */
const struct rscope_tally *rscope_counts_on_joining(const struct rscope_snapshot *line,
						    const struct rscope_flow *flow, size_t *next);
