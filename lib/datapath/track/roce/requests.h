/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a request does to its QP's sequence (IBA 9.7). rscope_sequence_request(), at the end, names
 * the case and calls its function. The caller holds the QP's lock.
 */
#pragma once

#include "datapath/track/roce/restart.h"

/* While this few timers run, even packets that ask for no ACK are timed: some NICs name them. */
#define RSCOPE_SPARE_TIMERS (RSCOPE_TIMERS / 4)

enum rscope_request_case {
	RSCOPE_REQUEST_NEW,		/* the expected PSN, or one past it */
	RSCOPE_REQUEST_FILLS_HOLE,	/* a PSN that this round had skipped */
	RSCOPE_REQUEST_STARTS_RETRY,	/* the requester has gone back */
	RSCOPE_REQUEST_CONTINUES_RETRY, /* and goes on from there */
	RSCOPE_REQUEST_STALE,		/* of an earlier round, which this one has overtaken */
	RSCOPE_REQUEST_MISFILED,	/* from before the first, but later in the capture */
	RSCOPE_REQUEST_UC_COPY,		/* UC never resends, so somebody else made it */
};

/* Why a requester goes back. */
enum rscope_retry_cause {
	RSCOPE_RETRY_IMPLIED_NAK,  /* a response passed over a READ's (IBA 9.7.5.1.2) */
	RSCOPE_RETRY_SEQUENCE_NAK, /* the responder missed a PSN (IBA 9.7.5.2) */
	RSCOPE_RETRY_RNR_NAK,	   /* it had no receive posted (IBA 9.7.5.2.8) */
	RSCOPE_RETRY_TIMEOUT,	   /* nothing came back in time (IBA 9.7.6.1.3) */
};

/* Why a PSN that had been skipped turns up. */
enum rscope_fill_cause {
	RSCOPE_FILL_RESENT,
	RSCOPE_FILL_MISFILED,
	RSCOPE_FILL_OVERTAKEN,
	RSCOPE_FILL_UNDECIDED, /* overtaken, unless a retry follows straight on */
};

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
	if (rscope_unlikely(packet->payload_bytes > sequence->sizes.largest_request)) {
		sequence->sizes.largest_request = packet->payload_bytes;
		sequence->sizes.largest_at = position;
	}
}

/* Its IPv4 id shows that the packet was sent before one that has just passed. */
RSCOPE_INLINE bool rscope_was_overtaken(const struct rscope_sequence *sequence,
					const struct rscope_packet *packet)
{
	return rscope_id_is_older(packet->ip_id, sequence->newest_id) &&
	       rscope_quiet_ns(sequence, packet) < RSCOPE_PAUSED_NS;
}

/* Its timestamp shows that it passed before a packet that is ahead of it in the file. */
RSCOPE_INLINE bool rscope_was_misfiled(const struct rscope_sequence *sequence,
				       const struct rscope_packet *packet)
{
	return packet->arrival.now < sequence->request_ns;
}

RSCOPE_INLINE void rscope_note_gap(struct rscope_qp *qp, const struct rscope_packet *packet,
				   __u64 expected, __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 now = packet->arrival.now;

	rscope_note(&qp->tally, RSCOPE_PSN_GAPS, RSCOPE_SIGN_GAP, now);
	rscope_mark_skipped(sequence, expected, position);
	sequence->reads.from = position;
	/* Nothing that UC sends afterwards tells the network's losses from the capture's. */
	if (rscope_is_reliable(packet->transport))
		rscope_holes_add(&sequence->skipped_requests, expected, position, now);
}

RSCOPE_INLINE void rscope_new_request(struct rscope_qp *qp, const struct rscope_packet *packet,
				      __u64 position, __u32 span)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 expected = sequence->next;

	rscope_confirm_reordering(qp);
	rscope_settle_aged(qp, &sequence->skipped_requests, packet->arrival.now);
	rscope_advance(sequence, expected, position + (span ?: 1));
	/* A NAK's round of resending has run on into new requests, and its end never came. */
	if (sequence->pending.naks && sequence->previous_request >= sequence->recovery.nak_position)
		rscope_mark_not_resent(sequence, sequence->previous_request + 1, expected);
	/* After a READ of unknown span, the PSNs between may all be its own. */
	if (position > expected && !sequence->reads.open)
		rscope_note_gap(qp, packet, expected, position);
	sequence->resending = false;
	sequence->reads.open = span ? 0 : position;
	sequence->reads.open_bytes = packet->roce.read_bytes;
	if (packet->roce.operation != RSCOPE_OP_READ_REQUEST)
		sequence->reads.from = sequence->next;
	rscope_note_size(sequence, packet, position);
	rscope_time_request(qp, packet, position);
}

/* A retry starts at the oldest unanswered PSN, and what it skips was lost on the way. */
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

RSCOPE_INLINE enum rscope_fill_cause rscope_fill_cause(const struct rscope_sequence *sequence,
						       const struct rscope_packet *packet,
						       __u64 position)
{
	bool asked_for = sequence->pending.naks && position >= sequence->recovery.nak_position;
	bool answered = position < sequence->acked && sequence->acked > sequence->first;

	if (asked_for || position < sequence->recovery.end)
		return RSCOPE_FILL_RESENT;
	if (answered || rscope_was_misfiled(sequence, packet))
		return RSCOPE_FILL_MISFILED;
	if (rscope_was_overtaken(sequence, packet))
		return RSCOPE_FILL_OVERTAKEN;
	return RSCOPE_FILL_UNDECIDED;
}

/* Keeps a run of fills pending, until the packet after it tells what they were. */
RSCOPE_INLINE void rscope_defer_fill(struct rscope_qp *qp, __u64 position, __u32 depth)
{
	struct rscope_sequence *sequence = &qp->sequence;

	if (position != sequence->previous_request + 1)
		rscope_confirm_reordering(qp);
	sequence->pending.fills++;
	sequence->reordering.pending_depth = rscope_max(sequence->reordering.pending_depth, depth);
}

RSCOPE_INLINE void rscope_fill_hole(struct rscope_qp *qp, const struct rscope_packet *packet,
				    __u64 position, __u32 span)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u32 depth = sequence->next - 1 - position;

	if (rscope_holes_cover(&sequence->skipped_requests, position))
		rscope_holes_fill(&sequence->skipped_requests, position, span);
	switch (rscope_fill_cause(sequence, packet, position)) {
	case RSCOPE_FILL_RESENT:
		qp->tally.counts[RSCOPE_RETRANSMITTED]++;
		break;
	case RSCOPE_FILL_MISFILED:
		qp->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
		break;
	case RSCOPE_FILL_OVERTAKEN:
		rscope_note_reordered(qp, 1, depth, packet->arrival.now);
		break;
	case RSCOPE_FILL_UNDECIDED:
		rscope_defer_fill(qp, position, depth);
		break;
	}
	if (position < sequence->recovery.end || sequence->pending.naks)
		rscope_mark_not_resent(sequence, rscope_round_unseen_from(qp, position), position);
}

/* Pending fills that run straight on into a duplicate were the start of its retry. */
RSCOPE_INLINE void rscope_count_duplicate(struct rscope_qp *qp, __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;

	if (position == sequence->previous_request + 1) {
		qp->tally.counts[RSCOPE_RETRANSMITTED] += sequence->pending.fills;
		sequence->pending.fills = sequence->reordering.pending_depth = 0;
	}
	rscope_confirm_reordering(qp);
	qp->tally.counts[RSCOPE_RETRANSMITTED]++;
}

RSCOPE_INLINE enum rscope_retry_cause rscope_retry_cause(const struct rscope_sequence *sequence,
							 __u64 position)
{
	if (position < sequence->recovery.implied_nak_end)
		return RSCOPE_RETRY_IMPLIED_NAK;
	if (!sequence->pending.naks || position >= sequence->recovery.end)
		return RSCOPE_RETRY_TIMEOUT;
	return sequence->recovery.nak_was_rnr ? RSCOPE_RETRY_RNR_NAK : RSCOPE_RETRY_SEQUENCE_NAK;
}

RSCOPE_INLINE void rscope_note_stall(struct rscope_sequence *sequence,
				     const struct rscope_packet *packet, __u64 position)
{
	struct rscope_stall *stall = &sequence->stall;

	rscope_stall_note(stall, position, sequence->next, packet->arrival.now);
	stall->sent_ns = stall->sent_ns ?: sequence->request_ns;
	stall->full_size = !packet->roce.last;
	if (packet->roce.operation == RSCOPE_OP_READ_REQUEST)
		stall->read_bytes = packet->roce.read_bytes_known ? packet->roce.read_bytes : ~0U;
}

/* Go-back-N: the requester is to send everything from @position again. */
RSCOPE_INLINE void rscope_start_retry(struct rscope_qp *qp, const struct rscope_packet *packet,
				      __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	struct rscope_tally *tally = &qp->tally;
	enum rscope_retry_cause cause;

	rscope_mark_not_resent(sequence, rscope_round_unseen_from(qp, position), sequence->next);
	cause = rscope_retry_cause(sequence, position);
	switch (cause) {
	case RSCOPE_RETRY_IMPLIED_NAK:
		rscope_note(tally, RSCOPE_READ_LOSSES, RSCOPE_SIGN_LOSS, packet->arrival.now);
		break;
	case RSCOPE_RETRY_SEQUENCE_NAK:
	case RSCOPE_RETRY_RNR_NAK:
		sequence->pending.naks--;
		break;
	case RSCOPE_RETRY_TIMEOUT:
		rscope_note(tally, RSCOPE_TIMEOUTS, RSCOPE_SIGN_TIMEOUT, packet->arrival.now);
		tally->counts[RSCOPE_TIMEOUTS_ANSWERED] += position < sequence->acked;
		sequence->pending.naks = 0;
		break;
	}
	/* A responder that is not ready holds the flow up, but the path works. */
	if (cause != RSCOPE_RETRY_RNR_NAK)
		rscope_note_stall(sequence, packet, position);
	sequence->recovery.implied_nak_end = 0;
	sequence->recovery.end = sequence->next;
	rscope_holes_rewind(&sequence->skipped_requests, position);
	rscope_holes_rewind(&sequence->skipped_responses, position);
	rscope_timers_cancel(&qp->timers);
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

/* A retry lasts while its PSNs rise. */
RSCOPE_INLINE bool rscope_in_retry(const struct rscope_sequence *sequence, __u64 position)
{
	return sequence->resending && position > sequence->previous_request;
}

RSCOPE_INLINE enum rscope_request_case rscope_request_case(const struct rscope_sequence *sequence,
							   const struct rscope_packet *packet,
							   __u64 position)
{
	if (position >= sequence->next)
		return RSCOPE_REQUEST_NEW;
	if (position < sequence->recovery.end && rscope_was_overtaken(sequence, packet))
		return RSCOPE_REQUEST_STALE;
	if (!rscope_in_retry(sequence, position) &&
	    (rscope_is_missing(sequence, position) ||
	     rscope_is_straggler(sequence, packet, position)))
		return RSCOPE_REQUEST_FILLS_HOLE;
	if (position < sequence->first && rscope_was_misfiled(sequence, packet))
		return RSCOPE_REQUEST_MISFILED;
	if (!rscope_is_reliable(packet->transport))
		return RSCOPE_REQUEST_UC_COPY;
	return rscope_in_retry(sequence, position) ? RSCOPE_REQUEST_CONTINUES_RETRY
						   : RSCOPE_REQUEST_STARTS_RETRY;
}

/* Makes it the request that came last. */
RSCOPE_INLINE void rscope_note_request(struct rscope_sequence *sequence,
				       const struct rscope_packet *packet, __u64 position,
				       bool overtaken)
{
	sequence->previous_request = position;
	if (!overtaken)
		sequence->newest_id = packet->ip_id;
	sequence->request_ns = rscope_max(sequence->request_ns, packet->arrival.now);
}

/* The same, for one below the highest. */
RSCOPE_INLINE void rscope_note_old_request(struct rscope_sequence *sequence,
					   const struct rscope_packet *packet, __u64 position,
					   __u32 span)
{
	sequence->recovery.rnr_waiting = false;
	rscope_mark_seen(sequence, position, rscope_min(position + span, sequence->next));
	rscope_note_request(sequence, packet, position, rscope_was_overtaken(sequence, packet));
}

RSCOPE_INLINE void rscope_sequence_request(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;
	__u64 position = rscope_position(sequence, packet->roce.psn);
	enum rscope_request_case found;
	__u32 span;

	rscope_watch_for_jump(qp, packet, position);
	rscope_learn_mtu(sequence, packet);
	span = rscope_request_span(sequence, packet);

	found = rscope_request_case(sequence, packet, position);
	switch (found) {
	case RSCOPE_REQUEST_NEW:
		rscope_new_request(qp, packet, position, span);
		rscope_note_request(sequence, packet, position, false);
		return;
	case RSCOPE_REQUEST_STALE:
		/* It says nothing of the round that is under way. */
		qp->tally.counts[RSCOPE_RETRANSMITTED]++;
		return;
	case RSCOPE_REQUEST_FILLS_HOLE:
		rscope_fill_hole(qp, packet, position, span ?: 1);
		break;
	case RSCOPE_REQUEST_STARTS_RETRY:
		rscope_count_duplicate(qp, position);
		rscope_start_retry(qp, packet, position);
		break;
	case RSCOPE_REQUEST_CONTINUES_RETRY:
		rscope_count_duplicate(qp, position);
		break;
	case RSCOPE_REQUEST_MISFILED:
		qp->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
		break;
	case RSCOPE_REQUEST_UC_COPY:
		qp->tally.counts[RSCOPE_CAPTURE_COPIES]++;
		break;
	}
	sequence->resending =
		found == RSCOPE_REQUEST_STARTS_RETRY || rscope_in_retry(sequence, position);
	rscope_note_old_request(sequence, packet, position, span ?: 1);
}
