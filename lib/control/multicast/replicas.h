/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The groups that this host replicates, on the orders of their senders' agents, its own included.
 */
#pragma once

#include "control/channel.h"
#include "control/handover.h"
#include "control/links.h"

/* What an agent says as it stops is not repeated later, so it is sent this many times. */
#define RSCOPE_LAST_WORD_COPIES 3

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

void rscope_replicas_readmit(struct rscope_replicas *replicas,
			     const struct rscope_peer_message *message,
			     struct rscope_peer_message *reply);

/* Also tells their senders' agents not to expect statuses. */
void rscope_replicas_save(const struct rscope_replicas *replicas, struct rscope_channel *channel,
			  struct rscope_handover *handover);
void rscope_replicas_restore(struct rscope_replicas *replicas, struct rscope_handover *handover);

/* Drops those whose orders have stopped. */
void rscope_replicas_sweep(struct rscope_replicas *replicas, uint64_t now_ns);

/* Adds those of other hosts, as rscope_groups_export() does if it @hides_qpns. 0 or -ENOMEM. */
int rscope_replicas_report(const struct rscope_replicas *replicas, bool hides_qpns,
			   struct rscope_control *control);
