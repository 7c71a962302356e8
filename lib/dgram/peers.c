// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dgram/peers.h"

#include <string.h>

void dgram_peers_init(struct dgram_peers *peers, uint32_t max_strangers)
{
	*peers = (struct dgram_peers){ .max_strangers = max_strangers };
	rscope_hash_init(&peers->by_address, sizeof(struct rscope_dgram_ah));
	TAILQ_INIT(&peers->strangers);
}

void dgram_peers_free(struct dgram_peers *peers)
{
	rscope_hash_clear(&peers->by_address);
}

static void leave_strangers(struct dgram_peers *peers, struct rscope_dgram_ah *peer)
{
	TAILQ_REMOVE(&peers->strangers, peer, among_strangers);
	peers->stranger_count--;
}

struct rscope_dgram_ah *dgram_peer_get(struct dgram_peers *peers,
				       const union rscope_dgram_address *address)
{
	struct rscope_key key = dgram_address_key(address);
	struct rscope_dgram_ah *peer = rscope_hash_find_or_add(&peers->by_address, &key);

	if (!peer)
		return NULL;
	if (!peer->route.address.any.sa_family)
		memcpy(&peer->route.address, address, dgram_address_bytes(address->any.sa_family));
	else if (!peer->holds)
		leave_strangers(peers, peer);
	peer->holds++;
	return peer;
}

void dgram_peer_put(struct dgram_peers *peers, struct rscope_dgram_ah *peer)
{
	struct rscope_dgram_ah *oldest;

	if (--peer->holds)
		return;
	TAILQ_INSERT_TAIL(&peers->strangers, peer, among_strangers);
	if (++peers->stranger_count <= peers->max_strangers)
		return;
	oldest = TAILQ_FIRST(&peers->strangers);
	leave_strangers(peers, oldest);
	rscope_hash_remove(&peers->by_address, oldest);
}

void dgram_start_completion(struct rscope_dgram_wc *wc, enum rscope_dgram_opcode opcode,
			    struct rscope_dgram_ah *peer, uint32_t msn)
{
	*wc = (struct rscope_dgram_wc){ .opcode = opcode,
					.msn = msn,
					.peer = peer->route.address,
					.ah = peer->handles ? peer : NULL };
}
