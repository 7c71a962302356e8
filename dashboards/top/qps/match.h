/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which local QPs the flows already show, so that none is listed twice. */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

struct top_matches {
	const struct rscope_snapshot *snapshot;
	struct rscope_hash ends; /* of the flows */
};

/* Returns 0 or -ENOMEM. Free it either way. */
int top_matches_find(struct top_matches *matches, const struct rscope_snapshot *snapshot);
void top_matches_free(struct top_matches *matches);

/* NULL unless exactly one QP fits. Of a flow within this host, it gives the worse end. */
const struct rscope_local_qp *top_qp_of_flow(const struct top_matches *matches,
					     const struct rscope_flow *flow);

/* Whether it has something to tell that no flow's row does. */
bool top_qp_needs_row(const struct top_matches *matches, const struct rscope_local_qp *qp);
