/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the CM's and MPA's handshakes have in common. */
#pragma once

#include "datapath/track/loose.h"

/* Peers retry after hundreds of milliseconds. Anything much sooner is the capture's copy. */
#define RSCOPE_RETRY_FLOOR_NS (10 * RSCOPE_MS)

RSCOPE_INLINE void rscope_handshake_step(struct rscope_handshake *handshake, __u32 *tries,
					 const struct rscope_packet *packet)
{
	__u64 now = packet->arrival.now;

	if (!handshake->first_ns)
		handshake->first_ns = now;
	if (tries && (!*tries || rscope_elapsed(handshake->last_ns, now) > RSCOPE_RETRY_FLOOR_NS))
		++*tries;
	handshake->last_ns = rscope_max(handshake->last_ns, now);
	handshake->protocol = packet->protocol;
}
