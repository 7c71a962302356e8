/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Requests that are being timed, and the histogram of their round trips. */
#pragma once

#include "datapath/wire/roce.h"

/*
 * Eight buckets to each doubling, from 64 ns to 17 s, so that the middle of a bucket is within 6%
 * of anything in it. Times outside the range go to the end buckets.
 */
#define RSCOPE_RTT_FIRST_BIT 6
#define RSCOPE_RTT_END_BIT 34
#define RSCOPE_RTT_STEP_BITS 3
#define RSCOPE_RTT_STEPS (1 << RSCOPE_RTT_STEP_BITS)
#define RSCOPE_RTT_BUCKETS ((RSCOPE_RTT_END_BIT - RSCOPE_RTT_FIRST_BIT) << RSCOPE_RTT_STEP_BITS)

struct rscope_rtt_summary {
	__u64 sum_ns;
	__u64 min_ns;
	__u64 max_ns;
};

/* The buckets wrap; their reader widens them. */
struct rscope_rtts {
	struct rscope_rtt_summary summary;
	__u32 buckets[RSCOPE_RTT_BUCKETS];
};

/* BPF has no instruction for this, and each branch would double the verifier's paths. */
RSCOPE_INLINE __u64 rscope_highest_bit(__u64 value)
{
#ifdef __bpf__
	__u64 bit = 0;

#pragma GCC unroll 6
	for (__u64 shift = 32; shift; shift >>= 1) {
		__u64 is_set = -(value >> shift);

		rscope_opaque(is_set);
		is_set >>= 63;
		value >>= is_set * shift;
		bit += is_set * shift;
	}
	return bit;
#else
	return 63 - __builtin_clzll(value);
#endif
}

/* For a time within the range, whose highest bit is @bit. */
RSCOPE_INLINE __u64 rscope_rtt_bucket_at(__u64 ns, __u64 bit)
{
	return (bit - RSCOPE_RTT_FIRST_BIT) * RSCOPE_RTT_STEPS +
	       (ns >> (bit - RSCOPE_RTT_STEP_BITS) & (RSCOPE_RTT_STEPS - 1));
}

RSCOPE_INLINE __u64 rscope_rtt_bucket(__u64 ns)
{
	ns = rscope_max(ns, 1ULL << RSCOPE_RTT_FIRST_BIT);
	ns = rscope_min(ns, (1ULL << RSCOPE_RTT_END_BIT) - 1);
	return rscope_rtt_bucket_at(ns, rscope_highest_bit(ns));
}

RSCOPE_INLINE void rscope_summarise(struct rscope_rtt_summary *summary, __u64 sum_ns, __u64 min_ns,
				    __u64 max_ns)
{
	summary->sum_ns += sum_ns;
	summary->max_ns = rscope_max(summary->max_ns, max_ns);
	if (!summary->min_ns || min_ns < summary->min_ns)
		summary->min_ns = min_ns;
}

RSCOPE_INLINE void rscope_rtts_add(struct rscope_rtts *rtts, __u64 ns)
{
	__u64 bucket;

	if (!ns)
		return;
	bucket = rscope_rtt_bucket(ns);
	rscope_opaque(bucket);
	if (bucket >= RSCOPE_RTT_BUCKETS)
		return;
	rtts->buckets[bucket]++;
	rscope_summarise(&rtts->summary, ns, ns, ns);
}

/*
 * A queue, oldest first. When it is full, new requests go untimed: overwriting the oldest would
 * leave a deep pipeline with no samples at all.
 */
#define RSCOPE_TIMERS 64

/*
 * A timer is a 24-bit tag, a flag for READs, and the low bits of the clock (nine minutes' worth).
 */
#define RSCOPE_TIMER_TAG_SHIFT 40
#define RSCOPE_TIMER_READ (1ULL << 39)
#define RSCOPE_TIMER_CLOCK (RSCOPE_TIMER_READ - 1)

struct rscope_timers {
	__u32 head;
	__u32 tail;
	__u64 slots[RSCOPE_TIMERS];
};

RSCOPE_INLINE __u32 rscope_timers_running(const struct rscope_timers *timers)
{
	return timers->tail - timers->head;
}

RSCOPE_INLINE void rscope_timers_start(struct rscope_timers *timers, __u32 tag, __u64 flag,
				       __u64 now)
{
	/* A QP with little outstanding then keeps to one cache line. */
	if (!rscope_timers_running(timers))
		timers->head = timers->tail = 0;
	if (rscope_timers_running(timers) < RSCOPE_TIMERS)
		timers->slots[timers->tail++ % RSCOPE_TIMERS] =
			(__u64)tag << RSCOPE_TIMER_TAG_SHIFT | flag | (now & RSCOPE_TIMER_CLOCK);
}

/* After a resend, nobody can tell which sending a response answers (Karn's rule). */
RSCOPE_INLINE void rscope_timers_cancel(struct rscope_timers *timers)
{
	timers->head = timers->tail;
}

RSCOPE_INLINE __s32 rscope_timers_head_distance(const struct rscope_timers *timers, __u32 tag)
{
	__u64 oldest = timers->slots[timers->head % RSCOPE_TIMERS];

	return rscope_psn_distance(oldest >> RSCOPE_TIMER_TAG_SHIFT, tag);
}

/* Drops the timers before @tag, which a coalesced ACK passes over. Tells if one was a READ's. */
RSCOPE_INLINE bool rscope_timers_pass(struct rscope_timers *timers, __u32 tag)
{
	__u64 passed = 0;

	for (int i = 0; i < RSCOPE_TIMERS; i++) {
		if (!rscope_timers_running(timers) || rscope_timers_head_distance(timers, tag) >= 0)
			break;
		passed |= timers->slots[timers->head++ % RSCOPE_TIMERS];
	}
	return passed & RSCOPE_TIMER_READ;
}

RSCOPE_INLINE bool rscope_timers_lead_with(const struct rscope_timers *timers, __u32 tag)
{
	return rscope_timers_running(timers) && !rscope_timers_head_distance(timers, tag);
}

/*
 * Stops the oldest timer if it has @tag, and returns its time. 0 is no measurement: it had not, or
 * the clock was too coarse, or stepped back.
 */
RSCOPE_INLINE __u64 rscope_timers_stop(struct rscope_timers *timers, __u32 tag, __u64 now)
{
	__u64 ns;

	if (!rscope_timers_lead_with(timers, tag))
		return 0;
	ns = (now - timers->slots[timers->head++ % RSCOPE_TIMERS]) & RSCOPE_TIMER_CLOCK;
	return ns <= RSCOPE_TIMER_CLOCK / 2 ? ns : 0;
}
