/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What both ends of an indirect write do with the application's QP. */
#pragma once

#include <rdmascope.h>

#include "datapath/wire/base.h"

/* A QP, as it was when the library was given it. */
struct rscope_qp {
	struct ibv_qp *verbs;
	struct ibv_qp_attr attr;
	struct ibv_qp_cap cap;
	bool signals_all;
};

/* Returns 0, or a worded errno unless @verbs is an RC QP in RTS. */
int rscope_adopt_qp(struct ibv_qp *verbs, struct rscope_qp *qp);

/* IBV_QPS_UNKNOWN if the kernel does not say. */
enum ibv_qp_state rscope_qp_state(const struct rscope_qp *qp);
int rscope_force_qp(const struct rscope_qp *qp, enum ibv_qp_state state);

/* Returns 0, or a worded errno if the QP's @capacity, which is @has, is under @needs. */
int rscope_need_capacity(const struct rscope_qp *qp, const char *capacity, __u32 has, __u64 needs);

/* These post one request, and return 0 or a worded errno. */
int rscope_post_send(const struct rscope_qp *qp, struct ibv_send_wr *wr);
int rscope_post_recv(const struct rscope_qp *qp, struct ibv_recv_wr *wr);

/* Registers new memory, all zeroes, as *@mr. Returns 0, or a worded errno. */
int rscope_make_region(const struct rscope_qp *qp, size_t size, int access, struct ibv_mr **mr);
void rscope_free_region(struct ibv_mr *mr);

/* Words the failure of a call to ibv_reg_mr(), and returns its errno. */
int rscope_cannot_register(size_t size);

/* What a request of the library's is for. A failed completion has only its wr_id to say so. */
enum rscope_purpose {
	RSCOPE_NOT_OURS,

	RSCOPE_LOOKUP, /* a writer's signalled sends */
	RSCOPE_DATA,
	RSCOPE_FLUSH,
	RSCOPE_PROBE,
	RSCOPE_NOTICE, /* its other requests */
	RSCOPE_AWAIT_REPLY,

	RSCOPE_REBIND, /* an offer's */
	RSCOPE_AWAIT_CALL,
	RSCOPE_REPLY,
	RSCOPE_FAIL_PEER,
};

static inline __u64 rscope_wr_id(enum rscope_purpose purpose, __u32 index)
{
	return RSCOPE_WR_ID_BASE | (__u64)purpose << 32 | index;
}

static inline enum rscope_purpose rscope_purpose_of(const struct rscope_qp *qp,
						    const struct ibv_wc *wc)
{
	if (wc->wr_id < RSCOPE_WR_ID_BASE || wc->qp_num != qp->verbs->qp_num)
		return RSCOPE_NOT_OURS;
	return (wc->wr_id - RSCOPE_WR_ID_BASE) >> 32;
}
