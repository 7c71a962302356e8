// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The header's figures: from packets, from the ports' counters, or a line of each. */
#include <inttypes.h>
#include <string.h>

#include "model/metrics.h"
#include "top/cells.h"
#include "top/state.h"
#include "top/views/readings.h"

/* Left out whole if it does not fit: half of a number would mislead. */
static void draw_figure(struct top_pen *pen, enum top_style style, const char *value,
			const char *label)
{
	if (pen->x + top_text_width(value) + top_text_width(label) > pen->end) {
		pen->x = pen->end;
		return;
	}
	top_put(pen, style, value);
	top_put(pen, TOP_LABEL, label);
	pen->x += 2;
}

static void draw_count(struct top_pen *pen, uint64_t count, const char *label)
{
	int length = (int)strlen(label);

	if (count == 1 && label[length - 1] == 's')
		length--;
	draw_figure(pen, count ? TOP_WARNING : TOP_STRONG, rscope_quantity_text((double)count).s,
		    top_cell("%.*s", length, label).s);
}

void top_draw_totals(struct top_pen *pen, struct top_state *state)
{
	const struct top_moment *moment = &state->shown;
	const struct rscope_snapshot *snapshot = moment->snapshot;
	const struct rscope_tally *totals = &snapshot->totals;
	bool timed = !isnan(moment->packets_per_second);

	draw_figure(pen, TOP_STRONG,
		    timed ? rscope_quantity_text(moment->packets_per_second).s : "-", " pkt/s");
	draw_figure(pen, TOP_STRONG, timed ? rscope_bytes_text(moment->bytes_per_second).s : "- B",
		    "/s");
	draw_figure(pen, TOP_STRONG, top_cell("%" PRIu64, snapshot->live_flows).s,
		    snapshot->live_flows == 1 ? " flow" : " flows");
	if (!rscope_is_sampled(totals)) {
		draw_count(pen, top_count(totals, TOP_ALL_GAPS), " gaps");
		draw_count(pen, top_count(totals, RSCOPE_RETRANSMITTED), " resent");
	}
	draw_count(pen, top_count(totals, TOP_ALL_NAKS), " NAKs");
	if (totals->counts[RSCOPE_ECN_MARKED])
		draw_count(pen, totals->counts[RSCOPE_ECN_MARKED], " CE");
	if (totals->counts[RSCOPE_CNPS])
		draw_count(pen, totals->counts[RSCOPE_CNPS], " CNPs");
	if (totals->counts[RSCOPE_MALFORMED])
		draw_count(pen, totals->counts[RSCOPE_MALFORMED], " malformed");
	if (snapshot->retired_flows)
		draw_figure(pen, TOP_STRONG,
			    rscope_quantity_text((double)snapshot->retired_flows).s, " retired");
	draw_figure(pen, TOP_STRONG, rscope_quantity_text((double)totals->counts[RSCOPE_FRAMES]).s,
		    totals->counts[RSCOPE_FRAMES] == 1 ? " packet" : " packets");
}

static void draw_port_bytes(struct top_pen *pen, const struct rscope_host *host, int counter,
			    const char *label)
{
	double rate = top_host_sum(host, counter).per_second;

	draw_figure(pen, TOP_STRONG, isnan(rate) ? "- B" : rscope_bytes_text(rate).s, label);
}

static void draw_port_trouble(struct top_pen *pen, const struct rscope_host *host, int counters,
			      const char *label)
{
	double rate = top_host_sum(host, counters).per_second;

	draw_figure(pen, rate > 0 ? TOP_WARNING : TOP_STRONG, top_quantity(rate).s, label);
}

void top_draw_port_totals(struct top_pen *pen, struct top_state *state)
{
	const struct rscope_host *host = &state->shown.snapshot->host;

	draw_figure(pen, TOP_STRONG, top_cell("%zu", host->ports.count).s,
		    host->ports.count == 1 ? " port" : " ports");
	draw_port_bytes(pen, host, TOP_PORT(TX_BYTES), "/s out");
	draw_port_bytes(pen, host, TOP_PORT(RX_BYTES), "/s in");
	draw_port_trouble(pen, host, TOP_PORT_LOSS, " loss/s");
	draw_port_trouble(pen, host, TOP_PORT(RESENDS), " resends/s");
	draw_port_trouble(pen, host, TOP_PORT_RNR, " RNR/s");
	draw_port_trouble(pen, host, TOP_PORT_CONGESTION, " CE+CNP/s");
	draw_figure(pen, TOP_STRONG,
		    top_quantity(top_host_sum(host, TOP_PORT_PACKETS).per_second).s, " pkt/s");
}
