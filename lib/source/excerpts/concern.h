/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which packets a finding is about. */
#pragma once

#include "model/snapshot.h"

/* Beside the packets of the flows that it names. */
enum rscope_topic {
	RSCOPE_ABOUT_PAUSES = 1 << 0,
	RSCOPE_ABOUT_HOSTS = 1 << 1, /* all traffic between its hosts */
	RSCOPE_ABOUT_GROUPS = 1 << 2,
	RSCOPE_ABOUT_NEIGHBOURS = 1 << 3,
};

/* A flow has a key for each direction. */
#define RSCOPE_CONCERN_KEYS (2 * RSCOPE_FINDING_FLOWS)

struct rscope_concern {
	unsigned int topics;
	size_t key_count;
	struct rscope_key keys[RSCOPE_CONCERN_KEYS];
	size_t exchange_count;
	struct rscope_key
		exchanges[RSCOPE_CONCERN_KEYS]; /* the latest, by their REQ's identifier */
	size_t setup_count;
	const struct rscope_failed_setup *setups[RSCOPE_FINDING_FLOWS];
	struct rscope_addr src; /* all zeroes for any */
	struct rscope_addr dst;
};

enum rscope_relevance {
	RSCOPE_UNRELATED,
	RSCOPE_RELATED,
	RSCOPE_OPENS_FLOW, /* a flow cannot be understood without it, however long ago it was */
};

/* Returns false if no packet can show the finding. */
bool rscope_concern_of(const struct rscope_snapshot *snapshot, const struct rscope_finding *finding,
		       struct rscope_concern *concern);

/* It must see packets in order, to learn which CM messages are those of the flows. */
enum rscope_relevance rscope_relevance(struct rscope_concern *concern,
				       const struct rscope_packet *packet);

/* Whether the packet goes the way of the flow's requests, or with @back of their answers. */
bool rscope_travels_with(const struct rscope_flow *flow, bool back,
			 const struct rscope_packet *packet);
