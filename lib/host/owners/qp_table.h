/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows QPs from one listing to the next: whose they are, when they fail and when they go. */
#pragma once

#include "host/owners/qp_index.h"
#include "model/snapshot.h"

struct rscope_qp_table {
	struct rscope_qp_index index;
	struct rscope_local_qp *qps;
	struct rscope_qp_history *histories;
	size_t count;
	uint64_t complete_ns; /* the last listing that had every device in it */
};

void rscope_qp_table_init(struct rscope_qp_table *table);
void rscope_qp_table_free(struct rscope_qp_table *table);

/* Rewrites snapshot->host.qps, with the live ones first. Returns 0 or -ENOMEM. */
int rscope_qp_table_update(struct rscope_qp_table *table, const struct rscope_qp_listing *listing,
			   struct rscope_snapshot *snapshot);

/* Rewrites host->qps as the last update did. Returns 0 or -ENOMEM. */
int rscope_qp_table_show(const struct rscope_qp_table *table, struct rscope_host *host);

/* How long after a listing that took @cost_ns the next one is due. */
static inline uint64_t rscope_listing_interval(uint64_t cost_ns)
{
	/* Just under a second, so that a refresh each second is not made to wait for two. */
	return rscope_max(900 * RSCOPE_MS, 50 * cost_ns);
}
