/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagram-iWARP: one sender's messages to one peer. reliable.h has those that are resent. */
#pragma once

#include "datapath/track/iwarp/reliable.h"

/* A place in a stream that sorts as the sender sent it, while the MSNs are near each other. */
RSCOPE_INLINE __s64 rscope_datagram_distance(const struct rscope_datagrams *flow,
					     const struct rscope_segment *segment)
{
	return (__s64)(__s32)(segment->msn - flow->next_msn) * 2 * RSCOPE_DGRAM_MESSAGE_BYTES +
	       ((__s64)segment->offset - flow->next_offset);
}

RSCOPE_INLINE void rscope_note_datagram_gap(struct rscope_datagrams *flow,
					    const struct rscope_segment *segment, __u64 now)
{
	__u32 skipped = segment->msn - flow->window.highest;

	rscope_note(&flow->tally, RSCOPE_DATAGRAM_GAPS, RSCOPE_SIGN_GAP, now);
	if (skipped < 2)
		return;
	flow->tally.counts[RSCOPE_MSN_GAPS]++;
	flow->tally.counts[RSCOPE_MESSAGES_SKIPPED] += skipped - 1;
}

RSCOPE_INLINE void rscope_count_datagram(struct rscope_datagrams *flow,
					 const struct rscope_segment *segment,
					 const struct rscope_packet *packet)
{
	enum rscope_msn_standing standing =
		rscope_msn_standing(&flow->window, segment->stream, segment->msn);
	__s64 distance = rscope_datagram_distance(flow, segment);
	bool ours = segment->stream == flow->window.stream;

	rscope_count_side(&flow->tally, RSCOPE_REQUEST_SIDE, packet->dscp);
	rscope_count_operation(&flow->tally, segment->tagged ? RSCOPE_OP_WRITE : RSCOPE_OP_SEND,
			       segment->payload_bytes);
	if (standing == RSCOPE_MSN_FIRST)
		flow->tally.counts[RSCOPE_RESTARTS] += !!flow->window.stream;
	else if (!ours || distance < 0)
		rscope_note(&flow->tally, RSCOPE_REORDERED, RSCOPE_SIGN_REORDERING,
			    packet->arrival.now);
	else if (distance && !flow->blind)
		rscope_note_datagram_gap(flow, segment, packet->arrival.now);
	if (standing == RSCOPE_MSN_FIRST || (ours && distance >= 0)) {
		bool last = rscope_segment_is_last(segment);

		flow->next_msn = segment->msn + last;
		flow->next_offset = last ? 0 : segment->offset + segment->payload_bytes;
		flow->blind = false;
	}
	if (standing <= RSCOPE_MSN_LATE) {
		flow->tally.counts[RSCOPE_MESSAGES]++;
		rscope_msn_note(&flow->window, segment->stream, segment->msn);
	}
}

/* How far through a UDP packet, which offload may have made of many datagrams, reading has come. */
struct rscope_datagram_place {
	union {
		struct rscope_dgram_header unreliable;
		struct rscope_reliable_preamble reliable;
	} header;
	struct rscope_segment segment;
	__u32 offset;
	__u32 count;
};

/* Tells whether to read on. Only a packet's first datagram decides whether it is a copy. */
RSCOPE_STAGE int rscope_apply_datagram(const struct rscope_packet *packet,
				       const struct rscope_datagram_place *place)
{
	const struct rscope_segment *segment;
	struct rscope_datagrams *flow;
	struct rscope_key key;
	bool fresh, copy = false;

	if (!packet || !place)
		return false;
	segment = &place->segment;
	key = packet->key;
	flow = rscope_find_or_add(RSCOPE_TABLE_DATAGRAMS, &key);
	if (!flow)
		return rscope_count_loose(packet, RSCOPE_UNTRACKED);
	rscope_lock(&flow->lock);
	if (!flow->tally.counts[RSCOPE_FRAMES])
		rscope_note_origin(&flow->origin, packet);
	fresh = segment->stream == flow->window.stream
			? rscope_datagram_distance(flow, segment) >= 0
			: segment->stream != flow->window.former_stream;
	if (!place->count)
		copy = rscope_deduplicate(&flow->copies, &flow->tally, packet,
					  rscope_mix(segment->msn, segment->offset), fresh);
	if (!copy)
		rscope_count_datagram(flow, segment, packet);
	rscope_unlock(&flow->lock);
	return !copy;
}

/* The rest of a joined packet cannot be read, so what follows it is no gap. */
RSCOPE_STAGE int rscope_lose_sight(const struct rscope_packet *packet)
{
	struct rscope_datagrams *flow;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	flow = rscope_find(RSCOPE_TABLE_DATAGRAMS, &key);
	if (!flow)
		return 0;
	rscope_lock(&flow->lock);
	flow->blind = true;
	rscope_note(&flow->tally, RSCOPE_FRAMING_LOST, RSCOPE_SIGN_GAP, packet->arrival.now);
	rscope_unlock(&flow->lock);
	return 0;
}

struct rscope_datagram_reader {
	const struct rscope_frame *frame;
	const struct rscope_packet *packet;
	struct rscope_datagram_place *place;
};

/* A reliable preamble is the shorter, and saved headers end with it. */
RSCOPE_INLINE bool rscope_read_datagram_header(const struct rscope_frame *frame,
					       struct rscope_datagram_place *place)
{
	return rscope_frame_read(frame, place->offset, &place->header, sizeof(place->header)) ||
	       (rscope_frame_read(frame, place->offset, &place->header,
				  sizeof(place->header.reliable)) &&
		place->header.reliable.magic == rscope_be32(RSCOPE_RELIABLE_MAGIC));
}

/* The datagram's length, or 0 if it is malformed. */
RSCOPE_INLINE __u32 rscope_decode_datagram(struct rscope_datagram_place *place, bool reliable)
{
	if (reliable)
		return rscope_reliable_payload_bytes(&place->header.reliable) < 0
			       ? 0
			       : rscope_be16(place->header.reliable.length);
	return rscope_segment_decode(&place->header.unreliable, &place->segment)
		       ? 0
		       : place->segment.datagram_bytes;
}

static long rscope_read_datagram(__u32 index, void *context)
{
	const struct rscope_datagram_reader *reader = context;
	const struct rscope_packet *packet = reader->packet;
	struct rscope_datagram_place *place = reader->place;
	const struct rscope_reliable_preamble *preamble = &place->header.reliable;
	__u32 end = packet->payload_offset + packet->payload_bytes;
	bool captured = rscope_read_datagram_header(reader->frame, place);
	bool reliable = preamble->magic == rscope_be32(RSCOPE_RELIABLE_MAGIC);
	__u32 bytes = captured ? rscope_decode_datagram(place, reliable) : 0;

	if (!bytes || bytes > end - place->offset) {
		if (place->count)
			rscope_lose_sight(packet);
		else
			rscope_count_loose(packet,
					   captured || packet->payload_bytes < sizeof(place->header)
						   ? RSCOPE_MALFORMED
						   : RSCOPE_TRUNCATED);
		return true;
	}
	if (!(reliable ? rscope_apply_reliable(packet, preamble, place->count)
		       : rscope_apply_datagram(packet, place)))
		return true;
	if (reliable && preamble->echo)
		rscope_apply_echo(packet, preamble);
	place->count++;
	place->offset += bytes;
	return place->offset == end;
}

RSCOPE_INLINE void rscope_track_datagrams(const struct rscope_frame *frame,
					  const struct rscope_packet *packet,
					  struct rscope_datagram_place *place)
{
	struct rscope_datagram_reader reader = { frame, packet, place };

	place->offset = packet->payload_offset;
	place->count = 0;
	rscope_repeat(RSCOPE_DGRAM_MAX_JOINED, rscope_read_datagram, &reader);
}
