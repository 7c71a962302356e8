// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/flow.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/schema/field.h"

const struct rscope_owner *rscope_flow_owner(const struct rscope_flow *flow)
{
	static const struct rscope_owner nobody;

	return flow->owner ?: &nobody;
}

int rscope_flow_set_owner(struct rscope_flow *flow, const struct rscope_owner *owner)
{
	free(flow->owner);
	flow->owner = NULL;
	if (!owner || !rscope_owner_is_known(owner))
		return 0;
	flow->owner = malloc(sizeof(*owner));
	if (!flow->owner)
		return -ENOMEM;
	*flow->owner = *owner;
	return 0;
}

struct rscope_key rscope_flow_hosts(const struct rscope_flow *flow)
{
	struct rscope_key hosts = { .src = flow->src, .dst = flow->dst };

	return flow->responses_only ? rscope_key_reversed(&hosts, 0) : hosts;
}

struct rscope_key rscope_either_way(const struct rscope_key *hosts)
{
	if (memcmp(&hosts->src, &hosts->dst, sizeof(hosts->src)) < 0)
		return (struct rscope_key){ .src = hosts->src, .dst = hosts->dst };
	return (struct rscope_key){ .src = hosts->dst, .dst = hosts->src };
}

static struct rscope_text end_text(const struct rscope_flow *flow, const struct rscope_addr *addr,
				   uint32_t qpn, uint16_t port)
{
	struct rscope_text host = rscope_addr_text(addr), text;

	if (rscope_flow_has_ports(flow))
		snprintf(text.s, sizeof(text.s),
			 rscope_addr_is_ipv4(addr) ? "%.46s:%u" : "[%.46s]:%u", host.s, port);
	else if (qpn == RSCOPE_NO_QPN)
		snprintf(text.s, sizeof(text.s), "%.46s qp ?", host.s);
	else
		snprintf(text.s, sizeof(text.s), "%.46s qp %u", host.s, qpn);
	return text;
}

struct rscope_text rscope_flow_src_text(const struct rscope_flow *flow)
{
	return end_text(flow, &flow->src, flow->src_qpn, flow->origin.src_port);
}

struct rscope_text rscope_flow_dst_text(const struct rscope_flow *flow)
{
	/* Every multicast packet names the same QP, which is no QP at all. */
	if (rscope_addr_is_multicast(&flow->dst))
		return rscope_addr_text(&flow->dst);
	return end_text(flow, &flow->dst, flow->dst_qpn, flow->dst_port);
}

struct rscope_text rscope_flow_kind_text(const struct rscope_flow *flow)
{
	struct rscope_text text;

	if (flow->origin.protocol == RSCOPE_DATAGRAM_IWARP)
		return (struct rscope_text){ "dgram" };
	snprintf(text.s, sizeof(text.s), "%s%s",
		 flow->iwarp ? "iWARP" : rscope_transport_name(flow->origin.transport),
		 flow->origin.protocol == RSCOPE_ROCE_V1      ? " v1"
		 : flow->origin.protocol == RSCOPE_INFINIBAND ? " IB"
							      : "");
	return text;
}

enum rscope_operation rscope_main_operation(const struct rscope_tally *tally)
{
	enum rscope_operation best = RSCOPE_OP_OTHER;

	for (int i = 0; i < RSCOPE_OPERATIONS; i++) {
		const struct rscope_volume *this = &tally->operations[i];
		const struct rscope_volume *leader = &tally->operations[best];

		if (this->bytes > leader->bytes ||
		    (this->bytes == leader->bytes && this->packets > leader->packets))
			best = i;
	}
	return best;
}

struct rscope_text rscope_dscp_text(uint64_t dscps)
{
	struct rscope_text text = { "" };
	size_t length = 0;

	for (int dscp = 0; dscp < 64 && length + sizeof(",63") <= sizeof(text.s); dscp++)
		if (dscps >> dscp & 1)
			length += sprintf(text.s + length, "%s%d", length ? "," : "", dscp);
	return text;
}

void rscope_flow_average(struct rscope_flow *flow)
{
	double seconds = (double)rscope_elapsed(flow->tally.first_ns, flow->tally.last_ns) / 1e9;
	struct rscope_recent *recent = &flow->recent;

	*recent = (struct rscope_recent){ 0 };
	if (seconds > 0) {
		recent->packets_per_second =
			(double)rscope_distinct_packets(&flow->tally) / seconds;
		recent->bytes_per_second =
			(double)rscope_flow_count(flow, RSCOPE_PAYLOAD_BYTES) / seconds;
	}
	if (flow->rtt.samples) {
		recent->rtt_p50_ns = rscope_slim_quantile(&flow->rtt, 0.5);
		recent->rtt_p99_ns = rscope_slim_quantile(&flow->rtt, 0.99);
	}
}

void rscope_flow_free(struct rscope_flow *flow)
{
	rscope_release(&rscope_flow_schema, flow);
	free(flow);
}

void rscope_tally_add(struct rscope_tally *restrict sum, const struct rscope_tally *restrict more)
{
	sum->first_ns = rscope_earlier(sum->first_ns, more->first_ns);
	sum->last_ns = rscope_max(sum->last_ns, more->last_ns);
	for (int i = 0; i < RSCOPE_SIDES; i++)
		sum->dscps[i] |= more->dscps[i];
	for (int i = 0; i < RSCOPE_COUNTERS; i++)
		sum->counts[i] += more->counts[i];
	for (int i = 0; i < RSCOPE_OPERATIONS; i++) {
		sum->operations[i].packets += more->operations[i].packets;
		sum->operations[i].bytes += more->operations[i].bytes;
	}
	for (int i = 0; i < RSCOPE_SIGNS; i++)
		sum->began_ns[i] = rscope_earlier(sum->began_ns[i], more->began_ns[i]);
}

void rscope_date_signs(struct rscope_flow *flow, uint64_t ns)
{
	struct rscope_tally *tally = &flow->tally;
	const __u64 *counts = tally->counts;
	const bool has[RSCOPE_SIGNS] = {
		[RSCOPE_SIGN_LOSS] = counts[RSCOPE_NAKS_SEQUENCE] || counts[RSCOPE_READ_LOSSES] ||
				     (flow->iwarp && (counts[RSCOPE_LOSSES_BEFORE] ||
						      counts[RSCOPE_LOSSES_AFTER])),
		[RSCOPE_SIGN_TIMEOUT] = counts[RSCOPE_TIMEOUTS],
		[RSCOPE_SIGN_REORDERING] = counts[RSCOPE_REORDERED],
		[RSCOPE_SIGN_RNR] = counts[RSCOPE_NAKS_RNR],
		[RSCOPE_SIGN_FATAL] =
			counts[RSCOPE_NAKS_FATAL] || tally->operations[RSCOPE_OP_TERMINATE].packets,
		[RSCOPE_SIGN_CONGESTION] = rscope_congestion_signs(tally),
		[RSCOPE_SIGN_GAP] = rscope_all_gaps(tally) || counts[RSCOPE_CAPTURE_MISSED],
	};

	for (int sign = 0; sign < RSCOPE_SIGNS; sign++)
		tally->began_ns[sign] = has[sign] ? ns : 0;
}
