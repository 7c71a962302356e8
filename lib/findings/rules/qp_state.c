// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A QP of this host's stays in the error state, and no other finding says why. */
#include "findings/port/suspects.h"
#include "findings/registry.h"

/* A finding keeps only its first few flows and QPs, so it stands for all of their jobs' QPs. */
static bool names_job(const struct rscope_finding *finding, const struct rscope_owner *owner)
{
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (finding->flows[i]->owner && rscope_is_same_job(finding->flows[i]->owner, owner))
			return true;
	for (size_t i = 0; i < rscope_named_count(&finding->qps); i++)
		if (rscope_is_same_job(&finding->qps.first[i].owner, owner))
			return true;
	return false;
}

static bool is_explained(const struct rscope_snapshot *snapshot, const struct rscope_local_qp *qp)
{
	rscope_list_for_each(finding, &snapshot->findings)
		if (finding->severity == RSCOPE_ERROR && names_job(finding, &qp->owner) &&
		    (!finding->active_ns ||
		     qp->failed_ns <= finding->active_ns + RSCOPE_SAME_TIME_NS))
			return true;
	return false;
}

static struct rscope_qp_spell error_spell(const struct rscope_judged_qp *judged)
{
	const struct rscope_local_qp *qp = judged->qp;
	const struct rscope_port *port = rscope_qp_has_failed(qp) ? rscope_port_of(judged) : NULL;

	if (!port || !rscope_qp_is_on(qp, port) || rscope_qp_proven_failure(qp) ||
	    is_explained(judged->snapshot, qp))
		return (struct rscope_qp_spell){ 0 };
	return (struct rscope_qp_spell){ .began_ns = qp->failed_ns,
					 .active_ns = qp->gone_ns ?: judged->snapshot->now_ns };
}

static void explain_error(struct rscope_finding *finding, const struct rscope_judged_qp *first)
{
	rscope_say(finding, "%s stayed in the error state.", rscope_qp_text(first->qp).s);
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "qp-error",
		.severity = RSCOPE_ERROR,
		.qps = { error_spell, explain_error },
		.advice = { "The QP does nothing more until it is reset. The owner's log has the status of its first failed completion; if there is none, the peer's has. 'rdmascope trace' shows it too. An owner that keeps a QP after closing its connection looks the same." },
	},
};

const struct rscope_finding_kinds rscope_qp_state_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
