// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A line has its agent's counts since the start, so it adds to the line before it whatever came
 * between them. Missing lines therefore cost no packet, but the packets' times are lost, and so
 * are the flows and findings that came and went.
 */
#include "source/recording/plan.h"

#include <errno.h>

#define TIME(ns) (rscope_time_text(ns).s)

/*
 * A step between lines is a gap if it is this many times the usual one: at a break in the files,
 * one missing line is enough. Anywhere else, a busy host must not pass for one.
 */
#define GAP_RATIO_AT_BREAK 1.8
#define GAP_RATIO 2.5
#define LEAST_GAP_NS RSCOPE_SECOND
#define NEIGHBOURS 3
#define MOST_GAPS_NAMED 20

/* The lines of one start of the agent. */
struct run {
	struct rscope_line *first;
	struct rscope_line *last;
	bool is_inside;
};

struct plan {
	struct rscope_recording_parts *parts;
	RSCOPE_LIST(struct run) runs;
	uint64_t since_ns;
	uint64_t until_ns;
	uint64_t gaps;
	/* The nearest lines on each side of the window, for when none is in it. */
	uint64_t before_ns;
	uint64_t after_ns;
};

/* Setting the clock moves both times. */
static uint64_t age(const struct rscope_line *line)
{
	return rscope_elapsed(line->start_ns, line->time_ns);
}

/* The time of a pipe's lines runs on while it is quiet, and can go back with the next frame. */
static int compare_progress(const struct rscope_line *a, const struct rscope_line *b)
{
	return rscope_compare(a->run, b->run) ?: rscope_compare(a->frames, b->frames) ?:
	       rscope_compare(a->ended, b->ended) ?: rscope_compare(age(a), age(b));
}

static int by_progress(const void *left, const void *right)
{
	const struct rscope_line *a = left, *b = right;

	return compare_progress(a, b) ?: rscope_compare(a->part, b->part) ?:
	       rscope_compare(a->offset, b->offset);
}

static int by_start(const void *left, const void *right)
{
	const struct rscope_line *a = ((const struct run *)left)->first;
	const struct rscope_line *b = ((const struct run *)right)->first;

	return rscope_compare(a->start_ns, b->start_ns) ?: rscope_compare(a->time_ns, b->time_ns) ?:
	       rscope_compare(a->run, b->run);
}

static bool stands_after(const struct rscope_line *before, const struct rscope_line *line)
{
	return before->part == line->part && before->offset + before->length == line->offset;
}

static int find_runs(struct plan *plan)
{
	struct rscope_line *kept = plan->parts->lines.items;
	struct run *run = NULL;

	rscope_list_sort(&plan->parts->lines, by_progress);
	rscope_list_for_each(line, &plan->parts->lines) {
		/* It is a copy, unless the agent itself wrote the two in a row. */
		if (run && !compare_progress(run->last, line) && !stands_after(run->last, line))
			continue;
		if (!run || run->last->run != line->run) {
			run = rscope_list_add(&plan->runs);
			if (!run)
				return -ENOMEM;
			run->first = kept;
		}
		*kept = *line;
		run->last = kept++;
	}
	rscope_list_sort(&plan->runs, by_start);
	return 0;
}

static uint64_t step(const struct run *run, const struct rscope_line *line)
{
	return rscope_elapsed(line == run->first ? 0 : age(line - 1), age(line));
}

/* The median of the nearest steps in @direction, or 0. A last step ends at any time. */
static uint64_t usual_step(const struct run *run, const struct rscope_line *line, int direction)
{
	uint64_t steps[NEIGHBOURS];
	size_t count = 0;

	for (int i = 0; i < NEIGHBOURS && line != (direction < 0 ? run->first : run->last); i++) {
		size_t at;

		line += direction;
		if (line == run->first || line->ended || !step(run, line))
			continue;
		for (at = count++; at && steps[at - 1] > step(run, line); at--)
			steps[at] = steps[at - 1];
		steps[at] = step(run, line);
	}
	return count ? steps[(count - 1) / 2] : 0;
}

/* The lines do not give the interval, and a reload can change it. So both sides are asked. */
static bool follows_gap(const struct run *run, const struct rscope_line *line)
{
	uint64_t usual_ns = rscope_max(usual_step(run, line, -1), usual_step(run, line, 1));
	uint64_t step_ns = step(run, line);

	if (line != run->first && !usual_ns)
		return false;
	if (line != run->first && !stands_after(line - 1, line))
		return (double)step_ns > GAP_RATIO_AT_BREAK * (double)usual_ns;
	return (double)step_ns > GAP_RATIO * (double)usual_ns && step_ns >= usual_ns + LEAST_GAP_NS;
}

static bool touches_window(const struct plan *plan, uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > plan->since_ns && from_ns < plan->until_ns;
}

#define warn_of_gap(plan, ...)                                                   \
	do {                                                                     \
		if ((plan)->gaps++ < MOST_GAPS_NAMED)                            \
			rscope_snapshot_warn((plan)->parts->notes, __VA_ARGS__); \
	} while (0)

/* The oldest line has all that went before it. Returns whether that counts. */
static bool admit_oldest(struct plan *plan, const struct run *run)
{
	const struct rscope_line *line = run->first;

	if (line->start_ns < plan->since_ns || line->time_ns > plan->until_ns) {
		warn_of_gap(
			plan,
			"the agent started at %s, but its oldest line here is of %s, so the window's share of that time is left out; add the older parts, or widen the window to all of that time",
			TIME(line->start_ns), TIME(line->time_ns));
		return false;
	}
	if (line->live && follows_gap(run, line))
		warn_of_gap(
			plan,
			"the agent's oldest line here is of %s: the totals go back to its start at %s, but flows and findings that ended earlier are missing; add the older parts, or start there with --since",
			TIME(line->time_ns), TIME(line->start_ns));
	return true;
}

/* The window is widened to whole intervals, but not across a gap. */
static bool admit_next(struct plan *plan, const struct run *run, const struct rscope_line *line)
{
	uint64_t from_ns = line[-1].time_ns, to_ns = line->time_ns;
	bool straddles = from_ns < plan->since_ns || to_ns > plan->until_ns;

	if (!follows_gap(run, line))
		return true;
	/* A capture's time leaps as its packets do. */
	if (!line->live && stands_after(line - 1, line)) {
		if (straddles)
			warn_of_gap(
				plan,
				"there is no line between %s and %s, so the window is widened to all of that time; read the capture itself for an exact one",
				TIME(from_ns), TIME(to_ns));
		return true;
	}
	if (straddles)
		warn_of_gap(
			plan,
			"there is no line between %s and %s, so the window's share of that time is left out; add the missing part, or widen the window to all of that time",
			TIME(from_ns), TIME(to_ns));
	else
		warn_of_gap(
			plan,
			"there is no line between %s and %s: the totals include that time, but flows and findings that came and went in it are missing; add the missing part, if there is one",
			TIME(from_ns), TIME(to_ns));
	return !straddles;
}

static void choose_lines(struct plan *plan, struct run *run)
{
	struct rscope_line *unused = run->first;

	for (struct rscope_line *line = run->first; line <= run->last; line++) {
		uint64_t from_ns = line == run->first ? line->start_ns : line[-1].time_ns;

		if (line->time_ns <= plan->since_ns)
			plan->before_ns = rscope_max(plan->before_ns, line->time_ns);
		else
			plan->after_ns = rscope_earlier(plan->after_ns, line->time_ns);
		if (from_ns >= plan->until_ns)
			return;
		if (line->time_ns <= plan->since_ns ||
		    !(line == run->first ? admit_oldest(plan, run) : admit_next(plan, run, line)))
			continue;
		while (unused < line)
			unused++->use = RSCOPE_LINE_BASELINE;
		unused++->use = RSCOPE_LINE_INSIDE;
		run->is_inside = true;
	}
}

/* Two agents that ran at once may have seen the same packets, from the two ends. */
static int check_pair(struct plan *plan, const struct run *earlier, const struct run *later,
		      struct rscope_error *error)
{
	const struct rscope_line *a = earlier->last, *b = later->first;
	const struct rscope_recording_part *files = plan->parts->files.items;
	bool live = a->live && b->live;

	if (b->start_ns >= a->time_ns) {
		if (live && a->name != b->name && !(*a->host && a->host == b->host))
			warn_of_gap(
				plan,
				"the totals add what was recorded on '%s' to what was recorded on '%s'; if those are two hosts, read each one's files alone",
				a->name, b->name);
		return 0;
	}
	/* In one agent's own file, it can be a clock that was set back. */
	if (live && (a->name != b->name || a->part != b->part))
		return rscope_fail(
			error, EINVAL,
			"two agents recorded one host at once, on '%s' (%s) and on '%s' (%s), and their counts cannot be added; read each agent's files alone, or pick one agent's lines with grep '\"run\":%u,'",
			a->name, files[a->part].path, b->name, files[b->part].path, b->run);
	warn_of_gap(
		plan,
		"two runs of the agent both cover %s, and the totals count twice whatever both saw; pick one's lines with grep '\"run\":%u,'",
		TIME(b->start_ns), b->run);
	return 0;
}

static void check_restart(struct plan *plan, const struct rscope_line *last,
			  const struct rscope_line *next)
{
	if (next->start_ns <= last->time_ns || !touches_window(plan, last->time_ns, next->start_ns))
		return;
	if (!last->ended)
		warn_of_gap(
			plan,
			"the lines stop at %s and the agent started again at %s, so the totals lack the time between; it was killed, or else add the missing part",
			TIME(last->time_ns), TIME(next->start_ns));
	else if (last->live)
		warn_of_gap(
			plan,
			"the agent stopped at %s and started again at %s, so the totals lack the time between; add any part that covers it",
			TIME(last->time_ns), TIME(next->start_ns));
}

static void check_ends(struct plan *plan, const struct rscope_line *first,
		       const struct rscope_line *last)
{
	if (plan->since_ns && plan->since_ns < first->start_ns && first->live)
		rscope_snapshot_warn(
			plan->parts->notes,
			"the recording starts at %s, after the window does; add any older parts",
			TIME(first->start_ns));
	if (plan->until_ns != UINT64_MAX && plan->until_ns > last->time_ns &&
	    (last->live || !last->ended))
		rscope_snapshot_warn(
			plan->parts->notes,
			"the recording ends at %s, before the window does; add any newer parts",
			TIME(last->time_ns));
}

static int refuse_window(const struct plan *plan, struct rscope_error *error)
{
	const struct rscope_line *first = plan->runs.items->first;

	if (plan->before_ns && plan->after_ns)
		return rscope_fail(
			error, ENODATA,
			"the recording has no line between %s and %s, so it cannot tell what happened in that window; add the missing part, or widen the window",
			TIME(plan->before_ns), TIME(plan->after_ns));
	return rscope_fail(
		error, ENODATA,
		"the recording has nothing in that window: its %s line is of %s; add the %s parts, or move the window. Seconds count from the agent's start at %s, and times with no zone are local",
		plan->after_ns ? "oldest" : "newest", TIME(plan->after_ns ?: plan->before_ns),
		plan->after_ns ? "older" : "newer", TIME(first->start_ns));
}

static bool ends_later(const struct run *run, const struct run *other)
{
	return !other || run->last->time_ns >= other->last->time_ns;
}

static int choose_runs(struct plan *plan, struct rscope_error *error)
{
	const struct run *latest = NULL, *latest_inside = NULL;

	rscope_list_for_each(run, &plan->runs) {
		if (latest)
			check_restart(plan, latest->last, run->first);
		if (ends_later(run, latest))
			latest = run;
		choose_lines(plan, run);
		if (!run->is_inside)
			continue;
		if (latest_inside && check_pair(plan, latest_inside, run, error))
			return -EINVAL;
		if (ends_later(run, latest_inside))
			latest_inside = run;
	}
	if (!latest_inside)
		return refuse_window(plan, error);
	if (plan->gaps > MOST_GAPS_NAMED)
		rscope_snapshot_warn(
			plan->parts->notes, "the recording has %s; narrow the window to see which",
			rscope_count_text(plan->gaps - MOST_GAPS_NAMED, "more such break").s);
	check_ends(plan, plan->runs.items->first, latest->last);
	return 0;
}

static int keep_chosen(struct plan *plan, struct rscope_error *error)
{
	__typeof__(plan->parts->lines) chosen = { 0 };

	rscope_list_for_each(run, &plan->runs) {
		for (const struct rscope_line *line = run->first; line <= run->last && line->use;
		     line++) {
			struct rscope_line *kept = rscope_list_add(&chosen);

			if (!kept) {
				free(chosen.items);
				return rscope_out_of_memory(error);
			}
			*kept = *line;
		}
	}
	free(plan->parts->lines.items);
	plan->parts->lines = chosen;
	return 0;
}

int rscope_plan_recording(struct rscope_recording_parts *parts, struct rscope_moment since,
			  struct rscope_moment until, struct rscope_error *error)
{
	struct plan plan = { .parts = parts };
	int err;

	if (find_runs(&plan)) {
		err = rscope_out_of_memory(error);
	} else if (!plan.runs.count) {
		err = rscope_fail(error, ENODATA, "the recording is empty: %s",
				  parts->notes->warnings.count
					  ? "it has no whole line; add its other parts"
					  : "the agent saw nothing");
	} else {
		plan.since_ns = rscope_moment_ns(since, plan.runs.items->first->start_ns, 0);
		plan.until_ns =
			rscope_moment_ns(until, plan.runs.items->first->start_ns, UINT64_MAX);
		err = choose_runs(&plan, error) ?: keep_chosen(&plan, error);
	}
	free(plan.runs.items);
	return err;
}
