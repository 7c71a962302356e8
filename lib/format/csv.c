// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* CSV (RFC 4180). Columns are a promise: new ones go at the end. What was not measured is empty. */
#include <inttypes.h>
#include <string.h>

#include "format/format.h"
#include "model/finding.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/throttle.h"

/* A row is about one thing, and has the parts that suit it. */
struct row {
	const struct rscope_snapshot *snapshot;
	const char *kind;
	const char *src;
	const char *dst;
	const char *port_name;
	const struct rscope_owner *owner;
	const struct rscope_flow *flow;
	const struct rscope_port *port;
	const struct rscope_finding *finding;
	const struct rscope_control *pool;
	const struct rscope_throttle *throttle;
	const struct rscope_summed *summed;
};

/*
 * Control's columns, as runs of figures or of the pool's counters. Only the last run may grow:
 * anything else that is new takes a run of its own, at the end.
 */
static const struct run {
	enum {
		FIGURES,
		BUDGET,
		COUNTERS,
		GROUPING,
		SUMMED
	} of;
	int first;
	int last;
	const char *prefix; /* for figures whose names a flow's columns have */
} runs[] = {
	{ FIGURES, RSCOPE_FIGURE_RATE, RSCOPE_FIGURE_EXCESS, "" },
	{ BUDGET, 0, 0, "" },
	{ COUNTERS, RSCOPE_GRANTS_ISSUED, RSCOPE_WRITES_REFUSED, "" },
	{ FIGURES, RSCOPE_FIGURE_SLOTS, RSCOPE_FIGURE_REFUSED, "" },
	{ GROUPING, 0, 0, "" },
	{ FIGURES, RSCOPE_FIGURE_MEMBERS, RSCOPE_FIGURE_COPIES, "group_" },
	{ FIGURES, RSCOPE_FIGURE_LAG, RSCOPE_FIGURE_RNR_NAKS, "member_" },
	{ SUMMED, 0, 0, "" },
};

/* A spreadsheet would run a cell that starts like a formula. */
static void text(FILE *out, const char *value)
{
	fputc(',', out);
	if (!value || !*value)
		return;
	fputs(strchr("=+-@", *value) ? "\"'" : "\"", out);
	for (; *value; value++) {
		if (*value == '"')
			fputc('"', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

static void number(FILE *out, bool known, uint64_t value)
{
	fputc(',', out);
	if (known)
		fprintf(out, "%" PRIu64, value);
}

static void moment(FILE *out, const struct rscope_snapshot *snapshot, uint64_t ns)
{
	text(out, ns ? rscope_time_text(rscope_wall_time(snapshot, ns)).s : NULL);
}

static void write_run_names(FILE *out, const struct run *run)
{
	for (int i = run->first; i <= run->last; i++) {
		if (run->of == FIGURES)
			fprintf(out, ",%s%s", run->prefix, rscope_throttle_metrics[i].name);
		else if (run->of == COUNTERS)
			fprintf(out, ",%s", rscope_control_metrics[i].name);
		else if (run->of == SUMMED)
			fputs(",summed_flows", out);
		else if (run->of == GROUPING)
			fputs(",group,group_qpn,group_id,fan_out,holds_back", out);
		else
			fputs(",full_budget_bytes,budget_bytes,llc_misses", out);
	}
}

int rscope_write_csv_header(FILE *out)
{
	fputs("time,kind,src,dst,port,pid,command,job,pod,", out);
	fputs("protocol,src_qpn,dst_qpn,src_port,dst_port,rtt_p50_ns,rtt_p99_ns", out);
	for (int i = 0; i < RSCOPE_FLOW_COUNTERS; i++)
		if (rscope_metrics[i].headline)
			fprintf(out, ",%s", rscope_metrics[i].name);
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		fprintf(out, ",port_%s", rscope_port_metrics[i].name);
	fputs(",finding,severity,began,ended,evidence,actuator,state,reason", out);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(runs); i++)
		write_run_names(out, &runs[i]);
	fputc('\n', out);
	return 0;
}

static void write_summed_cell(FILE *out, const struct rscope_summed *sum, int counter)
{
	if (counter == RSCOPE_FRAMES)
		number(out, true, sum->packets);
	else if (counter == RSCOPE_PAYLOAD_BYTES)
		number(out, true, sum->bytes);
	else if (counter == RSCOPE_ECN_MARKED)
		number(out, true, sum->ecn_marked);
	else
		number(out, counter == RSCOPE_CNPS, sum->cnps);
}

static void write_flow_cells(FILE *out, const struct rscope_flow *given,
			     const struct rscope_throttle *throttle,
			     const struct rscope_summed *sum)
{
	static const struct rscope_flow none = { .src_qpn = RSCOPE_NO_QPN,
						 .dst_qpn = RSCOPE_NO_QPN };
	const struct rscope_flow *flow = given ?: &none;

	text(out, given ? rscope_protocol_name(flow->origin.protocol) : NULL);
	number(out, flow->src_qpn != RSCOPE_NO_QPN, flow->src_qpn);
	if (throttle)
		number(out, throttle->qpn, throttle->qpn);
	else
		number(out, flow->dst_qpn != RSCOPE_NO_QPN, flow->dst_qpn);
	number(out, flow->origin.src_port, flow->origin.src_port);
	number(out, flow->dst_port, flow->dst_port);
	number(out, flow->recent.rtt_p50_ns, flow->recent.rtt_p50_ns);
	number(out, flow->recent.rtt_p99_ns, flow->recent.rtt_p99_ns);
	for (int i = 0; i < RSCOPE_FLOW_COUNTERS; i++)
		if (rscope_metrics[i].headline && sum)
			write_summed_cell(out, sum, i);
		else if (rscope_metrics[i].headline)
			number(out, given && rscope_is_measured(&flow->tally, i),
			       flow->tally.counts[i]);
}

static void write_grouping_cells(FILE *out, const struct rscope_throttle *given)
{
	static const struct rscope_replicated no_group;
	static const struct rscope_throttle none;
	const struct rscope_throttle *row = given ?: &none;
	const struct rscope_replicated *group =
		row->kind == RSCOPE_THROTTLE_GROUP ? row->item : &no_group;

	text(out, row->group ? rscope_addr_text(row->group).s : NULL);
	number(out, row->group, row->group_qpn);
	number(out, group->id, group->id);
	fputc(',', out);
	if (group->packets)
		fprintf(out, "%.3f", rscope_copies_per_packet(group));
	number(out, row->kind == RSCOPE_THROTTLE_MEMBER, row->holds_back);
}

static void write_run_cells(FILE *out, const struct run *run, const struct row *row,
			    const struct rscope_control *pool)
{
	for (int i = run->first; i <= run->last; i++) {
		if (run->of == FIGURES && row->throttle) {
			number(out, rscope_throttle_has(row->throttle->kind, i),
			       rscope_throttle_get(row->throttle, i));
		} else if (run->of == FIGURES) {
			number(out, row->pool && i == RSCOPE_FIGURE_BACKLOG, pool->backlog);
		} else if (run->of == COUNTERS) {
			number(out, row->pool, pool->counts[i]);
		} else if (run->of == SUMMED) {
			number(out, row->summed, row->summed ? row->summed->flows : 0);
		} else if (run->of == GROUPING) {
			write_grouping_cells(out, row->throttle);
		} else {
			number(out, row->pool, pool->full_budget);
			number(out, row->pool, pool->budget);
			number(out, row->pool && !*pool->llc_missing, pool->llc_misses);
		}
	}
}

static void write_control_cells(FILE *out, const struct row *row)
{
	static const struct rscope_control none;
	const struct rscope_control *pool = row->pool ?: &none;

	if (row->throttle) {
		text(out, rscope_actuator_name(row->throttle->actuator));
		text(out, row->throttle->state);
		text(out, row->throttle->not_met ?: row->throttle->cause);
	} else {
		text(out, NULL);
		text(out, pool->dry_run ? "dry run" : NULL);
		text(out, pool->llc_missing);
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(runs); i++)
		write_run_cells(out, &runs[i], row, pool);
}

static void write_row(FILE *out, const struct row *row)
{
	static const struct rscope_finding no_finding;
	static const struct rscope_owner nobody;
	const struct rscope_finding *finding = row->finding ?: &no_finding;
	const struct rscope_owner *owner = row->owner ?: &nobody;
	const struct rscope_snapshot *snapshot = row->snapshot;

	fprintf(out, "%s,%s", rscope_time_text(rscope_wall_time(snapshot, snapshot->now_ns)).s,
		row->kind);
	text(out, row->src);
	text(out, row->dst);
	text(out, row->port_name);
	number(out, owner->pid, owner->pid);
	text(out, owner->command);
	text(out, row->summed ? row->summed->job : owner->job);
	text(out, owner->pod);
	write_flow_cells(out, row->flow, row->throttle, row->summed);
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		number(out, row->port && rscope_has_total(&row->port->counters[i]),
		       row->port ? row->port->counters[i].total : 0);
	text(out, finding->id);
	text(out, row->finding ? rscope_severity_name(finding->severity) : NULL);
	moment(out, snapshot, finding->began_ns);
	moment(out, snapshot, finding->ended_ns);
	text(out, finding->evidence);
	write_control_cells(out, row);
	fputc('\n', out);
}

static void write_control_rows(FILE *out, const struct rscope_snapshot *snapshot)
{
	const struct rscope_control *control = &snapshot->control;

	write_row(out, &(struct row){ snapshot, "control", .pool = control });
	for (size_t i = 0; i < rscope_throttle_count(control); i++) {
		struct rscope_throttle throttle = rscope_throttle_at(control, i);

		write_row(out, &(struct row){ snapshot, rscope_throttle_kind_name(throttle.kind),
					      .src = throttle.src ? rscope_addr_text(throttle.src).s
								  : NULL,
					      .dst = rscope_addr_text(throttle.dst).s,
					      .owner = throttle.owner, .throttle = &throttle });
	}
}

int rscope_write_csv(FILE *out, const struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		write_row(out,
			  &(struct row){ snapshot, "flow", .src = rscope_addr_text(&flow->src).s,
					 .dst = rscope_addr_text(&flow->dst).s,
					 .owner = rscope_flow_owner(flow), .flow = flow });
	}
	rscope_list_for_each(sum, &snapshot->summed) {
		bool is_peer = !rscope_addr_is_unspecified(&sum->dst);
		struct rscope_text src = rscope_addr_text(&sum->src),
				   dst = rscope_addr_text(&sum->dst);

		write_row(out, &(struct row){ snapshot, "summed", .src = is_peer ? src.s : NULL,
					      .dst = is_peer ? dst.s : NULL, .summed = sum });
	}
	for (size_t i = 0; i < snapshot->host.ports.count; i++) {
		const struct rscope_port *port = &snapshot->host.ports.items[i];

		write_row(out,
			  &(struct row){ snapshot, "port", .port_name = rscope_port_text(port).s,
					 .port = port });
	}
	for (size_t i = 0; i < snapshot->findings.count; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];

		write_row(out, &(struct row){ snapshot, "finding", .src = finding->src.s,
					      .dst = finding->dst.s, .port_name = finding->port.s,
					      .owner = rscope_finding_owner(finding),
					      .finding = finding });
	}
	if (snapshot->control.present)
		write_control_rows(out, snapshot);
	return 0;
}
