/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts the holes in a sequence, however far back they are. */
#pragma once

#include "datapath/track/roce/state.h"

/* Whether @position may be one of the holes. */
RSCOPE_INLINE bool rscope_ledger_covers(const struct rscope_ledger *ledger, __u64 position)
{
	if (!ledger->count || position < ledger->start || position >= ledger->end)
		return false;
	return position < ledger->older_end ? ledger->older_count
					    : ledger->count > ledger->older_count;
}

RSCOPE_INLINE void rscope_ledger_add(struct rscope_ledger *ledger, __u64 start, __u64 end,
				     __u64 now)
{
	if (!ledger->count) {
		ledger->start = start;
		ledger->older_count = end - start;
		ledger->older_end = end;
		ledger->opened_ns = now;
	}
	ledger->count += end - start;
	ledger->end = end;
}

/* For a position that it covers. */
RSCOPE_INLINE void rscope_ledger_fill(struct rscope_ledger *ledger, __u64 position, __u64 span)
{
	if (position < ledger->older_end) {
		span = rscope_min(span, ledger->older_count);
		ledger->older_count -= span;
	} else {
		span = rscope_min(span, ledger->count - ledger->older_count);
	}
	ledger->count -= span;
}

/* Returns the holes of the older part, whose place the rest then takes. */
RSCOPE_INLINE __u64 rscope_ledger_take_older(struct rscope_ledger *ledger, __u64 now)
{
	__u64 holes = ledger->older_count;

	ledger->count -= holes;
	ledger->start = ledger->older_end;
	ledger->older_count = ledger->count;
	ledger->older_end = ledger->end;
	ledger->opened_ns = now;
	return holes;
}

/*
 * Sending starts again from @position. Holes that it covers may be the network's. Earlier ones stay
 * open, since the true start of the resend may have been lost as well.
 */
RSCOPE_INLINE void rscope_ledger_rewind(struct rscope_ledger *ledger, __u64 position)
{
	if (position < ledger->end)
		ledger->count = 0;
}
