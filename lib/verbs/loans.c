// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Asking the agent to lend a QP's sender the credits that its consumer cannot return.
 *
 * A slow consumer returns credits in the end. One that is waiting to send, or has stopped for some
 * other reason, may be waiting for the very sender that it holds up, or for one further round a
 * ring.
 */
#include "util/clock.h"
#include "verbs/credits.h"
#include "verbs/waits.h"

/* A loan unblocks the ring, which would block again at once if that ended the loan. */
#define AFTER_BLOCKING_NS (500 * RSCOPE_MS)

#define STOPPED_NS RSCOPE_SECOND
/* While the process gets on with other QPs, this one's messages may only be waiting their turn. */
#define PASSED_OVER_NS (5 * RSCOPE_SECOND)

#define FLOWING_NS (200 * RSCOPE_MS)

/* Between two reviews. */
enum {
	FLOWING_MS = 10,
	IDLE_MS = 100,
};

static bool is_stuck(const struct rscope_credits *credits, __u64 now)
{
	__u64 blocked_ns = rscope_last_blocked(rscope_load(&credits->consumer));
	__u64 moved_ns = credits->reviewed.moved_ns;

	if (blocked_ns && blocked_ns + AFTER_BLOCKING_NS > moved_ns)
		return true;
	return now - moved_ns >= PASSED_OVER_NS ||
	       now - rscope_max(moved_ns, credits->agent->worked_ns) >= STOPPED_NS;
}

/* Returns the milliseconds until it should be reviewed again. */
static int review(struct rscope_credits *credits, __u64 now)
{
	const struct rscope_statement *statement = &credits->account->statement;
	__u64 arrived = rscope_load(&statement->arrived);
	__u64 returned = rscope_load(&credits->account->processed);
	bool stuck, was_drained = credits->reviewed.returned >= credits->reviewed.arrived;

	if (returned != credits->reviewed.returned)
		credits->agent->worked_ns = now;
	if (returned != credits->reviewed.returned || was_drained)
		credits->reviewed.moved_ns = now;
	if (arrived != credits->reviewed.arrived)
		credits->reviewed.arrival_ns = now;
	credits->reviewed.returned = returned;
	credits->reviewed.arrived = arrived;

	stuck = arrived && is_stuck(credits, now);
	rscope_store(&credits->account->stuck, stuck);
	return stuck || now - credits->reviewed.arrival_ns < FLOWING_NS ? FLOWING_MS : IDLE_MS;
}

int rscope_review_credits(struct rscope_agent *agent)
{
	/* The shim calls this from exit(), which may have interrupted the lock's holder. */
	struct timespec latest =
		rscope_timespec(rscope_clock(CLOCK_MONOTONIC) + IDLE_MS * RSCOPE_MS);
	struct rscope_credits *credits;
	int next_ms = IDLE_MS;
	__u64 now;

	if (pthread_mutex_clocklock(&agent->lock, CLOCK_MONOTONIC, &latest))
		return next_ms;
	now = rscope_clock(CLOCK_MONOTONIC);
	LIST_FOREACH(credits, &agent->credits, link) {
		next_ms = (int)rscope_min(next_ms, review(credits, now));
		if (credits->observer)
			credits->observer(credits, credits->observer_context);
	}
	pthread_mutex_unlock(&agent->lock);
	return next_ms;
}
