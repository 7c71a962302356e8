/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is counted for a flow. The metric table gives each counter its name and meaning. */
#pragma once

#include "datapath/wire/packet.h"
#include "datapath/wire/roce.h"

enum rscope_counter {
	RSCOPE_FRAMES,
	RSCOPE_REQUESTS,
	RSCOPE_RESPONSES,
	RSCOPE_PAYLOAD_BYTES,
	RSCOPE_PSN_GAPS,
	RSCOPE_RETRANSMITTED,
	RSCOPE_TIMEOUTS,
	RSCOPE_TIMEOUTS_ANSWERED,
	RSCOPE_NAKS_SEQUENCE,
	RSCOPE_NAKS_RNR,
	RSCOPE_NAKS_FATAL,
	RSCOPE_NAKS_INVALID_REQUEST,
	RSCOPE_NAKS_REMOTE_ACCESS,
	RSCOPE_NAKS_REMOTE_OPERATION,
	RSCOPE_LOSSES_BEFORE,
	RSCOPE_LOSSES_AFTER,
	RSCOPE_READ_LOSSES,
	RSCOPE_REORDERED,
	RSCOPE_ECN_MARKED,
	RSCOPE_CNPS,
	RSCOPE_MULTICAST,
	RSCOPE_RESTARTS,
	RSCOPE_FPDUS,
	RSCOPE_TCP_GAPS,
	RSCOPE_MSN_GAPS,
	RSCOPE_FRAMING_LOST,
	RSCOPE_FRAMING_REGAINED,
	RSCOPE_MESSAGES,
	RSCOPE_MESSAGES_SKIPPED,
	RSCOPE_DATAGRAM_GAPS,
	RSCOPE_CAPTURE_MISSED,
	RSCOPE_CAPTURE_COPIES,
	RSCOPE_CAPTURE_REORDERED,
	RSCOPE_SAMPLED,
	RSCOPE_ESTIMATED,
	/* These belong to no flow. */
	RSCOPE_MANAGEMENT,
	RSCOPE_MALFORMED,
	RSCOPE_TRUNCATED,
	RSCOPE_UNTRACKED,
	RSCOPE_UNRECORDED,
	RSCOPE_COUNTERS,
};

#define RSCOPE_FLOW_COUNTERS RSCOPE_MANAGEMENT

/* Kinds of trouble whose first occurrence is timed. */
enum rscope_sign {
	RSCOPE_SIGN_LOSS,
	RSCOPE_SIGN_TIMEOUT,
	RSCOPE_SIGN_REORDERING,
	RSCOPE_SIGN_RNR,
	RSCOPE_SIGN_FATAL,
	RSCOPE_SIGN_CONGESTION,
	RSCOPE_SIGN_GAP,
	RSCOPE_SIGN_TABLE_FULL,
	RSCOPE_SIGNS,
};

enum rscope_side {
	RSCOPE_REQUEST_SIDE,
	RSCOPE_RESPONSE_SIDE,
	RSCOPE_SIDES,
};

struct rscope_volume {
	__u64 packets;
	__u64 bytes;
};

/* What every packet touches is together: the operations, and on to the first four counts. */
struct rscope_tally {
	struct rscope_volume operations[RSCOPE_OPERATIONS];
	__u64 first_ns;
	__u64 last_ns;
	__u64 dscps[RSCOPE_SIDES]; /* a bit for each value seen */
	__u64 counts[RSCOPE_COUNTERS];
	__u64 began_ns[RSCOPE_SIGNS];
};

RSCOPE_INLINE void rscope_note(struct rscope_tally *tally, enum rscope_counter counter,
			       enum rscope_sign sign, __u64 now)
{
	tally->counts[counter]++;
	if (!tally->began_ns[sign])
		tally->began_ns[sign] = now;
}

RSCOPE_INLINE void rscope_count_frame(struct rscope_tally *tally,
				      const struct rscope_packet *packet)
{
	if (!tally->counts[RSCOPE_FRAMES]++)
		tally->first_ns = packet->arrival.now;
	tally->last_ns = rscope_max(tally->last_ns, packet->arrival.now);
	if (packet->multicast)
		tally->counts[RSCOPE_MULTICAST]++;
}

RSCOPE_INLINE void rscope_count_operation(struct rscope_tally *tally, __u64 operation, __u32 bytes)
{
	rscope_opaque(operation);
	if (operation >= RSCOPE_OPERATIONS)
		return;
	tally->operations[operation].packets++;
	tally->operations[operation].bytes += bytes;
	tally->counts[RSCOPE_PAYLOAD_BYTES] += bytes;
}

RSCOPE_INLINE void rscope_count_mark(struct rscope_tally *tally, const struct rscope_packet *packet)
{
	if (packet->congested)
		rscope_note(tally, RSCOPE_ECN_MARKED, RSCOPE_SIGN_CONGESTION, packet->arrival.now);
}

RSCOPE_INLINE void rscope_count_side(struct rscope_tally *tally, enum rscope_side side, __u8 dscp)
{
	tally->counts[side == RSCOPE_REQUEST_SIDE ? RSCOPE_REQUESTS : RSCOPE_RESPONSES]++;
	tally->dscps[side] |= (__u64)(dscp != RSCOPE_NO_DSCP) << (dscp & 63);
}

RSCOPE_INLINE void rscope_count_becn(struct rscope_tally *tally, const struct rscope_packet *packet)
{
	if (packet->roce.becn)
		rscope_note(tally, RSCOPE_CNPS, RSCOPE_SIGN_CONGESTION, packet->arrival.now);
}

RSCOPE_INLINE void rscope_count_request(struct rscope_tally *tally,
					const struct rscope_packet *packet)
{
	rscope_count_side(tally, RSCOPE_REQUEST_SIDE, packet->dscp);
	rscope_count_operation(tally, packet->roce.operation, packet->payload_bytes);
	rscope_count_becn(tally, packet);
}

RSCOPE_INLINE void rscope_count_response(struct rscope_tally *tally,
					 const struct rscope_packet *packet)
{
	__u8 syndrome = packet->roce.syndrome;
	__u64 now = packet->arrival.now;

	rscope_count_side(tally, RSCOPE_RESPONSE_SIDE, packet->dscp);
	rscope_count_operation(tally, packet->roce.operation, packet->payload_bytes);
	rscope_count_becn(tally, packet);
	if (rscope_is_rnr_nak(syndrome)) {
		rscope_note(tally, RSCOPE_NAKS_RNR, RSCOPE_SIGN_RNR, now);
	} else if (syndrome == RSCOPE_NAK_SEQUENCE) {
		rscope_note(tally, RSCOPE_NAKS_SEQUENCE, RSCOPE_SIGN_LOSS, now);
	} else if (rscope_is_fatal_nak(syndrome)) {
		rscope_note(tally, RSCOPE_NAKS_FATAL, RSCOPE_SIGN_FATAL, now);
		tally->counts[RSCOPE_NAKS_INVALID_REQUEST] +=
			syndrome == RSCOPE_NAK_INVALID_REQUEST;
		tally->counts[RSCOPE_NAKS_REMOTE_ACCESS] += syndrome == RSCOPE_NAK_REMOTE_ACCESS;
		tally->counts[RSCOPE_NAKS_REMOTE_OPERATION] +=
			syndrome == RSCOPE_NAK_REMOTE_OPERATION;
	}
}

/* CNPs travel in a traffic class of their own, so their DSCP is not the flow's. */
RSCOPE_INLINE void rscope_count_cnp(struct rscope_tally *tally, const struct rscope_packet *packet)
{
	rscope_count_operation(tally, RSCOPE_OP_CNP, 0);
	rscope_note(tally, RSCOPE_CNPS, RSCOPE_SIGN_CONGESTION, packet->arrival.now);
}

/* All that a packet tells with no others to compare it to. */
RSCOPE_INLINE void rscope_count_alone(struct rscope_tally *tally,
				      const struct rscope_packet *packet)
{
	rscope_count_frame(tally, packet);
	rscope_count_mark(tally, packet);
	if (packet->kind == RSCOPE_ROCE_REQUEST)
		rscope_count_request(tally, packet);
	else if (packet->kind == RSCOPE_ROCE_RESPONSE)
		rscope_count_response(tally, packet);
	else if (packet->kind == RSCOPE_ROCE_CONGESTION)
		rscope_count_cnp(tally, packet);
}
