/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which physical links belong to which port, and how often a port's link has gone down. */
#pragma once

#include "host/ports/reading.h"
#include "net/netdev.h"

/* The physical netdevs under a port, each with how strongly the port is tied to it. */
struct rscope_link_claims {
	struct rscope_netdevs netdevs;
	uint8_t strength[RSCOPE_MOST_LOWERS];
};

/* @device is the RDMA device's open folder. */
void rscope_claim_links(const char *sysfs, int device, const struct rscope_port *port,
			struct rscope_link_claims *claims);

/* Takes each link that both claim from the weaker claim, or from @later if they are equal. */
void rscope_settle_claims(struct rscope_link_claims *earlier, struct rscope_link_claims *later);

struct rscope_link_history {
	char state[sizeof(((struct rscope_port *)0)->state)]; /* the last that could be read */
	char netdev[RSCOPE_NETDEV_NAME];
	struct rscope_meter carrier_downs;
	uint64_t downs_seen;
	uint64_t downs_before; /* the total when counting began */
	struct rscope_meter downs;
};

/* Notes a change of port->state, and completes the port's count of link downs. */
void rscope_follow_link(struct rscope_link_history *history, const char *sysfs, uint64_t now_ns,
			struct rscope_port *port, struct rscope_host *host);
