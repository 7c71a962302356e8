/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP's UDP socket, and what Linux knows of the route to a peer. */
#pragma once

#include <rdmascope-dgram.h>
#include <stdbool.h>

#include "datapath/wire/packet.h"

/* UDP's payload in the largest IPv4 packet. */
#define DGRAM_LARGEST_PAYLOAD 65507

/* Leaves the address and the buffer size that it got in @attr. Returns the socket, or -errno. */
int dgram_socket_open(struct rscope_dgram_qp_attr *attr);

uint64_t dgram_socket_drops(int fd);

struct dgram_route {
	union rscope_dgram_address address;
	uint16_t largest_datagram; /* that gets there in one packet */
	bool refuses_offload;
};

/* Asks Linux afresh, for packets of at most @mtu bytes. Returns 0 or an errno. */
int dgram_measure_route(struct dgram_route *route, uint32_t mtu);

/* The local address from which @peer is reached, with no port. Returns 0 or -errno. */
int dgram_source_for(const union rscope_dgram_address *peer, union rscope_dgram_address *source);

struct rscope_key dgram_address_key(const union rscope_dgram_address *address);

static inline socklen_t dgram_address_bytes(sa_family_t family)
{
	return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}
