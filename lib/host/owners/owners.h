/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Local QPs and their owners, from RDMA netlink and /proc. */
#pragma once

#include "model/snapshot.h"

struct rscope_owners;

/* Returns NULL if there is no memory. */
struct rscope_owners *rscope_owners_new(void);
void rscope_owners_free(struct rscope_owners *owners);

/*
 * Rewrites snapshot->host.qps with what netlink lists, which is asked as often as that is cheap, or
 * sets .owners_missing. Other sources may then add to those rows, and add rows after them. The
 * ports must have been refreshed first. Returns 0 or -ENOMEM.
 */
int rscope_owners_refresh(struct rscope_owners *owners, struct rscope_snapshot *snapshot);

/* The owner of the flow's end on this host, or NULL. It only looks in what is cached. */
const struct rscope_owner *rscope_owners_find(const struct rscope_owners *owners,
					      const struct rscope_snapshot *snapshot,
					      const struct rscope_flow *flow);
