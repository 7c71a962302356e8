/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Counts the RoCE packets that sFlow has sampled. They have rows of their own and meet no state
 * machine, to which every sample would be a gap.
 */
#pragma once

#include "datapath/track/loose.h"
#include "datapath/wire/parse.h"
#include "datapath/wire/sflow.h"

/* Samples and their records together: more than a jumbo frame of real ones has. */
#define RSCOPE_MAX_SFLOW_ITEMS 512
#define RSCOPE_SAMPLED_SCOPE (1U << 31)

/* This completes the seam: gives the cursor what was captured of so many bytes from @offset on. */
RSCOPE_INLINE bool rscope_fill_cursor(const struct rscope_frame *frame, __u32 offset, __u32 bytes,
				      struct rscope_cursor *cursor);

struct rscope_sflow_place {
	struct rscope_arrival arrival;
	__u32 offset;
	__u32 sample_end; /* records lie before this, and the next sample at it */
	__u32 end;
	__u32 rate;
	union {
		struct rscope_sflow_start start;
		struct rscope_sflow_item item;
		struct rscope_sflow_header header;
	};
};

struct rscope_sflow_walk {
	const struct rscope_frame *frame;
	struct rscope_sflow_place *place;
	struct rscope_cursor *cursor;
	struct rscope_packet *packet;
};

RSCOPE_INLINE void rscope_note_rate(struct rscope_tally *tally, __u32 rate)
{
	tally->counts[RSCOPE_SAMPLED]++;
	tally->counts[RSCOPE_ESTIMATED] += rate;
}

RSCOPE_INLINE void rscope_tally_sample(struct rscope_tally *tally, struct rscope_origin *origin,
				       const struct rscope_packet *packet, __u32 rate)
{
	if (!tally->counts[RSCOPE_FRAMES])
		rscope_note_origin(origin, packet);
	rscope_note_rate(tally, rate);
	rscope_count_alone(tally, packet);
}

/* Tells whether it had a row to go to. */
RSCOPE_STAGE int rscope_count_sample(const struct rscope_packet *packet, __u32 rate)
{
	struct rscope_unmatched *unmatched;
	struct rscope_key key;
	struct rscope_qp *qp;

	if (!packet)
		return false;
	key = packet->key;
	key.scope |= RSCOPE_SAMPLED_SCOPE;
	if (packet->kind == RSCOPE_ROCE_REQUEST) {
		qp = rscope_find_or_add(RSCOPE_TABLE_QPS, &key);
		if (!qp)
			return false;
		rscope_lock(&qp->lock);
		rscope_tally_sample(&qp->tally, &qp->origin, packet, rate);
		rscope_unlock(&qp->lock);
		return true;
	}
	unmatched = rscope_find_or_add(RSCOPE_TABLE_UNMATCHED, &key);
	if (!unmatched)
		return false;
	rscope_lock(&unmatched->lock);
	rscope_tally_sample(&unmatched->tally, &unmatched->origin, packet, rate);
	rscope_unlock(&unmatched->lock);
	return true;
}

RSCOPE_STAGE int rscope_track_sample(struct rscope_cursor *cursor, struct rscope_packet *packet,
				     const struct rscope_sflow_place *place)
{
	enum rscope_counter loose = RSCOPE_UNTRACKED;
	struct rscope_tally *tally;

	if (!cursor || !packet || !place)
		return 0;
	rscope_parse(cursor, &place->arrival, packet);
	switch (packet->kind) {
	case RSCOPE_ROCE_REQUEST:
	case RSCOPE_ROCE_RESPONSE:
	case RSCOPE_ROCE_CONGESTION:
		if (rscope_count_sample(packet, place->rate))
			return 0;
		break;
	case RSCOPE_ROCE_MANAGEMENT:
		loose = RSCOPE_MANAGEMENT;
		break;
	case RSCOPE_ROCE_MALFORMED:
		loose = RSCOPE_MALFORMED;
		break;
	case RSCOPE_ROCE_CUT:
		loose = RSCOPE_TRUNCATED;
		break;
	default:
		return 0;
	}
	rscope_count_loose(packet, loose);
	tally = rscope_loose_tally();
	if (tally)
		rscope_note_rate(tally, place->rate);
	return 0;
}

/* From @at to @end is the body of a record that holds a packet's first bytes. */
RSCOPE_INLINE void rscope_read_sampled_header(const struct rscope_sflow_walk *walk, __u32 at,
					      __u32 end)
{
	struct rscope_sflow_place *place = walk->place;
	struct rscope_sflow_header *header = &place->header;
	__u32 protocol, bytes;

	if (end - at < sizeof(*header) ||
	    !rscope_frame_read(walk->frame, at, header, sizeof(*header)))
		return;
	at += sizeof(*header);
	protocol = rscope_be32(header->protocol);
	bytes = rscope_min(rscope_be32(header->header_bytes), end - at);
	if (protocol != RSCOPE_SFLOW_ETHERNET && protocol != RSCOPE_SFLOW_IPV4 &&
	    protocol != RSCOPE_SFLOW_IPV6)
		return;
	place->arrival.link =
		protocol == RSCOPE_SFLOW_ETHERNET ? RSCOPE_LINK_ETHERNET : RSCOPE_LINK_IP;
	place->arrival.wire_bytes = rscope_be32(header->frame_bytes);
	if (rscope_fill_cursor(walk->frame, at, bytes, walk->cursor))
		rscope_track_sample(walk->cursor, walk->packet, place);
}

/* Takes one sample or record. Any but those that lead to a packet's header is stepped over. */
static long rscope_sflow_step(__u32 index, void *context)
{
	const struct rscope_sflow_walk *walk = context;
	struct rscope_sflow_place *place = walk->place;
	__u32 at = place->offset + sizeof(place->item), format, end, rate_at;
	bool is_record = place->offset < place->sample_end;

	if (at > place->end ||
	    !rscope_frame_read(walk->frame, place->offset, &place->item, sizeof(place->item)))
		return true;
	format = rscope_be32(place->item.format);
	/* The first fragment of a datagram ends inside a sample. */
	end = at + rscope_min(rscope_be32(place->item.bytes), place->end - at);
	place->offset = end;
	if (is_record) {
		place->offset = rscope_min(end, place->sample_end);
		if (format == RSCOPE_SFLOW_RAW_HEADER)
			rscope_read_sampled_header(walk, at, end);
		return false;
	}
	if (format == RSCOPE_SFLOW_FLOW_SAMPLE) {
		rate_at = at + offsetof(struct rscope_sflow_sample, rate);
		at += sizeof(struct rscope_sflow_sample);
	} else if (format == RSCOPE_SFLOW_EXPANDED_FLOW_SAMPLE) {
		rate_at = at + offsetof(struct rscope_sflow_expanded_sample, rate);
		at += sizeof(struct rscope_sflow_expanded_sample);
	} else {
		return false;
	}
	if (!rscope_frame_read(walk->frame, rate_at, &place->rate, sizeof(place->rate)))
		return true;
	place->rate = rscope_be32(place->rate) ?: 1;
	place->sample_end = end;
	place->offset = rscope_min(at, end);
	return false;
}

/* It parses each sample into @packet, which is the datagram's at first. */
RSCOPE_INLINE void rscope_track_sflow(const struct rscope_frame *frame,
				      struct rscope_cursor *cursor, struct rscope_packet *packet,
				      struct rscope_sflow_place *place)
{
	struct rscope_sflow_walk walk = { frame, place, cursor, packet };
	struct rscope_sflow_start *start = &place->start;

	if (!rscope_frame_read(frame, packet->payload_offset, start, sizeof(*start)) ||
	    start->version != rscope_be32(RSCOPE_SFLOW_VERSION))
		return;
	place->arrival = packet->arrival;
	place->arrival.vlan = 0;
	place->end = packet->payload_offset + packet->payload_bytes;
	place->sample_end = 0;
	place->offset = packet->payload_offset + sizeof(*start) + RSCOPE_SFLOW_AFTER_ADDRESS_BYTES;
	if (start->address_type == rscope_be32(RSCOPE_SFLOW_AGENT_IPV4))
		place->offset += sizeof(__be32);
	else if (start->address_type == rscope_be32(RSCOPE_SFLOW_AGENT_IPV6))
		place->offset += sizeof(struct rscope_addr);
	rscope_repeat(RSCOPE_MAX_SFLOW_ITEMS, rscope_sflow_step, &walk);
}
