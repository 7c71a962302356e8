// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "datapath/wire/base.h"

/* A reading of the speed turns the backlog over several times, unless that would take too long. */
#define BUDGETS_A_READING 4
#define SHORTEST_READING_NS (10.0 * RSCOPE_MS)
#define LONGEST_READING_NS (2.0 * RSCOPE_SECOND)

/*
 * A ring is at its fastest when full, and at its slowest on the way there. So a reading counts only
 * if the backlog moved by less than this part of what was processed, or if it never settles.
 */
#define STEADY_DIVISOR 8
#define MOST_UNSTEADY 64

/* Holding back also keeps the queue short and the shares fair, so it stays while it is free. */
#define TOLERATED_COST 0.05

/* Below this speed, even a miss on every line would cost a process less than that. */
#define MISS_NS 100
#define SLOWEST_TRIED (TOLERATED_COST * RSCOPE_LINE_BYTES / MISS_NS * RSCOPE_SECOND)

/*
 * A healthy backlog can stay just over half of its share for a span or two. And a sender may have
 * been given its times for a span ahead, so the slowest rate takes two more to show.
 */
#define SPAN_NS (1.0 * RSCOPE_SECOND)
#define SUSPECT_SPANS 3
#define STUCK_SPANS (SUSPECT_SPANS + 2)
#define DRAINED_DIVISOR 8

/* Fewer in a row may be no more than catching up after a pause. */
#define FEWEST_BATCHES 4

/* In lengths of the trial. A change may have been chance, so it is soon checked. */
#define REST_AFTER_CHANGE 2
#define MIN_BACKOFF 16
#define MAX_BACKOFF 256
#define BACKOFF_FACTOR 4

static int by_speed(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* The median, since any one reading may have lost the CPU. */
static double usual_speed(const struct rscope_consumer *consumer)
{
	double speeds[RSCOPE_TRIAL_READINGS];

	for (int i = 0; i < RSCOPE_TRIAL_READINGS; i++)
		speeds[i] = consumer->phase.latest[i].speed;
	qsort(speeds, RSCOPE_TRIAL_READINGS, sizeof(*speeds), by_speed);
	return speeds[RSCOPE_TRIAL_READINGS / 2];
}

static bool is_seen_to_hit(const struct rscope_consumer *consumer)
{
	double misses = 0, lines = 0;

	for (int i = 0; i < RSCOPE_TRIAL_READINGS; i++) {
		misses += consumer->phase.latest[i].misses;
		lines += consumer->phase.latest[i].bytes / RSCOPE_LINE_BYTES;
	}
	return consumer->llc_misses && misses <= RSCOPE_FEW_MISSES * lines;
}

static void start_reading(struct rscope_consumer *consumer)
{
	consumer->reading = (__typeof__(consumer->reading)){
		.start_backlog = consumer->step.backlog,
		.start_misses = consumer->llc_misses,
	};
}

static void start_phase(struct rscope_consumer *consumer, bool let_go, bool on_trial)
{
	consumer->let_go = let_go;
	consumer->on_trial = on_trial;
	consumer->undrained_spans = 0;
	memset(&consumer->phase, 0, sizeof(consumer->phase));
	start_reading(consumer);
}

/* Returns whether a reading has just ended, and there are enough of them to go by. */
static bool take_reading(struct rscope_consumer *consumer, uint64_t budget)
{
	double ns = consumer->reading.ns, bytes = (double)consumer->reading.processed;
	double moved = (double)consumer->step.backlog - (double)consumer->reading.start_backlog;
	uint64_t misses = rscope_elapsed(consumer->reading.start_misses, consumer->llc_misses);

	if (ns < LONGEST_READING_NS &&
	    (ns < SHORTEST_READING_NS || bytes < BUDGETS_A_READING * (double)budget))
		return false;
	start_reading(consumer);
	if (fabs(moved) > fmax(bytes / STEADY_DIVISOR, (double)consumer->phase.batch_bytes) &&
	    consumer->phase.unsteady < MOST_UNSTEADY) {
		consumer->phase.unsteady++;
		return false;
	}
	consumer->phase.latest[consumer->phase.readings++ % RSCOPE_TRIAL_READINGS] =
		(struct rscope_speed_reading){ bytes / ns * RSCOPE_SECOND, bytes, (double)misses };
	return consumer->phase.readings >= RSCOPE_TRIAL_READINGS;
}

/*
 * A process may wait for a batch, or keep its latest buffers, beyond half of its share. That
 * backlog does not fall however little is sent, and the rate follows the processing down towards
 * nothing.
 */
static bool is_stuck(struct rscope_consumer *consumer)
{
	const struct rscope_consumption *step = &consumer->step;
	uint64_t arrived = consumer->span.arrived += step->full.arrived;
	uint64_t processed = consumer->span.processed += step->full.processed;
	bool dry = step->full.any && !step->flowing;

	consumer->span.ns += step->elapsed_ns;
	if (dry && consumer->span.ns < SPAN_NS)
		return false;
	if (dry && arrived >= processed - processed / DRAINED_DIVISOR)
		consumer->undrained_spans =
			rscope_max(consumer->undrained_spans + 1, processed ? 0 : SUSPECT_SPANS);
	else
		consumer->undrained_spans = 0;
	consumer->was_stuck &= step->full.any || consumer->let_go;
	memset(&consumer->span, 0, sizeof(consumer->span));
	return consumer->undrained_spans >= STUCK_SPANS;
}

bool rscope_may_be_stuck(const struct rscope_consumer *consumer)
{
	return consumer->undrained_spans >= SUSPECT_SPANS;
}

/* A batch is more than a full credit's worth, all in one step. */
static void count_batches(struct rscope_consumer *consumer)
{
	const struct rscope_consumption *step = &consumer->step;

	if (step->processed > step->share / 2) {
		consumer->phase.batches++;
		consumer->phase.batch_bytes = step->processed;
	} else if (step->processed) {
		consumer->phase.batches = 0;
		consumer->phase.batch_bytes = 0;
	}
}

static void start_trial(struct rscope_consumer *consumer, double speed)
{
	consumer->baseline_speed = speed;
	start_phase(consumer, !consumer->let_go, true);
}

static void give_verdict(struct rscope_consumer *consumer, double speed)
{
	double held = consumer->let_go ? consumer->baseline_speed : speed;
	double freed = consumer->let_go ? speed : consumer->baseline_speed;
	bool let_go = held < freed * (1 - TOLERATED_COST);
	unsigned int longer = rscope_max(consumer->backoff_trials * BACKOFF_FACTOR, MIN_BACKOFF);

	consumer->backoff_trials =
		let_go == consumer->let_go ? REST_AFTER_CHANGE : rscope_min(longer, MAX_BACKOFF);
	consumer->backoff_ns = consumer->backoff_trials * consumer->phase.ns;
	start_phase(consumer, let_go, false);
}

/* A trial lets the backlog out of the budget, so there is none where it could show no gain. */
static bool is_worth_a_trial(const struct rscope_consumer *consumer)
{
	/* One that takes all of its credit at a time is left waiting, whatever the cache does. */
	return consumer->let_go || consumer->phase.batches >= FEWEST_BATCHES ||
	       (!is_seen_to_hit(consumer) && usual_speed(consumer) >= SLOWEST_TRIED);
}

static void judge(struct rscope_consumer *consumer, uint64_t budget, bool stuck)
{
	const struct rscope_consumption *step = &consumer->step;
	bool backoff_over = consumer->phase.ns >= consumer->backoff_ns;

	if (stuck && consumer->on_trial) {
		give_verdict(consumer, step->processing_rate);
	} else if (stuck && (backoff_over || !consumer->was_stuck)) {
		start_trial(consumer, step->processing_rate);
	} else if (take_reading(consumer, budget)) {
		if (consumer->on_trial)
			give_verdict(consumer, usual_speed(consumer));
		else if (backoff_over && is_worth_a_trial(consumer))
			start_trial(consumer, usual_speed(consumer));
	}
	consumer->was_stuck |= stuck;
}

void rscope_judge_consumer(struct rscope_consumer *consumer, uint64_t budget)
{
	bool stuck;

	if (!consumer->step.elapsed_ns)
		return;
	stuck = is_stuck(consumer);
	if (consumer->step.busy) {
		consumer->phase.ns += consumer->step.elapsed_ns;
		consumer->reading.ns += consumer->step.elapsed_ns;
		consumer->reading.processed += consumer->step.processed;
		count_batches(consumer);
		judge(consumer, budget, stuck);
	}
	consumer->step = (struct rscope_consumption){ 0 };
}
