/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Findings about calls and connections that failed. Those of one job that are alike make one. */
#pragma once

#include "findings/verbs/qps.h"

/* Findings by job and by whatever else makes attempts alike. */
struct rscope_attempt_findings {
	struct rscope_snapshot *snapshot;
	const struct rscope_finding_kind *kind;
	struct rscope_hash numbers;
	int err;
};

void rscope_attempt_findings_init(struct rscope_attempt_findings *findings,
				  struct rscope_snapshot *snapshot,
				  const struct rscope_finding_kind *kind);

/* Returns the finding if it is new, for the caller to explain. */
struct rscope_finding *rscope_add_attempts(struct rscope_attempt_findings *findings,
					   const struct rscope_attempts *attempts,
					   const char *likeness);

/* Says how often each was tried. Returns 0 or -ENOMEM. */
int rscope_attempt_findings_finish(struct rscope_attempt_findings *findings);

/* "train[77]", or "QP 17 of train[77]". */
struct rscope_qp_text rscope_caller_text(const struct rscope_attempts *attempts);
