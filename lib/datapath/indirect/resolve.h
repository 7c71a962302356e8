/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Resolving an indirect write, and following it until it has landed. The marks of proto/pointers.h
 * are PSNs, widened: BEGUN is the last of any write that was let in, and LANDED the last that the
 * responder has acknowledged. The caller holds the resolver's lock for all that changes them.
 */
#pragma once

#include <linux/bpf.h>

#include "datapath/wire/packet.h"
#include "datapath/wire/roce.h"
#include "proto/pointers.h"

#define RSCOPE_MAX_RESOLVERS 4096
#define RSCOPE_MAX_TABLES 1024
#define RSCOPE_MAX_RESPONDERS 8
#define RSCOPE_ALL_LANDED (~0ULL)

/* A QP's offer, under the key of the requests that come to it. */
struct rscope_resolver {
	struct bpf_spin_lock lock;
	__u32 table; /* its map's id */
	__u32 slots;
	__u32 place;
	__u32 tag;
	__u32 offset_bits;
	__u32 rkey;
	__u32 ring;   /* of records; 0 if it has none */
	bool in_step; /* the marks are near the QP's PSNs */
	__u64 base;
	__u64 resolved;
	__u64 refused;
};

/*
 * Under the key of responses, the QPs that may have sent them; 0 in a free place. A response names
 * only the peer's QP, and any user can connect a QP to that. The peer writes to just one of them,
 * so each takes all of the responses, and the others have no write that they could misjudge.
 */
struct rscope_responders {
	__u32 qpns[RSCOPE_MAX_RESPONDERS];
};

struct rscope_indirect_state {
	__u32 resolvers; /* the agent's */
	__u64 resolved;
	__u64 refused;
};

/*
 * The QP may have gone any distance while no program saw it. Unless a write is still awaited, the
 * marks jump to well short of here, so that no PSN is taken as acknowledged until it is.
 */
RSCOPE_INLINE __u64 rscope_mark_of(struct rscope_resolver *resolver, const __u64 *begun,
				   __u64 *landed, __u32 psn)
{
	if (!resolver->in_step && *begun <= *landed)
		*landed = ((*landed >> 24) + 2) << 24 | ((psn - (1 << 22)) & RSCOPE_24_BITS);
	resolver->in_step = true;
	return *landed + rscope_psn_distance(psn, *landed);
}

/* For a WRITE's first packet, which is a full one if there are more. Returns that packet's mark. */
RSCOPE_INLINE __u64 rscope_note_write(struct rscope_resolver *resolver, __u64 *begun, __u64 *landed,
				      const struct rscope_packet *packet, __u32 length)
{
	__u64 first, last;

	if (*landed == RSCOPE_ALL_LANDED)
		return 0;
	first = last = rscope_mark_of(resolver, begun, landed, packet->roce.psn);
	if (!packet->roce.last && length)
		last += (length - 1) / rscope_max(packet->payload_bytes, RSCOPE_MIN_MTU);
	/* An exchange, for its barrier. */
	__atomic_exchange_n(begun, rscope_max(*begun, last), __ATOMIC_SEQ_CST);
	return first;
}

/* A NAK names the first PSN that was not carried out. */
RSCOPE_INLINE void rscope_note_answer(struct rscope_resolver *resolver, const __u64 *begun,
				      __u64 *landed, const struct rscope_packet *packet)
{
	__u32 psn = packet->roce.psn - !rscope_is_ack(packet->roce.syndrome);
	__u64 mark = RSCOPE_ALL_LANDED;

	if (*landed != RSCOPE_ALL_LANDED && !rscope_is_fatal_nak(packet->roce.syndrome))
		mark = rscope_mark_of(resolver, begun, landed, psn);
	*landed = rscope_max(*landed, mark);
}

/* What decides the fate of a write that is to be recorded. */
struct rscope_record_view {
	__u64 done; /* every write that starts at or below this mark has been carried out */
	__u64 claimed;
	__u64 mark; /* these two are of the record in its place */
	__u64 ns;
	__u64 previous_mark; /* and these of the one before */
	__u64 previous_ns;
};

enum rscope_record_fate {
	RSCOPE_RECORD_NEEDLESS, /* a duplicate, which the responder will only acknowledge */
	RSCOPE_RECORD_STANDS,
	RSCOPE_RECORD_AFRESH,
	RSCOPE_RECORD_OCCUPIED, /* by a write that the owner has yet to read of */
};

RSCOPE_INLINE enum rscope_record_fate rscope_fate_of(const struct rscope_record_view *view,
						     __u64 mark)
{
	if (mark <= view->done)
		return RSCOPE_RECORD_NEEDLESS;
	if (view->mark > view->claimed && view->mark < mark)
		return RSCOPE_RECORD_OCCUPIED;
	/* It overtook the one before, so it was not carried out, and must not get an older pointer.
	 */
	if (view->previous_mark < mark && view->previous_ns > view->ns)
		return RSCOPE_RECORD_AFRESH;
	return view->mark == mark ? RSCOPE_RECORD_STANDS : RSCOPE_RECORD_AFRESH;
}

/* Makes @reth a plain WRITE's, unless the pointer is null or too short. */
RSCOPE_INLINE bool rscope_resolve(const struct rscope_resolver *resolver, __u64 pointer,
				  struct rscope_reth *reth)
{
	__u64 offset = (__u32)rscope_be64(reth->address), length = rscope_be32(reth->length);

	if (!length || offset + length > rscope_pointer_length(pointer, resolver->offset_bits))
		return false;
	reth->address = rscope_be64(resolver->base +
				    rscope_pointer_offset(pointer, resolver->offset_bits) + offset);
	reth->rkey = rscope_be32(resolver->rkey);
	return true;
}
