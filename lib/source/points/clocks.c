// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * No packet arrives before it left. So the clocks' difference is a line that has all anchors of one
 * way above it, and all of the other way below. This finds the line with the most room around it.
 */
#include "source/points/clocks.h"

#include <math.h>

#include "datapath/wire/base.h"

#define MOST_DRIFT 2e-3
#define SEARCH_STEPS 60

/* With fewer anchors, or less gain in room, a slope would only follow the queues. */
#define ANCHORS_FOR_DRIFT 32
#define LEAST_GAIN 0.02

struct run {
	const struct rscope_anchor *first;
	size_t count;
	bool two_way;
};

struct line {
	double drift;
	double middle;
	double room;
};

static int by_hosts(const void *left, const void *right)
{
	const struct rscope_anchor *a = left, *b = right;

	return rscope_compare(a->hosts, b->hosts) ?: rscope_compare(a->ns, b->ns) ?: rscope_compare(a->ahead_ns, b->ahead_ns);
}

/* Only between the same two hosts is it known which packets go opposite ways. */
static struct run best_run(const rscope_anchors *anchors)
{
	struct run best = { anchors->items, 1, false }, run = { anchors->items, 0, false };

	rscope_list_for_each(anchor, anchors) {
		if (anchor->hosts != run.first->hosts)
			run = (struct run){ anchor, 0, false };
		run.count++;
		run.two_way |= anchor->way != run.first->way;
		if (run.two_way != best.two_way ? run.two_way : run.count > best.count)
			best = run;
	}
	return best;
}

static double height(const struct rscope_anchor *anchor, const struct rscope_anchor *origin,
		     double drift)
{
	return (double)anchor->ahead_ns - (double)origin->ahead_ns -
	       drift * (double)(int64_t)(anchor->ns - origin->ns);
}

/* With one way only, the room is negative, and greatest where the anchors lie closest. */
static struct line try_line(const struct run *run, bool upper_way, double drift)
{
	double ceiling = INFINITY, ground = -INFINITY;

	for (const struct rscope_anchor *at = run->first; at < run->first + run->count; at++) {
		double value = height(at, run->first, drift);

		if ((!run->two_way || at->way == upper_way) && value < ceiling)
			ceiling = value;
		if ((!run->two_way || at->way != upper_way) && value > ground)
			ground = value;
	}
	return (struct line){ drift, (ceiling + ground) / 2, ceiling - ground };
}

/* The room is concave in the drift. */
static struct line best_line(const struct run *run, bool upper_way)
{
	struct line level = try_line(run, upper_way, 0), sloped;
	double low = -MOST_DRIFT, high = MOST_DRIFT;

	for (int i = 0; i < SEARCH_STEPS; i++) {
		double third = (high - low) / 3;

		if (try_line(run, upper_way, low + third).room <
		    try_line(run, upper_way, high - third).room)
			low += third;
		else
			high -= third;
	}
	sloped = try_line(run, upper_way, (low + high) / 2);
	if (level.room < 0 && sloped.room >= 0)
		return sloped;
	return run->count >= ANCHORS_FOR_DRIFT &&
			       sloped.room - level.room > 1 + LEAST_GAIN * fabs(sloped.room)
		       ? sloped
		       : level;
}

struct rscope_point_clock rscope_fit_clock(rscope_anchors *anchors)
{
	struct rscope_point_clock clock;
	struct line line, other;
	struct run run;

	rscope_list_sort(anchors, by_hosts);
	run = best_run(anchors);
	line = best_line(&run, false);
	other = best_line(&run, true);
	if (other.room > line.room)
		line = other;
	clock = (struct rscope_point_clock){
		.origin_ns = run.first->ns,
		.offset_ns =
			(int64_t)((uint64_t)run.first->ahead_ns + (uint64_t)(int64_t)line.middle),
		.drift = line.drift,
		.error_ns = line.room < 0 ? (uint64_t)(-line.room / 2) : 0,
		.two_way = run.two_way,
	};
	rscope_list_for_each(anchor, anchors)
		clock.spread_ns = rscope_max(
			clock.spread_ns,
			(uint64_t)fabs(height(anchor, run.first, line.drift) - line.middle));
	return clock;
}
