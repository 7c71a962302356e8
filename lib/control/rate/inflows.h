/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CARC at the receiver: feeds the law, and gets its grants to whatever can enforce them. */
#pragma once

#include "control/channel.h"
#include "control/enrolled.h"
#include "control/links.h"
#include "control/rate/carc.h"

struct rscope_inflows {
	struct rscope_links *links;
	struct rscope_channel *channel;
	bool dry_run;
	struct rscope_carc pool;
	struct rscope_hash all; /* each value starts with its struct rscope_enrolled */
	struct rscope_hash processes;
	RSCOPE_LIST(struct rscope_carc_qp *) by_claimant;
	bool changed; /* since that was listed */
	uint64_t checked_ns;
	uint64_t grants;
};

void rscope_inflows_init(struct rscope_inflows *inflows, struct rscope_links *links,
			 struct rscope_channel *channel, uint64_t budget, bool dry_run);
void rscope_inflows_free(struct rscope_inflows *inflows);

/* Replaces any earlier enrolment of the QP. Returns 0 or a negative errno. */
int rscope_inflows_add(struct rscope_inflows *inflows, const struct rscope_enrolled *qp);
void rscope_inflows_remove(struct rscope_inflows *inflows, struct rscope_enrolled *qp);

void rscope_inflows_take_receipt(struct rscope_inflows *inflows,
				 const struct rscope_peer_message *message, uint64_t now_ns);

/* Returns how soon the next step is wanted, or UINT64_MAX. */
uint64_t rscope_inflows_step(struct rscope_inflows *inflows, uint64_t now_ns);

/* Returns 0 or -ENOMEM. */
int rscope_inflows_report(const struct rscope_inflows *inflows, struct rscope_control *control);
