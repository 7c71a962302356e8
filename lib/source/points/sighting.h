/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is the same in a packet at every point of its path. */
#pragma once

#include "source/capture/record.h"

/* Parses the record. Returns a digest that names its packet, or 0 if it cannot be RDMA. */
uint64_t rscope_sight(const struct rscope_record *record, struct rscope_packet *packet);

static inline bool rscope_is_tcp(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_TCP_SEGMENT;
}

/* Whether it travels towards the requester. */
static inline bool rscope_is_answer(const struct rscope_packet *packet)
{
	return rscope_is_tcp(packet) ? !packet->payload_bytes
				     : packet->kind == RSCOPE_ROCE_RESPONSE;
}

/* A key for all packets from one host to another. */
static inline struct rscope_key rscope_way_of(const struct rscope_packet *packet)
{
	return (struct rscope_key){ .src = packet->key.src, .dst = packet->key.dst };
}

static inline struct rscope_key rscope_digest_key(uint64_t digest)
{
	return (struct rscope_key){ .id = (uint32_t)digest, .scope = digest >> 32 };
}
