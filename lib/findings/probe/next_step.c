// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/probe/next_step.h"

#include <stdio.h>
#include <string.h>

#include "findings/evidence.h"
#include "model/filter.h"

#define PLACEHOLDER "ADDR"

/* What the troubled traffic had. Each is 0 if it is not known. */
struct habits {
	unsigned int source_port;
	unsigned int traffic_class;
	unsigned int mtu;
};

/* A link-local address means nothing without its interface, and a LID is no address to dial. */
static bool can_be_dialled(const struct rscope_text *host)
{
	struct rscope_prefix prefix;

	return rscope_prefix_parse(host->s, &prefix) && !rscope_addr_is_link_local(&prefix.addr);
}

static struct habits habits_of(const struct rscope_finding *finding)
{
	const struct rscope_qp_path *path = &finding->qps.first->path;
	const struct rscope_flow *flow = finding->flows[0];
	uint64_t dscps;

	if (!flow)
		return (struct habits){ path->source_port, path->traffic_class, path->mtu };
	if (flow->origin.protocol != RSCOPE_ROCE_V2)
		return (struct habits){ 0 };
	dscps = flow->tally.dscps[RSCOPE_REQUEST_SIDE];
	return (struct habits){ flow->ports_vary ? 0 : flow->origin.src_port,
				dscps ? __builtin_ctzll(dscps) << RSCOPE_DSCP_SHIFT : 0,
				flow->mtu };
}

static void add_option(struct rscope_text *options, const char *name, unsigned int value)
{
	size_t length = strlen(options->s);

	if (value)
		snprintf(options->s + length, sizeof(options->s) - length, " --%s %u", name, value);
}

static void add_probe(struct rscope_finding *finding, const char *peer)
{
	struct habits habits = habits_of(finding);
	size_t length = strlen(finding->advice);
	struct rscope_text options = { "" };

	if (habits.source_port >= RSCOPE_FIRST_SOURCE_PORT)
		add_option(&options, "source-port", habits.source_port);
	add_option(&options, "tclass", habits.traffic_class);
	add_option(&options, "mtu", habits.mtu);
	snprintf(
		finding->advice + length, sizeof(finding->advice) - length,
		" To test the path, start 'rdmascope probe --listen' on %s, and on %s run 'rdmascope probe %s%s'.",
		strcmp(peer, PLACEHOLDER) ? peer : "the peer",
		*finding->port.s  ? "this host"
		: *finding->src.s ? finding->src.s
				  : "a requester",
		peer, options.s);
}

void rscope_spell_out_next_step(struct rscope_finding *finding)
{
	struct rscope_text peer = finding->dst;
	char *place, rest[sizeof(finding->advice)];

	if (!*peer.s && finding->flows[0])
		peer = rscope_addr_text(&finding->flows[0]->dst);
	else if (!*peer.s && finding->qps.count && rscope_peer_is_known(&finding->qps.first->peer))
		peer = rscope_addr_text(&finding->qps.first->peer.address);
	place = can_be_dialled(&peer) ? strstr(finding->advice, PLACEHOLDER) : NULL;
	if (place) {
		snprintf(rest, sizeof(rest), "%s%.600s", peer.s, place + strlen(PLACEHOLDER));
		snprintf(place, finding->advice + sizeof(finding->advice) - place, "%s", rest);
	}
	if (finding->suspects_path)
		add_probe(finding, can_be_dialled(&peer) ? peer.s : PLACEHOLDER);
}
