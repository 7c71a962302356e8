/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The control law of cache-aware rate control: from what has arrived and what has been processed,
 * to each QP's grant. It is a pure function of its arguments, and has no time scale of its own, so
 * the agent, the simulation and the native benchmark all run it.
 */
#pragma once

#include <stdint.h>

#include "control/rate/trial.h"
#include "datapath/wire/net.h"

/* Start one as zeroes, with its consumer, user and host. */
struct rscope_carc_qp {
	/* The caller's. */
	struct rscope_consumer *consumer; /* shared by all QPs of its process */
	uint32_t user;
	struct rscope_addr host; /* that sends to it, by that user's word */
	uint64_t arrived;	 /* these two only grow */
	uint64_t processed;
	bool undercounted; /* since the last step, more was processed than was known to have come */
	bool backlog_uncertain; /* it may have a backlog from before the count; the law then keeps
				   this */
	bool enforced;		/* its grants hold the sender back */

	/* The law's answer. */
	bool active;
	uint64_t backlog;
	uint64_t share;
	uint64_t credit;
	uint64_t rate; /* RSCOPE_MAX_RATE while its consumer is let go */
	double processing_rate;

	/* The law's memory. */
	uint64_t last_arrived;
	uint64_t last_processed;
	uint64_t activated_ns;
	uint64_t arrival_ns;
	uint64_t processing_ns;
	uint64_t draining_until_ns;
	double probed_ns;
	double backlogged_ns;
	double recent_bytes;
	double recent_ns;
	double peak_use;
};

/* Start one as zeroes, with its full budget. */
struct rscope_carc {
	uint64_t full_budget;
	uint64_t llc_misses; /* the caller's: it only grows, and stays 0 if they are not counted */

	uint64_t budget;
	uint64_t backlog;
	uint64_t tick_ns; /* the next step is wanted this soon */

	uint64_t stepped_ns;
	struct {
		uint64_t start_ns;
		uint64_t start_misses;
		uint64_t processed;
		uint64_t peak_backlog;
	} period;
};

/* One user's QPs must be next to each other, and among them, one host's. */
void rscope_carc_step(struct rscope_carc *pool, struct rscope_carc_qp *const *qps, size_t count,
		      uint64_t now_ns);
