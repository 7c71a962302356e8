// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Throughput, RTT, loss and pause over time, from each source that measured them. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "format/page/plot.h"
#include "format/page/topics.h"
#include "model/finding.h"
#include "model/metrics.h"

#define NAMED_HOSTS 6
#define MOST_HOSTS 64
#define MOST_EVENT_FLAGS 40

struct ranked_host {
	const struct rscope_host_history *history;
	bool failed_first;
	uint64_t losses;
};

struct drawing {
	struct plot plot;
	const struct chart *chart;
	struct ranked_host *hosts; /* those that matter most first */
	size_t host_count;
};

/* Hooks that a NIC bypasses see nothing, and that is no measurement. */
static bool has_line(const struct drawing *drawing, const struct rscope_series *series,
		     const struct line *line)
{
	if (line->measure == RSCOPE_SEEN_PAUSES)
		return series->totals[line->measure];
	if (drawing->chart->source == PACKETS && !series->totals[RSCOPE_SEEN_FRAMES])
		return false;
	if (rscope_is_sampled(&drawing->plot.page->snapshot->totals) &&
	    drawing->chart->lines[0].measure == RSCOPE_SEEN_GAPS)
		return false;
	return series->measured[line->measure];
}

static double line_value(const struct chart *chart, const struct line *line,
			 const struct rscope_slot *slot)
{
	double samples = slot->amounts[RSCOPE_TRACED_LATENCY_SAMPLES];

	if (chart->unit == RTT)
		return rscope_slot_rtt(slot, line->fraction);
	if (chart->unit == LATENCY)
		return samples > 0 ? slot->amounts[line->measure] / samples : NAN;
	return rscope_slot_rate(slot, line->measure);
}

#define for_each_line(line, chart)                   \
	for (__auto_type(line) = &(chart)->lines[0]; \
	     (line) < (chart)->lines + MOST_LINES && (line)->name; (line)++)

/* With several hosts each has one curve: the sum of the chart's lines, or the first of its times.
 */
struct curve {
	const struct rscope_series *series;
	const struct line *line; /* NULL for that sum */
	const char *name;
};

static size_t curve_count(const struct drawing *drawing)
{
	return drawing->host_count > 1 ? rscope_min(drawing->host_count, MOST_HOSTS)
				       : drawing->host_count * MOST_LINES;
}

static struct curve curve_at(const struct drawing *drawing, size_t index)
{
	const struct line *lines = drawing->chart->lines;
	const struct rscope_host_history *host =
		drawing->hosts[drawing->host_count > 1 ? index : 0].history;

	if (drawing->host_count == 1)
		return (struct curve){ &host->series, &lines[index], lines[index].name };
	return (struct curve){ &host->series, drawing->chart->unit >= RTT ? lines : NULL,
			       host->name };
}

static bool is_part(const struct drawing *drawing, const struct curve *curve,
		    const struct line *line)
{
	return (!curve->line || curve->line == line) && has_line(drawing, curve->series, line);
}

static double curve_value(const struct drawing *drawing, const struct curve *curve, uint64_t slot)
{
	double sum = NAN;

	for_each_line(line, drawing->chart)
	{
		double value = is_part(drawing, curve, line)
				       ? line_value(drawing->chart, line,
						    rscope_series_slot(curve->series, slot))
				       : NAN;

		if (!isnan(value))
			sum = isnan(sum) ? value : sum + value;
	}
	return sum;
}

/* NAN if it was never measured. */
static double curve_peak(const struct drawing *drawing, const struct curve *curve)
{
	double peak = NAN;

	for (uint64_t i = curve->series->first; i <= curve->series->last; i++)
		peak = fmax(peak, curve_value(drawing, curve, i));
	return peak;
}

static struct rscope_text value_text(enum unit unit, double value)
{
	struct rscope_text text;

	if (value <= 0)
		return (struct rscope_text){ "0" };
	if (unit >= RTT)
		return rscope_duration_text((uint64_t)fmin(value, (double)INT64_MAX));
	if (value < 10)
		snprintf(text.s, sizeof(text.s), "%.2g%s/s", value, unit == BYTES ? " B" : "");
	else
		snprintf(text.s, sizeof(text.s), "%.32s/s",
			 unit == BYTES ? rscope_bytes_text(value).s
				       : rscope_quantity_text(value).s);
	return text;
}

/* Among hosts, red goes to the one that failed first, or else is the last to be given. */
static int colour_of(const struct drawing *drawing, size_t index)
{
	static const int colours[NAMED_HOSTS] = { 2, 0, 4, 3, 1, 5 };

	if (drawing->host_count == 1 || index >= NAMED_HOSTS)
		return (int)rscope_min(index, NAMED_HOSTS);
	return colours[(index + !drawing->hosts->failed_first) % NAMED_HOSTS];
}

static void write_key(const struct drawing *drawing, size_t index)
{
	struct curve curve = curve_at(drawing, index);
	double peak = curve_peak(drawing, &curve);
	enum unit unit = drawing->chart->unit;
	const struct page *page = drawing->plot.page;
	uint64_t total = 0;

	if (!curve.name)
		return;
	for_each_line(line, drawing->chart) total +=
		is_part(drawing, &curve, line) ? curve.series->totals[line->measure] : 0;
	rscope_html(page, "<span class=\"key c%d\">%s: ", colour_of(drawing, index), curve.name);
	if (isnan(peak))
		rscope_html(page, "not measured");
	else if (unit >= RTT)
		rscope_html(page, "up to %s", value_text(unit, peak).s);
	else if (unit == BYTES)
		rscope_html(page, "%s", rscope_bytes_text((double)total).s);
	else
		rscope_html(page, "%" PRIu64, total);
	fputs("</span> ", page->out);
}

static void write_caption(const struct drawing *drawing)
{
	static const char *const sources[] = { "packets", "ports' counters", "traced work" };
	const struct page *page = drawing->plot.page;
	const struct chart *chart = drawing->chart;

	rscope_html(page, "<figcaption><b>%s</b> <small>from %s%s%s", chart->title,
		    sources[chart->source],
		    chart->source == PACKETS && page->snapshot->totals.counts[RSCOPE_SAMPLED]
			    ? " that sFlow sampled, not scaled up"
			    : "",
		    chart->note);
	for_each_line(line, chart) if (drawing->host_count > 1 &&
				       (line == chart->lines || chart->unit < RTT))
		rscope_html(page, "%s %s", line == chart->lines ? ":" : " +", line->name);
	fputs("</small><span class=keys>", page->out);
	for (size_t i = 0; i < rscope_min(curve_count(drawing), NAMED_HOSTS); i++)
		write_key(drawing, i);
	if (curve_count(drawing) > NAMED_HOSTS)
		rscope_html(page, "<span class=\"key c%d\">%s</span>", NAMED_HOSTS,
			    rscope_count_text(curve_count(drawing) - NAMED_HOSTS, "more host").s);
	fputs("</span></figcaption>", page->out);
}

/* A step for each slot, and a break where nothing was measured. */
static void draw_curve(const struct drawing *drawing, size_t index)
{
	struct curve curve = curve_at(drawing, index);
	const struct rscope_series *series = curve.series;
	const struct plot *plot = &drawing->plot;
	bool is_filled = drawing->host_count == 1 && drawing->chart->unit < RTT;
	double peak = curve_peak(drawing, &curve);
	FILE *out = plot->page->out;
	int y = -1;

	if (isnan(peak) || (is_filled && peak <= 0))
		return;
	fprintf(out, "<path class=\"curve c%d%s\" d=\"", colour_of(drawing, index),
		is_filled ? " filled" : "");
	for (uint64_t i = series->first; i <= series->last + 1; i++) {
		double value = i <= series->last ? curve_value(drawing, &curve, i) : NAN;
		int x = rscope_plot_x(plot, i * series->width_ns), before = y;

		y = isnan(value) ? -1 : rscope_plot_y(plot, value);
		if (y == before)
			continue;
		if (before < 0)
			fprintf(out, "M%d %d", x, is_filled ? PLOT_HEIGHT : y);
		else
			fprintf(out, "H%d", x);
		if (y >= 0 || is_filled)
			fprintf(out, "V%d", y < 0 ? PLOT_HEIGHT : y);
	}
	fputs("\"/>", out);
}

/* A curve that ends would look like one that fell to nothing. */
static void shade_unmeasured(const struct drawing *drawing)
{
	const struct rscope_series *series = &drawing->hosts->history->series;
	const struct plot *plot = &drawing->plot;
	struct curve all = { series, NULL, "" };

	for (uint64_t i = series->first; i <= series->last; i++) {
		int from = rscope_plot_x(plot, i * series->width_ns);

		if (!isnan(curve_value(drawing, &all, i)))
			continue;
		while (i < series->last && isnan(curve_value(drawing, &all, i + 1)))
			i++;
		rscope_html(
			plot->page,
			"<rect class=unmeasured x=%d width=%d height=%d><title>not measured</title></rect>",
			from, rscope_plot_x(plot, (i + 1) * series->width_ns) - from, PLOT_HEIGHT);
	}
}

static void flag_events(const struct plot *plot)
{
	const struct rscope_snapshot *snapshot = plot->page->snapshot;
	size_t flags = 0;

	rscope_list_for_each(event, &snapshot->host.events)
		if (!rscope_is_routine_event(event->kind) && flags++ < MOST_EVENT_FLAGS)
			rscope_plot_flag(plot, rscope_wall_time(snapshot, event->ns), "event", "◆",
					 event->text);
	/* The worst comes last, and so lies on top. */
	for (size_t i = plot->page->leading_count; i > 0; i--) {
		const struct rscope_finding *finding = plot->page->leading[i - 1];
		char number[24];

		snprintf(number, sizeof(number), "%zu", i);
		rscope_plot_flag(plot, rscope_wall_time(snapshot, finding->began_ns),
				 rscope_severity_name(finding->severity), number, finding->id);
	}
}

/* Returns whether anything was measured. */
static bool draw_chart(struct drawing *drawing)
{
	struct plot *plot = &drawing->plot;
	const struct chart *chart = drawing->chart;
	double peak = NAN, step;

	for (size_t i = 0; i < curve_count(drawing); i++) {
		struct curve curve = curve_at(drawing, i);

		peak = fmax(peak, curve_peak(drawing, &curve));
	}
	if (isnan(peak))
		return false;
	rscope_html(plot->page, "<figure class=\"chart%s\">", peak > 0 ? "" : " flat");
	write_caption(drawing);
	if (peak > 0) {
		/* A round peak must not get another step for an error in its last bit. */
		peak *= 0.9999;
		step = rscope_round_step(peak / 3);
		plot->top = step * ceil(peak / step);
		rscope_plot_begin(plot, "");
		for (int i = 0; i <= (int)ceil(peak / step); i++)
			rscope_plot_label(plot, i * step, value_text(chart->unit, i * step).s);
		flag_events(plot);
		rscope_plot_canvas(plot, chart->title);
		if (drawing->host_count == 1 && chart->unit < RTT)
			shade_unmeasured(drawing);
		for (size_t i = 0, count = curve_count(drawing); i < count; i++)
			draw_curve(drawing, drawing->host_count > 1 ? count - 1 - i : i);
		rscope_plot_end(plot);
	}
	fputs("</figure>\n", plot->page->out);
	return true;
}

static void draw_topic(struct drawing *drawing, const struct topic *topic)
{
	bool is_measured = false;

	for (int i = 0; i <= WORK && topic->charts[i].title; i++) {
		drawing->chart = &topic->charts[i];
		is_measured |= draw_chart(drawing);
	}
	if (!is_measured && topic->unmeasured)
		rscope_html(
			drawing->plot.page,
			"<figure class=\"chart flat\"><figcaption><b>%s</b> <small>not measured. %s</small></figcaption></figure>\n",
			topic->title, topic->unmeasured);
}

static int worst_host_first(const void *left, const void *right)
{
	const struct ranked_host *a = left, *b = right;

	return b->failed_first - a->failed_first ?: rscope_compare(b->losses, a->losses) ?:
	       strverscmp(a->history->name, b->history->name);
}

static void gather_hosts(struct drawing *drawing)
{
	const struct page *page = drawing->plot.page;
	const struct rscope_host_history *host;
	struct plot *plot = &drawing->plot;

	rscope_hash_for_each(host, &page->history->hosts) {
		const struct rscope_series *series = &host->series;

		if (!series->slots)
			continue;
		drawing->hosts[drawing->host_count++] = (struct ranked_host){
			host, !strcmp(host->name, page->snapshot->chronicle.first_host),
			series->totals[RSCOPE_SEEN_RESENDS] + series->totals[RSCOPE_COUNTED_RESENDS]
		};
		plot->from_ns = rscope_min(plot->from_ns, series->first * series->width_ns);
		plot->to_ns = rscope_max(plot->to_ns, (series->last + 1) * series->width_ns);
	}
	qsort(drawing->hosts, drawing->host_count, sizeof(*drawing->hosts), worst_host_first);
}

int rscope_page_charts(const struct page *page)
{
	struct drawing drawing = { .plot = { .page = page, .from_ns = UINT64_MAX } };

	drawing.hosts = calloc(page->history->hosts.count + 1, sizeof(*drawing.hosts));
	if (!drawing.hosts)
		return -ENOMEM;
	gather_hosts(&drawing);
	fputs("<section id=time><h2>Over time</h2><div class=card>\n", page->out);
	for (const struct topic *topic = rscope_page_topics; topic->title; topic++)
		draw_topic(&drawing, topic);
	fputs("</div><p class=note>A numbered line is where that finding begins, and ◆ is an event. Nothing was measured where a curve breaks off or the plot is grey.",
	      page->out);
	if (drawing.host_count > 1)
		fputs(" Each host has its own curve.", page->out);
	if (drawing.host_count > MOST_HOSTS)
		rscope_html(page, " The %zu with the fewest resends are left out.",
			    drawing.host_count - MOST_HOSTS);
	if (page->snapshot->filtered)
		fputs(" The filter does not apply to ports' counters or to pause frames.",
		      page->out);
	if (page->history->is_incomplete)
		fputs(" <b>Memory ran out, so these plots lack some counts.</b>", page->out);
	fputs("</p></section>\n", page->out);
	free(drawing.hosts);
	return 0;
}
