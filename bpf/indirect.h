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

enum outcome {
	REFUSED,
	RESOLVED,
	POSTPONED, /* it is dropped, and so will be sent again */
};

/* A write that is being looked up. */
struct lookup {
	struct rscope_key key;
	struct rscope_reth reth;
	__u64 mark;
	__u64 landed;
	__u64 pointer;
};

SCRATCH(lookups, struct lookup);

RSCOPE_INLINE __u64 read_word(void *table, __u32 index)
{
	const volatile __u64 *word = bpf_map_lookup_elem(table, &index);

	return word ? *word : 0;
}

/* An exchange, for its barrier. */
RSCOPE_INLINE void write_word(void *table, __u32 index, __u64 value)
{
	__u64 *word = bpf_map_lookup_elem(table, &index);

	if (word)
		__atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

/* It may change ->pointer. One QP's packets come by one queue, so this takes no lock. */
RSCOPE_STAGE int record_landing(struct lookup *lookup)
{
	const struct rscope_resolver *resolver;
	__u32 number, record, previous;
	struct rscope_record_view view;
	struct rscope_key key;
	void *table;

	if (!lookup)
		return REFUSED;
	key = lookup->key;
	resolver = bpf_map_lookup_elem(&resolvers, &key);
	table = resolver ? table_of(resolver) : NULL;
	if (!table)
		return REFUSED;
	number = rscope_be64(lookup->reth.address) >> RSCOPE_NUMBER_SHIFT;
	record = rscope_record_word(resolver->slots, resolver->place, resolver->ring, number, 0);
	previous =
		rscope_record_word(resolver->slots, resolver->place, resolver->ring, number - 1, 0);
	view.claimed = read_word(
		table, rscope_offer_word(resolver->slots, resolver->place, RSCOPE_CLAIMED));
	view.done = rscope_max(view.claimed, lookup->landed);
	view.mark = read_word(table, record + RSCOPE_RECORD_MARK);
	view.ns = read_word(table, record + RSCOPE_RECORD_NS);
	view.previous_mark = read_word(table, previous + RSCOPE_RECORD_MARK);
	view.previous_ns = read_word(table, previous + RSCOPE_RECORD_NS);
	switch (rscope_fate_of(&view, lookup->mark)) {
	case RSCOPE_RECORD_NEEDLESS:
		break;
	case RSCOPE_RECORD_OCCUPIED:
		return POSTPONED;
	case RSCOPE_RECORD_STANDS:
		lookup->pointer = read_word(table, record + RSCOPE_RECORD_POINTER);
		break;
	case RSCOPE_RECORD_AFRESH:
		write_word(table, record + RSCOPE_RECORD_POINTER, lookup->pointer);
		write_word(table, record + RSCOPE_RECORD_ADDRESS,
			   rscope_be64(lookup->reth.address));
		write_word(table, record + RSCOPE_RECORD_LENGTH, rscope_be32(lookup->reth.length));
		write_word(table, record + RSCOPE_RECORD_NS, bpf_ktime_get_ns());
		write_word(table, record + RSCOPE_RECORD_MARK, lookup->mark);
		break;
	}
	return RESOLVED;
}

/* Where a write is one packet, its opcode shows whether it should have had a number. */
RSCOPE_INLINE bool is_well_numbered(__u8 opcode, bool numbered)
{
	return opcode != (numbered ? RSCOPE_WRITE_ONLY : RSCOPE_WRITE_ONLY_IMMEDIATE);
}

RSCOPE_INLINE enum outcome look_up(struct rscope_resolver *resolver,
				   const struct rscope_packet *packet, struct lookup *lookup,
				   __u8 opcode)
{
	__u64 address = rscope_be64(lookup->reth.address);
	bool numbered = resolver->ring && address & RSCOPE_NUMBERED;
	__u32 slot = (numbered ? address % RSCOPE_NUMBERED : address) >> RSCOPE_SLOT_SHIFT;
	const volatile __u64 *closed, *pointer;
	void *table = table_of(resolver);
	__u64 *begun, *landed;

	if (!table || slot >= resolver->slots || rscope_be32(lookup->reth.rkey) != resolver->tag ||
	    !may_carry_writes() || (resolver->ring && !is_well_numbered(opcode, numbered)))
		return REFUSED;
	begun = word_of(table, resolver, RSCOPE_BEGUN);
	landed = word_of(table, resolver, RSCOPE_LANDED);
	closed = word_of(table, resolver, RSCOPE_CLOSED);
	pointer = bpf_map_lookup_elem(table, &slot);
	if (!begun || !landed || !closed || !pointer)
		return REFUSED;
	bpf_spin_lock(&resolver->lock);
	lookup->mark = rscope_note_write(resolver, begun, landed, packet,
					 rscope_be32(lookup->reth.length));
	lookup->landed = *landed;
	bpf_spin_unlock(&resolver->lock);
	if (*closed || lookup->landed == RSCOPE_ALL_LANDED)
		return REFUSED;
	lookup->pointer = *pointer;
	return numbered ? record_landing(lookup) : RESOLVED;
}

/* For an RC request, with the cursor just past its BTH. Returns whether it is to be dropped. */
RSCOPE_STAGE int resolve_write(struct __sk_buff *skb, const struct parsed *parsed)
{
	struct lookup *lookup = bpf_map_lookup_elem(&lookups, &(__u32){ 0 });
	enum outcome outcome = REFUSED;
	struct rscope_resolver *resolver;
	struct rewrite rewrite = { 0 };
	const struct rscope_reth *reth;

	if (!parsed || !lookup || parsed->packet.roce.operation != RSCOPE_OP_WRITE ||
	    !parsed->packet.roce.first)
		return false;
	reth = rscope_peek(&parsed->cursor, 0, sizeof(*reth));
	if (!reth || rscope_be32(reth->rkey) < RSCOPE_TAG_PREFIX)
		return false;
	lookup->key = parsed->packet.key;
	resolver = bpf_map_lookup_elem(&resolvers, &lookup->key);
	if (resolver && begin_rewrite(skb_frame(skb), parsed, sizeof(*reth), &rewrite)) {
		lookup->reth = rewrite.now.reth;
		outcome = look_up(resolver, &parsed->packet, lookup, rewrite.now.bth.opcode);
	}
	if (outcome == POSTPONED)
		return true;
	if (resolver && outcome == RESOLVED &&
	    rscope_resolve(resolver, lookup->pointer, &rewrite.next.reth)) {
		/* Should this fail half way, so does the ICRC, and the requester sends again. */
		apply_rewrite(skb_frame(skb), &rewrite);
		__sync_fetch_and_add(&resolver->resolved, 1);
		__sync_fetch_and_add(&indirect_state.resolved, 1);
		return false;
	}
	if (resolver)
		__sync_fetch_and_add(&resolver->refused, 1);
	__sync_fetch_and_add(&indirect_state.refused, 1);
	return false;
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
