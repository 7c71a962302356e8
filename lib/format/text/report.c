// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The report for a person: what is wrong first, then the flows, then the rest. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "findings/all_clear.h"
#include "format/text/report.h"
#include "model/finding.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/port_signs.h"
#include "model/verbs/shown.h"

#define SHORT_FINDING_FLOWS 3

/* Fewer than this can be taken in at a glance. */
#define MANY_FINDINGS 5
#define MOST_KINDS 64

static void write_heading(const struct report *report)
{
	const struct rscope_snapshot *snapshot = report->snapshot;
	struct rscope_qp_counts qps = rscope_count_qps(&snapshot->host);
	bool only_qps =
		!snapshot->host.ports.count &&
		(qps.all || snapshot->host.failed_verbs.count || *snapshot->host.work_missing);

	if (snapshot->counters_only && only_qps)
		fprintf(report->out, "%s: %s", snapshot->source,
			rscope_count_text(qps.all, "QP").s);
	else if (snapshot->counters_only && qps.all)
		fprintf(report->out, "%s: counters of %s, no packets, and %s", snapshot->source,
			rscope_count_text(snapshot->host.ports.count, "port").s,
			rscope_count_text(qps.all, "QP").s);
	else if (snapshot->counters_only)
		fprintf(report->out, "%s: counters of %s, and no packets", snapshot->source,
			rscope_count_text(snapshot->host.ports.count, "port").s);
	else
		fprintf(report->out, "%s: %s in %s", snapshot->source,
			rscope_count_text(snapshot->totals.counts[RSCOPE_FRAMES], "RDMA packet").s,
			rscope_count_text(snapshot->flows.count, "flow").s);
	if (snapshot->omitted_flows && !snapshot->filtered)
		fprintf(report->out, " and %s or more that the agent summed",
			rscope_count_text(snapshot->omitted_flows, "other").s);
	if (!snapshot->counters_only && qps.all)
		fprintf(report->out, ", and %s", rscope_count_text(qps.all, "QP").s);
	if (snapshot->filtered)
		fprintf(report->out, " that pass the filter");
	if (has_several_hosts(report))
		fprintf(report->out, ", on %zu hosts", snapshot->chronicle.hosts.count);
	if (snapshot->start_ns)
		fprintf(report->out, ", over %s from %.19sZ",
			rscope_duration_text(rscope_elapsed(snapshot->start_ns, snapshot->now_ns))
				.s,
			rscope_time_text(rscope_wall_time(snapshot, snapshot->start_ns)).s);
	fputs("\n\n", report->out);
}

static void explain_emptiness(const struct report *report)
{
	const struct rscope_snapshot *snapshot = report->snapshot;

	if (snapshot->omitted_flows && (snapshot->filtered || snapshot->summed.count))
		wrap(report->out, 0,
		     "The agent listed no such flow in that time, but it summed healthy ones.");
	else if (snapshot->filtered)
		wrap(report->out, 0, "No flow passes the filter.");
	else if (snapshot->recorded)
		wrap(report->out, 0, "The agent saw no RDMA packets in that time.");
	else if (snapshot->live)
		wrap(report->out, 0,
		     "No RDMA traffic passed the hooks. A hardware RDMA NIC bypasses the kernel, so its own interface shows none. Watch a switch's mirror port instead (--promiscuous), or pipe in a sniffer: 'tcpdump -i mlx5_0 -s 256 -w - | rdmascope read -'.");
	else if (!rscope_is_mostly_unknown(&snapshot->survey))
		wrap(report->out, 0,
		     "None of the %s read is RoCE, InfiniBand or iWARP. A hardware RDMA NIC's traffic is not on its Ethernet interface: capture on a mirror port, or on the RDMA device. For iWARP connections that were already open, give --iwarp-port.",
		     rscope_count_text(snapshot->frames_read, "frame").s);
}

struct rscope_text rscope_time_of_day(const struct rscope_snapshot *snapshot, uint64_t ns)
{
	struct rscope_text start = rscope_time_text(rscope_wall_time(snapshot, snapshot->start_ns));
	struct rscope_text moment = rscope_time_text(rscope_wall_time(snapshot, ns)), text;
	int date = (int)strlen("2026-01-31T"),
	    skipped = strncmp(start.s, moment.s, date) ? 0 : date;

	snprintf(text.s, sizeof(text.s), "%.*s", date - skipped + (int)strlen("14:05:00.123"),
		 moment.s + skipped);
	return text;
}

static void end_with_owner(FILE *out, const struct rscope_flow *flow)
{
	if (flow->owner)
		fprintf(out, "  %s", rscope_owner_text(flow->owner).s);
	if (flow->ends.host)
		fprintf(out, "%s on %s", flow->owner ? "" : " ", flow->ends.host);
	end_with_peer(out, &flow->ends);
}

static void write_suspects(FILE *out, const struct rscope_named_qps *suspects)
{
	for (size_t i = 0; i < rscope_named_count(suspects); i++)
		fprintf(out, "    only a suspect: %s\n", rscope_qp_text(&suspects->first[i]).s);
	if (suspects->count > RSCOPE_FINDING_QPS)
		fprintf(out, "    and %zu more\n", suspects->count - RSCOPE_FINDING_QPS);
}

static void write_all_clear(const struct report *report)
{
	struct rscope_all_clear clear = rscope_all_clear(report->snapshot);

	if (clear.is_empty)
		return;
	wrap(report->out, 0, "%s", clear.text);
	fputc('\n', report->out);
}

static void write_finding(const struct report *report, const struct rscope_finding *finding)
{
	size_t named = rscope_min(finding->flow_count,
				  report->everything ? RSCOPE_FINDING_FLOWS : SHORT_FINDING_FLOWS);
	const struct rscope_snapshot *snapshot = report->snapshot;
	struct rscope_subject subject = rscope_finding_subject(finding);
	FILE *out = report->out;

	fprintf(out, "%s: %s%s%s, from %s", rscope_severity_name(finding->severity), finding->id,
		*subject.s ? ", " : "", subject.s,
		rscope_time_of_day(snapshot, finding->began_ns).s);
	if (finding->ended_ns)
		fprintf(out, " to %s UTC\n", rscope_time_of_day(snapshot, finding->ended_ns).s);
	else if (snapshot->recorded)
		fputs(" UTC\n", out);
	else
		fprintf(out, " UTC (%s in)\n",
			rscope_duration_text(rscope_elapsed(snapshot->start_ns, finding->began_ns))
				.s);
	wrap(out, 2, "%s", finding->evidence);
	for (size_t i = 0; i < named; i++) {
		fprintf(out, "    %s -> %s", rscope_flow_src_text(finding->flows[i]).s,
			rscope_flow_dst_text(finding->flows[i]).s);
		end_with_owner(out, finding->flows[i]);
	}
	if (named < finding->flow_count)
		fprintf(out, "    and %s\n",
			rscope_count_text(finding->flow_count - named, "more flow").s);
	write_suspects(out, &finding->suspects);
	wrap(out, 2, "Next: %s", finding->advice);
	fputc('\n', out);
}

/* The findings are worst first, and so are their kinds. */
static void count_kinds(const struct report *report)
{
	struct paragraph list = { report->out, 2, 0 };
	struct {
		const struct rscope_finding *first;
		size_t count;
	} kinds[MOST_KINDS] = { 0 };

	rscope_list_for_each(finding, &report->snapshot->findings) {
		size_t i = 0;

		while (i < MOST_KINDS - 1 && kinds[i].first &&
		       (kinds[i].first->severity != finding->severity ||
			strcmp(kinds[i].first->id, finding->id) != 0))
			i++;
		kinds[i].first = kinds[i].first ?: finding;
		kinds[i].count++;
	}
	fprintf(report->out, "%zu findings:\n", report->snapshot->findings.count);
	for (size_t i = 0; i < MOST_KINDS && kinds[i].first; i++)
		add_item(&list, "%zu %s (%s)", kinds[i].count, kinds[i].first->id,
			 rscope_severity_name(kinds[i].first->severity));
	fputs("\n\n", report->out);
}

void rscope_report_findings(const struct report *report)
{
	const struct rscope_finding *written[SHORT_LIST];
	size_t count = report->snapshot->findings.count, shown = 0;

	if (count >= MANY_FINDINGS)
		count_kinds(report);
	rscope_list_for_each(finding, &report->snapshot->findings) {
		size_t alike = 0;

		if (!report->everything) {
			for (size_t i = 0; i < shown && has_several_hosts(report); i++)
				alike += !strcmp(written[i]->id, finding->id);
			if (shown == SHORT_LIST || alike == SHORT_ALIKE)
				continue;
			written[shown] = finding;
		}
		write_finding(report, finding);
		shown++;
	}
	note_cut(report, count, shown);
	if (shown < count)
		fputc('\n', report->out);
	if (!count)
		write_all_clear(report);
}

static uint64_t naks(const struct rscope_flow *flow)
{
	return rscope_flow_count(flow, RSCOPE_NAKS_SEQUENCE) +
	       rscope_flow_count(flow, RSCOPE_NAKS_RNR) +
	       rscope_flow_count(flow, RSCOPE_NAKS_FATAL);
}

static int most_troubled_first(const void *left, const void *right)
{
	const struct rscope_flow *a = *(const struct rscope_flow *const *)left;
	const struct rscope_flow *b = *(const struct rscope_flow *const *)right;

	return rscope_compare(naks(b) + rscope_flow_count(b, RSCOPE_RETRANSMITTED),
			      naks(a) + rscope_flow_count(a, RSCOPE_RETRANSMITTED)) ?:
	       rscope_compare(rscope_flow_count(b, RSCOPE_FRAMES),
			      rscope_flow_count(a, RSCOPE_FRAMES)) ?:
	       rscope_compare(a->serial, b->serial);
}

static struct rscope_text quantile_text(const struct rscope_slim_histogram *rtt, double fraction)
{
	return rtt->samples ? rscope_duration_text(rscope_slim_quantile(rtt, fraction))
			    : (struct rscope_text){ "-" };
}

static struct rscope_text sequence_count_text(const struct rscope_flow *flow, uint64_t count)
{
	struct rscope_text text = { "-" };

	if (!rscope_is_sampled(&flow->tally))
		snprintf(text.s, sizeof(text.s), "%" PRIu64, count);
	return text;
}

static void write_flow(FILE *out, const struct rscope_flow *flow, int src_width, int dst_width)
{
	const __u64 *counts = flow->tally.counts;

	fprintf(out, "%-*s  %-*s  %-6s %8llu %8s %8s %8s %5s %6s %5" PRIu64, src_width,
		rscope_flow_src_text(flow).s, dst_width, rscope_flow_dst_text(flow).s,
		flow->responses_only ? "reply" : rscope_flow_kind_text(flow).s,
		counts[RSCOPE_FRAMES], rscope_bytes_text((double)counts[RSCOPE_PAYLOAD_BYTES]).s,
		quantile_text(&flow->rtt, 0.5).s, quantile_text(&flow->rtt, 0.99).s,
		sequence_count_text(flow, rscope_all_gaps(&flow->tally)).s,
		sequence_count_text(flow, counts[RSCOPE_RETRANSMITTED]).s, naks(flow));
	end_with_owner(out, flow);
	if (counts[RSCOPE_MESSAGES])
		fprintf(out, "    %s; %s\n",
			rscope_count_text(counts[RSCOPE_MESSAGES], "message").s,
			rscope_count_text(counts[RSCOPE_MSN_GAPS], "MSN gap").s);
	if (flow->iwarp && flow->iwarp->read_rtt.samples)
		fprintf(out, "%*s %8s %8s\n", src_width + dst_width + 28,
			"Read request to response:", quantile_text(&flow->iwarp->read_rtt, 0.5).s,
			quantile_text(&flow->iwarp->read_rtt, 0.99).s);
}

static void write_flow_notes(FILE *out, const struct rscope_flow *const *flows, size_t count)
{
	unsigned int vantages = 0;
	bool unpaired = false;

	for (size_t i = 0; i < count; i++) {
		vantages |= (flows[i]->rtt.samples > 0) << flows[i]->vantage;
		unpaired |= flows[i]->responses_only;
	}
	for (int vantage = 0; vantage <= RSCOPE_AT_RESPONDER; vantage++) {
		static const char *const which[] = { "for some flows", "from this host",
						     "between other hosts", "to this host" };

		if (vantages == 1U << vantage)
			wrap(out, 0, "RTT is %s.", rscope_vantage_meaning(vantage));
		else if (vantages >> vantage & 1)
			wrap(out, 0, "RTT %s is %s.", which[vantage],
			     rscope_vantage_meaning(vantage));
	}
	if (unpaired)
		wrap(out, 0,
		     "A reply row has responses or CNPs that could not be matched to their requests for certain.");
}

static int write_flows(const struct report *report)
{
	size_t count = report->snapshot->flows.count, shown = shown_of(report, count, SHORT_FLOWS);
	size_t src_width = strlen("SOURCE"), dst_width = strlen("DESTINATION");
	const struct rscope_flow **flows;

	if (!count)
		return 0;
	flows = calloc(count, sizeof(struct rscope_flow *));
	if (!flows)
		return -ENOMEM;
	memcpy(flows, report->snapshot->flows.items, count * sizeof(struct rscope_flow *));
	if (shown < count)
		qsort(flows, count, sizeof(struct rscope_flow *), most_troubled_first);
	for (size_t i = 0; i < shown; i++) {
		src_width = rscope_max(src_width, strlen(rscope_flow_src_text(flows[i]).s));
		dst_width = rscope_max(dst_width, strlen(rscope_flow_dst_text(flows[i]).s));
	}
	fprintf(report->out, "%-*s  %-*s  %-6s %8s %8s %8s %8s %5s %6s %5s\n", (int)src_width,
		"SOURCE", (int)dst_width, "DESTINATION", "KIND", "PACKETS", "DATA", "RTT P50",
		"RTT P99", "GAPS", "RESENT", "NAKS");
	for (size_t i = 0; i < shown; i++)
		write_flow(report->out, flows[i], (int)src_width, (int)dst_width);
	note_cut(report, count, shown);
	write_flow_notes(report->out, flows, shown);
	fputc('\n', report->out);
	free(flows);
	return 0;
}

static void write_member(const struct report *report, const struct rscope_member *member)
{
	fprintf(report->out, "  member %s", rscope_addr_text(&member->host).s);
	if (member->copies_known)
		fprintf(report->out, " on %s got %" PRIu64,
			rscope_interface_text(report->snapshot, member->interface).s,
			member->copies);
	if (member->stalled)
		fprintf(report->out, ", but none of the last %" PRIu64, member->missed);
	fputs(member->joined ? "\n" : " (has left)\n", report->out);
}

static void write_group(const struct report *report, const struct rscope_group *group)
{
	size_t senders = shown_of(report, group->senders.count, SHORT_LIST);
	size_t members = shown_of(report, group->members.count, SHORT_LIST);

	fprintf(report->out, "Group %s: %s in", rscope_addr_text(&group->address).s,
		rscope_count_text(group->packets_in, "packet").s);
	if (group->copies_known && group->packets_in)
		fprintf(report->out, ", %" PRIu64 " out, fan-out %.2f\n", group->copies_out,
			(double)group->copies_out / (double)group->packets_in);
	else
		fputs("; no copies seen leaving, so no fan-out\n", report->out);
	for (size_t i = 0; i < senders; i++)
		fprintf(report->out, "  sender %s\n", rscope_addr_text(&group->senders.items[i]).s);
	note_cut(report, group->senders.count, senders);
	for (size_t i = 0; i < members; i++)
		write_member(report, &group->members.items[i]);
	note_cut(report, group->members.count, members);
}

static void write_groups(const struct report *report)
{
	size_t count = report->snapshot->groups.count, shown = shown_of(report, count, SHORT_LIST);

	for (size_t i = 0; i < shown; i++)
		write_group(report, &report->snapshot->groups.items[i]);
	note_cut(report, count, shown);
	if (count)
		fputc('\n', report->out);
}

static void write_pauses(const struct report *report)
{
	size_t count = report->snapshot->pauses.count, shown = shown_of(report, count, SHORT_LIST);

	if (!count)
		return;
	fprintf(report->out, "%-17s  %8s %8s %8s\n", "PAUSE FROM", "PRIORITY", "FRAMES", "STOPS");
	for (size_t i = 0; i < shown; i++) {
		const struct rscope_pause *pause = &report->snapshot->pauses.items[i];

		fprintf(report->out, "%-17s  %8s %8llu %8llu\n", rscope_mac_text(pause->sender).s,
			rscope_priority_name(pause->priority), pause->counts.frames,
			pause->counts.stops);
	}
	note_cut(report, count, shown);
	fputc('\n', report->out);
}

static void write_port(const struct report *report, const struct rscope_port *port)
{
	struct paragraph list = { report->out, 2, 0 };

	fprintf(report->out, "Port %s (%s%s%s, %s), counted in this time\n",
		rscope_port_text(port).s, port->driver, *port->netdev ? " on " : "", port->netdev,
		port->state);
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		if (port->counters[i].gained)
			add_item(&list, "%s %" PRIu64, rscope_port_metrics[i].label,
				 port->counters[i].gained);
	rscope_list_for_each(other, &port->others)
		if (other->reading.gained && other->meaning != RSCOPE_PORT_HARMLESS)
			add_item(&list, "%s %" PRIu64, other->name, other->reading.gained);
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			if (port->pause[priority][way].frames.gained)
				add_item(&list, "pauses %s on priority %s %" PRIu64,
					 rscope_pause_way_name(way), rscope_priority_name(priority),
					 port->pause[priority][way].frames.gained);
	fputs(list.column ? "\n" : "  nothing\n", report->out);
}

static void write_host(const struct report *report)
{
	const struct rscope_host *host = &report->snapshot->host;
	size_t ports = shown_of(report, host->ports.count, SHORT_LIST);
	/* Several hosts' events are in the timeline. */
	size_t all_events = has_several_hosts(report) ? 0 : host->events.count;
	size_t events = shown_of(report, all_events, SHORT_LIST);

	for (size_t i = 0; i < ports; i++)
		write_port(report, &host->ports.items[i]);
	note_cut(report, host->ports.count, ports);
	for (size_t i = 0; i < events; i++)
		fprintf(report->out, "%s UTC, %s: %s\n",
			rscope_time_of_day(report->snapshot, host->events.items[i].ns).s,
			host->events.items[i].port.s, host->events.items[i].text);
	note_cut(report, all_events, events);
	if (ports || events)
		fputc('\n', report->out);
}

static void write_totals(const struct report *report)
{
	const struct rscope_tally *totals = &report->snapshot->totals;
	struct paragraph list = { report->out, 2, 0 };

	fputs("Totals\n", report->out);
	for (int i = 0; i < RSCOPE_COUNTERS; i++)
		if (totals->counts[i] && i != RSCOPE_PAYLOAD_BYTES)
			add_item(&list, "%s %llu", rscope_metrics[i].label, totals->counts[i]);
	if (report->snapshot->capture_drops)
		add_item(&list, "dropped by the capturing tool %" PRIu64,
			 report->snapshot->capture_drops);
	fputc('\n', report->out);
	list.column = 0;
	for (int i = 0; i < RSCOPE_OPERATIONS; i++) {
		const struct rscope_volume *volume = &totals->operations[i];

		if (volume->bytes)
			add_item(&list, "%s %llu (%s)", rscope_operation_name(i), volume->packets,
				 rscope_bytes_text((double)volume->bytes).s);
		else if (volume->packets)
			add_item(&list, "%s %llu", rscope_operation_name(i), volume->packets);
	}
	if (list.column)
		fputc('\n', report->out);
}

int rscope_write_report(FILE *out, const struct rscope_snapshot *snapshot, bool everything)
{
	struct report report = { out, snapshot, everything };
	int err;

	if (snapshot->probing.probes.count) {
		rscope_report_probes(&report);
		return 0;
	}
	write_heading(&report);
	rscope_report_timeline(&report);
	rscope_report_findings(&report);
	rscope_report_segments(&report);
	err = write_flows(&report) ?: rscope_report_qps(&report);
	write_groups(&report);
	write_pauses(&report);
	write_host(&report);
	if (snapshot->control.present)
		rscope_report_control(&report);
	if (snapshot->totals.counts[RSCOPE_FRAMES])
		write_totals(&report);
	else if (!snapshot->counters_only)
		explain_emptiness(&report);
	return err;
}
