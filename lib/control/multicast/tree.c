// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/multicast/tree.h"

#include <endian.h>
#include <errno.h>

#include "datapath/wire/roce.h"
#include "proto/pointers.h"
#include "util/text.h"

/* A replicator below is silent while any member of its own is, so it is given two rounds more. */
#define SUBTREE_SILENT_ROUNDS (RSCOPE_SILENT_ROUNDS + 2)
#define STALE_STATUS_NS RSCOPE_SECOND

_Static_assert(SUBTREE_SILENT_ROUNDS < RSCOPE_GROUP_RETRIES, "eviction must come before failure");

/* The numbers are random, since being connected to one is a member's consent. */
static __be32 virtual_qpn(void)
{
	return htobe32(RSCOPE_VIRTUAL_QPNS +
		       arc4random_uniform(RSCOPE_24_BITS - RSCOPE_VIRTUAL_QPNS));
}

/* Not 0, which a sender that has no key is likely to give, and not an indirect write's tag. */
static __be32 group_rkey(void)
{
	return htobe32(1 + arc4random_uniform(RSCOPE_TAG_PREFIX - 1));
}

static uint32_t add_branch(struct rscope_peer_order *order, struct rscope_peer_branch branch)
{
	uint32_t index = be32toh(order->count);

	order->branches[index] = branch;
	order->branches[index].peer_qpn = virtual_qpn();
	order->count = htobe32(index + 1);
	return index;
}

/* It keeps the sender's PSNs, addresses and key. Returns its index, or the count if none fits. */
static uint32_t find_node(struct rscope_tree *tree, const struct rscope_addr *via)
{
	struct rscope_peer_order *root = &tree->nodes[0].order;
	struct rscope_tree_node *node;
	uint32_t index = 0;

	if (rscope_addr_is_unspecified(via))
		return 0;
	while (index < tree->node_count && !rscope_addr_equal(&tree->nodes[index].replicator, via))
		index++;
	if (index < tree->node_count || index == RSCOPE_MAX_REPLICATORS)
		return index;
	node = &tree->nodes[tree->node_count++];
	node->replicator = *via;
	node->order = (struct rscope_peer_order){ .group = root->group,
						  .address = *via,
						  .qpn = virtual_qpn(),
						  .psn = root->psn,
						  .rkey = root->rkey,
						  .length = root->length };
	node->branch = add_branch(root, (struct rscope_peer_branch){ .address = *via,
								     .qpn = node->order.qpn,
								     .psn = root->psn,
								     .rkey = root->rkey });
	node->order.upstream_qpn = root->branches[node->branch].peer_qpn;
	return index;
}

static int check_host(const struct rscope_addr *address, const struct rscope_addr *sender,
		      struct rscope_error *error)
{
	if (rscope_addr_is_unspecified(address) || rscope_addr_is_multicast(address) ||
	    rscope_addr_is_link_local(address) || rscope_addr_equal(address, sender))
		return rscope_fail(
			error, EINVAL,
			"%s will not do; a group, its replicators and its members need unicast addresses that are not link-local, nor the sender's",
			rscope_addr_text(address).s);
	if (rscope_addr_is_ipv4(address) != rscope_addr_is_ipv4(sender))
		return rscope_fail(error, EINVAL,
				   "%s and the sender's %s must be of one IP version",
				   rscope_addr_text(address).s, rscope_addr_text(sender).s);
	return 0;
}

static int check_member(const struct rscope_tree *tree, uint32_t index,
			const struct rscope_member_plan *plan, const struct rscope_addr *sender,
			struct rscope_error *error)
{
	if (plan->qpn <= RSCOPE_CM_QPN || plan->qpn > RSCOPE_24_BITS || plan->psn > RSCOPE_24_BITS)
		return rscope_fail(error, EINVAL,
				   "the QP number and the PSN of %s must have 24 bits",
				   rscope_addr_text(&plan->address).s);
	for (uint32_t i = 0; i < tree->member_count; i++)
		if (i != index && tree->members[i].shown.qpn == plan->qpn &&
		    rscope_addr_equal(&tree->members[i].shown.dst, &plan->address))
			return rscope_fail(error, EINVAL,
					   "QP %u of %s is named twice; leave one out", plan->qpn,
					   rscope_addr_text(&plan->address).s);
	return check_host(&plan->address, sender, error);
}

static struct rscope_peer_branch branch_to(const struct rscope_member_plan *plan)
{
	return (struct rscope_peer_branch){ .address = plan->address,
					    .qpn = htobe32(plan->qpn),
					    .psn = htobe32(plan->psn),
					    .rkey = htobe32(plan->rkey),
					    .base = htobe64(plan->base) };
}

static int add_member(struct rscope_tree *tree, const struct rscope_member_plan *plan,
		      const struct rscope_addr *sender, struct rscope_error *error)
{
	struct rscope_tree_member *member = &tree->members[tree->member_count];
	int err = check_member(tree, tree->member_count, plan, sender, error);

	if (!err && !rscope_addr_is_unspecified(&plan->via))
		err = check_host(&plan->via, sender, error);
	if (err)
		return err;
	member->node = find_node(tree, &plan->via);
	if (member->node == RSCOPE_MAX_REPLICATORS)
		return rscope_fail(error, EINVAL, "a group has at most %d replicators; use fewer",
				   RSCOPE_MAX_REPLICATORS);
	member->branch = add_branch(&tree->nodes[member->node].order, branch_to(plan));
	member->shown = (struct rscope_replica){ .dst = plan->address, .qpn = plan->qpn };
	tree->member_count++;
	return 0;
}

int rscope_tree_plant(struct rscope_tree *tree, const struct rscope_group_plan *plan,
		      const struct rscope_addr *sender, uint32_t sender_qpn, uint32_t id,
		      struct rscope_error *error)
{
	struct rscope_tree_node *root = tree->nodes;
	bool own = rscope_addr_is_unspecified(&plan->replicator);
	int err = own ? 0 : check_host(&plan->replicator, sender, error);

	if (!plan->member_count || plan->member_count > RSCOPE_MAX_MEMBERS)
		return rscope_fail(error, EINVAL, "a group has 1 to %d members",
				   RSCOPE_MAX_MEMBERS);
	if (plan->psn > RSCOPE_24_BITS || plan->ack_timeout > 31)
		return rscope_fail(error, EINVAL,
				   "a PSN has 24 bits, and an ACK timeout is 0 to 31");
	if (own && rscope_addr_is_unspecified(&plan->address))
		return rscope_fail(
			error, EINVAL,
			"a group that its sender replicates needs an address; give one on its network that no host has");
	tree->ack_timeout_ns = RSCOPE_ACK_TIMEOUT_NS(plan->ack_timeout);
	tree->evicts = plan->flags & RSCOPE_PLAN_EVICTS;
	tree->node_count = 1;
	root->replicator = own ? *sender : plan->replicator;
	root->order = (struct rscope_peer_order){
		.group = htobe32(id),
		.address = rscope_addr_is_unspecified(&plan->address) ? plan->replicator
								      : plan->address,
		.qpn = virtual_qpn(),
		.upstream_qpn = htobe32(sender_qpn),
		.psn = htobe32(plan->psn),
		.rkey = group_rkey(),
		.length = htobe64(plan->length),
	};
	err = err ?: check_host(&root->order.address, sender, error);
	for (uint32_t i = 0; i < plan->member_count && !err; i++)
		err = add_member(tree, &plan->members[i], sender, error);
	return err;
}

int rscope_tree_replace(struct rscope_tree *tree, uint32_t index,
			const struct rscope_member_plan *plan, const struct rscope_addr *sender,
			struct rscope_error *error)
{
	struct rscope_tree_member *member = &tree->members[index];
	struct rscope_peer_branch *branch =
		&tree->nodes[member->node].order.branches[member->branch];
	int err = check_member(tree, index, plan, sender, error);

	if (err)
		return err;
	*branch = branch_to(plan);
	branch->peer_qpn = virtual_qpn();
	member->shown.dst = plan->address;
	member->shown.qpn = plan->qpn;
	member->is_invited = true;
	return 0;
}

void rscope_tree_readmit(struct rscope_tree *tree, uint32_t index, uint64_t first_message)
{
	struct rscope_peer_progress afresh = { .messages = htobe64(first_message) };
	struct rscope_tree_member *member = &tree->members[index];
	struct rscope_tree_node *node = &tree->nodes[member->node];

	/* The last statuses still tell why it was evicted. */
	node->status.branches[member->branch] = afresh;
	if (member->node)
		tree->nodes[0].status.branches[node->branch] = afresh;
	member->shown = rscope_replica_at(&member->shown.dst, member->shown.qpn, &afresh, 0);
}

static uint32_t count_uses(const struct rscope_tree *tree, __be32 qpn)
{
	uint32_t uses = 0;

	for (uint32_t node = 0; node < tree->node_count; node++) {
		const struct rscope_peer_order *order = &tree->nodes[node].order;

		uses += order->qpn == qpn;
		for (uint32_t i = 0; i < be32toh(order->count); i++)
			uses += order->branches[i].peer_qpn == qpn;
	}
	return uses;
}

bool rscope_trees_clash(const struct rscope_tree *a, const struct rscope_tree *b)
{
	uint32_t allowed = a == b;

	for (uint32_t node = 0; node < a->node_count; node++) {
		const struct rscope_peer_order *order = &a->nodes[node].order;

		if (count_uses(b, order->qpn) > allowed)
			return true;
		for (uint32_t i = 0; i < be32toh(order->count); i++)
			if (count_uses(b, order->branches[i].peer_qpn) > allowed)
				return true;
	}
	return false;
}

const struct rscope_peer_branch *rscope_tree_branch(const struct rscope_tree *tree, uint32_t member)
{
	return &tree->nodes[tree->members[member].node]
			.order.branches[tree->members[member].branch];
}

/* Its silence above is then that member's, and not its other members'. */
static bool waits_for_a_member(const struct rscope_tree *tree, const struct rscope_tree_node *node)
{
	for (uint32_t i = 0; i < be32toh(node->status.count); i++)
		if (be32toh(node->status.live) >> i & 1 &&
		    (node->status.branches[i].failed ||
		     rscope_is_silent(&node->status.branches[i], RSCOPE_SILENT_ROUNDS,
				      tree->ack_timeout_ns)))
			return true;
	return false;
}

static bool is_cut_off(const struct rscope_tree *tree, const struct rscope_tree_node *node,
		       uint64_t now_ns)
{
	const struct rscope_peer_progress *from_above =
		&tree->nodes[0].status.branches[node->branch];
	bool status_is_stale =
		node->lost || rscope_elapsed(node->heard_ns, now_ns) > STALE_STATUS_NS;

	if (!status_is_stale && waits_for_a_member(tree, node))
		return false;
	return rscope_is_silent(from_above,
				status_is_stale ? RSCOPE_SILENT_ROUNDS : SUBTREE_SILENT_ROUNDS,
				tree->ack_timeout_ns);
}

/* If none answers, the fault may as well be the sender's, and evicting would leave no group. */
void rscope_tree_review(struct rscope_tree *tree, uint64_t now_ns)
{
	bool any_answers = false;

	for (uint32_t i = 0; i < tree->member_count; i++) {
		struct rscope_tree_member *member = &tree->members[i];
		const struct rscope_tree_node *node = &tree->nodes[member->node];
		struct rscope_replica *shown = &member->shown;

		if (shown->standing == RSCOPE_EVICTED)
			continue;
		*shown = rscope_replica_at(&shown->dst, shown->qpn,
					   &node->status.branches[member->branch],
					   tree->ack_timeout_ns);
		if (member->node && !shown->standing && is_cut_off(tree, node, now_ns))
			shown->standing = RSCOPE_NOT_ANSWERING;
		any_answers |=
			!shown->standing && !node->status.branches[member->branch].silent_rounds;
	}
	for (uint32_t i = 0; i < tree->member_count && tree->evicts && any_answers; i++)
		if (tree->members[i].shown.standing)
			tree->members[i].shown.standing = RSCOPE_EVICTED;
}

uint32_t rscope_tree_live(const struct rscope_tree *tree, uint32_t node)
{
	uint32_t live = 0;

	for (uint32_t i = 0; i < tree->member_count; i++) {
		const struct rscope_tree_member *member = &tree->members[i];

		if (member->shown.standing == RSCOPE_EVICTED && !member->is_joining)
			continue;
		if (member->node == node)
			live |= 1U << member->branch;
		else if (!node)
			live |= 1U << tree->nodes[member->node].branch;
	}
	return live;
}
