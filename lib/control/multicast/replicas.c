// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/multicast/replicas.h"

#include <bpf/bpf.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "control/multicast/hops.h"
#include "control/multicast/progress.h"
#include "control/multicast/replica.h"
#include "proto/accounts.h"
#include "util/clock.h"

struct saved_replica {
	struct rscope_key key;
	struct replica replica;
	struct rscope_route_entry route;
	struct rscope_merge merge;
};

void rscope_replicas_init(struct rscope_replicas *replicas, struct rscope_links *links)
{
	replicas->links = links;
	rscope_hash_init(&replicas->all, sizeof(struct replica));
}

void rscope_replicas_free(struct rscope_replicas *replicas)
{
	rscope_hash_clear(&replicas->all);
}

static void tear_down(struct rscope_replicas *replicas, struct replica *replica)
{
	struct rscope_programs *programs = replicas->links->programs;

	rscope_store(&route_of(replicas, replica)->live, 0);
	bpf_map_delete_elem(programs->group_requests, rscope_hash_key(replica));
	while (replica->keyed) {
		struct rscope_key key = response_key(replica, --replica->keyed);

		bpf_map_delete_elem(programs->group_responses, &key);
	}
	replicas->taken[replica->place] = false;
	rscope_hash_remove(&replicas->all, replica);
	rscope_store(programs->replicated_groups, replicas->all.count);
}

/* Tries every branch, so that the kernel looks for all of their neighbours at once. */
static int plan_route(const struct rscope_peer_message *message, bool own,
		      struct rscope_route_entry *route, struct rscope_error *why)
{
	const struct rscope_peer_order *order = &message->order;
	int err;

	*route = (struct rscope_route_entry){ .address = order->address,
					      .upstream_qpn = be32toh(order->upstream_qpn),
					      .rkey = be32toh(order->rkey),
					      .evicts = be32toh(order->flags) & RSCOPE_ORDER_EVICTS,
					      .length = be64toh(order->length) };
	err = own ? 0 : rscope_find_hop(&message->from, &route->upstream, why);
	for (uint32_t i = 0; i < be32toh(order->count) && (!err || err == -EAGAIN); i++) {
		const struct rscope_peer_branch *branch = &order->branches[i];

		route->branches[i] = (struct rscope_branch){
			.address = branch->address,
			.qpn = be32toh(branch->qpn),
			.psn_offset = be32toh(branch->psn) - be32toh(order->psn),
			.rkey = be32toh(branch->rkey),
			.base = be64toh(branch->base),
		};
		err = rscope_find_hop(&branch->address, &route->branches[i].hop, why) ?: err;
	}
	return err;
}

static int fill_maps(struct rscope_programs *programs, struct replica *replica,
		     const struct rscope_merge *merge)
{
	struct rscope_group_place place = { replica->place, 0 };
	int err = bpf_map_update_elem(programs->merges, &place.group, merge, BPF_F_LOCK);

	while (!err && replica->keyed < be32toh(replica->order.count)) {
		struct rscope_key key = response_key(replica, replica->keyed);

		place.branch = replica->keyed;
		err = bpf_map_update_elem(programs->group_responses, &key, &place, BPF_NOEXIST);
		replica->keyed += !err;
	}
	return err
		       ?: bpf_map_update_elem(programs->group_requests, rscope_hash_key(replica),
					      &place, BPF_NOEXIST);
}

static int install(struct rscope_replicas *replicas, struct saved_replica *plan,
		   struct rscope_error *why)
{
	struct rscope_programs *programs = replicas->links->programs;
	struct replica *replica = rscope_hash_find_or_add(&replicas->all, &plan->key);
	int err;

	if (!replica)
		return rscope_out_of_memory(why);
	*replica = plan->replica;
	replica->keyed = 0;
	/* In turn, since a program may still be copying a packet of the group last dropped. */
	do
		replica->place = replicas->next_place++ % RSCOPE_MAX_GROUPS;
	while (replicas->taken[replica->place]);
	replicas->taken[replica->place] = true;
	plan->route.at_xdp =
		replicas->links->xdp_fan_out &&
		rscope_find_ports(replicas->links, &plan->route, be32toh(replica->order.count));
	*route_of(replicas, replica) = plan->route;
	rscope_store(programs->replicated_groups, replicas->all.count);
	err = fill_maps(programs, replica, &plan->merge);
	if (!err)
		return 0;
	tear_down(replicas, replica);
	return rscope_fail(why, EIO, "it cannot write its maps (%s); try again", strerror(-err));
}

static int build(struct rscope_replicas *replicas, const struct rscope_key *key,
		 const struct rscope_peer_message *message, struct rscope_error *why)
{
	bool own = rscope_addr_equal(&message->from, &message->to);
	struct saved_replica plan = {
		.key = *key,
		.replica = { .order = message->order, .own_address = message->to, .own = own }
	};
	int err;

	if (!(be32toh(message->order.flags) & RSCOPE_ORDER_IS_NEW))
		return rscope_fail(why, ENOENT,
				   "it has lost the group, as when its agent is killed");
	if (!replicas->links->all.count)
		return rscope_fail(why, ENODEV, "its agent hooks no interface; give that -i");
	if (replicas->all.count == RSCOPE_MAX_GROUPS)
		return rscope_fail(why, ENOSPC, "it has %d groups already", RSCOPE_MAX_GROUPS);
	err = plan_route(message, own, &plan.route, why);
	rscope_merge_start(&plan.merge, be32toh(message->order.psn) & RSCOPE_24_BITS);
	return err ?: install(replicas, &plan, why);
}

static void describe(const struct rscope_replicas *replicas, const struct replica *replica,
		     struct rscope_peer_status *status)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
	struct rscope_merge merge = { 0 };

	read_merge(replicas, replica, &merge);
	status->count = replica->order.count;
	status->live = htobe32(route_of(replicas, replica)->live);
	status->packets = htobe64(merge.packets);
	for (uint32_t i = 0; i < be32toh(status->count); i++) {
		const struct rscope_branch_state *branch = &merge.branches[i];

		status->branches[i] = (struct rscope_peer_progress){
			.lag = htobe64(merge.sent - branch->expected),
			.messages = htobe64(branch->messages),
			.silent_ns = htobe64(branch->silent_rounds
						     ? rscope_elapsed(branch->silent_ns, now_ns)
						     : 0),
			.naks = htobe64(branch->naks),
			.rnr_naks = htobe64(branch->rnr_naks),
			.copies = htobe64(branch->copies),
			.silent_rounds = htobe32(branch->silent_rounds),
			.failed = htobe32(rscope_is_fatal_nak(branch->nak)),
		};
	}
}

/* No order brings back a branch that has missed anything, or the merged ACK would go backwards. */
static void set_live(struct rscope_route_entry *route, struct replica *replica, uint32_t live)
{
	live &= (1ULL << replica->keyed) - 1;
	if (replica->order.live)
		live &= route->live;
	replica->order.live |= htobe32(live);
	__atomic_store_n(&route->live, live, __ATOMIC_RELEASE);
}

void rscope_replicas_apply_order(struct rscope_replicas *replicas,
				 const struct rscope_peer_message *message,
				 struct rscope_peer_message *reply, uint64_t now_ns)
{
	const struct rscope_peer_order *order = &message->order;
	struct rscope_key key = { message->from, order->address, be32toh(order->qpn), 0 };
	struct replica *replica = rscope_hash_find(&replicas->all, &key);
	struct rscope_error why = { "" };
	int err = 0;

	*reply = (struct rscope_peer_message){ htobe32(RSCOPE_PEER_STATUS), message->to,
					       message->from, .status.group = order->group };
	if (replica && replica->order.group != order->group) {
		err = rscope_fail(&why, EEXIST, "another group has that QP number; try again");
	} else if (be32toh(order->flags) & RSCOPE_ORDER_CLOSES) {
		if (replica)
			tear_down(replicas, replica);
		return;
	} else if (!replica) {
		err = build(replicas, &key, message, &why);
		replica = rscope_hash_find(&replicas->all, &key);
	}
	if (err) {
		reply->status.state =
			htobe32(err == -EAGAIN ? RSCOPE_ORDER_WAITS : RSCOPE_ORDER_REFUSED);
		snprintf(reply->status.cause, sizeof(reply->status.cause), "%.167s", why.text);
		return;
	}
	replica->lapses_ns =
		now_ns + (be32toh(order->flags) & RSCOPE_ORDER_IS_RELIEVED ? RSCOPE_RELIEF_NS
									   : RSCOPE_ORDER_LIFE_NS);
	set_live(route_of(replicas, replica), replica, be32toh(order->live));
	describe(replicas, replica, &reply->status);
}

void rscope_replicas_save(const struct rscope_replicas *replicas, struct rscope_channel *channel,
			  struct rscope_handover *handover)
{
	const struct replica *replica;

	rscope_hash_for_each(replica, &replicas->all) {
		struct saved_replica saved = { *rscope_hash_key(replica),
					       *replica,
					       *route_of(replicas, replica),
					       { .packets = 0 } };
		struct rscope_peer_message notice = {
			htobe32(RSCOPE_PEER_STATUS), replica->own_address, saved.key.src,
			.status = { .group = replica->order.group,
				    .state = htobe32(RSCOPE_ORDER_RELIEVED) }
		};

		read_merge(replicas, replica, &saved.merge);
		rscope_handover_put(handover, RSCOPE_SAVED_REPLICA, &saved, sizeof(saved));
		for (int i = 0; i < RSCOPE_LAST_WORD_COPIES && !replica->own; i++)
			rscope_channel_send(channel, &notice, 0);
	}
}

void rscope_replicas_restore(struct rscope_replicas *replicas, struct rscope_handover *handover)
{
	struct saved_replica saved;
	struct rscope_error why;

	while (rscope_handover_take(handover, RSCOPE_SAVED_REPLICA, &saved, sizeof(saved))) {
		/* The relief may have carried any amount since. */
		if (saved.replica.order.live)
			rscope_merge_cast_adrift(&saved.merge);
		/* Its sender's agent may be starting too. */
		saved.replica.lapses_ns = rscope_clock(CLOCK_MONOTONIC) + RSCOPE_RELIEF_NS;
		if (replicas->links->programs)
			install(replicas, &saved, &why);
	}
}

void rscope_replicas_sweep(struct rscope_replicas *replicas, uint64_t now_ns)
{
	struct replica *replica;

	rscope_hash_for_each(replica, &replicas->all)
		if (!replica->own && now_ns > replica->lapses_ns)
			tear_down(replicas, replica);
}

static int report_one(const struct rscope_replicas *replicas, const struct replica *replica,
		      bool hides_qpns, struct rscope_control *control)
{
	const struct rscope_route_entry *route = route_of(replicas, replica);
	const struct rscope_key *key = rscope_hash_key(replica);
	struct rscope_replica members[RSCOPE_MAX_MEMBERS];
	struct rscope_peer_status status = { 0 };
	struct rscope_replicated group = {
		.src = key->src,
		.dst = key->dst,
		.qpn = hides_qpns ? be32toh(replica->order.group) : key->id,
		.stage = replica->order.live ? RSCOPE_GROUP_OPEN : RSCOPE_GROUP_ROUTED,
		.evicts = route->evicts,
	};

	describe(replicas, replica, &status);
	group.packets = be64toh(status.packets);
	for (uint32_t i = 0; i < replica->keyed; i++) {
		members[i] = rscope_replica_at(&route->branches[i].address, route->branches[i].qpn,
					       &status.branches[i], 0);
		/* A replicator further down. */
		if (hides_qpns && members[i].qpn >= RSCOPE_VIRTUAL_QPNS)
			members[i].qpn = group.qpn;
		if (replica->order.live && !(route->live >> i & 1))
			members[i].standing = RSCOPE_EVICTED;
		group.copies += be64toh(status.branches[i].copies);
	}
	return rscope_report_group(control, &group, members, replica->keyed);
}

int rscope_replicas_report(const struct rscope_replicas *replicas, bool hides_qpns,
			   struct rscope_control *control)
{
	const struct replica *replica;

	rscope_hash_for_each(replica, &replicas->all)
		if (!replica->own && report_one(replicas, replica, hides_qpns, control))
			return -ENOMEM;
	return 0;
}
