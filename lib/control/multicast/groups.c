// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/multicast/groups.h"

#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>

#include "control/multicast/group.h"
#include "host/owners/rdma_netlink.h"
#include "net/neighbour.h"
#include "net/route.h"
#include "util/clock.h"

#define FORMING_TICK_NS (20 * RSCOPE_MS)
#define BUSY_TICK_NS (100 * RSCOPE_MS)
#define IDLE_TICK_NS (400 * RSCOPE_MS)
#define FORMING_NS (4 * RSCOPE_SECOND)
#define GROUPS_FOR_A_USER (RSCOPE_MAX_GROUPS / 2)

void rscope_groups_init(struct rscope_groups *groups, struct rscope_replicas *replicas,
			struct rscope_channel *channel, const struct rscope_prefix *range)
{
	*groups =
		(struct rscope_groups){ .replicas = replicas, .channel = channel, .range = *range };
	/* So that a replicator does not take a restarted agent's group for one that it has. */
	groups->last_id = arc4random_uniform(100000);
	rscope_hash_init(&groups->all, sizeof(struct group));
}

/* The owner learns of an eviction here, before any order has it. */
void rscope_group_publish(const struct group *group)
{
	struct rscope_group_page *page = group->page;

	for (uint32_t i = 0; i < group->tree.member_count; i++) {
		const struct rscope_replica *member = &group->tree.members[i].shown;

		rscope_store(&page->members[i].messages, member->messages);
		__atomic_store_n(&page->members[i].standing, member->standing, __ATOMIC_RELEASE);
	}
	snprintf(page->cause, sizeof(page->cause), "%.255s", group->cause.text);
	__atomic_store_n(&page->stage, group->stage, __ATOMIC_RELEASE);
}

static void blame(struct group *group, const struct rscope_tree_node *node, const char *cause,
		  bool for_good)
{
	if (group->stage == RSCOPE_GROUP_BROKEN)
		return;
	rscope_fail(&group->cause, 0, "the replicator %s: %s",
		    rscope_addr_text(&node->replicator).s, cause);
	rscope_defuse(group->cause.text);
	if (for_good)
		group->stage = RSCOPE_GROUP_BROKEN;
}

static void take_status(struct group *group, struct rscope_tree_node *node,
			const struct rscope_peer_status *status, uint64_t now_ns)
{
	char cause[sizeof(status->cause) + 1] = "";
	uint32_t state = be32toh(status->state);

	node->heard_ns = now_ns;
	node->is_relieved = state == RSCOPE_ORDER_RELIEVED;
	if (node->is_relieved)
		return;
	if (state == RSCOPE_ORDER_INSTALLED && status->count == node->order.count) {
		node->installed = true;
		node->status = *status;
		return;
	}
	memcpy(cause, status->cause, sizeof(status->cause));
	node->lost = node->installed;
	/* The rest of a tree can do without a replicator below, if its members are evicted. */
	blame(group, node, cause,
	      state != RSCOPE_ORDER_WAITS &&
		      (node == group->tree.nodes || group->stage == RSCOPE_GROUP_FORMING));
}

void rscope_group_give_order(struct rscope_groups *groups, struct group *group,
			     struct rscope_tree_node *node, uint32_t flags, uint64_t now_ns)
{
	struct rscope_peer_message message = { htobe32(RSCOPE_PEER_ORDER), *source_of(group),
					       node->replicator, .order = node->order },
				   status;

	message.order.flags = htobe32(flags | (node->installed ? 0 : RSCOPE_ORDER_IS_NEW) |
				      (group->tree.evicts ? RSCOPE_ORDER_EVICTS : 0));
	node->ordered_ns = now_ns;
	if (!rscope_addr_equal(&message.from, &message.to)) {
		rscope_channel_send(groups->channel, &message, 0);
		return;
	}
	rscope_replicas_apply_order(groups->replicas, &message, &status, now_ns);
	if (!(flags & RSCOPE_ORDER_CLOSES))
		take_status(group, node, &status.status, now_ns);
}

static bool address_is_shared(const struct rscope_groups *groups, const struct group *group)
{
	const struct group *other;

	rscope_hash_for_each(other, &groups->all)
		if (other != group && other->neighbour_ifindex &&
		    rscope_addr_equal(&first_order(other)->address, &first_order(group)->address))
			return true;
	return false;
}

void rscope_groups_remove(struct rscope_groups *groups, struct rscope_enrolled *sender)
{
	struct group *group = (struct group *)sender;

	for (uint32_t i = 0; i < group->tree.node_count; i++)
		rscope_group_give_order(groups, group, &group->tree.nodes[i], RSCOPE_ORDER_CLOSES,
					0);
	if (group->neighbour_ifindex && !address_is_shared(groups, group))
		rscope_remove_placeholder_neighbours(group->neighbour_ifindex,
						     &first_order(group)->address);
	if (group->stage != RSCOPE_GROUP_BROKEN)
		rscope_fail(&group->cause, 0, "the group was deleted, or its agent stopped");
	group->stage = RSCOPE_GROUP_BROKEN;
	rscope_group_publish(group);
	munmap(group->page, sizeof(*group->page));
	rscope_hash_remove(&groups->all, group);
}

void rscope_groups_free(struct rscope_groups *groups)
{
	struct rscope_enrolled *sender;

	rscope_hash_for_each(sender, &groups->all)
		rscope_groups_remove(groups, sender);
	rscope_hash_clear(&groups->all);
}

struct rscope_enrolled *rscope_groups_find(const struct rscope_groups *groups, uint32_t id)
{
	return rscope_hash_find(&groups->all, &(struct rscope_key){ .id = id });
}

static int check_rights(const struct rscope_groups *groups, const struct group *group,
			struct rscope_error *error)
{
	const struct rscope_addr *address = &first_order(group)->address;
	const struct group *other;
	size_t same_user = 0;

	rscope_hash_for_each(other, &groups->all)
		same_user += other->sender.uid == group->sender.uid;
	if (same_user > GROUPS_FOR_A_USER)
		return rscope_fail(error, EDQUOT, "a user may have %d groups; delete some",
				   GROUPS_FOR_A_USER);
	if (groups->channel->fd < 0)
		return rscope_fail(
			error, EPERM,
			"the members' agents must vouch for a user's group; give all the agents --peer-key");
	/* Its neighbour entry would otherwise let any user cut this host off from another. */
	if (!rscope_addr_equal(address, &group->tree.nodes[0].replicator) &&
	    (!groups->range.bits || !rscope_prefix_contains(&groups->range, address)))
		return rscope_fail(error, EPERM,
				   "%s is not in the agent's --group-range; use an address that is",
				   rscope_addr_text(address).s);
	return 0;
}

static int check_reach(const struct rscope_groups *groups, const struct group *group,
		       struct rscope_error *error)
{
	bool own = rscope_addr_equal(&group->tree.nodes[0].replicator, source_of(group));

	if (groups->all.count > RSCOPE_MAX_GROUPS)
		return rscope_fail(error, ENOSPC, "the agent has %d groups already; delete some",
				   RSCOPE_MAX_GROUPS);
	if ((!own || group->tree.node_count > 1) && groups->channel->fd < 0)
		return rscope_fail(
			error, EOPNOTSUPP,
			"the agent has no channel to other replicators; give all the agents --peer-key");
	if (own && !rscope_links_see(groups->replicas->links, group->sender.netdev))
		return rscope_fail(
			error, EOPNOTSUPP,
			"the agent's hooks do not see what leaves by %s; name a replicator in the path, or for Soft-RoCE give the agent -i %s",
			group->sender.netdev, group->sender.netdev);
	return 0;
}

/* A QP cannot reach RTR towards an address that nobody answers for. */
static int make_reachable(struct group *group, struct rscope_error *error)
{
	const struct rscope_addr *address = &first_order(group)->address;
	struct rscope_route route;
	int err = rscope_route_to(address, &route);

	if (err || route.local)
		return rscope_fail(
			error, ENETUNREACH,
			"packets to %s would not leave this host; give the group an unused address on its network",
			rscope_addr_text(address).s);
	if (route.has_gateway || rscope_addr_equal(address, &group->tree.nodes[0].replicator))
		return 0;
	group->neighbour_ifindex = if_nametoindex(route.netdev);
	err = rscope_add_placeholder_neighbour(group->neighbour_ifindex, address);
	return err ? rscope_fail(error, -err, "cannot add a neighbour for %s: %s",
				 rscope_addr_text(address).s, strerror(-err))
		   : 0;
}

/* Among 2^20 random QP numbers, a few hundred groups are likely to draw one twice. */
bool rscope_group_clashes(const struct rscope_groups *groups, const struct group *group)
{
	const struct group *other;

	rscope_hash_for_each(other, &groups->all)
		if (rscope_trees_clash(&group->tree, &other->tree))
			return true;
	return false;
}

int rscope_groups_add(struct rscope_groups *groups, const struct rscope_enrolled *sender,
		      bool by_operator, const struct rscope_group_plan *plan,
		      struct rscope_group_page *page, struct rscope_error *error)
{
	uint32_t id = ++groups->last_id;
	struct group *group =
		rscope_hash_find_or_add(&groups->all, &(struct rscope_key){ .id = id });
	int err;

	if (!group)
		return rscope_out_of_memory(error);
	group->sender = *sender;
	group->page = page;
	group->made_ns = rscope_clock(CLOCK_MONOTONIC);
	do {
		memset(&group->tree, 0, sizeof(group->tree));
		err = rscope_tree_plant(&group->tree, plan, source_of(group), sender->key.id, id,
					error);
	} while (!err && rscope_group_clashes(groups, group));
	err = err ?: check_reach(groups, group, error);
	if (!err && !by_operator)
		err = check_rights(groups, group, error);
	err = err ?: make_reachable(group, error);
	if (err) {
		rscope_hash_remove(&groups->all, group);
		return err;
	}
	page->id = id;
	page->qpn = be32toh(first_order(group)->qpn);
	page->address = first_order(group)->address;
	page->rkey = be32toh(first_order(group)->rkey);
	for (uint32_t i = 0; i < group->tree.member_count; i++) {
		page->members[i].peer_qpn = be32toh(rscope_tree_branch(&group->tree, i)->peer_qpn);
		/* Root could forge the packets in any case. */
		group->tree.members[i].consents = by_operator;
	}
	rscope_group_publish(group);
	groups->changed = true;
	return 0;
}

void rscope_give_consent(struct rscope_channel *channel, const struct rscope_peer_message *question)
{
	struct rscope_peer_message answer = { htobe32(RSCOPE_PEER_CONSENT), question->to,
					      question->from, .room = { 0 } };

	answer.consent = question->consent;
	if (rscope_qp_is_connected(be32toh(answer.consent.qpn), be32toh(answer.consent.peer_qpn)))
		rscope_channel_send(channel, &answer, 0);
}

bool rscope_group_has_consent(struct rscope_groups *groups, const struct group *group,
			      uint32_t member, bool asks, struct rscope_error *why)
{
	const struct rscope_peer_branch *branch = rscope_tree_branch(&group->tree, member);
	struct rscope_peer_message question = { htobe32(RSCOPE_PEER_ASK_CONSENT), *source_of(group),
						branch->address, .room = { 0 } };

	if (group->tree.members[member].consents)
		return true;
	rscope_fail(why, 0, "QP %u of %s has not joined, or that host has no agent with the key",
		    be32toh(branch->qpn), rscope_addr_text(&branch->address).s);
	question.consent = (struct rscope_peer_consent){ first_order(group)->group, branch->qpn,
							 branch->peer_qpn };
	if (asks)
		rscope_channel_send(groups->channel, &question, 0);
	return false;
}

/* Returns whether all have. */
static bool seek_consent(struct rscope_groups *groups, struct group *group, uint64_t now_ns)
{
	bool due = now_ns - group->asked_ns >= BUSY_TICK_NS, all = true;

	for (uint32_t i = 0; i < group->tree.member_count; i++)
		all &= rscope_group_has_consent(groups, group, i, due, &group->cause);
	if (due)
		group->asked_ns = now_ns;
	return all;
}

static struct group *group_named_in(const struct rscope_groups *groups,
				    const struct rscope_peer_message *message)
{
	uint32_t kind = be32toh(message->kind);

	return (struct group *)rscope_groups_find(
		groups, be32toh(kind == RSCOPE_PEER_STATUS    ? message->status.group
				: kind == RSCOPE_PEER_CONSENT ? message->consent.group
							      : message->readmission.group));
}

void rscope_groups_hear(struct rscope_groups *groups, const struct rscope_peer_message *message,
			uint64_t now_ns)
{
	bool is_status = be32toh(message->kind) == RSCOPE_PEER_STATUS;
	struct group *group = group_named_in(groups, message);

	if (!group)
		return;
	if (be32toh(message->kind) == RSCOPE_PEER_READMITTED) {
		rscope_readmission_hear(group, message);
		return;
	}
	for (uint32_t i = 0; is_status && i < group->tree.node_count; i++)
		if (rscope_addr_equal(&group->tree.nodes[i].replicator, &message->from))
			take_status(group, &group->tree.nodes[i], &message->status, now_ns);
	for (uint32_t i = 0; !is_status && i < group->tree.member_count; i++) {
		const struct rscope_peer_branch *branch = rscope_tree_branch(&group->tree, i);

		group->tree.members[i].consents |=
			rscope_addr_equal(&branch->address, &message->from) &&
			branch->qpn == message->consent.qpn &&
			branch->peer_qpn == message->consent.peer_qpn;
	}
}

static void await_replicators(struct group *group, uint64_t now_ns)
{
	bool all_installed = true, late = rscope_elapsed(group->made_ns, now_ns) > FORMING_NS;

	for (uint32_t i = 0; i < group->tree.node_count; i++) {
		const struct rscope_tree_node *node = &group->tree.nodes[i];

		all_installed &= node->installed;
		if (late && !node->heard_ns)
			blame(group, node,
			      "no agent answers there; it needs --control and the same --peer-key",
			      true);
	}
	if (all_installed)
		group->stage = RSCOPE_GROUP_ROUTED;
	else if (late)
		group->stage = RSCOPE_GROUP_BROKEN;
}

static bool is_busy(const struct group *group)
{
	for (uint32_t i = 0; i < group->tree.member_count; i++)
		if (group->tree.members[i].shown.lag &&
		    group->tree.members[i].shown.standing != RSCOPE_EVICTED)
			return true;
	return group->stage != RSCOPE_GROUP_OPEN;
}

/* A first packet that came any sooner would be dropped, and cost an ACK timeout and a retry. */
static bool all_are_copying(const struct rscope_tree *tree)
{
	for (uint32_t i = 0; i < tree->node_count; i++)
		if (!tree->nodes[i].status.live)
			return false;
	return true;
}

static void advance(struct group *group, uint64_t now_ns)
{
	const struct rscope_tree_node *root = group->tree.nodes;

	if (group->stage == RSCOPE_GROUP_FORMING)
		await_replicators(group, now_ns);
	else if (rscope_elapsed(root->heard_ns, root->ordered_ns) >
		 (root->is_relieved ? RSCOPE_RELIEF_NS : RSCOPE_ORDER_LIFE_NS))
		blame(group, root, "its agent has stopped answering", true);
	if (group->stage == RSCOPE_GROUP_ROUTED && all_are_copying(&group->tree)) {
		group->stage = RSCOPE_GROUP_OPEN;
		*group->cause.text = '\0';
	}
	/* An owner must learn of an eviction before it takes effect. */
	if (group->stage == RSCOPE_GROUP_OPEN && !group->is_unclaimed)
		rscope_tree_review(&group->tree, now_ns);
}

static void step(struct rscope_groups *groups, struct group *group, uint64_t now_ns)
{
	uint64_t period_ns = group->stage == RSCOPE_GROUP_FORMING ? 0
			     : is_busy(group)			  ? BUSY_TICK_NS / 2
								  : IDLE_TICK_NS;
	bool flows;

	advance(group, now_ns);
	flows = group->stage == RSCOPE_GROUP_OPEN ||
		(group->stage == RSCOPE_GROUP_ROUTED && seek_consent(groups, group, now_ns));
	rscope_group_publish(group);
	/* A broken group's orders lapse. From the leaves up, so that those are open first. */
	for (uint32_t i = group->tree.node_count; group->stage != RSCOPE_GROUP_BROKEN && i--;) {
		struct rscope_tree_node *node = &group->tree.nodes[i];
		__be32 live = htobe32(flows ? rscope_tree_live(&group->tree, i) : 0);
		bool changed = live != node->order.live;

		node->order.live = live;
		if (changed || now_ns - node->ordered_ns >= period_ns)
			rscope_group_give_order(groups, group, node, 0, now_ns);
	}
	if (group->readmission.is_under_way)
		rscope_readmission_step(groups, group, now_ns);
}

uint64_t rscope_groups_step(struct rscope_groups *groups, uint64_t now_ns)
{
	struct group *group;

	if (now_ns < groups->due_ns && !groups->changed)
		return groups->due_ns - now_ns;
	groups->changed = false;
	groups->due_ns = now_ns + BUSY_TICK_NS;
	rscope_hash_for_each(group, &groups->all) {
		if (group->is_unclaimed && now_ns > groups->relieved_until_ns) {
			rscope_groups_remove(groups, &group->sender);
			continue;
		}
		step(groups, group, now_ns);
		if (group->stage == RSCOPE_GROUP_FORMING || group->readmission.is_under_way ||
		    (group->stage == RSCOPE_GROUP_ROUTED && first_order(group)->live))
			groups->due_ns = now_ns + FORMING_TICK_NS;
	}
	return groups->all.count ? groups->due_ns - now_ns : UINT64_MAX;
}

static int report_one(const struct group *group, bool hides_qpns, struct rscope_control *control)
{
	const struct rscope_tree *tree = &group->tree;
	struct rscope_replica members[RSCOPE_MAX_MEMBERS];
	struct rscope_replicated shown = { .src = *source_of(group),
					   .dst = first_order(group)->address,
					   .qpn = be32toh(first_order(group)->qpn),
					   .id = rscope_hash_key(group)->id,
					   .stage = group->stage,
					   .evicts = tree->evicts,
					   .packets = be64toh(tree->nodes[0].status.packets) };

	if (hides_qpns)
		shown.qpn = shown.id;
	snprintf(shown.cause, sizeof(shown.cause), "%.255s", group->cause.text);
	for (uint32_t i = 0; i < tree->member_count; i++) {
		const struct rscope_tree_member *member = &tree->members[i];

		members[i] = member->shown;
		shown.copies +=
			be64toh(tree->nodes[member->node].status.branches[member->branch].copies);
	}
	return rscope_report_group(control, &shown, members, tree->member_count);
}

static int report(const struct rscope_groups *groups, const uid_t *owner, bool hides_qpns,
		  struct rscope_control *control)
{
	const struct group *group;

	control->groups.count = control->members.count = 0;
	rscope_hash_for_each(group, &groups->all)
		if ((!owner || group->sender.uid == *owner) &&
		    report_one(group, hides_qpns, control))
			return -ENOMEM;
	return owner ? 0 : rscope_replicas_report(groups->replicas, hides_qpns, control);
}

int rscope_groups_list(const struct rscope_groups *groups, const uid_t *owner,
		       struct rscope_control *control)
{
	return report(groups, owner, false, control);
}

int rscope_groups_export(const struct rscope_groups *groups, struct rscope_control *control)
{
	return report(groups, NULL, true, control);
}
