// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of findings. */
#include <errno.h>
#include <string.h>

#include "findings/all_clear.h"
#include "model/finding.h"
#include "top/cells.h"
#include "top/scope.h"
#include "top/views/detail.h"

enum field {
	SEVERITY,
	NAME,
	SUBJECT,
	BEGAN,
	ENDED,
	EVIDENCE,
	FLOWS
};

static bool has_ended(const struct top_row *row)
{
	const struct rscope_finding *finding = row->item;

	return finding->ended_ns;
}

static struct top_cell words(const struct top_row *row, int field)
{
	const struct rscope_finding *finding = row->item;

	switch (field) {
	case SEVERITY:
		return top_cell("%s", rscope_severity_name(finding->severity));
	case NAME:
		return top_cell("%s", finding->id);
	case SUBJECT:
		return top_words_or_dash(rscope_finding_subject(finding).s);
	case EVIDENCE:
		return top_cell("%s", finding->evidence);
	case ENDED:
		return top_cell("%s", top_time_of_day(row->snapshot, finding->ended_ns).s);
	default:
		return top_cell("%s", top_time_of_day(row->snapshot, finding->began_ns).s);
	}
}

static double number(const struct top_row *row, int field)
{
	const struct rscope_finding *finding = row->item;

	/* The least of what lasts comes before the worst of what is over. */
	if (field == SEVERITY)
		return finding->severity + (finding->ended_ns ? 0 : RSCOPE_ERROR + 1);
	if (field == ENDED)
		return finding->ended_ns ? (double)finding->ended_ns : TOP_NOT_MEASURED;
	if (field == BEGAN)
		return finding->began_ns ? (double)finding->began_ns : TOP_NOT_MEASURED;
	return finding->flow_count ? (double)finding->flow_count : TOP_NOT_MEASURED;
}

static const struct top_column columns[] = {
	{ "SEVERITY", "error, warning or info", TOP_ESSENTIAL, .words = words, .number = number,
	  .which = SEVERITY },
	{ "FINDING", "what is wrong", TOP_ESSENTIAL, .words = words, .which = NAME },
	{ "WHERE", "a port, or requester -> responder, with * for several", TOP_ESSENTIAL,
	  .words = words, .which = SUBJECT, .fills = true },
	{ "OWNER", "of its first flow or QP that has one", TOP_IMPORTANT, .words = top_owner_words,
	  .applies = top_row_has_owner },
	{ "FLOWS", "how many flows it is about", TOP_USEFUL, TOP_QUANTITY(number, FLOWS) },
	{ "BEGAN", "the local time of its first sign", TOP_IMPORTANT, .words = words,
	  .number = number, .which = BEGAN },
	{ "ENDED", "when the agent found it to be over", TOP_ESSENTIAL, .words = words,
	  .number = number, .which = ENDED, .applies = has_ended },
	{ "EVIDENCE", "what was seen", TOP_EXTRA, .words = words, .which = EVIDENCE,
	  .fills = true },
};

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < snapshot->findings.count; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];
		struct top_cell name =
			top_cell("%s %s", finding->id, rscope_finding_subject(finding).s);
		uint64_t identity = rscope_digest(0, name.s, strlen(name.s));
		struct top_row *row;

		/* One kind of finding can be made twice about the same hosts, or about none. */
		identity = rscope_digest(identity, &finding->began_ns, sizeof(finding->began_ns));
		row = top_add_row(rows, finding, identity);
		if (!row)
			return -ENOMEM;
		row->style = finding->ended_ns ? TOP_DIM : top_severity_style(finding->severity);
		row->owner = rscope_finding_owner(finding);
	}
	return 0;
}

static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	const struct rscope_finding *worst = top_worst_finding(snapshot);

	return worst ? top_severity_style(worst->severity) : TOP_PLAIN;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	/* It must outlast the call, and only one view is drawn at a time. */
	static struct rscope_all_clear clear;

	clear = rscope_all_clear(snapshot);
	return clear.is_empty ? "There is no RDMA traffic to judge." : clear.text;
}

static void write_owner(struct top_pen *pen, const struct rscope_owner *owner)
{
	if (rscope_owner_is_known(owner))
		top_item(pen, TOP_STRONG, "%s", rscope_owner_text(owner).s);
}

static void write_flows(struct top_pen *pen, const struct rscope_finding *finding)
{
	size_t named = 0;

	for (; named < RSCOPE_FINDING_FLOWS && finding->flows[named]; named++) {
		const struct rscope_flow *flow = finding->flows[named];

		top_section(pen, named ? "" : "Flows");
		top_item(pen, TOP_PLAIN, "%s -> %s", rscope_flow_src_text(flow).s,
			 rscope_flow_dst_text(flow).s);
		write_owner(pen, rscope_flow_owner(flow));
	}
	if (named && finding->flow_count > named)
		top_item(pen, TOP_DIM, "and %zu more", finding->flow_count - named);
}

static void write_qps(struct top_pen *pen, const struct top_row *row, const char *label,
		      const struct rscope_named_qps *qps)
{
	for (size_t i = 0; i < rscope_named_count(qps); i++) {
		top_section(pen, i ? "" : label);
		top_write_qp(pen, row->snapshot, &qps->first[i]);
		write_owner(pen, &qps->first[i].owner);
	}
	if (qps->count > RSCOPE_FINDING_QPS)
		top_item(pen, TOP_DIM, "and %zu more", qps->count - RSCOPE_FINDING_QPS);
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_finding *finding = row->item;

	top_wrap(pen, row->style, "%s: %s", rscope_severity_name(finding->severity), finding->id);
	top_wrap(pen, TOP_STRONG, "  %s", rscope_finding_subject(finding).s);
	if (finding->ended_ns)
		top_wrap(pen, TOP_PLAIN, "  ended at %s", words(row, ENDED).s);
	top_section(pen, "Evidence");
	top_wrap(pen, TOP_PLAIN, "%s", finding->evidence);
	top_section(pen, "Advice");
	top_wrap(pen, TOP_PLAIN, "%s", finding->advice);
	write_qps(pen, row, "QPs", &finding->qps);
	write_qps(pen, row, "Suspects", &finding->suspects);
	write_flows(pen, finding);
}

const struct top_view top_findings_view = {
	.name = "Findings",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "SEVERITY",
	.opens_with_detail = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.scope_of = top_scope_of_finding,
	.urgency = urgency,
};
