// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts multicast groups together from their links, their members and their senders' flows. */
#include <errno.h>
#include <string.h>

#include "source/collect/parts.h"

/* More than a switch's queue would explain, in both packets and time. */
#define STALL_PACKETS 8
#define STALL_NS (50 * RSCOPE_MS)

struct gathering {
	struct rscope_collector *collector;
	struct rscope_hash links;
	struct rscope_hash seen_senders;
};

static int copy_link(const struct rscope_key *key, const void *value, void *context)
{
	struct gathering *gathering = context;
	struct rscope_group_link *link = rscope_hash_find_or_add(&gathering->links, key);

	if (!link)
		return -ENOMEM;
	*link = *(const struct rscope_group_link *)value;
	return 0;
}

static const struct rscope_group_link *find_link(const struct gathering *gathering,
						 const struct rscope_addr *group,
						 uint32_t interface,
						 enum rscope_direction direction)
{
	struct rscope_key key = { .dst = *group, .id = interface, .scope = direction };

	return rscope_hash_find(&gathering->links, &key);
}

/* Groups, members and senders all start with their address. */
static int by_address(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct rscope_addr));
}

static int by_interface(const void *left, const void *right)
{
	const struct rscope_group_port *a = left, *b = right;

	return rscope_compare(a->interface, b->interface);
}

static struct rscope_group *find_group(const struct rscope_snapshot *snapshot,
				       const struct rscope_addr *address)
{
	if (!snapshot->groups.count)
		return NULL;
	return bsearch(address, snapshot->groups.items, snapshot->groups.count,
		       sizeof(struct rscope_group), by_address);
}

/* Notes who sends to which group. Under a filter, only those groups are shown. */
static int find_senders(struct gathering *gathering)
{
	const struct rscope_snapshot *snapshot = gathering->collector->snapshot;

	if (!snapshot->totals.counts[RSCOPE_MULTICAST])
		return 0;
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct rscope_key sender = { .src = flow->src, .dst = flow->dst };
		struct rscope_key anyone = { .dst = flow->dst, .id = RSCOPE_WHOLE_GROUP };

		if (rscope_flow_count(flow, RSCOPE_MULTICAST) &&
		    (!rscope_hash_find_or_add(&gathering->seen_senders, &sender) ||
		     !rscope_hash_find_or_add(&gathering->seen_senders, &anyone)))
			return -ENOMEM;
	}
	return 0;
}

static int add_groups(struct gathering *gathering)
{
	struct rscope_snapshot *snapshot = gathering->collector->snapshot;
	const struct rscope_group_link *link;

	rscope_hash_for_each(link, &gathering->links) {
		const struct rscope_key *key = rscope_hash_key(link);
		struct rscope_group *group;

		if (key->id != RSCOPE_WHOLE_GROUP ||
		    (snapshot->filtered && !rscope_hash_find(&gathering->seen_senders, key)))
			continue;
		group = rscope_list_add(&snapshot->groups);
		if (!group)
			return -ENOMEM;
		group->address = key->dst;
		group->packets_in = link->packets;
		group->last_ns = link->last_ns;
	}
	rscope_list_sort(&snapshot->groups, by_address);
	return 0;
}

static int add_senders(struct gathering *gathering)
{
	const void *value;

	rscope_hash_for_each(value, &gathering->seen_senders) {
		const struct rscope_key *key = rscope_hash_key(value);
		struct rscope_group *group = find_group(gathering->collector->snapshot, &key->dst);
		struct rscope_addr *sender;

		if (!group || key->id == RSCOPE_WHOLE_GROUP)
			continue;
		sender = rscope_list_add(&group->senders);
		if (!sender)
			return -ENOMEM;
		*sender = key->src;
	}
	return 0;
}

static struct rscope_group_port *port_of(struct rscope_group *group, uint32_t interface)
{
	struct rscope_group_port *port;

	for (size_t i = 0; i < group->ports.count; i++)
		if (group->ports.items[i].interface == interface)
			return &group->ports.items[i];
	port = rscope_list_add(&group->ports);
	if (port)
		port->interface = interface;
	return port;
}

static int add_ports(struct gathering *gathering)
{
	const struct rscope_group_link *link;

	rscope_hash_for_each(link, &gathering->links) {
		const struct rscope_key *key = rscope_hash_key(link);
		struct rscope_group *group = find_group(gathering->collector->snapshot, &key->dst);
		struct rscope_group_port *port;

		if (!group || key->id == RSCOPE_WHOLE_GROUP)
			continue;
		port = port_of(group, key->id);
		if (!port)
			return -ENOMEM;
		if (key->scope != RSCOPE_EGRESS) {
			port->packets_in += link->packets;
			continue;
		}
		port->copies_out += link->packets;
		group->copies_out += link->packets;
		group->copies_known = true;
	}
	return 0;
}

/* Copies travel the opposite way to the member's reports, on the same interface. */
static void assess_member(const struct gathering *gathering, const struct rscope_group *group,
			  const struct rscope_membership_state *state, struct rscope_member *member)
{
	enum rscope_direction towards =
		state->direction == RSCOPE_EGRESS ? RSCOPE_INGRESS : RSCOPE_EGRESS;
	const struct rscope_group_link *links[] = {
		find_link(gathering, &group->address, state->interface, towards),
		/* What comes from the member's own side is not sent back to it. */
		find_link(gathering, &group->address, state->interface, state->direction),
	};
	uint64_t served = state->group_packets;

	member->since_ns = state->changed_ns;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(links); i++) {
		if (links[i] && links[i]->last_ns >= member->since_ns) {
			member->since_ns = links[i]->last_ns;
			served = links[i]->group_packets;
		}
	}
	member->copies = links[0] ? links[0]->packets : 0;
	member->copies_known = links[0] || (!links[1] && (state->direction || group->copies_known));
	member->missed = state->joined ? rscope_elapsed(served, group->packets_in) : 0;
	member->stalled = member->copies_known && member->missed >= STALL_PACKETS &&
			  rscope_elapsed(member->since_ns, group->last_ns) >= STALL_NS;
}

static int note_member(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_membership_state *state = value;
	struct gathering *gathering = context;
	struct rscope_collector *collector = gathering->collector;
	struct rscope_group *group = find_group(collector->snapshot, &key->dst);
	struct rscope_member *member;

	if (!state->last_ns)
		return 0;
	/* With no querier on the network, a member reports once and never again. */
	if (!group)
		return rscope_is_idle(collector, state->last_ns,
				      state->joined ? RSCOPE_LONG_IDLE_FACTOR : 1)
			       ? rscope_mark_idle(collector, key)
			       : 0;
	member = rscope_list_add(&group->members);
	if (!member)
		return -ENOMEM;
	member->host = key->src;
	member->interface = state->interface;
	member->joined = state->joined;
	assess_member(gathering, group, state, member);
	return 0;
}

/* A group's links go together, so that its ratio stays right. */
static int mark_idle_link(const struct rscope_key *key, const void *value, void *context)
{
	struct gathering *gathering = context;
	const struct rscope_group_link *whole =
		find_link(gathering, &key->dst, RSCOPE_WHOLE_GROUP, RSCOPE_DIRECTION_UNKNOWN);

	if (whole && whole->last_ns &&
	    rscope_is_idle(gathering->collector, whole->last_ns, RSCOPE_LONG_IDLE_FACTOR))
		return rscope_mark_idle(gathering->collector, key);
	return 0;
}

static int gather(struct gathering *gathering)
{
	struct rscope_collector *collector = gathering->collector;
	struct rscope_tables *tables = collector->tables;
	int err = tables->ops->visit(tables, RSCOPE_TABLE_GROUP_LINKS, copy_link, gathering);

	err = err ?: find_senders(gathering);
	err = err ?: add_groups(gathering);
	err = err ?: add_senders(gathering);
	err = err ?: add_ports(gathering);
	err = err
		      ?: rscope_sweep(collector, RSCOPE_TABLE_MEMBERSHIPS, note_member, NULL,
				      gathering);
	if (err || !gathering->links.count)
		return err;
	return rscope_sweep(collector, RSCOPE_TABLE_GROUP_LINKS, mark_idle_link, NULL, gathering);
}

int rscope_collect_groups(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	struct gathering gathering = { .collector = collector };
	int err;

	rscope_snapshot_clear_groups(snapshot);
	rscope_hash_init(&gathering.links, sizeof(struct rscope_group_link));
	rscope_hash_init(&gathering.seen_senders, 0);
	err = gather(&gathering);
	rscope_hash_clear(&gathering.links);
	rscope_hash_clear(&gathering.seen_senders);
	for (size_t i = 0; i < snapshot->groups.count; i++) {
		rscope_list_sort(&snapshot->groups.items[i].senders, by_address);
		rscope_list_sort(&snapshot->groups.items[i].members, by_address);
		rscope_list_sort(&snapshot->groups.items[i].ports, by_interface);
		rscope_list_for_each(port, &snapshot->groups.items[i].ports)
			port->copies_known = snapshot->groups.items[i].copies_known;
	}
	return err;
}
