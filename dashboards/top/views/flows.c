// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of flows, and of the local QPs that no flow shows. */
#include <errno.h>
#include <string.h>

#include "top/qps/match.h"
#include "top/qps/rows.h"
#include "top/scope.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "util/hash.h"

/* One or two rounds of resends are ordinary recovery. */
#define STUCK_ROUNDS 3

static const struct rscope_addr *host(const struct top_row *row, int end)
{
	const struct rscope_flow *flow = row->item;

	if (row->kind == TOP_OF_QPS)
		return top_qp_host(row->item, end);
	return end == TOP_SOURCE ? &flow->src : &flow->dst;
}

static struct top_cell host_words(const struct top_row *row, int end)
{
	return top_host_words(row, host(row, end), end);
}

static double qp_number(const struct top_row *row, int end)
{
	const struct rscope_local_qp *qp = row->item;
	const struct rscope_flow *flow = row->item;
	uint32_t qpn;

	if (row->kind == TOP_OF_QPS) {
		qpn = end == TOP_SOURCE ? qp->qpn : qp->remote_qpn;
		return qpn ? (double)qpn : TOP_NOT_MEASURED;
	}
	qpn = end == TOP_SOURCE ? flow->src_qpn : flow->dst_qpn;
	if (rscope_flow_has_ports(flow))
		return end == TOP_SOURCE ? flow->origin.src_port : flow->dst_port;
	if (qpn == RSCOPE_NO_QPN || rscope_addr_is_multicast(host(row, end)))
		return TOP_NOT_MEASURED;
	return qpn;
}

static struct top_cell qp_words(const struct top_row *row, int end)
{
	bool of_qp = row->kind == TOP_OF_QPS;
	double number = qp_number(row, end);

	if (isnan(number))
		return top_cell("%s",
				of_qp || rscope_addr_is_multicast(host(row, end)) ? "-" : "?");
	return top_cell("%s%u", !of_qp && rscope_flow_has_ports(row->item) ? ":" : "",
			(unsigned int)number);
}

static struct top_cell kind(const struct top_row *row, int unused)
{
	if (row->kind == TOP_OF_QPS)
		return top_words_or_dash(row->qps.worst->type);
	return top_cell("%s", rscope_flow_kind_text(row->item).s);
}

static struct top_cell device(const struct top_row *row, int unused)
{
	return top_words_or_dash(row->qps.worst ? row->qps.worst->device : "");
}

static double rtt(const struct top_row *row, int percentile)
{
	const struct rscope_flow *flow = row->item;
	uint64_t ns = percentile == 50 ? flow->recent.rtt_p50_ns : flow->recent.rtt_p99_ns;

	return ns ? (double)ns : TOP_NOT_MEASURED;
}

/* Whether a count of 0 would mean that it did not happen, rather than that it cannot be seen. */
static bool is_watched(const struct rscope_flow *flow, int counter)
{
	bool reliable = rscope_is_reliable(flow->origin.transport);
	bool connected = rscope_is_connected(flow->origin.transport);

	switch (counter) {
	case TOP_ALL_GAPS:
		return rscope_flow_has_ports(flow) || (connected && !flow->responses_only);
	case RSCOPE_RETRANSMITTED:
	case RSCOPE_TIMEOUTS:
		return flow->iwarp || (reliable && !flow->responses_only) ||
		       (counter == RSCOPE_RETRANSMITTED && rscope_flow_is_reliable_dgram(flow));
	case TOP_ALL_NAKS:
		return reliable && (flow->responses_only || flow->pairing != RSCOPE_UNPAIRED);
	case RSCOPE_CNPS:
		return (flow->origin.protocol == RSCOPE_ROCE_V2 ||
			flow->origin.protocol == RSCOPE_INFINIBAND) &&
		       (flow->responses_only || flow->pairing != RSCOPE_UNPAIRED);
	default:
		return true;
	}
}

static double count(const struct top_row *row, int counter)
{
	double number = top_count_number(row, counter);

	return number > 0 || is_watched(row->item, counter) ? number : TOP_NOT_MEASURED;
}

static struct top_cell dscp(const struct top_row *row, int unused)
{
	const __u64 *dscps = row->tally->dscps;
	uint64_t seen = dscps[RSCOPE_REQUEST_SIDE] | dscps[RSCOPE_RESPONSE_SIDE];

	return top_cell("%s", seen ? rscope_dscp_text(seen).s : "-");
}

static double field_number(const struct top_row *row, int index)
{
	const struct rscope_field *field = &rscope_flow_schema.fields[index];

	if (!rscope_field_is_known(field, row->item))
		return TOP_NOT_MEASURED;
	return (double)rscope_field_number(field, row->item);
}

static struct top_cell field_words(const struct top_row *row, int index)
{
	const struct rscope_field *field = &rscope_flow_schema.fields[index];

	if (field->type != RSCOPE_FIELD_INTERFACE)
		return top_words_or_dash(rscope_field_text(field, row->item));
	return top_cell("%s",
			rscope_interface_text(row->snapshot, rscope_field_get(field, row->item)).s);
}

/* These are made of several fields. A field that has a title is a column after them. */
static struct top_column columns[TOP_MAX_COLUMNS] = {
	TOP_MARK_COLUMN("X failed, stuck or stalled, ! loss or congestion, . retired or gone"),
	{ "SOURCE", "the requester; without packets, this host's address or port", TOP_ESSENTIAL,
	  .host = host, .words = host_words, .which = TOP_SOURCE },
	{ "SQP", "its QP, ? until paired; for iWARP, its :port", TOP_ESSENTIAL, .words = qp_words,
	  .number = qp_number, .width = 4, .which = TOP_SOURCE },
	{ "DESTINATION", "the responder, or a multicast group", TOP_ESSENTIAL, .host = host,
	  .words = host_words, .which = TOP_DESTINATION },
	{ "DQP", "its QP; for iWARP, its :port", TOP_ESSENTIAL, .words = qp_words,
	  .number = qp_number, .width = 4, .which = TOP_DESTINATION },
	{ "OWNER", "the command, or [kernel module], that has its QP on this host", TOP_ESSENTIAL,
	  .words = top_owner_words, .applies = top_row_has_owner },
	{ "PID", "its process ID", TOP_USEFUL, .number = top_pid_number, .format = top_integer,
	  .applies = top_row_has_owner },
	{ "KIND", "the transport", TOP_USEFUL, .words = kind },
	TOP_STATE_COLUMN("of its QP on this host; or failed, stalled, resumed or gone"),
	{ "OP", "the operation with the most bytes", TOP_USEFUL, .words = top_operation_words,
	  TOP_PACKETS_ONLY },
	{ "PKT/s", "packets a second, both ways", TOP_IMPORTANT,
	  TOP_QUANTITY(top_rate_number, TOP_PACKETS), TOP_PACKETS_ONLY },
	TOP_WORK_COLUMN("OP/s", "posts and receives a second", TOP_USEFUL, TOP_QUANTITY,
			TOP_WORK_RATE),
	{ "B/s", "payload bytes a second, both ways", TOP_ESSENTIAL,
	  TOP_QUANTITY(top_rate_number, TOP_BYTES) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "P50", "the median RTT of the latest interval with samples", TOP_ESSENTIAL,
	  TOP_DURATION(rtt, 50), TOP_PACKETS_ONLY },
	{ "P99", "the 99th percentile of the same", TOP_ESSENTIAL, TOP_DURATION(rtt, 99),
	  TOP_PACKETS_ONLY },
	{ "GAPS", "times that PSNs, or TCP bytes, were skipped", TOP_ESSENTIAL,
	  TOP_QUANTITY(count, TOP_ALL_GAPS), TOP_PACKETS_ONLY },
	{ "RESENT", "packets that were sent before", TOP_ESSENTIAL,
	  TOP_QUANTITY(count, RSCOPE_RETRANSMITTED), TOP_PACKETS_ONLY },
	TOP_WORK_COLUMN("OUT", "signalled requests that have not completed", TOP_IMPORTANT,
			TOP_QUANTITY, TOP_WORK_OUTSTANDING),
	TOP_WORK_COLUMN("WAIT", "how long the oldest of those has waited", TOP_IMPORTANT,
			TOP_DURATION, TOP_WORK_WAIT),
	TOP_WORK_COLUMN("LAT50", "the median time from a post to its completion's poll",
			TOP_IMPORTANT, TOP_DURATION, TOP_WORK_P50),
	TOP_WORK_COLUMN("LAT99", "the 99th percentile of the same", TOP_USEFUL, TOP_DURATION,
			TOP_WORK_P99),
	{ "NAKS", "sequence, RNR and fatal NAKs", TOP_IMPORTANT, TOP_QUANTITY(count, TOP_ALL_NAKS),
	  TOP_PACKETS_ONLY },
	{ "CE", "packets marked Congestion Experienced", TOP_USEFUL,
	  TOP_QUANTITY(count, RSCOPE_ECN_MARKED), TOP_PACKETS_ONLY },
	{ "CNPS", "congestion notifications", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_CNPS),
	  TOP_PACKETS_ONLY },
	{ "TMOUT", "timeouts: resends that nothing asked for", TOP_EXTRA,
	  TOP_QUANTITY(count, RSCOPE_TIMEOUTS), TOP_PACKETS_ONLY },
	{ "PKTS", "packets in all", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_FRAMES),
	  TOP_PACKETS_ONLY },
	{ "BYTES", "payload bytes in all", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_PAYLOAD_BYTES),
	  TOP_PACKETS_ONLY },
	{ "IDLE", "seconds since the last packet", TOP_EXTRA, TOP_QUANTITY(top_idle_number, 0),
	  TOP_PACKETS_ONLY },
	{ "DEVICE", "that has its QP", TOP_EXTRA, .words = device, .applies = top_row_has_state },
	{ "DSCP", "every value seen", TOP_EXTRA, .words = dscp, TOP_PACKETS_ONLY },
};

/* Some trouble, such as a slow peer, shows in no counter. A failure counts even when its finding
 * has ended. */
static int note_named_flows(const struct rscope_snapshot *snapshot, struct rscope_hash *named)
{
	rscope_list_for_each(finding, &snapshot->findings) {
		if (finding->ended_ns && finding->severity != RSCOPE_ERROR)
			continue;
		for (int flow = 0; flow < RSCOPE_FINDING_FLOWS && finding->flows[flow]; flow++) {
			struct rscope_key name = top_flow_name(finding->flows[flow]);
			enum rscope_severity *worst = rscope_hash_find_or_add(named, &name);

			if (!worst)
				return -ENOMEM;
			*worst = rscope_max(*worst, finding->severity);
		}
	}
	return 0;
}

static enum top_style style(const struct rscope_flow *flow, const struct rscope_hash *named)
{
	enum top_style counted = top_tally_style(&flow->tally);
	struct rscope_key name = top_flow_name(flow);
	const enum rscope_severity *worst = rscope_hash_find(named, &name);

	/* A flow that has failed is idle from then on, and so is soon retired. */
	if (counted == TOP_ERROR || flow->stuck.rounds >= STUCK_ROUNDS ||
	    (worst && *worst == RSCOPE_ERROR &&
	     (flow->retired || flow->stuck.rounds || flow->refused.naks)))
		return TOP_ERROR;
	if (flow->retired)
		return TOP_DIM;
	return counted == TOP_PLAIN && worst && *worst ? TOP_WARNING : counted;
}

static int add_flows(const struct rscope_snapshot *snapshot, struct top_rows *rows,
		     const struct rscope_hash *named, const struct top_matches *matches)
{
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct top_row *row = top_add_row(rows, flow, flow->serial);
		const struct rscope_local_qp *qp = top_qp_of_flow(matches, flow);
		/* A life of one packet has no length, and so no rate. */
		bool timed = !snapshot->ended || flow->tally.last_ns > flow->tally.first_ns;

		if (!row)
			return -ENOMEM;
		row->style = style(flow, named);
		row->tally = &flow->tally;
		row->troubles = top_tally_troubles(&flow->tally);
		row->owner = rscope_flow_owner(flow);
		row->packets_per_second =
			timed ? flow->recent.packets_per_second : TOP_NOT_MEASURED;
		row->bytes_per_second = timed ? flow->recent.bytes_per_second : TOP_NOT_MEASURED;
		if (qp)
			top_add_qp(row, snapshot, qp);
	}
	return 0;
}

/* Its birth tells it from an earlier QP that had its number. */
static uint64_t identify(const struct rscope_local_qp *qp)
{
	uint64_t digest = rscope_digest(0, qp->device, strlen(qp->device));

	digest = rscope_digest(digest, &qp->qpn, sizeof(qp->qpn));
	digest = rscope_digest(digest, &qp->owner.pid, sizeof(qp->owner.pid));
	return rscope_digest(digest, &qp->times.created_ns, sizeof(qp->times.created_ns));
}

static int add_qps(const struct rscope_snapshot *snapshot, struct top_rows *rows,
		   const struct top_matches *matches)
{
	rscope_list_for_each(qp, &snapshot->host.qps) {
		struct top_row *row;

		if (!top_qp_needs_row(matches, qp))
			continue;
		row = top_add_qp_row(rows, qp, identify(qp));
		if (!row)
			return -ENOMEM;
		row->owner = &qp->owner;
		top_add_qp(row, snapshot, qp);
	}
	return 0;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	struct top_matches matches;
	struct rscope_hash named;
	int status;

	rscope_hash_init(&named, sizeof(enum rscope_severity));
	status = top_matches_find(&matches, snapshot) ?: note_named_flows(snapshot, &named);
	status = status ?: add_flows(snapshot, rows, &named, &matches);
	status = status ?: add_qps(snapshot, rows, &matches);
	top_matches_free(&matches);
	rscope_hash_clear(&named);
	return status;
}

#define QP_ADVICE \
	"No QP is known. Each gets a row here, with its peer if top runs as root or beside the agent, and its rates if its program runs under 'rdmascope trace'. "
#define HARDWARE_ADVICE \
	"A hardware RDMA NIC bypasses the kernel, so hooks on its own interface never see its traffic. Watch a switch's mirror port instead, or pipe a sniffer in: tcpdump -i mlx5_0 -s 256 -U -w - | rdmascope top -r -"
#define SOFTWARE_ADVICE \
	"The packets of a software device (rxe, siw) can be seen by hooks, which need privileges: run as root."

static const char *why_no_packets(const struct rscope_host *host)
{
	size_t software = 0;

	for (size_t i = 0; i < host->ports.count; i++)
		software += host->ports.items[i].software;
	if (!host->ports.count)
		return "No packets can be seen, and this host has no RDMA ports. Name a mirror port with -i, or a capture with -r.";
	if (!software)
		return QP_ADVICE "Counters are in Ports (7). " HARDWARE_ADVICE;
	if (software == host->ports.count)
		return QP_ADVICE "Counters are in Ports (7). " SOFTWARE_ADVICE;
	return QP_ADVICE "Counters are in Ports (7). " SOFTWARE_ADVICE " " HARDWARE_ADVICE;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (snapshot->counters_only && !snapshot->filtered)
		return why_no_packets(&snapshot->host);
	if (snapshot->filtered)
		return "No flow passes the filters on the command line.";
	if (snapshot->retired_flows)
		return "No flows now. Those that went idle were retired, and still count in Peers.";
	if (snapshot->live)
		return "No RDMA flows yet. " HARDWARE_ADVICE;
	return snapshot->ended ? "The capture has no RDMA flows."
			       : "No RDMA flows in the capture so far.";
}

static void footnote(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	if (snapshot->omitted_flows)
		top_wrap(pen, TOP_WARNING, "The agent left out %s. The totals include them.",
			 rscope_count_text(snapshot->omitted_flows, "flow").s);
	top_write_qp_notes(pen, snapshot);
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_local_qp *qp = row->qps.worst;

	if (row->kind == TOP_OF_PACKETS) {
		top_write_flow(pen, row);
		if (!qp)
			return;
		top_section(pen, "Local QP");
		top_write_qp(pen, row->snapshot, qp);
	} else {
		top_wrap(pen, TOP_STRONG, "%s qp %u", top_qp_host_words(qp, TOP_SOURCE).s, qp->qpn);
		if (rscope_peer_is_known(&qp->peer) || qp->remote_qpn)
			top_wrap(pen, TOP_STRONG, " -> %s%s",
				 rscope_peer_is_known(&qp->peer) ? rscope_qp_peer_text(&qp->peer).s
								 : "?",
				 qp->remote_qpn ? top_cell(" qp %u", qp->remote_qpn).s : "");
		top_wrap(pen, TOP_PLAIN, "  %s on %s", qp->type, qp->device);
		top_write_owner(pen, &qp->owner);
	}
	top_write_qp_detail(pen, row->snapshot, qp);
	if (row->kind == TOP_OF_QPS)
		top_write_trend(pen, row);
}

struct top_view top_flows_view = {
	.name = "Flows",
	.columns = columns,
	.sorted_by = "B/s",
	.has_trends = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.urgency = top_qps_urgency,
	.footnote = footnote,
};

static __attribute__((constructor)) void add_columns_of_fields(void)
{
	int *count = &top_flows_view.column_count;

	while (columns[*count].title)
		++*count;
	rscope_for_each_field(field, &rscope_flow_schema) {
		struct top_column column = { field->title, field->help, TOP_EXTRA,
					     .which = field - rscope_flow_schema.fields,
					     TOP_PACKETS_ONLY };

		if (field->type == RSCOPE_FIELD_NUMBER) {
			column.number = field_number;
			column.format = top_integer;
		} else {
			column.words = field_words;
		}
		if (field->title && *count < TOP_MAX_COLUMNS)
			columns[(*count)++] = column;
	}
}
