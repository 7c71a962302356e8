/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagram-iWARP's header: a preamble of our own, then DDP's (RFC 5041) and RDMAP's (RFC 5040). */
#pragma once

#include "datapath/wire/iwarp.h"

#define RSCOPE_DGRAM_MAGIC 0x44695701 /* "DiW", and the version */
#define RSCOPE_DGRAM_MESSAGE_BYTES (1U << 20)
#define RSCOPE_DGRAM_MIN_STRIDE 256
#define RSCOPE_DGRAM_MAX_PAD 3
#define RSCOPE_DGRAM_CRC_BYTES 4

/* The most that Linux joins into one UDP packet, for segmentation or receive offload. */
#define RSCOPE_DGRAM_MAX_JOINED 128

struct rscope_dgram_place {
	__be32 msn;
	__be32 offset; /* in the message */
} RSCOPE_PACKED;

struct rscope_dgram_header {
	__be32 magic;
	__be32 stream;
	__be16 length; /* of the datagram, so that joined ones can be told apart */
	__be16 stride; /* the payload of every segment of the message but the last */
	__be32 message_bytes;
	__u8 ddp;
	__u8 rdmap;
	union {
		struct {
			__be32 reserved;
			__be32 queue;
			struct rscope_dgram_place place;
		} RSCOPE_PACKED send;
		struct {
			__be32 stag;
			__be64 tagged_offset;
			struct rscope_dgram_place place;
		} RSCOPE_PACKED write;
	};
} RSCOPE_PACKED;

/* A header in host order. */
struct rscope_segment {
	__u64 target; /* where in the region the message starts */
	__u32 stag;
	__u32 stream;
	__u32 msn;
	__u32 offset;
	__u32 message_bytes;
	__u32 payload_bytes;
	__u16 datagram_bytes;
	__u16 stride;
	bool tagged;
};

enum rscope_segment_fault {
	RSCOPE_SEGMENT_SOUND,
	RSCOPE_SEGMENT_FOREIGN,
	RSCOPE_SEGMENT_MISMEASURED,
};

/* With its CRC, even an empty Send is as long as the larger header, which can always be read. */
RSCOPE_INLINE __u32 rscope_segment_header_bytes(bool tagged)
{
	return sizeof(struct rscope_dgram_header) - (tagged ? 0 : sizeof(__be32));
}

/* An empty message has a segment too. */
RSCOPE_INLINE __u32 rscope_segment_count(__u32 message_bytes, __u32 stride)
{
	return message_bytes <= stride ? 1 : (message_bytes - 1) / stride + 1;
}

RSCOPE_INLINE bool rscope_segment_is_last(const struct rscope_segment *segment)
{
	return segment->offset + segment->payload_bytes == segment->message_bytes;
}

RSCOPE_INLINE __u8 rscope_segment_ddp(const struct rscope_segment *segment)
{
	return RSCOPE_DDP_VERSION | (segment->tagged ? RSCOPE_DDP_TAGGED : 0) |
	       (rscope_segment_is_last(segment) ? RSCOPE_DDP_LAST : 0);
}

RSCOPE_INLINE __u8 rscope_segment_rdmap(const struct rscope_segment *segment)
{
	return RSCOPE_RDMAP_VERSION_1 | (segment->tagged ? RSCOPE_RDMAP_WRITE : RSCOPE_RDMAP_SEND);
}

RSCOPE_INLINE void rscope_segment_encode(const struct rscope_segment *segment,
					 struct rscope_dgram_header *header)
{
	struct rscope_dgram_place place = { rscope_be32(segment->msn),
					    rscope_be32(segment->offset) };

	*header = (struct rscope_dgram_header){
		.magic = rscope_be32(RSCOPE_DGRAM_MAGIC),
		.stream = rscope_be32(segment->stream),
		.length = rscope_be16(segment->datagram_bytes),
		.stride = rscope_be16(segment->stride),
		.message_bytes = rscope_be32(segment->message_bytes),
		.ddp = rscope_segment_ddp(segment),
		.rdmap = rscope_segment_rdmap(segment),
	};
	if (segment->tagged) {
		header->write.stag = rscope_be32(segment->stag);
		header->write.tagged_offset = rscope_be64(segment->target + segment->offset);
		header->write.place = place;
	} else {
		header->send.place = place;
	}
}

RSCOPE_INLINE bool rscope_segment_adds_up(const struct rscope_segment *segment)
{
	__u32 unpadded = rscope_segment_header_bytes(segment->tagged) + segment->payload_bytes +
			 RSCOPE_DGRAM_CRC_BYTES;

	return segment->stride >= RSCOPE_DGRAM_MIN_STRIDE &&
	       segment->message_bytes <= RSCOPE_DGRAM_MESSAGE_BYTES &&
	       (segment->offset < segment->message_bytes || !segment->offset) &&
	       !(segment->offset % segment->stride) &&
	       segment->datagram_bytes - unpadded <= RSCOPE_DGRAM_MAX_PAD;
}

RSCOPE_INLINE enum rscope_segment_fault
rscope_segment_decode(const struct rscope_dgram_header *header, struct rscope_segment *segment)
{
	bool tagged = header->ddp & RSCOPE_DDP_TAGGED;
	struct rscope_dgram_place place = tagged ? header->write.place : header->send.place;

	segment->tagged = tagged;
	segment->stream = rscope_be32(header->stream);
	segment->msn = rscope_be32(place.msn);
	segment->offset = rscope_be32(place.offset);
	segment->message_bytes = rscope_be32(header->message_bytes);
	segment->datagram_bytes = rscope_be16(header->length);
	segment->stride = rscope_be16(header->stride);
	segment->payload_bytes =
		rscope_min(segment->stride, segment->message_bytes - segment->offset);
	segment->stag = tagged ? rscope_be32(header->write.stag) : 0;
	segment->target = tagged ? rscope_be64(header->write.tagged_offset) - segment->offset : 0;
	if (header->magic != rscope_be32(RSCOPE_DGRAM_MAGIC) || !segment->stream ||
	    header->rdmap != rscope_segment_rdmap(segment) ||
	    (header->ddp ^ rscope_segment_ddp(segment)) & ~RSCOPE_DDP_LAST ||
	    (!tagged && header->send.queue != rscope_be32(RSCOPE_QUEUE_SEND)))
		return RSCOPE_SEGMENT_FOREIGN;
	if (!rscope_segment_adds_up(segment) || header->ddp != rscope_segment_ddp(segment))
		return RSCOPE_SEGMENT_MISMEASURED;
	return RSCOPE_SEGMENT_SOUND;
}
