/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program to be traced, on the fake libibverbs or a real one. Its QPs are connected to itself. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define must(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

#define DEPTH 64

extern struct ibv_context *context;
extern struct ibv_pd *pd;
extern struct ibv_mr *mr;
extern int gid_index;

struct style {
	struct ibv_cq *cq; /* or NULL for one of its own */
	struct ibv_srq *srq;
	bool builds; /* it posts with ibv_wr_*() */
	bool signals_all;
};

/* main.c */
struct ibv_cq *new_cq(struct ibv_comp_channel *channel);
struct ibv_qp *new_qp(struct style style);
int connect_qp(struct ibv_qp *qp, struct ibv_qp *peer);
struct ibv_qp *looped_qp(struct style style);
void move_qp(struct ibv_qp *qp, enum ibv_qp_state state);
struct ibv_sge data_of(uint32_t bytes);
struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *data, bool is_signalled);
/* An @rkey of 0 is the right one. */
void post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t bytes, bool is_signalled,
	  uint32_t rkey);
void reap(struct ibv_cq *cq, int count);
/* Prints the QP's role and number, for the test to find it by. */
struct ibv_qp *named(const char *role, struct ibv_qp *qp);

/* counts.c */
void do_all_kinds(void), do_threads(void), do_forks(void), do_many(void), do_churn(void);

/* troubles.c: only for the fake. */
void do_errors(void), do_failures(void), do_stalls(void), do_manners(void);

/* cost.c */
void do_cost(void);
