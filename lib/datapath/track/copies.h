/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tells a second copy, made by the capture, from a resend. A copy is seen at another capture point,
 * or repeats a non-zero IPv4 id. Time alone cannot tell.
 */
#pragma once

#include "datapath/track/tally.h"

#define RSCOPE_COPY_SLOTS 64

/* Further back than any sender's window: this is another connection's PSN. */
#define RSCOPE_FAR_PSNS 65536

struct rscope_copies {
	__u64 marked; /* a bit a slot: the packet has been counted as CE */
	__u32 capture_point;
	__u32 highest_psn;
	__u16 newest_id;
	bool started;
	__u16 ids[RSCOPE_COPY_SLOTS];
};

RSCOPE_INLINE void rscope_note_original(struct rscope_copies *copies,
					const struct rscope_packet *packet, __u32 slot)
{
	copies->capture_point = packet->capture_point;
	copies->marked &= ~(1ULL << slot % RSCOPE_COPY_SLOTS);
	/* A sender that gives every packet one id says nothing by it. */
	copies->ids[slot % RSCOPE_COPY_SLOTS] =
		packet->ip_id == copies->newest_id ? 0 : packet->ip_id;
	copies->newest_id = packet->ip_id;
}

/* A switch marks on the way out, so the mark may be on the copy alone. */
RSCOPE_INLINE void rscope_count_mark_once(struct rscope_copies *copies, struct rscope_tally *tally,
					  const struct rscope_packet *packet, __u32 slot)
{
	__u64 bit = 1ULL << slot % RSCOPE_COPY_SLOTS;

	if (rscope_unlikely(packet->congested) && !(copies->marked & bit)) {
		copies->marked |= bit;
		rscope_count_mark(tally, packet);
	}
}

/*
 * Counts the frame, and tells whether it is a copy. @fresh says that its place in the sequence is
 * new, and @slot is the same for all packets in that place.
 */
RSCOPE_INLINE bool rscope_deduplicate(struct rscope_copies *copies, struct rscope_tally *tally,
				      const struct rscope_packet *packet, __u32 slot, bool fresh)
{
	const __u16 *id = &copies->ids[slot % RSCOPE_COPY_SLOTS];
	bool copy = !fresh && (packet->capture_point != copies->capture_point ||
			       (packet->ip_id && packet->ip_id == *id));

	rscope_count_frame(tally, packet);
	if (copy)
		tally->counts[RSCOPE_CAPTURE_COPIES]++;
	else
		rscope_note_original(copies, packet, slot);
	rscope_count_mark_once(copies, tally, packet, slot);
	return copy;
}

RSCOPE_INLINE bool rscope_deduplicate_roce(struct rscope_copies *copies, struct rscope_tally *tally,
					   const struct rscope_packet *packet)
{
	__s32 distance = rscope_psn_distance(packet->roce.psn, copies->highest_psn);
	bool fresh = !copies->started || distance > 0 || distance < -RSCOPE_FAR_PSNS;

	if (fresh) {
		copies->started = true;
		copies->highest_psn = packet->roce.psn;
	}
	return rscope_deduplicate(copies, tally, packet, packet->roce.psn, fresh);
}

/* CNPs are all alike, so one at a new capture point soon after another is taken as a copy. */
#define RSCOPE_CNP_COPY_NS (100 * RSCOPE_MS)

struct rscope_cnp_copies {
	__u64 last_ns;
	__u32 capture_point;
	__u16 id;
	__u16 previous_id;
};

RSCOPE_INLINE void rscope_deduplicate_cnp(struct rscope_cnp_copies *copies,
					  struct rscope_tally *tally,
					  const struct rscope_packet *packet)
{
	bool same_id = packet->ip_id && packet->ip_id == copies->id &&
		       packet->ip_id != copies->previous_id;
	bool recent = copies->last_ns &&
		      rscope_elapsed(copies->last_ns, packet->arrival.now) < RSCOPE_CNP_COPY_NS;

	rscope_count_frame(tally, packet);
	if (recent && (packet->capture_point != copies->capture_point || same_id)) {
		tally->counts[RSCOPE_CAPTURE_COPIES]++;
		/* A third packet with this id means that the sender gives them all one. */
		if (packet->capture_point == copies->capture_point)
			copies->previous_id = copies->id;
		return;
	}
	copies->last_ns = packet->arrival.now;
	copies->capture_point = packet->capture_point;
	copies->previous_id = copies->id;
	copies->id = packet->ip_id;
	rscope_count_cnp(tally, packet);
}

/* Most senders count their IPv4 ids up, so one that is a little behind was sent earlier. */
RSCOPE_INLINE bool rscope_id_is_older(__u16 id, __u16 than)
{
	return id && than && (__u16)(than - id - 1) < 256;
}
