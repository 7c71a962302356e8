// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The report's part on captures from several points. */
#include <inttypes.h>
#include <math.h>

#include "format/text/report.h"

#define SHORT_LOSSES 8

static void write_clock(FILE *out, const struct rscope_point *point)
{
	fprintf(out, "  %s", point->name);
	if (point->files > 1)
		fprintf(out, " and %s", rscope_count_text(point->files - 1, "more file").s);
	if (isnan(point->offset_ns))
		fputs(": shares no packet, so its clock is not known", out);
	else if (point->offset_ns == 0)
		fputs(": its clock is the report's", out);
	else
		fprintf(out, ": its clock is %s %s",
			rscope_duration_text((uint64_t)fabs(point->offset_ns)).s,
			point->offset_ns > 0 ? "ahead" : "behind");
	if (!isnan(point->drift_ppm))
		fprintf(out, ", and %s about %.3g ppm", point->drift_ppm > 0 ? "gains" : "loses",
			fabs(point->drift_ppm));
	fputc('\n', out);
}

static void write_losses(const struct report *report, const struct rscope_path_segment *segment)
{
	size_t shown = shown_of(report, segment->losses.count, SHORT_LOSSES);
	struct paragraph list = { report->out, 4, 0 };

	wrap(report->out, 2, "%s", rscope_loss_words(segment).s);
	for (size_t i = 0; i < shown; i++) {
		const struct rscope_lost_packet *lost = &segment->losses.items[i];

		add_item(&list, "%s %u at %.15s", lost->qpn ? "PSN" : "sequence", lost->psn,
			 rscope_time_text(rscope_wall_time(report->snapshot, lost->ns)).s +
				 strlen("2026-01-31T"));
	}
	if (shown < segment->lost)
		add_item(&list, "and %" PRIu64 " more", segment->lost - shown);
	fputc('\n', report->out);
}

static void write_segment(const struct report *report, const struct rscope_path_segment *segment)
{
	struct paragraph list = { report->out, 2, 0 };

	wrap(report->out, 0, "%s -> %s, from %s to %s", rscope_addr_text(&segment->src).s,
	     rscope_addr_text(&segment->dst).s, segment->from, segment->to);
	add_item(&list, "sent %" PRIu64 ", arrived %" PRIu64 ", lost %" PRIu64, segment->sent,
		 segment->arrived, segment->lost);
	if (segment->undecided)
		add_item(&list, "lost by either the network or the capture %" PRIu64,
			 segment->undecided);
	if (segment->capture_missed)
		add_item(&list, "missed only by a capture %" PRIu64, segment->capture_missed);
	if (segment->reordered)
		add_item(&list, "reordered %" PRIu64, segment->reordered);
	if (segment->delay_known)
		add_item(&list, "delay %s (%s to %s)",
			 rscope_duration_text(segment->delay_mean_ns).s,
			 rscope_duration_text(segment->delay_min_ns).s,
			 rscope_duration_text(segment->delay_max_ns).s);
	if (segment->ecn_marked)
		add_item(&list, "marked as congested %" PRIu64, segment->ecn_marked);
	if (segment->ecn_cleared)
		add_item(&list, "congestion marks removed %" PRIu64, segment->ecn_cleared);
	if (segment->dscp_changed)
		add_item(&list, "DSCP rewritten in %" PRIu64 " (%u to %u)", segment->dscp_changed,
			 segment->dscp_from, segment->dscp_to);
	fputc('\n', report->out);
	if (segment->lost)
		write_losses(report, segment);
}

void rscope_report_segments(const struct report *report)
{
	const struct rscope_path *path = &report->snapshot->path;
	size_t shown = shown_of(report, path->segments.count, SHORT_LIST), written = 0;

	if (!shown)
		return;
	fputs("Capture points\n", report->out);
	rscope_list_for_each(point, &path->points)
		write_clock(report->out, point);
	wrap(report->out, 0,
	     "Clocks and delays assume that the quickest packet each way took equally long. \"Here\" is the point nearest the requester.");
	fputc('\n', report->out);
	for (int lossless = 0; lossless < 2; lossless++)
		rscope_list_for_each(segment, &path->segments)
			if ((segment->lost == 0) == lossless && written++ < shown)
				write_segment(report, segment);
	note_cut(report, path->segments.count, shown);
	fputc('\n', report->out);
}
