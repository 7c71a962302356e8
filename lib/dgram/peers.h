/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that a QP keeps for each peer. An address handle is a peer that the application holds. */
#pragma once

#include <rdmascope-dgram.h>
#include <sys/queue.h>

#include "datapath/wire/msn_window.h"
#include "dgram/socket.h"
#include "util/hash.h"

struct rscope_dgram_ah {
	struct dgram_route route;
	uint32_t handles; /* the application's */
	uint32_t holds;	  /* those, and the sends and assemblies that point here */
	uint32_t stream;  /* random, so that a receiver can tell a restart from a replay */
	uint32_t msn;
	struct rscope_msn_window received;
	TAILQ_ENTRY(rscope_dgram_ah) among_strangers;
};

struct dgram_peers {
	struct rscope_hash by_address;
	/* Peers that nothing holds, the longest silent first. */
	TAILQ_HEAD(, rscope_dgram_ah) strangers;
	uint32_t stranger_count;
	uint32_t max_strangers;
};

void dgram_peers_init(struct dgram_peers *peers, uint32_t max_strangers);
void dgram_peers_free(struct dgram_peers *peers);

/* Finds or adds the peer, and holds it. NULL if there is no memory. */
struct rscope_dgram_ah *dgram_peer_get(struct dgram_peers *peers,
				       const union rscope_dgram_address *address);
void dgram_peer_put(struct dgram_peers *peers, struct rscope_dgram_ah *peer);

/* A completion with its opcode, MSN and peer set. */
void dgram_start_completion(struct rscope_dgram_wc *wc, enum rscope_dgram_opcode opcode,
			    struct rscope_dgram_ah *peer, uint32_t msn);
