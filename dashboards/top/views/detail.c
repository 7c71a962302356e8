// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/views/detail.h"

#include <string.h>

#include "model/metrics.h"
#include "model/names.h"
#include "top/cells.h"
#include "top/trend.h"

static struct top_cell bits_text(double bytes)
{
	struct rscope_text text = rscope_bytes_text(bytes * 8);

	return top_cell("%.*sbit", (int)strcspn(text.s, "B"), text.s);
}

static void write_rates(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_tally *tally = row->tally;

	top_section(pen, "Traffic");
	if (!isnan(row->packets_per_second)) {
		top_item(pen, TOP_PLAIN, "%s pkt/s",
			 rscope_quantity_text(row->packets_per_second).s);
		top_item(pen, TOP_PLAIN, "%s/s (%s/s)", rscope_bytes_text(row->bytes_per_second).s,
			 bits_text(row->bytes_per_second).s);
	}
	top_item(pen, TOP_PLAIN, "from %s to %s", top_time_of_day(row->snapshot, tally->first_ns).s,
		 top_time_of_day(row->snapshot, tally->last_ns).s);
}

static void write_operations(struct top_pen *pen, const struct rscope_tally *tally)
{
	top_section(pen, "Operations");
	for (int i = 0; i < RSCOPE_OPERATIONS; i++) {
		const struct rscope_volume *volume = &tally->operations[i];

		if (volume->bytes)
			top_item(pen, TOP_PLAIN, "%s %llu (%s)", rscope_operation_name(i),
				 volume->packets, rscope_bytes_text((double)volume->bytes).s);
		else if (volume->packets)
			top_item(pen, TOP_PLAIN, "%s %llu", rscope_operation_name(i),
				 volume->packets);
	}
	if (pen->x == pen->indent)
		top_put(pen, TOP_PLAIN, "-");
}

void top_write_traffic(struct top_pen *pen, const struct top_row *row)
{
	write_rates(pen, row);
	top_write_trend(pen, row);
	write_operations(pen, row->tally);
	top_section(pen, "Counters");
	for (int i = 0; i < RSCOPE_FLOW_COUNTERS; i++)
		if (row->tally->counts[i])
			top_item(pen, top_counter_style(i), "%s %llu", rscope_metrics[i].label,
				 row->tally->counts[i]);
}

void top_write_rtt(struct top_pen *pen, const char *label, const struct rscope_histogram *rtt,
		   const char *meaning)
{
	top_section(pen, label);
	if (!rtt->samples) {
		top_wrap(pen, TOP_PLAIN,
			 "not measured: no request was seen once and then answered");
		return;
	}
	top_item(pen, TOP_PLAIN, "min %s", rscope_duration_text(rtt->min_ns).s);
	top_item(pen, TOP_STRONG, "p50 %s", rscope_duration_text(rscope_quantile(rtt, 0.5)).s);
	top_item(pen, TOP_STRONG, "p99 %s", rscope_duration_text(rscope_quantile(rtt, 0.99)).s);
	top_item(pen, TOP_PLAIN, "max %s", rscope_duration_text(rtt->max_ns).s);
	top_item(pen, TOP_PLAIN, "%s", rscope_count_text(rtt->samples, "sample").s);
	top_section(pen, "");
	top_wrap(pen, TOP_DIM, "%s", meaning);
	top_write_histogram(pen, rtt);
}

static const char *pairing_words(const struct rscope_flow *flow)
{
	static const char *const words[RSCOPE_PAIRINGS] = {
		[RSCOPE_UNPAIRED] = "not paired with its responses",
		[RSCOPE_PAIRED_BY_CM] = "paired by CM",
		[RSCOPE_PAIRED_BY_PORT] = "paired by UDP port",
		[RSCOPE_PAIRED_BY_PSN] = "paired by PSN",
		[RSCOPE_PAIRED_AMONG_RIVALS] = "paired by PSN",
		[RSCOPE_PAIRED_BY_REVERSE] = "paired by the reverse flow",
		[RSCOPE_PAIRED_BY_LABEL] = "paired by flow label",
	};

	return flow->responses_only ? "responses whose requests are not known"
				    : words[flow->pairing];
}

static void write_path(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_flow *flow = row->item;
	uint64_t requests = flow->tally.dscps[RSCOPE_REQUEST_SIDE];
	uint64_t responses = flow->tally.dscps[RSCOPE_RESPONSE_SIDE];

	top_section(pen, "Path");
	top_item(pen, TOP_PLAIN, "interface %s",
		 rscope_interface_text(row->snapshot, flow->origin.interface).s);
	if (flow->origin.vlan)
		top_item(pen, TOP_PLAIN, "VLAN %u", flow->origin.vlan);
	if (flow->origin.protocol == RSCOPE_ROCE_V2)
		top_item(pen, TOP_PLAIN, "UDP port %u", flow->origin.src_port);
	if (requests && responses && requests != responses)
		top_item(pen, TOP_WARNING, "DSCP %s out and %s back", rscope_dscp_text(requests).s,
			 rscope_dscp_text(responses).s);
	else if (requests | responses)
		top_item(pen, TOP_PLAIN, "DSCP %s", rscope_dscp_text(requests | responses).s);
	if (rscope_flow_has_ports(flow))
		return;
	if (flow->mtu)
		top_item(pen, TOP_PLAIN, "MTU %u", flow->mtu);
	else
		top_item(pen, TOP_PLAIN, "MTU -");
	if (flow->responses_only || rscope_is_reliable(flow->origin.transport))
		top_item(pen, TOP_PLAIN, "%s", pairing_words(flow));
}

static void write_mpa(struct top_pen *pen, const struct rscope_iwarp *iwarp)
{
	top_section(pen, "MPA");
	if (iwarp->mpa_revision) {
		top_item(pen, TOP_PLAIN, "revision %u", iwarp->mpa_revision);
		top_item(pen, TOP_PLAIN, "CRC %s", iwarp->crc ? "on" : "off");
		top_item(pen, TOP_PLAIN, "markers %s", iwarp->markers ? "on" : "off");
	} else {
		top_item(pen, TOP_PLAIN, "the exchange was not seen");
	}
	if (!iwarp->framed)
		top_item(pen, TOP_WARNING, "the next FPDU's place is not known");
}

static void write_failure(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_flow *flow = row->item;

	if (flow->iwarp && flow->tally.operations[RSCOPE_OP_TERMINATE].packets) {
		top_section(pen, "Terminate");
		top_wrap(pen, TOP_ERROR, "%s (0x%04x)",
			 rscope_terminate_reason(flow->iwarp->terminate_cause),
			 flow->iwarp->terminate_cause);
	}
	if (flow->stuck.rounds) {
		top_section(pen, "Resending");
		top_wrap(pen, TOP_WARNING, "%s from one place since %s, %s",
			 rscope_count_text(flow->stuck.rounds, "time").s,
			 top_time_of_day(row->snapshot, flow->stuck.since_ns).s,
			 flow->stuck.silent_rounds < flow->stuck.rounds ? "with no progress"
									: "with no answer");
	}
}

void top_write_owner(struct top_pen *pen, const struct rscope_owner *owner)
{
	if (!rscope_owner_is_known(owner))
		return;
	top_section(pen, "Owner");
	top_wrap(pen, TOP_STRONG, "%s", rscope_owner_text(owner).s);
	if (*owner->cgroup)
		top_item(pen, TOP_PLAIN, "cgroup %s", owner->cgroup);
}

void top_write_qp(struct top_pen *pen, const struct rscope_snapshot *snapshot,
		  const struct rscope_local_qp *qp)
{
	top_item(pen, TOP_PLAIN, "%s%s qp %u%s", qp->device,
		 qp->port ? top_cell("/%u", qp->port).s : "", qp->qpn,
		 qp->remote_qpn ? top_cell(" -> qp %u", qp->remote_qpn).s : "");
	if (*rscope_qp_peer_text(&qp->peer).s)
		top_item(pen, TOP_PLAIN, "with %s", rscope_qp_peer_text(&qp->peer).s);
	top_item(pen, qp->failed_ns ? TOP_ERROR : TOP_PLAIN, "%s %s%s", qp->type, qp->state,
		 qp->failed_ns ? top_cell(" since %s", top_time_of_day(snapshot, qp->failed_ns).s).s
			       : "");
	if (qp->work.stall.lasts)
		top_item(pen, TOP_ERROR, "stalled since %s",
			 top_time_of_day(snapshot, qp->work.stall.since_ns).s);
}

void top_write_flow(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_flow *flow = row->item;
	struct rscope_histogram rtt = rscope_widen(&flow->rtt);

	top_wrap(pen, TOP_STRONG, "%s -> %s", rscope_flow_src_text(flow).s,
		 rscope_flow_dst_text(flow).s);
	top_wrap(pen, TOP_PLAIN, "  %s%s", rscope_flow_kind_text(flow).s,
		 flow->retired ? ", retired" : "");
	top_write_owner(pen, rscope_flow_owner(flow));
	write_failure(pen, row);
	write_path(pen, row);
	if (flow->iwarp)
		write_mpa(pen, flow->iwarp);
	top_write_traffic(pen, row);
	top_write_rtt(pen, flow->iwarp ? "TCP RTT" : "RTT", &rtt,
		      rscope_vantage_meaning(flow->vantage));
	if (!flow->iwarp || !flow->iwarp->read_rtt.samples)
		return;
	rtt = rscope_widen(&flow->iwarp->read_rtt);
	top_write_rtt(pen, "Read RTT", &rtt,
		      "from a Read Request to its response, seen from the same point");
}
