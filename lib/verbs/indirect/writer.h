/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The client's side of indirect writes, and the queue that methods of several steps share. */
#pragma once

#include <pthread.h>

#include "verbs/indirect/keepalive.h"
#include "verbs/indirect/method.h"

struct rscope_write {
	struct ibv_send_wr wr; /* a copy, with a list of its own and never inline */
	__u32 slot;
	__u32 offset;
	__u32 length;
	enum ibv_wc_status status;
};

struct rscope_writer {
	struct rscope_qp qp;
	struct rscope_terms terms;
	const struct rscope_writer_ops *ops;
	__u32 depth;
	__u32 numbered; /* writes with an immediate, if the server records their landings */

	pthread_mutex_t lock; /* over what follows, against the keepalive's thread */
	struct rscope_keepalive keepalive;

	/* Writes are numbered as they are posted. Those from head and before tail are under way. */
	__u64 head, tail;
	struct rscope_write *writes;
	struct ibv_sge *lists;
	struct ibv_mr *inlined;

	__u32 sending; /* signalled sends whose completions are to come */
	bool failed;
	enum ibv_wc_status cause; /* for the next write that is flushed */

	_Alignas(max_align_t) char state[]; /* the method's */
};

static inline void *rscope_writer_state(struct rscope_writer *writer)
{
	return writer->state;
}

static inline struct rscope_write *rscope_write_at(const struct rscope_writer *writer, __u64 number)
{
	return &writer->writes[number % writer->depth];
}

/* Posts @wr, signalled. Returns 0, or a worded errno. */
int rscope_writer_send(struct rscope_writer *writer, struct ibv_send_wr *wr,
		       enum rscope_purpose purpose, __u32 index);

/* Moves the QP to the error state. The oldest write ends with @cause, and the rest are flushed. */
void rscope_fail_writer(struct rscope_writer *writer, enum ibv_wc_status cause);
