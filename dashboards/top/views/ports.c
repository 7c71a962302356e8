// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of the host's RDMA ports, from their counters. */
#include <errno.h>
#include <string.h>

#include "top/cells.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "top/views/readings.h"

/* A little pause is flow control at work. From this share of the time, it is trouble. */
#define PAUSED_SHARE 0.01

enum field {
	DRIVER,
	NETDEV,
	STATE
};

enum figure {
	LINK_RATE,
	LINK_SHARE,
	PAUSE_SHARE,
	PAUSE_FRAMES
};

static struct top_cell words(const struct top_row *row, int field)
{
	const struct rscope_port *port = row->item;

	if (field == STATE)
		return top_words_or_dash(port->state);
	return top_words_or_dash(field == DRIVER ? port->driver : port->netdev);
}

static double figure(const struct top_row *row, int which)
{
	const struct rscope_port *port = row->item;

	switch (which) {
	case LINK_RATE:
		return port->bits_per_second ? (double)port->bits_per_second : TOP_NOT_MEASURED;
	case LINK_SHARE:
		return top_link_share(port);
	case PAUSE_SHARE:
		return top_port_pause_share(port);
	default:
		return top_pause_frames(port).per_second;
	}
}

static double rate(const struct top_row *row, int counters)
{
	return top_port_sum(row->item, counters).per_second;
}

static double gain(const struct top_row *row, int counters)
{
	return top_port_sum(row->item, counters).gained;
}

static struct top_cell gain_words(const struct top_row *row, int counters)
{
	struct top_sum sum = top_port_sum(row->item, counters);

	return top_cell("%s%s", top_quantity(sum.gained).s, sum.saturated ? "+" : "");
}

#define RATE(counters) .number = rate, .which = (counters), .format = top_quantity, .width = 5
#define GAIN(counters) .words = gain_words, TOP_QUANTITY(gain, counters)

static const struct top_column columns[] = {
	TOP_MARK_COLUMN("X a QP failed or the link was lost, ! other trouble, . down"),
	{ "PORT", "the device and the port's number", TOP_ESSENTIAL, .words = top_port_words },
	{ "DRIVER", "its driver", TOP_USEFUL, .words = words, .which = DRIVER },
	{ "NETDEV", "its network interface", TOP_IMPORTANT, .words = words, .which = NETDEV },
	{ "STATE", "ACTIVE if it can carry traffic", TOP_ESSENTIAL, .words = words,
	  .which = STATE },
	{ "LINK", "the link's rate, in bits a second", TOP_USEFUL,
	  TOP_QUANTITY(figure, LINK_RATE) },
	{ "TXB/s", "bytes sent a second", TOP_ESSENTIAL, RATE(TOP_PORT(TX_BYTES)) },
	{ "RXB/s", "bytes received a second", TOP_ESSENTIAL, RATE(TOP_PORT(RX_BYTES)) },
	{ "USE", "the busier direction's share of the link", TOP_ESSENTIAL,
	  TOP_PERCENT(figure, LINK_SHARE) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "TXP/s", "packets sent a second", TOP_USEFUL, RATE(TOP_PORT(TX_PACKETS)) },
	{ "RXP/s", "packets received a second", TOP_USEFUL, RATE(TOP_PORT(RX_PACKETS)) },
	{ "LOSS/s", "requests out of sequence, and sequence NAKs received, a second", TOP_ESSENTIAL,
	  RATE(TOP_PORT_LOSS) },
	{ "RSND/s", "timeouts or resends a second", TOP_ESSENTIAL, RATE(TOP_PORT(RESENDS)) },
	{ "RNR/s", "RNR NAKs received, and messages that found no buffer here, a second",
	  TOP_ESSENTIAL, RATE(TOP_PORT_RNR) },
	{ "CONG/s", "CE marks received, and CNPs handled, a second", TOP_ESSENTIAL,
	  RATE(TOP_PORT_CONGESTION) },
	{ "PAUSE", "the share of time paused, for the worst priority and direction", TOP_ESSENTIAL,
	  TOP_PERCENT(figure, PAUSE_SHARE) },
	{ "PFC/s", "pause frames a second, both ways", TOP_EXTRA,
	  TOP_QUANTITY(figure, PAUSE_FRAMES) },
	{ "LOSS", "LOSS/s's counters since the start; + after it if one is saturated", TOP_EXTRA,
	  GAIN(TOP_PORT_LOSS) },
	{ "RSND", "the same for RSND/s", TOP_EXTRA, GAIN(TOP_PORT(RESENDS)) },
	{ "RNR", "the same for RNR/s", TOP_EXTRA, GAIN(TOP_PORT_RNR) },
	{ "CONG", "the same for CONG/s", TOP_EXTRA, GAIN(TOP_PORT_CONGESTION) },
	{ "FAILED", "requests that used up their retries, since the start", TOP_EXTRA,
	  GAIN(TOP_PORT(RETRIES_EXCEEDED)) },
	{ "DOWNS", "times that the link went down, since the start", TOP_EXTRA,
	  GAIN(TOP_PORT(LINK_DOWNS)) },
};

_Static_assert(RSCOPE_ARRAY_SIZE(columns) <= TOP_MAX_COLUMNS, "too many columns");

static enum rscope_severity worst_finding(const struct rscope_snapshot *snapshot,
					  const struct rscope_port *port)
{
	struct rscope_text name = rscope_port_text(port);

	/* The worst come first. */
	rscope_list_for_each(finding, &snapshot->findings)
		if (!finding->ended_ns && !strcmp(finding->port.s, name.s))
			return finding->severity;
	return RSCOPE_INFO;
}

/* Only by what has happened since the start: a device's own totals may be months old. */
static void judge(const struct rscope_snapshot *snapshot, const struct rscope_port *port,
		  struct top_row *row)
{
	enum rscope_severity worst = worst_finding(snapshot, port);
	struct top_sum faults = top_port_sum(port, TOP_PORT_FAULTS | TOP_PORT_FAILURES);
	struct top_sum marks = top_port_sum(port, TOP_PORT_CONGESTION);
	struct top_sum packets = top_port_sum(port, TOP_PORT_PACKETS);

	row->rising = faults.per_second > 0 || top_port_pause_share(port) >= PAUSED_SHARE ||
		      top_is_congested(marks.per_second, packets.per_second);
	row->troubles = faults.gained > 0 ? (uint64_t)fmin(faults.gained, INT64_MAX) : 0;
	if (top_port_sum(port, TOP_PORT_FAILURES).gained > 0 || worst == RSCOPE_ERROR)
		row->style = TOP_ERROR;
	else if (worst == RSCOPE_WARNING || row->rising || row->troubles ||
		 top_is_congested(marks.gained, packets.gained))
		row->style = TOP_WARNING;
	else
		row->style = strcmp(port->state, "ACTIVE") == 0 ? TOP_PLAIN : TOP_DIM;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < snapshot->host.ports.count; i++) {
		const struct rscope_port *port = &snapshot->host.ports.items[i];
		struct top_row *row = top_add_row(rows, port, top_identify_port(port));

		if (!row)
			return -ENOMEM;
		row->bytes_per_second = top_port_sum(port, TOP_PORT_BYTES).per_second;
		judge(snapshot, port, row);
	}
	return 0;
}

static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	enum top_style worst = TOP_PLAIN;

	for (size_t i = 0; i < snapshot->host.ports.count; i++) {
		struct top_row row = { 0 };

		judge(snapshot, &snapshot->host.ports.items[i], &row);
		if (row.rising && worst != TOP_ERROR)
			worst = row.style;
	}
	return worst;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (snapshot->host.present)
		return "This host has no RDMA ports. 'rdmascope doctor' says what is missing.";
	return "This source has only packets. Plain 'rdmascope top', with no -i or -r, reads the host's own devices.";
}

const struct top_view top_ports_view = {
	.name = "Ports",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "PORT",
	.opens_with_detail = true,
	.has_trends = true,
	.list = list,
	.why_empty = why_empty,
	.detail = top_write_port,
	.urgency = urgency,
};
