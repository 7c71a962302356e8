// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The flows, the QPs and the ports, with the troubled ones first. */
#include <errno.h>
#include <string.h>

#include "format/page/html.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/port_signs.h"
#include "model/verbs/shown.h"

#define LISTED_FLOWS 50

static int worst_flow_first(const void *left, const void *right)
{
	const struct rscope_flow *a = *(const struct rscope_flow *const *)left;
	const struct rscope_flow *b = *(const struct rscope_flow *const *)right;

	return rscope_flow_failed(b) - rscope_flow_failed(a) ?:
	       rscope_compare(rscope_flow_mishaps(b), rscope_flow_mishaps(a)) ?:
	       rscope_compare(rscope_flow_count(b, RSCOPE_PAYLOAD_BYTES),
			      rscope_flow_count(a, RSCOPE_PAYLOAD_BYTES)) ?:
	       rscope_compare(a->serial, b->serial);
}

static void write_owner(const struct page *page, const struct rscope_owner *owner,
			const struct rscope_ends *ends)
{
	rscope_html(page, "<td>%s%s%s", rscope_owner_text(owner).s, ends->host ? " on " : "",
		    ends->host ?: "");
}

static void write_flow(const struct page *page, const struct rscope_flow *flow, bool has_owners)
{
	const struct rscope_slim_histogram *rtt = &flow->rtt;

	rscope_html(page, "<tr><td>%s<td>%s<td>%s", rscope_flow_src_text(flow).s,
		    rscope_flow_dst_text(flow).s,
		    flow->responses_only ? "reply" : rscope_flow_kind_text(flow).s);
	if (rscope_flow_failed(flow))
		fputs(" <span class=failed>×</span>", page->out);
	rscope_page_count(page, rscope_flow_count(flow, RSCOPE_FRAMES), false);
	rscope_html(page, "<td class=n>%s",
		    rscope_bytes_text((double)rscope_flow_count(flow, RSCOPE_PAYLOAD_BYTES)).s);
	rscope_page_duration(page, rtt->samples ? rscope_slim_quantile(rtt, 0.5) : 0);
	rscope_page_duration(page, rtt->samples ? rscope_slim_quantile(rtt, 0.99) : 0);
	if (rscope_is_sampled(&flow->tally)) {
		fputs("<td class=n>–<td class=n>–", page->out);
	} else {
		rscope_page_count(page, rscope_all_gaps(&flow->tally), true);
		rscope_page_count(page, rscope_flow_count(flow, RSCOPE_RETRANSMITTED), true);
	}
	rscope_page_count(page, rscope_flow_naks(flow), true);
	if (has_owners)
		write_owner(page, rscope_flow_owner(flow), &flow->ends);
	fputc('\n', page->out);
}

#define FLOW_COLUMNS "Source|Destination|Kind|>Packets|>Data|>RTT p50|>RTT p99|>Gaps|>Resent|>NAKs"

int rscope_page_flows(const struct page *page)
{
	size_t count = page->snapshot->flows.count, shown = rscope_min(count, LISTED_FLOWS);
	const struct rscope_flow **flows;
	unsigned int vantages = 0;
	bool has_owners = false;

	if (!count)
		return 0;
	flows = calloc(count, sizeof(struct rscope_flow *));
	if (!flows)
		return -ENOMEM;
	memcpy(flows, page->snapshot->flows.items, count * sizeof(struct rscope_flow *));
	qsort(flows, count, sizeof(struct rscope_flow *), worst_flow_first);
	for (size_t i = 0; i < shown; i++) {
		has_owners |= flows[i]->owner || flows[i]->ends.host;
		vantages |= (flows[i]->rtt.samples > 0) << flows[i]->vantage;
	}
	fputs("<section><h2>Flows <small>the troubled ones first</small></h2>\n", page->out);
	rscope_page_begin_table(page, "flows", has_owners ? FLOW_COLUMNS "|Owner" : FLOW_COLUMNS);
	for (size_t i = 0; i < shown; i++)
		write_flow(page, flows[i], has_owners);
	rscope_page_end_table(page, count, shown);
	for (int vantage = 0; vantage <= RSCOPE_AT_RESPONDER; vantage++)
		if (vantages >> vantage & 1)
			rscope_html(page, "<p class=note>RTT%s is %s.</p>",
				    vantages == 1U << vantage ? "" : " for some flows",
				    rscope_vantage_meaning(vantage));
	fputs("</section>\n", page->out);
	free(flows);
	return 0;
}

static void write_qp(const struct page *page, const struct rscope_local_qp *qp)
{
	const struct rscope_work *work = &qp->work;

	fputs("<tr>", page->out);
	write_owner(page, &qp->owner, &qp->ends);
	rscope_html(page, "<td>%s<td class=n>%u<td>%s", qp->device, qp->qpn,
		    qp->ends.peer_host ?: rscope_qp_peer_text(&qp->peer).s);
	if (qp->remote_qpn)
		rscope_html(page, " qp %u", qp->remote_qpn);
	rscope_html(page, "<td class=\"%s\">%s", rscope_qp_is_troubled(qp) ? "bad" : "",
		    rscope_qp_condition_text(qp));
	if (work->known) {
		rscope_html(page, "<td class=n>%s",
			    rscope_bytes_text((double)rscope_work_bytes(&work->counts)).s);
		rscope_page_count(page, work->outstanding, false);
	} else {
		fputs("<td class=n>–<td class=n>–", page->out);
	}
	rscope_page_duration(page, work->latency_p50_ns);
	rscope_page_duration(page, work->latency_p99_ns);
	rscope_html(page, "<td>%s %s", work->error.ns ? rscope_status_name(work->error.status) : "",
		    rscope_fatal_event_name(qp->fatal_event) ?: "");
	if (work->stall.since_ns)
		rscope_html(page, " waited for %s",
			    rscope_duration_text(
				    rscope_elapsed(work->stall.since_ns, work->stall.until_ns))
				    .s);
	fputc('\n', page->out);
}

int rscope_page_qps(const struct page *page)
{
	struct rscope_host chosen = page->snapshot->host;
	struct rscope_qp_counts counts = rscope_count_qps(&chosen);
	struct rscope_qp_bounds bounds = { .in_all = SIZE_MAX };
	size_t shown = 0;
	int err;

	if (!counts.all)
		return 0;
	for (int rank = 0; rank < RSCOPE_QP_RANKS; rank++)
		bounds.of_rank[rank] = SIZE_MAX;
	err = rscope_choose_qps(&chosen, &bounds);
	fputs("<section><h2>QPs <small>the troubled ones first</small></h2>\n", page->out);
	rscope_page_begin_table(
		page, "qps",
		"Owner|Device|>QP|Peer|State|>Data|>Outstanding|>Latency p50|>Latency p99|Trouble");
	rscope_list_for_each(qp, &chosen.qps)
		if (!rscope_qp_is_management(qp) && shown++ < PAGE_ROWS)
			write_qp(page, qp);
	rscope_page_end_table(page, counts.all, PAGE_ROWS);
	if (chosen.omitted_qps)
		rscope_html(page, "<p class=note>Left out for room: at least %s.</p>",
			    rscope_count_text(chosen.omitted_qps, "more QP").s);
	if (counts.traced)
		fputs("<p class=note>Latency is from a post to the poll that found its completion, for a sample. It includes queueing, and is not an RTT.</p>",
		      page->out);
	fputs("</section>\n", page->out);
	free(chosen.qps.items);
	return err;
}

static void write_gained(const struct page *page, const char *name,
			 const struct rscope_reading *reading, size_t *written)
{
	if (reading->gained && *written < PAGE_ROWS)
		rscope_html(page, "%s%s %" PRIu64, (*written)++ ? ", " : "", name, reading->gained);
}

static void write_port(const struct page *page, const struct rscope_port *port)
{
	size_t written = 0;

	rscope_html(page, "<tr><td>%s<td>%s<td>%s<td>%s<td class=prose>", rscope_port_text(port).s,
		    port->driver, port->netdev, port->state);
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		write_gained(page, rscope_port_metrics[i].label, &port->counters[i], &written);
	rscope_list_for_each(other, &port->others)
		if (other->meaning != RSCOPE_PORT_HARMLESS)
			write_gained(page, other->name, &other->reading, &written);
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			struct rscope_text name;

			snprintf(name.s, sizeof(name.s), "pauses %s on priority %s",
				 rscope_pause_way_name(way), rscope_priority_name(priority));
			write_gained(page, name.s, &port->pause[priority][way].frames, &written);
		}
	if (!written)
		fputs(rscope_port_has_counters(port) ? "nothing" : "it has no counters", page->out);
	fputc('\n', page->out);
}

void rscope_page_ports(const struct page *page)
{
	const struct rscope_host *host = &page->snapshot->host;

	if (!host->ports.count)
		return;
	fputs("<section><h2>Ports</h2>\n", page->out);
	rscope_page_begin_table(page, "ports", "Port|Driver|Interface|State|Counted in this time");
	for (size_t i = 0; i < rscope_min(host->ports.count, PAGE_ROWS); i++)
		write_port(page, &host->ports.items[i]);
	rscope_page_end_table(page, host->ports.count, PAGE_ROWS);
	fputs("</section>\n", page->out);
}
