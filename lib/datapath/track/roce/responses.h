/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a response does to the sequence of the QP that it answers (IBA 9.7).
 * rscope_sequence_response(), at the end, goes by its syndrome. The caller holds the QP's lock.
 */
#pragma once

#include "datapath/track/roce/restart.h"

/* What an ACK or a READ response shows of the responses to READs. */
enum rscope_read_case {
	RSCOPE_READS_IN_ORDER,
	RSCOPE_READS_SKIPPED,	     /* it passes over some that have never been seen */
	RSCOPE_READS_REPEAT_SKIPPED, /* or over some of a READ that is being repeated */
	RSCOPE_READS_FILLED,	     /* it is one that had been passed over */
};

/* The responder has everything before @end: one ACK may stand for many (IBA 9.7.5.1.2). */
RSCOPE_INLINE void rscope_acknowledge(struct rscope_qp *qp, __u64 end, __u64 now)
{
	struct rscope_sequence *sequence = &qp->sequence;

	if (end <= sequence->acked)
		return;
	sequence->acked = end;
	rscope_settle(qp, &sequence->skipped_requests, end, now);
	/* A resend that was on its way when the hole was filled has come by now. */
	if (end > sequence->recovery.end + RSCOPE_MISSING_WINDOW)
		sequence->pending.naks = 0;
}

/* A sequence or RNR NAK acknowledges what is before @position, and asks for the rest again. */
RSCOPE_INLINE void rscope_expect_retry(struct rscope_qp *qp, __u64 position, bool rnr, __u64 now)
{
	struct rscope_sequence *sequence = &qp->sequence;

	rscope_holes_rewind(&sequence->skipped_requests, position);
	rscope_acknowledge(qp, position, now);
	rscope_timers_cancel(&qp->timers);
	if (sequence->pending.naks < RSCOPE_MAX_PENDING_NAKS)
		sequence->pending.naks++;
	if (position != sequence->recovery.nak_position)
		sequence->recovery.rnr_naks = 0;
	sequence->recovery.rnr_naks += rnr;
	sequence->recovery.rnr_waiting |= rnr;
	sequence->recovery.nak_was_rnr = rnr;
	sequence->recovery.nak_position = position;
	sequence->recovery.end = rscope_max(sequence->next, position + 1);
}

/* The requester went on to new data without resending the packet before, yet that is accepted. */
RSCOPE_INLINE bool rscope_shows_selective_repeat(const struct rscope_sequence *sequence,
						 __u64 position)
{
	return !sequence->resending && sequence->recovery.nak_position &&
	       position > sequence->recovery.nak_position &&
	       rscope_bit_at(sequence->missing.this_round, position - 1) &&
	       !rscope_bit_at(sequence->missing.every_round, position - 1);
}

/*
 * The packet that a sequence NAK misses either passed here or did not. Under go-back-N only its
 * latest sending counts, since the responder threw the others away.
 */
RSCOPE_INLINE void rscope_place_loss(struct rscope_qp *qp, __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	bool before;

	if (position < sequence->first || position >= sequence->next)
		return;
	if (rscope_in_window(sequence, position - 1) &&
	    rscope_shows_selective_repeat(sequence, position))
		sequence->recovery.selective = true;
	if (sequence->recovery.selective && rscope_in_window(sequence, position))
		before = rscope_bit_at(sequence->missing.every_round, position);
	else
		before = rscope_is_missing(sequence, position);
	if (before)
		qp->tally.counts[RSCOPE_LOSSES_BEFORE]++;
	/* That far back, a hole that an earlier NAK wiped from the count looks like none. */
	else if (rscope_in_window(sequence, position) || position >= sequence->skipped_requests.end)
		qp->tally.counts[RSCOPE_LOSSES_AFTER]++;
}

/*
 * A response may pass over other requests, but every PSN of a READ has a response of its own. To
 * pass over one of those is an implied NAK (IBA 9.7.5.1.2). @passed_read tells that a timed READ
 * was passed over.
 */
RSCOPE_INLINE enum rscope_read_case rscope_read_case(const struct rscope_sequence *sequence,
						     const struct rscope_packet *packet,
						     __u64 position, bool passed_read)
{
	bool read = packet->roce.operation == RSCOPE_OP_READ_RESPONSE;
	bool inside_read = sequence->reads.in_response || (read && !packet->roce.first);
	bool only_reads_outstanding = sequence->reads.from <= sequence->acked;

	if (!sequence->previous_response || position < sequence->doubtful_end)
		return RSCOPE_READS_IN_ORDER;
	if (position > sequence->acked) {
		if (inside_read || passed_read || (read && only_reads_outstanding))
			return RSCOPE_READS_SKIPPED;
		return sequence->reads.in_repeat ? RSCOPE_READS_REPEAT_SKIPPED
						 : RSCOPE_READS_IN_ORDER;
	}
	if (!read)
		return RSCOPE_READS_IN_ORDER;
	if (position < sequence->acked &&
	    rscope_holes_cover(&sequence->skipped_responses, position))
		return RSCOPE_READS_FILLED;
	if ((inside_read || sequence->reads.in_repeat) &&
	    position > sequence->previous_response + 1 && position <= sequence->recovery.end)
		return RSCOPE_READS_REPEAT_SKIPPED;
	return RSCOPE_READS_IN_ORDER;
}

RSCOPE_INLINE void rscope_note_response_gap(struct rscope_qp *qp, __u64 position, __u64 now)
{
	struct rscope_sequence *sequence = &qp->sequence;

	rscope_note(&qp->tally, RSCOPE_PSN_GAPS, RSCOPE_SIGN_GAP, now);
	/* What has been asked for again is neither the capture's loss nor, later, late. */
	if (position > sequence->recovery.end)
		rscope_holes_add(&sequence->skipped_responses,
				 rscope_max(sequence->acked, sequence->recovery.end), position,
				 now);
}

RSCOPE_INLINE void rscope_fill_response_hole(struct rscope_qp *qp, __u64 position, __u64 now)
{
	rscope_holes_fill(&qp->sequence.skipped_responses, position, 1);
	if (now < qp->tally.last_ns)
		qp->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
	else
		rscope_note_reordered(qp, 1, qp->sequence.acked - 1 - position, now);
}

RSCOPE_INLINE void rscope_check_reads(struct rscope_qp *qp, const struct rscope_packet *packet,
				      __u64 position, bool passed_read)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 now = packet->arrival.now;

	rscope_settle_aged(qp, &sequence->skipped_responses, now);
	switch (rscope_read_case(sequence, packet, position, passed_read)) {
	case RSCOPE_READS_IN_ORDER:
		break;
	case RSCOPE_READS_SKIPPED:
		rscope_note_response_gap(qp, position, now);
		sequence->recovery.implied_nak_end = position;
		break;
	case RSCOPE_READS_REPEAT_SKIPPED:
		sequence->recovery.implied_nak_end = position;
		break;
	case RSCOPE_READS_FILLED:
		rscope_fill_response_hole(qp, position, now);
		break;
	}
}

RSCOPE_INLINE void rscope_note_response_size(struct rscope_sequence *sequence,
					     const struct rscope_packet *packet)
{
	rscope_learn_mtu(sequence, packet);
	if (packet->payload_bytes > sequence->sizes.largest_response)
		sequence->sizes.largest_response = packet->payload_bytes;
}

RSCOPE_INLINE void rscope_note_read_response(struct rscope_sequence *sequence,
					     const struct rscope_packet *packet, __u64 position)
{
	rscope_note_response_size(sequence, packet);
	rscope_close_read(sequence);
	/* With no span to go by, the responses show how far the READ reaches. */
	if (sequence->reads.open && position >= sequence->reads.open) {
		if (position >= sequence->next)
			rscope_advance(sequence, sequence->next, position + 1);
		if (packet->roce.last)
			sequence->reads.open = 0;
	}
}

/*
 * A duplicate request is answered again (IBA C9-105). So a second answer shows that the first was
 * to the first sending, and that the resends were early.
 */
RSCOPE_INLINE void rscope_end_silence(struct rscope_sequence *sequence, __u64 position, __u64 now)
{
	struct rscope_stall *stall = &sequence->stall;

	if (stall->silent_rounds && !stall->answered_after_ns)
		stall->answered_after_ns = rscope_elapsed(stall->since_ns, now);
	else if (position < sequence->acked && position >= stall->position)
		sequence->recovery.slowest_ns =
			rscope_max(sequence->recovery.slowest_ns, stall->answered_after_ns);
	stall->silent_rounds = 0;
}

/* An ACK, an atomic's, or a packet of a READ's response. */
RSCOPE_INLINE void rscope_positive_response(struct rscope_qp *qp,
					    const struct rscope_packet *packet, __u64 position,
					    bool passed_read)
{
	struct rscope_sequence *sequence = &qp->sequence;
	bool read = packet->roce.operation == RSCOPE_OP_READ_RESPONSE;

	rscope_check_reads(qp, packet, position, passed_read);
	if (read)
		rscope_note_read_response(sequence, packet, position);
	if (position >= sequence->acked) {
		sequence->reads.in_response = read && !packet->roce.last;
		sequence->reads.in_repeat = false;
	} else if (read) {
		sequence->reads.in_repeat = !packet->roce.last;
	}
	sequence->previous_response = position;
	rscope_acknowledge(qp, position + 1, packet->arrival.now);
}

/* Returns the round trip that it ends, or 0. */
RSCOPE_INLINE __u64 rscope_sequence_response(struct rscope_qp *qp,
					     const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 now = packet->arrival.now, position, rtt_ns;
	__u8 syndrome = packet->roce.syndrome;
	bool passed_read;

	rscope_judge_jump(qp, packet);
	sequence->msn = packet->roce.msn ?: sequence->msn;
	position = rscope_position(sequence, packet->roce.psn);
	rscope_confirm_reordering(qp);
	rscope_end_silence(sequence, position, now);

	/* A sequence NAK names the packet that never arrived, so it times nothing. */
	if (syndrome == RSCOPE_NAK_SEQUENCE) {
		rscope_place_loss(qp, position);
		rscope_expect_retry(qp, position, false, now);
		return 0;
	}

	/* Any other answers the packet that it names. A fatal NAK does no more: the QP is over. */
	passed_read = rscope_timers_pass(&qp->timers, packet->roce.psn);
	rtt_ns = rscope_timers_stop(&qp->timers, packet->roce.psn, now);
	if (rscope_is_ack(syndrome))
		rscope_positive_response(qp, packet, position, passed_read);
	else if (rscope_is_rnr_nak(syndrome))
		rscope_expect_retry(qp, position, true, now);
	return rtt_ns;
}
