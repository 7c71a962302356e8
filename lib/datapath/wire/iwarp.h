/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* MPA (RFC 5044, 6581), DDP (RFC 5041) and RDMAP (RFC 5040, 7306) headers. */
#pragma once

#include "datapath/wire/base.h"

#define RSCOPE_MPA_MARKERS 0x80 /* the frame's sender wants to receive markers */
#define RSCOPE_MPA_CRC 0x40
#define RSCOPE_MPA_REJECT 0x20

/* "MPA ID Req Frame" and "MPA ID Rep Frame", as big-endian words. */
#define RSCOPE_MPA_KEY_0 0x4d504120
#define RSCOPE_MPA_KEY_1 0x49442052
#define RSCOPE_MPA_KEY_2_REQUEST 0x65712046
#define RSCOPE_MPA_KEY_2_REPLY 0x65702046
#define RSCOPE_MPA_KEY_3 0x72616d65

struct rscope_mpa_frame {
	__be32 key[4];
	__u8 flags;
	__u8 revision;
	__be16 private_bytes;
} RSCOPE_PACKED;

#define RSCOPE_MARKER_BYTES 4
#define RSCOPE_MARKER_INTERVAL 512

#define RSCOPE_DDP_TAGGED 0x80
#define RSCOPE_DDP_LAST 0x40
#define RSCOPE_DDP_RESERVED_AND_VERSION 0x3f
#define RSCOPE_DDP_VERSION 1
#define RSCOPE_DDP_TAGGED_BYTES 14
#define RSCOPE_DDP_UNTAGGED_BYTES 18
#define RSCOPE_RDMAP_OPCODE 0x0f
#define RSCOPE_RDMAP_VERSION_1 0x40

enum rscope_rdmap_opcode {
	RSCOPE_RDMAP_WRITE,
	RSCOPE_RDMAP_READ_REQUEST,
	RSCOPE_RDMAP_READ_RESPONSE,
	RSCOPE_RDMAP_SEND,
	RSCOPE_RDMAP_SEND_INVALIDATE,
	RSCOPE_RDMAP_SEND_SOLICITED,
	RSCOPE_RDMAP_SEND_SOLICITED_INVALIDATE,
	RSCOPE_RDMAP_TERMINATE,
	RSCOPE_RDMAP_IMMEDIATE,
	RSCOPE_RDMAP_IMMEDIATE_SOLICITED,
	RSCOPE_RDMAP_ATOMIC_REQUEST,
	RSCOPE_RDMAP_ATOMIC_RESPONSE,
};

enum rscope_ddp_queue {
	RSCOPE_QUEUE_SEND,
	RSCOPE_QUEUE_READ,
	RSCOPE_QUEUE_TERMINATE,
	RSCOPE_QUEUE_ATOMIC_RESPONSE,
	RSCOPE_QUEUES,
};

struct rscope_tagged_buffer {
	__be32 stag;
	__be32 offset[2];
};

/* The start of an FPDU, markers taken out. */
struct rscope_fpdu {
	__be16 length; /* of what follows, less padding and CRC */
	__u8 ddp;
	__u8 rdmap;
	union {
		struct rscope_tagged_buffer target;
		struct {
			__be32 invalidate;
			__be32 queue;
			__be32 msn;
			__be32 offset;
			union {
				struct rscope_tagged_buffer sink; /* Read Request */
				__be16 cause;			  /* Terminate */
			};
		};
	};
};

/* No FPDU is shorter: an empty tagged one has this many bytes with its CRC. */
#define RSCOPE_FPDU_MIN_BYTES 20

RSCOPE_INLINE __u8 rscope_fpdu_opcode(const struct rscope_fpdu *fpdu)
{
	return fpdu->rdmap & RSCOPE_RDMAP_OPCODE;
}

/* The CRC field is there even when the connection does not check it. */
RSCOPE_INLINE __u32 rscope_fpdu_bytes(const struct rscope_fpdu *fpdu)
{
	return ((sizeof(fpdu->length) + rscope_be16(fpdu->length) + 3) & ~3U) + sizeof(__be32);
}

RSCOPE_INLINE __u32 rscope_ddp_header_bytes(const struct rscope_fpdu *fpdu)
{
	return fpdu->ddp & RSCOPE_DDP_TAGGED ? RSCOPE_DDP_TAGGED_BYTES : RSCOPE_DDP_UNTAGGED_BYTES;
}

/* How much of the FPDU is of interest, given its first RSCOPE_FPDU_MIN_BYTES. */
RSCOPE_INLINE __u32 rscope_fpdu_wanted(const struct rscope_fpdu *fpdu)
{
	__u32 bytes = rscope_fpdu_bytes(fpdu);

	switch (rscope_fpdu_opcode(fpdu)) {
	case RSCOPE_RDMAP_READ_REQUEST:
		return rscope_min(bytes, sizeof(*fpdu));
	case RSCOPE_RDMAP_TERMINATE:
		return RSCOPE_FPDU_MIN_BYTES + sizeof(fpdu->cause);
	default:
		return RSCOPE_FPDU_MIN_BYTES;
	}
}

RSCOPE_INLINE __u32 rscope_rdmap_queue(__u8 opcode)
{
	switch (opcode) {
	case RSCOPE_RDMAP_READ_REQUEST:
	case RSCOPE_RDMAP_ATOMIC_REQUEST:
		return RSCOPE_QUEUE_READ;
	case RSCOPE_RDMAP_TERMINATE:
		return RSCOPE_QUEUE_TERMINATE;
	case RSCOPE_RDMAP_ATOMIC_RESPONSE:
		return RSCOPE_QUEUE_ATOMIC_RESPONSE;
	default:
		return RSCOPE_QUEUE_SEND;
	}
}

/* Whether the first RSCOPE_FPDU_MIN_BYTES could be an FPDU's. */
RSCOPE_INLINE bool rscope_fpdu_is_plausible(const struct rscope_fpdu *fpdu)
{
	__u8 opcode = rscope_fpdu_opcode(fpdu);
	bool tagged = opcode == RSCOPE_RDMAP_WRITE || opcode == RSCOPE_RDMAP_READ_RESPONSE;

	if ((fpdu->ddp & RSCOPE_DDP_RESERVED_AND_VERSION) != RSCOPE_DDP_VERSION ||
	    (fpdu->rdmap & ~RSCOPE_RDMAP_OPCODE) != RSCOPE_RDMAP_VERSION_1 ||
	    opcode > RSCOPE_RDMAP_ATOMIC_RESPONSE || tagged != !!(fpdu->ddp & RSCOPE_DDP_TAGGED) ||
	    rscope_be16(fpdu->length) < rscope_ddp_header_bytes(fpdu))
		return false;
	return tagged || rscope_be32(fpdu->queue) == rscope_rdmap_queue(opcode);
}
