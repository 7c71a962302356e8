/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs objects that a probe's QPs share: a scratch buffer for the other end, and a CQ. */
#pragma once

#include <infiniband/verbs.h>

#include "proto/probe.h"
#include "util/error.h"

struct rscope_scratch {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *offered; /* all that the other end can reach */
	struct ibv_mr *own;	/* what is sent from */
	uint8_t *memory;
};

/* Close it even after a failure. */
int rscope_scratch_open(struct rscope_scratch *scratch, struct ibv_context *context, int access,
			struct rscope_error *error);
void rscope_scratch_close(struct rscope_scratch *scratch);

struct ibv_qp_init_attr rscope_scratch_qp(const struct rscope_scratch *scratch);

/* Takes one completion. Returns false if there is none by @deadline_ns. */
bool rscope_await_completion(struct rscope_scratch *scratch, struct ibv_wc *completion,
			     uint64_t deadline_ns);

/* Sorts the times. */
void rscope_sum_up_times(uint32_t *times, size_t count, struct rscope_lane_result *result);

/* Words a verb's failure from errno, and returns that, negated. */
int rscope_verb_fails(struct rscope_error *error, const char *what);
