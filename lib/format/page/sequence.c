// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* PSN against time around a finding, as tcptrace draws a TCP connection. */
#include <math.h>

#include "format/page/plot.h"

#define MOST_MARKS_OF_A_KIND 2000
#define MOST_LABELS 5

/* A close-up has few enough marks to tell each from the next. */
#define CLOSE_UP_BEFORE 30
#define CLOSE_UP_MARKS 90

/* In the order of drawing, so that what matters lies on top. */
static const struct kind {
	enum rscope_mark_kind kind;
	const char *class;
	const char *name;
} kinds[] = {
	{ RSCOPE_MARK_ACK, "ack", "ACKs" },
	{ RSCOPE_MARK_REQUEST, "request", "requests" },
	{ RSCOPE_MARK_RESPONSE, "response", "responses with data" },
	{ RSCOPE_MARK_RESEND, "resend", "resends" },
	{ RSCOPE_MARK_SEQUENCE_NAK, "nak", "sequence NAKs" },
	{ RSCOPE_MARK_RNR_NAK, "rnr", "RNR NAKs" },
	{ RSCOPE_MARK_FATAL_NAK, "fatal", "fatal NAKs" },
};

struct drawing {
	struct plot plot; /* its values count from @least */
	const struct rscope_excerpt *excerpt;
	uint64_t least;
	uint64_t most;
	size_t counts[RSCOPE_MARK_KINDS];
};

static void measure(struct drawing *drawing)
{
	struct plot *plot = &drawing->plot;
	uint64_t margin_ns;

	plot->from_ns = drawing->least = UINT64_MAX;
	rscope_list_for_each(mark, &drawing->excerpt->marks) {
		uint64_t wall_ns = rscope_wall_time(plot->page->snapshot, mark->ns);

		plot->from_ns = rscope_min(plot->from_ns, wall_ns);
		plot->to_ns = rscope_max(plot->to_ns, wall_ns);
		drawing->least = rscope_min(drawing->least, mark->sequence);
		drawing->most = rscope_max(drawing->most, mark->sequence);
		drawing->counts[mark->kind]++;
	}
	margin_ns = (plot->to_ns - plot->from_ns) / 50 + 1000;
	plot->from_ns = rscope_elapsed(margin_ns, plot->from_ns);
	plot->to_ns += margin_ns;
	plot->bottom = -0.5 - (double)(drawing->most - drawing->least) / 25;
	plot->top = (double)(drawing->most - drawing->least) - plot->bottom;
}

/* As they are on the wire, where they wrap. */
static void label_sequences(const struct drawing *drawing)
{
	uint64_t mask = drawing->excerpt->counts_bytes ? UINT32_MAX : RSCOPE_24_BITS;
	uint64_t span = drawing->most - drawing->least;
	uint64_t step = (uint64_t)rscope_round_step(fmax(1, (double)span / MOST_LABELS));
	struct rscope_text text;

	for (uint64_t at = (step - (drawing->least & mask) % step) % step; at <= span; at += step) {
		snprintf(text.s, sizeof(text.s), "%" PRIu64, (drawing->least + at) & mask);
		rscope_plot_label(&drawing->plot, (double)at, text.s);
	}
}

/* ACKs are a staircase, and all else is dots. */
static void draw_kind(const struct drawing *drawing, const struct kind *kind)
{
	const struct plot *plot = &drawing->plot;
	size_t stride = (drawing->counts[kind->kind] - 1) / MOST_MARKS_OF_A_KIND + 1, seen = 0;

	rscope_html(plot->page, "<path class=\"mark %s\" d=\"", kind->class);
	rscope_list_for_each(mark, &drawing->excerpt->marks) {
		int x, y;

		if (mark->kind != kind->kind || seen++ % stride)
			continue;
		x = rscope_plot_x(plot, rscope_wall_time(plot->page->snapshot, mark->ns));
		y = rscope_plot_y(plot, (double)(mark->sequence - drawing->least));
		if (kind->kind == RSCOPE_MARK_ACK && seen > 1)
			fprintf(plot->page->out, "H%dV%d", x, y);
		else
			fprintf(plot->page->out, "M%d %dh.01", x, y);
	}
	if (kind->kind == RSCOPE_MARK_ACK)
		fprintf(plot->page->out, "H%d", PLOT_WIDTH);
	fputs("\"/>", plot->page->out);
}

static void draw(const struct page *page, const struct rscope_excerpt *excerpt,
		 const struct rscope_finding *finding, const char *title)
{
	struct drawing drawing = { .plot.page = page, .excerpt = excerpt };

	measure(&drawing);
	rscope_html(
		page,
		"<figure class=sequence><figcaption><b>%s</b> <small>%s → %s</small><span class=keys>",
		title, excerpt->src.s, excerpt->dst.s);
	for (const struct kind *kind = kinds; kind < kinds + RSCOPE_ARRAY_SIZE(kinds); kind++)
		if (drawing.counts[kind->kind])
			rscope_html(page, "<span class=\"key %s\">%s: %zu%s</span> ", kind->class,
				    kind->name, drawing.counts[kind->kind],
				    drawing.counts[kind->kind] > MOST_MARKS_OF_A_KIND
					    ? ", thinned out"
					    : "");
	fputs("</span></figcaption>", page->out);
	rscope_plot_begin(&drawing.plot,
			  drawing.most - drawing.least > MOST_LABELS ? "tall" : "low");
	label_sequences(&drawing);
	rscope_plot_flag(&drawing.plot, rscope_wall_time(page->snapshot, finding->began_ns),
			 "event", "▼", "the finding begins");
	rscope_plot_canvas(&drawing.plot, title);
	for (const struct kind *kind = kinds; kind < kinds + RSCOPE_ARRAY_SIZE(kinds); kind++)
		if (drawing.counts[kind->kind])
			draw_kind(&drawing, kind);
	rscope_plot_end(&drawing.plot);
	fputs("</figure>\n", page->out);
}

void rscope_page_sequence(const struct page *page, const struct rscope_excerpt *excerpt,
			  const struct rscope_finding *finding)
{
	struct rscope_excerpt close_up = *excerpt;
	size_t count = excerpt->marks.count, start = 0;

	fputs("<div class=sequences>", page->out);
	draw(page, excerpt, finding,
	     excerpt->counts_bytes ? "TCP sequence against time" : "PSN against time");
	if (count > 2 * (size_t)CLOSE_UP_MARKS) {
		while (start < count && excerpt->marks.items[start].ns < finding->began_ns)
			start++;
		close_up.marks.items +=
			rscope_min(rscope_elapsed(CLOSE_UP_BEFORE, start), count - CLOSE_UP_MARKS);
		close_up.marks.count = CLOSE_UP_MARKS;
		draw(page, &close_up, finding, "Close up");
	}
	fputs("</div>\n", page->out);
}
