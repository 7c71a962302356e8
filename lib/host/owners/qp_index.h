/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the local QP that is an end of a flow. */
#pragma once

#include "host/owners/rdma_netlink.h"
#include "model/flow.h"
#include "util/hash.h"

/* What is known of a QP beyond what the snapshot shows. */
struct rscope_qp_history {
	struct rscope_qp_ends ends;
	uint64_t absent_ns; /* the last time that it is known not to have existed, or 0 */
	uint64_t thread_start;
	uint32_t thread;
};

enum rscope_qp_handle {
	RSCOPE_BY_NUMBER,
	RSCOPE_BY_REMOTE_NUMBER,
	RSCOPE_BY_ENDS,
	RSCOPE_QP_HANDLES,
};

/* QPs are known by their places in host.qps, counted from 1. */
struct rscope_qp_index {
	struct rscope_hash chains;  /* a handle to the first QP that has it */
	struct rscope_hash devices; /* a GID to the devices that have it */
	uint32_t (*next)[RSCOPE_QP_HANDLES];
	const struct rscope_qp_history *histories;
	size_t count;
};

void rscope_qp_index_init(struct rscope_qp_index *index);
void rscope_qp_index_clear(struct rscope_qp_index *index);

/* @histories runs parallel to host->qps, and is not copied. Chains keep the order of the list. */
int rscope_qp_index_build(struct rscope_qp_index *index, const struct rscope_host *host,
			  const struct rscope_qp_history *histories);

/* The first QP that has had this one's number on its device, or 0. */
uint32_t rscope_qp_index_namesake(const struct rscope_qp_index *index,
				  const struct rscope_listed_qp *qp);

/* NULL if no QP fits, or if several fit equally well. */
const struct rscope_local_qp *rscope_qp_index_find(const struct rscope_qp_index *index,
						   const struct rscope_host *host,
						   const struct rscope_flow *flow);
