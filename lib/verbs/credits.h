/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP's credits, and the steps of rscope_take_credits(), which the shim puts around a post. */
#pragma once

#include "verbs/agent.h"

typedef void rscope_observer(const struct rscope_credits *credits, void *context);

struct rscope_credits {
	struct rscope_account *account;
	struct rscope_agent *agent;
	struct rscope_registration enrolled;
	bool sends;

	/* The sending thread's. */
	struct rscope_grant grant;
	struct rscope_spending spending;

	unsigned int consumer; /* the number of the thread that last returned some */

	/* Under the agent's lock. */
	LIST_ENTRY(rscope_credits) link;
	rscope_observer *observer;
	void *observer_context;
	struct {
		__u64 returned;
		__u64 arrived;
		__u64 moved_ns; /* when it last returned something, or had nothing to return */
		__u64 arrival_ns;
	} reviewed;
};

/* As rscope_open_credits_on(), but it takes nothing from the shim. */
struct rscope_credits *rscope_enrol_credits(struct rscope_agent *agent, struct ibv_qp *qp,
					    const struct ibv_ah_attr *path, unsigned int flags);

/* Calls @observer now, at each review and at the close, always under the agent's lock. */
void rscope_observe_credits(struct rscope_credits *credits, rscope_observer *observer,
			    void *context);

/*
 * Under 'rdmascope run', takes @qp from the shim, since the program knows better what it has
 * processed. Otherwise the name is NULL.
 */
void rscope_shim_yield(struct ibv_qp *qp) __attribute__((weak));

/* RSCOPE_DELIVERIES for what brings the receiver nothing to process, such as a READ. */
enum rscope_delivery rscope_delivery_of(enum ibv_wr_opcode opcode);

/* Whether the latest grant applies to it. A receiver may not return credits for plain WRITEs. */
bool rscope_uses_credits(struct rscope_credits *credits, enum rscope_delivery delivery);

/* True if @bytes that use credits, in however many messages, need not wait. */
bool rscope_credits_cover(struct rscope_credits *credits, __u64 bytes);

/* Returns once the next message that uses credits may go. */
void rscope_await_credits(struct rscope_credits *credits);

/* Counts a message, and pays for it from the grant that those last saw. */
void rscope_spend_credits(struct rscope_credits *credits, enum rscope_delivery delivery,
			  __u64 bytes);

/* For a count that has one writer, which needs no locked instruction. */
static inline void rscope_add_to_count(__u64 *count, __u64 amount)
{
	rscope_store(count, rscope_load(count) + amount);
}
