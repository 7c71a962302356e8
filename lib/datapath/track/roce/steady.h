/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The two packets that a healthy QP consists of: the next request, and an ACK or a READ response to
 * what is outstanding. Each function either does just what flows.h would, or does nothing and
 * returns false. Every unit test and fuzz target holds them to that.
 */
#pragma once

#include "datapath/track/roce/flows.h"
#include "datapath/wire/in_place.h"

RSCOPE_INLINE bool rscope_is_untroubled(const struct rscope_qp *qp)
{
	const struct rscope_sequence *sequence = &qp->sequence;

	return qp->pairing && !(qp->reconnected | qp->origin.transport | sequence->pending.fills |
				sequence->pending.naks | sequence->pending.jump |
				sequence->skipped_requests.count);
}

RSCOPE_INLINE bool rscope_is_fresh(const struct rscope_copies *copies, __u32 psn)
{
	return copies->started && rscope_psn_distance(psn, copies->highest_psn) > 0;
}

RSCOPE_INLINE void rscope_count_steadily(struct rscope_qp *qp, const struct rscope_packet *packet,
					 enum rscope_side side)
{
	qp->copies[side].highest_psn = packet->roce.psn;
	rscope_note_original(&qp->copies[side], packet, packet->roce.psn);
	qp->tally.counts[RSCOPE_FRAMES]++;
	qp->tally.last_ns = rscope_max(qp->tally.last_ns, packet->arrival.now);
	rscope_count_mark_once(&qp->copies[side], &qp->tally, packet, packet->roce.psn);
	rscope_count_side(&qp->tally, side, packet->dscp);
	rscope_count_operation(&qp->tally, packet->roce.operation, packet->payload_bytes);
}

/* The caller holds the QP's lock. */
RSCOPE_INLINE bool rscope_steady_request(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 position = sequence->next, word = position / 64 % RSCOPE_MISSING_WORDS;
	__u32 span = rscope_request_span(sequence, packet);

	if (rscope_unlikely((position & RSCOPE_24_BITS) != packet->roce.psn ||
			    position < sequence->acked || !span ||
			    !rscope_is_fresh(&qp->copies[RSCOPE_REQUEST_SIDE], packet->roce.psn)))
		return false;
	if (rscope_unlikely(position < sequence->missing_end)) {
		if (span > 1)
			return false;
		sequence->missing.this_round[word] &= ~(1ULL << position % 64);
		sequence->missing.every_round[word] &= ~(1ULL << position % 64);
	}
	rscope_count_steadily(qp, packet, RSCOPE_REQUEST_SIDE);
	rscope_learn_mtu(sequence, packet);
	sequence->next = position + span;
	if (packet->roce.operation != RSCOPE_OP_READ_REQUEST)
		sequence->reads.from = sequence->next;
	sequence->resending = false;
	sequence->reads.open = 0;
	sequence->reads.open_bytes = packet->roce.read_bytes;
	rscope_note_request(sequence, packet, position, false);
	rscope_note_size(sequence, packet, position);
	rscope_time_request(qp, packet, position);
	rscope_note_port(qp, packet);
	return true;
}

/* The same. It leaves in *@rtt_ns the round trip that the response ends, or 0. */
RSCOPE_INLINE bool rscope_steady_response(struct rscope_qp *qp, const struct rscope_packet *packet,
					  __u64 *rtt_ns)
{
	bool read = packet->roce.operation == RSCOPE_OP_READ_RESPONSE, passed_read;
	struct rscope_sequence *sequence = &qp->sequence;
	__u32 psn = packet->roce.psn;
	__u64 position = rscope_position(sequence, psn);

	if (rscope_unlikely(position < sequence->acked || position >= sequence->next ||
			    qp->src_qpn != packet->key.id ||
			    !rscope_is_ack(packet->roce.syndrome) ||
			    sequence->skipped_responses.count | sequence->stall.silent_rounds |
				    sequence->reads.open ||
			    !rscope_is_fresh(&qp->copies[RSCOPE_RESPONSE_SIDE], psn)))
		return false;
	rscope_count_steadily(qp, packet, RSCOPE_RESPONSE_SIDE);
	sequence->msn = packet->roce.msn ?: sequence->msn;
	passed_read = rscope_timers_pass(&qp->timers, psn);
	*rtt_ns = rscope_timers_stop(&qp->timers, psn, packet->arrival.now);
	if (rscope_unlikely(
		    (position != sequence->acked || position != sequence->previous_response + 1) &&
		    read | passed_read | sequence->reads.in_response | sequence->reads.in_repeat))
		rscope_check_reads(qp, packet, position, passed_read);
	if (read)
		rscope_note_response_size(sequence, packet);
	sequence->reads.in_response = read && !packet->roce.last;
	sequence->reads.in_repeat = false;
	sequence->previous_response = position;
	sequence->acked = position + 1;
	return true;
}

/* The key of the packet's QP, which is that of its requests. */
RSCOPE_INLINE bool rscope_steady_key(const struct rscope_headers *headers, enum rscope_side side,
				     struct rscope_key *key)
{
	rscope_placed_rc *start = (const void *)headers->transport;
	__u32 qpn = rscope_be32(start->bth.qpn) & RSCOPE_24_BITS, hash;

	key->scope = 0;
	if (side == RSCOPE_REQUEST_SIDE) {
		rscope_read_hosts(headers, &key->src, &key->dst);
		key->id = qpn;
		return !rscope_addr_is_multicast(&key->dst);
	}
	rscope_read_hosts(headers, &key->dst, &key->src);
	if (rscope_unlikely(rscope_addr_is_multicast(&key->src)))
		return false;
	hash = rscope_shortcut_hash(&key->dst, &key->src, qpn);
	key->id = rscope_shortcut_find(rscope_shortcut_for(hash),
				       hash ^ rscope_be16(start->udp.src_port));
	return key->id;
}

/* BPF has few registers, and the lock is a call. So most of the packet is read only under it. */
RSCOPE_INLINE bool rscope_track_side(const struct rscope_frame *frame,
				     const struct rscope_headers *headers, const __u8 *end,
				     enum rscope_side side)
{
	const struct rscope_arrival arrival = rscope_arrival_of(frame);
	struct rscope_packet packet;
	struct rscope_key key;
	struct rscope_qp *qp;
	__u64 rtt_ns = 0;
	bool taken;

	qp = rscope_steady_key(headers, side, &key) ? rscope_find_busy_qp(&key) : NULL;
	if (rscope_unlikely(!qp))
		return false;
	/* Only what is read here is set: clearing the whole packet would be a tenth of the work. */
	packet.transport = RSCOPE_RC;
	packet.congested = false;
	packet.roce = (struct rscope_roce_fields){ 0 };
	rscope_note_arrival(&packet, &arrival);
	rscope_lock(&qp->lock);
	taken = rscope_likely(rscope_is_untroubled(qp) &&
			      rscope_parse_plain_rc(headers, end, &packet)) &&
		(side == RSCOPE_REQUEST_SIDE ? rscope_steady_request(qp, &packet)
					     : rscope_steady_response(qp, &packet, &rtt_ns));
	rscope_unlock_with_rtt(qp, &key, rtt_ns);
	return taken;
}

RSCOPE_INLINE bool rscope_track_steadily(const struct rscope_frame *frame,
					 const struct rscope_headers *headers, const __u8 *end)
{
	rscope_placed_rc *start = (const void *)headers->transport;

	if (!rscope_lies_within(start, end) || start->bth.opcode & RSCOPE_SERVICE_MASK)
		return false;
	if (rscope_opcodes[start->bth.opcode & ~RSCOPE_SERVICE_MASK].flags & RSCOPE_ANSWER)
		return rscope_track_side(frame, headers, end, RSCOPE_RESPONSE_SIDE);
	return rscope_track_side(frame, headers, end, RSCOPE_REQUEST_SIDE);
}
