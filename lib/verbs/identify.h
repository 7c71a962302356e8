/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Telling the agent which QP is meant. */
#pragma once

#include <infiniband/verbs.h>

#include "proto/control.h"

/* As ibv_query_gid_ex(), but its errno is worded. */
int rscope_query_gid(struct ibv_context *context, __u32 port, __u32 index,
		     struct ibv_gid_entry *gid);

/* As ibv_query_qp(), but its errno is worded, and it refuses a QP that is not RC. */
int rscope_query_rc_qp(struct ibv_qp *qp, int mask, struct ibv_qp_attr *now,
		       struct ibv_qp_init_attr *created);

/*
 * Fills in all but the account and the roles. Returns 0, or a worded errno if @qp is not a
 * connected RC QP on RoCEv2.
 */
int rscope_identify_qp(struct ibv_qp *qp, struct rscope_enrolment *enrolment);

/* The same, given the @path with which it went to RTR. NULL leaves that to be found out. */
int rscope_identify_qp_on(struct ibv_qp *qp, const struct ibv_ah_attr *path,
			  struct rscope_enrolment *enrolment);
