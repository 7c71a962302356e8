// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/carc.h"

#include <math.h>

#include "proto/limit.h"

#define IDLE_AFTER_NS (500 * RSCOPE_MS)

/* While any is active, idle QPs have this part of the budget between them, so that any of them can
 * start. */
#define IDLE_RESERVE_DIVISOR 16

/* A QP that keeps its share half full, as the grants aim to, so asks for more than it has. */
#define HEADROOM 4
#define USE_MEMORY_NS (1.0 * RSCOPE_SECOND)

#define LONGEST_AVERAGE_NS (250.0 * RSCOPE_MS)

/*
 * Processing shows what it can do only under a backlog. Until then it is taken to get through this
 * part of a share in the time that the backlog has stood.
 */
#define ASSUMED_RATE_DIVISOR 8

/* Still slow enough to drain, but a packet that is given a late departure cannot be called back. */
#define MIN_RATE_DIVISOR 4

#define DRAINING_NS (300 * RSCOPE_MS)

/* A count that began among resends can be too high for good, so its backlog may never run out. */
#define LONGEST_PROBE_NS (5.0 * RSCOPE_SECOND)

/* Credit keeps a share half full. With this part of it, the consumer is not waiting for data. */
#define BUSY_DIVISOR 4

#define STEPS_TO_A_BUDGET 16
#define LONGEST_TICK_NS (20 * RSCOPE_MS)

/* Misses for each line of payload processed. Between few and this, the budget stays as it is. */
#define MANY_MISSES 0.2
#define LLC_PERIOD_NS (100 * RSCOPE_MS)
#define DECREASE_DIVISOR 8
#define INCREASE_DIVISOR 32
#define MIN_BUDGET_DIVISOR 8

/* Over the time that half of the share takes to process, so that it suits any speed. */
static void average_processing(struct rscope_carc_qp *qp, uint64_t bytes, double elapsed_ns)
{
	double drain_ns = (double)qp->share / 2 / (qp->processing_rate + 1) * RSCOPE_SECOND;
	double kept = 1 / (1 + elapsed_ns / fmin(fmax(drain_ns, 1), LONGEST_AVERAGE_NS));

	qp->recent_bytes = qp->recent_bytes * kept + (double)bytes;
	qp->recent_ns = qp->recent_ns * kept + elapsed_ns;
	qp->processing_rate = qp->recent_bytes / qp->recent_ns * RSCOPE_SECOND;
}

static bool is_held(const struct rscope_carc_qp *qp)
{
	return qp->enforced && !qp->consumer->let_go;
}

/*
 * A full ring takes only as much as is processed, so a backlog from before the count can hide
 * behind a small and steady one. It shows once the sender is held back and the small one is gone.
 */
static bool probe_for_backlog(struct rscope_carc_qp *qp, uint64_t now_ns, double elapsed_ns)
{
	if (qp->undercounted) {
		qp->backlog_uncertain = true;
		qp->probed_ns = 0;
	}
	if (!qp->backlog_uncertain || !is_held(qp))
		return false;
	/* A consumer that has paused drains nothing, and so shows nothing. */
	if (!qp->backlog || now_ns - qp->processing_ns < IDLE_AFTER_NS)
		qp->probed_ns += elapsed_ns;
	qp->backlog_uncertain = qp->probed_ns < (qp->backlog ? LONGEST_PROBE_NS : DRAINING_NS);
	return true;
}

/* Returns the bytes that it has processed since the last step. */
static uint64_t update_backlog(struct rscope_carc_qp *qp, uint64_t now_ns, double elapsed_ns)
{
	uint64_t arrived = rscope_elapsed(qp->last_arrived, qp->arrived);
	uint64_t processed = rscope_elapsed(qp->last_processed, qp->processed);
	bool activates = !qp->activated_ns || (arrived && !qp->active);

	qp->last_arrived += arrived;
	qp->last_processed += processed;
	qp->backlog = rscope_elapsed(qp->last_processed, qp->last_arrived);
	if (!qp->backlog && now_ns >= qp->draining_until_ns)
		qp->backlogged_ns = 0;
	qp->backlogged_ns += elapsed_ns;
	if (arrived)
		qp->arrival_ns = now_ns;
	if (processed)
		qp->processing_ns = now_ns;
	if (probe_for_backlog(qp, now_ns, elapsed_ns))
		qp->draining_until_ns = now_ns + DRAINING_NS;
	qp->active = qp->arrival_ns && now_ns - qp->arrival_ns < IDLE_AFTER_NS;
	/* What comes and goes between two steps needs credit too, though no step sees it. */
	qp->peak_use = fmax(qp->peak_use / (1 + elapsed_ns / USE_MEMORY_NS),
			    (double)rscope_max(qp->backlog, arrived));
	if (activates) {
		qp->activated_ns = now_ns;
		qp->recent_bytes = qp->recent_ns = 0;
	} else {
		average_processing(qp, processed, elapsed_ns);
	}
	return processed;
}

static bool is_busy(const struct rscope_carc_qp *qp)
{
	return qp->enforced && qp->backlog > qp->share / BUSY_DIVISOR;
}

static bool has_room(const struct rscope_carc_qp *qp)
{
	return qp->backlog <= qp->share / 2;
}

/* Updates the QP's backlog, and adds it up for its pool and for its consumer. */
static void add_up(struct rscope_carc *pool, struct rscope_carc_qp *qp, uint64_t now_ns,
		   double elapsed_ns)
{
	struct rscope_consumption *step = &qp->consumer->step;
	bool was_busy = is_busy(qp), was_full = is_held(qp) && !has_room(qp);
	uint64_t had_arrived = qp->last_arrived;
	uint64_t processed = update_backlog(qp, now_ns, elapsed_ns);

	pool->period.processed += processed;
	pool->backlog += qp->backlog;
	step->elapsed_ns = elapsed_ns;
	step->processing_rate += qp->processing_rate;
	step->processed += processed;
	step->backlog += qp->backlog;
	step->share += qp->share;
	/* One that returns a whole batch at once was at work on it, though nothing is left. */
	step->busy |= was_busy && (is_busy(qp) || processed > qp->share / 2);
	if (was_full) {
		step->full.any = true;
		step->full.arrived += qp->last_arrived - had_arrived;
		step->full.processed += processed;
	} else if (qp->active && was_busy) {
		step->flowing = true;
	}
}

/* Misses are the backlog's fault only if there is one. */
static void follow_misses(struct rscope_carc *pool, uint64_t now_ns)
{
	double misses = (double)rscope_elapsed(pool->period.start_misses, pool->llc_misses);
	double lines = (double)pool->period.processed / RSCOPE_LINE_BYTES;
	bool backlogged = pool->period.peak_backlog >= pool->budget / 4;

	if (now_ns - pool->period.start_ns < LLC_PERIOD_NS)
		return;
	if (backlogged && lines > 0 && misses > MANY_MISSES * lines)
		pool->budget -= pool->budget / DECREASE_DIVISOR;
	else if (!backlogged || misses <= RSCOPE_FEW_MISSES * lines)
		pool->budget += pool->full_budget / INCREASE_DIVISOR;
	pool->budget = rscope_min(pool->budget, pool->full_budget);
	pool->budget = rscope_max(pool->budget, pool->full_budget / MIN_BUDGET_DIVISOR);
	pool->period = (__typeof__(pool->period)){ now_ns, pool->llc_misses, 0, 0 };
}

enum claimant {
	EACH_USER,
	EACH_HOST,
	EACH_QP,
};

/* QPs that share something out. */
struct claimants {
	struct rscope_carc_qp *const *qps;
	size_t count;
	enum claimant kind;
	double initial_share;
};

static bool claim_together(enum claimant kind, const struct rscope_carc_qp *a,
			   const struct rscope_carc_qp *b)
{
	if (kind == EACH_USER)
		return a->user == b->user;
	return kind == EACH_HOST && rscope_addr_equal(&a->host, &b->host);
}

/* Adds up what the claimant at @at wants, and steps past it. */
static double next_demand(const struct claimants *all, size_t *at)
{
	const struct rscope_carc_qp *first = all->qps[*at];
	bool user = all->kind == EACH_USER;
	double demand = user ? all->initial_share : 0;

	do {
		const struct rscope_carc_qp *qp = all->qps[(*at)++];

		if (qp->active)
			demand += (user ? 0 : all->initial_share) + HEADROOM * qp->peak_use;
		else if (user)
			demand += 2.0 * (double)qp->backlog;
	} while (*at < all->count && claim_together(all->kind, first, all->qps[*at]));
	return demand;
}

struct level {
	double most;	/* that any claimant gets of what it wants */
	double surplus; /* from what nobody wants */
};

/*
 * Max-min fairness. Each round satisfies those who want less than an even split of what is left.
 * Stopping early only leaves the level a little low, and bounds the time.
 */
static struct level find_level(const struct claimants *all, double amount)
{
	double level = 0;

	for (int round = 0; round < 16; round++) {
		double left = amount, claimants = 0, unsatisfied = 0;

		for (size_t at = 0; at < all->count;) {
			double demand = next_demand(all, &at);

			claimants += demand > 0;
			unsatisfied += demand > level;
			left -= demand > level ? 0 : demand;
		}
		if (!unsatisfied)
			return (struct level){ level, left / fmax(claimants, 1) };
		if (left / unsatisfied <= level)
			break;
		level = left / unsatisfied;
	}
	return (struct level){ level, 0 };
}

static double fair_share(struct level level, double demand)
{
	return fmin(demand, level.most) + level.surplus;
}

static void share_among_qps(const struct claimants *qps, double amount)
{
	struct level level = find_level(qps, amount);

	for (size_t at = 0; at < qps->count;) {
		struct rscope_carc_qp *qp = qps->qps[at];
		double demand = next_demand(qps, &at);

		if (qp->active)
			qp->share = (uint64_t)fair_share(level, demand);
	}
}

/* Among hosts first, so that a host gains nothing by opening more QPs. */
static void share_among_hosts(uint64_t budget, struct rscope_carc_qp *const *qps, size_t count)
{
	struct claimants hosts = { qps, count, EACH_HOST,
				   (double)budget / IDLE_RESERVE_DIVISOR / (double)count };
	uint64_t left = budget;
	struct level level;
	bool any_active = false;

	for (size_t i = 0; i < count; i++)
		any_active |= qps[i]->active;
	/* An idle QP cannot give back what it has not processed, but that starves nobody else. */
	for (size_t i = 0; i < count; i++) {
		if (qps[i]->active)
			continue;
		qps[i]->share = rscope_min(2 * qps[i]->backlog + (uint64_t)hosts.initial_share,
					   budget / count);
		if (!any_active)
			qps[i]->share = budget / count;
		left -= qps[i]->share;
	}
	level = find_level(&hosts, (double)left);
	for (size_t at = 0; at < count;) {
		size_t first = at;
		double demand = next_demand(&hosts, &at);

		share_among_qps(&(struct claimants){ qps + first, at - first, EACH_QP,
						     hosts.initial_share },
				fair_share(level, demand));
	}
}

/* A user names a QP's host, so hosts compete only for that user's part. */
static void share_among_users(uint64_t budget, struct rscope_carc_qp *const *qps, size_t count)
{
	struct claimants users = { qps, count, EACH_USER, 0 };
	struct level level;
	double how_many = 1;

	for (size_t i = 1; i < count; i++)
		how_many += qps[i]->user != qps[i - 1]->user;
	users.initial_share = (double)budget / IDLE_RESERVE_DIVISOR / how_many;
	level = find_level(&users, (double)budget);
	for (size_t at = 0; at < count;) {
		size_t first = at;
		double demand = next_demand(&users, &at);

		share_among_hosts((uint64_t)llround(fair_share(level, demand)), qps + first,
				  at - first);
	}
}

/*
 * Credit tops the backlog up to half of the share at once. The rate is that of processing there,
 * and falls away towards the whole share: the upper half absorbs what is already on its way.
 */
static void make_grant(struct rscope_carc_qp *qp, uint64_t now_ns)
{
	double share = (double)qp->share, room = (double)rscope_elapsed(qp->backlog, qp->share);
	double assumed_rate = share / ASSUMED_RATE_DIVISOR / qp->backlogged_ns * RSCOPE_SECOND;
	double speed = fmax(qp->processing_rate, assumed_rate), slowest = speed / MIN_RATE_DIVISOR;

	qp->credit = rscope_elapsed(qp->backlog, qp->share / 2);
	qp->rate = (uint64_t)fmax(speed * fmin(2 * room / fmax(share, 1), 1), slowest);
	/* Part of the backlog came before we counted, and shows its size only by running out. */
	if (now_ns < qp->draining_until_ns) {
		qp->credit = 0;
		qp->rate = (uint64_t)slowest;
	}
	if (rscope_may_be_stuck(qp->consumer) && !has_room(qp))
		qp->rate = (uint64_t)slowest;
	/* Any credit clears what the sender owes under earlier grants. */
	if (qp->consumer->let_go) {
		qp->credit = rscope_max(qp->share, 1);
		qp->rate = RSCOPE_MAX_RATE;
	}
}

void rscope_carc_step(struct rscope_carc *pool, struct rscope_carc_qp *const *qps, size_t count,
		      uint64_t now_ns)
{
	double elapsed_ns = (double)rscope_max(
		pool->stepped_ns ? now_ns - pool->stepped_ns : LONGEST_TICK_NS, 1);
	double processing_rate = 1;
	uint64_t longest_tick_ns = LONGEST_TICK_NS, held_backlog = 0;

	if (!pool->budget) {
		pool->budget = pool->full_budget;
		pool->period.start_ns = now_ns;
	}
	pool->stepped_ns = now_ns;
	pool->backlog = 0;
	for (size_t i = 0; i < count; i++) {
		add_up(pool, qps[i], now_ns, elapsed_ns);
		held_backlog += qps[i]->consumer->let_go ? 0 : qps[i]->backlog;
		processing_rate += qps[i]->processing_rate;
		/* Until a QP has shown its speed, it may be any. */
		longest_tick_ns = rscope_min(longest_tick_ns, (now_ns - qps[i]->activated_ns) / 4);
	}
	pool->period.peak_backlog = rscope_max(pool->period.peak_backlog, held_backlog);
	follow_misses(pool, now_ns);
	if (count)
		share_among_users(pool->budget, qps, count);
	for (size_t i = 0; i < count; i++) {
		rscope_judge_consumer(qps[i]->consumer, pool->full_budget);
		make_grant(qps[i], now_ns);
	}
	pool->tick_ns = (uint64_t)fmin((double)pool->budget / STEPS_TO_A_BUDGET / processing_rate *
					       RSCOPE_SECOND,
				       (double)longest_tick_ns);
}
