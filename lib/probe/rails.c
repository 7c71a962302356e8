// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/rails.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "net/route.h"
#include "probe/description.h"

#define MOST_PAIRS 8

static bool has_address(const struct rscope_probe_description *host,
			const struct rscope_addr *address)
{
	for (size_t i = 0; i < be32toh(host->port_count); i++)
		if (rscope_port_has_gid(&host->ports[i], address))
			return true;
	return false;
}

bool rscope_is_port_wanted(const struct rscope_probe_description *remote, size_t port,
			   const struct rscope_rail_wishes *wishes)
{
	return rscope_port_has_gid(&remote->ports[port], &wishes->remote) ||
	       !has_address(remote, &wishes->remote);
}

static struct rscope_addr source_towards(const struct rscope_addr *peer)
{
	struct rscope_route route = { 0 };

	if (rscope_addr_is_link_local(peer) || rscope_route_to(peer, &route))
		return (struct rscope_addr){ 0 };
	return route.source;
}

/*
 * An address names its rail through the route. Where all of a host's rails are probed, they go by
 * name: with several in one subnet, the route would give the same for each.
 */
int rscope_choose_rail(const struct rscope_probe_description *own,
		       const struct rscope_probe_description *remote, size_t port,
		       const struct rscope_rail_wishes *wishes)
{
	const struct rscope_described_port *other = &remote->ports[port];
	bool is_named = rscope_port_has_gid(other, &wishes->remote);
	struct rscope_addr source = source_towards(is_named || other->fabric == RSCOPE_ON_IWARP
							   ? &wishes->remote
							   : &other->gids->address);
	int best = -1, best_score = -1;

	for (size_t i = 0; i < be32toh(own->port_count); i++) {
		const struct rscope_described_port *each = &own->ports[i];
		bool is_namesake =
			!strcmp(each->device, other->device) && each->number == other->number;
		bool is_routed = rscope_port_has_gid(each, &source);
		int score = 4 * rscope_port_has_gid(each, &wishes->local) +
			    (is_named ? 2 * is_routed + is_namesake : 2 * is_namesake + is_routed);

		if (each->fabric != other->fabric || each->fabric == RSCOPE_ON_CLOUD ||
		    (wishes->device && strcmp(each->device, wishes->device) != 0))
			continue;
		if (score > best_score) {
			best = (int)i;
			best_score = score;
		}
	}
	return best;
}

static bool are_alike(const struct rscope_described_gid *one,
		      const struct rscope_described_gid *other)
{
	return !one->is_v2 == !other->is_v2 &&
	       rscope_addr_is_ipv4(&one->address) == rscope_addr_is_ipv4(&other->address) &&
	       rscope_addr_is_link_local(&one->address) ==
		       rscope_addr_is_link_local(&other->address);
}

static struct rscope_gid gid_of(const struct rscope_described_gid *described)
{
	struct rscope_gid gid = { .address = described->address,
				  .index = be16toh(described->index) };

	snprintf(gid.type, sizeof(gid.type), "%s", described->is_v2 ? "RoCE v2" : "IB/RoCE v1");
	return gid;
}

struct candidate {
	struct rscope_gid_pair pair;
	int score;
};

static int score_of(const struct rscope_gid_pair *pair, const struct rscope_rail_wishes *wishes,
		    const struct rscope_addr *routed)
{
	const bool reasons[] = {
		(int)pair->local.index == wishes->gid_index,
		rscope_addr_equal(&pair->remote.address, &wishes->remote),
		!strcmp(pair->local.type, "RoCE v2"),
		rscope_addr_equal(&pair->local.address, routed),
		!rscope_addr_is_link_local(&pair->local.address),
		rscope_addr_is_ipv4(&pair->local.address),
	};
	int score = 0;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(reasons); i++)
		score = 2 * score + reasons[i];
	return score;
}

static int best_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return rscope_compare(b->score, a->score) ?:
	       rscope_compare(a->pair.local.index, b->pair.local.index) ?:
	       rscope_compare(a->pair.remote.index, b->pair.remote.index);
}

int rscope_list_gid_pairs(const struct rscope_described_port *own,
			  const struct rscope_described_port *remote,
			  const struct rscope_rail_wishes *wishes, struct rscope_probe *probe)
{
	struct candidate candidates[RSCOPE_PROBE_GIDS * RSCOPE_PROBE_GIDS];
	size_t count = 0;

	for (int there = 0; there < remote->gid_count; there++) {
		struct rscope_addr routed = source_towards(&remote->gids[there].address);

		for (int here = 0; here < own->gid_count; here++) {
			struct rscope_gid_pair pair = { .local = gid_of(&own->gids[here]),
							.remote = gid_of(&remote->gids[there]) };

			if (are_alike(&own->gids[here], &remote->gids[there]))
				candidates[count++] =
					(struct candidate){ pair,
							    score_of(&pair, wishes, &routed) };
		}
	}
	qsort(candidates, count, sizeof(*candidates), best_first);
	for (size_t i = 0; i < rscope_min(count, MOST_PAIRS); i++) {
		struct rscope_gid_pair *pair = rscope_list_add(&probe->pairs);

		if (!pair)
			return -ENOMEM;
		*pair = candidates[i].pair;
	}
	if (count > MOST_PAIRS)
		rscope_probe_note(probe, "Only %d of %zu GID pairs were tried.", MOST_PAIRS, count);
	return 0;
}
