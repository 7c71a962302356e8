// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/page/plot.h"

#include <math.h>
#include <string.h>

#define MOST_TICKS 6
#define MINUTE (60 * RSCOPE_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static double share_of_time(const struct plot *plot, uint64_t wall_ns)
{
	return fmin(1, (double)rscope_elapsed(plot->from_ns, wall_ns) /
			       (double)(rscope_elapsed(plot->from_ns, plot->to_ns) ?: 1));
}

static double share_from_top(const struct plot *plot, double value)
{
	return fmax(0, fmin(1, (plot->top - value) / (plot->top - plot->bottom)));
}

int rscope_plot_x(const struct plot *plot, uint64_t wall_ns)
{
	return (int)lround(PLOT_WIDTH * share_of_time(plot, wall_ns));
}

int rscope_plot_y(const struct plot *plot, double value)
{
	return (int)lround(PLOT_HEIGHT * share_from_top(plot, value));
}

double rscope_round_step(double least)
{
	double power = pow(10, floor(log10(least))), times = least / power;

	return power * (times <= 1 ? 1 : times <= 2 ? 2 : times <= 5 ? 5 : 10);
}

void rscope_plot_begin(const struct plot *plot, const char *class)
{
	rscope_html(plot->page, "<div class=\"plot %s\">", class);
}

void rscope_plot_label(const struct plot *plot, double value, const char *text)
{
	rscope_html(plot->page, "<div class=y style=\"top:%.1f%%\"><span>%s</span></div>",
		    100 * share_from_top(plot, value), text);
}

void rscope_plot_flag(const struct plot *plot, uint64_t wall_ns, const char *class,
		      const char *label, const char *title)
{
	if (wall_ns >= plot->from_ns && wall_ns <= plot->to_ns)
		rscope_html(
			plot->page,
			"<div class=\"flag %s\" style=\"left:%.2f%%\"><b title=\"%s\">%s</b></div>",
			class, 100 * share_of_time(plot, wall_ns), title, label);
}

void rscope_plot_canvas(const struct plot *plot, const char *description)
{
	rscope_html(
		plot->page,
		"\n<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=none role=img aria-label=\"%s\">",
		PLOT_WIDTH, PLOT_HEIGHT, description);
}

static uint64_t tick_step(uint64_t span_ns)
{
	static const uint64_t steps[] = { 30 * RSCOPE_SECOND, MINUTE,	   2 * MINUTE, 5 * MINUTE,
					  10 * MINUTE,	      30 * MINUTE, HOUR,       3 * HOUR,
					  6 * HOUR,	      12 * HOUR };
	uint64_t least_ns = rscope_max(span_ns / MOST_TICKS, 1000);

	if (least_ns <= 20 * RSCOPE_SECOND)
		return (uint64_t)rscope_round_step((double)least_ns);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(steps); i++)
		if (steps[i] >= least_ns)
			return steps[i];
	return DAY * (uint64_t)rscope_round_step(ceil((double)least_ns / DAY));
}

/* The time of day in UTC, with the digits that tell one tick from the next. */
static struct rscope_text tick_text(uint64_t wall_ns, uint64_t step_ns)
{
	struct rscope_text whole = rscope_time_text(wall_ns), text;
	size_t from = strlen("2026-01-31T"), to = strlen("2026-01-31T14:05:00");

	if (step_ns >= DAY) {
		to = from - 1;
		from = 0;
	} else if (step_ns >= MINUTE) {
		to -= strlen(":00");
	} else if (step_ns < RSCOPE_SECOND) {
		from += step_ns < RSCOPE_MS ? strlen("14:05") : 0;
		to += strlen(".");
		for (uint64_t unit_ns = RSCOPE_SECOND; unit_ns > step_ns; unit_ns /= 10)
			to++;
	}
	snprintf(text.s, sizeof(text.s), "%.*s", (int)(to - from), whole.s + from);
	return text;
}

void rscope_plot_end(const struct plot *plot)
{
	uint64_t step_ns = tick_step(rscope_elapsed(plot->from_ns, plot->to_ns));

	fputs("</svg>\n", plot->page->out);
	for (uint64_t i = plot->from_ns / step_ns + 1; i <= plot->to_ns / step_ns; i++)
		rscope_html(plot->page, "<span class=\"x%s\" style=\"left:%.1f%%\">%s</span>",
			    i % 2 ? " odd" : "", 100 * share_of_time(plot, i * step_ns),
			    tick_text(i * step_ns, step_ns).s);
	fputs("</div>\n", plot->page->out);
}
