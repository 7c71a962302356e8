/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives packets a time to leave, for fq to keep, and meters arrivals. It drops and edits none. */
#pragma once

#include "control.h"
#include "datapath/pace/departure.h"
#include "datapath/track/state.h"

struct rscope_pacer_state pacer_state;
struct rscope_meter meters[RSCOPE_MAX_CREDITED];

#define MAX_RULES (RSCOPE_MAX_LIMITS + 2 * RSCOPE_MAX_CREDITED)

TABLE(rules, struct rscope_rule, MAX_RULES);
TABLE(buckets, struct rscope_bucket, MAX_RULES);
TABLE(paced_qps, struct rscope_paced, RSCOPE_MAX_PACED);
TABLE(metered_qps, __u32, RSCOPE_MAX_CREDITED);

/*
 * Which QP of this host an ACK will come from, by the ACK's key with its PSN as the scope. An entry
 * stays after its ACK, for a duplicate's.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RSCOPE_MAX_CREDITED);
	__type(key, struct rscope_key);
	__type(value, __u32);
} awaited_acks SEC(".maps");

/* The observer's: it knows which TCP connections are iWARP. */
TABLE(streams, struct rscope_stream, 1);

/* A packet can be under a limit for its host, one for its QP, and a grant. */
enum {
	HOST_LIMIT,
	QP_LIMIT,
	GRANT,
	PLACES
};

struct binding {
	struct rscope_key key;
	struct rscope_grant grant;
	__u32 meter;
	bool binds;
};

struct work {
	struct rscope_passage passage;
	struct binding bindings[PLACES];
};

SCRATCH(pacing_work, struct work);

static const struct rscope_paced new_paced;

RSCOPE_STAGE int find_rule(struct binding *binding, __u64 now)
{
	struct rscope_rule *rule;
	struct rscope_key key;

	if (!binding)
		return false;
	key = binding->key;
	rule = bpf_map_lookup_elem(&rules, &key);
	if (!rule)
		return false;
	bpf_spin_lock(&rule->lock);
	binding->grant = rule->grant;
	binding->meter = rule->meter;
	bpf_spin_unlock(&rule->lock);
	binding->binds = rscope_grant_binds(&binding->grant, now);
	return binding->binds;
}

RSCOPE_INLINE bool bind(struct work *work, const struct rscope_packet *packet, int place,
			enum rscope_rule_kind kind, __u32 qpn)
{
	work->bindings[place].key = rscope_rule_key(kind, &packet->key.dst, qpn);
	return find_rule(&work->bindings[place], work->passage.now);
}

RSCOPE_INLINE bool is_ack(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_ROCE_RESPONSE && packet->roce.operation == RSCOPE_OP_ACK;
}

RSCOPE_INLINE struct rscope_key paced_key(const struct rscope_packet *packet)
{
	struct rscope_key key = packet->key;

	if (packet->kind == RSCOPE_ROCE_RESPONSE)
		key.scope |= RSCOPE_SCOPE_RESPONSES;
	return key;
}

/* An ACK that overtook READ responses, which a limit is holding, would make them look lost. */
RSCOPE_INLINE bool must_follow_responses(const struct rscope_packet *packet, __u64 now)
{
	struct rscope_key key = paced_key(packet);
	const struct rscope_paced *responses = bpf_map_lookup_elem(&paced_qps, &key);

	return responses && responses->queue.until_ns > now;
}

RSCOPE_INLINE bool bind_ack(struct work *work, const struct rscope_packet *packet)
{
	struct rscope_key key = packet->key;
	const __u32 *local_qpn;

	key.scope = packet->roce.psn;
	local_qpn = bpf_map_lookup_elem(&awaited_acks, &key);
	if (!local_qpn)
		return false;
	work->bindings[GRANT].key = rscope_ack_rule_key(&key.src, &key.dst, *local_qpn);
	return !must_follow_responses(packet, work->passage.now) &&
	       find_rule(&work->bindings[GRANT], work->passage.now);
}

/* Tells whether any rule binds the packet. */
RSCOPE_STAGE int bind_rules(struct work *work, const struct rscope_packet *packet)
{
	bool bound;

	if (!work || !packet)
		return false;
	if (is_ack(packet))
		return bind_ack(work, packet);
	bound = bind(work, packet, HOST_LIMIT, RSCOPE_RULE_LIMIT, 0);
	if (packet->kind == RSCOPE_TCP_SEGMENT || !packet->key.id)
		return bound;
	bound |= bind(work, packet, QP_LIMIT, RSCOPE_RULE_LIMIT, packet->key.id);
	if (packet->kind == RSCOPE_ROCE_REQUEST)
		bound |= bind(work, packet, GRANT, RSCOPE_RULE_GRANT, packet->key.id);
	return bound;
}

RSCOPE_STAGE int visit_bucket(const struct binding *binding, struct rscope_passage *passage,
			      int settling)
{
	struct rscope_bucket *bucket;
	struct rscope_key key;

	if (!binding || !passage || !binding->binds)
		return 0;
	key = binding->key;
	bucket = bpf_map_lookup_elem(&buckets, &key);
	if (!bucket)
		return 0;
	bpf_spin_lock(&bucket->lock);
	if (settling)
		rscope_settle(bucket, &binding->grant, key.scope, passage);
	else
		rscope_consult(bucket, &binding->grant, key.scope, pacer_state.rule_room, passage);
	bpf_spin_unlock(&bucket->lock);
	return 0;
}

RSCOPE_INLINE void visit_buckets(struct work *work, bool settling)
{
	for (int place = 0; place < PLACES; place++)
		visit_bucket(&work->bindings[place], &work->passage, settling);
}

/*
 * With no rule, a QP still has its entry while earlier packets wait, and must not overtake them.
 * Paced ACKs wait in a line of their own rule's, and so hold up no other QP's.
 */
RSCOPE_INLINE struct rscope_paced *find_paced(const struct work *work,
					      const struct rscope_packet *packet, bool bound)
{
	struct rscope_key key = paced_key(packet);
	struct rscope_paced *paced;

	if (bound && is_ack(packet)) {
		key.id = work->bindings[GRANT].key.id;
		key.scope = RSCOPE_SCOPE_PACED_ACKS;
	}
	paced = bpf_map_lookup_elem(&paced_qps, &key);
	if (paced || !bound)
		return paced;
	bpf_map_update_elem(&paced_qps, &key, &new_paced, BPF_NOEXIST);
	paced = bpf_map_lookup_elem(&paced_qps, &key);
	if (!paced)
		__sync_fetch_and_add(&pacer_state.unpaced_packets, 1);
	return paced;
}

RSCOPE_STAGE int plan_departure(struct work *work, const struct rscope_packet *packet, int bound)
{
	const struct binding *granted;
	struct rscope_passage *passage;
	struct rscope_paced *paced;
	__u64 metered;

	if (!work || !packet)
		return 0;
	passage = &work->passage;
	granted = &work->bindings[GRANT];
	paced = find_paced(work, packet, bound);
	if (!paced)
		return 0;
	metered = meters[granted->meter % RSCOPE_MAX_CREDITED].bytes;
	passage->covers_writes = granted->grant.covers_writes;

	bpf_spin_lock(&paced->lock);
	if (packet->kind == RSCOPE_TCP_SEGMENT)
		rscope_price_segment(paced, packet, passage);
	else if (!is_ack(packet))
		rscope_price_roce(paced, packet, passage);
	else if (granted->binds)
		rscope_price_ack(paced, metered, passage);
	bpf_spin_unlock(&paced->lock);

	visit_buckets(work, false);
	bpf_spin_lock(&paced->lock);
	rscope_schedule(paced, packet, pacer_state.flow_room, passage);
	bpf_spin_unlock(&paced->lock);
	visit_buckets(work, true);
	if (passage->crowded)
		__sync_fetch_and_add(&pacer_state.unpaced_packets, 1);
	return 0;
}

RSCOPE_INLINE bool is_paceable(const struct rscope_packet *packet)
{
	struct rscope_key key = packet->key;

	if (packet->kind == RSCOPE_TCP_SEGMENT)
		return packet->payload_bytes && bpf_map_lookup_elem(&streams, &key);
	return packet->kind == RSCOPE_ROCE_REQUEST || packet->kind == RSCOPE_ROCE_RESPONSE;
}

/* Packets that are being held keep their order even after the last rule has gone. */
RSCOPE_INLINE bool is_pacing(void)
{
	return pacer_state.rules || bpf_ktime_get_coarse_ns() <= pacer_state.holding_until_ns;
}

RSCOPE_STAGE int pace(struct __sk_buff *skb, const struct rscope_packet *packet)
{
	struct work *work = bpf_map_lookup_elem(&pacing_work, &(__u32){ 0 });
	__u64 now = bpf_ktime_get_ns(), departure_ns;
	bool bound;

	if (!work || !packet || !is_paceable(packet))
		return 0;
	__builtin_memset(work, 0, sizeof(*work));
	work->passage.now = now;
	work->passage.patience_ns = packet->kind == RSCOPE_TCP_SEGMENT ? RSCOPE_TCP_PATIENCE_NS
								       : pacer_state.patience_ns;
	bound = now < lease_ns && bind_rules(work, packet);
	plan_departure(work, packet, bound);
	departure_ns = work->passage.departure_ns;
	if (departure_ns <= now)
		return 0;
	if (departure_ns > pacer_state.holding_until_ns)
		pacer_state.holding_until_ns = departure_ns;
	/* TCP may have chosen a later time itself. */
	if (departure_ns > skb->tstamp || packet->kind != RSCOPE_TCP_SEGMENT)
		skb->tstamp = departure_ns;
	return 0;
}

RSCOPE_INLINE void meter_request(const struct rscope_packet *packet)
{
	struct rscope_key key = packet->key;
	const __u32 *index = bpf_map_lookup_elem(&metered_qps, &key);
	struct rscope_meter *meter;
	__u32 local_qpn = key.id;

	if (!index)
		return;
	meter = &meters[*index % RSCOPE_MAX_CREDITED];
	rscope_meter_request(meter, packet);
	if (!meter->acked_qpn || !rscope_makes_progress(packet))
		return;
	key = rscope_key_reversed(&packet->key, meter->acked_qpn);
	key.scope = packet->roce.psn;
	bpf_map_update_elem(&awaited_acks, &key, &local_qpn, BPF_ANY);
}
