/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a request packet does to its QP's sequence. The caller holds the QP's lock. */
#pragma once

#include "datapath/track/roce/restart.h"

/* While this few timers run, even packets that ask for no ACK are timed: some NICs name them. */
#define RSCOPE_SPARE_TIMERS (RSCOPE_TIMERS / 4)

/* The PSNs that the request takes, or 0 if that is not known. */
RSCOPE_INLINE __u32 rscope_request_span(const struct rscope_sequence *sequence,
					const struct rscope_packet *packet)
{
	if (packet->roce.operation != RSCOPE_OP_READ_REQUEST)
		return 1;
	if (!packet->roce.read_bytes_known)
		return 0;
	return rscope_read_span(sequence, packet->roce.read_bytes);
}

RSCOPE_INLINE void rscope_time_request(struct rscope_qp *qp, const struct rscope_packet *packet,
				       __u64 position)
{
	bool read = packet->roce.operation == RSCOPE_OP_READ_REQUEST;

	/* In a mirror, the response can come first. */
	if (!rscope_is_reliable(packet->transport) || position < qp->sequence.acked)
		return;
	if (packet->roce.ack_requested || packet->roce.last ||
	    rscope_timers_running(&qp->timers) < RSCOPE_SPARE_TIMERS)
		rscope_timers_start(&qp->timers, packet->roce.psn, read ? RSCOPE_TIMER_READ : 0,
				    rscope_sent_ns(&packet->arrival));
}

RSCOPE_INLINE void rscope_note_size(struct rscope_sequence *sequence,
				    const struct rscope_packet *packet, __u64 position)
{
	if (packet->payload_bytes > sequence->sizes.largest_request) {
		sequence->sizes.largest_request = packet->payload_bytes;
		sequence->sizes.largest_at = position;
	}
}

RSCOPE_INLINE void rscope_new_request(struct rscope_qp *qp, const struct rscope_packet *packet,
				      __u64 position, __u32 span)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 expected = sequence->next, now = packet->arrival.now;
	bool gap = position > expected && !sequence->reads.open;

	rscope_confirm_late(qp);
	rscope_settle_aged(qp, &sequence->skipped_requests, now);
	rscope_advance(sequence, expected, position + (span ? span : 1));
	/* A NAK's round of resending has run on into new requests, and its end never came. */
	if (sequence->pending.naks && sequence->previous_request >= sequence->recovery.nak_position)
		rscope_mark_not_resent(sequence, sequence->previous_request + 1, expected);
	if (gap) {
		rscope_note(&qp->tally, RSCOPE_PSN_GAPS, RSCOPE_SIGN_GAP, now);
		rscope_mark_skipped(sequence, expected, position);
		sequence->reads.from = position;
		/* Nothing that UC sends afterwards tells the network's losses from the capture's.
		 */
		if (rscope_is_reliable(packet->transport))
			rscope_holes_add(&sequence->skipped_requests, expected, position, now);
	}
	sequence->resending = false;
	sequence->reads.open = span ? 0 : position;
	sequence->reads.open_bytes = packet->roce.read_bytes;
	if (packet->roce.operation != RSCOPE_OP_READ_REQUEST)
		sequence->reads.from = sequence->next;
	rscope_note_size(sequence, packet, position);
	rscope_time_request(qp, packet, position);
}

/* The requester has gone back to @position. Finds out why. */
RSCOPE_INLINE void rscope_begin_resend(struct rscope_qp *qp, const struct rscope_packet *packet,
				       __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	struct rscope_tally *tally = &qp->tally;
	__u64 now = packet->arrival.now;
	bool not_ready = false;

	if (position < sequence->recovery.implied_nak_end) {
		rscope_note(tally, RSCOPE_READ_LOSSES, RSCOPE_SIGN_LOSS, now);
	} else if (sequence->pending.naks && position < sequence->recovery.end) {
		sequence->pending.naks--;
		not_ready = sequence->recovery.nak_was_rnr;
	} else {
		rscope_note(tally, RSCOPE_TIMEOUTS, RSCOPE_SIGN_TIMEOUT, now);
		tally->counts[RSCOPE_TIMEOUTS_ANSWERED] += position < sequence->acked;
		sequence->pending.naks = 0;
	}
	if (!not_ready) {
		rscope_stall_note(&sequence->stall, position, sequence->next, now);
		sequence->stall.sent_ns = sequence->stall.sent_ns ?: sequence->request_ns;
		sequence->stall.full_size = !packet->roce.last;
		if (packet->roce.operation == RSCOPE_OP_READ_REQUEST)
			sequence->stall.read_bytes =
				packet->roce.read_bytes_known ? packet->roce.read_bytes : ~0U;
	}
	sequence->resending = true;
	sequence->recovery.implied_nak_end = 0;
	sequence->recovery.end = sequence->next;
	rscope_holes_rewind(&sequence->skipped_requests, position);
	rscope_holes_rewind(&sequence->skipped_responses, position);
	rscope_timers_cancel(&qp->timers);
}

/* Its IPv4 id shows that the packet was sent before one that has just passed. */
RSCOPE_INLINE bool rscope_was_overtaken(const struct rscope_sequence *sequence,
					const struct rscope_packet *packet)
{
	return rscope_id_is_older(packet->ip_id, sequence->newest_id) &&
	       rscope_elapsed(sequence->request_ns, packet->arrival.now) < RSCOPE_PAUSED_NS;
}

/* A PSN that had been skipped turns up. */
RSCOPE_INLINE void rscope_fill_hole(struct rscope_qp *qp, const struct rscope_packet *packet,
				    __u64 position, __u32 span)
{
	struct rscope_sequence *sequence = &qp->sequence;
	struct rscope_psn_holes *skipped = &sequence->skipped_requests;
	__u32 depth = sequence->next - 1 - position;
	bool asked = position < sequence->recovery.end ||
		     (sequence->pending.naks && position >= sequence->recovery.nak_position);

	if (rscope_holes_covers(skipped, position))
		rscope_holes_fill(skipped, position, span);
	if (asked) {
		qp->tally.counts[RSCOPE_RETRANSMITTED]++;
	} else if (packet->arrival.now < sequence->request_ns ||
		   (position < sequence->acked && sequence->acked > sequence->first)) {
		/* It passed earlier than the packets before it in the file, or was answered. */
		qp->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
	} else if (rscope_was_overtaken(sequence, packet)) {
		rscope_note_reordered(qp, 1, depth, packet->arrival.now);
	} else {
		if (position != sequence->previous_request + 1)
			rscope_confirm_late(qp);
		sequence->pending.fills++;
		sequence->reordering.pending_depth =
			rscope_max(sequence->reordering.pending_depth, depth);
	}
}

/* A round of resending starts at the oldest unanswered PSN, and what it skips was lost on the way.
 */
RSCOPE_INLINE __u64 rscope_round_unseen_from(const struct rscope_qp *qp, __u64 position)
{
	const struct rscope_sequence *sequence = &qp->sequence;
	__u64 from = sequence->acked;

	if (!qp->pairing)
		return position;
	if (sequence->previous_request < position)
		from = rscope_max(from, sequence->previous_request + 1);
	return rscope_min(from, position);
}

/*
 * A capture that begins among sprayed packets sees earlier PSNs than its first for a moment. A
 * packet that comes again at once is no such straggler, and nor is one that has been answered.
 */
RSCOPE_INLINE bool rscope_is_straggler(const struct rscope_sequence *sequence,
				       const struct rscope_packet *packet, __u64 position)
{
	return position < sequence->first && sequence->acked == sequence->first &&
	       position != sequence->previous_request && position > sequence->previous_response &&
	       rscope_elapsed(sequence->opened_ns, packet->arrival.now) < RSCOPE_PAUSED_NS;
}

RSCOPE_INLINE void rscope_old_request(struct rscope_qp *qp, const struct rscope_packet *packet,
				      __u64 position, __u32 span)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 end = rscope_min(position + span, sequence->next);

	if (position <= sequence->previous_request)
		sequence->resending = false;
	sequence->recovery.rnr_waiting = false;
	if (!sequence->resending && (rscope_is_missing(sequence, position) ||
				     rscope_is_straggler(sequence, packet, position))) {
		rscope_fill_hole(qp, packet, position, span);
		if (position < sequence->recovery.end || sequence->pending.naks)
			rscope_mark_not_resent(sequence, rscope_round_unseen_from(qp, position),
					       position);
	} else if (position < sequence->first && packet->arrival.now < sequence->request_ns) {
		qp->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
	} else if (!rscope_is_reliable(packet->transport)) {
		/* UC never resends, so somebody else made this copy. */
		qp->tally.counts[RSCOPE_CAPTURE_COPIES]++;
	} else {
		/* Fills that run straight on into a repeat were the start of this resend. */
		if (position == sequence->previous_request + 1) {
			qp->tally.counts[RSCOPE_RETRANSMITTED] += sequence->pending.fills;
			sequence->pending.fills = sequence->reordering.pending_depth = 0;
		}
		rscope_confirm_late(qp);
		qp->tally.counts[RSCOPE_RETRANSMITTED]++;
		if (!sequence->resending) {
			rscope_mark_not_resent(sequence, rscope_round_unseen_from(qp, position),
					       sequence->next);
			rscope_begin_resend(qp, packet, position);
		}
	}
	rscope_mark_seen(sequence, position, end);
}

RSCOPE_INLINE void rscope_sequence_request(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 position = rscope_position(sequence, packet->roce.psn);
	bool overtaken = position < sequence->next && rscope_was_overtaken(sequence, packet);
	__u32 span;

	rscope_watch_for_jump(qp, packet, position);
	rscope_learn_mtu(sequence, packet);
	span = rscope_request_span(sequence, packet);
	/* A packet from an earlier round of sending starts nothing. */
	if (overtaken && position < sequence->recovery.end) {
		qp->tally.counts[RSCOPE_RETRANSMITTED]++;
		return;
	}
	if (position >= sequence->next)
		rscope_new_request(qp, packet, position, span);
	else
		rscope_old_request(qp, packet, position, span ? span : 1);
	sequence->previous_request = position;
	if (!overtaken)
		sequence->newest_id = packet->ip_id;
	sequence->request_ns = rscope_max(sequence->request_ns, packet->arrival.now);
}
