/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The preload shim's records of a program's verbs objects.
 *
 * Posting and polling are inline calls through pointers in those objects, so the shim replaces the
 * pointers and keeps the provider's. Records are made and freed under one lock, in interpose.c,
 * which posting and polling never take. After it come a CQ's lock and then a backlog's, or a QP's
 * send lock.
 */
#pragma once

#include "verbs/preload/backlog.h"
#include "verbs/preload/table.h"
#include "verbs/preload/tally.h"

typedef struct ibv_cq_ex *create_cq_ex_call(struct ibv_context *context,
					    struct ibv_cq_init_attr_ex *attr);

struct shim_context {
	struct ibv_context_ops provider;
	create_cq_ex_call *create_cq_ex;
};

struct shim_cq {
	unsigned int users; /* QPs that have records, and receive through it */
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);

	pthread_mutex_t lock;	      /* over what follows, and its QPs' numbers in the table */
	LIST_HEAD(, shim_qp) waiting; /* QPs whose backlogs may hold something, the fresh first */
	bool has_fresh;
	__u64 sweep_at; /* when a poll should look at the others too, or NEVER */
};

struct shim_srq {
	unsigned int users;
	struct backlog *backlog;
};

/* What is being built between ibv_wr_start() and ibv_wr_complete(), under the provider's lock. */
struct batch {
	enum rscope_delivery latest;
	__u64 bytes[RSCOPE_DELIVERIES + 1];
};

/* How much of an enrolment is in the tally already. */
struct tallied {
	bool counted[RSCOPE_QP_COUNTS];
	__u64 throttled_ns;
	__u64 held_ns;
};

/* It lasts from the QP's first RTR until it is destroyed. */
struct shim_qp {
	struct rscope_credits *credits; /* NULL while it is not enrolled */
	struct tallied tallied;

	struct shim_cq *cq;
	struct shim_srq *srq;	 /* or NULL */
	struct backlog *backlog; /* the SRQ's, or its own */
	bool has_received;
	bool is_waiting;
	bool is_fresh; /* it has received in the latest poll */
	LIST_ENTRY(shim_qp) link;

	bool holds; /* whether posts may use the credits; atomic */
	pthread_mutex_t send_lock;
	struct batch batch;
	struct ibv_qp_ex provider; /* only its function pointers */
};

static inline const struct ibv_context_ops *provider_of(struct ibv_context *context)
{
	return &((struct shim_context *)table_find(context, ITSELF))->provider;
}

#define NO_MEMORY "out of memory; check the process's limits with 'ulimit -a'"

/* tally.c */
void tally_device(void);
void tally_qp(enum rscope_qp_count count);
rscope_observer tally_credits; /* its context is the QP's record */
/* One line on standard error, the first time only. */
void warn_once(const char *cause);

/* records.c. All of these need the lock of interpose.c. */
void follow_context(struct ibv_context *context, create_cq_ex_call *create_cq_ex);
void forget_context(struct ibv_context *context);
void follow_cq(struct ibv_cq *cq, struct ibv_cq_ex *extended);
void forget_cq(struct ibv_cq *cq);
void forget_srq(struct ibv_srq *srq);
struct shim_qp *follow_qp(struct ibv_qp *qp);
void forget_qp(struct ibv_qp *qp);

/* enrol.c, likewise. */
bool holds_posts(void);
void enrol_qp(struct ibv_qp *qp, const struct ibv_ah_attr *path);
void withdraw_qp(struct ibv_qp *qp);
void yield_qp(struct ibv_qp *qp);
void drop_agent_after_fork(void);
/* This one needs no lock. */
void tally_open_qps(void);

/* receive.c */
int shim_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions);
int shim_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
int shim_next_poll(struct ibv_cq_ex *cq);
int shim_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int shim_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
bool start_receiving(struct ibv_qp *qp, struct shim_qp *record);
void stop_receiving(struct ibv_qp *qp, struct shim_qp *record);

/* send.c */
int shim_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
/* If the QP's posts are being held, takes its send lock and returns true. */
bool lock_sender(struct shim_qp *record);
void stop_holding(struct shim_qp *record);

/* builders.c: ibv_wr_*(). A provider may put its own back when the QP is modified. */
void hook_builders(struct ibv_qp *qp, struct shim_qp *record);
void unhook_builders(struct ibv_qp *qp, struct shim_qp *record);

static inline __u64 bytes_of(const struct ibv_sge *list, size_t count)
{
	__u64 bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += list[i].length;
	return bytes;
}
