// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sender's side of a QP's credits: holding its posts to the receiver's grant. */
#include "util/clock.h"
#include "verbs/credits.h"
#include "verbs/last_error.h"
#include "verbs/waits.h"

#define LONGEST_HOLD_NS (100 * RSCOPE_MS)
/* A fraction of the agent's tick, so that a new grant is soon seen. */
#define NAP_NS (RSCOPE_MS / 5)
/* A sleep overruns by the thread's timer slack, which is usually this. */
#define SHORTEST_NAP_NS (RSCOPE_MS / 20)
#define LARGEST_MESSAGE (1ULL << 31)

enum rscope_delivery rscope_delivery_of(enum ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_SEND_WITH_INV:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return RSCOPE_COMPLETING;
	case IBV_WR_RDMA_WRITE:
		return RSCOPE_SILENT;
	default:
		return RSCOPE_DELIVERIES;
	}
}

static bool applies(const struct rscope_grant *grant, enum rscope_delivery delivery)
{
	return delivery == RSCOPE_COMPLETING || (delivery == RSCOPE_SILENT && grant->covers_writes);
}

bool rscope_uses_credits(struct rscope_credits *credits, enum rscope_delivery delivery)
{
	if (delivery == RSCOPE_SILENT)
		rscope_read_grant(credits->account, &credits->grant);
	return applies(&credits->grant, delivery);
}

/* How long the next message must wait, by the latest grant. */
static __u64 delay_at(struct rscope_credits *credits, __u64 now)
{
	rscope_read_grant(credits->account, &credits->grant);
	if (!rscope_grant_binds(&credits->grant, now))
		return 0;
	return rscope_elapsed(now, rscope_grant_due(&credits->spending, &credits->grant));
}

bool rscope_credits_cover(struct rscope_credits *credits, __u64 bytes)
{
	struct rscope_spending after = credits->spending;

	rscope_read_grant(credits->account, &credits->grant);
	if (after.serial != credits->grant.serial)
		after = (struct rscope_spending){ .serial = credits->grant.serial };
	after.credit_used += bytes;
	return !credits->grant.expires_ns || rscope_has_credit(&after, &credits->grant) ||
	       !rscope_grant_binds(&credits->grant, rscope_clock(CLOCK_MONOTONIC));
}

/* It ends in time because no debt is carried for longer than LONGEST_HOLD_NS. */
void rscope_await_credits(struct rscope_credits *credits)
{
	__u64 began, now, delay;

	if (rscope_credits_cover(credits, 0))
		return;
	began = now = rscope_clock(CLOCK_MONOTONIC);
	while ((delay = delay_at(credits, now))) {
		rscope_note_waiting(now);
		if (delay > SHORTEST_NAP_NS) {
			struct timespec nap =
				rscope_timespec(rscope_min(delay - SHORTEST_NAP_NS, NAP_NS));

			clock_nanosleep(CLOCK_MONOTONIC, 0, &nap, NULL);
		}
		now = rscope_clock(CLOCK_MONOTONIC);
	}
	if (now != began) {
		rscope_note_waiting(now);
		rscope_note_working();
		rscope_add_to_count(&credits->account->held_ns, now - began);
		rscope_add_to_count(&credits->account->held_posts, 1);
	}
}

void rscope_spend_credits(struct rscope_credits *credits, enum rscope_delivery delivery,
			  __u64 bytes)
{
	__u64 now;

	rscope_add_to_count(&credits->account->posted[delivery], bytes);
	if (!credits->grant.expires_ns || !applies(&credits->grant, delivery))
		return;
	now = rscope_clock(CLOCK_MONOTONIC);
	if (rscope_grant_binds(&credits->grant, now))
		rscope_grant_spend(&credits->spending, &credits->grant,
				   rscope_min(bytes, LARGEST_MESSAGE), now, now + LONGEST_HOLD_NS);
}

/* A caller that only tries again is waiting as surely as one that sleeps. */
static bool must_wait(struct rscope_credits *credits)
{
	__u64 now = rscope_clock(CLOCK_MONOTONIC);
	bool waits = delay_at(credits, now);

	if (waits)
		rscope_note_waiting(now);
	else
		rscope_note_working();
	return waits;
}

int rscope_take_credits(struct rscope_credits *credits, enum ibv_wr_opcode opcode, size_t bytes,
			unsigned int flags)
{
	enum rscope_delivery delivery = rscope_delivery_of(opcode);

	if (flags & ~RSCOPE_TAKE_NOWAIT)
		return rscope_refuse(EINVAL, "the flags are %#x; give 0 or RSCOPE_TAKE_NOWAIT",
				     flags);
	if (!credits->sends)
		return rscope_refuse(EINVAL, "these credits are for receiving only; open them "
					     "with RSCOPE_CREDITS_SEND");
	if (delivery == RSCOPE_DELIVERIES)
		return 0;
	if (rscope_uses_credits(credits, delivery)) {
		if (!(flags & RSCOPE_TAKE_NOWAIT))
			rscope_await_credits(credits);
		else if (must_wait(credits))
			return rscope_refuse(EAGAIN, "the grant is used up; try again shortly");
	}
	rscope_spend_credits(credits, delivery, bytes);
	return 0;
}
