/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the BTH on. */
#pragma once

#include "datapath/wire/cursor.h"
#include "datapath/wire/packet.h"
#include "datapath/wire/roce.h"

enum {
	RSCOPE_FIRST = 1 << 0,
	RSCOPE_LAST = 1 << 1,
	RSCOPE_ONLY = RSCOPE_FIRST | RSCOPE_LAST,
	RSCOPE_ANSWER = 1 << 2,
	RSCOPE_IMMEDIATE = 1 << 3,
};

struct rscope_opcode_traits {
	__u8 operation;
	__u8 flags;
	__u8 extension_bytes;
};

#define RSCOPE_RETH_BYTES sizeof(struct rscope_reth)
#define RSCOPE_AETH_BYTES sizeof(struct rscope_aeth)

static const struct rscope_opcode_traits rscope_opcodes[RSCOPE_OPCODES_PER_SERVICE] = {
	[RSCOPE_SEND_FIRST] = { RSCOPE_OP_SEND, RSCOPE_FIRST, 0 },
	[RSCOPE_SEND_MIDDLE] = { RSCOPE_OP_SEND, 0, 0 },
	[RSCOPE_SEND_LAST] = { RSCOPE_OP_SEND, RSCOPE_LAST, 0 },
	[RSCOPE_SEND_LAST_IMMEDIATE] = { RSCOPE_OP_SEND, RSCOPE_LAST | RSCOPE_IMMEDIATE,
					 RSCOPE_IMMEDIATE_BYTES },
	[RSCOPE_SEND_ONLY] = { RSCOPE_OP_SEND, RSCOPE_ONLY, 0 },
	[RSCOPE_SEND_ONLY_IMMEDIATE] = { RSCOPE_OP_SEND, RSCOPE_ONLY | RSCOPE_IMMEDIATE,
					 RSCOPE_IMMEDIATE_BYTES },
	[RSCOPE_WRITE_FIRST] = { RSCOPE_OP_WRITE, RSCOPE_FIRST, RSCOPE_RETH_BYTES },
	[RSCOPE_WRITE_MIDDLE] = { RSCOPE_OP_WRITE, 0, 0 },
	[RSCOPE_WRITE_LAST] = { RSCOPE_OP_WRITE, RSCOPE_LAST, 0 },
	[RSCOPE_WRITE_LAST_IMMEDIATE] = { RSCOPE_OP_WRITE, RSCOPE_LAST | RSCOPE_IMMEDIATE,
					  RSCOPE_IMMEDIATE_BYTES },
	[RSCOPE_WRITE_ONLY] = { RSCOPE_OP_WRITE, RSCOPE_ONLY, RSCOPE_RETH_BYTES },
	[RSCOPE_WRITE_ONLY_IMMEDIATE] = { RSCOPE_OP_WRITE, RSCOPE_ONLY | RSCOPE_IMMEDIATE,
					  RSCOPE_RETH_BYTES + RSCOPE_IMMEDIATE_BYTES },
	[RSCOPE_READ_REQUEST] = { RSCOPE_OP_READ_REQUEST, RSCOPE_ONLY, RSCOPE_RETH_BYTES },
	[RSCOPE_READ_RESPONSE_FIRST] = { RSCOPE_OP_READ_RESPONSE, RSCOPE_FIRST | RSCOPE_ANSWER,
					 RSCOPE_AETH_BYTES },
	[RSCOPE_READ_RESPONSE_MIDDLE] = { RSCOPE_OP_READ_RESPONSE, RSCOPE_ANSWER, 0 },
	[RSCOPE_READ_RESPONSE_LAST] = { RSCOPE_OP_READ_RESPONSE, RSCOPE_LAST | RSCOPE_ANSWER,
					RSCOPE_AETH_BYTES },
	[RSCOPE_READ_RESPONSE_ONLY] = { RSCOPE_OP_READ_RESPONSE, RSCOPE_ONLY | RSCOPE_ANSWER,
					RSCOPE_AETH_BYTES },
	[RSCOPE_ACKNOWLEDGE] = { RSCOPE_OP_ACK, RSCOPE_ONLY | RSCOPE_ANSWER, RSCOPE_AETH_BYTES },
	[RSCOPE_ATOMIC_ACKNOWLEDGE] = { RSCOPE_OP_ACK, RSCOPE_ONLY | RSCOPE_ANSWER,
					RSCOPE_AETH_BYTES + RSCOPE_ATOMIC_ACK_BYTES },
	[RSCOPE_COMPARE_SWAP] = { RSCOPE_OP_ATOMIC, RSCOPE_ONLY, RSCOPE_ATOMIC_BYTES },
	[RSCOPE_FETCH_ADD] = { RSCOPE_OP_ATOMIC, RSCOPE_ONLY, RSCOPE_ATOMIC_BYTES },
	[RSCOPE_SEND_LAST_INVALIDATE] = { RSCOPE_OP_SEND, RSCOPE_LAST, RSCOPE_IETH_BYTES },
	[RSCOPE_SEND_ONLY_INVALIDATE] = { RSCOPE_OP_SEND, RSCOPE_ONLY, RSCOPE_IETH_BYTES },
	[RSCOPE_FLUSH] = { RSCOPE_OP_FLUSH, RSCOPE_ONLY, RSCOPE_FETH_BYTES + RSCOPE_RETH_BYTES },
	[RSCOPE_ATOMIC_WRITE] = { RSCOPE_OP_ATOMIC, RSCOPE_ONLY, RSCOPE_RETH_BYTES },
};

/* An opcode that the standard does not define for its service is some vendor's. */
RSCOPE_INLINE __u8 rscope_transport_of(__u8 opcode)
{
	__u8 operation = opcode & ~RSCOPE_SERVICE_MASK;

	if (rscope_opcodes[operation].operation == RSCOPE_OP_OTHER)
		return RSCOPE_VENDOR;
	switch (opcode & RSCOPE_SERVICE_MASK) {
	case RSCOPE_SERVICE_RC:
		return RSCOPE_RC;
	case RSCOPE_SERVICE_XRC:
		return RSCOPE_XRC;
	case RSCOPE_SERVICE_UC:
		return operation <= RSCOPE_WRITE_ONLY_IMMEDIATE ? RSCOPE_UC : RSCOPE_VENDOR;
	case RSCOPE_SERVICE_UD:
		if (operation == RSCOPE_SEND_ONLY || operation == RSCOPE_SEND_ONLY_IMMEDIATE)
			return RSCOPE_UD;
		return RSCOPE_VENDOR;
	default:
		return RSCOPE_VENDOR;
	}
}

/* One field of the message at the cursor, since a capture may end between two of them. */
#define rscope_peek_field(cursor, type, field) \
	((const type *)rscope_peek(cursor, 0, offsetof(type, field) + sizeof(((type *)0)->field)))

RSCOPE_INLINE __u8 rscope_rnr_tries(__u8 retries)
{
	return retries == RSCOPE_RNR_FOR_EVER ? 0 : retries + 1;
}

RSCOPE_INLINE void rscope_parse_cm_req(const struct rscope_cursor *cursor,
				       struct rscope_cm_fields *cm)
{
	const struct rscope_cm_req *req = rscope_peek_field(cursor, struct rscope_cm_req, service);
	__u32 mtu;

	if (req)
		cm->port = rscope_be16(req->service.port);
	if (cm->attribute == RSCOPE_CM_SIDR_REQ)
		return;
	req = rscope_peek_field(cursor, struct rscope_cm_req, qpn);
	if (req)
		cm->qpn = rscope_be32(req->qpn) >> 8;
	req = rscope_peek(cursor, 0, sizeof(*req));
	if (!req)
		return;
	mtu = RSCOPE_MIN_MTU / 2 << (req->mtu_and_rnr >> 4);
	cm->mtu = mtu >= RSCOPE_MIN_MTU && mtu <= RSCOPE_MAX_MTU ? mtu : 0;
	cm->rnr_tries = rscope_rnr_tries(req->mtu_and_rnr & 7);
}

RSCOPE_INLINE void rscope_parse_cm_rep(const struct rscope_cursor *cursor,
				       struct rscope_cm_fields *cm)
{
	const struct rscope_cm_rep *rep = rscope_peek_field(cursor, struct rscope_cm_rep, qpn);

	if (rep)
		cm->qpn = rscope_be32(rep->qpn) >> 8;
	rep = rscope_peek(cursor, 0, sizeof(*rep));
	if (!rep)
		return;
	cm->qpn = cm->qpn ?: rscope_be32(rep->xrc_qpn) >> 8;
	cm->rnr_tries = rscope_rnr_tries(rep->rnr >> 5);
}

/* Leaves the attribute 0 for other management classes, and for a message cut too short. */
RSCOPE_INLINE __u8 rscope_parse_cm(struct rscope_cursor *cursor, struct rscope_cm_fields *cm)
{
	const struct rscope_cm_header *header = rscope_pull(cursor, sizeof(*header));
	const struct rscope_cm_rej *rej;
	const struct rscope_cm_mra *mra;

	*cm = (struct rscope_cm_fields){ 0 };
	if (!header || header->class != RSCOPE_MAD_CLASS_CM)
		return RSCOPE_ROCE_MANAGEMENT;
	cm->attribute = rscope_be16(header->attribute);
	cm->local_id = rscope_be32(header->local_id);
	cm->remote_id = rscope_be32(header->remote_id);
	switch (cm->attribute) {
	case RSCOPE_CM_REQ:
	case RSCOPE_CM_SIDR_REQ:
		rscope_parse_cm_req(cursor, cm);
		break;
	case RSCOPE_CM_REP:
		rscope_parse_cm_rep(cursor, cm);
		break;
	case RSCOPE_CM_REJ:
		rej = rscope_peek(cursor, 0, sizeof(*rej));
		cm->reason = rej ? rscope_be16(rej->reason) : 0;
		break;
	case RSCOPE_CM_MRA:
		mra = rscope_peek(cursor, 0, sizeof(*mra));
		cm->wait_exponent = mra ? mra->timeout >> 3 : 0;
		break;
	case RSCOPE_CM_SIDR_REP:
		cm->reason = cm->remote_id >> RSCOPE_SIDR_STATUS_SHIFT;
		break;
	}
	return RSCOPE_ROCE_MANAGEMENT;
}

RSCOPE_INLINE __u8 rscope_parse_datagram(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_deth *deth = rscope_pull(cursor, sizeof(*deth));

	if (packet->key.id == RSCOPE_CM_QPN)
		return rscope_parse_cm(cursor, &packet->cm);
	packet->key.scope = RSCOPE_SCOPE(RSCOPE_UD);
	if (deth)
		packet->key.scope |= rscope_be32(deth->src_qpn) & RSCOPE_24_BITS;
	return RSCOPE_ROCE_REQUEST;
}

RSCOPE_INLINE bool rscope_has_aeth(struct rscope_opcode_traits traits)
{
	return traits.flags & RSCOPE_ANSWER && traits.extension_bytes;
}

RSCOPE_INLINE void rscope_note_msn(struct rscope_packet *packet, const struct rscope_aeth *aeth)
{
	packet->roce.msn = (aeth->msn[0] << 16 | aeth->msn[1] << 8 | aeth->msn[2]) + 1;
}

RSCOPE_INLINE __u8 rscope_parse_response(struct rscope_cursor *cursor, struct rscope_packet *packet,
					 bool has_aeth)
{
	const __u8 *syndrome = rscope_peek(cursor, offsetof(struct rscope_aeth, syndrome), 1);
	const struct rscope_aeth *aeth = rscope_peek(cursor, 0, sizeof(*aeth));

	if (has_aeth && aeth)
		rscope_note_msn(packet, aeth);
	/* Only an Acknowledge can be a NAK, so only there does a missing AETH matter. */
	if (packet->roce.operation != RSCOPE_OP_ACK)
		return RSCOPE_ROCE_RESPONSE;
	if (!syndrome)
		return RSCOPE_ROCE_CUT;
	packet->roce.syndrome = *syndrome;
	return RSCOPE_ROCE_RESPONSE;
}

RSCOPE_INLINE __u8 rscope_parse_request(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	__u32 skip = packet->transport == RSCOPE_XRC ? RSCOPE_XRCETH_BYTES : 0;
	const struct rscope_reth *reth = rscope_peek(cursor, skip, sizeof(*reth));

	if (packet->roce.operation == RSCOPE_OP_READ_REQUEST && reth) {
		packet->roce.read_bytes = rscope_be32(reth->length);
		packet->roce.read_bytes_known = true;
	}
	return RSCOPE_ROCE_REQUEST;
}

RSCOPE_INLINE void rscope_note_bth(struct rscope_packet *packet, __be32 qpn, __be32 psn)
{
	packet->key.id = rscope_be32(qpn) & RSCOPE_24_BITS;
	packet->roce.psn = rscope_be32(psn) & RSCOPE_24_BITS;
	packet->roce.ack_requested = rscope_be32(psn) & RSCOPE_BTH_ACK_REQUEST;
}

/*
 * @room is what follows the BTH, less any header of the transport's own. False if it is malformed.
 */
RSCOPE_INLINE bool rscope_note_operation(struct rscope_packet *packet, __u8 flags,
					 struct rscope_opcode_traits traits, __s32 room)
{
	__s32 overhead =
		traits.extension_bytes + (flags >> RSCOPE_BTH_PAD_SHIFT & 3) + RSCOPE_ICRC_BYTES;

	if (flags & RSCOPE_BTH_VERSION || room < overhead)
		return false;
	packet->payload_bytes = room - overhead;
	packet->roce.operation = traits.operation;
	packet->roce.first = traits.flags & RSCOPE_FIRST;
	packet->roce.last = traits.flags & RSCOPE_LAST;
	packet->roce.immediate = traits.flags & RSCOPE_IMMEDIATE;
	return true;
}

/* Expects the cursor at the BTH, with its end after the ICRC. Returns the packet's kind. */
RSCOPE_STAGE int rscope_parse_bth(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	struct rscope_opcode_traits traits;
	const struct rscope_bth *bth;
	__s32 room;

	if (!cursor || !packet)
		return RSCOPE_NOT_RDMA;
	packet->multicast = rscope_addr_is_multicast(&packet->key.dst);
	if (rscope_remaining(cursor) < sizeof(*bth) + RSCOPE_ICRC_BYTES)
		return RSCOPE_ROCE_MALFORMED;
	bth = rscope_pull(cursor, sizeof(*bth));
	if (!bth)
		return RSCOPE_ROCE_CUT;

	rscope_note_bth(packet, bth->qpn, bth->psn);
	if (bth->opcode == RSCOPE_ROCE_CNP || bth->opcode == RSCOPE_IB_CNP) {
		packet->roce.operation = RSCOPE_OP_CNP;
		return RSCOPE_ROCE_CONGESTION;
	}
	packet->transport = rscope_transport_of(bth->opcode);
	if (packet->transport == RSCOPE_VENDOR) {
		rscope_expect(cursor, RSCOPE_BTH_OPCODE, bth->opcode);
		packet->key.scope = RSCOPE_SCOPE(RSCOPE_VENDOR);
		packet->payload_bytes = rscope_remaining(cursor) - RSCOPE_ICRC_BYTES;
		return RSCOPE_ROCE_REQUEST;
	}

	traits = rscope_opcodes[bth->opcode & ~RSCOPE_SERVICE_MASK];
	room = (__s32)rscope_remaining(cursor);
	if (packet->transport == RSCOPE_UD)
		room -= sizeof(struct rscope_deth);
	else if (packet->transport == RSCOPE_XRC && !(traits.flags & RSCOPE_ANSWER))
		room -= RSCOPE_XRCETH_BYTES;
	if (!rscope_note_operation(packet, bth->flags, traits, room))
		return RSCOPE_ROCE_MALFORMED;

	if (packet->transport == RSCOPE_UD)
		return rscope_parse_datagram(cursor, packet);
	if (traits.flags & RSCOPE_ANSWER)
		return rscope_parse_response(cursor, packet, rscope_has_aeth(traits));
	return rscope_parse_request(cursor, packet);
}
