/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* RDMA ports from sysfs, with the pause counters of the netdevs under them. Needs no privilege. */
#pragma once

#include "model/snapshot.h"

struct rscope_ports;

/* @sysfs is where sysfs is mounted, and is not copied. Returns NULL if there is no memory. */
struct rscope_ports *rscope_ports_new(const char *sysfs);
void rscope_ports_free(struct rscope_ports *ports);

/*
 * Brings snapshot->host.ports and .events up to snapshot->now_ns. A device that cannot be read does
 * not stop the rest. Returns 0 or -ENOMEM.
 */
int rscope_ports_refresh(struct rscope_ports *ports, struct rscope_snapshot *snapshot);
