/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of the host's QPs a port's trouble can be laid at. */
#pragma once

#include "findings/evidence.h"

/* The kernel's management QPs are on no port, since they are always there. */
bool rscope_qp_is_on(const struct rscope_local_qp *qp, const struct rscope_port *port);

/* Whether the NIC put it in error, or it has stayed so for longer than an owner takes to close it.
 */
bool rscope_qp_has_failed(const struct rscope_local_qp *qp);

/* Whether the port has QPs, and none that may send without being answered. */
bool rscope_port_is_all_reliable(const struct rscope_host *host, const struct rscope_port *port);

/* A raw QP that has been open since @since_ns, or NULL. */
const struct rscope_local_qp *rscope_find_sniffer(const struct rscope_host *host,
						  const struct rscope_port *port,
						  uint64_t since_ns);

/* GIDs that went or changed under QPs, after @since_ns. @latest, if given, gets the last's text. */
uint64_t rscope_count_gid_changes(const struct rscope_host *host, const struct rscope_port *port,
				  uint64_t since_ns, const char **latest);

/* Keeps the latest few of the QPs that it is given. */
void rscope_keep_qp(struct rscope_named_qps *named, const struct rscope_local_qp *qp);

/* Says " QP 17 of train[77] with 192.0.2.7:4420, ... and 2 more." */
void rscope_list_qps_of(struct rscope_finding *finding);

/*
 * Names the QPs that failed between @after_ns and the finding's latest sign. If there are none,
 * those that only left or closed then become its suspects, which its evidence does not name.
 */
void rscope_name_failed_qps(struct rscope_finding *finding, const struct rscope_snapshot *snapshot,
			    const struct rscope_port *port, uint64_t after_ns);

/* Names the QPs whose programs waited in vain while the finding lasted. */
void rscope_name_stalled_qps(struct rscope_finding *finding, const struct rscope_snapshot *snapshot,
			     const struct rscope_port *port, bool only_sends);
