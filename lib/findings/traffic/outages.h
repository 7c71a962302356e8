/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Many hosts that fall silent to each other at once have one cause. This finds who is cut off. */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

typedef RSCOPE_LIST(struct rscope_addr) rscope_host_list;

/* Both lists are in the order of addresses. */
struct rscope_outage {
	rscope_host_list cut_off;
	rscope_host_list others; /* that only miss those */
	size_t others_working;	 /* of them, those that still get answers elsewhere */
};

struct rscope_outages {
	struct rscope_hash pairs;
	RSCOPE_LIST(struct rscope_outage) all;
};

void rscope_outages_init(struct rscope_outages *outages);
void rscope_outages_free(struct rscope_outages *outages);

/* Takes each flow in turn, and then finds the outages. Both return 0 or -ENOMEM. */
int rscope_outages_note(struct rscope_outages *outages, const struct rscope_flow *flow,
			bool silent);
int rscope_find_outages(struct rscope_outages *outages);

/* The outage that a silent flow is part of, or NULL. */
const struct rscope_outage *rscope_outage_of(const struct rscope_outages *outages,
					     const struct rscope_flow *flow);

/* With fewer silent responders, a finding for each is as clear, and assumes less. */
#define RSCOPE_OUTAGE_RESPONDERS 3
