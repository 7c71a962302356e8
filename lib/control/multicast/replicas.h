/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The groups that this host replicates, on the orders of their senders' agents, its own included.
 */
#pragma once

#include "control/links.h"
#include "proto/peer.h"
#include "util/hash.h"

struct rscope_replicas {
	struct rscope_links *links;
	struct rscope_hash all; /* by the key of their requests */
	bool taken[RSCOPE_MAX_GROUPS];
	unsigned int next_place;
};

void rscope_replicas_init(struct rscope_replicas *replicas, struct rscope_links *links);
void rscope_replicas_free(struct rscope_replicas *replicas);

/* An order that is from and to the same address is this host's own. */
void rscope_replicas_apply_order(struct rscope_replicas *replicas,
				 const struct rscope_peer_message *order,
				 struct rscope_peer_message *status, uint64_t now_ns);

/* Drops those whose orders have stopped. */
void rscope_replicas_sweep(struct rscope_replicas *replicas, uint64_t now_ns);

/* Adds those of other hosts, as rscope_groups_export() does if it @hides_qpns. 0 or -ENOMEM. */
int rscope_replicas_report(const struct rscope_replicas *replicas, bool hides_qpns,
			   struct rscope_control *control);
