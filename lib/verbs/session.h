/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A connection to the agent that outlasts it. The agent forgets what a connection registered when
 * that ends, so a thread dials again and repeats each registration, oldest first.
 *
 * Calls return 0, or a positive errno with rscope_last_error() worded. Any thread may make them.
 */
#pragma once

#include <sys/queue.h>

#include "proto/control.h"

struct rscope_session;

/* The caller fills in the first three, and keeps it in place until it is unregistered. */
struct rscope_registration {
	struct rscope_request request;
	int passed;    /* a descriptor that goes with it, or -1 */
	bool required; /* a connection that refuses it is of no use */

	bool accepted; /* on the present connection; it can be loaded without the lock */
	TAILQ_ENTRY(rscope_registration) link;
};

/* Work for the session's thread while it is connected. Returns the milliseconds until the next. */
typedef int rscope_chore(void *context);

/* Fails unless an agent answers now, and accepts @first. */
int rscope_session_open(const char *path, struct rscope_registration *first, rscope_chore *chore,
			void *context, struct rscope_session **opened);

/* EBUSY while anything but the first registration remains. */
int rscope_session_close(struct rscope_session *session);

/* True in a child of fork(), where closing and unregistering leave the parent's state alone. */
bool rscope_session_inherited(const struct rscope_session *session);

/* Fails only if the agent refuses. While there is none, it is left for the next. */
int rscope_session_register(struct rscope_session *session,
			    struct rscope_registration *registration);

/* The same, but it also fails unless an agent accepts it now. */
int rscope_session_register_now(struct rscope_session *session,
				struct rscope_registration *registration);

/* Whether the agent that accepted it is still connected. */
bool rscope_session_holds(struct rscope_session *session,
			  const struct rscope_registration *registration);

/* Makes a request that is not repeated. The second gives the descriptor that its reply carries. */
int rscope_session_ask(struct rscope_session *session, struct rscope_request *request);
int rscope_session_fetch(struct rscope_session *session, struct rscope_request *request, int *fd);

/* Sends @undo, if the agent has the registration. */
void rscope_session_unregister(struct rscope_session *session,
			       struct rscope_registration *registration,
			       struct rscope_request *undo);
