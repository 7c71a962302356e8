/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How packets would leave this host. Asking sends none, and needs no privilege. */
#pragma once

#include "model/host.h"

struct rscope_route {
	struct rscope_addr source;
	struct rscope_addr gateway;
	char netdev[RSCOPE_NETDEV_NAME];
	uint32_t mtu; /* set on the route or learnt for the path; 0 if it is the netdev's */
	bool has_source;
	bool has_gateway;
	bool local; /* the peer is this host */
};

int rscope_route_to(const struct rscope_addr *peer, struct rscope_route *route);
