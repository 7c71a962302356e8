/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where RoCEv1 is sent on the link, and whose address that is. No router forwards it. */
#pragma once

#include "datapath/track/seam.h"

/* It only explains a silence that other findings show, so a full table loses nothing else. */
RSCOPE_STAGE int rscope_track_hop(const struct rscope_packet *packet)
{
	struct rscope_next_hop *hop;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = (struct rscope_key){ .src = packet->key.src, .dst = packet->key.dst };
	hop = rscope_find_or_add(RSCOPE_TABLE_HOPS, &key);
	if (!hop)
		return 0;
	rscope_lock(&hop->lock);
	__builtin_memcpy(hop->mac, packet->next_hop, sizeof(hop->mac));
	if (!hop->packets++)
		hop->first_ns = packet->arrival.now;
	hop->last_ns = packet->arrival.now;
	rscope_unlock(&hop->lock);
	return 0;
}
