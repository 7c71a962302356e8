/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagram-iWARP's reliable service on the wire. docs/reference/dgram-wire.md explains each field.
 */
#pragma once

#include "datapath/wire/dgram.h"

#define RSCOPE_RELIABLE_MAGIC 0x44695702

/* A stamp counts in units of 64 ns. */
#define RSCOPE_STAMP_SHIFT 6
#define RSCOPE_LONGEST_HOLD_US 0xffff

/* No sender has more datagrams than this past the first that is unacknowledged. */
#define RSCOPE_DSN_WINDOW 1024

enum rscope_reliable_kind {
	RSCOPE_RELIABLE_ACK,
	RSCOPE_RELIABLE_RESET,
	/* These have a DSN, and are resent until they are acknowledged. */
	RSCOPE_RELIABLE_SEND,
	RSCOPE_RELIABLE_MORE,
	RSCOPE_RELIABLE_ANNOUNCE,
	RSCOPE_RELIABLE_READY,
	RSCOPE_RELIABLE_WRITE,
	RSCOPE_RELIABLE_GOODBYE,
	RSCOPE_RELIABLE_KINDS,
};

enum rscope_reliable_flag {
	RSCOPE_RELIABLE_ACK_NOW = 1 << 0,
	RSCOPE_RELIABLE_RESENT = 1 << 1,
	RSCOPE_RELIABLE_CROWDED = 1 << 2,
	RSCOPE_RELIABLE_SAW_DUPLICATE = 1 << 3,
	RSCOPE_RELIABLE_UNANSWERED = 1 << 4, /* for an observer, who may not see the answers */
	/* Of a message: */
	RSCOPE_RELIABLE_HAS_TAG = 1 << 5,
	RSCOPE_RELIABLE_HAS_DATA = 1 << 6,
};

struct rscope_reliable_preamble {
	__be32 magic;
	__be32 stream;
	__be16 length;
	__u8 kind;
	__u8 flags;
	__be32 dsn;
	__be32 stamp;
	/* The rest is about the other direction. */
	__be32 peer_stream;
	__be32 expected_dsn;
	__be32 echo;
	__be16 held_us;
	__be16 window_kib;
} RSCOPE_PACKED;

struct rscope_reliable_header {
	struct rscope_reliable_preamble preamble;
	union {
		struct {
			__be64 tag;
			__be64 data;
			__be64 length;
		} RSCOPE_PACKED envelope;
		struct {
			__be32 stag;
			__be64 length;
		} RSCOPE_PACKED ready;
		/* RFC 5041, section 4.2. */
		struct {
			__u8 ddp;
			__u8 rdmap;
			__be32 stag;
			__be64 tagged_offset;
		} RSCOPE_PACKED write;
	};
} RSCOPE_PACKED;

RSCOPE_INLINE bool rscope_is_dgram_magic(__be32 magic)
{
	return magic == rscope_be32(RSCOPE_DGRAM_MAGIC) ||
	       magic == rscope_be32(RSCOPE_RELIABLE_MAGIC);
}

RSCOPE_INLINE bool rscope_reliable_has_dsn(__u8 kind)
{
	return kind >= RSCOPE_RELIABLE_SEND;
}

RSCOPE_INLINE __u32 rscope_reliable_header_bytes(__u8 kind)
{
	const struct rscope_reliable_header *header = NULL;

	switch (kind) {
	case RSCOPE_RELIABLE_SEND:
	case RSCOPE_RELIABLE_ANNOUNCE:
		return sizeof(header->preamble) + sizeof(header->envelope);
	case RSCOPE_RELIABLE_READY:
		return sizeof(header->preamble) + sizeof(header->ready);
	case RSCOPE_RELIABLE_WRITE:
		return sizeof(header->preamble) + sizeof(header->write);
	default:
		return sizeof(header->preamble);
	}
}

/* What follows the header, less the CRC. It is negative if the preamble makes no sense. */
RSCOPE_INLINE __s32 rscope_reliable_payload_bytes(const struct rscope_reliable_preamble *preamble)
{
	if (preamble->magic != rscope_be32(RSCOPE_RELIABLE_MAGIC) || !preamble->stream ||
	    preamble->kind >= RSCOPE_RELIABLE_KINDS)
		return -1;
	return rscope_be16(preamble->length) - (__s32)rscope_reliable_header_bytes(preamble->kind) -
	       RSCOPE_DGRAM_CRC_BYTES;
}
