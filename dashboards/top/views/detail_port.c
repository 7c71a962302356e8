// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The detail pane of a port: everything that its device says. */
#include <inttypes.h>
#include <string.h>

#include "model/metrics.h"
#include "top/cells.h"
#include "top/trend.h"
#include "top/views/control_pool.h"
#include "top/views/detail.h"
#include "top/views/readings.h"

#define MOST_EVENTS 8
#define MOST_GIDS 32

static void write_link(struct top_pen *pen, const struct rscope_port *port)
{
	top_wrap(pen, TOP_STRONG, "%s", rscope_port_text(port).s);
	top_wrap(pen, TOP_PLAIN, "  %s", top_words_or_dash(port->driver).s);
	if (*port->link_layer)
		top_item(pen, TOP_PLAIN, "%s", port->link_layer);
	if (*port->netdev)
		top_item(pen, TOP_PLAIN, "on %s", port->netdev);
	if (*port->parent)
		top_item(pen, TOP_PLAIN, "a VF of %s", port->parent);
	if (*port->state)
		top_item(pen, strcmp(port->state, "ACTIVE") == 0 ? TOP_GOOD : TOP_WARNING, "%s",
			 port->state);
	if (port->bits_per_second)
		top_item(pen, TOP_PLAIN, "%g Gbit/s", (double)port->bits_per_second / 1e9);
}

/* "discards 12 (+3, 1/s)": the device's total, its gain since the start, and its rate. */
static struct top_cell reading_text(const char *name, const struct rscope_reading *reading)
{
	double rate = top_reading_rate(reading);
	struct top_cell total = top_cell("%s %" PRIu64, name, reading->total);
	struct rscope_text gain = top_quantity((double)reading->gained);

	if (!rscope_has_total(reading))
		return top_cell("%s - (unreadable)", name);
	if (reading->state != RSCOPE_COUNTING)
		return top_cell("%s (%s)", total.s,
				reading->state == RSCOPE_SATURATED ? "saturated"
								   : "unreadable now");
	if (rate > 0)
		return top_cell("%s (+%s, %s/s)", total.s, gain.s, top_quantity(rate).s);
	return reading->gained ? top_cell("%s (+%s)", total.s, gain.s) : total;
}

static void write_reading(struct top_pen *pen, const char *name,
			  const struct rscope_reading *reading, enum top_style if_gained)
{
	enum top_style style = reading->gained ? if_gained : TOP_DIM;

	if (reading->state != RSCOPE_ABSENT)
		top_item(pen, reading->state == RSCOPE_COUNTING ? style : TOP_WARNING, "%s",
			 reading_text(name, reading).s);
}

static void write_counters(struct top_pen *pen, const struct rscope_port *port, const char *label,
			   int counters)
{
	top_section(pen, label);
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++) {
		enum top_style style = TOP_PORT_FAULTS & 1 << i ? TOP_WARNING : TOP_PLAIN;

		if (counters & 1 << i)
			write_reading(pen, rscope_port_metrics[i].label, &port->counters[i],
				      TOP_PORT_FAILURES & 1 << i ? TOP_ERROR : style);
	}
	if (pen->x == pen->indent)
		top_put(pen, TOP_PLAIN, "-");
}

static void write_absent(struct top_pen *pen, const struct rscope_port *port)
{
	int written = 0;

	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++) {
		if (port->counters[i].state != RSCOPE_ABSENT)
			continue;
		if (!written++)
			top_section(pen, "Absent");
		top_item(pen, TOP_DIM, "%s", rscope_port_metrics[i].label);
	}
}

static void write_pause_way(struct top_pen *pen, const struct rscope_port_pause *pause, int way)
{
	const char *name = way == RSCOPE_PAUSE_SENT ? "sent" : "received";
	double share = top_pause_share(pause);

	write_reading(pen, top_cell("frames %s", name).s, &pause->frames, TOP_WARNING);
	if (!isnan(share))
		top_item(pen, share > 0 ? TOP_WARNING : TOP_DIM, "%s paused %s of the time",
			 way == RSCOPE_PAUSE_SENT ? "the peer" : "this port", top_percent(share).s);
}

/* Priorities that have never been paused are left out: there are nine, and one or two in use. */
static void write_pauses(struct top_pen *pen, const struct rscope_port *port)
{
	bool counted = false;
	int written = 0;

	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		const struct rscope_port_pause *ways = port->pause[priority];
		bool used = false;

		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			counted |= ways[way].frames.state || ways[way].microseconds.state;
			used |= ways[way].frames.total || ways[way].microseconds.total;
		}
		if (!used)
			continue;
		top_section(pen, written++ ? "" : "Pause");
		top_item(pen, TOP_STRONG, "%s",
			 priority == RSCOPE_LINK_PAUSE ? "link"
						       : top_cell("priority %d", priority).s);
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			write_pause_way(pen, &ways[way], way);
	}
	if (written)
		return;
	top_section(pen, "Pause");
	top_wrap(pen, TOP_DIM, "%s", counted ? "none on any priority" : "- (no counters)");
}

static void write_events(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			 const struct rscope_port *port)
{
	struct rscope_text name = rscope_port_text(port);
	int written = 0;

	for (size_t i = snapshot->host.events.count; i-- && written < MOST_EVENTS;) {
		const struct rscope_event *event = &snapshot->host.events.items[i];

		if (strcmp(event->port.s, name.s) != 0)
			continue;
		top_section(pen, written++ ? "" : "Events");
		top_wrap(pen, TOP_PLAIN, "%s %s: %s", top_time_of_day(snapshot, event->ns).s,
			 event->kind, event->text);
	}
}

static void write_gids(struct top_pen *pen, const struct rscope_port *port)
{
	for (size_t i = 0; i < port->gids.count && i < MOST_GIDS; i++) {
		const struct rscope_gid *gid = &port->gids.items[i];

		top_section(pen, i ? "" : "GIDs");
		top_wrap(pen, TOP_PLAIN, "%u  %s  %s%s%s", gid->index,
			 rscope_addr_text(&gid->address).s, gid->type, *gid->netdev ? " on " : "",
			 gid->netdev);
	}
	if (port->gids.count > MOST_GIDS)
		top_item(pen, TOP_DIM, "and %zu more", port->gids.count - MOST_GIDS);
}

void top_write_port(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_port *port = row->item;
	const int traffic = TOP_PORT_BYTES | TOP_PORT_PACKETS;

	write_link(pen, port);
	top_write_trend(pen, row);
	write_counters(pen, port, "Traffic", traffic);
	write_counters(pen, port, "Counters", ~traffic);
	write_pauses(pen, port);
	write_events(pen, row->snapshot, port);
	write_gids(pen, port);
	if (port->others.count)
		top_section(pen, "Driver's");
	for (size_t i = 0; i < port->others.count; i++)
		write_reading(pen, port->others.items[i].name, &port->others.items[i].reading,
			      TOP_PLAIN);
	write_absent(pen, port);
	top_write_reach(pen, port);
}
