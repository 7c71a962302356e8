// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/filter.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/verbs/shown.h"

#define ADDRESS_BITS 128
#define IPV4_BITS 32

bool rscope_prefix_contains(const struct rscope_prefix *prefix, const struct rscope_addr *addr)
{
	unsigned int left = prefix->bits;

	for (int i = 0; left; i++) {
		unsigned int bits = rscope_min(left, 32);

		if (ntohl(prefix->addr.words[i] ^ addr->words[i]) >> (32 - bits))
			return false;
		left -= bits;
	}
	return true;
}

bool rscope_prefix_parse(const char *text, struct rscope_prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	char address[INET6_ADDRSTRLEN + 1], *end;
	unsigned long width = ADDRESS_BITS, bits;
	__be32 ipv4;

	snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
	if (inet_pton(AF_INET, address, &ipv4) == 1) {
		rscope_addr_set_ipv4(&prefix->addr, ipv4);
		width = IPV4_BITS;
	} else if (inet_pton(AF_INET6, address, &prefix->addr) != 1) {
		return false;
	}
	prefix->bits = ADDRESS_BITS;
	if (!*slash)
		return true;
	bits = strtoul(slash + 1, &end, 10);
	prefix->bits -= width - bits;
	return isdigit((unsigned char)slash[1]) && !*end && bits <= width;
}

bool rscope_hosts_parse(const char *text, struct rscope_prefix *prefix)
{
	unsigned long lid;
	char *end;

	if (strncasecmp(text, RSCOPE_LID_TEXT, strlen(RSCOPE_LID_TEXT)) != 0)
		return rscope_prefix_parse(text, prefix);
	text += strlen(RSCOPE_LID_TEXT);
	lid = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	rscope_addr_set_lid(&prefix->addr, lid);
	prefix->bits = ADDRESS_BITS;
	return isdigit((unsigned char)*text) && !*end && lid <= UINT16_MAX;
}

bool rscope_filter_is_set(const struct rscope_filter *filter)
{
	return filter->host_count || filter->qpn_count || filter->protocols;
}

bool rscope_filters_are_equal(const struct rscope_filter *a, const struct rscope_filter *b)
{
	return a->host_count == b->host_count && a->qpn_count == b->qpn_count &&
	       a->protocols == b->protocols &&
	       !memcmp(a->hosts, b->hosts, a->host_count * sizeof(*a->hosts)) &&
	       !memcmp(a->qpns, b->qpns, a->qpn_count * sizeof(*a->qpns));
}

static bool passes(const struct rscope_filter *filter, const struct rscope_key *hosts, uint32_t qpn,
		   uint32_t other_qpn, uint8_t protocol)
{
	bool host_matches = !filter->host_count, qpn_matches = !filter->qpn_count;

	for (size_t i = 0; i < filter->host_count; i++)
		host_matches |= rscope_prefix_contains(&filter->hosts[i], &hosts->src) ||
				rscope_prefix_contains(&filter->hosts[i], &hosts->dst);
	for (size_t i = 0; i < filter->qpn_count; i++)
		qpn_matches |= filter->qpns[i] == qpn || filter->qpns[i] == other_qpn;
	return host_matches && qpn_matches &&
	       (!filter->protocols || filter->protocols >> protocol & 1);
}

bool rscope_filter_passes(const struct rscope_filter *filter, const struct rscope_flow *flow)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);

	return passes(filter, &hosts, flow->src_qpn, flow->dst_qpn, flow->origin.protocol);
}

bool rscope_filter_passes_setup(const struct rscope_filter *filter, const struct rscope_key *hosts,
				const struct rscope_handshake *handshake)
{
	return passes(filter, hosts, handshake->qpn ?: RSCOPE_NO_QPN,
		      handshake->peer_qpn ?: RSCOPE_NO_QPN, handshake->protocol);
}

static uint8_t protocol_of(const struct rscope_host *host, const struct rscope_local_qp *qp)
{
	const struct rscope_port *port = rscope_port_of_qp(host, qp);

	if (port && port->fabric == RSCOPE_ON_IWARP)
		return RSCOPE_IWARP;
	if (port ? port->fabric == RSCOPE_ON_INFINIBAND : rscope_addr_is_lid(&qp->peer.address))
		return RSCOPE_INFINIBAND;
	for (size_t i = 0; port && qp->path.has_grh && i < port->gids.count; i++)
		if (port->gids.items[i].index == qp->path.gid_index &&
		    strstr(port->gids.items[i].type, "v1"))
			return RSCOPE_ROCE_V1;
	return RSCOPE_ROCE_V2;
}

bool rscope_filter_passes_qp(const struct rscope_filter *filter, const struct rscope_host *host,
			     const struct rscope_local_qp *qp)
{
	struct rscope_key hosts = { .src = qp->path.source, .dst = qp->peer.address };

	return passes(filter, &hosts, qp->qpn ?: RSCOPE_NO_QPN, qp->remote_qpn ?: RSCOPE_NO_QPN,
		      protocol_of(host, qp));
}

static bool attempts_pass(const struct rscope_filter *filter, const struct rscope_host *host,
			  const struct rscope_attempts *attempts)
{
	struct rscope_local_qp qp = { .port = attempts->port,
				      .qpn = attempts->qpn,
				      .peer = attempts->peer };

	memcpy(qp.device, attempts->device, sizeof(qp.device));
	return rscope_filter_passes_qp(filter, host, &qp);
}

void rscope_filter_host(const struct rscope_filter *filter, struct rscope_host *host)
{
	size_t qps = 0, verbs = 0, connects = 0;

	if (!rscope_filter_is_set(filter))
		return;
	rscope_list_for_each(qp, &host->qps)
		if (rscope_filter_passes_qp(filter, host, qp))
			host->qps.items[qps++] = *qp;
	rscope_list_for_each(verb, &host->failed_verbs)
		if (attempts_pass(filter, host, &verb->attempts))
			host->failed_verbs.items[verbs++] = *verb;
	rscope_list_for_each(connect, &host->failed_connects)
		if (attempts_pass(filter, host, &connect->attempts))
			host->failed_connects.items[connects++] = *connect;
	host->qps.count = qps;
	host->failed_verbs.count = verbs;
	host->failed_connects.count = connects;
}
