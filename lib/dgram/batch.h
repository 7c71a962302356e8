/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Datagrams laid out for one sendmmsg(), with runs of one size to one peer joined for UDP GSO. */
#pragma once

#include <sys/socket.h>

#include "datapath/wire/dgram.h"
#include "dgram/peers.h"

#define DGRAM_BATCH_PACKETS 32
#define DGRAM_BATCH_DATAGRAMS 128

struct dgram_frame {
	struct rscope_dgram_header header;
	uint8_t trailer[RSCOPE_DGRAM_MAX_PAD + RSCOPE_DGRAM_CRC_BYTES];
};

/* One message of the system call. */
struct dgram_packet {
	struct rscope_dgram_ah *peer;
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
bool dgram_batch_add(struct dgram_batch *batch, struct rscope_dgram_ah *peer,
		     const struct rscope_segment *segment, const uint8_t *payload);

/* Returns how many packets were sent, or -errno for the first. */
int dgram_batch_send(struct dgram_batch *batch, int fd);
