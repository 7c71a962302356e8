/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Indirect writes. One that is not resolved goes on as it is, and the responder refuses its rkey.
 */
#pragma once

#include "datapath/indirect/resolve.h"
#include "rewrite.h"

struct rscope_indirect_state indirect_state;

TABLE(resolvers, struct rscope_resolver, RSCOPE_MAX_RESOLVERS);
TABLE(responders, struct rscope_responders, RSCOPE_MAX_RESOLVERS);

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, RSCOPE_MAX_TABLES);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(__u64));
		});
} pointer_tables SEC(".maps");

RSCOPE_INLINE void *table_of(const struct rscope_resolver *resolver)
{
	return bpf_map_lookup_elem(&pointer_tables, &(__u32){ resolver->table });
}

RSCOPE_INLINE __u64 *word_of(void *table, const struct rscope_resolver *resolver,
			     enum rscope_offer_word word)
{
	__u32 index = rscope_offer_word(resolver->slots, resolver->place, word);

	return bpf_map_lookup_elem(table, &index);
}

RSCOPE_INLINE bool look_up(struct rscope_resolver *resolver, const struct rscope_packet *packet,
			   struct rscope_reth *reth)
{
	__u32 slot = rscope_be64(reth->address) >> RSCOPE_SLOT_SHIFT;
	const volatile __u64 *closed, *pointer;
	void *table = table_of(resolver);
	__u64 *begun, *landed;

	if (!table || slot >= resolver->slots || rscope_be32(reth->rkey) != resolver->tag ||
	    bpf_ktime_get_coarse_ns() >= lease_ns)
		return false;
	begun = word_of(table, resolver, RSCOPE_BEGUN);
	landed = word_of(table, resolver, RSCOPE_LANDED);
	closed = word_of(table, resolver, RSCOPE_CLOSED);
	pointer = bpf_map_lookup_elem(table, &slot);
	if (!begun || !landed || !closed || !pointer)
		return false;
	bpf_spin_lock(&resolver->lock);
	rscope_note_write(resolver, begun, landed, packet, rscope_be32(reth->length));
	bpf_spin_unlock(&resolver->lock);
	return !*closed && *landed != RSCOPE_ALL_LANDED && rscope_resolve(resolver, *pointer, reth);
}

/* For an RC request, with the cursor just past its BTH. */
RSCOPE_STAGE int resolve_write(struct __sk_buff *skb, const struct parsed *parsed)
{
	struct rscope_resolver *resolver;
	struct rewrite rewrite = { 0 };
	const struct rscope_reth *reth;
	struct rscope_key key;

	if (!parsed || parsed->packet.roce.operation != RSCOPE_OP_WRITE ||
	    !parsed->packet.roce.first)
		return 0;
	reth = rscope_peek(&parsed->cursor, 0, sizeof(*reth));
	if (!reth || rscope_be32(reth->rkey) < RSCOPE_TAG_PREFIX)
		return 0;
	key = parsed->packet.key;
	resolver = bpf_map_lookup_elem(&resolvers, &key);
	if (resolver && begin_rewrite(skb_frame(skb), parsed, sizeof(*reth), &rewrite) &&
	    look_up(resolver, &parsed->packet, &rewrite.next.reth)) {
		/* Should this fail half way, so does the ICRC, and the requester sends again. */
		apply_rewrite(skb_frame(skb), &rewrite);
		__sync_fetch_and_add(&resolver->resolved, 1);
		__sync_fetch_and_add(&indirect_state.resolved, 1);
		return 0;
	}
	if (resolver)
		__sync_fetch_and_add(&resolver->refused, 1);
	__sync_fetch_and_add(&indirect_state.refused, 1);
	return 0;
}

RSCOPE_STAGE int follow_answer_of(const struct rscope_packet *packet, __u32 qpn)
{
	struct rscope_resolver *resolver;
	__u64 *begun, *landed;
	struct rscope_key key;
	void *table;

	if (!packet)
		return 0;
	key = rscope_key_reversed(&packet->key, qpn);
	resolver = bpf_map_lookup_elem(&resolvers, &key);
	table = resolver ? table_of(resolver) : NULL;
	if (!table)
		return 0;
	begun = word_of(table, resolver, RSCOPE_BEGUN);
	landed = word_of(table, resolver, RSCOPE_LANDED);
	if (!begun || !landed)
		return 0;
	bpf_spin_lock(&resolver->lock);
	rscope_note_answer(resolver, begun, landed, packet);
	bpf_spin_unlock(&resolver->lock);
	return 0;
}

/* This goes on past the lease, so that writes which were let in before can still be retired. */
RSCOPE_STAGE int follow_answer(const struct rscope_packet *packet)
{
	const struct rscope_responders *found;
	struct rscope_responders each;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	found = bpf_map_lookup_elem(&responders, &key);
	if (!found)
		return 0;
	each = *found;
	for (int i = 0; i < RSCOPE_MAX_RESPONDERS; i++)
		if (each.qpns[i])
			follow_answer_of(packet, each.qpns[i]);
	return 0;
}
