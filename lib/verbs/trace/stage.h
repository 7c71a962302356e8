/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Entering a request before it is posted, since another thread may poll its completion at once. */
#pragma once

#include "verbs/trace/tracer.h"

/* The first requests are all timed. Then one in a prime number is, so as to follow no pattern. */
#define FIRST_TIMED 64
#define TIMED_ONE_IN 61

static inline void extend_lead(struct lead *lead, __u64 id, __u8 kind, __u32 bytes)
{
	lead->is_mixed |= lead->kind && lead->kind != kind;
	if (!lead->kind || bytes > lead->largest) {
		lead->kind = kind;
		lead->largest = bytes;
	}
	lead->bytes += bytes;
	lead->last_id = id;
}

/* It needs the poster's turn. Returns the count of signalled requests, which was @index. */
RSCOPE_INLINE __u64 stage_request(struct traced_qp *qp, __u64 index, __u64 id, unsigned int flags,
				  __u8 kind, __u32 bytes)
{
	struct request *request = &qp->ring[index & qp->ring_mask];

	if (!(flags & IBV_SEND_SIGNALED) && !qp->signals_all) {
		extend_lead(&qp->lead, id, kind, bytes);
		return index;
	}
	if (!qp->cq)
		return index;
	/* In a full ring the oldest stay, since a stall or an error is theirs. */
	if (index - __atomic_load_n(&qp->slot->reaped, __ATOMIC_ACQUIRE) <= qp->ring_mask) {
		request->id = id;
		request->index = index;
		request->bytes = bytes;
		request->kind = kind;
		request->armings = rscope_load(&qp->cq->armings);
		request->has_lead = qp->lead.kind;
		if (qp->lead.kind)
			request->lead = qp->lead;
		request->posted_ns = 0;
		if (__builtin_expect(!qp->until_timed--, false)) {
			qp->until_timed = index + 1 < FIRST_TIMED ? 0 : TIMED_ONE_IN - 1;
			request->posted_ns = rscope_clock(CLOCK_MONOTONIC);
		}
	}
	if (qp->lead.kind)
		qp->lead = (struct lead){ 0 };
	return index + 1;
}

static inline void publish_staged(struct traced_qp *qp, __u64 signalled)
{
	__atomic_store_n(&qp->slot->signalled, signalled, __ATOMIC_RELEASE);
}

static inline void count_post(struct rscope_traced_posts *posts, __u8 kind, __u64 requests,
			      __u64 bytes)
{
	add_to(&posts->requests[kind], requests);
	add_to(&posts->bytes[kind], bytes);
}

/* Takes the poster's turn, or gives NULL if the QP is not to be counted. */
RSCOPE_INLINE bool *begin_posting(struct traced_qp *qp)
{
	bool *turn;

	if (__builtin_expect(!rscope_load(&qp->slot), false) && !adopt_inherited(qp))
		return NULL;
	turn = take_turn(&qp->poster);
	if (__builtin_expect(!!qp->slot, true))
		return turn;
	end_turn(turn);
	return NULL;
}
