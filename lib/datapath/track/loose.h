/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts what no entry of a table can take. */
#pragma once

#include "datapath/track/seam.h"

/* A frame with no flow to go to still counts in the totals. */
RSCOPE_STAGE int rscope_count_loose(const struct rscope_packet *packet, __u64 counter)
{
	struct rscope_tally *tally = rscope_loose_tally();

	if (!packet || !tally || counter >= RSCOPE_COUNTERS)
		return 0;
	if (counter == RSCOPE_UNTRACKED)
		rscope_note(tally, RSCOPE_UNTRACKED, RSCOPE_SIGN_TABLE_FULL, packet->arrival.now);
	else
		tally->counts[counter]++;
	rscope_count_alone(tally, packet);
	return 0;
}

/* For a table other than the flows' that is full. */
RSCOPE_INLINE int rscope_count_unrecorded(void)
{
	struct rscope_tally *tally = rscope_loose_tally();

	if (tally)
		tally->counts[RSCOPE_UNRECORDED]++;
	return 0;
}
