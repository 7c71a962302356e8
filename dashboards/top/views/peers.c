// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of peers: all flows from one host to another, taken together. */
#include <errno.h>

#include "model/names.h"
#include "top/cells.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "util/hash.h"

static const struct rscope_addr *host(const struct top_row *row, int end)
{
	const struct rscope_peer *peer = row->item;

	return end == TOP_SOURCE ? &peer->src : &peer->dst;
}

static double flows(const struct top_row *row, int unused)
{
	const struct rscope_peer *peer = row->item;

	return peer->live_flows;
}

static double rtt(const struct top_row *row, int percentile)
{
	const struct rscope_peer *peer = row->item;

	return peer->rtt.samples ? (double)rscope_quantile(&peer->rtt, percentile / 100.0)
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
	TOP_MARK_COLUMN("X a flow failed, ! loss or congestion, . no live flows"),
	{ "SOURCE", "the requester", TOP_ESSENTIAL, .host = host, .which = TOP_SOURCE },
	{ "DESTINATION", "the responder, or a multicast group", TOP_ESSENTIAL, .host = host,
	  .which = TOP_DESTINATION },
	{ "FLOWS", "live flows", TOP_ESSENTIAL, TOP_QUANTITY(flows, 0) },
	{ "OP", "the operation with the most bytes", TOP_USEFUL, .words = top_operation_words },
	{ "PKT/s", "packets a second, both ways", TOP_IMPORTANT,
	  TOP_QUANTITY(top_rate_number, TOP_PACKETS) },
	{ "B/s", "payload bytes a second, both ways", TOP_ESSENTIAL,
	  TOP_QUANTITY(top_rate_number, TOP_BYTES) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "P50", "the median RTT since the start", TOP_ESSENTIAL, TOP_DURATION(rtt, 50) },
	{ "P99", "the 99th percentile of the same", TOP_ESSENTIAL, TOP_DURATION(rtt, 99) },
	{ "GAPS", "times that PSNs, or TCP bytes, were skipped", TOP_ESSENTIAL,
	  TOP_QUANTITY(sequence_count, TOP_ALL_GAPS) },
	{ "RESENT", "packets that were sent before", TOP_ESSENTIAL,
	  TOP_QUANTITY(sequence_count, RSCOPE_RETRANSMITTED) },
	{ "NAKS", "sequence, RNR and fatal NAKs", TOP_IMPORTANT, TOP_QUANTITY(naks, TOP_ALL_NAKS) },
	{ "CE", "packets marked Congestion Experienced", TOP_USEFUL,
	  TOP_QUANTITY(top_count_number, RSCOPE_ECN_MARKED) },
	{ "PKTS", "packets in all", TOP_EXTRA, TOP_QUANTITY(top_count_number, RSCOPE_FRAMES) },
	{ "BYTES", "payload bytes in all", TOP_EXTRA,
	  TOP_QUANTITY(top_count_number, RSCOPE_PAYLOAD_BYTES) },
	{ "IDLE", "seconds since the last packet", TOP_EXTRA, TOP_QUANTITY(top_idle_number, 0) },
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

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	struct rscope_hash sums;
	int status;

	rscope_hash_init(&sums, sizeof(struct rscope_recent));
	status = sum_rates(snapshot, &sums);
	for (size_t i = 0; !status && i < snapshot->peers.count; i++)
		status = add_peer(snapshot, rows, snapshot->peers.items[i], &sums);
	rscope_hash_clear(&sums);
	return status;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	return top_flows_view.why_empty(snapshot);
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_peer *peer = row->item;

	top_wrap(pen, TOP_STRONG, "%s -> %s", rscope_addr_text(&peer->src).s,
		 rscope_addr_text(&peer->dst).s);
	top_wrap(pen, TOP_PLAIN, "  %s", rscope_count_text(peer->live_flows, "live flow").s);
	top_write_traffic(pen, row);
	top_write_rtt(pen, "RTT", &peer->rtt, rscope_vantage_meaning(peer->vantage));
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
};
