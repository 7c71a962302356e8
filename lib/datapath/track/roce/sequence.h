/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Bookkeeping that requests and responses share: positions, missing PSNs, and READ spans. */
#pragma once

#include "datapath/track/roce/holes.h"

/*
 * Longer than the ACK timeouts in common use, so a resend would have come by now. An exponent of 20
 * is 4.3 s (IBA 9.7.6.1.3).
 */
#define RSCOPE_RESEND_HORIZON_NS (5 * RSCOPE_SECOND)

/* More NAKs than this before any resend are not each going to get one. */
#define RSCOPE_MAX_PENDING_NAKS 4

/* A sender that is this quiet has nothing on its way, and no backlog that a capture could miss. */
#define RSCOPE_PAUSED_NS (10 * RSCOPE_MS)

RSCOPE_INLINE void rscope_sequence_open(struct rscope_sequence *sequence, __u32 psn, __u16 mtu,
					__u64 now)
{
	/* Start high, so that no position is 0 and none goes negative. */
	__u64 position = 1ULL << 32 | psn;

	__builtin_memset(sequence, 0, sizeof(*sequence));
	sequence->first = position;
	sequence->next = position;
	sequence->acked = position;
	sequence->sizes.mtu = mtu;
	sequence->opened_ns = now;
}

RSCOPE_INLINE __u64 rscope_position(const struct rscope_sequence *sequence, __u32 psn)
{
	return sequence->next + rscope_psn_distance(psn, sequence->next);
}

/* Where a PSN stands to those that are outstanding. */
enum rscope_psn_order {
	RSCOPE_PSN_ACKED,
	RSCOPE_PSN_OUTSTANDING,
	RSCOPE_PSN_EXPECTED,
	RSCOPE_PSN_AHEAD,
};

RSCOPE_INLINE enum rscope_psn_order rscope_check_psn(const struct rscope_sequence *sequence,
						     __u64 position)
{
	if (position >= sequence->next)
		return position == sequence->next ? RSCOPE_PSN_EXPECTED : RSCOPE_PSN_AHEAD;
	return position >= sequence->acked ? RSCOPE_PSN_OUTSTANDING : RSCOPE_PSN_ACKED;
}

/* The time since the requester last sent. */
RSCOPE_INLINE __u64 rscope_quiet_ns(const struct rscope_sequence *sequence,
				    const struct rscope_packet *packet)
{
	return rscope_elapsed(sequence->request_ns, packet->arrival.now);
}

/* Sets or clears the bits from @start up to @end, as far as the window holds them. */
RSCOPE_INLINE void rscope_mark(struct rscope_sequence *sequence, __u64 start, __u64 end,
			       bool missing, bool in_every_round)
{
	start = rscope_max(start, sequence->next - RSCOPE_MISSING_WINDOW);
	if (missing)
		sequence->missing_end = sequence->next + RSCOPE_MISSING_WINDOW;
	for (__u32 i = 0; i <= RSCOPE_MISSING_WORDS && start < end; i++) {
		__u64 word = start / 64 % RSCOPE_MISSING_WORDS;
		__u64 bits = rscope_min(end - start, 64 - start % 64);
		__u64 mask = ~0ULL >> (64 - bits) << start % 64;

		sequence->missing.this_round[word] =
			(sequence->missing.this_round[word] & ~mask) | (missing ? mask : 0);
		if (in_every_round)
			sequence->missing.every_round[word] =
				(sequence->missing.every_round[word] & ~mask) |
				(missing ? mask : 0);
		start += bits;
	}
}

#define rscope_mark_seen(sequence, start, end) rscope_mark(sequence, start, end, false, true)
#define rscope_mark_skipped(sequence, start, end) rscope_mark(sequence, start, end, true, true)
#define rscope_mark_not_resent(sequence, start, end) rscope_mark(sequence, start, end, true, false)

RSCOPE_INLINE bool rscope_in_window(const struct rscope_sequence *sequence, __u64 position)
{
	return sequence->next - position <= RSCOPE_MISSING_WINDOW;
}

RSCOPE_INLINE bool rscope_bit_at(const __u64 *ring, __u64 position)
{
	return ring[position / 64 % RSCOPE_MISSING_WORDS] >> position % 64 & 1;
}

/* Whether a request below sequence->next has not been seen in the current round of sending. */
RSCOPE_INLINE bool rscope_is_missing(const struct rscope_sequence *sequence, __u64 position)
{
	if (!rscope_in_window(sequence, position))
		return rscope_holes_cover(&sequence->skipped_requests, position);
	return rscope_bit_at(sequence->missing.this_round, position);
}

/*
 * The ends carried on as if nothing was missing: the capture lost these, and not the network. But
 * where packets overtake each other, the first holes may be ones that passed before it began.
 */
RSCOPE_INLINE void rscope_settle_older(struct rscope_qp *qp, struct rscope_psn_holes *holes,
				       __u64 now)
{
	struct rscope_sequence *sequence = &qp->sequence;
	bool early = holes->start <
		     sequence->first + RSCOPE_MISSING_WINDOW + 2ULL * sequence->reordering.depth;
	__u64 missed = rscope_holes_take_older(holes, now);

	if (early && sequence->reordering.depth)
		return;
	qp->tally.counts[RSCOPE_CAPTURE_MISSED] += missed;
	if (early)
		sequence->reordering.early_missed += rscope_min(missed, RSCOPE_MISSING_WINDOW);
}

/* Settles the holes below @end. */
RSCOPE_INLINE void rscope_settle(struct rscope_qp *qp, struct rscope_psn_holes *holes, __u64 end,
				 __u64 now)
{
	for (int part = 0; part < 2 && holes->count && end >= holes->older_end; part++)
		rscope_settle_older(qp, holes, now);
}

RSCOPE_INLINE void rscope_settle_aged(struct rscope_qp *qp, struct rscope_psn_holes *holes,
				      __u64 now)
{
	if (holes->count && rscope_elapsed(holes->opened_ns, now) > RSCOPE_RESEND_HORIZON_NS)
		rscope_settle_older(qp, holes, now);
}

/* @packets were overtaken, by @depth PSNs at most. */
RSCOPE_INLINE void rscope_note_reordered(struct rscope_qp *qp, __u32 packets, __u32 depth,
					 __u64 now)
{
	struct rscope_sequence *sequence = &qp->sequence;

	rscope_note(&qp->tally, RSCOPE_REORDERED, RSCOPE_SIGN_REORDERING, now);
	qp->tally.counts[RSCOPE_REORDERED] += packets - 1;
	sequence->reordering.depth = rscope_max(sequence->reordering.depth, depth);
	qp->tally.counts[RSCOPE_CAPTURE_MISSED] -= sequence->reordering.early_missed;
	sequence->reordering.early_missed = 0;
}

/* Holes were filled and no resend followed on: the packets had been overtaken. */
RSCOPE_INLINE void rscope_confirm_reordering(struct rscope_qp *qp)
{
	struct rscope_sequence *sequence = &qp->sequence;

	if (!sequence->pending.fills)
		return;
	rscope_note_reordered(qp, sequence->pending.fills, sequence->reordering.pending_depth,
			      sequence->request_ns);
	sequence->pending.fills = sequence->reordering.pending_depth = 0;
}

/* The PSNs that a READ of @bytes takes, or 0 if that depends on an MTU that is not known yet. */
RSCOPE_INLINE __u32 rscope_read_span(const struct rscope_sequence *sequence, __u32 bytes)
{
	if (bytes <= RSCOPE_MIN_MTU || bytes <= sequence->sizes.largest_request ||
	    bytes <= sequence->sizes.largest_response)
		return 1;
	return sequence->sizes.mtu ? (bytes - 1) / sequence->sizes.mtu + 1 : 0;
}

RSCOPE_INLINE void rscope_advance(struct rscope_sequence *sequence, __u64 start, __u64 end)
{
	sequence->next = end;
	rscope_mark_seen(sequence, start, end);
}

/* Every packet of a message but the last carries exactly one MTU (IBA C9-92). */
RSCOPE_INLINE void rscope_learn_mtu(struct rscope_sequence *sequence,
				    const struct rscope_packet *packet)
{
	__u32 bytes = packet->payload_bytes;

	if (!packet->roce.last && bytes != sequence->sizes.mtu && bytes >= RSCOPE_MIN_MTU &&
	    bytes <= RSCOPE_MAX_MTU && !(bytes & (bytes - 1)))
		sequence->sizes.mtu = bytes;
}

/* Gives the latest READ its span, if what has been learnt since settles it. */
RSCOPE_INLINE void rscope_close_read(struct rscope_sequence *sequence)
{
	__u32 span;

	if (!sequence->reads.open || !sequence->reads.open_bytes)
		return;
	span = rscope_read_span(sequence, sequence->reads.open_bytes);
	if (!span)
		return;
	if (sequence->reads.open + span > sequence->next)
		rscope_advance(sequence, sequence->next, sequence->reads.open + span);
	sequence->reads.open = 0;
}

/*
 * For a flow that has ended: accounts for what was still waiting on a later packet. Holes in a flow
 * that never resent anything were passed over, unless its packets are known to come late.
 */
RSCOPE_INLINE void rscope_sequence_close(struct rscope_qp *qp)
{
	struct rscope_sequence *sequence = &qp->sequence;

	rscope_confirm_reordering(qp);
	if (qp->tally.counts[RSCOPE_RETRANSMITTED] || sequence->pending.naks ||
	    sequence->reordering.depth)
		return;
	qp->tally.counts[RSCOPE_CAPTURE_MISSED] +=
		sequence->skipped_requests.count + sequence->skipped_responses.count;
	if (sequence->acked > sequence->next && !sequence->reads.open)
		qp->tally.counts[RSCOPE_CAPTURE_MISSED] += sequence->acked - sequence->next;
}
