// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rate control's section of the report for a person. */
#include <inttypes.h>

#include "format/text/groups.h"
#include "format/text/report.h"
#include "model/metrics.h"
#include "model/throttle.h"

#define ROW "%-7s  %-*s  %8s  %-5s  %9s  %8s  %9s"

/* A row goes in the table whose first figure it has. */
static const struct table {
	const char *titles[3];
	int figures[3];
} tables[] = {
	{ { "RATE", "BACKLOG", "THROTTLED" },
	  { RSCOPE_FIGURE_RATE, RSCOPE_FIGURE_BACKLOG, RSCOPE_FIGURE_THROTTLED } },
	{ { "SLOTS", "RESOLVED", "REFUSED" },
	  { RSCOPE_FIGURE_SLOTS, RSCOPE_FIGURE_RESOLVED, RSCOPE_FIGURE_REFUSED } },
};

static void write_pool(FILE *out, const struct rscope_control *control)
{
	struct paragraph list = { out, 2, 0 };

	fprintf(out, "Rate control%s\n", control->dry_run ? ", as a dry run" : "");
	add_item(&list, "budget %s of %s", rscope_bytes_text((double)control->budget).s,
		 rscope_bytes_text((double)control->full_budget).s);
	add_item(&list, "backlog %s", rscope_bytes_text((double)control->backlog).s);
	if (!*control->llc_missing)
		add_item(&list, "LLC misses %" PRIu64, control->llc_misses);
	add_item(&list, "channel %s", control->channel ? "on" : "off");
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		if (control->counts[i])
			add_item(&list, "%s %" PRIu64, rscope_control_metrics[i].label,
				 control->counts[i]);
	fputc('\n', out);
	if (*control->llc_missing)
		wrap(out, 2, "On credits alone: %s", control->llc_missing);
}

static void write_throttle(FILE *out, const struct table *table,
			   const struct rscope_throttle *throttle, int peer_width)
{
	fprintf(out, ROW, rscope_throttle_kind_name(throttle->kind), peer_width,
		rscope_addr_text(rscope_throttle_peer(throttle)).s,
		rscope_throttle_qp_text(throttle).s, rscope_throttle_actuator_text(throttle),
		rscope_throttle_text(throttle, table->figures[0]).s,
		rscope_throttle_text(throttle, table->figures[1]).s,
		rscope_throttle_text(throttle, table->figures[2]).s);
	if (throttle->owner && rscope_owner_is_known(throttle->owner))
		fprintf(out, "  %s", rscope_owner_text(throttle->owner).s);
	fputc('\n', out);
	if (throttle->not_met)
		wrap(out, 2, "Not met: %s", throttle->not_met);
	if (throttle->let_go)
		wrap(out, 2, "Let go: %s", RSCOPE_WHY_LET_GO);
}

static void write_table(const struct report *report, const struct table *table)
{
	const struct rscope_control *control = &report->snapshot->control;
	size_t all = rscope_throttle_count(control), count = 0, shown;
	size_t peer_width = strlen("PEER");
	struct rscope_throttle throttle;

	for (size_t i = 0; i < all; i++) {
		throttle = rscope_throttle_at(control, i);
		if (!rscope_throttle_has(throttle.kind, table->figures[0]))
			continue;
		count++;
		if (shown_of(report, count, SHORT_FLOWS) == count)
			peer_width = rscope_max(
				peer_width,
				strlen(rscope_addr_text(rscope_throttle_peer(&throttle)).s));
	}
	if (!count)
		return;
	shown = shown_of(report, count, SHORT_FLOWS);
	fprintf(report->out, ROW "\n", "KIND", (int)peer_width, "PEER", "QP", "BY",
		table->titles[0], table->titles[1], table->titles[2]);
	for (size_t i = 0, written = 0; written < shown; i++) {
		throttle = rscope_throttle_at(control, i);
		if (!rscope_throttle_has(throttle.kind, table->figures[0]))
			continue;
		write_throttle(report->out, table, &throttle, (int)peer_width);
		written++;
	}
	note_cut(report, count, shown);
}

static void write_groups(const struct report *report)
{
	const struct rscope_control *control = &report->snapshot->control;
	size_t shown = shown_of(report, control->groups.count, SHORT_LIST);

	rscope_write_group_tables(report->out, control, shown);
	note_cut(report, control->groups.count, shown);
}

void rscope_report_control(const struct report *report)
{
	write_pool(report->out, &report->snapshot->control);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(tables); i++)
		write_table(report, &tables[i]);
	write_groups(report);
	fputc('\n', report->out);
}
