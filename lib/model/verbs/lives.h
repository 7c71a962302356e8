/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Following QPs and failures from one snapshot to the next, to tell what their counts gained. */
#pragma once

#include "model/host.h"
#include "util/hash.h"

/* Each value of the table starts with this, and may go on with its user's own. */
struct rscope_qp_life {
	struct rscope_work_counts counts; /* the latest that were known */
	uint64_t created_ns;
	uint64_t gone_ns;
	uint64_t round; /* the latest that had it */
	bool counted;	/* ->counts have been known */
};

struct rscope_qp_lives {
	struct rscope_hash hash; /* its user removes what is no longer wanted */
	uint64_t round;
};

/* Gets @life as it was before this round. Returns 0 or -ENOMEM. */
typedef int rscope_life_visitor(void *context, struct rscope_qp_life *life,
				const struct rscope_local_qp *qp);

/* Starts a round, and visits each QP with its life. Returns 0 or -ENOMEM. */
int rscope_follow_qps(struct rscope_qp_lives *lives, const struct rscope_host *host,
		      rscope_life_visitor *visit, void *context);

/* Adds to @sum what the work on @qp has gained on @life. */
void rscope_add_work_gain(struct rscope_work_counts *sum, const struct rscope_qp_life *life,
			  const struct rscope_local_qp *qp);

/* These stay the same while an item counts repeats. */
struct rscope_key rscope_failed_verb_key(const struct rscope_failed_verb *verb);
struct rscope_key rscope_failed_connect_key(const struct rscope_failed_connect *connect);
