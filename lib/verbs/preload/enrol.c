// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Bringing a program's QPs under control, and taking them out. */
#include "util/clock.h"
#include "verbs/preload/settings.h"
#include "verbs/preload/shim.h"

/* Each try at an agent that hangs costs seconds, and a program may connect thousands of QPs. */
#define RETRY_HUNG_AGENT_NS (60 * RSCOPE_SECOND)

/* Opened for the first QP, so a wrapper script that inherits the shim has no thread or socket. */
static struct rscope_agent *agent;

bool holds_posts(void)
{
	static int holds = -1;

	if (holds < 0)
		holds = !strcmp(secure_getenv(RSCOPE_HOLD_VARIABLE) ?: "", "1");
	return holds;
}

static bool open_agent(void)
{
	static __u64 retry_ns;

	if (agent || rscope_clock(CLOCK_MONOTONIC) < retry_ns)
		return agent;
	__atomic_store_n(&agent, rscope_open_agent(NULL), __ATOMIC_RELEASE);
	if (agent)
		return true;
	if (errno == ETIMEDOUT || errno == EAGAIN)
		retry_ns = rscope_clock(CLOCK_MONOTONIC) + RETRY_HUNG_AGENT_NS;
	warn_once(rscope_last_error());
	return false;
}

static bool take_control(struct ibv_qp *qp, const struct ibv_ah_attr *path, struct shim_qp *record)
{
	unsigned int flags = RSCOPE_CREDITS_RECEIVE | (holds_posts() ? RSCOPE_CREDITS_SEND : 0);

	record->credits = rscope_enrol_credits(agent, qp, path, flags);
	if (!record->credits) {
		warn_once(rscope_last_error());
		return false;
	}
	record->tallied = (struct tallied){ 0 };
	record->has_received = false;
	if (!start_receiving(qp, record)) {
		warn_once(NO_MEMORY);
		withdraw_qp(qp);
		return false;
	}
	if (!rscope_load(&record->credits->enrolled.accepted))
		tally_qp(RSCOPE_QPS_UNANSWERED);
	rscope_observe_credits(record->credits, tally_credits, record);
	__atomic_store_n(&record->holds, holds_posts(), __ATOMIC_RELEASE);
	return true;
}

void enrol_qp(struct ibv_qp *qp, const struct ibv_ah_attr *path)
{
	struct shim_qp *record = follow_qp(qp);

	if (record && record->credits)
		return;
	if (!record || !open_agent() || !take_control(qp, path, record))
		tally_qp(RSCOPE_QPS_REFUSED);
}

void withdraw_qp(struct ibv_qp *qp)
{
	struct shim_qp *record = table_find(qp, ITSELF);

	if (!record || !record->credits)
		return;
	stop_holding(record);
	stop_receiving(qp, record);
	rscope_close_credits(record->credits);
	record->credits = NULL;
}

void yield_qp(struct ibv_qp *qp)
{
	struct shim_qp *record = table_find(qp, ITSELF);

	if (record && record->credits)
		tally_qp(RSCOPE_QPS_YIELDED);
	withdraw_qp(qp);
}

void tally_open_qps(void)
{
	struct rscope_agent *opened = __atomic_load_n(&agent, __ATOMIC_ACQUIRE);

	if (opened)
		rscope_review_credits(opened);
}

/* A child of fork() opens its own. The parent's stays, for the records that point into it. */
void drop_agent_after_fork(void)
{
	agent = NULL;
}
