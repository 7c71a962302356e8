// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What captures at several points show of the path between them. */
#include <math.h>
#include <string.h>

#include "format/page/html.h"

#define LISTED_PSNS 8
#define WORDED_SEGMENTS 10

static void write_losses(const struct page *page, const struct rscope_path_segment *segment)
{
	size_t shown = rscope_min(segment->losses.count, LISTED_PSNS);

	rscope_html(page, "<p class=\"card clear warning\"><b>%s</b><br><small>",
		    rscope_loss_words(segment).s);
	for (size_t i = 0; i < shown; i++) {
		const struct rscope_lost_packet *lost = &segment->losses.items[i];

		rscope_html(page, "%s%s %u at %.15s", i ? ", " : "", lost->qpn ? "PSN" : "sequence",
			    lost->psn,
			    rscope_time_text(rscope_wall_time(page->snapshot, lost->ns)).s +
				    strlen("2026-01-31T"));
	}
	if (shown < segment->lost)
		rscope_html(page, ", and %" PRIu64 " more", segment->lost - shown);
	fputs("</small></p>\n", page->out);
}

static void write_remark(const struct page *page, uint64_t count, const char *what)
{
	if (count)
		rscope_html(page, "%" PRIu64 " %s. ", count, what);
}

static void write_segment(const struct page *page, const struct rscope_path_segment *segment)
{
	rscope_html(page, "<tr><td>%s → %s<td>%s<br>→ %s", rscope_addr_text(&segment->src).s,
		    rscope_addr_text(&segment->dst).s, segment->from, segment->to);
	rscope_page_count(page, segment->sent, false);
	rscope_page_count(page, segment->arrived, false);
	rscope_page_count(page, segment->lost, true);
	rscope_page_duration(page, segment->delay_known ? segment->delay_mean_ns : 0);
	fputs("<td class=prose>", page->out);
	write_remark(page, segment->undecided, "lost by either the network or the capture");
	write_remark(page, segment->capture_missed, "missed only by a capture");
	write_remark(page, segment->reordered, "reordered");
	write_remark(page, segment->ecn_marked, "marked as congested");
	write_remark(page, segment->ecn_cleared, "had their congestion marks removed");
	if (segment->dscp_changed)
		rscope_html(page, "%" PRIu64 " had their DSCP rewritten (%u to %u).",
			    segment->dscp_changed, segment->dscp_from, segment->dscp_to);
	fputc('\n', page->out);
}

static void write_clocks(const struct page *page)
{
	size_t written = 0;

	fputs("<p class=note>Clocks and delays assume that the quickest packet each way took equally long.",
	      page->out);
	rscope_list_for_each(point, &page->snapshot->path.points) {
		if (point->offset_ns == 0 || written++ >= PAGE_ROWS)
			continue;
		if (isnan(point->offset_ns))
			rscope_html(page, " The clock of %s is not known.", point->name);
		else
			rscope_html(page, " The clock of %s is %s %s.", point->name,
				    rscope_duration_text((uint64_t)fabs(point->offset_ns)).s,
				    point->offset_ns > 0 ? "ahead" : "behind");
	}
	fputs("</p>\n", page->out);
}

void rscope_page_segments(const struct page *page)
{
	const struct rscope_path *path = &page->snapshot->path;
	size_t worded = 0, written = 0;

	if (!path->segments.count)
		return;
	fputs("<section id=path><h2>Between the capture points</h2>\n", page->out);
	rscope_list_for_each(segment, &path->segments)
		if (segment->lost && worded++ < WORDED_SEGMENTS)
			write_losses(page, segment);
	rscope_page_begin_table(page, "segments",
				"Packets|Points|>Sent|>Arrived|>Lost|>Mean delay|Also");
	for (int lossless = 0; lossless < 2; lossless++)
		rscope_list_for_each(segment, &path->segments)
			if ((segment->lost == 0) == lossless && written++ < PAGE_ROWS)
				write_segment(page, segment);
	rscope_page_end_table(page, path->segments.count, PAGE_ROWS);
	write_clocks(page);
	fputs("</section>\n", page->out);
}
