// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/census.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOST_STREAMS (1 << 20)

/* Eight tries at the longest ACK timeout in common use, which is 4.3 s. */
#define PATIENCE_NS (40 * RSCOPE_SECOND)

/* The packets to one QP, or one way of a TCP connection. */
struct stream {
	uint32_t points;
	uint32_t last_point;
	uint64_t last_ns; /* when its latest packet was there */
};

struct requester {
	uint32_t qpn;
	bool several;
};

struct route {
	size_t points[RSCOPE_MAX_POINTS];
	size_t count;
};

void rscope_census_init(struct rscope_census *census, const struct rscope_layout *layout,
			const struct rscope_matcher *matcher)
{
	*census = (struct rscope_census){ .layout = layout, .matcher = matcher };
	rscope_hash_init(&census->streams, sizeof(struct stream));
	rscope_hash_init(&census->requesters, sizeof(struct requester));
	rscope_hash_init(&census->stretches, sizeof(struct rscope_stretch));
	rscope_absences_init(&census->absences);
}

void rscope_census_free(struct rscope_census *census)
{
	struct rscope_stretch *stretch;

	rscope_hash_for_each(stretch, &census->stretches)
		free(stretch->segment.losses.items);
	rscope_hash_clear(&census->streams);
	rscope_hash_clear(&census->requesters);
	rscope_hash_clear(&census->stretches);
	rscope_absences_free(&census->absences);
}

/* Where the times cannot tell, the point that saw more is nearer the source. */
static bool precedes(const struct rscope_layout *layout, const struct rscope_way *way,
		     const struct rscope_way *back, size_t a, size_t b)
{
	const struct rscope_point_clock *first = &layout->sites[a].clock,
					*second = &layout->sites[b].clock;

	if (first->two_way && second->two_way && way->lead[a][b])
		return way->lead[a][b] > 0;
	if (way->at[a].packets != way->at[b].packets)
		return way->at[a].packets > way->at[b].packets;
	if (back && back->at[a].packets != back->at[b].packets)
		return back->at[a].packets < back->at[b].packets;
	return (first->offset_ns < second->offset_ns ||
		(first->offset_ns == second->offset_ns && a < b)) == (!back || way->opened);
}

static struct route route_of(const struct rscope_census *census, const struct rscope_held *held,
			     const struct stream *stream)
{
	struct rscope_key hosts = rscope_way_of(&held->packet),
			  reverse = rscope_key_reversed(&hosts, 0);
	const struct rscope_way *back = rscope_hash_find(&census->matcher->ways, &reverse);
	const struct rscope_layout *layout = census->layout;
	uint32_t points = held->way->points | (back ? back->points : 0), ahead = stream->points;
	struct route all = { 0 }, route = { 0 };

	for (size_t point = 0; point < layout->count; point++) {
		size_t at = all.count;

		if (!(points >> point & 1) && !layout->sites[point].bare)
			continue;
		for (; at && precedes(layout, held->way, back, point, all.points[at - 1]); at--)
			all.points[at] = all.points[at - 1];
		all.points[at] = point;
		all.count++;
	}
	/* A QP that gets past a point without ever being seen there takes another path. */
	for (size_t i = 0; i < all.count; i++) {
		size_t point = all.points[i];

		if (!ahead || (ahead >> point & 1))
			route.points[route.count++] = point;
		ahead &= ~(1U << point);
	}
	return route;
}

static void name_site(char name[RSCOPE_POINT_NAME_BYTES], const struct rscope_site *site)
{
	const char *path = site->paths.items[0];

	snprintf(name, RSCOPE_POINT_NAME_BYTES, "%s",
		 path + rscope_elapsed(RSCOPE_POINT_NAME_BYTES - 1, strlen(path)));
	rscope_defuse(name);
}

static struct rscope_stretch *stretch_of(struct rscope_census *census,
					 const struct rscope_held *held, const struct route *route,
					 size_t position)
{
	const struct rscope_site *from = &census->layout->sites[route->points[position]],
				 *to = &census->layout->sites[route->points[position + 1]];
	struct rscope_key key = rscope_way_of(&held->packet);
	struct rscope_stretch *stretch;

	key.id = route->points[position];
	key.scope = route->points[position + 1];
	stretch = rscope_hash_find_or_add(&census->stretches, &key);
	if (!stretch)
		return NULL;
	if (!*stretch->segment.from) {
		name_site(stretch->segment.from, from);
		name_site(stretch->segment.to, to);
		stretch->segment.src = key.src;
		stretch->segment.dst = key.dst;
		stretch->two_way = from->clock.two_way && to->clock.two_way;
	}
	stretch->segment.position = position;
	return stretch;
}

static void count_crossing(struct rscope_stretch *stretch, const struct rscope_seen *from,
			   const struct rscope_seen *to)
{
	struct rscope_path_segment *segment = &stretch->segment;
	uint64_t delay_ns = rscope_elapsed(from->ns, to->ns);

	segment->arrived++;
	segment->delay_min_ns =
		stretch->delays++ ? rscope_min(segment->delay_min_ns, delay_ns) : delay_ns;
	segment->delay_max_ns = rscope_max(segment->delay_max_ns, delay_ns);
	stretch->delay_sum_ns += (double)delay_ns;
	segment->ecn_marked += to->congested && !from->congested;
	segment->ecn_cleared += from->congested && !to->congested;
	if (from->dscp != to->dscp) {
		segment->dscp_changed++;
		segment->dscp_known = true;
		segment->dscp_from = from->dscp;
		segment->dscp_to = to->dscp;
	}
}

static bool was_running(const struct rscope_site *site, uint64_t ns)
{
	return ns >= site->first_ns && ns <= site->last_ns;
}

/* Counts the segments that it is known to have crossed, and fills in where it was last seen. */
static int walk(struct rscope_census *census, const struct rscope_held *held, struct stream *stream,
		struct rscope_absence *absence)
{
	struct route route = route_of(census, held, stream);
	const struct rscope_site *sites = census->layout->sites;
	uint64_t ns = held->packet.arrival.now;
	uint32_t ahead = held->points;

	for (size_t i = 0; i + 1 < route.count && ahead; i++) {
		size_t from = route.points[i], to = route.points[i + 1];
		struct rscope_stretch *stretch = stretch_of(census, held, &route, i);
		const struct rscope_seen *near = &held->seen[from], *far = &held->seen[to];

		if (!stretch)
			return -ENOMEM;
		ahead &= ~(1U << from);
		if (near->ns && far->ns) {
			count_crossing(stretch, near, far);
			if (i + 2 < route.count)
				continue;
			stretch->segment.reordered +=
				stream->last_point == to && far->ns < stream->last_ns;
			stream->last_point = to;
			stream->last_ns = far->ns;
		} else if (!ahead) {
			uint64_t due_ns = near->ns + stretch->segment.delay_min_ns;

			*absence = (struct rscope_absence){
				stretch, near->ns,
				due_ns<sites[to].first_ns, due_ns> sites[to].last_ns
			};
		} else if (was_running(&sites[from], ns) && was_running(&sites[to], ns)) {
			stretch->segment.arrived++;
			stretch->segment.capture_missed++;
		}
	}
	return 0;
}

int rscope_census_enter(struct rscope_census *census, const struct rscope_held *held)
{
	const struct rscope_packet *packet = &held->packet;
	struct rscope_key hosts = rscope_way_of(packet), key = packet->key;
	struct rscope_absence absence = { 0 };
	struct requester *requester;
	struct stream *stream;

	if (!held->way || packet->multicast)
		return 0;
	if (census->streams.count == MOST_STREAMS)
		rscope_hash_remove(&census->streams, rscope_hash_next(&census->streams, NULL));
	stream = rscope_hash_find_or_add(&census->streams, &key);
	requester = rscope_hash_find_or_add(&census->requesters, &hosts);
	if (!stream || !requester)
		return -ENOMEM;
	stream->points |= held->points;
	if (packet->kind == RSCOPE_ROCE_REQUEST) {
		requester->several |= requester->qpn && requester->qpn != key.id;
		requester->qpn = key.id;
	}
	rscope_absences_settle(&census->absences, rscope_elapsed(PATIENCE_NS, packet->arrival.now));
	return walk(census, held, stream, &absence)
		       ?: rscope_absences_see(&census->absences, packet, held->points,
					      !requester->several,
					      absence.stretch ? &absence : NULL);
}

static bool passes(const struct rscope_filter *filter, const struct rscope_path_segment *segment)
{
	for (size_t i = 0; i < filter->host_count; i++)
		if (rscope_prefix_contains(&filter->hosts[i], &segment->src) ||
		    rscope_prefix_contains(&filter->hosts[i], &segment->dst))
			return true;
	return !filter->host_count;
}

static int by_time(const void *left, const void *right)
{
	const struct rscope_lost_packet *a = left, *b = right;

	return rscope_compare(a->ns, b->ns) ?: rscope_compare(a->psn, b->psn);
}

static int list_points(const struct rscope_layout *layout, struct rscope_path *path)
{
	for (const struct rscope_site *site = layout->sites; site < layout->sites + layout->count;
	     site++) {
		struct rscope_point *point = rscope_list_add(&path->points);

		if (!point)
			return -ENOMEM;
		name_site(point->name, site);
		point->files = site->paths.count;
		point->offset_ns = site->aligned ? (double)site->clock.offset_ns : NAN;
		point->drift_ppm = site->clock.drift != 0 ? site->clock.drift * 1e6 : NAN;
	}
	return 0;
}

int rscope_census_close(struct rscope_census *census, const struct rscope_filter *filter,
			struct rscope_path *path)
{
	struct rscope_stretch *stretch;

	rscope_absences_settle(&census->absences, UINT64_MAX);
	rscope_hash_for_each(stretch, &census->stretches) {
		struct rscope_path_segment *segment = &stretch->segment, *added;

		segment->sent = segment->arrived + segment->lost + segment->undecided;
		if (!segment->sent || !passes(filter, segment))
			continue;
		segment->delay_known = stretch->delays && stretch->two_way;
		segment->delay_mean_ns =
			(uint64_t)(stretch->delay_sum_ns / (double)(stretch->delays ?: 1));
		rscope_list_sort(&segment->losses, by_time);
		added = rscope_list_add(&path->segments);
		if (!added)
			return -ENOMEM;
		*added = *segment;
		segment->losses.items = NULL;
	}
	rscope_sort_segments(path);
	return path->segments.count ? list_points(census->layout, path) : 0;
}
