/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One group at its sender's agent, for the files that keep it. */
#pragma once

#include "control/multicast/groups.h"
#include "control/multicast/tree.h"

/* A member on its way back in. The first replicator is asked, and then the member's own. */
struct readmission {
	bool is_under_way;
	uint32_t attempt;
	uint32_t member;
	uint32_t node;
	uint64_t begun_ns;
	struct rscope_peer_readmission found; /* by the first */
};

struct group {
	struct rscope_enrolled sender;
	struct rscope_group_page *page;
	enum rscope_group_stage stage;
	struct rscope_error cause;
	uint64_t made_ns;
	uint64_t asked_ns; /* for consent */
	unsigned int
		neighbour_ifindex; /* the interface that has a neighbour for its address, or 0 */
	bool is_unclaimed; /* the last agent left it, and its owner has not come back with the page
			    */
	struct readmission readmission;
	struct rscope_tree tree;
};

static inline const struct rscope_addr *source_of(const struct group *group)
{
	return &group->sender.key.dst;
}

static inline const struct rscope_peer_order *first_order(const struct group *group)
{
	return &group->tree.nodes[0].order;
}

void rscope_group_publish(const struct group *group);
void rscope_group_give_order(struct rscope_groups *groups, struct group *group,
			     struct rscope_tree_node *node, uint32_t flags, uint64_t now_ns);
bool rscope_group_clashes(const struct rscope_groups *groups, const struct group *group);

/* Returns whether the member has consented. If not, @why says so; and if @asks, its agent is asked.
 */
bool rscope_group_has_consent(struct rscope_groups *groups, const struct group *group,
			      uint32_t member, bool asks, struct rscope_error *why);

/* readmission.c */
void rscope_readmission_step(struct rscope_groups *groups, struct group *group, uint64_t now_ns);
void rscope_readmission_hear(struct group *group, const struct rscope_peer_message *message);
void rscope_readmission_give_up(struct group *group, const char *cause);
