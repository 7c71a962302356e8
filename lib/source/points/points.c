// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/points.h"

#include <errno.h>

#include "source/points/census.h"

#define LEAST_SPAN_NS RSCOPE_SECOND

struct feed {
	struct rscope_capture *capture;
	struct rscope_record record;
	bool has_record;
};

struct rscope_points {
	struct rscope_layout layout;
	struct feed feeds[RSCOPE_MAX_POINTS];
	struct rscope_matcher matcher;
	struct rscope_census census;
	struct rscope_held *current;
	struct rscope_snapshot *notes;
	uint64_t longest_delay_ns;
	bool overran;
};

static int advance(struct rscope_points *points, size_t point, struct rscope_error *error)
{
	struct feed *feed = &points->feeds[point];
	const struct rscope_record *record;
	int result = rscope_capture_next(feed->capture, &record, error);

	feed->has_record = result > 0;
	if (result <= 0)
		return result;
	feed->record = *record;
	feed->record.ahead = NULL; /* The record outlives the block that it came from. */
	feed->record.arrival.now =
		rscope_align(&points->layout.sites[point].clock, record->arrival.now);
	return 0;
}

int rscope_points_open(const char *const *paths, size_t count,
		       const struct rscope_input_control *control, struct rscope_snapshot *notes,
		       struct rscope_points **opened, struct rscope_error *error)
{
	struct rscope_points *points = calloc(1, sizeof(*points));
	struct rscope_input_control sampling = *control;
	struct rscope_layout *layout;
	int err;

	*opened = NULL;
	if (!points)
		return rscope_out_of_memory(error);
	layout = &points->layout;
	points->notes = notes;
	err = rscope_lay_out(layout, paths, count, &sampling, notes, error);
	for (size_t i = 0; i < layout->count && !err && !sampling.stopped; i++) {
		const struct rscope_site *site = &layout->sites[i];

		points->longest_delay_ns =
			rscope_max(points->longest_delay_ns, site->clock.spread_ns);
		err = rscope_capture_open(site->paths.items, site->paths.count, control, notes,
					  &points->feeds[i].capture, error)
			      ?: advance(points, i, error);
	}
	rscope_matcher_init(&points->matcher, layout->count,
			    LEAST_SPAN_NS + 2 * points->longest_delay_ns);
	rscope_census_init(&points->census, layout, &points->matcher);
	if (err || !layout->count || sampling.stopped)
		rscope_points_close(points);
	else
		*opened = points;
	return err;
}

/* Reads on until a packet is due, or all files have ended. */
static int fill(struct rscope_points *points, struct rscope_error *error)
{
	struct rscope_matcher *matcher = &points->matcher;

	while (!rscope_matcher_is_due(matcher)) {
		struct feed *next = NULL;
		int err;

		for (struct feed *feed = points->feeds; feed < points->feeds + points->layout.count;
		     feed++)
			if (feed->has_record &&
			    (!next || feed->record.arrival.now < next->record.arrival.now))
				next = feed;
		if (!next)
			return 0;
		err = rscope_matcher_add(matcher, next - points->feeds, &next->record);
		if (err == -E2BIG)
			return rscope_fail(
				error, E2BIG,
				"the captures have too many pairs of hosts to compare; cut them down with a tcpdump filter");
		err = err ? rscope_out_of_memory(error)
			  : advance(points, next - points->feeds, error);
		if (err)
			return err;
	}
	points->overran |= rscope_elapsed(matcher->first->record.arrival.now, matcher->now_ns) <
			   points->longest_delay_ns;
	return 0;
}

int rscope_points_next(struct rscope_points *points, const struct rscope_record **record,
		       struct rscope_error *error)
{
	struct rscope_held *held;
	int err = fill(points, error);

	if (err)
		return err;
	free(points->current);
	held = points->current = rscope_matcher_take(&points->matcher);
	if (!held)
		return 0;
	/* An answer has the time of its last sighting, so that an RTT covers all segments twice. */
	for (size_t i = 0; i < points->layout.count && rscope_is_answer(&held->packet); i++)
		held->record.arrival.now = rscope_max(held->record.arrival.now, held->seen[i].ns);
	*record = &held->record;
	return 1;
}

int rscope_points_count(struct rscope_points *points, struct rscope_tables *tables,
			struct rscope_error *error)
{
	const struct rscope_packet *packet = &points->current->packet;
	union rscope_entry stream;

	if (rscope_is_tcp(packet) &&
	    tables->ops->fetch(tables, RSCOPE_TABLE_STREAMS, &packet->key, &stream, false))
		return 0;
	return rscope_census_enter(&points->census, points->current) ? rscope_out_of_memory(error)
								     : 0;
}

int rscope_points_conclude(struct rscope_points *points, const struct rscope_filter *filter,
			   struct rscope_path *path, struct rscope_error *error)
{
	if (points->overran) {
		rscope_snapshot_warn(
			points->notes,
			"more packets were in flight between the points than can be held, so there are no segments, and some packets count twice; cut the captures to 256 bytes with 'editcap -s 256'");
		return 0;
	}
	return rscope_census_close(&points->census, filter, path) ? rscope_out_of_memory(error) : 0;
}

double rscope_points_progress(const struct rscope_points *points)
{
	return rscope_capture_progress(points->feeds[0].capture);
}

void rscope_points_close(struct rscope_points *points)
{
	if (!points)
		return;
	for (size_t i = 0; i < points->layout.count; i++)
		rscope_capture_close(points->feeds[i].capture);
	free(points->current);
	rscope_census_free(&points->census);
	rscope_matcher_free(&points->matcher);
	rscope_layout_free(&points->layout);
	free(points);
}
