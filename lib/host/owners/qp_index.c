// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/qp_index.h"

#include <errno.h>
#include <string.h>

/* Past these there is no telling, and a look-up must stay cheap. */
#define MAX_DEVICES_A_GID 8
#define MAX_CANDIDATES 64

/* QPs 0 and 1 exist once on each port. Other numbers belong to the whole device. */
#define LAST_MANAGEMENT_QPN 1

struct gid_holders {
	uint32_t count;
	struct rscope_addr devices[MAX_DEVICES_A_GID];
};

struct search {
	const struct rscope_qp_index *index;
	const struct rscope_host *host;
	const struct rscope_flow *flow;
	const struct rscope_addr *remote;
	uint32_t remote_qpn;
	unsigned int candidates;
	unsigned int live;
	unsigned int gone;
	const struct rscope_local_qp *found;
};

/* A name is too long for a key, so this stands for it. */
static struct rscope_addr digest(const char *device)
{
	struct rscope_addr sum = { { 1, 2, 3, 4 } };

	for (; *device; device++)
		for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(sum.words); i++)
			sum.words[i] = rscope_mix(sum.words[i], (unsigned char)*device);
	return sum;
}

static struct rscope_key number_key(const char *device, uint32_t port, uint32_t qpn)
{
	return (struct rscope_key){ .src = digest(device),
				    .dst = { { qpn <= LAST_MANAGEMENT_QPN ? port : 0 } },
				    .id = qpn,
				    .scope = RSCOPE_BY_NUMBER };
}

static struct rscope_key ends_key(const struct rscope_qp_ends *ends)
{
	return (struct rscope_key){ ends->local, ends->remote,
				    (uint32_t)ends->local_port << 16 | ends->remote_port,
				    RSCOPE_BY_ENDS };
}

static int prepend(struct rscope_qp_index *index, struct rscope_key key, uint32_t place)
{
	uint32_t *first = rscope_hash_find_or_add(&index->chains, &key);

	if (!first)
		return -ENOMEM;
	index->next[place - 1][key.scope] = *first;
	*first = place;
	return 0;
}

static int add_qp(struct rscope_qp_index *index, const struct rscope_local_qp *qp, uint32_t place)
{
	const struct rscope_qp_ends *ends = &index->histories[place - 1].ends;
	struct rscope_key key = number_key(qp->device, qp->port, qp->qpn);
	struct rscope_key remote = { key.src, .id = qp->remote_qpn, RSCOPE_BY_REMOTE_NUMBER };
	int err = prepend(index, key, place);

	if (!err && qp->remote_qpn)
		err = prepend(index, remote, place);
	if (!err && ends->remote_port)
		err = prepend(index, ends_key(ends), place);
	return err;
}

static int add_gids(struct rscope_qp_index *index, const struct rscope_port *port)
{
	struct rscope_addr device = digest(port->device);

	for (size_t i = 0; i < port->gids.count; i++) {
		struct rscope_key key = { .src = port->gids.items[i].address };
		struct gid_holders *holders = rscope_hash_find_or_add(&index->devices, &key);

		if (!holders)
			return -ENOMEM;
		/* Ports come by device, so a repeat can only be of the last. */
		if (holders->count && holders->count <= MAX_DEVICES_A_GID &&
		    !memcmp(&holders->devices[holders->count - 1], &device, sizeof(device)))
			continue;
		if (holders->count < MAX_DEVICES_A_GID)
			holders->devices[holders->count] = device;
		holders->count++;
	}
	return 0;
}

void rscope_qp_index_init(struct rscope_qp_index *index)
{
	*index = (struct rscope_qp_index){ 0 };
	rscope_hash_init(&index->chains, sizeof(uint32_t));
	rscope_hash_init(&index->devices, sizeof(struct gid_holders));
}

void rscope_qp_index_clear(struct rscope_qp_index *index)
{
	rscope_hash_clear(&index->chains);
	rscope_hash_clear(&index->devices);
	free(index->next);
	index->next = NULL;
	index->count = 0;
}

int rscope_qp_index_build(struct rscope_qp_index *index, const struct rscope_host *host,
			  const struct rscope_qp_history *histories)
{
	int err = 0;

	rscope_qp_index_clear(index);
	index->next = calloc(host->qps.count + 1, sizeof(*index->next));
	if (!index->next)
		return -ENOMEM;
	index->histories = histories;
	index->count = host->qps.count;
	for (uint32_t place = host->qps.count; !err && place; place--)
		err = add_qp(index, &host->qps.items[place - 1], place);
	for (size_t i = 0; !err && i < host->ports.count; i++)
		err = add_gids(index, &host->ports.items[i]);
	if (err)
		rscope_qp_index_clear(index);
	return err;
}

static uint32_t first_with(const struct rscope_qp_index *index, struct rscope_key key)
{
	const uint32_t *first = rscope_hash_find(&index->chains, &key);

	return first ? *first : 0;
}

uint32_t rscope_qp_index_namesake(const struct rscope_qp_index *index,
				  const struct rscope_listed_qp *qp)
{
	return first_with(index, number_key(qp->device, qp->port, qp->qpn));
}

static bool fits(const struct search *search, const struct rscope_local_qp *qp,
		 const struct rscope_qp_history *history)
{
	const struct rscope_flow *flow = search->flow;

	/* Numbers are reused, so the two must have existed at the same time. */
	if (flow->tally.last_ns < history->absent_ns ||
	    (qp->gone_ns && flow->tally.first_ns > qp->gone_ns))
		return false;
	if (flow->origin.protocol == RSCOPE_IWARP)
		return true;
	if (!strcmp(qp->type, "UD"))
		return flow->origin.transport == RSCOPE_UD;
	if (qp->path.has_grh && rscope_peer_is_known(&qp->peer) &&
	    !rscope_addr_equal(&qp->peer.address, search->remote))
		return false;
	return !qp->remote_qpn || search->remote_qpn == RSCOPE_NO_QPN ||
	       search->remote_qpn == qp->remote_qpn;
}

static void search_chain(struct search *search, struct rscope_key key)
{
	const struct rscope_qp_index *index = search->index;

	for (uint32_t place = first_with(index, key);
	     place && ++search->candidates <= MAX_CANDIDATES;
	     place = index->next[place - 1][key.scope]) {
		const struct rscope_local_qp *qp = &search->host->qps.items[place - 1];

		if (!fits(search, qp, &index->histories[place - 1]))
			continue;
		if (!qp->gone_ns || !search->live)
			search->found = qp;
		*(qp->gone_ns ? &search->gone : &search->live) += 1;
	}
}

static void search_iwarp(struct search *search, bool from_here)
{
	const struct rscope_flow *flow = search->flow;
	struct rscope_qp_ends out = { flow->src, flow->dst, flow->origin.src_port, flow->dst_port };
	struct rscope_qp_ends in = { flow->dst, flow->src, flow->dst_port, flow->origin.src_port };

	search_chain(search, ends_key(from_here ? &out : &in));
}

static void search_roce(struct search *search, bool from_here)
{
	const struct rscope_flow *flow = search->flow;
	struct rscope_key gid = { .src = from_here ? flow->src : flow->dst };
	const struct gid_holders *holders = rscope_hash_find(&search->index->devices, &gid);
	struct rscope_key key = { .id = from_here ? flow->src_qpn : flow->dst_qpn,
				  .scope = RSCOPE_BY_NUMBER };

	if (!holders || holders->count > MAX_DEVICES_A_GID)
		return;
	search->remote = from_here ? &flow->dst : &flow->src;
	search->remote_qpn = from_here ? flow->dst_qpn : flow->src_qpn;
	if (key.id == RSCOPE_NO_QPN)
		key = (struct rscope_key){ .id = search->remote_qpn,
					   .scope = RSCOPE_BY_REMOTE_NUMBER };
	for (uint32_t i = 0; i < holders->count; i++) {
		key.src = holders->devices[i];
		search_chain(search, key);
	}
}

const struct rscope_local_qp *rscope_qp_index_find(const struct rscope_qp_index *index,
						   const struct rscope_host *host,
						   const struct rscope_flow *flow)
{
	bool from_here = (flow->vantage == RSCOPE_AT_REQUESTER) != flow->responses_only;
	struct search search = { .index = index, .host = host, .flow = flow };

	if (index->count > host->qps.count || flow->origin.protocol == RSCOPE_DATAGRAM_IWARP ||
	    (flow->vantage != RSCOPE_AT_REQUESTER && flow->vantage != RSCOPE_AT_RESPONDER))
		return NULL;
	if (flow->origin.protocol == RSCOPE_IWARP)
		search_iwarp(&search, from_here);
	else
		search_roce(&search, from_here);
	if (search.candidates > MAX_CANDIDATES || (search.live ?: search.gone) != 1)
		return NULL;
	return search.found;
}
