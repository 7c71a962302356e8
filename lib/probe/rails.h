/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of this host's ports goes with which of the listener's, and which of their GIDs. */
#pragma once

#include "model/probe.h"
#include "proto/probe.h"

struct rscope_rail_wishes {
	struct rscope_addr remote; /* the address that was dialled, or a job's peer */
	struct rscope_addr local;  /* a job's source; else all zeroes */
	const char *device;	   /* or NULL */
	int gid_index;		   /* or negative */
};

/* Whether the listener's port is to be probed: it has the address, or none of its ports does. */
bool rscope_is_port_wanted(const struct rscope_probe_description *remote, size_t port,
			   const struct rscope_rail_wishes *wishes);

/* The place of this host's port for it, or -1 if none can reach it. */
int rscope_choose_rail(const struct rscope_probe_description *own,
		       const struct rscope_probe_description *remote, size_t port,
		       const struct rscope_rail_wishes *wishes);

/* Lists the pairs of GIDs that are of one kind, the most wanted first. Returns 0 or -ENOMEM. */
int rscope_list_gid_pairs(const struct rscope_described_port *own,
			  const struct rscope_described_port *remote,
			  const struct rscope_rail_wishes *wishes, struct rscope_probe *probe);
