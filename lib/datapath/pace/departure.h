/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * When a packet may leave. A rule asks for a time; the packet's QP then keeps it in order, and
 * early enough that the requester hears something before its timer runs out. The caller holds the
 * lock of whichever entry it passes.
 */
#pragma once

#include "datapath/pace/meter.h"

/* Half of Linux's shortest TCP retransmission timeout. */
#define RSCOPE_TCP_PATIENCE_NS (100 * RSCOPE_MS)

/* A packet cannot be called back from fq, so under a grant, which may soon rise, holds are short.
 */
#define RSCOPE_LONGEST_GRANT_HOLD_NS RSCOPE_SECOND

/* After this, an old PSN may be a new connection's. Nor is a resend further back than this. */
#define RSCOPE_QUIET_NS RSCOPE_SECOND
#define RSCOPE_RESEND_REACH (1 << 18)

#define RSCOPE_ONE_PACKET 1024

/* One packet's way through the rules. */
struct rscope_passage {
	__u64 now;
	__u64 patience_ns;
	__u64 bytes;	/* that no earlier packet has paid for */
	__u64 credited; /* what a grant is charged */
	__u64 due_ns;
	__u64 departure_ns;
	bool covers_writes;
	bool crowded; /* holding it could make fq drop */
};

RSCOPE_INLINE bool rscope_queue_is_full(struct rscope_queue *queue, __u64 now, __u64 room)
{
	if (queue->until_ns <= now)
		queue->packets = 0;
	else if (now > queue->counted_ns)
		queue->packets = queue->packets * (queue->until_ns - now) /
				 (queue->until_ns - queue->counted_ns);
	queue->counted_ns = rscope_max(queue->counted_ns, now);
	return queue->packets >= room * RSCOPE_ONE_PACKET;
}

RSCOPE_INLINE void rscope_queue_add(struct rscope_queue *queue, __u64 departure_ns)
{
	queue->packets += RSCOPE_ONE_PACKET;
	queue->until_ns = rscope_max(queue->until_ns, departure_ns);
}

RSCOPE_INLINE bool rscope_was_quiet(const struct rscope_paced *paced, __u64 now)
{
	return now > rscope_max(paced->seen_ns, paced->queue.until_ns) + RSCOPE_QUIET_NS;
}

/* Charging resends too would halve the goodput: they queue behind the packets that they repeat. */
RSCOPE_INLINE void rscope_price_roce(struct rscope_paced *paced, const struct rscope_packet *packet,
				     struct rscope_passage *passage)
{
	__s32 ahead = rscope_psn_distance(packet->roce.psn, paced->next);

	if (rscope_is_reliable(packet->transport) && ahead < 0 && ahead > -RSCOPE_RESEND_REACH &&
	    !rscope_was_quiet(paced, passage->now))
		return;
	paced->next = packet->roce.psn + 1;
	passage->bytes = packet->payload_bytes;
	passage->credited =
		rscope_credited_bytes(&paced->write_bytes, packet, passage->covers_writes);
}

RSCOPE_INLINE void rscope_price_segment(struct rscope_paced *paced,
					const struct rscope_packet *packet,
					struct rscope_passage *passage)
{
	__u32 end = packet->tcp.seq + packet->payload_bytes;

	if (rscope_was_quiet(paced, passage->now))
		paced->next = packet->tcp.seq;
	if ((__s32)(end - paced->next) <= 0)
		return;
	passage->bytes = rscope_min(end - paced->next, packet->payload_bytes);
	paced->next = end;
}

/* An ACK lets the requester send as much again as it acknowledges. */
RSCOPE_INLINE void rscope_price_ack(struct rscope_paced *paced, __u64 metered,
				    struct rscope_passage *passage)
{
	if (!rscope_was_quiet(paced, passage->now))
		passage->credited = rscope_min(rscope_elapsed(paced->metered, metered), 1U << 31);
	paced->metered = metered;
}

RSCOPE_INLINE __u64 rscope_longest_hold(enum rscope_rule_kind kind)
{
	return kind == RSCOPE_RULE_LIMIT ? RSCOPE_LONGEST_HOLD_NS : RSCOPE_LONGEST_GRANT_HOLD_NS;
}

RSCOPE_INLINE __u64 rscope_price(const struct rscope_passage *passage, enum rscope_rule_kind kind)
{
	return kind == RSCOPE_RULE_LIMIT ? passage->bytes : passage->credited;
}

RSCOPE_INLINE void rscope_consult(struct rscope_bucket *bucket, const struct rscope_grant *grant,
				  enum rscope_rule_kind kind, __u64 room,
				  struct rscope_passage *passage)
{
	__u64 due_ns = rscope_min(rscope_grant_due(&bucket->spending, grant),
				  passage->now + rscope_longest_hold(kind));

	passage->crowded |= rscope_queue_is_full(&bucket->queue, passage->now, room);
	if (rscope_price(passage, kind))
		passage->due_ns = rscope_max(passage->due_ns, due_ns);
}

/* Whether the requester's timer starts again because of this packet. */
RSCOPE_INLINE bool rscope_makes_progress(const struct rscope_packet *packet)
{
	return packet->kind != RSCOPE_ROCE_REQUEST || packet->roce.ack_requested ||
	       packet->roce.last;
}

/*
 * So the floor of a QP's rate is what it sends from one request for an ACK to the next, in each
 * stretch of patience. UC and UD have no timer, and no such floor.
 */
RSCOPE_INLINE void rscope_schedule(struct rscope_paced *paced, const struct rscope_packet *packet,
				   __u64 room, struct rscope_passage *passage)
{
	/* Strictly after the one before: fq may swap packets that have the same time. */
	__u64 earliest_ns = rscope_max(passage->now, paced->queue.until_ns + 1);
	__u64 departure_ns = passage->due_ns;

	if (packet->transport == RSCOPE_TCP || rscope_is_reliable(packet->transport)) {
		if (!paced->deadline_ns || rscope_was_quiet(paced, passage->now))
			paced->deadline_ns = earliest_ns + passage->patience_ns;
		departure_ns = rscope_min(departure_ns, paced->deadline_ns);
		if (rscope_makes_progress(packet))
			paced->deadline_ns = 0;
	}
	paced->seen_ns = passage->now;
	passage->crowded |= rscope_queue_is_full(&paced->queue, passage->now, room);
	/* Going out of turn costs a resend. A drop on its own egress would be the end of the QP. */
	passage->departure_ns =
		passage->crowded ? passage->now : rscope_max(departure_ns, earliest_ns);
	if (passage->departure_ns > passage->now)
		rscope_queue_add(&paced->queue, passage->departure_ns);
}

RSCOPE_INLINE void rscope_settle(struct rscope_bucket *bucket, const struct rscope_grant *grant,
				 enum rscope_rule_kind kind, const struct rscope_passage *passage)
{
	__u64 bytes = rscope_price(passage, kind), now = passage->now, latest_ns;

	if (passage->departure_ns > now) {
		bucket->pacing.delayed_packets++;
		bucket->pacing.throttled_ns += rscope_elapsed(
			rscope_max(now, bucket->queue.until_ns), passage->departure_ns);
		rscope_queue_add(&bucket->queue, passage->departure_ns);
	}
	if (!bytes)
		return;
	/* What floors let through is made up for if it can be, but is not owed for ever. */
	latest_ns = rscope_min(rscope_max(now, bucket->queue.until_ns) + passage->patience_ns,
			       now + rscope_longest_hold(kind));
	bucket->pacing.bytes += bytes;
	bucket->pacing.excess_bytes +=
		rscope_grant_spend(&bucket->spending, grant, bytes, now, latest_ns);
}
