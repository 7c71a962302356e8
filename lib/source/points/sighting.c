// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/sighting.h"

#include "datapath/wire/parse.h"
#include "util/digest.h"

#define MANAGEMENT_QP 1
#define REMEMBERED_WAYS 128

/* A digest takes a step for each byte, and most of the bytes are these. */
static uint64_t digest_hosts(const struct rscope_key *key)
{
	static __thread struct remembered {
		struct rscope_addr src;
		struct rscope_addr dst;
		uint64_t digest;
	} ways[REMEMBERED_WAYS];
	struct remembered *way =
		&ways[rscope_mix(rscope_mix(0, key->src.words[3]), key->dst.words[3]) %
		      REMEMBERED_WAYS];

	if (!way->digest || !rscope_addr_equal(&way->src, &key->src) ||
	    !rscope_addr_equal(&way->dst, &key->dst))
		*way = (struct remembered){
			key->src, key->dst, rscope_digest(1, key, offsetof(struct rscope_key, id))
		};
	return way->digest;
}

/* It leaves out all that a hop may rewrite, and all that a short snap length may cut off. */
uint64_t rscope_sight(const struct rscope_record *record, struct rscope_packet *packet)
{
	struct rscope_cursor cursor = { .bytes = record->bytes, .captured = record->captured };
	uint32_t fields[5] = { 0 };
	uint64_t digest;

	rscope_parse(&cursor, &record->arrival, packet);
	switch (packet->kind) {
	case RSCOPE_ROCE_REQUEST:
	case RSCOPE_ROCE_RESPONSE:
	case RSCOPE_ROCE_CONGESTION:
	case RSCOPE_ROCE_CUT:
		if (packet->key.id > MANAGEMENT_QP) {
			fields[0] = packet->roce.psn;
			fields[1] = packet->roce.operation;
			fields[2] = packet->payload_bytes;
		}
		break;
	case RSCOPE_TCP_SEGMENT:
		fields[0] = packet->tcp.seq;
		fields[1] = packet->tcp.ack;
		fields[2] = packet->payload_bytes;
		break;
	case RSCOPE_ROCE_MANAGEMENT:
	case RSCOPE_ROCE_MALFORMED:
	case RSCOPE_IWARP_DATAGRAMS:
		break;
	default:
		return 0;
	}
	fields[3] = packet->key.id;
	fields[4] = (uint32_t)packet->ip_id << 16 | packet->src_port;
	digest = rscope_digest(digest_hosts(&packet->key), fields, sizeof(fields));
	/* Samples are picked by the low bits, which FNV mixes least. */
	return (digest ^ digest >> 32) ?: 1;
}
