/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes one row of what RDMA netlink, the kernel's verbs layer and a program say of a QP. */
#pragma once

#include "model/host.h"

/* What one source knows. It lists a QP once for each life, and keeps it a while after it has gone.
 */
typedef RSCOPE_LIST(struct rscope_local_qp) rscope_told_qps;

/*
 * Lays @told over the rows of host->qps that are about the same QPs, and adds rows for the rest.
 * No row moves. Returns 0 or -ENOMEM.
 */
int rscope_join_qps(struct rscope_host *host, const rscope_told_qps *told);

/* Adds @verb to host->failed_verbs, or to the item there that has the same failure. */
int rscope_join_failed_verb(struct rscope_host *host, const struct rscope_failed_verb *verb);
