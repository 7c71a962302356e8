// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of pause frames, by sender and priority. */
#include <errno.h>

#include "top/cells.h"

/* A quantum is the time that the link takes to send this many bits. */
#define QUANTUM_BITS 512
#define EXAMPLE_GBITS 100

enum figure {
	FRAMES,
	STOPS,
	QUANTA,
	STORM,
	QUIET
};

static struct top_cell sender(const struct top_row *row, int unused)
{
	const struct rscope_pause *pause = row->item;

	return top_cell("%s", rscope_mac_text(pause->sender).s);
}

static struct top_cell priority(const struct top_row *row, int unused)
{
	const struct rscope_pause *pause = row->item;

	return pause->priority == RSCOPE_LINK_PAUSE ? top_cell("link")
						    : top_cell("%u", pause->priority);
}

static double figure(const struct top_row *row, int which)
{
	const struct rscope_pause *pause = row->item;
	const struct rscope_pause_class *counts = &pause->counts;

	switch (which) {
	case FRAMES:
		return (double)counts->frames;
	case STOPS:
		return (double)counts->stops;
	case QUANTA:
		return (double)counts->quanta;
	case STORM:
		return counts->storm_ns
			       ? (double)rscope_elapsed(counts->storm_ns, counts->storm_end_ns)
			       : TOP_NOT_MEASURED;
	default:
		return counts->stops
			       ? (double)rscope_elapsed(counts->stop_ns, row->snapshot->now_ns)
			       : TOP_NOT_MEASURED;
	}
}

static const struct top_column columns[] = {
	TOP_MARK_COLUMN("! there has been a storm"),
	{ "SENDER", "the port that asked for the pause", TOP_ESSENTIAL, .words = sender },
	{ "PRIORITY", "the PFC priority, or the whole link", TOP_ESSENTIAL, .words = priority },
	{ "FRAMES", "pause frames", TOP_ESSENTIAL, TOP_QUANTITY(figure, FRAMES) },
	{ "STOPS", "those that stop traffic; the rest restart it", TOP_ESSENTIAL,
	  TOP_QUANTITY(figure, STOPS) },
	{ "QUANTA", "pause asked for, in units of 512 bit times", TOP_IMPORTANT,
	  TOP_QUANTITY(figure, QUANTA) },
	{ "STORM", "how long the latest storm lasted", TOP_IMPORTANT, TOP_DURATION(figure, STORM) },
	{ "QUIET", "time since the last stop", TOP_USEFUL, TOP_DURATION(figure, QUIET) },
};

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < snapshot->pauses.count; i++) {
		const struct rscope_pause *pause = &snapshot->pauses.items[i];
		uint64_t port = rscope_digest(0, pause->sender, sizeof(pause->sender));
		struct top_row *row =
			top_add_row(rows, pause, rscope_digest(port, &pause->priority, 1));

		if (!row)
			return -ENOMEM;
		row->style = pause->counts.storm_ns ? TOP_WARNING : TOP_PLAIN;
	}
	return 0;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (snapshot->host.ports.count)
		return "No pause frames have been seen as packets, since most NICs consume them. The NIC's own counts are in Ports (7).";
	return "No pause frames have been seen. Most NICs and switches consume them, so there may have been some: ethtool -S has the NIC's own counts.";
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_pause *pause = row->item;
	const struct rscope_pause_class *counts = &pause->counts;

	top_wrap(pen, TOP_STRONG, "%s, priority %s", sender(row, 0).s, priority(row, 0).s);
	top_section(pen, "Frames");
	top_item(pen, TOP_PLAIN, "%llu stop traffic", counts->stops);
	top_item(pen, TOP_PLAIN, "%llu restart it", rscope_elapsed(counts->stops, counts->frames));
	top_section(pen, "Asked for");
	top_wrap(pen, TOP_PLAIN, "%llu quanta: at most %s if the link runs at %d Gbit/s",
		 counts->quanta,
		 rscope_duration_text(counts->quanta * QUANTUM_BITS / EXAMPLE_GBITS).s,
		 EXAMPLE_GBITS);
	if (counts->storm_ns) {
		top_section(pen, "Storm");
		top_wrap(pen, TOP_WARNING, "%s in %s, from %s",
			 rscope_count_text(counts->storm_stops, "stop").s,
			 rscope_duration_text((uint64_t)figure(row, STORM)).s,
			 top_time_of_day(row->snapshot, counts->storm_ns).s);
	}
}

const struct top_view top_pauses_view = {
	.name = "Pauses",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "FRAMES",
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
};
