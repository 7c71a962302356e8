// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A program's work waits, and nothing completes. */
#include <string.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"

static bool has_resumed(const struct rscope_local_qp *qp)
{
	return !qp->work.stall.lasts && qp->work.completed_ns > qp->work.stall.since_ns;
}

static struct rscope_qp_spell stall_spell(const struct rscope_judged_qp *judged)
{
	const struct rscope_local_qp *qp = judged->qp;
	const struct rscope_stalled_work *stall = &qp->work.stall;
	struct rscope_qp_spell spell = { .began_ns = stall->since_ns,
					 .active_ns = stall->until_ns };

	/* It ended in a failure, whose finding says more. */
	if (rscope_qp_proven_failure(qp) && !has_resumed(qp))
		spell.began_ns = 0;
	/* Many programs collect their completions only when they need the room. */
	if (!stall->polling && !stall->lasts)
		spell.began_ns = 0;
	spell.lowered_by = !stall->polling ? 2 : has_resumed(qp);
	return spell;
}

/* The port's own findings come first, and name the QPs that stalled while they lasted. */
static bool is_named_by(const struct rscope_judged_qp *judged, const char *id)
{
	rscope_list_for_each(finding, &judged->snapshot->findings)
		for (size_t i = 0;
		     !strcmp(finding->id, id) && i < rscope_named_count(&finding->qps); i++)
			if (rscope_is_same_job(&finding->qps.first[i].owner, &judged->qp->owner))
				return true;
	return false;
}

static bool waits_for_receives(const struct rscope_local_qp *qp)
{
	return qp->work.stall.kind == RSCOPE_WORK_SEND && qp->retries.known &&
	       qp->retries.rnr_retry == RSCOPE_RNR_FOR_EVER;
}

static void say_cause(struct rscope_finding *finding, const struct rscope_judged_qp *judged)
{
	const struct rscope_local_qp *qp = judged->qp;

	if (is_named_by(judged, "receiver-not-ready")) {
		rscope_say(finding,
			   " The port receives RNR NAKs, so the peer has no receive posted.");
		rscope_advise_otherwise(
			finding,
			"The network is not at fault. See why the program on the peer posts no receives: it may hang, or be waiting for another host.");
		return;
	}
	if (is_named_by(judged, "no-response"))
		rscope_say(finding, " The port resends, and gets no answer.");
	else if (waits_for_receives(qp))
		rscope_say(
			finding,
			" With an rnr_retry of 7, it waits for ever if the peer posts no receive.");
	if (qp->retries.known && !qp->retries.timeout)
		rscope_say(finding, " Its timeout is 0, so it never resends.");
	if (!has_resumed(qp))
		rscope_say_past(finding, qp, qp->work.stall.bytes);
}

static void explain_stall(struct rscope_finding *finding, const struct rscope_judged_qp *first)
{
	const struct rscope_stalled_work *stall = &first->qp->work.stall;
	uint64_t waited_ns = rscope_elapsed(stall->since_ns, stall->until_ns);

	rscope_cite(finding, "outstanding", stall->requests);
	rscope_cite(finding, "polling", stall->polling);
	rscope_say(finding, "%s %s %s for %s to complete, with %s outstanding.",
		   rscope_qp_text(first->qp).s, stall->lasts ? "has waited" : "waited",
		   rscope_duration_text(waited_ns).s,
		   rscope_request_text(stall->kind, stall->bytes).s,
		   PLURAL(stall->requests, "request"));
	if (!stall->polling) {
		rscope_say(finding, " The program is not polling, so the work may well be done.");
		rscope_advise_otherwise(
			finding,
			"If the job hangs, this process is busy or stuck outside RDMA, and its peers may be waiting for it. See where, with 'gdb -p PID' or 'py-spy dump'.");
		return;
	}
	rscope_say(finding, " The program %s.",
		   stall->lasts		    ? "is still polling"
		   : has_resumed(first->qp) ? "was polling, and the work then went on"
					    : "was polling, and the work never completed");
	say_cause(finding, first);
}

#define CHECK_THE_PEER \
	"Check that the peer's process is alive, and posts receives. If it does, the path drops this QP's packets or pauses them: "

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "qp-stalled",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.qps = { stall_spell, explain_stall },
		.advice = {
			[RSCOPE_ON_ROCE] = CHECK_THE_PEER "run 'rdmascope doctor --peer ADDR' at both ends for the route, the GID and the MTU.",
			[RSCOPE_ON_INFINIBAND] = CHECK_THE_PEER "follow it with 'ibtracert', and look for PortXmitWait with 'ibqueryerrors'.",
			[RSCOPE_ON_CLOUD] = CHECK_THE_PEER "see that the security group lets all traffic pass between the two instances.",
		},
	},
};

const struct rscope_finding_kinds rscope_stall_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
