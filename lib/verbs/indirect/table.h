/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The server's side of indirect writes: a table, and its offers. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "proto/pointers.h"
#include "verbs/indirect/method.h"

/* The copy of a table that the tc program reads. It is made for the first offload. */
struct rscope_shared_table {
	__u64 *words;
	int fd;
	__u32 next_place;
	bool taken[RSCOPE_MAX_OFFERS];
};

/* Retiring that an event loop drives. Tickets are generations. */
struct rscope_retiring {
	int timer; /* -1 until it is asked for */
	__u64 wanted;
	__u64 retired;
	__u64 since_ns; /* that has waited to rise */
	__u64 nap_ns;
};

struct rscope_pointer_table {
	struct rscope_agent *agent;
	struct ibv_mr *mr;
	__u32 slots;
	__u32 offset_bits;
	__u32 ring; /* of records, for each offer; 0 unless landings are recorded */

	pthread_mutex_t lock; /* over what follows and the offers; never held through a sleep */
	LIST_HEAD(, rscope_table_offer) offers;
	struct rscope_shared_table shared;
	__u64 generation; /* rises when a pointer moves, or an offer closes */
	struct rscope_retiring retiring;
	__u64 pointers[];
};

/* What RSCOPE_RETIRE_DISCONNECT has done to an offer. */
struct rscope_disconnection {
	__u64 reset_ns;	     /* when the QP is to be reset at the latest; 0 until it begins */
	struct ibv_mr *byte; /* of the request that fails the client's QP */
	bool reported;
};

struct rscope_table_offer {
	struct rscope_pointer_table *table;
	struct rscope_qp qp;
	enum rscope_indirect_method kind;
	const struct rscope_method *method;
	LIST_ENTRY(rscope_table_offer) link;

	__u64 closed; /* the generation at which it was, or 0 */
	__u64 marked; /* that of the latest mark */
	__u64 passed; /* no write that began in an earlier generation is under way */
	bool was_reset;
	struct rscope_disconnection disconnection;
	struct rscope_landing
		landing; /* of the latest immediate; with no buffer if it is not known */

	_Alignas(max_align_t) char state[]; /* the method's */
};

static inline void *rscope_offer_state(struct rscope_table_offer *offer)
{
	return offer->state;
}

/* The slot's pointer as this offer's client may see it. */
static inline __u64 rscope_offered_pointer(const struct rscope_table_offer *offer, __u32 slot)
{
	return offer->closed ? 0 : offer->table->pointers[slot];
}

/* False for the null pointer, whose length is 0. */
static inline bool rscope_pointer_covers(__u64 pointer, __u32 offset_bits, __u32 offset,
					 __u32 length)
{
	return (__u64)offset + length <= rscope_pointer_length(pointer, offset_bits);
}

struct rscope_buffer rscope_buffer_at(const struct rscope_pointer_table *table, __u64 pointer);

/* Returns 0, or a worded errno unless the QP lets its peer write. */
int rscope_need_remote_write(const struct rscope_table_offer *offer);

/* Closes @offer and waits for its writes. Returns 0, or a worded errno. */
int rscope_drain_offer(struct rscope_table_offer *offer, int timeout_ms, unsigned int flags);
