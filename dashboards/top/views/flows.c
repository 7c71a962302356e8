// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of flows. */
#include <errno.h>

#include "top/cells.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "util/hash.h"

/* One or two rounds of resends are ordinary recovery. */
#define STUCK_ROUNDS 3

static const struct rscope_addr *host(const struct top_row *row, int end)
{
	const struct rscope_flow *flow = row->item;

	return end == TOP_SOURCE ? &flow->src : &flow->dst;
}

static double qp_number(const struct top_row *row, int end)
{
	const struct rscope_flow *flow = row->item;
	uint32_t qpn = end == TOP_SOURCE ? flow->src_qpn : flow->dst_qpn;

	if (rscope_flow_has_ports(flow))
		return end == TOP_SOURCE ? flow->origin.src_port : flow->dst_port;
	if (qpn == RSCOPE_NO_QPN || rscope_addr_is_multicast(host(row, end)))
		return TOP_NOT_MEASURED;
	return qpn;
}

static struct top_cell qp_words(const struct top_row *row, int end)
{
	const struct rscope_flow *flow = row->item;
	double number = qp_number(row, end);

	if (isnan(number))
		return top_cell("%s", rscope_addr_is_multicast(host(row, end)) ? "-" : "?");
	return top_cell("%s%u", rscope_flow_has_ports(flow) ? ":" : "", (unsigned int)number);
}

static struct top_cell kind(const struct top_row *row, int unused)
{
	return top_cell("%s", rscope_flow_kind_text(row->item).s);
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
		return flow->iwarp || (reliable && !flow->responses_only);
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
	TOP_MARK_COLUMN("X failed or stuck, ! loss or congestion, . retired"),
	{ "SOURCE", "the requester", TOP_ESSENTIAL, .host = host, .which = TOP_SOURCE },
	{ "SQP", "its QP, ? until paired; for iWARP, its :port", TOP_ESSENTIAL, .words = qp_words,
	  .number = qp_number, .width = 4, .which = TOP_SOURCE },
	{ "DESTINATION", "the responder, or a multicast group", TOP_ESSENTIAL, .host = host,
	  .which = TOP_DESTINATION },
	{ "DQP", "its QP; for iWARP, its :port", TOP_ESSENTIAL, .words = qp_words,
	  .number = qp_number, .width = 4, .which = TOP_DESTINATION },
	{ "OWNER", "the command, or [kernel module], that has its QP on this host", TOP_ESSENTIAL,
	  .words = top_owner_words, .applies = top_row_has_owner },
	{ "PID", "its process ID", TOP_USEFUL, .number = top_pid_number, .format = top_integer,
	  .applies = top_row_has_owner },
	{ "KIND", "the transport", TOP_USEFUL, .words = kind },
	{ "OP", "the operation with the most bytes", TOP_USEFUL, .words = top_operation_words },
	{ "PKT/s", "packets a second, both ways", TOP_IMPORTANT,
	  TOP_QUANTITY(top_rate_number, TOP_PACKETS) },
	{ "B/s", "payload bytes a second, both ways", TOP_ESSENTIAL,
	  TOP_QUANTITY(top_rate_number, TOP_BYTES) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "P50", "the median RTT of the latest interval with samples", TOP_ESSENTIAL,
	  TOP_DURATION(rtt, 50) },
	{ "P99", "the 99th percentile of the same", TOP_ESSENTIAL, TOP_DURATION(rtt, 99) },
	{ "GAPS", "times that PSNs, or TCP bytes, were skipped", TOP_ESSENTIAL,
	  TOP_QUANTITY(count, TOP_ALL_GAPS) },
	{ "RESENT", "packets that were sent before", TOP_ESSENTIAL,
	  TOP_QUANTITY(count, RSCOPE_RETRANSMITTED) },
	{ "NAKS", "sequence, RNR and fatal NAKs", TOP_IMPORTANT,
	  TOP_QUANTITY(count, TOP_ALL_NAKS) },
	{ "CE", "packets marked Congestion Experienced", TOP_USEFUL,
	  TOP_QUANTITY(count, RSCOPE_ECN_MARKED) },
	{ "CNPS", "congestion notifications", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_CNPS) },
	{ "TMOUT", "timeouts: resends that nothing asked for", TOP_EXTRA,
	  TOP_QUANTITY(count, RSCOPE_TIMEOUTS) },
	{ "PKTS", "packets in all", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_FRAMES) },
	{ "BYTES", "payload bytes in all", TOP_EXTRA, TOP_QUANTITY(count, RSCOPE_PAYLOAD_BYTES) },
	{ "IDLE", "seconds since the last packet", TOP_EXTRA, TOP_QUANTITY(top_idle_number, 0) },
	{ "DSCP", "every value seen", TOP_EXTRA, .words = dscp },
};

/* A finding may have its own copy of a flow, so the two are matched by name. */
static struct rscope_key name_of(const struct rscope_flow *flow)
{
	return (struct rscope_key){ flow->src, flow->dst, flow->dst_qpn, flow->origin.src_port };
}

/* Some trouble, such as a slow peer, shows in no counter. */
static int note_named_flows(const struct rscope_snapshot *snapshot, struct rscope_hash *named)
{
	for (size_t i = 0; i < snapshot->findings.count; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];

		if (finding->ended_ns || finding->severity == RSCOPE_INFO)
			continue;
		for (int flow = 0; flow < RSCOPE_FINDING_FLOWS && finding->flows[flow]; flow++) {
			struct rscope_key name = name_of(finding->flows[flow]);

			if (!rscope_hash_find_or_add(named, &name))
				return -ENOMEM;
		}
	}
	return 0;
}

static enum top_style style(const struct rscope_flow *flow, const struct rscope_hash *named)
{
	enum top_style counted = top_tally_style(&flow->tally);
	struct rscope_key name = name_of(flow);

	if (flow->retired)
		return TOP_DIM;
	if (flow->stuck.rounds >= STUCK_ROUNDS)
		return TOP_ERROR;
	return counted == TOP_PLAIN && rscope_hash_find(named, &name) ? TOP_WARNING : counted;
}

static int add_flows(const struct rscope_snapshot *snapshot, struct top_rows *rows,
		     const struct rscope_hash *named)
{
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct top_row *row = top_add_row(rows, flow, flow->serial);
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
	}
	return 0;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	struct rscope_hash named;
	int status;

	rscope_hash_init(&named, 0);
	status = note_named_flows(snapshot, &named) ?: add_flows(snapshot, rows, &named);
	rscope_hash_clear(&named);
	return status;
}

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
		return "Only counters can be seen: they are in Ports (7). " HARDWARE_ADVICE;
	if (software == host->ports.count)
		return "Only counters can be seen: they are in Ports (7). " SOFTWARE_ADVICE;
	return "Only counters can be seen: they are in Ports (7). " SOFTWARE_ADVICE
	       " " HARDWARE_ADVICE;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (snapshot->counters_only)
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
}

struct top_view top_flows_view = {
	.name = "Flows",
	.columns = columns,
	.sorted_by = "B/s",
	.has_trends = true,
	.list = list,
	.why_empty = why_empty,
	.detail = top_write_flow,
	.footnote = footnote,
};

static __attribute__((constructor)) void add_columns_of_fields(void)
{
	int *count = &top_flows_view.column_count;

	while (columns[*count].title)
		++*count;
	rscope_for_each_field(field, &rscope_flow_schema) {
		struct top_column column = { field->title, field->help, TOP_EXTRA,
					     .which = field - rscope_flow_schema.fields };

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
