/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The TCP under an iWARP connection: which bytes are new, what was resent and why, and the RTT. */
#pragma once

#include "datapath/track/iwarp/fpdus.h"
#include "datapath/track/setup/mpa.h"

RSCOPE_INLINE __u64 rscope_stream_position(const struct rscope_stream *stream, __u32 seq)
{
	return stream->next + (__s32)(seq - (__u32)stream->next);
}

RSCOPE_INLINE bool rscope_is_iwarp_port(const struct rscope_key *key)
{
	const volatile struct rscope_engine_config *config = rscope_config();
	__u16 src_port = key->id >> 16, dst_port = key->id;

	for (__u32 i = 0; i < RSCOPE_MAX_IWARP_PORTS && i < config->iwarp_port_count; i++)
		if (config->iwarp_ports[i] == src_port || config->iwarp_ports[i] == dst_port)
			return true;
	return false;
}

/* Starts a connection on the stream. Its counts carry on from any earlier one. */
RSCOPE_INLINE void rscope_open_stream(struct rscope_stream *stream,
				      const struct rscope_packet *packet)
{
	__u64 position = 1ULL << 33 | packet->tcp.seq;
	bool negotiated = packet->tcp.mpa_role != RSCOPE_MPA_NONE;

	stream->tally.counts[RSCOPE_RESTARTS] += !!stream->start;
	rscope_note_origin(&stream->origin, packet);
	stream->start = position + (negotiated ? packet->tcp.mpa_bytes : 0);
	stream->next = position;
	stream->acked = position;
	stream->previous_segment = 0;
	stream->recovery_end = 0;
	stream->first_large_end = 0;
	stream->rdmap.reads_outstanding = 0;
	stream->rdmap.reads_out_of_sync = !negotiated;
	stream->rdmap.in_read_response = false;
	stream->ended = false;
	stream->mpa.role = packet->tcp.mpa_role;
	stream->mpa.flags = negotiated ? packet->tcp.mpa_flags : 0;
	stream->mpa.revision = negotiated ? packet->tcp.mpa_revision : 0;
	stream->stall = (struct rscope_stall){ 0 };
	__builtin_memset(stream->rdmap.msns, 0, sizeof(stream->rdmap.msns));
	__builtin_memset(stream->holes, 0, sizeof(stream->holes));
	__builtin_memset(&stream->framer, 0, sizeof(stream->framer));
	stream->framer.framing = negotiated ? RSCOPE_FRAMING_KNOWN : RSCOPE_FRAMING_SEEKING;
	rscope_timers_cancel(&stream->timers);
	rscope_timers_cancel(&stream->read_timers);
}

/* Keeps the hole if there is room. One that is forgotten shows only as a plain resend. */
RSCOPE_INLINE void rscope_add_hole(struct rscope_stream *stream, struct rscope_tcp_hole hole)
{
	for (int i = 0; i < RSCOPE_TCP_HOLES; i++) {
		if (stream->holes[i].start >= stream->holes[i].end) {
			stream->holes[i] = hole;
			return;
		}
	}
}

/* Stacks join segments when they resend, so one can cover several holes. Tells if it did any. */
RSCOPE_INLINE bool rscope_cover_holes(struct rscope_stream *stream, __u64 position, __u64 end)
{
	__u64 covered = 0;

	for (int i = 0; i < RSCOPE_TCP_HOLES; i++) {
		struct rscope_tcp_hole *hole = &stream->holes[i];

		if (hole->start - position < end - position) {
			__u64 rest = rscope_min(end, hole->end);

			covered |= rest - hole->start;
			hole->start = rest;
		}
	}
	return covered;
}

RSCOPE_INLINE void rscope_plan_walk(struct rscope_walk *walk, const struct rscope_stream *stream,
				    const struct rscope_packet *packet, __u64 segment, __u64 from,
				    __u64 to)
{
	from = rscope_max(from, stream->start);
	if (from >= to)
		return;
	walk->start = from - stream->start;
	walk->end = to - stream->start;
	walk->frame_offset = packet->payload_offset + (from - segment);
	walk->at_segment_start = from == segment;
	walk->markers = stream->mpa.peer_flags & RSCOPE_MPA_MARKERS;
	/* FPDUs are whole words, but only the MPA frame shows where the first word starts. */
	walk->stride = stream->mpa.role ? sizeof(__be32) : 1;
}

RSCOPE_INLINE void rscope_new_segment(struct rscope_stream *stream,
				      const struct rscope_packet *packet, __u64 position)
{
	bool framed = stream->framer.framing == RSCOPE_FRAMING_KNOWN && !stream->framer.gathered;
	__u64 end = position + packet->payload_bytes;

	if (position > stream->next) {
		rscope_note(&stream->tally, RSCOPE_TCP_GAPS, RSCOPE_SIGN_GAP, packet->arrival.now);
		rscope_add_hole(stream,
				(struct rscope_tcp_hole){ stream->next, position,
							  framed ? stream->framer.offset + 1 : 0,
							  packet->ip_id, false });
	}
	if (position < stream->next)
		stream->tally.counts[RSCOPE_RETRANSMITTED]++;
	else if (end > stream->acked)
		rscope_timers_start(&stream->timers, end & RSCOPE_24_BITS, 0,
				    rscope_sent_ns(&packet->arrival));
	if (!stream->first_large_end && packet->payload_bytes >= RSCOPE_LARGE_BYTES)
		stream->first_large_end = position + RSCOPE_LARGE_BYTES;
	stream->next = end;
}

RSCOPE_INLINE void rscope_blame_hole(struct rscope_stream *stream, struct rscope_tcp_hole *hole,
				     const struct rscope_packet *packet)
{
	__u64 now = packet->arrival.now;

	if (now < stream->segment_ns) {
		stream->tally.counts[RSCOPE_CAPTURE_REORDERED]++;
	} else if (rscope_id_is_older(packet->ip_id, hole->ip_id)) {
		rscope_note(&stream->tally, RSCOPE_REORDERED, RSCOPE_SIGN_REORDERING, now);
	} else {
		stream->tally.counts[RSCOPE_RETRANSMITTED]++;
		if (!hole->blamed)
			rscope_note(&stream->tally, RSCOPE_LOSSES_BEFORE, RSCOPE_SIGN_LOSS, now);
		hole->blamed = true;
	}
}

/* Takes the bytes of the segment out of the hole that they fall in, and plans a walk over them. */
RSCOPE_INLINE void rscope_fill_stream_hole(struct rscope_stream *stream,
					   struct rscope_tcp_hole *hole,
					   const struct rscope_packet *packet, __u64 position,
					   struct rscope_walk *walk)
{
	__u64 from = rscope_max(position, hole->start);
	__u64 to = rscope_min(position + packet->payload_bytes, hole->end);
	struct rscope_tcp_hole before;

	rscope_blame_hole(stream, hole, packet);
	before = *hole;
	before.end = from;
	hole->start = to;
	if (before.start < before.end)
		rscope_add_hole(stream, before);
	rscope_plan_walk(walk, stream, packet, position, from, to);
	walk->filling = true;
	__builtin_memset(&walk->framer, 0, sizeof(walk->framer));
	walk->framer.offset = rscope_first_place(walk);
	/* The FPDUs before the hole tell where its first one is. If not here, the walk looks. */
	if (before.first_fpdu > walk->framer.offset) {
		walk->framer.offset = before.first_fpdu - 1;
		walk->framer.framing = RSCOPE_FRAMING_KNOWN;
	}
}

/* Why a segment that has passed here before comes again. */
enum rscope_repeat_cause {
	RSCOPE_REPEAT_SIGNALLED,  /* duplicate ACKs or a SACK show that it was lost further on */
	RSCOPE_REPEAT_FOLLOWS_ON, /* from the resend before it */
	RSCOPE_REPEAT_TAIL_PROBE, /* which TCP also sends when nothing is wrong (RFC 8985, 7.3) */
	RSCOPE_REPEAT_TIMEOUT,	  /* it was lost, or its ACK was lost or late */
};

RSCOPE_INLINE enum rscope_repeat_cause rscope_repeat_cause(const struct rscope_stream *stream,
							   const struct rscope_packet *packet,
							   __u64 position)
{
	if (stream->loss_signalled && position >= stream->acked)
		return RSCOPE_REPEAT_SIGNALLED;
	if (position > stream->previous_segment)
		return RSCOPE_REPEAT_FOLLOWS_ON;
	/* Only the first time that the last segment comes again. */
	if (position + packet->payload_bytes == stream->next && position != stream->stall.position)
		return RSCOPE_REPEAT_TAIL_PROBE;
	return RSCOPE_REPEAT_TIMEOUT;
}

RSCOPE_INLINE void rscope_repeated_segment(struct rscope_stream *stream,
					   const struct rscope_packet *packet, __u64 position)
{
	__u64 now = packet->arrival.now;

	stream->tally.counts[RSCOPE_RETRANSMITTED]++;
	switch (rscope_repeat_cause(stream, packet, position)) {
	case RSCOPE_REPEAT_SIGNALLED:
		rscope_note(&stream->tally, RSCOPE_LOSSES_AFTER, RSCOPE_SIGN_LOSS, now);
		break;
	case RSCOPE_REPEAT_FOLLOWS_ON:
		break;
	case RSCOPE_REPEAT_TAIL_PROBE:
		rscope_stall_note(&stream->stall, position, stream->next, now);
		break;
	case RSCOPE_REPEAT_TIMEOUT:
		rscope_stall_note(&stream->stall, position, stream->next, now);
		rscope_note(&stream->tally, RSCOPE_TIMEOUTS, RSCOPE_SIGN_TIMEOUT, now);
		stream->tally.counts[RSCOPE_TIMEOUTS_ANSWERED] += position < stream->acked;
		break;
	}
}

RSCOPE_INLINE void rscope_old_segment(struct rscope_stream *stream,
				      const struct rscope_packet *packet, __u64 position,
				      struct rscope_walk *walk)
{
	__u64 found = RSCOPE_TCP_HOLES;

	rscope_timers_cancel(&stream->timers);
	for (__u64 i = 0; i < RSCOPE_TCP_HOLES; i++) {
		const struct rscope_tcp_hole *hole = &stream->holes[i];

		if (rscope_max(position, hole->start) <
		    rscope_min(position + packet->payload_bytes, hole->end)) {
			found = i;
			break;
		}
	}
	rscope_opaque(found);
	if (found < RSCOPE_TCP_HOLES)
		rscope_fill_stream_hole(stream, &stream->holes[found], packet, position, walk);
	else
		rscope_repeated_segment(stream, packet, position);
}

/* Whether this MPA frame starts a connection, or is the open one's, sent again. */
RSCOPE_INLINE bool rscope_opens_stream(const struct rscope_stream *stream,
				       const struct rscope_packet *packet)
{
	if (!stream->next)
		return true;
	return packet->tcp.mpa_role &&
	       (__u32)stream->start != packet->tcp.seq + packet->tcp.mpa_bytes;
}

/* Accounts for a segment's data, and sets walk->end if there are bytes to look for FPDUs in. */
RSCOPE_STAGE int rscope_apply_segment(const struct rscope_packet *packet, struct rscope_walk *walk)
{
	struct rscope_stream *stream;
	struct rscope_key key;
	__u64 position, end;

	if (!packet || !walk)
		return 0;
	key = packet->key;
	stream = rscope_find_or_add(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return rscope_count_loose(packet, RSCOPE_UNTRACKED);
	rscope_lock(&stream->lock);
	if (rscope_opens_stream(stream, packet))
		rscope_open_stream(stream, packet);
	position = rscope_stream_position(stream, packet->tcp.seq);
	end = position + packet->payload_bytes;
	if (rscope_deduplicate(&stream->copies, &stream->tally, packet,
			       rscope_mix(0, packet->tcp.seq), end > stream->next)) {
		rscope_unlock(&stream->lock);
		return 0;
	}
	rscope_count_side(&stream->tally, RSCOPE_REQUEST_SIDE, packet->dscp);
	walk->overlaps = position < stream->next;
	if (end > stream->next) {
		rscope_plan_walk(walk, stream, packet, position, rscope_max(position, stream->next),
				 end);
		walk->framer = stream->framer;
		rscope_new_segment(stream, packet, position);
	} else if (packet->payload_bytes > 1) {
		/* A keep-alive may repeat one byte (RFC 1122, 4.2.3.6). */
		rscope_old_segment(stream, packet, position, walk);
	}
	stream->previous_segment = position;
	stream->segment_ns = rscope_max(stream->segment_ns, packet->arrival.now);
	rscope_unlock(&stream->lock);
	return 0;
}

RSCOPE_STAGE int rscope_apply_joined_resend(const struct rscope_packet *packet, int unblamed)
{
	struct rscope_stream *stream;
	struct rscope_key key;
	__u64 position;

	if (!packet)
		return 0;
	key = packet->key;
	stream = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return 0;
	rscope_lock(&stream->lock);
	position = rscope_stream_position(stream, packet->tcp.seq);
	if (rscope_cover_holes(stream, position, position + packet->payload_bytes) && unblamed)
		rscope_note(&stream->tally, RSCOPE_LOSSES_BEFORE, RSCOPE_SIGN_LOSS,
			    packet->arrival.now);
	rscope_unlock(&stream->lock);
	return 0;
}

RSCOPE_STAGE int rscope_save_framer(const struct rscope_walk *walk)
{
	struct rscope_stream *stream;
	struct rscope_key key;

	if (!walk)
		return 0;
	key = walk->key;
	stream = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return 0;
	rscope_lock(&stream->lock);
	stream->framer = walk->framer;
	rscope_unlock(&stream->lock);
	return 0;
}

/* The receiver has bytes that never passed here, and nobody resent them. */
RSCOPE_INLINE void rscope_settle_holes(struct rscope_stream *stream)
{
	for (int i = 0; i < RSCOPE_TCP_HOLES; i++) {
		struct rscope_tcp_hole *hole = &stream->holes[i];

		if (hole->start < hole->end && hole->end <= stream->acked) {
			hole->start = hole->end;
			stream->tally.counts[RSCOPE_CAPTURE_MISSED]++;
		}
	}
}

/* As in RFC 5681, 2, but for the window. A copy that the capture made is no duplicate. */
RSCOPE_INLINE bool rscope_is_duplicate_ack(const struct rscope_stream *stream,
					   const struct rscope_packet *packet, __u64 position)
{
	bool copy = packet->capture_point != stream->ack_capture_point ||
		    (packet->ip_id && packet->ip_id == stream->ack_id);

	return position == stream->acked && position < stream->next && !packet->payload_bytes &&
	       !(packet->tcp.flags & RSCOPE_TCP_CONTROL) && !copy;
}

RSCOPE_INLINE void rscope_acknowledge_stream(struct rscope_stream *stream,
					     const struct rscope_packet *packet)
{
	__u64 position = rscope_stream_position(stream, packet->tcp.ack);
	bool duplicate = rscope_is_duplicate_ack(stream, packet, position);

	stream->stall.silent_rounds = 0;
	stream->tally.dscps[RSCOPE_RESPONSE_SIDE] |= 1ULL << (packet->dscp & 63);
	stream->ack_id = packet->ip_id;
	if (position > stream->acked) {
		stream->acked = position;
		stream->ack_capture_point = packet->capture_point;
		if (position >= stream->recovery_end)
			stream->loss_signalled = false;
		rscope_settle_holes(stream);
		rscope_timers_pass(&stream->timers, position & RSCOPE_24_BITS);
		rscope_rtts_add(&stream->rtts,
				rscope_timers_stop(&stream->timers, position & RSCOPE_24_BITS,
						   packet->arrival.now));
	}
	if ((duplicate || packet->tcp.selective_ack) && position < stream->next) {
		stream->loss_signalled = true;
		stream->recovery_end = stream->next;
	}
}

/* What a segment tells about the other direction: its ACK, and the options in its MPA frame. */
RSCOPE_STAGE int rscope_apply_to_peer(const struct rscope_packet *packet)
{
	struct rscope_stream *peer;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = rscope_key_tcp_peer(&packet->key);
	peer = packet->tcp.mpa_role ? rscope_find_or_add(RSCOPE_TABLE_STREAMS, &key)
				    : rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!peer)
		return 0;
	rscope_lock(&peer->lock);
	peer->heard_ns = packet->arrival.now;
	if (packet->tcp.mpa_role)
		peer->mpa.peer_flags = packet->tcp.mpa_flags;
	if (packet->tcp.flags & RSCOPE_TCP_CONTROL)
		peer->ended = true;
	if (peer->next && packet->tcp.flags & RSCOPE_TCP_ACK)
		rscope_acknowledge_stream(peer, packet);
	rscope_unlock(&peer->lock);
	return 0;
}

/* A FIN or RST ends the connection. A SYN also starts another, which need not be iWARP. */
RSCOPE_STAGE int rscope_end_stream(const struct rscope_packet *packet)
{
	struct rscope_stream *stream;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	stream = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return 0;
	rscope_lock(&stream->lock);
	stream->ended = true;
	if (packet->tcp.flags & RSCOPE_TCP_SYN)
		stream->next = 0;
	rscope_unlock(&stream->lock);
	return 0;
}

RSCOPE_INLINE void rscope_track_segment(const struct rscope_frame *frame,
					const struct rscope_packet *packet,
					struct rscope_walk *walk)
{
	const struct rscope_stream *stream = rscope_find(RSCOPE_TABLE_STREAMS, &packet->key);

	if (!stream && !packet->tcp.mpa_role && !rscope_is_iwarp_port(&packet->key))
		return;
	if (packet->tcp.flags & RSCOPE_TCP_CONTROL)
		rscope_end_stream(packet);
	if (packet->tcp.flags & RSCOPE_TCP_SYN)
		return;
	if (packet->tcp.mpa_role)
		rscope_track_mpa_frame(packet);
	else if (packet->tcp.flags & RSCOPE_TCP_CONTROL)
		rscope_track_hang_up(packet);
	rscope_apply_to_peer(packet);
	if (!packet->payload_bytes)
		return;
	/* Closed by a SYN, and not yet opened again by an MPA frame. */
	if (stream && stream->start && !stream->next && !packet->tcp.mpa_role &&
	    !rscope_is_iwarp_port(&packet->key))
		return;

	walk->key = packet->key;
	walk->now = packet->arrival.now;
	walk->sent_ns = rscope_sent_ns(&packet->arrival);
	walk->end = 0;
	walk->scans = 0;
	walk->filling = false;
	walk->overlaps = false;
	rscope_apply_segment(packet, walk);
	if (walk->overlaps)
		rscope_apply_joined_resend(packet, !walk->filling);
	if (!walk->end)
		return;
	rscope_walk_fpdus(frame, walk);
	if (!walk->filling)
		rscope_save_framer(walk);
}
