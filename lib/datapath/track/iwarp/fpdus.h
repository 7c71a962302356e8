/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the FPDUs in a piece of an iWARP stream, and counts them. */
#pragma once

#include "datapath/track/seam.h"

#define RSCOPE_MARKED_BYTES (RSCOPE_MARKER_INTERVAL - RSCOPE_MARKER_BYTES)

/* Places tried without a break once the framing is lost: two of the largest FPDUs' worth. */
#define RSCOPE_EAGER_SCAN_STEPS 32768

/* After that it may not be iWARP at all, and only this many are tried in each segment. */
#define RSCOPE_MAX_SCAN_STEPS 384

/* Enough for a scan, and a 64 KiB skb of the smallest FPDUs. */
#define RSCOPE_MAX_WALK_STEPS (RSCOPE_EAGER_SCAN_STEPS + 4096)

/* A walk over new bytes of one segment. It has its own framer, so that it needs no lock. */
struct rscope_walk {
	struct rscope_key key;
	struct rscope_framer framer;
	__u64 now;
	__u64 sent_ns;
	__u64 start; /* offsets from the end of the MPA frame, markers included */
	__u64 end;
	__u32 frame_offset; /* of the start */
	__u32 scans;
	__u8 stride; /* between places where an FPDU can start */
	bool markers;
	bool filling;  /* a hole behind the stream's own framer */
	bool overlaps; /* the segment starts before the end of an earlier one */
	bool at_segment_start;
};

/* A marker comes first in every 512 bytes of the stream (RFC 5044). */
RSCOPE_INLINE __u64 rscope_with_markers(const struct rscope_walk *walk, __u64 offset)
{
	if (!walk->markers)
		return offset;
	return offset + (offset / RSCOPE_MARKED_BYTES + 1) * RSCOPE_MARKER_BYTES;
}

RSCOPE_INLINE __u64 rscope_without_markers(const struct rscope_walk *walk, __u64 offset)
{
	if (!walk->markers)
		return offset;
	return offset / RSCOPE_MARKER_INTERVAL * RSCOPE_MARKED_BYTES +
	       rscope_max(offset % RSCOPE_MARKER_INTERVAL, RSCOPE_MARKER_BYTES) -
	       RSCOPE_MARKER_BYTES;
}

RSCOPE_INLINE __u64 rscope_first_place(const struct rscope_walk *walk)
{
	__u64 mask = walk->stride - 1;

	return (rscope_without_markers(walk, walk->start) + mask) & ~mask;
}

RSCOPE_INLINE __u8 rscope_rdmap_operation(__u8 opcode)
{
	switch (opcode) {
	case RSCOPE_RDMAP_WRITE:
		return RSCOPE_OP_WRITE;
	case RSCOPE_RDMAP_READ_REQUEST:
		return RSCOPE_OP_READ_REQUEST;
	case RSCOPE_RDMAP_READ_RESPONSE:
		return RSCOPE_OP_READ_RESPONSE;
	case RSCOPE_RDMAP_TERMINATE:
		return RSCOPE_OP_TERMINATE;
	case RSCOPE_RDMAP_ATOMIC_REQUEST:
	case RSCOPE_RDMAP_ATOMIC_RESPONSE:
		return RSCOPE_OP_ATOMIC;
	default:
		return RSCOPE_OP_SEND;
	}
}

/* Only these carry the application's data; the others' bodies are headers. */
RSCOPE_INLINE __u32 rscope_fpdu_payload(const struct rscope_fpdu *fpdu, __u8 operation)
{
	if (operation != RSCOPE_OP_SEND && operation != RSCOPE_OP_WRITE &&
	    operation != RSCOPE_OP_READ_RESPONSE)
		return 0;
	return rscope_be16(fpdu->length) - rscope_ddp_header_bytes(fpdu);
}

/* A Read Request names the buffer that its response goes to. */
RSCOPE_INLINE __u32 rscope_buffer_tag(const struct rscope_tagged_buffer *buffer)
{
	return rscope_mix(rscope_mix(rscope_mix(0, buffer->stag), buffer->offset[0]),
			  buffer->offset[1]) &
	       RSCOPE_24_BITS;
}

/* Responses come in the order of their requests, on the other direction's stream. */
RSCOPE_STAGE int rscope_time_read(const struct rscope_walk *walk)
{
	struct rscope_stream *requester;
	struct rscope_key key;
	__u32 tag;

	if (!walk)
		return 0;
	key = rscope_key_tcp_peer(&walk->key);
	requester = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!requester)
		return 0;
	tag = rscope_buffer_tag(&walk->framer.header.target);
	rscope_lock(&requester->lock);
	requester->rdmap.reads_out_of_sync |=
		!rscope_timers_lead_with(&requester->read_timers, tag);
	rscope_rtts_add(&requester->read_rtts,
			rscope_timers_stop(&requester->read_timers, tag, walk->now));
	requester->rdmap.reads_outstanding -= !!requester->rdmap.reads_outstanding;
	if (!requester->rdmap.reads_outstanding) {
		rscope_timers_cancel(&requester->read_timers);
		requester->rdmap.reads_out_of_sync = false;
	}
	rscope_unlock(&requester->lock);
	return 0;
}

RSCOPE_INLINE void rscope_check_msn(struct rscope_stream *stream, const struct rscope_fpdu *fpdu)
{
	__u32 *latest = &stream->rdmap.msns[rscope_be32(fpdu->queue) % RSCOPE_QUEUES];
	__u32 msn = rscope_be32(fpdu->msn);

	if (*latest && (__s32)(msn - *latest) > 1)
		stream->tally.counts[RSCOPE_MSN_GAPS]++;
	*latest = msn;
}

RSCOPE_INLINE void rscope_note_read_request(struct rscope_stream *stream,
					    const struct rscope_walk *walk)
{
	/* A request that goes untimed would leave its response to stop a later one's timer. */
	if (walk->filling || rscope_timers_running(&stream->read_timers) == RSCOPE_TIMERS)
		stream->rdmap.reads_out_of_sync = true;
	if (!stream->rdmap.reads_out_of_sync)
		rscope_timers_start(&stream->read_timers,
				    rscope_buffer_tag(&walk->framer.header.sink), 0, walk->sent_ns);
	stream->rdmap.reads_outstanding++;
}

RSCOPE_INLINE void rscope_count_fpdu(struct rscope_tally *tally, __u8 operation, __u32 bytes)
{
	tally->counts[RSCOPE_FPDUS]++;
	rscope_count_operation(tally, operation, bytes);
}

/* The guess that ends where the framer's header starts, or NULL. */
RSCOPE_INLINE const struct rscope_guess *rscope_confirmed_guess(const struct rscope_framer *framer)
{
	if (!framer->offset)
		return NULL;
	if (framer->guesses[0].end == framer->offset)
		return &framer->guesses[0];
	return framer->guesses[1].end == framer->offset ? &framer->guesses[1] : NULL;
}

/* Counts the FPDU whose header the framer holds, and a guess that it bears out. */
RSCOPE_STAGE int rscope_take_fpdu(const struct rscope_walk *walk)
{
	const struct rscope_guess *guess;
	const struct rscope_fpdu *fpdu;
	struct rscope_stream *stream;
	bool starts_response = false;
	struct rscope_key key;
	__u8 operation;

	if (!walk)
		return 0;
	key = walk->key;
	stream = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return 0;
	fpdu = &walk->framer.header;
	operation = rscope_rdmap_operation(rscope_fpdu_opcode(fpdu));
	guess = rscope_confirmed_guess(&walk->framer);

	rscope_lock(&stream->lock);
	if (guess)
		rscope_count_fpdu(&stream->tally, guess->operation, guess->payload_bytes);
	rscope_count_fpdu(&stream->tally, operation, rscope_fpdu_payload(fpdu, operation));
	if (!walk->filling && !(fpdu->ddp & RSCOPE_DDP_TAGGED))
		rscope_check_msn(stream, fpdu);
	if (!walk->filling && stream->tally.counts[RSCOPE_FRAMING_REGAINED] <
				      stream->tally.counts[RSCOPE_FRAMING_LOST])
		stream->tally.counts[RSCOPE_FRAMING_REGAINED]++;
	if (operation == RSCOPE_OP_READ_REQUEST) {
		rscope_note_read_request(stream, walk);
	} else if (operation == RSCOPE_OP_READ_RESPONSE && !walk->filling) {
		starts_response = !stream->rdmap.in_read_response;
		stream->rdmap.in_read_response = !(fpdu->ddp & RSCOPE_DDP_LAST);
	} else if (operation == RSCOPE_OP_TERMINATE) {
		stream->rdmap.terminate_cause = rscope_be16(fpdu->cause);
		stream->tally.began_ns[RSCOPE_SIGN_FATAL] = walk->now;
	}
	rscope_unlock(&stream->lock);
	return starts_response ? rscope_time_read(walk) : 0;
}

RSCOPE_STAGE int rscope_lose_framing(struct rscope_walk *walk)
{
	struct rscope_stream *stream;
	struct rscope_key key;
	bool was_known;

	if (!walk)
		return 0;
	was_known = walk->framer.framing == RSCOPE_FRAMING_KNOWN;
	walk->framer.framing = RSCOPE_FRAMING_SEEKING;
	walk->framer.gathered = 0;
	if (!was_known || walk->filling)
		return 0;
	key = walk->key;
	stream = rscope_find(RSCOPE_TABLE_STREAMS, &key);
	if (!stream)
		return 0;
	rscope_lock(&stream->lock);
	rscope_note(&stream->tally, RSCOPE_FRAMING_LOST, RSCOPE_SIGN_GAP, walk->now);
	rscope_unlock(&stream->lock);
	return 0;
}

/*
 * A tagged header has few fixed bits, and data can pass for one. It is believed at once only where
 * senders put FPDUs: at the start of a segment.
 */
RSCOPE_INLINE bool rscope_is_convincing(const struct rscope_walk *walk)
{
	return walk->framer.framing != RSCOPE_FRAMING_SEEKING ||
	       rscope_confirmed_guess(&walk->framer) ||
	       !(walk->framer.header.ddp & RSCOPE_DDP_TAGGED) ||
	       (walk->at_segment_start &&
		walk->framer.offset == rscope_without_markers(walk, walk->start));
}

/* Takes the place of a guess that has been passed, or else of the one that reaches further. */
RSCOPE_INLINE void rscope_keep_guess(struct rscope_framer *framer)
{
	struct rscope_guess *guess = &framer->guesses[0];

	/* The distance to an end that has been passed wraps, to more than any other. */
	if (framer->guesses[1].end - framer->offset - 1 > guess->end - framer->offset - 1)
		guess = &framer->guesses[1];
	guess->end = framer->offset + rscope_fpdu_bytes(&framer->header);
	guess->operation = rscope_rdmap_operation(rscope_fpdu_opcode(&framer->header));
	guess->payload_bytes = rscope_fpdu_payload(&framer->header, guess->operation);
}

/* Keeps the bytes that the next place shares with this one: their segment may be gone. */
RSCOPE_INLINE void rscope_try_next_place(struct rscope_walk *walk)
{
	struct rscope_framer *framer = &walk->framer;

	if (walk->stride == 1)
		__builtin_memmove(framer->bytes, framer->bytes + 1, RSCOPE_FPDU_MIN_BYTES - 1);
	else
		__builtin_memmove(framer->bytes, framer->bytes + 4, RSCOPE_FPDU_MIN_BYTES - 4);
	framer->offset += walk->stride;
	framer->gathered = RSCOPE_FPDU_MIN_BYTES - walk->stride;
}

/* Acts on the header bytes gathered so far. Returns true when the walk should end. */
RSCOPE_STAGE int rscope_examine_header(struct rscope_walk *walk)
{
	struct rscope_framer *framer;

	if (!walk)
		return true;
	framer = &walk->framer;
	if (framer->gathered < RSCOPE_FPDU_MIN_BYTES)
		return false;
	if (!rscope_fpdu_is_plausible(&framer->header)) {
		rscope_lose_framing(walk);
		rscope_try_next_place(walk);
		if (framer->scans < RSCOPE_EAGER_SCAN_STEPS) {
			framer->scans++;
			return false;
		}
		return ++walk->scans >= RSCOPE_MAX_SCAN_STEPS;
	}
	if (framer->gathered < rscope_fpdu_wanted(&framer->header))
		return false;
	if (rscope_is_convincing(walk)) {
		rscope_take_fpdu(walk);
		framer->framing = RSCOPE_FRAMING_KNOWN;
		framer->scans = 0;
		framer->guesses[0].end = framer->guesses[1].end = 0;
	} else {
		rscope_keep_guess(framer);
	}
	/* To jump by a wrong guess would pass over up to 64 KiB of true FPDUs. */
	if (framer->framing == RSCOPE_FRAMING_SEEKING && framer->scans < RSCOPE_EAGER_SCAN_STEPS) {
		rscope_try_next_place(walk);
		return false;
	}
	framer->offset += rscope_fpdu_bytes(&framer->header);
	framer->gathered = 0;
	return false;
}

struct rscope_piece {
	__u32 frame_offset;
	__u32 bytes;
};

/* Works out the next run of header bytes that this segment has. Returns false if it has none. */
RSCOPE_STAGE int rscope_next_piece(struct rscope_walk *walk, struct rscope_piece *piece)
{
	struct rscope_framer *framer;
	__u64 from, bytes;

	if (!walk || !piece)
		return false;
	framer = &walk->framer;
	if (rscope_with_markers(walk, framer->offset + framer->gathered) < walk->start) {
		rscope_lose_framing(walk);
		framer->offset = rscope_first_place(walk);
	}
	from = rscope_with_markers(walk, framer->offset + framer->gathered);
	if (from >= walk->end)
		return false;
	bytes = framer->gathered < RSCOPE_FPDU_MIN_BYTES ? RSCOPE_FPDU_MIN_BYTES
							 : rscope_fpdu_wanted(&framer->header);
	bytes = rscope_min(bytes - framer->gathered, walk->end - from);
	if (walk->markers)
		bytes = rscope_min(bytes, RSCOPE_MARKER_INTERVAL - from % RSCOPE_MARKER_INTERVAL);
	piece->frame_offset = walk->frame_offset + (from - walk->start);
	piece->bytes = bytes;
	return true;
}

struct rscope_walker {
	const struct rscope_frame *frame;
	struct rscope_walk *walk;
};

static long rscope_walk_step(__u32 index, void *context)
{
	const struct rscope_walker *walker = context;
	struct rscope_framer *framer = &walker->walk->framer;
	struct rscope_piece piece = { 0 };
	__u64 gathered, bytes;

	if (!rscope_next_piece(walker->walk, &piece))
		return true;
	/* Both are in range already. The verifier has to see it. */
	gathered = framer->gathered % sizeof(framer->header);
	bytes = piece.bytes - 1;
	rscope_opaque(bytes);
	bytes = bytes % sizeof(framer->header) + 1;
	if (!rscope_frame_read(walker->frame, piece.frame_offset, framer->bytes + gathered,
			       bytes)) {
		/* The capture cut the segment short. The next one may start with an FPDU. */
		rscope_lose_framing(walker->walk);
		return true;
	}
	framer->gathered += bytes;
	return rscope_examine_header(walker->walk) != 0;
}

RSCOPE_INLINE void rscope_walk_fpdus(const struct rscope_frame *frame, struct rscope_walk *walk)
{
	struct rscope_walker walker = { frame, walk };

	rscope_repeat(RSCOPE_MAX_WALK_STEPS, rscope_walk_step, &walker);
}
