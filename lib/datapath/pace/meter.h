/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The bytes that use credits. An overcount would be a backlog that nobody can ever process. */
#pragma once

#include "datapath/pace/state.h"
#include "datapath/wire/roce.h"

/* A requester runs no further than this past a loss. Beyond it, we have missed packets. */
#define RSCOPE_METER_REACH 8192

/* Only a WRITE's last packet tells whether it has an immediate, so @write_bytes waits for that. */
RSCOPE_INLINE __u64 rscope_credited_bytes(__u64 *write_bytes, const struct rscope_packet *packet,
					  bool covers_writes)
{
	if (packet->roce.operation == RSCOPE_OP_SEND)
		return packet->payload_bytes;
	if (packet->roce.operation != RSCOPE_OP_WRITE)
		return 0;
	if (covers_writes)
		return packet->payload_bytes;
	*write_bytes = (packet->roce.first ? 0 : *write_bytes) + packet->payload_bytes;
	return packet->roce.immediate ? *write_bytes : 0;
}

/* Takes requests in order and once each, as the responder does. */
RSCOPE_INLINE void rscope_meter_request(struct rscope_meter *meter,
					const struct rscope_packet *packet)
{
	__s32 ahead = rscope_psn_distance(packet->roce.psn, meter->next_psn);

	/* A READ takes a PSN for each packet of its response, and the MTU is not known here. */
	if (meter->follows && ahead && ahead < RSCOPE_METER_REACH &&
	    (ahead < 0 || !meter->after_read))
		return;
	meter->follows = true;
	meter->next_psn = packet->roce.psn + 1;
	meter->after_read = packet->roce.operation == RSCOPE_OP_READ_REQUEST;
	meter->bytes += rscope_credited_bytes(&meter->write_bytes, packet, meter->covers_writes);
	/* Half of a message cannot be processed: as a backlog, it would hold up its other half. */
	if (packet->roce.last)
		meter->whole_bytes = meter->bytes;
}
