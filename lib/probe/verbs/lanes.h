/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end's RC QPs. Each has at most one packet on its way, so none is ever resent or NAKed. */
#pragma once

#include "probe/verbs/scratch.h"

#define RSCOPE_KNOWN_PEERS 16

struct rscope_lane {
	struct ibv_qp *qp;
	bool ready; /* connected, and not used since */
};

struct rscope_lanes {
	struct ibv_context *context;
	struct rscope_scratch scratch;
	struct rscope_lane lanes[RSCOPE_LANES];
	uint8_t port;
	uint32_t volleys;
	struct rscope_addr peer;
	uint64_t peer_scratch;
	uint32_t peer_rkey;
	/* If there are any, it sends only to these: its prober, and GIDs that have been heard from.
	 */
	struct rscope_addr known_peers[RSCOPE_KNOWN_PEERS];
	size_t known_peer_count;
};

/* They serve the requests of those names. Close the lanes even after a failure. */
int rscope_open_lanes(struct rscope_lanes *lanes, const struct rscope_described_port *port,
		      struct rscope_probe_reply *reply, struct rscope_error *error);
void rscope_connect_lanes(struct rscope_lanes *lanes, const struct rscope_probe_request *request,
			  struct rscope_probe_reply *reply);
void rscope_fire_lanes(struct rscope_lanes *lanes, const struct rscope_probe_request *request,
		       struct rscope_probe_reply *reply);
void rscope_count_lanes(struct rscope_lanes *lanes, struct rscope_probe_reply *reply);

/* It keeps its known peers. */
void rscope_close_lanes(struct rscope_lanes *lanes);

bool rscope_lanes_may_send(const struct rscope_lanes *lanes);
