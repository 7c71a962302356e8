/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* This host's active ports and their GIDs, as a prober is told of them. */
#pragma once

#include "model/host.h"
#include "proto/probe.h"

/* A port with many GIDs keeps any that is @wanted, and then those that are routable. Returns 0 or
 * -ENOMEM. */
int rscope_describe_host(const struct rscope_addr *wanted,
			 struct rscope_probe_description *description);

struct rscope_text rscope_described_port_text(const struct rscope_described_port *port);

bool rscope_port_has_gid(const struct rscope_described_port *port,
			 const struct rscope_addr *address);
