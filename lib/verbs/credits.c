// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Enrolling a QP, and the receiver's side of its credits. */
#include "verbs/credits.h"

#include <stdlib.h>

#include "verbs/identify.h"
#include "verbs/last_error.h"
#include "verbs/waits.h"

#define KNOWN_FLAGS (RSCOPE_CREDITS_RECEIVE | RSCOPE_CREDITS_RECEIVE_WRITES | RSCOPE_CREDITS_SEND)

static __u32 roles_of(unsigned int flags)
{
	__u32 roles = 0;

	if (flags & RSCOPE_CREDITS_RECEIVE)
		roles |= RSCOPE_RECEIVES;
	if (flags & RSCOPE_CREDITS_RECEIVE_WRITES)
		roles |= RSCOPE_RECEIVES | RSCOPE_RECEIVES_WRITES;
	if (flags & RSCOPE_CREDITS_SEND)
		roles |= RSCOPE_HOLDS_POSTS;
	return roles;
}

static int enrol(struct rscope_credits *credits, struct ibv_qp *qp, const struct ibv_ah_attr *path,
		 unsigned int flags)
{
	struct rscope_enrolment *enrolment = &credits->enrolled.request.enrolment;
	struct rscope_agent *agent = credits->agent;
	int err;

	if (!flags || flags & ~KNOWN_FLAGS)
		return rscope_refuse(
			EINVAL, "the flags are %#x; give one or more of RSCOPE_CREDITS_*", flags);
	err = rscope_check_not_inherited(agent) ?: rscope_identify_qp_on(qp, path, enrolment);
	err = err ?: rscope_take_account(agent, &enrolment->account);
	if (err)
		return err;

	credits->account = &agent->accounts->all[enrolment->account];
	credits->sends = flags & RSCOPE_CREDITS_SEND;
	credits->enrolled.request.kind = RSCOPE_ENROL;
	credits->enrolled.passed = -1;
	enrolment->roles = roles_of(flags);
	err = rscope_session_register(agent->session, &credits->enrolled);
	if (err) {
		rscope_free_account(agent, enrolment->account);
		return err;
	}
	pthread_mutex_lock(&agent->lock);
	LIST_INSERT_HEAD(&agent->credits, credits, link);
	pthread_mutex_unlock(&agent->lock);
	return 0;
}

struct rscope_credits *rscope_enrol_credits(struct rscope_agent *agent, struct ibv_qp *qp,
					    const struct ibv_ah_attr *path, unsigned int flags)
{
	struct rscope_credits *credits = calloc(1, sizeof(*credits));
	int err;

	if (!credits) {
		rscope_lack("a handle");
		return NULL;
	}
	credits->agent = agent;
	err = enrol(credits, qp, path, flags);
	if (!err)
		return credits;
	free(credits);
	errno = err;
	return NULL;
}

struct rscope_credits *rscope_open_credits_on(struct rscope_agent *agent, struct ibv_qp *qp,
					      const struct ibv_ah_attr *path, unsigned int flags)
{
	struct rscope_credits *credits = rscope_enrol_credits(agent, qp, path, flags);

	if (credits && rscope_shim_yield)
		rscope_shim_yield(qp);
	return credits;
}

struct rscope_credits *rscope_open_credits(struct rscope_agent *agent, struct ibv_qp *qp,
					   unsigned int flags)
{
	return rscope_open_credits_on(agent, qp, NULL, flags);
}

void rscope_observe_credits(struct rscope_credits *credits, rscope_observer *observer,
			    void *context)
{
	pthread_mutex_lock(&credits->agent->lock);
	credits->observer = observer;
	credits->observer_context = context;
	observer(credits, context);
	pthread_mutex_unlock(&credits->agent->lock);
}

static void stop_reviewing(struct rscope_credits *credits)
{
	/* A child of fork() reviews nothing, and its copy of the lock may be taken for good. */
	if (rscope_session_inherited(credits->agent->session))
		return;
	pthread_mutex_lock(&credits->agent->lock);
	if (credits->observer)
		credits->observer(credits, credits->observer_context);
	LIST_REMOVE(credits, link);
	pthread_mutex_unlock(&credits->agent->lock);
}

int rscope_close_credits(struct rscope_credits *credits)
{
	__u32 account = credits->enrolled.request.enrolment.account;
	struct rscope_request withdrawal;

	stop_reviewing(credits);
	memset(&withdrawal, 0, sizeof(withdrawal));
	withdrawal.kind = RSCOPE_WITHDRAW;
	withdrawal.enrolment.account = account;
	rscope_session_unregister(credits->agent->session, &credits->enrolled, &withdrawal);
	rscope_free_account(credits->agent, account);
	free(credits);
	return 0;
}

void rscope_return_credits(struct rscope_credits *credits, size_t bytes)
{
	rscope_add_to_count(&credits->account->processed, bytes);
	rscope_store(&credits->consumer, rscope_note_working());
}
