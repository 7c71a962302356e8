/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The agent's handle: a session, and the accounts that are shared over it. */
#pragma once

#include <pthread.h>
#include <rdmascope.h>

#include "proto/accounts.h"
#include "verbs/session.h"

struct rscope_agent {
	struct rscope_session *session;
	struct rscope_registration sharing;
	struct rscope_accounts *accounts;
	unsigned int next_account;
	bool taken[RSCOPE_MAX_ACCOUNTS];

	pthread_mutex_t lock; /* over what follows; never held while the agent is asked */
	LIST_HEAD(, rscope_credits) credits;
	__u64 worked_ns; /* when any of them last returned something */
};

/* loans.c: asks for the loans that are due. Returns the milliseconds until it should be called
 * again.
 */
int rscope_review_credits(struct rscope_agent *agent);

/* Maps a sealed memfd of zeroes, or words errno. The caller closes *@fd unless it is negative. */
void *rscope_make_shared(const char *name, size_t size, int *fd);

/* Returns 0, or a worded errno in a child of fork(). */
int rscope_check_not_inherited(const struct rscope_agent *agent);

/* Gives the index of an account of zeroes. Returns 0, or a worded errno. */
int rscope_take_account(struct rscope_agent *agent, __u32 *index);
void rscope_free_account(struct rscope_agent *agent, __u32 index);
