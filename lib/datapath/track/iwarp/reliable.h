/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Datagram-iWARP's reliable service: all that one endpoint sends to another. A datagram says itself
 * whether it is a resend, and its stamp comes back as an echo, so little has to be inferred.
 */
#pragma once

#include "datapath/track/loose.h"
#include "datapath/wire/reliable.h"

/* A timer's tag is the stamp's low 24 bits, which tell before from after for half a second. */
#define RSCOPE_STAMP_HORIZON_NS (250 * RSCOPE_MS)

RSCOPE_INLINE enum rscope_operation rscope_reliable_operation(__u8 kind)
{
	switch (kind) {
	case RSCOPE_RELIABLE_ACK:
		return RSCOPE_OP_ACK;
	case RSCOPE_RELIABLE_SEND:
	case RSCOPE_RELIABLE_MORE:
	case RSCOPE_RELIABLE_ANNOUNCE:
		return RSCOPE_OP_SEND;
	case RSCOPE_RELIABLE_WRITE:
		return RSCOPE_OP_WRITE;
	default:
		return RSCOPE_OP_OTHER;
	}
}

RSCOPE_INLINE void rscope_follow_dsn(struct rscope_datagrams *flow,
				     const struct rscope_reliable_preamble *preamble, __u64 now)
{
	__u32 dsn = rscope_be32(preamble->dsn);
	__s32 distance = (__s32)(dsn - flow->next_msn);

	if (preamble->flags & RSCOPE_RELIABLE_RESENT) {
		rscope_note(&flow->tally, RSCOPE_RETRANSMITTED, RSCOPE_SIGN_GAP, now);
	} else {
		flow->tally.counts[RSCOPE_MESSAGES] += preamble->kind == RSCOPE_RELIABLE_SEND ||
						       preamble->kind == RSCOPE_RELIABLE_ANNOUNCE;
		if (distance < 0 && !flow->blind)
			rscope_note(&flow->tally, RSCOPE_REORDERED, RSCOPE_SIGN_REORDERING, now);
		else if (distance && !flow->blind)
			rscope_note(&flow->tally, RSCOPE_DATAGRAM_GAPS, RSCOPE_SIGN_GAP, now);
	}
	if (distance >= 0 || flow->blind)
		flow->next_msn = dsn + 1;
	flow->blind = false;
}

RSCOPE_INLINE void rscope_follow_stamp(struct rscope_datagrams *flow,
				       const struct rscope_reliable_preamble *preamble, __u64 now)
{
	__u32 stamp = rscope_be32(preamble->stamp);

	if (stamp - flow->stamp > RSCOPE_STAMP_HORIZON_NS >> RSCOPE_STAMP_SHIFT)
		rscope_timers_cancel(&flow->timers);
	flow->stamp = stamp;
	if (rscope_reliable_has_dsn(preamble->kind))
		rscope_timers_start(&flow->timers, stamp & RSCOPE_24_BITS, 0, now);
	if (!(preamble->flags & RSCOPE_RELIABLE_UNANSWERED))
		flow->stall.rounds = flow->stall.silent_rounds = flow->stall.position = 0;
	else if (preamble->kind == RSCOPE_RELIABLE_ACK && preamble->flags & RSCOPE_RELIABLE_ACK_NOW)
		rscope_stall_note(&flow->stall, 1, flow->next_msn, now);
}

/* Tells whether to read on. Only a packet's first datagram decides whether it is a copy. */
RSCOPE_STAGE int rscope_apply_reliable(const struct rscope_packet *packet,
				       const struct rscope_reliable_preamble *preamble, __u32 place)
{
	struct rscope_datagrams *flow;
	struct rscope_key key;
	bool has_dsn, fresh;
	__u32 stream, stamp;

	if (!packet || !preamble)
		return false;
	key = packet->key;
	flow = rscope_find_or_add(RSCOPE_TABLE_DATAGRAMS, &key);
	if (!flow)
		return rscope_count_loose(packet, RSCOPE_UNTRACKED);
	stream = rscope_be32(preamble->stream);
	stamp = rscope_be32(preamble->stamp);
	has_dsn = rscope_reliable_has_dsn(preamble->kind);
	rscope_lock(&flow->lock);
	if (!flow->tally.counts[RSCOPE_FRAMES])
		rscope_note_origin(&flow->origin, packet);
	fresh = stream != flow->window.stream ||
		flow->stamp - stamp > RSCOPE_STAMP_HORIZON_NS >> RSCOPE_STAMP_SHIFT;
	if (!place &&
	    rscope_deduplicate(&flow->copies, &flow->tally, packet, rscope_mix(0, stamp), fresh)) {
		rscope_unlock(&flow->lock);
		return false;
	}
	/* An endpoint that has forgotten its peer answers under a stream that it has not begun. */
	if (stream != flow->window.stream && preamble->kind != RSCOPE_RELIABLE_RESET) {
		flow->tally.counts[RSCOPE_RESTARTS] += !!flow->window.stream;
		flow->window.stream = stream;
		flow->blind = true;
	}
	rscope_count_side(&flow->tally, has_dsn ? RSCOPE_REQUEST_SIDE : RSCOPE_RESPONSE_SIDE,
			  packet->dscp);
	rscope_count_operation(&flow->tally, rscope_reliable_operation(preamble->kind),
			       has_dsn ? rscope_reliable_payload_bytes(preamble) : 0);
	if (has_dsn)
		rscope_follow_dsn(flow, preamble, packet->arrival.now);
	if (fresh)
		rscope_follow_stamp(flow, preamble, packet->arrival.now);
	rscope_unlock(&flow->lock);
	return true;
}

/* Times the other direction's datagram, less what its receiver says that it held the echo for. */
RSCOPE_STAGE int rscope_apply_echo(const struct rscope_packet *packet,
				   const struct rscope_reliable_preamble *preamble)
{
	struct rscope_datagrams *flow;
	struct rscope_key key;
	__u64 ns, held_us;
	__u32 tag;

	if (!packet || !preamble)
		return 0;
	key = rscope_key_reversed(&packet->key, packet->key.id << 16 | packet->key.id >> 16);
	flow = rscope_find(RSCOPE_TABLE_DATAGRAMS, &key);
	if (!flow)
		return 0;
	tag = rscope_be32(preamble->echo) & RSCOPE_24_BITS;
	held_us = rscope_be16(preamble->held_us);
	rscope_lock(&flow->lock);
	if (rscope_be32(preamble->peer_stream) == flow->window.stream) {
		flow->stall.rounds = flow->stall.silent_rounds = flow->stall.position = 0;
		rscope_timers_pass(&flow->timers, tag);
		ns = rscope_timers_stop(&flow->timers, tag, packet->arrival.now);
		if (held_us < RSCOPE_LONGEST_HOLD_US)
			rscope_rtts_add(&flow->rtts, rscope_elapsed(held_us * 1000, ns));
	}
	rscope_unlock(&flow->lock);
	return 0;
}
