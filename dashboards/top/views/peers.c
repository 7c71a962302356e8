// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of peers: all flows from one host to another, or all QPs to it, taken together. */
#include <errno.h>
#include <string.h>

#include "model/names.h"
#include "top/qps/match.h"
#include "top/qps/rows.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "util/hash.h"

#define MOST_QPS 32

static const struct rscope_addr *host(const struct top_row *row, int end)
{
	const struct rscope_peer *peer = row->item;

	if (row->kind == TOP_OF_QPS)
		return top_qp_host(row->item, end);
	return end == TOP_SOURCE ? &peer->src : &peer->dst;
}

static struct top_cell host_words(const struct top_row *row, int end)
{
	return top_host_words(row, host(row, end), end);
}

static double qps(const struct top_row *row, int unused)
{
	return row->qps.worst ? (double)row->qps.live : TOP_NOT_MEASURED;
}

static double flows(const struct top_row *row, int unused)
{
	const struct rscope_peer *peer = row->item;

	return peer->live_flows;
}

static double rtt(const struct top_row *row, int percentile)
{
	const struct rscope_peer *peer = row->item;

	return peer->rtt.samples ? (double)rscope_slim_quantile(&peer->rtt, percentile / 100.0)
				 : TOP_NOT_MEASURED;
}

/* SENDs that nothing answers may all be datagrams, which have no sequence to break. */
static double sequence_count(const struct top_row *row, int counter)
{
	const struct rscope_tally *tally = row->tally;
	double number = top_count_number(row, counter);
	bool all_sends =
		tally->operations[RSCOPE_OP_SEND].packets >= tally->counts[RSCOPE_REQUESTS];
	bool watched = tally->counts[RSCOPE_RESPONSES] || tally->counts[RSCOPE_FPDUS] || !all_sends;

	return number > 0 || watched ? number : TOP_NOT_MEASURED;
}

static double naks(const struct top_row *row, int counter)
{
	return row->tally->counts[RSCOPE_RESPONSES] ? top_count_number(row, counter)
						    : TOP_NOT_MEASURED;
}

static const struct top_column columns[] = {
	TOP_MARK_COLUMN("X a flow or QP failed or stalled, ! loss or congestion, . none is live"),
	{ "SOURCE", "the requester; without packets, this host's address or port", TOP_ESSENTIAL,
	  .host = host, .words = host_words, .which = TOP_SOURCE },
	{ "DESTINATION", "the responder, or a multicast group", TOP_ESSENTIAL, .host = host,
	  .words = host_words, .which = TOP_DESTINATION },
	{ "FLOWS", "live flows", TOP_ESSENTIAL, TOP_QUANTITY(flows, 0), TOP_PACKETS_ONLY },
	{ "QPS", "this host's QPs to it", TOP_ESSENTIAL, TOP_QUANTITY(qps, 0),
	  .applies = top_row_has_state },
	TOP_STATE_COLUMN("of the worst of those"),
	{ "OP", "the operation with the most bytes", TOP_USEFUL, .words = top_operation_words,
	  TOP_PACKETS_ONLY },
	{ "PKT/s", "packets a second, both ways", TOP_IMPORTANT,
	  TOP_QUANTITY(top_rate_number, TOP_PACKETS), TOP_PACKETS_ONLY },
	TOP_WORK_COLUMN("OP/s", "posts and receives a second", TOP_USEFUL, TOP_QUANTITY,
			TOP_WORK_RATE),
	{ "B/s", "payload bytes a second, both ways", TOP_ESSENTIAL,
	  TOP_QUANTITY(top_rate_number, TOP_BYTES) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "P50", "the median RTT since the start", TOP_ESSENTIAL, TOP_DURATION(rtt, 50),
	  TOP_PACKETS_ONLY },
	{ "P99", "the 99th percentile of the same", TOP_ESSENTIAL, TOP_DURATION(rtt, 99),
	  TOP_PACKETS_ONLY },
	{ "GAPS", "times that PSNs, or TCP bytes, were skipped", TOP_ESSENTIAL,
	  TOP_QUANTITY(sequence_count, TOP_ALL_GAPS), TOP_PACKETS_ONLY },
	{ "RESENT", "packets that were sent before", TOP_ESSENTIAL,
	  TOP_QUANTITY(sequence_count, RSCOPE_RETRANSMITTED), TOP_PACKETS_ONLY },
	TOP_WORK_COLUMN("OUT", "signalled requests that have not completed, in all", TOP_IMPORTANT,
			TOP_QUANTITY, TOP_WORK_OUTSTANDING),
	TOP_WORK_COLUMN("WAIT", "the longest that any of those has waited", TOP_IMPORTANT,
			TOP_DURATION, TOP_WORK_WAIT),
	TOP_WORK_COLUMN("LAT50", "the highest of its QPs' median times from post to poll",
			TOP_IMPORTANT, TOP_DURATION, TOP_WORK_P50),
	TOP_WORK_COLUMN("LAT99", "the highest of their 99th percentiles", TOP_USEFUL, TOP_DURATION,
			TOP_WORK_P99),
	{ "NAKS", "sequence, RNR and fatal NAKs", TOP_IMPORTANT, TOP_QUANTITY(naks, TOP_ALL_NAKS),
	  TOP_PACKETS_ONLY },
	{ "CE", "packets marked Congestion Experienced", TOP_USEFUL,
	  TOP_QUANTITY(top_count_number, RSCOPE_ECN_MARKED), TOP_PACKETS_ONLY },
	{ "PKTS", "packets in all", TOP_EXTRA, TOP_QUANTITY(top_count_number, RSCOPE_FRAMES),
	  TOP_PACKETS_ONLY },
	{ "BYTES", "payload bytes in all", TOP_EXTRA,
	  TOP_QUANTITY(top_count_number, RSCOPE_PAYLOAD_BYTES), TOP_PACKETS_ONLY },
	{ "IDLE", "seconds since the last packet", TOP_EXTRA, TOP_QUANTITY(top_idle_number, 0),
	  TOP_PACKETS_ONLY },
};

/* A peer has no rates of its own: they are the sums of its flows'. */
static int sum_rates(const struct rscope_snapshot *snapshot, struct rscope_hash *sums)
{
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct rscope_key hosts = rscope_flow_hosts(flow);
		struct rscope_recent *sum = rscope_hash_find_or_add(sums, &hosts);

		if (!sum)
			return -ENOMEM;
		sum->packets_per_second += flow->recent.packets_per_second;
		sum->bytes_per_second += flow->recent.bytes_per_second;
	}
	return 0;
}

static int add_peer(const struct rscope_snapshot *snapshot, struct top_rows *rows,
		    const struct rscope_peer *peer, const struct rscope_hash *sums)
{
	struct rscope_key hosts = { .src = peer->src, .dst = peer->dst };
	struct top_row *row = top_add_row(rows, peer, rscope_digest(0, &hosts, sizeof(hosts)));
	const struct rscope_recent *sum = rscope_hash_find(sums, &hosts);

	if (!row)
		return -ENOMEM;
	row->style = peer->live_flows ? top_tally_style(&peer->tally) : TOP_DIM;
	row->tally = &peer->tally;
	row->troubles = top_tally_troubles(&peer->tally);
	if (snapshot->ended) {
		/* Flows need not have run at the same time, so their means do not add up. */
		row->packets_per_second = top_mean_rate(&peer->tally, TOP_WIRE_PACKETS);
		row->bytes_per_second = top_mean_rate(&peer->tally, RSCOPE_PAYLOAD_BYTES);
	} else if (sum) {
		row->packets_per_second = sum->packets_per_second;
		row->bytes_per_second = sum->bytes_per_second;
	}
	return 0;
}

/* Where a QP's own address is not known, its port stands for it. */
static struct rscope_key hosts_of(const struct rscope_local_qp *qp)
{
	struct rscope_key hosts = { .src = qp->path.source, .dst = qp->peer.address };

	if (rscope_addr_is_unspecified(&hosts.src)) {
		hosts.id = (uint32_t)rscope_digest(0, qp->device, strlen(qp->device));
		hosts.scope = qp->port;
	}
	return hosts;
}

/* @places has each row's place, counted from 1. A QP joins the packets of either direction. */
static int add_qp(const struct top_matches *matches, struct top_rows *rows,
		  struct rscope_hash *places, const struct rscope_local_qp *qp)
{
	struct rscope_key hosts = hosts_of(qp), back = { .src = hosts.dst, .dst = hosts.src };
	size_t *place = rscope_hash_find(places, &hosts);
	size_t *reverse = rscope_hash_find(places, &back);

	if (!place && reverse && *reverse <= matches->snapshot->peers.count)
		place = reverse;
	if (!place && !top_qp_needs_row(matches, qp))
		return 0;
	if (!place) {
		place = rscope_hash_find_or_add(places, &hosts);
		if (!place || !top_add_qp_row(rows, qp, rscope_digest(0, &hosts, sizeof(hosts))))
			return -ENOMEM;
		*place = rows->list.count;
	}
	top_add_qp(&rows->list.items[*place - 1], matches->snapshot, qp);
	return 0;
}

static int add_qps(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	struct top_matches matches;
	struct rscope_hash places;
	int status = top_matches_find(&matches, snapshot);

	rscope_hash_init(&places, sizeof(size_t));
	for (size_t i = 0; !status && i < snapshot->peers.count; i++) {
		const struct rscope_peer *peer = snapshot->peers.items[i];
		struct rscope_key hosts = { .src = peer->src, .dst = peer->dst };
		size_t *place = rscope_hash_find_or_add(&places, &hosts);

		if (place)
			*place = i + 1;
		else
			status = -ENOMEM;
	}
	rscope_list_for_each(qp, &snapshot->host.qps)
		if (!status && rscope_peer_is_known(&qp->peer))
			status = add_qp(&matches, rows, &places, qp);
	rscope_hash_clear(&places);
	top_matches_free(&matches);
	return status;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	struct rscope_hash sums;
	int status;

	rscope_hash_init(&sums, sizeof(struct rscope_recent));
	status = sum_rates(snapshot, &sums);
	for (size_t i = 0; !status && i < snapshot->peers.count; i++)
		status = add_peer(snapshot, rows, snapshot->peers.items[i], &sums);
	rscope_hash_clear(&sums);
	return status || !snapshot->host.qps.count ? status : add_qps(snapshot, rows);
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (rscope_count_qps(&snapshot->host).all)
		return "No QP's peer is known. The QPs are in Flows (1).";
	return top_flows_view.why_empty(snapshot);
}

/* The worst come first, since there may be thousands. */
static void write_qps(struct top_pen *pen, const struct top_row *row)
{
	struct rscope_key hosts = hosts_of(row->qps.worst);
	size_t found = 0;

	for (int condition = RSCOPE_QP_FAILED; condition >= 0; condition--) {
		rscope_list_for_each(qp, &row->snapshot->host.qps) {
			struct rscope_key its = hosts_of(qp);

			if ((int)rscope_qp_condition(qp) != condition ||
			    memcmp(&its, &hosts, sizeof(its)) != 0 || found++ >= MOST_QPS)
				continue;
			top_section(pen, found > 1 ? "" : "QPs");
			top_item(pen, top_qp_style(qp), "%s", rscope_qp_condition_text(qp));
			top_item(pen, TOP_PLAIN, "%s qp %u", qp->device, qp->qpn);
			top_item(pen, TOP_PLAIN, "%s", rscope_owner_text(&qp->owner).s);
		}
	}
	if (found > MOST_QPS)
		top_item(pen, TOP_DIM, "and %zu more", found - MOST_QPS);
	if (row->qps.traced && row->qps.traced < found) {
		top_section(pen, "Work");
		top_wrap(pen, TOP_DIM, "is that of the %u of %zu QPs that are traced",
			 row->qps.traced, found);
	}
}

static void write_rtt(struct top_pen *pen, const struct rscope_peer *peer)
{
	struct rscope_histogram whole = rscope_widen(&peer->rtt);

	top_write_rtt(pen, "RTT", &whole, rscope_vantage_meaning(peer->vantage));
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_peer *peer = row->item;

	top_wrap(pen, TOP_STRONG, "%s -> %s", host_words(row, TOP_SOURCE).s,
		 host_words(row, TOP_DESTINATION).s);
	if (row->kind == TOP_OF_PACKETS) {
		top_wrap(pen, TOP_PLAIN, "  %s",
			 rscope_count_text(peer->live_flows, "live flow").s);
		top_write_traffic(pen, row);
		write_rtt(pen, peer);
	} else {
		top_write_trend(pen, row);
	}
	if (row->qps.worst)
		write_qps(pen, row);
}

const struct top_view top_peers_view = {
	.name = "Peers",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "B/s",
	.has_trends = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.footnote = top_write_qp_notes,
	.urgency = top_qps_urgency,
};
