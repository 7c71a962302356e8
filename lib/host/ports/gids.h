/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A port's GID table, and its changes. */
#pragma once

#include "model/host.h"

struct rscope_gid_table {
	RSCOPE_LIST(struct rscope_gid) used; /* by index */
	uint64_t next_scan_ns;
	bool known; /* it has been scanned, so a difference is an event */
};

/* Fills in port->gids from the port's @folder, and notes changes. Returns 0 or -ENOMEM. */
int rscope_gid_table_read(struct rscope_gid_table *table, int folder, uint64_t now_ns,
			  struct rscope_port *port, struct rscope_host *host);

/* One entry of the port's @folder. False if it is not in use. */
bool rscope_read_gid(int folder, uint32_t index, struct rscope_gid *gid);
