/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The two packets that a healthy QP consists of: the next SEND or WRITE, and an ACK of what is
 * outstanding. Each function either does just what flows.h would, or does nothing and returns
 * false. Every unit test and fuzz target holds them to that.
 */
#pragma once

#include "datapath/track/roce/flows.h"
#include "datapath/wire/in_place.h"

/* Starts the cache misses together, and before the lock, which would make them wait in turn. */
#ifdef __bpf__
#define rscope_touch(field) ((void)*(const volatile __u8 *)&(field))
#else
#define rscope_touch(field) __builtin_prefetch(&(field))
#endif

/*
 * Each step reads what it needs of the frame as late as it can, the rest only under the lock,
 * because BPF has few registers that outlast a call.
 */
struct rscope_steady_frame {
	const struct rscope_frame *frame;
	const struct rscope_headers *headers;
	const __u8 *end;
	rscope_placed_rc *start;
};

/* It sets only what is read here: clearing the whole packet would be a tenth of the work. */
RSCOPE_INLINE bool rscope_parse_steady(const struct rscope_steady_frame *steady,
				       const struct rscope_arrival *arrival,
				       struct rscope_packet *packet)
{
	packet->transport = RSCOPE_RC;
	packet->congested = false;
	packet->roce = (struct rscope_roce_fields){ 0 };
	rscope_note_arrival(packet, arrival);
	return rscope_parse_plain_rc(steady->headers, steady->end, packet) && !packet->congested;
}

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
	rscope_count_side(&qp->tally, side, packet->dscp);
}

RSCOPE_INLINE bool rscope_steady_request(const struct rscope_steady_frame *steady,
					 struct rscope_key *key)
{
	struct rscope_packet parsed, *packet = &parsed;
	struct rscope_sequence *sequence;
	struct rscope_arrival arrival;
	struct rscope_qp *qp;
	__u64 position;

	rscope_read_hosts(steady->headers, &key->src, &key->dst);
	key->id = rscope_be32(steady->start->bth.qpn) & RSCOPE_24_BITS;
	qp = rscope_addr_is_multicast(&key->dst) ? NULL : rscope_find(RSCOPE_TABLE_QPS, key);
	if (!qp)
		return false;
	sequence = &qp->sequence;
	rscope_touch(sequence->next);
	rscope_touch(sequence->pending.fills);
	rscope_touch(sequence->skipped_requests);
	rscope_touch(qp->copies[RSCOPE_REQUEST_SIDE].marked);
	rscope_touch(qp->copies[RSCOPE_REQUEST_SIDE]
			     .ids[rscope_be32(steady->start->bth.psn) % RSCOPE_COPY_SLOTS]);
	rscope_touch(qp->tally.operations[RSCOPE_OP_WRITE]);
	rscope_touch(qp->tally.last_ns);
	rscope_touch(qp->tally.counts[RSCOPE_PAYLOAD_BYTES]);
	rscope_touch(qp->timers.tail);
	arrival = rscope_arrival_of(steady->frame);
	rscope_lock(&qp->lock);
	position = sequence->next;
	if (!rscope_parse_steady(steady, &arrival, packet) ||
	    (position & RSCOPE_24_BITS) != packet->roce.psn || position < sequence->acked ||
	    !rscope_is_untroubled(qp) ||
	    !rscope_is_fresh(&qp->copies[RSCOPE_REQUEST_SIDE], packet->roce.psn)) {
		rscope_unlock(&qp->lock);
		return false;
	}
	rscope_count_steadily(qp, packet, RSCOPE_REQUEST_SIDE);
	rscope_count_operation(&qp->tally, packet->roce.operation, packet->payload_bytes);
	rscope_learn_mtu(sequence, packet);
	sequence->missing.this_round[position / 64 % RSCOPE_MISSING_WORDS] &=
		~(1ULL << position % 64);
	sequence->missing.every_round[position / 64 % RSCOPE_MISSING_WORDS] &=
		~(1ULL << position % 64);
	sequence->next = sequence->reads.from = position + 1;
	sequence->resending = false;
	sequence->reads.open = 0;
	sequence->reads.open_bytes = 0;
	rscope_note_request(sequence, packet, position, false);
	rscope_note_size(sequence, packet, position);
	rscope_time_request(qp, packet, position);
	rscope_note_port(qp, packet);
	rscope_unlock(&qp->lock);
	return true;
}

/* Makes @key that of the requests. */
RSCOPE_INLINE bool rscope_follow_shortcut(const struct rscope_steady_frame *steady,
					  struct rscope_key *key)
{
	const struct rscope_shortcut *shortcut;
	__u32 hash;

	rscope_read_hosts(steady->headers, &key->dst, &key->src);
	if (rscope_addr_is_multicast(&key->src))
		return false;
	hash = rscope_shortcut_hash(&key->dst, &key->src,
				    rscope_be32(steady->start->bth.qpn) & RSCOPE_24_BITS);
	shortcut = rscope_shortcut_for(hash);
	if (!shortcut || shortcut->check != (hash ^ rscope_be16(steady->start->udp.src_port)))
		return false;
	key->id = shortcut->responder_qpn;
	return key->id;
}

RSCOPE_INLINE bool rscope_steady_ack(const struct rscope_steady_frame *steady,
				     struct rscope_key *key)
{
	struct rscope_packet parsed, *packet = &parsed;
	struct rscope_sequence *sequence;
	struct rscope_arrival arrival;
	__u64 position, rtt_ns;
	struct rscope_qp *qp;
	bool passed_read;
	__u32 psn;

	if (!rscope_is_ack(steady->start->aeth.syndrome) || !rscope_follow_shortcut(steady, key))
		return false;
	qp = rscope_find(RSCOPE_TABLE_QPS, key);
	if (!qp)
		return false;
	sequence = &qp->sequence;
	rscope_touch(qp->copies[RSCOPE_RESPONSE_SIDE].marked);
	rscope_touch(qp->copies[RSCOPE_RESPONSE_SIDE]
			     .ids[rscope_be32(steady->start->bth.psn) % RSCOPE_COPY_SLOTS]);
	rscope_touch(qp->tally.operations[RSCOPE_OP_ACK]);
	rscope_touch(sequence->stall.silent_rounds);
	rscope_touch(qp->rtts.summary);
	rscope_touch(qp->rtts.buckets[0]);
	rscope_touch(qp->rtts.buckets[2 * RSCOPE_RTT_STEPS]);
	arrival = rscope_arrival_of(steady->frame);
	rscope_lock(&qp->lock);
	psn = rscope_be32(steady->start->bth.psn) & RSCOPE_24_BITS;
	position = rscope_position(sequence, psn);
	if (!rscope_parse_steady(steady, &arrival, packet) || packet->payload_bytes ||
	    position < sequence->acked || position >= sequence->next ||
	    qp->src_qpn != packet->key.id || !rscope_is_untroubled(qp) ||
	    sequence->skipped_responses.count || sequence->stall.silent_rounds ||
	    !rscope_is_fresh(&qp->copies[RSCOPE_RESPONSE_SIDE], psn)) {
		rscope_unlock(&qp->lock);
		return false;
	}
	rscope_count_steadily(qp, packet, RSCOPE_RESPONSE_SIDE);
	qp->tally.operations[RSCOPE_OP_ACK].packets++;
	sequence->msn = packet->roce.msn;
	passed_read = rscope_timers_pass(&qp->timers, psn);
	rtt_ns = rscope_timers_stop(&qp->timers, psn, packet->arrival.now);
	if (passed_read | sequence->reads.in_response | sequence->reads.in_repeat)
		rscope_check_reads(qp, packet, position, passed_read);
	sequence->reads.in_response = sequence->reads.in_repeat = false;
	sequence->previous_response = position;
	sequence->acked = position + 1;
	rscope_unlock_with_rtt(qp, key, rtt_ns);
	return true;
}

RSCOPE_INLINE bool rscope_track_steadily(const struct rscope_frame *frame,
					 const struct rscope_headers *headers, const __u8 *end)
{
	const struct rscope_steady_frame steady = { frame, headers, end,
						    (const void *)headers->transport };
	struct rscope_key key;

	if (!rscope_lies_within(steady.start, end))
		return false;
	key.scope = 0;
	if (steady.start->bth.opcode == RSCOPE_ACKNOWLEDGE)
		return rscope_steady_ack(&steady, &key);
	return steady.start->bth.opcode <= RSCOPE_WRITE_ONLY_IMMEDIATE &&
	       rscope_steady_request(&steady, &key);
}
