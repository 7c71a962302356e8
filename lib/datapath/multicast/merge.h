/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which branches a request goes to, and what their responses add up to. The sender must see one
 * responder, which has exactly what every live branch has. Positions are the sender's PSNs,
 * widened. The caller holds the lock.
 */
#pragma once

#include <linux/bpf.h>

#include "datapath/wire/roce.h"
#include "proto/group.h"

/* No credit count: one branch's would say nothing of the others'. */
#define RSCOPE_PLAIN_ACK 0x1f

/* A NIC sends a QP at most one in this time, and cuts its rate for each. */
#define RSCOPE_CNP_GAP_NS 50000

#define RSCOPE_NOWHERE (~0ULL)

struct rscope_branch_state {
	__u64 expected; /* it has everything before this */
	__u64 messages;
	__u64 silent_ns;     /* when the first of those began */
	__u32 silent_rounds; /* of resending, since it last answered */
	__u32 nak;	     /* its syndrome for the expected PSN, until that is passed on; or 0 */
	__u64 naks;
	__u64 rnr_naks;
	__u64 copies;
	__u64 first_message; /* which its MSN of 0 stands for */
};

struct rscope_merge {
	struct bpf_spin_lock lock;
	__u32 refusal;
	__u64 refused; /* the first request that no member may get */
	__u64 merged;  /* the sender has been told of everything before this */
	__u64 sent;
	__u64 previous;
	__u64 cnp_ns;
	__u64 packets;
	bool is_adrift; /* another agent's programs have had the stream, so no position holds */
	struct rscope_branch_state branches[RSCOPE_MAX_MEMBERS];
};

/* The rest is zeroes. */
RSCOPE_INLINE void rscope_merge_start(struct rscope_merge *merge, __u32 psn)
{
	merge->merged = merge->sent = 1ULL << 32 | psn;
	merge->refused = RSCOPE_NOWHERE;
	for (int i = 0; i < RSCOPE_MAX_MEMBERS; i++)
		merge->branches[i].expected = merge->merged;
}

/* Keeps the counts, and forgets all that depends on where the stream was. */
RSCOPE_INLINE void rscope_merge_cast_adrift(struct rscope_merge *merge)
{
	rscope_merge_start(merge, merge->merged & RSCOPE_24_BITS);
	merge->is_adrift = true;
	for (int i = 0; i < RSCOPE_MAX_MEMBERS; i++)
		merge->branches[i].silent_rounds = merge->branches[i].nak = 0;
}

/* Far more than a sender leaves unacknowledged, and far less than half of the PSNs. */
#define RSCOPE_ADRIFT_PSNS (1 << 21)

/* No branch is taken to have anything recent, until it says so itself. */
RSCOPE_INLINE void rscope_merge_find_place(struct rscope_merge *merge, __u32 psn)
{
	rscope_merge_start(merge, (psn - RSCOPE_ADRIFT_PSNS) & RSCOPE_24_BITS);
	merge->sent += RSCOPE_ADRIFT_PSNS;
	merge->previous = 0;
	merge->is_adrift = false;
}

/* Whether every live branch has all that was sent, so that the next request starts a message. */
RSCOPE_INLINE bool rscope_merge_is_idle(const struct rscope_merge *merge)
{
	return !merge->is_adrift && merge->merged == merge->sent;
}

RSCOPE_INLINE __u64 rscope_merge_position(const struct rscope_merge *merge, __u32 psn)
{
	return merge->merged + rscope_psn_distance(psn, merge->merged);
}

/* 1 or 0. A comparison would be a jump, and one for each branch is more than the verifier follows.
 */
RSCOPE_INLINE __u64 rscope_is_below(__u64 a, __u64 b)
{
	__u64 difference = a - b;

	rscope_opaque(difference);
	return difference >> 63;
}

struct rscope_fanout {
	__u32 branches;
	__u32 psn;
	bool probe; /* send it as a SEND that they have had, which only draws an ACK */
};

RSCOPE_INLINE void rscope_count_round(struct rscope_merge *merge, __u32 branches, __u64 now)
{
	for (int i = 0; i < RSCOPE_MAX_MEMBERS; i++) {
		struct rscope_branch_state *branch = &merge->branches[i];
		__u64 is_first = -rscope_is_below(branch->silent_rounds, 1);

		branch->silent_ns = (now & is_first) | (branch->silent_ns & ~is_first);
		branch->silent_rounds += branches >> i & 1;
	}
}

/* @refusal is the NAK that the request deserves, or 0. */
RSCOPE_INLINE struct rscope_fanout rscope_fan_out(struct rscope_merge *merge, __u32 live, __u32 psn,
						  __u8 refusal, __u64 now)
{
	struct rscope_fanout fanout = { 0, psn, false };
	__u64 position;

	if (merge->is_adrift)
		rscope_merge_find_place(merge, psn);
	position = rscope_merge_position(merge, psn);
	merge->packets++;
	/* As at any responder, a bad request counts only in its turn, when it will be resent. */
	if (refusal && (position < merge->merged || position > merge->sent))
		return fanout;
	if (refusal && position < merge->refused) {
		merge->refused = position;
		merge->refusal = refusal;
	}
	/* A response is needed to carry the NAK, and the members' QPs must come to no harm. */
	if (position >= merge->refused)
		return (struct rscope_fanout){ position == merge->refused ? live : 0,
					       merge->merged - 1, true };
	for (int i = 0; i < RSCOPE_MAX_MEMBERS; i++)
		fanout.branches |= rscope_is_below(merge->branches[i].expected, position + 1) << i;
	/* If all have it, the merged ACK was lost, and only their duplicates can repeat that. */
	fanout.branches = fanout.branches & live ?: live;
	if (position <= merge->previous)
		rscope_count_round(merge, fanout.branches, now);
	for (int i = 0; i < RSCOPE_MAX_MEMBERS; i++)
		merge->branches[i].copies += fanout.branches >> i & 1;
	merge->previous = position;
	merge->sent = rscope_max(merge->sent, position + 1);
	return fanout;
}

/* A response, in the sender's PSNs. */
struct rscope_answer {
	__u32 psn;
	__u32 msn;
	__u32 syndrome;
};

/* Returns false for one that tells nothing. */
RSCOPE_INLINE bool rscope_take_answer(struct rscope_merge *merge,
				      struct rscope_branch_state *branch,
				      const struct rscope_answer *answer)
{
	bool ack = rscope_is_ack(answer->syndrome);
	__u64 expected = rscope_merge_position(merge, answer->psn) + ack;

	if (expected > merge->sent || merge->is_adrift)
		return false;
	branch->silent_rounds = 0;
	branch->naks += answer->syndrome == RSCOPE_NAK_SEQUENCE;
	branch->rnr_naks += rscope_is_rnr_nak(answer->syndrome);
	if (expected < branch->expected || rscope_is_fatal_nak(branch->nak))
		return false;
	if (!ack || expected > branch->expected)
		branch->nak = ack ? 0 : answer->syndrome;
	branch->expected = expected;
	branch->messages +=
		(answer->msn + branch->first_message - branch->messages) & RSCOPE_24_BITS;
	return true;
}

/* Of the live branches that are furthest behind, one with a NAK if there is any. */
RSCOPE_INLINE __u32 rscope_slowest(const struct rscope_merge *merge, __u32 live)
{
	__u64 least = 1ULL << 62;

	for (__u64 i = 0; i < RSCOPE_MAX_MEMBERS; i++) {
		const struct rscope_branch_state *branch = &merge->branches[i];
		__u64 rank = (__u64)(~live >> i & 1) << 62 | branch->expected << 6 |
			     rscope_is_below(branch->nak, 1) << 5 | i;

		least ^= (least ^ rank) & -rscope_is_below(rank, least);
	}
	return least % RSCOPE_MAX_MEMBERS;
}

/*
 * Takes the branch's response. Returns true, with @answer changed to it, if the sender is to get
 * one. A NAK acknowledges all before it, so it waits until every branch has come that far. If
 * members are evicted, a fatal one is kept back, and is the agent's cue.
 */
RSCOPE_INLINE bool rscope_merge_answer(struct rscope_merge *merge, __u32 live, bool evicts,
				       __u32 from, struct rscope_answer *answer)
{
	struct rscope_branch_state *branch = &merge->branches[from % RSCOPE_MAX_MEMBERS], *slowest;
	bool news;

	if (!(live >> from % RSCOPE_MAX_MEMBERS & 1) || !rscope_take_answer(merge, branch, answer))
		return false;
	slowest = &merge->branches[rscope_slowest(merge, live)];
	/* The slowest branch's duplicates go on too, since the merged ACK may have been lost. */
	news = slowest->expected > merge->merged || branch->expected == slowest->expected;
	merge->merged = slowest->expected;
	*answer = (struct rscope_answer){ merge->merged, slowest->messages, slowest->nak };
	if (merge->merged == merge->refused) {
		answer->syndrome = merge->refusal;
		return true;
	}
	if (!rscope_is_fatal_nak(slowest->nak))
		slowest->nak = 0;
	else if (evicts)
		answer->syndrome = 0;
	if (answer->syndrome)
		return true;
	answer->psn--;
	answer->syndrome = RSCOPE_PLAIN_ACK;
	return news;
}

RSCOPE_INLINE bool rscope_merge_cnp(struct rscope_merge *merge, __u64 now)
{
	if (rscope_elapsed(merge->cnp_ns, now) < RSCOPE_CNP_GAP_NS)
		return false;
	merge->cnp_ns = now;
	return true;
}
