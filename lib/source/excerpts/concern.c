// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/excerpts/concern.h"

#include <string.h>

#include "findings/evidence.h"
#include "model/filter.h"

static const struct {
	const char *id;
	unsigned int topics;
} topics[] = {
	{ "pause", RSCOPE_ABOUT_PAUSES },
	{ "pfc-storm", RSCOPE_ABOUT_PAUSES },
	{ "dscp-mismatch", RSCOPE_ABOUT_PAUSES },
	{ "slow-peer", RSCOPE_ABOUT_HOSTS },
	{ "unroutable-rocev1", RSCOPE_ABOUT_HOSTS | RSCOPE_ABOUT_NEIGHBOURS },
	{ "multicast-member-stalled", RSCOPE_ABOUT_GROUPS },
};

static bool is_same(const struct rscope_addr *a, const struct rscope_addr *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static bool fits(const struct rscope_addr *wanted, const struct rscope_addr *addr)
{
	return is_same(wanted, &(struct rscope_addr){ 0 }) || is_same(wanted, addr);
}

static bool is_between(const struct rscope_addr *a, const struct rscope_addr *b,
		       const struct rscope_key *key)
{
	return (fits(a, &key->src) && fits(b, &key->dst)) ||
	       (fits(b, &key->src) && fits(a, &key->dst));
}

static bool has_ports(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_TCP_SEGMENT || packet->kind == RSCOPE_IWARP_DATAGRAMS;
}

static bool is_of_a_qp(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_ROCE_REQUEST || packet->kind == RSCOPE_ROCE_RESPONSE ||
	       packet->kind == RSCOPE_ROCE_CONGESTION;
}

/* The scope says only whether the id is a pair of ports. No packet has RSCOPE_NO_QPN. */
static struct rscope_key key_of(const struct rscope_flow *flow, bool back)
{
	struct rscope_key key = { flow->src, flow->dst, flow->dst_qpn,
				  rscope_flow_has_ports(flow) };

	if (!key.scope)
		return back ? rscope_key_reversed(&key, flow->src_qpn) : key;
	key.id = rscope_port_pair(flow->origin.src_port, flow->dst_port);
	return back ? rscope_key_tcp_peer(&key) : key;
}

static bool has_key(const struct rscope_packet *packet, const struct rscope_key *key)
{
	return key->id == packet->key.id && (key->scope ? has_ports(packet) : is_of_a_qp(packet)) &&
	       is_same(&key->src, &packet->key.src) && is_same(&key->dst, &packet->key.dst);
}

bool rscope_travels_with(const struct rscope_flow *flow, bool back,
			 const struct rscope_packet *packet)
{
	struct rscope_key key = key_of(flow, back);

	return has_key(packet, &key);
}

static struct rscope_addr addr_of(const struct rscope_text *host)
{
	struct rscope_prefix prefix;

	return rscope_hosts_parse(host->s, &prefix) ? prefix.addr : (struct rscope_addr){ 0 };
}

static void find_setups(const struct rscope_snapshot *snapshot,
			const struct rscope_finding *finding, struct rscope_concern *concern)
{
	rscope_list_for_each(setup, &snapshot->failed_setups)
		if (concern->setup_count < RSCOPE_ARRAY_SIZE(concern->setups) &&
		    setup->handshake.last_ns >= finding->began_ns &&
		    fits(&concern->src, &setup->src) && fits(&concern->dst, &setup->dst))
			concern->setups[concern->setup_count++] = setup;
}

bool rscope_concern_of(const struct rscope_snapshot *snapshot, const struct rscope_finding *finding,
		       struct rscope_concern *concern)
{
	*concern = (struct rscope_concern){ .src = addr_of(&finding->src),
					    .dst = addr_of(&finding->dst) };
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++) {
		concern->keys[concern->key_count++] = key_of(finding->flows[i], false);
		concern->keys[concern->key_count++] = key_of(finding->flows[i], true);
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(topics) && !*finding->port.s; i++)
		if (!strcmp(topics[i].id, finding->id))
			concern->topics = topics[i].topics;
	if (!concern->key_count && !concern->topics && rscope_is_cited(finding, "connections"))
		find_setups(snapshot, finding, concern);
	return concern->key_count || concern->topics || concern->setup_count;
}

static bool is_of_setup(const struct rscope_failed_setup *setup, const struct rscope_packet *packet)
{
	uint16_t port = setup->handshake.port;

	if (!is_between(&setup->src, &setup->dst, &packet->key))
		return false;
	if (setup->handshake.protocol != RSCOPE_IWARP)
		return packet->kind == RSCOPE_ROCE_MANAGEMENT;
	return packet->kind == RSCOPE_TCP_SEGMENT &&
	       (packet->src_port == port || (uint16_t)packet->key.id == port);
}

/* A REQ names its sender's QP. All later messages have the REQ's identifier, as theirs or not. */
static bool is_of_exchange(struct rscope_concern *concern, const struct rscope_packet *packet)
{
	const struct rscope_key *hosts = &packet->key;
	const struct rscope_cm_fields *cm = &packet->cm;

	for (size_t i = 0; i < rscope_min(concern->exchange_count, RSCOPE_CONCERN_KEYS); i++) {
		const struct rscope_key *known = &concern->exchanges[i];

		if (is_between(&known->src, &known->dst, hosts) &&
		    known->id == (is_same(&known->src, &hosts->src) ? cm->local_id : cm->remote_id))
			return true;
	}
	for (size_t i = 0; i < concern->key_count && cm->attribute == RSCOPE_CM_REQ; i++) {
		const struct rscope_key *key = &concern->keys[i];

		if (!key->scope && key->id == cm->qpn && is_same(&key->dst, &hosts->src) &&
		    is_same(&key->src, &hosts->dst)) {
			concern->exchanges[concern->exchange_count++ % RSCOPE_CONCERN_KEYS] =
				rscope_key_reversed(key, cm->local_id);
			return true;
		}
	}
	return false;
}

static bool is_of_topic(const struct rscope_concern *concern, const struct rscope_packet *packet)
{
	switch (packet->kind) {
	case RSCOPE_PAUSE_FRAME:
		return concern->topics & RSCOPE_ABOUT_PAUSES;
	case RSCOPE_NEIGHBOUR_REPLY:
		return concern->topics & RSCOPE_ABOUT_NEIGHBOURS;
	case RSCOPE_GROUP_REPORT:
		return concern->topics & RSCOPE_ABOUT_GROUPS;
	case RSCOPE_TCP_SEGMENT: /* which may be any program's */
		return false;
	default:
		return (concern->topics & RSCOPE_ABOUT_GROUPS && packet->multicast) ||
		       (concern->topics & RSCOPE_ABOUT_HOSTS &&
			is_between(&concern->src, &concern->dst, &packet->key));
	}
}

enum rscope_relevance rscope_relevance(struct rscope_concern *concern,
				       const struct rscope_packet *packet)
{
	for (size_t i = 0; i < concern->key_count; i++)
		if (has_key(packet, &concern->keys[i]))
			return packet->kind == RSCOPE_TCP_SEGMENT && packet->tcp.mpa_role
				       ? RSCOPE_OPENS_FLOW
				       : RSCOPE_RELATED;
	if (packet->kind == RSCOPE_ROCE_MANAGEMENT && is_of_exchange(concern, packet))
		return RSCOPE_OPENS_FLOW;
	for (size_t i = 0; i < concern->setup_count; i++)
		if (is_of_setup(concern->setups[i], packet))
			return RSCOPE_RELATED;
	if (!is_of_topic(concern, packet))
		return RSCOPE_UNRELATED;
	return packet->kind == RSCOPE_GROUP_REPORT || packet->kind == RSCOPE_NEIGHBOUR_REPLY
		       ? RSCOPE_OPENS_FLOW
		       : RSCOPE_RELATED;
}
