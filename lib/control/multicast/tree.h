/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A group's replicators, as its sender's agent sees them: what to order each to do, and whom to
 * evict. To the first of them, any other is one more member. It does no I/O.
 */
#pragma once

#include "control/multicast/progress.h"
#include "util/error.h"

struct rscope_tree_node {
	struct rscope_addr replicator;
	uint32_t branch; /* of the first node, that leads here */
	bool installed;
	bool lost; /* after it stood */
	uint64_t ordered_ns;
	uint64_t heard_ns;
	bool is_relieved; /* its agent has stopped cleanly, and has not been heard since */
	struct rscope_peer_order order;
	struct rscope_peer_status status;
};

struct rscope_tree_member {
	uint32_t node;
	uint32_t branch;
	bool consents;
	bool is_invited; /* again, since it was evicted */
	bool is_joining; /* a replicator may be copying to it again, so no order may leave it out */
	struct rscope_replica shown;
};

struct rscope_tree {
	uint64_t ack_timeout_ns;
	bool evicts;
	uint32_t node_count;
	uint32_t member_count;
	struct rscope_tree_node nodes[RSCOPE_MAX_REPLICATORS];
	struct rscope_tree_member members[RSCOPE_MAX_MEMBERS];
};

/* @tree is zeroes, and the plan is not trusted. Returns 0 or a negative errno. */
int rscope_tree_plant(struct rscope_tree *tree, const struct rscope_group_plan *plan,
		      const struct rscope_addr *sender, uint32_t sender_qpn, uint32_t id,
		      struct rscope_error *error);

/* Gives an evicted member's branch to another QP, with a new number to connect to. */
int rscope_tree_replace(struct rscope_tree *tree, uint32_t index,
			const struct rscope_member_plan *plan, const struct rscope_addr *sender,
			struct rscope_error *error);

/* For a member that the replicators copy to again, from the message with that number. */
void rscope_tree_readmit(struct rscope_tree *tree, uint32_t index, uint64_t first_message);

/* Whether the two have drawn one QP number; or, given one tree twice, whether it has twice. */
bool rscope_trees_clash(const struct rscope_tree *a, const struct rscope_tree *b);

const struct rscope_peer_branch *rscope_tree_branch(const struct rscope_tree *tree,
						    uint32_t member);

/* Brings the members up to date with the nodes' statuses, and evicts where it is to. */
void rscope_tree_review(struct rscope_tree *tree, uint64_t now_ns);

/* The node's branches that lead to a member that has not been evicted. */
uint32_t rscope_tree_live(const struct rscope_tree *tree, uint32_t node);
