/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagrams laid out for one sendmmsg(), with runs of one size to one peer joined for UDP GSO. */
#pragma once

#include <sys/socket.h>

#include "datapath/wire/reliable.h"
#include "dgram/socket.h"

#define DGRAM_BATCH_PACKETS 32
#define DGRAM_BATCH_DATAGRAMS 128

/* A datagram but for its CRC. */
struct dgram_parts {
	union dgram_header {
		struct rscope_dgram_header unreliable;
		struct rscope_reliable_header reliable;
	} header;
	uint16_t header_bytes;
	uint16_t payload_bytes;
	uint8_t pad;
	const void *payload;
};

struct dgram_frame {
	union dgram_header header;
	uint8_t trailer[RSCOPE_DGRAM_MAX_PAD + RSCOPE_DGRAM_CRC_BYTES];
};

/* One message of the system call. */
struct dgram_packet {
	struct dgram_route *route;
	uint32_t datagrams;
	uint32_t bytes;
	uint16_t each_bytes;
	_Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(uint16_t))];
};

struct dgram_batch {
	uint32_t packet_count;
	uint32_t datagram_count;
	uint32_t bytes;
	struct mmsghdr messages[DGRAM_BATCH_PACKETS];
	struct dgram_packet packets[DGRAM_BATCH_PACKETS];
	struct dgram_frame frames[DGRAM_BATCH_DATAGRAMS];
	struct iovec vectors[DGRAM_BATCH_DATAGRAMS][3];
};

static inline void dgram_batch_empty(struct dgram_batch *batch)
{
	batch->packet_count = batch->datagram_count = batch->bytes = 0;
}

/* Returns false if the batch is full. The payload is not copied. */
bool dgram_batch_add(struct dgram_batch *batch, struct dgram_route *route,
		     const struct dgram_parts *parts);

/* Returns how many packets were sent, or -errno for the first. */
int dgram_batch_send(struct dgram_batch *batch, int fd);

/* For the first packet's errno. Returns whether its datagrams may fare better one by one. */
bool dgram_batch_give_up_offload(struct dgram_batch *batch, int code, uint32_t mtu);
