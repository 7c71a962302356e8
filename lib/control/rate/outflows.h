/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CARC at the sender: puts other hosts' grants in the rate map, or hands them to a process. */
#pragma once

#include "control/channel.h"
#include "control/enrolled.h"
#include "control/links.h"

struct rscope_outflows {
	struct rscope_links *links;
	struct rscope_channel *channel;
	bool dry_run;
	struct rscope_hash all;
	struct rscope_hash holders; /* of struct rscope_enrolled: QPs that hold their own posts */
	uint64_t grants;
};

void rscope_outflows_init(struct rscope_outflows *outflows, struct rscope_links *links,
			  struct rscope_channel *channel, bool dry_run);
void rscope_outflows_free(struct rscope_outflows *outflows);

/* Replaces any earlier enrolment of the QP. Returns 0 or -ENOMEM. */
int rscope_outflows_add_holder(struct rscope_outflows *outflows, const struct rscope_enrolled *qp);
void rscope_outflows_remove_holder(struct rscope_outflows *outflows, struct rscope_enrolled *qp);

void rscope_outflows_take_grant(struct rscope_outflows *outflows,
				const struct rscope_peer_message *message, uint64_t now_ns);

/* Tells receivers what has been posted. Returns how soon it is wanted again, or UINT64_MAX. */
uint64_t rscope_outflows_step(struct rscope_outflows *outflows, uint64_t now_ns);

/* Forgets those whose grants have stopped. */
void rscope_outflows_sweep(struct rscope_outflows *outflows, uint64_t now_ns);

/* Returns 0 or -ENOMEM. */
int rscope_outflows_report(const struct rscope_outflows *outflows, struct rscope_control *control);
