/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One group at one replicator, for the files that keep it. */
#pragma once

#include <bpf/bpf.h>
#include <endian.h>

#include "control/multicast/replicas.h"

struct replica {
	struct rscope_peer_order order; /* the first */
	uint32_t place;
	uint32_t keyed; /* branches whose responses are in the map */
	uint64_t lapses_ns;
	struct rscope_addr own_address;
	bool own;
};

static inline struct rscope_route_entry *route_of(const struct rscope_replicas *replicas,
						  const struct replica *replica)
{
	return &replicas->links->programs->routes[replica->place];
}

static inline struct rscope_key response_key(const struct replica *replica, uint32_t index)
{
	const struct rscope_peer_branch *branch = &replica->order.branches[index];

	return (struct rscope_key){ branch->address, rscope_hash_key(replica)->src,
				    be32toh(branch->peer_qpn), 0 };
}

static inline void read_merge(const struct rscope_replicas *replicas, const struct replica *replica,
			      struct rscope_merge *merge)
{
	bpf_map_lookup_elem_flags(replicas->links->programs->merges, &replica->place, merge,
				  BPF_F_LOCK);
}
