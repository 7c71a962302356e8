// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/sighting.h"

#include "datapath/wire/parse.h"
#include "util/digest.h"

#define MANAGEMENT_QP 1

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
	digest = rscope_digest(1, &packet->key, offsetof(struct rscope_key, id));
	digest = rscope_digest(digest, fields, sizeof(fields));
	/* Samples are picked by the low bits, which FNV mixes least. */
	return (digest ^ digest >> 32) ?: 1;
}
