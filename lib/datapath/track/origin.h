/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a flow was first seen. */
#pragma once

#include "datapath/wire/packet.h"

/* What the first packet of a flow tells about it. */
struct rscope_origin {
	__u32 interface;
	__u16 src_port;
	__u16 vlan;
	__u8 protocol;
	__u8 transport;
	__u8 direction;
	__u8 priority; /* in its VLAN tag; 0 without one */
};

RSCOPE_INLINE void rscope_note_origin(struct rscope_origin *origin,
				      const struct rscope_packet *packet)
{
	origin->interface = packet->arrival.interface;
	origin->src_port = packet->src_port;
	origin->vlan = packet->vlan & RSCOPE_VLAN_ID_MASK;
	origin->priority = packet->vlan >> RSCOPE_VLAN_PRIORITY_SHIFT;
	origin->protocol = packet->protocol;
	origin->transport = packet->transport;
	origin->direction = packet->arrival.direction;
}
