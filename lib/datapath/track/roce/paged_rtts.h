/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A QP's histogram, in half of the room: a doubling gets a page of buckets when it first has a
 * sample. Few QPs ever need more pages than there are, and those have a whole histogram made for
 * the rest.
 */
#pragma once

#include "datapath/track/rtt.h"

#define RSCOPE_RTT_PAGES 12
#define RSCOPE_RTT_DOUBLINGS (RSCOPE_RTT_END_BIT - RSCOPE_RTT_FIRST_BIT)

struct rscope_paged_rtts {
	struct rscope_rtt_summary summary;
	__u8 page_of[RSCOPE_RTT_DOUBLINGS]; /* counted from 1 */
	__u8 pages_used;
	__u8 latest_doubling; /* the next sample mostly has it too, which saves finding it */
	__u32 buckets[RSCOPE_RTT_PAGES * RSCOPE_RTT_STEPS];
};

/* Returns false if the sample needs a page and there is none. */
RSCOPE_INLINE bool rscope_paged_rtts_add(struct rscope_paged_rtts *rtts, __u64 ns)
{
	__u64 bit = RSCOPE_RTT_FIRST_BIT + rtts->latest_doubling, place;
	__u64 bucket = rscope_likely(ns >> bit == 1) ? rscope_rtt_bucket_at(ns, bit)
						     : rscope_rtt_bucket(ns);
	__u64 doubling = bucket / RSCOPE_RTT_STEPS;

	rscope_opaque(doubling);
	if (doubling >= RSCOPE_RTT_DOUBLINGS)
		return false;
	rtts->latest_doubling = doubling;
	if (rscope_unlikely(!rtts->page_of[doubling]) && rtts->pages_used < RSCOPE_RTT_PAGES)
		rtts->page_of[doubling] = ++rtts->pages_used;
	place = (rtts->page_of[doubling] - 1ULL) * RSCOPE_RTT_STEPS + bucket % RSCOPE_RTT_STEPS;
	rscope_opaque(place);
	if (place >= RSCOPE_ARRAY_SIZE(rtts->buckets))
		return false;
	rtts->buckets[place]++;
	rscope_summarise(&rtts->summary, ns, ns, ns);
	return true;
}

/* Adds them to @whole, which has what they had no room for. */
RSCOPE_INLINE void rscope_unpage_rtts(const struct rscope_paged_rtts *rtts,
				      struct rscope_rtts *whole)
{
	if (!rtts->pages_used)
		return;
	rscope_summarise(&whole->summary, rtts->summary.sum_ns, rtts->summary.min_ns,
			 rtts->summary.max_ns);
	for (int doubling = 0; doubling < RSCOPE_RTT_DOUBLINGS; doubling++)
		if (rtts->page_of[doubling])
			__builtin_memcpy(
				&whole->buckets[doubling * RSCOPE_RTT_STEPS],
				&rtts->buckets[(rtts->page_of[doubling] - 1) * RSCOPE_RTT_STEPS],
				RSCOPE_RTT_STEPS * sizeof(*rtts->buckets));
}
