/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Native InfiniBand: the route headers that stand where RoCE has Ethernet and IP. */
#pragma once

#include "datapath/wire/parse_roce.h"

/* Link packets, which carry only flow control, are shorter than an LRH. */
RSCOPE_STAGE int rscope_parse_infiniband(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_lrh *lrh;
	const struct rscope_bth *bth;
	int kind;

	if (!cursor || !packet)
		return RSCOPE_NOT_RDMA;
	lrh = rscope_pull(cursor, sizeof(*lrh));
	if (!lrh || (lrh->level_next & RSCOPE_LRH_NEXT) < RSCOPE_LRH_BTH)
		return RSCOPE_NOT_RDMA;
	packet->protocol = RSCOPE_INFINIBAND;
	packet->dscp = RSCOPE_NO_DSCP;
	rscope_addr_set_lid(&packet->key.src, rscope_be16(lrh->slid));
	rscope_addr_set_lid(&packet->key.dst, rscope_be16(lrh->dlid));
	cursor->end = sizeof(__be32) * (rscope_be16(lrh->words) & RSCOPE_LRH_WORDS);
	if ((lrh->level_next & RSCOPE_LRH_NEXT) == RSCOPE_LRH_GRH)
		cursor->offset += sizeof(struct rscope_ipv6);
	bth = rscope_peek(cursor, 0, sizeof(*bth));
	kind = rscope_parse_bth(cursor, packet);
	if (!bth || kind == RSCOPE_ROCE_MALFORMED)
		return kind;
	packet->congested = rscope_be32(bth->qpn) & RSCOPE_BTH_FECN;
	if (packet->transport == RSCOPE_UD && packet->key.id == RSCOPE_SUBNET_QPN) {
		packet->cm = (struct rscope_cm_fields){ 0 };
		return RSCOPE_ROCE_MANAGEMENT;
	}
	if (kind == RSCOPE_ROCE_REQUEST || kind == RSCOPE_ROCE_RESPONSE)
		packet->roce.becn = rscope_be32(bth->qpn) & RSCOPE_BTH_BECN;
	return kind;
}
