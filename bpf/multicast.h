/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reliable multicast: a copy of each request for each branch, and their responses merged. A copy
 * passes these programs again on its way out, so all that must outlast it is on the stack.
 */
#pragma once

#include <linux/pkt_cls.h>

#include "datapath/multicast/state.h"
#include "rewrite.h"

__u32 replicated_groups;
struct rscope_route_entry routes[RSCOPE_MAX_GROUPS];

TABLE(group_requests, struct rscope_group_place, RSCOPE_MAX_GROUPS);
TABLE(group_responses, struct rscope_group_place, RSCOPE_MAX_GROUPS *RSCOPE_MAX_MEMBERS);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RSCOPE_MAX_GROUPS);
	__type(key, __u32);
	__type(value, struct rscope_merge);
} merges SEC(".maps");

struct copying {
	__u64 offset; /* that a WRITE gives for its address */
	__u32 group;
	struct rscope_fanout fanout;
};

struct replication {
	struct __sk_buff *skb;
	struct rewrite rewrite;
	struct copying copying;
};

RSCOPE_INLINE bool begin_request(struct frame frame, const struct parsed *parsed,
				 struct rewrite *rewrite)
{
	bool has_reth =
		parsed->packet.roce.operation == RSCOPE_OP_WRITE && parsed->packet.roce.first;

	return begin_rewrite(frame, parsed, has_reth ? sizeof(struct rscope_reth) : 0, rewrite);
}

RSCOPE_INLINE bool address_copy(struct frame frame, struct rewrite *rewrite,
				const struct copying *copying, const struct rscope_branch *branch)
{
	union headers *next = &rewrite->next;

	if (rewrite->v4)
		next->v4.dst = branch->address.words[3];
	else
		next->v6.dst = branch->address;
	if (copying->fanout.probe)
		next->bth.opcode = RSCOPE_SEND_ONLY;
	next->bth.qpn = with_24_bits(next->bth.qpn, branch->qpn);
	next->bth.psn = with_24_bits(next->bth.psn, copying->fanout.psn + branch->psn_offset);
	next->reth.address = rscope_be64(branch->base + copying->offset);
	next->reth.rkey = rscope_be32(branch->rkey);
	return apply_rewrite(frame, rewrite) &&
	       store(frame, 0, branch->hop.macs, sizeof(branch->hop.macs));
}

static long send_copy(__u32 index, void *context)
{
	struct replication *replication = context;
	const struct copying *copying = &replication->copying;
	const struct rscope_branch *branch =
		&routes[copying->group % RSCOPE_MAX_GROUPS].branches[index % RSCOPE_MAX_MEMBERS];
	__u32 remaining = copying->fanout.branches >> index % RSCOPE_MAX_MEMBERS;

	if (remaining & 1 &&
	    address_copy(skb_frame(replication->skb), &replication->rewrite, copying, branch))
		bpf_clone_redirect(replication->skb, branch->hop.ifindex, 0);
	return !remaining;
}

/* A READ or an atomic has no one answer, and an rkey to invalidate is no member's. */
RSCOPE_INLINE __u8 refusal_of(const struct rewrite *rewrite, const struct rscope_route_entry *route)
{
	__u64 offset = rscope_be64(rewrite->now.reth.address), length = route->length;

	if (rewrite->now.bth.opcode > RSCOPE_WRITE_ONLY_IMMEDIATE)
		return RSCOPE_NAK_INVALID_REQUEST;
	if (rewrite->extension_bytes &&
	    (rscope_be32(rewrite->now.reth.rkey) != route->rkey || offset > length ||
	     rscope_be32(rewrite->now.reth.length) > length - offset))
		return RSCOPE_NAK_REMOTE_ACCESS;
	return 0;
}

/* Once the lease has lapsed no branch is live, so sends run out of retries. */
RSCOPE_INLINE __u32 live_branches(const struct rscope_route_entry *route)
{
	return may_carry_writes() ? route->live : 0;
}

/* The number of the group that the request is for, or -1. */
RSCOPE_STAGE int find_group(const struct rscope_packet *packet)
{
	const struct rscope_group_place *place;
	struct rscope_key key;

	if (!packet || packet->key.id < RSCOPE_VIRTUAL_QPNS)
		return -1;
	key = packet->key;
	place = bpf_map_lookup_elem(&group_requests, &key);
	return place ? (int)(place->group % RSCOPE_MAX_GROUPS) : -1;
}

/* Fills in the rest of @copying, which is zeroes but for its group. */
RSCOPE_STAGE int choose_branches(const struct rewrite *rewrite, struct copying *copying)
{
	const struct rscope_route_entry *route;
	struct rscope_merge *merge;
	__u32 live, psn;
	__u8 refusal;
	__u64 now;

	if (!rewrite || !copying)
		return 0;
	route = &routes[copying->group % RSCOPE_MAX_GROUPS];
	merge = bpf_map_lookup_elem(&merges, &(__u32){ copying->group });
	live = live_branches(route);
	if (!merge || !live)
		return 0;
	copying->offset = rscope_be64(rewrite->now.reth.address);
	refusal = refusal_of(rewrite, route);
	psn = rscope_be32(rewrite->now.bth.psn);
	now = bpf_ktime_get_coarse_ns();
	bpf_spin_lock(&merge->lock);
	copying->fanout = rscope_fan_out(merge, live, psn, refusal, now);
	bpf_spin_unlock(&merge->lock);
	return 0;
}

/* The way out has its own tag, if any. That takes its priority, which PFC goes by, from the skb. */
RSCOPE_STAGE int untag(struct __sk_buff *skb)
{
	if (!skb->vlan_present)
		return 0;
	if (!skb->priority)
		skb->priority = skb->vlan_tci >> RSCOPE_VLAN_PRIORITY_SHIFT;
	bpf_skb_vlan_pop(skb);
	return 0;
}

/* The original is stolen, not dropped: a drop on its own egress would be the end of the QP. */
RSCOPE_STAGE int replicate(struct __sk_buff *skb, const struct parsed *parsed)
{
	int group = parsed ? find_group(&parsed->packet) : -1;
	struct replication replication;

	if (!parsed || group < 0)
		return TC_ACT_UNSPEC;
	__builtin_memset(&replication, 0, sizeof(replication));
	replication.skb = skb;
	replication.copying.group = group;
	if (!begin_request(skb_frame(skb), parsed, &replication.rewrite))
		return TC_ACT_STOLEN;
	choose_branches(&replication.rewrite, &replication.copying);
	untag(skb);
	bpf_loop(RSCOPE_MAX_MEMBERS, send_copy, &replication, 0);
	return TC_ACT_STOLEN;
}

RSCOPE_INLINE int send_upstream(struct __sk_buff *skb, const struct rscope_route_entry *route,
				struct rewrite *rewrite)
{
	if (rewrite->v4)
		rewrite->next.v4.src = route->address.words[3];
	else
		rewrite->next.v6.src = route->address;
	rewrite->next.bth.qpn = with_24_bits(rewrite->next.bth.qpn, route->upstream_qpn);
	if (!apply_rewrite(skb_frame(skb), rewrite))
		return TC_ACT_STOLEN;
	if (!route->upstream.ifindex)
		return TC_ACT_UNSPEC;
	untag(skb);
	bpf_skb_store_bytes(skb, 0, route->upstream.macs, sizeof(route->upstream.macs), 0);
	return bpf_redirect(route->upstream.ifindex, 0);
}

/* For an ACK, a NAK or a CNP that has come in. */
RSCOPE_STAGE int merge_response(struct __sk_buff *skb, const struct parsed *parsed)
{
	const struct rscope_group_place *place;
	const struct rscope_route_entry *route;
	struct rscope_answer answer;
	struct rscope_merge *merge;
	bool is_cnp, evicts, passes;
	struct rewrite rewrite = { 0 };
	struct rscope_key key;
	__u32 live, from;
	__u64 now;

	if (!parsed || parsed->packet.key.id < RSCOPE_VIRTUAL_QPNS)
		return TC_ACT_UNSPEC;
	key = parsed->packet.key;
	place = bpf_map_lookup_elem(&group_responses, &key);
	if (!place)
		return TC_ACT_UNSPEC;
	route = &routes[place->group % RSCOPE_MAX_GROUPS];
	from = place->branch % RSCOPE_MAX_MEMBERS;
	merge = bpf_map_lookup_elem(&merges, &(__u32){ place->group });
	is_cnp = parsed->packet.kind == RSCOPE_ROCE_CONGESTION;
	if (!merge || !begin_rewrite(skb_frame(skb), parsed,
				     is_cnp ? 0 : sizeof(struct rscope_aeth), &rewrite))
		return TC_ACT_STOLEN;
	live = live_branches(route);
	evicts = route->evicts;
	if (is_cnp) {
		now = bpf_ktime_get_ns();
		bpf_spin_lock(&merge->lock);
		passes = live >> from & 1 && rscope_merge_cnp(merge, now);
		bpf_spin_unlock(&merge->lock);
		return passes ? send_upstream(skb, route, &rewrite) : TC_ACT_STOLEN;
	}
	/* What is damaged must not count, since it would go on to vouch for a member's data. */
	if (rewrite.now.bth.opcode != RSCOPE_ACKNOWLEDGE || !has_good_icrc(parsed))
		return TC_ACT_STOLEN;
	answer = (struct rscope_answer){
		.psn = parsed->packet.roce.psn - route->branches[from].psn_offset,
		.msn = rscope_be32(rewrite.now.words[offsetof(union headers, aeth) / 4]),
		.syndrome = rewrite.now.aeth.syndrome,
	};
	bpf_spin_lock(&merge->lock);
	passes = rscope_merge_answer(merge, live, evicts, from, &answer);
	bpf_spin_unlock(&merge->lock);
	if (!passes)
		return TC_ACT_STOLEN;
	rewrite.next.bth.psn = with_24_bits(0, answer.psn);
	rewrite.next.words[offsetof(union headers, aeth) / 4] =
		rscope_be32(answer.syndrome << 24 | (answer.msn & RSCOPE_24_BITS));
	return send_upstream(skb, route, &rewrite);
}
