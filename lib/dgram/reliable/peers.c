// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A peer's life. What is known of it starts afresh with each stream. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/reliable/parts.h"

/* Any source of a sound datagram is a peer. */
#define MOST_PEERS (1 << 18)

static void start_stream(struct rdm_peer *peer)
{
	uint32_t before = peer->own_stream;

	peer->out = (struct rdm_outgoing){ 0 };
	peer->in = (struct rdm_incoming){ 0 };
	TAILQ_INIT(&peer->out.messages);
	TAILQ_INIT(&peer->out.writes);
	TAILQ_INIT(&peer->out.waiting);
	TAILQ_INIT(&peer->in.early);
	TAILQ_INIT(&peer->in.transfers);
	rdm_path_init(&peer->path);
	peer->former_stream = peer->stream ?: peer->former_stream;
	peer->stream = 0;
	peer->had_goodbye = false;
	while (!peer->own_stream || peer->own_stream == before)
		peer->own_stream = arc4random();
}

int rdm_find_peer(struct rdm_endpoint *endpoint, const union rscope_dgram_address *address,
		  struct rdm_peer **found)
{
	struct rscope_key key = dgram_address_key(address);
	struct dgram_route route = { 0 };
	struct rdm_peer *peer;
	int err;

	if (address->any.sa_family != endpoint->attr.address.any.sa_family)
		return EAFNOSUPPORT;
	*found = rscope_hash_find(&endpoint->peers, &key);
	if (*found)
		return 0;
	memcpy(&route.address, address, dgram_address_bytes(address->any.sa_family));
	err = address->ipv4.sin_port ? dgram_measure_route(&route, UINT32_MAX) : EINVAL;
	if (err)
		return err;
	peer = endpoint->peers.count < MOST_PEERS ? rscope_hash_find_or_add(&endpoint->peers, &key)
						  : NULL;
	if (!peer)
		return ENOMEM;
	peer->route = route;
	peer->endpoint = endpoint;
	TAILQ_INIT(&peer->posted);
	TAILQ_INIT(&peer->unexpected);
	start_stream(peer);
	*found = peer;
	return 0;
}

/* Returns whether sends that had completed were still unacknowledged. */
static bool end_stream(struct rdm_peer *peer, int error)
{
	bool stranded = rdm_fail_sends(peer, error);

	rdm_fail_inbound(peer, error);
	for (struct rdm_early *early = TAILQ_FIRST(&peer->in.early), *next; early; early = next) {
		next = TAILQ_NEXT(early, link);
		free(early);
	}
	return stranded;
}

void rdm_forget(struct rdm_peer *peer, int error)
{
	struct rdm_owner *owner = peer->endpoint->owner;
	bool stranded = end_stream(peer, error ?: ECONNRESET);

	start_stream(peer);
	peer->is_unreachable = error == ETIMEDOUT;
	/* One that closed would have thrown those messages away, had they come. */
	if (error)
		owner->lost_peer(owner, &peer->route.address, error, stranded);
}

void rdm_free_peers(struct rdm_endpoint *endpoint)
{
	struct rdm_peer *peer;

	rscope_hash_for_each(peer, &endpoint->peers)
		end_stream(peer, ECANCELED);
	rdm_free_unexpected(endpoint);
	rscope_hash_clear(&endpoint->peers);
}
