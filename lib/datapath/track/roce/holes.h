/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts the holes in a sequence, however far back they are. */
#pragma once

#include "datapath/track/roce/state.h"

/* Whether @position may be one of the holes. */
RSCOPE_INLINE bool rscope_holes_cover(const struct rscope_psn_holes *holes, __u64 position)
{
	if (!holes->count || position < holes->start || position >= holes->end)
		return false;
	return position < holes->older_end ? holes->older_count : holes->count > holes->older_count;
}

RSCOPE_INLINE void rscope_holes_add(struct rscope_psn_holes *holes, __u64 start, __u64 end,
				    __u64 now)
{
	if (!holes->count) {
		holes->start = start;
		holes->older_count = end - start;
		holes->older_end = end;
		holes->opened_ns = now;
	}
	holes->count += end - start;
	holes->end = end;
}

/* For a position that they cover. */
RSCOPE_INLINE void rscope_holes_fill(struct rscope_psn_holes *holes, __u64 position, __u64 span)
{
	if (position < holes->older_end) {
		span = rscope_min(span, holes->older_count);
		holes->older_count -= span;
	} else {
		span = rscope_min(span, holes->count - holes->older_count);
	}
	holes->count -= span;
}

/* Returns the holes of the older part, whose place the rest then takes. */
RSCOPE_INLINE __u64 rscope_holes_take_older(struct rscope_psn_holes *holes, __u64 now)
{
	__u64 older = holes->older_count;

	holes->count -= older;
	holes->start = holes->older_end;
	holes->older_count = holes->count;
	holes->older_end = holes->end;
	holes->opened_ns = now;
	return older;
}

/*
 * Sending starts again from @position. Holes that it covers may be the network's. Earlier ones stay
 * open, since the true start of the resend may have been lost as well.
 */
RSCOPE_INLINE void rscope_holes_rewind(struct rscope_psn_holes *holes, __u64 position)
{
	if (position < holes->end)
		holes->count = 0;
}
