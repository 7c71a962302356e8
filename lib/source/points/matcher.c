// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/matcher.h"

#include <errno.h>
#include <string.h>

#define MOST_BYTES (128 << 20)
#define MOST_WAYS 65536
#define MOST_TWINS 32

/* A switch that mirrors two ports shows a packet twice within this. */
#define COPY_NS (RSCOPE_SECOND / 1000)

void rscope_matcher_init(struct rscope_matcher *matcher, size_t point_count, uint64_t span_ns)
{
	*matcher = (struct rscope_matcher){ .point_count = point_count, .span_ns = span_ns };
	rscope_hash_init(&matcher->twins, sizeof(struct rscope_held *));
	rscope_hash_init(&matcher->ways, sizeof(struct rscope_way));
}

static size_t size_of(const struct rscope_matcher *matcher, const struct rscope_record *record)
{
	return sizeof(struct rscope_held) + matcher->point_count * sizeof(struct rscope_seen) +
	       record->captured;
}

static void unlink_held(struct rscope_matcher *matcher, struct rscope_held *held)
{
	*(held->earlier ? &held->earlier->later : &matcher->first) = held->later;
	*(held->later ? &held->later->earlier : &matcher->last) = held->earlier;
}

/* Before NULL is at the end. */
static void link_before(struct rscope_matcher *matcher, struct rscope_held *held,
			struct rscope_held *next)
{
	held->later = next;
	held->earlier = next ? next->earlier : matcher->last;
	*(held->earlier ? &held->earlier->later : &matcher->first) = held;
	*(next ? &next->earlier : &matcher->last) = held;
}

static void end_loneliness(const struct rscope_matcher *matcher, struct rscope_held *held)
{
	for (size_t i = 0; held->way && i < matcher->point_count; i++)
		if (held->way->at[i].alone == held)
			held->way->at[i].alone = held->older_alone;
	if (held->older_alone)
		held->older_alone->newer_alone = held->newer_alone;
	if (held->newer_alone)
		held->newer_alone->older_alone = held->older_alone;
	held->older_alone = held->newer_alone = NULL;
}

/* Packets that an earlier point missed go back to their place, or they would look reordered. */
static void restore_order(struct rscope_matcher *matcher, size_t point, struct rscope_held *next)
{
	struct rscope_held *held;

	while ((held = next->way->at[point].alone) &&
	       held->record.arrival.now > next->record.arrival.now) {
		end_loneliness(matcher, held);
		unlink_held(matcher, held);
		link_before(matcher, held, next);
		held->record.arrival.now = next->record.arrival.now;
		next = held;
	}
}

static void note_sighting(struct rscope_held *held, size_t point,
			  const struct rscope_packet *packet)
{
	held->seen[point] = (struct rscope_seen){ packet->arrival.now, packet->capture_point,
						  packet->dscp, packet->congested };
	held->points |= 1U << point;
	if (held->way) {
		held->way->points |= 1U << point;
		held->way->at[point].packets++;
	}
}

static void match(struct rscope_matcher *matcher, struct rscope_held *held, size_t point,
		  const struct rscope_packet *packet)
{
	struct rscope_way *way = held->way;
	uint64_t now = packet->arrival.now;

	for (size_t i = 0; i < matcher->point_count; i++) {
		if (held->seen[i].ns && held->seen[i].ns < now && way->lead[i][point] < INT8_MAX) {
			way->lead[i][point]++;
			way->lead[point][i]--;
		}
	}
	way->at[point].delay_ns = rscope_elapsed(held->record.arrival.now, now);
	note_sighting(held, point, packet);
	end_loneliness(matcher, held);
	restore_order(matcher, point, held);
}

/* Without an IP id a resend is its original's twin. The one whose delay is as usual is meant. */
static struct rscope_held *likeliest(struct rscope_held *twin, size_t point, uint64_t now)
{
	struct rscope_held *best = NULL;
	uint64_t least = UINT64_MAX;

	for (int i = 0; twin && i < MOST_TWINS; twin = twin->older_twin, i++) {
		uint64_t due = twin->record.arrival.now + twin->way->at[point].delay_ns;
		uint64_t miss = now > due ? now - due : due - now;

		if (!twin->seen[point].ns && miss <= least) {
			least = miss;
			best = twin;
		}
	}
	return best;
}

static struct rscope_held *hold(struct rscope_matcher *matcher, const struct rscope_record *record,
				const struct rscope_packet *packet)
{
	struct rscope_held *held = calloc(1, size_of(matcher, record));

	if (!held)
		return NULL;
	held->record = *record;
	held->record.bytes =
		memcpy(held->seen + matcher->point_count, record->bytes, record->captured);
	held->packet = *packet;
	matcher->bytes += size_of(matcher, record);
	link_before(matcher, held, NULL);
	return held;
}

static int follow(struct rscope_matcher *matcher, struct rscope_held *held, size_t point,
		  uint64_t digest)
{
	struct rscope_key hosts = rscope_way_of(&held->packet), key = rscope_digest_key(digest);
	struct rscope_way *way = rscope_hash_find(&matcher->ways, &hosts);
	struct rscope_held **newest;

	if (!way && matcher->ways.count == MOST_WAYS)
		return -E2BIG;
	way = way ?: rscope_hash_find_or_add(&matcher->ways, &hosts);
	newest = way ? rscope_hash_find_or_add(&matcher->twins, &key) : NULL;
	if (!newest)
		return -ENOMEM;
	if (!way->points) {
		struct rscope_key back = rscope_key_reversed(&hosts, 0);

		way->opened = !rscope_hash_find(&matcher->ways, &back);
	}
	held->way = way;
	held->digest = digest;
	held->older_twin = *newest;
	if (*newest)
		(*newest)->newer_twin = held;
	*newest = held;
	held->older_alone = way->at[point].alone;
	if (held->older_alone)
		held->older_alone->newer_alone = held;
	way->at[point].alone = held;
	note_sighting(held, point, &held->packet);
	return 0;
}

int rscope_matcher_add(struct rscope_matcher *matcher, size_t point,
		       const struct rscope_record *record)
{
	struct rscope_packet packet;
	uint64_t digest = rscope_sight(record, &packet), now = record->arrival.now;
	struct rscope_key key = rscope_digest_key(digest);
	struct rscope_held **newest = digest ? rscope_hash_find(&matcher->twins, &key) : NULL,
			   *held;

	matcher->now_ns = now;
	if (newest) {
		const struct rscope_seen *seen = &(*newest)->seen[point];

		/* The same point has it twice: in parts that overlap, or on two ports. */
		if (seen->ns && seen->capture_point != packet.capture_point &&
		    now - seen->ns < COPY_NS) {
			/* A group's copies are its fan-out. */
			if (!packet.multicast || now == seen->ns)
				return 0;
			return hold(matcher, record, &packet) ? 0 : -ENOMEM;
		}
		held = likeliest(*newest, point, now);
		if (held) {
			match(matcher, held, point, &packet);
			return 0;
		}
	}
	held = hold(matcher, record, &packet);
	if (!held)
		return -ENOMEM;
	return digest ? follow(matcher, held, point, digest) : 0;
}

bool rscope_matcher_is_due(const struct rscope_matcher *matcher)
{
	return matcher->first &&
	       (matcher->bytes > MOST_BYTES || rscope_elapsed(matcher->first->record.arrival.now,
							      matcher->now_ns) > matcher->span_ns);
}

struct rscope_held *rscope_matcher_take(struct rscope_matcher *matcher)
{
	struct rscope_held *held = matcher->first;

	if (!held)
		return NULL;
	unlink_held(matcher, held);
	end_loneliness(matcher, held);
	matcher->bytes -= size_of(matcher, &held->record);
	if (held->older_twin)
		held->older_twin->newer_twin = held->newer_twin;
	if (held->newer_twin) {
		held->newer_twin->older_twin = held->older_twin;
	} else if (held->digest) {
		struct rscope_key key = rscope_digest_key(held->digest);
		struct rscope_held **newest = rscope_hash_find(&matcher->twins, &key);

		*newest = held->older_twin;
		if (!*newest)
			rscope_hash_remove(&matcher->twins, newest);
	}
	return held;
}

void rscope_matcher_free(struct rscope_matcher *matcher)
{
	for (struct rscope_held *held = matcher->first, *next; held; held = next) {
		next = held->later;
		free(held);
	}
	rscope_hash_clear(&matcher->twins);
	rscope_hash_clear(&matcher->ways);
}
