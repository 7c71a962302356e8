/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a sender may send, and the arithmetic of keeping to it. The tc program, the library and the
 * simulation all spend a grant with these functions.
 */
#pragma once

#include "datapath/wire/base.h"

/* So a lost grant, or a dead agent, holds traffic back for no longer than this. */
#define RSCOPE_GRANT_LIFE_NS (2 * RSCOPE_SECOND)

/* @credit bytes may go at once, and whatever follows at @rate. A limit is one with no credit. */
struct rscope_grant {
	__u64 serial; /* differs from the grant before, whose unspent credit is then void */
	__u64 credit;
	__u64 rate;	     /* bytes a second; 0 leaves only the floor that the spender keeps */
	__u64 slack_ns;	     /* a sender that pauses may catch up on this much of the pause */
	__u64 expires_ns;    /* on the monotonic clock */
	__u64 covers_writes; /* plain WRITEs use it too, and not only what raises a completion */
};

struct rscope_spending {
	__u64 serial;
	__u64 credit_used;
	__u64 next_ns; /* when all that was sent beyond the credit will have been paid for */
};

RSCOPE_INLINE bool rscope_grant_binds(const struct rscope_grant *grant, __u64 now)
{
	return now < grant->expires_ns;
}

/* Any credit at all admits a message, so one that is larger than the pool still goes. */
RSCOPE_INLINE bool rscope_has_credit(const struct rscope_spending *spending,
				     const struct rscope_grant *grant)
{
	return (spending->serial == grant->serial ? spending->credit_used : 0) < grant->credit;
}

/* When the next bytes may go. It can be in the past. */
RSCOPE_INLINE __u64 rscope_grant_due(const struct rscope_spending *spending,
				     const struct rscope_grant *grant)
{
	return rscope_has_credit(spending, grant) ? 0 : spending->next_ns;
}

/*
 * Pays for @bytes, of which there are under 16 GiB. Debt is not carried past @latest_ns, which is
 * how a floor is kept; returns the bytes that were let off.
 */
RSCOPE_INLINE __u64 rscope_grant_spend(struct rscope_spending *spending,
				       const struct rscope_grant *grant, __u64 bytes, __u64 now,
				       __u64 latest_ns)
{
	__u64 from, cost_ns, room_ns;

	if (spending->serial != grant->serial)
		spending->credit_used = 0;
	spending->serial = grant->serial;
	if (spending->credit_used < grant->credit) {
		spending->credit_used += bytes;
		spending->next_ns = 0;
		return 0;
	}
	from = rscope_max(spending->next_ns, rscope_elapsed(grant->slack_ns, now));
	room_ns = rscope_elapsed(from, latest_ns);
	cost_ns = bytes * RSCOPE_SECOND / rscope_max(grant->rate, 1);
	spending->next_ns = from + rscope_min(cost_ns, room_ns);
	if (cost_ns <= room_ns)
		return 0;
	return bytes - room_ns * grant->rate / RSCOPE_SECOND;
}
