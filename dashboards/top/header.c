// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The top of the screen: the source, its totals, what needs attention, and the views' tabs. */
#include <inttypes.h>

#include "findings/all_clear.h"
#include "model/finding.h"
#include "top/cells.h"
#include "top/qps/rows.h"
#include "top/state.h"

#define NARROWEST_TREND 8
#define NARROWEST_SOURCE 16

/* The most that the header can have. Those that matter least are dropped first. */
enum line {
	SOURCE,
	TOTALS,
	PORTS,
	TABLE_FULL,
	WARNING,
	FINDING,
	TABS,
	HEADER_LINES
};

static const enum line by_importance[HEADER_LINES] = {
	SOURCE, TABLE_FULL, TABS, TOTALS, PORTS, FINDING, WARNING,
};

static struct top_cell progress(const struct rscope_snapshot *snapshot)
{
	const char *doing = snapshot->recorded ? "replaying" : "reading";

	if (snapshot->ended)
		return top_cell("ended");
	if (snapshot->live && !snapshot->recorded)
		return top_cell("live");
	if (snapshot->progress >= 0)
		return top_cell("%s %.0f%%", doing, floor(snapshot->progress * 100));
	return top_cell("%s", doing);
}

static const char *pause_sign(const struct top_state *state)
{
	if (!state->paused)
		return "";
	return state->latest.snapshot->ended == state->shown.snapshot->ended
		       ? " PAUSED "
		       : " PAUSED; the source has ended ";
}

static struct top_cell span(const struct rscope_snapshot *snapshot)
{
	uint64_t ns = snapshot->start_ns ? rscope_elapsed(snapshot->start_ns, snapshot->now_ns) : 0;
	uint64_t seconds = ns / RSCOPE_SECOND;

	if (snapshot->ended && seconds < 60)
		return top_cell("%s", rscope_duration_text(ns).s);
	return top_cell("%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
			seconds % 60);
}

/* A log's frames, and a recording's, mean little without their time of day. */
static struct top_cell clock_words(const struct top_pen *pen,
				   const struct rscope_snapshot *snapshot)
{
	if (pen->paper && snapshot->now_ns)
		return top_cell("  %.19sZ",
				rscope_time_text(rscope_wall_time(snapshot, snapshot->now_ns)).s);
	if (snapshot->recorded)
		return top_cell("  at %s", top_time_of_day(snapshot, snapshot->now_ns).s);
	return top_cell("%s", "");
}

static bool shows_throughput(const struct top_pen *pen, const struct top_state *state)
{
	return pen->window && top_trend_has_shape(&state->throughput);
}

static void draw_throughput(struct top_pen *pen, const struct top_state *state)
{
	int width = top_clamp(pen->end - pen->x, 0, TOP_TREND_SAMPLES);

	if (width < NARROWEST_TREND || !shows_throughput(pen, state))
		return;
	pen->x = pen->end - width;
	top_put(pen, TOP_GOOD, top_trend_text(&state->throughput, width).s);
}

static const char *sight(const struct rscope_snapshot *snapshot)
{
	if (!snapshot->counters_only)
		return "";
	return top_follows_qps(snapshot) ? "  no packets" : "  counters only";
}

static void draw_source(struct top_pen *pen, struct top_state *state)
{
	const struct rscope_snapshot *snapshot = state->shown.snapshot;
	struct top_cell status = top_cell("  %s", progress(snapshot).s);
	struct top_cell notes =
		top_cell("  %s%s%s%s  ", span(snapshot).s, clock_words(pen, snapshot).s,
			 sight(snapshot), snapshot->filtered ? "  filtered" : "");
	const char *paused = pause_sign(state);
	int end = pen->end;

	top_put(pen, TOP_STRONG, "rdmascope  ");
	pen->end -= top_text_width(status.s) + top_text_width(notes.s) + top_text_width(paused);
	if (shows_throughput(pen, state) && pen->end - pen->x >= NARROWEST_SOURCE + NARROWEST_TREND)
		pen->end -= NARROWEST_TREND;
	top_put_tail(pen, TOP_LABEL, snapshot->source);
	pen->end = end;
	top_put(pen, snapshot->ended ? TOP_STRONG : TOP_GOOD, status.s);
	top_put(pen, TOP_PLAIN, notes.s);
	top_put(pen, TOP_ALARM, paused);
	draw_throughput(pen, state);
}

static void draw_table_full(struct top_pen *pen, struct top_state *state)
{
	const struct rscope_snapshot *snapshot = state->shown.snapshot;

	top_print(pen, TOP_ALARM,
		  "Flow table full: %s packets untracked. Raise --max-flows (now %u).",
		  rscope_quantity_text((double)snapshot->totals.counts[RSCOPE_UNTRACKED]).s,
		  snapshot->max_flows);
	top_pad(pen, TOP_ALARM, pen->end);
}

static void draw_warning(struct top_pen *pen, struct top_state *state)
{
	const struct rscope_snapshot *snapshot = state->shown.snapshot;
	size_t count = snapshot->warnings.count;

	if (count > 1)
		top_print(pen, TOP_WARNING, "%zu source warnings: ", count);
	else
		top_put(pen, TOP_WARNING, "source warning: ");
	top_put(pen, TOP_PLAIN, snapshot->warnings.items[count - 1].text);
}

static void draw_all_clear(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	struct rscope_all_clear clear = rscope_all_clear(snapshot);
	enum top_style style = clear.has_doubts ? TOP_PLAIN : TOP_GOOD;

	if (snapshot->findings.count)
		top_print(pen, style, "No findings now; %zu ended.", snapshot->findings.count);
	else if (clear.is_empty)
		top_put(pen, TOP_DIM, "Nothing to judge yet.");
	else
		top_put(pen, style, clear.text);
}

static void draw_finding(struct top_pen *pen, struct top_state *state)
{
	const struct rscope_snapshot *snapshot = state->shown.snapshot;
	const struct rscope_finding *worst = top_worst_finding(snapshot);
	size_t lasting = 0;

	for (size_t i = 0; i < snapshot->findings.count; i++)
		lasting += !snapshot->findings.items[i].ended_ns;
	if (!worst) {
		draw_all_clear(pen, snapshot);
		return;
	}
	top_print(pen, top_severity_style(worst->severity), "%s: %s%s%s",
		  rscope_severity_name(worst->severity), worst->id, *worst->port.s ? " on " : "",
		  worst->port.s);
	if (lasting > 1)
		top_print(pen, TOP_LABEL, " (+%zu more)", lasting - 1);
	top_print(pen, TOP_PLAIN, "  %s", worst->evidence);
}

static void draw_lines(struct top_pen *pen, struct top_state *state, int height)
{
	static void (*const draw[HEADER_LINES])(struct top_pen *, struct top_state *) = {
		[SOURCE] = draw_source,		[TOTALS] = top_draw_totals,
		[PORTS] = top_draw_port_totals, [TABLE_FULL] = draw_table_full,
		[WARNING] = draw_warning,	[FINDING] = draw_finding,
		[TABS] = top_draw_tabs,
	};
	const struct rscope_snapshot *snapshot = state->shown.snapshot;
	bool omitted[HEADER_LINES] = {
		[TOTALS] = snapshot->counters_only,
		[PORTS] = !snapshot->counters_only && !snapshot->host.ports.count,
		[TABLE_FULL] = !snapshot->totals.counts[RSCOPE_UNTRACKED],
		[WARNING] = !snapshot->warnings.count,
		[TABS] = pen->paper,
	};

	for (int i = 0; i < HEADER_LINES; i++)
		if (!omitted[by_importance[i]] && height-- <= 0)
			omitted[by_importance[i]] = true;
	for (int line = 0; line < HEADER_LINES; line++) {
		struct top_pen own = *pen;

		if (omitted[line])
			continue;
		draw[line](&own, state);
		pen->y++;
	}
}

int top_draw_header(struct top_state *state, int height)
{
	struct top_pen pen = top_pen_at(0);

	draw_lines(&pen, state, height);
	return pen.y;
}

void top_print_header(struct top_pen *pen, struct top_state *state)
{
	draw_lines(pen, state, HEADER_LINES);
}
