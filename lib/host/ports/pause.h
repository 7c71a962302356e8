/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pause on the physical links under a port. */
#pragma once

#include "host/ports/pause_sample.h"
#include "host/ports/reading.h"

/* A link that is, or once was, counted for the port. */
struct rscope_pause_link {
	char netdev[RSCOPE_NETDEV_NAME];
	struct rscope_meter meters[RSCOPE_PAUSE_SLOTS];
};

struct rscope_pause_links {
	RSCOPE_LIST(struct rscope_pause_link) links;
	struct rscope_reading readings[RSCOPE_PAUSE_SLOTS];
	uint64_t summed[RSCOPE_PAUSE_SLOTS]; /* what all links had gained at the last look */
	uint64_t next_sample_ns;
};

/* Fills in port->pause from @netdevs, which are this port's alone. Returns 0 or -ENOMEM. */
int rscope_pause_links_read(struct rscope_pause_links *pause, const struct rscope_netdevs *netdevs,
			    rscope_pause_sampler *sampler, const char *sysfs, uint64_t now_ns,
			    struct rscope_port *port);

/* The port has gone, and its links may be counted for another. */
void rscope_pause_links_suspend(struct rscope_pause_links *pause);
