/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rules that judge this host's QPs, by what the kernel's verbs layer and their programs say. */
#pragma once

#include "findings/evidence.h"
#include "findings/spells.h"

/* Counters are read at intervals, and a program may poll late, so signs this far apart are of one
 * moment. */
#define RSCOPE_SAME_TIME_NS (10 * RSCOPE_SECOND)

struct rscope_judged_qp {
	const struct rscope_snapshot *snapshot;
	const struct rscope_finding_kind *kind;
	const struct rscope_local_qp *qp;
};

/* When a trouble began on a QP, and its latest sign. */
struct rscope_qp_spell {
	uint64_t began_ns; /* 0 if the QP does not have it */
	uint64_t active_ns;
	unsigned int lowered_by; /* steps below the kind's severity */
};

/* The QPs of one job on one port that have the same trouble make one finding. */
struct rscope_qp_rule {
	struct rscope_qp_spell (*spell)(const struct rscope_judged_qp *judged);
	void (*explain)(struct rscope_finding *finding, const struct rscope_judged_qp *first);
};

/* Returns 0 or -ENOMEM. */
int rscope_apply_qp_rule(struct rscope_snapshot *snapshot, const struct rscope_spells *spells,
			 const struct rscope_finding_kind *kind);

static inline const struct rscope_port *rscope_port_of(const struct rscope_judged_qp *judged)
{
	return rscope_host_port(&judged->snapshot->host, judged->qp->device, judged->qp->port);
}

/* Gives a finding its owner, its port and its peer, and the advice for that port's fabric. */
void rscope_place_finding(struct rscope_finding *finding, const struct rscope_finding_kind *kind,
			  const struct rscope_host *host, const struct rscope_local_qp *qp);
