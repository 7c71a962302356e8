/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a replicator's copies leave, and for which link address. */
#pragma once

#include "control/links.h"

/* Returns 0 or a negative errno: -EAGAIN while the kernel looks for the neighbour. */
int rscope_find_hop(const struct rscope_addr *address, struct rscope_hop *hop,
		    struct rscope_error *why);

/* Fills in the branches' ports. Returns whether XDP can make their copies. */
bool rscope_find_ports(const struct rscope_links *links, struct rscope_route_entry *route,
		       uint32_t count);
