/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a frame's headers end. What follows is the application's, and is never kept. */
#pragma once

#include "datapath/wire/parse.h"

/* Immediate data and an atomic's operands travel in headers, but they are payload too. */
RSCOPE_INLINE __u32 rscope_extension_bytes(const struct rscope_packet *packet)
{
	__u32 xrc = packet->transport == RSCOPE_XRC ? RSCOPE_XRCETH_BYTES : 0;

	switch (packet->roce.operation) {
	case RSCOPE_OP_SEND:
		return xrc;
	case RSCOPE_OP_WRITE:
		return xrc + (packet->roce.first ? RSCOPE_RETH_BYTES : 0);
	case RSCOPE_OP_READ_REQUEST:
		return xrc + RSCOPE_RETH_BYTES;
	case RSCOPE_OP_FLUSH:
		return xrc + RSCOPE_FETH_BYTES + RSCOPE_RETH_BYTES;
	case RSCOPE_OP_ATOMIC:
		return xrc + offsetof(struct rscope_reth, length);
	case RSCOPE_OP_READ_RESPONSE:
		return packet->roce.first || packet->roce.last ? RSCOPE_AETH_BYTES : 0;
	case RSCOPE_OP_ACK:
		return RSCOPE_AETH_BYTES;
	default:
		return 0;
	}
}

/* @offset is after the two identifiers. Each message's private data comes later than this. */
RSCOPE_INLINE __u32 rscope_cm_header_end(__u32 offset, __u16 attribute)
{
	switch (attribute) {
	case 0: /* of another class, whose data starts where the identifiers would */
		return offset - 2 * sizeof(__be32);
	case RSCOPE_CM_REQ:
		return offset + sizeof(struct rscope_cm_req);
	case RSCOPE_CM_SIDR_REQ:
		return offset + sizeof(struct rscope_cm_service);
	case RSCOPE_CM_REP:
		return offset + sizeof(struct rscope_cm_rep);
	case RSCOPE_CM_REJ:
		return offset + sizeof(struct rscope_cm_rej);
	case RSCOPE_CM_MRA:
		return offset + sizeof(struct rscope_cm_mra);
	default:
		return offset;
	}
}

RSCOPE_INLINE __u32 rscope_datagram_header_bytes(const struct rscope_cursor *cursor)
{
	const struct rscope_dgram_header *header =
		rscope_peek(cursor, 0, offsetof(struct rscope_dgram_header, rdmap));

	if (header && header->magic == rscope_be32(RSCOPE_RELIABLE_MAGIC))
		return sizeof(struct rscope_reliable_preamble);
	if (header && header->ddp & RSCOPE_DDP_TAGGED)
		return sizeof(struct rscope_dgram_header);
	return offsetof(struct rscope_dgram_header, send.place) + sizeof(struct rscope_dgram_place);
}

/*
 * For a frame that rscope_parse() has been through. It may be more than was captured, and is 0 for
 * a frame of which nothing is kept. iWARP ends with TCP's header: only the stream's state tells an
 * FPDU's header from payload that looks like one.
 */
RSCOPE_INLINE __u32 rscope_header_bytes(const struct rscope_cursor *cursor,
					const struct rscope_packet *packet)
{
	switch (packet->kind) {
	case RSCOPE_ROCE_REQUEST:
	case RSCOPE_ROCE_RESPONSE:
	case RSCOPE_ROCE_CONGESTION:
		return cursor->offset + rscope_extension_bytes(packet);
	case RSCOPE_ROCE_MANAGEMENT:
		return rscope_cm_header_end(cursor->offset, packet->cm.attribute);
	case RSCOPE_TCP_SEGMENT:
		return cursor->offset +
		       (packet->tcp.mpa_role ? sizeof(struct rscope_mpa_frame) : 0);
	case RSCOPE_IWARP_DATAGRAMS:
		return cursor->offset + rscope_datagram_header_bytes(cursor);
	case RSCOPE_GROUP_REPORT:
		return cursor->offset + packet->payload_bytes;
	case RSCOPE_PAUSE_FRAME:
		return cursor->offset + sizeof(struct rscope_mac_control);
	case RSCOPE_NEIGHBOUR_REPLY:
		return cursor->offset + sizeof(struct rscope_arp);
	default:
		return 0;
	}
}
