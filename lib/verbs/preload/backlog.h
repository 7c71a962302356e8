/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a receive queue has delivered and the program has not yet processed. Any thread may make
 * these calls.
 *
 * A program that polls again has finished with what it polled before, whether or not it has
 * re-posted the buffers. The exception is one that hands them to workers, which shows as re-posts
 * from a thread that does not poll. It has not finished with as many as the workers are behind.
 */
#pragma once

#include <pthread.h>

#include "verbs/credits.h"

#define NEVER UINT64_MAX

struct backlog {
	pthread_mutex_t lock; /* also makes this the one thread that returns its QPs' credits */

	unsigned int unposted; /* receives that were polled, and have not been replaced */
	unsigned int
		least_unposted; /* after a worker's re-post: the program's habit, and no work */
	unsigned int behind;	/* the excess over that, after the latest */
	__u64 patient_until;	/* the next is expected until then */

	unsigned int room;
	unsigned int oldest;
	unsigned int count;
	struct message {
		struct rscope_credits *credits; /* NULL once its QP has been withdrawn */
		__u32 bytes;
	} messages[];
};

/* For a queue of @depth receives. Release it with free(). */
struct backlog *backlog_new(unsigned int depth);

/* The clock of the times here, which is coarse because it can be read on every poll. */
__u64 backlog_now(void);

void backlog_add(struct backlog *backlog, struct rscope_credits *credits, __u32 bytes);

void backlog_reposted(struct backlog *backlog, unsigned int receives, bool by_worker);

/* The program polls again. Returns when that is next worth calling without a new message, or NEVER.
 */
__u64 backlog_polled(struct backlog *backlog);

/* Returns one QP's credits, and keeps no pointer to them. */
void backlog_withdraw(struct backlog *backlog, struct rscope_credits *credits, bool shared);
