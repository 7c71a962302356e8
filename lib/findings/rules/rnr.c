// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The receiver has no receive posted. */
#include "findings/registry.h"

/* Well past the longest RNR timer, which is 655 ms. */
#define RNR_GIVEN_UP_NS (2 * RSCOPE_SECOND)

#define RNR_SHARE 1e-6

static bool gave_up_on_rnr(const struct rscope_flow *flow, const struct rscope_context *context)
{
	const struct rscope_refused *refused = &flow->refused;

	if (!refused->naks || refused->naks > RSCOPE_RNR_FOR_EVER)
		return false;
	if (flow->pairing == RSCOPE_PAIRED_BY_CM)
		return refused->naks == refused->allowed;
	return rscope_elapsed(flow->tally.last_ns, context->snapshot->now_ns) > RNR_GIVEN_UP_NS;
}

static uint64_t rnr_retries_onset(const struct rscope_flow *flow,
				  const struct rscope_context *context)
{
	return gave_up_on_rnr(flow, context) ? flow->tally.last_ns : 0;
}

static void explain_rnr_retries(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const struct rscope_refused *refused = &cases->first->refused;

	rscope_cite_count(finding, cases, RSCOPE_NAKS_RNR);
	rscope_say(finding, "The responder had no receive posted, and sent %s for one request.",
		   PLURAL(refused->naks, "RNR NAK"));
	if (!refused->allowed) {
		rscope_say(
			finding,
			" It was never sent again, so the QP probably ended in \"RNR retry exceeded\".");
		return;
	}
	rscope_cite(finding, "rnr_retry", refused->allowed - 1);
	rscope_say(
		finding,
		" The RNR retry count that it gave the CM is %u, so the QP ends in \"RNR retry exceeded\".",
		refused->allowed - 1);
}

static bool rnr_retries_ran_out(const struct rscope_judged_port *judged)
{
	return COUNT(RNR_RETRIES_EXCEEDED) || COUNT(FAILED_AFTER_RNR);
}

static void explain_port_rnr_retries(const struct rscope_judged_port *judged,
				     struct rscope_finding *finding)
{
	TELL(RNR_RETRIES_EXCEEDED, "rnr_retries_exceeded", "A QP used up its RNR retries", "time",
	     ", since its peer had no receive posted");
	TELL(FAILED_AFTER_RNR, "failed_after_rnr", "Straight after RNR NAKs,", "send",
	     " failed, with no flush and no other NAK to explain it. This driver does not count RNR retries that ran out, but that is how it looks");
}

static uint64_t rnr_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return gave_up_on_rnr(flow, context) ? 0 : flow->tally.began_ns[RSCOPE_SIGN_RNR];
}

static void explain_rnr(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder had no receive posted, and sent %s.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_RNR), "RNR NAK"));
	rscope_say_resent(finding, cases);
}

static bool is_not_ready(const struct rscope_judged_port *judged)
{
	return OF_SENT(COUNT(RNR_NAKS), RNR_SHARE) || OF_RECEIVED(COUNT(OUT_OF_BUFFER), RNR_SHARE);
}

static void explain_port_rnr(const struct rscope_judged_port *judged,
			     struct rscope_finding *finding)
{
	TELL(OUT_OF_BUFFER, NULL, "The port had no receive posted for", "packet",
	     rscope_may_have_sniffer(judged)
		     ? ": the slow receiver is on this host, and may be a sniffer"
		     : ": the slow receiver is on this host");
	TELL(RNR_NAKS, NULL, "The port received", "RNR NAK", ": the slow receiver is a peer");
	rscope_tell_packets(judged, finding);
}

static bool has_sniffer_drops(const struct rscope_judged_port *judged)
{
	return COUNT(SNIFFER_DROPS);
}

static void explain_sniffer(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(SNIFFER_DROPS, "out_of_buffer", "The port had no buffer for", "packet",
	     " while a sniffer, or another raw QP, was open");
	rscope_say(
		finding,
		" The NIC counts that QP's drops and a slow receiver's as one, so meanwhile only the peers' RNR NAKs show the second.");
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "rnr-retries-exceeded",
		.severity = RSCOPE_ERROR,
		.flows = { rnr_retries_onset, explain_rnr_retries, RSCOPE_BY_HOSTS,
			   RSCOPE_WHOLE_LIFE },
		.ports = { rnr_retries_ran_out, explain_port_rnr_retries, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = { "The peer's application stopped posting receives, or posts too few; the network is not at fault. See whether it hangs or has crashed. Otherwise deepen its receive queue, or give the sender an rnr_retry of 7, which waits for ever." },
	},
	{
		.id = "receiver-not-ready",
		.severity = RSCOPE_WARNING,
		.flows = { rnr_onset, explain_rnr, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.ports = { is_not_ready, explain_port_rnr,
			   RSCOPE_PACKETS_SAY_MORE | RSCOPE_STALLS_SENDS },
		.advice = { "The receiving application is too slow or posts too few receives; the network is not at fault. Deepen its receive queue or SRQ, and check that its thread gets the CPU." },
	},
	{
		.id = "sniffer-drops",
		.severity = RSCOPE_INFO,
		.ports = { has_sniffer_drops, explain_sniffer },
		.advice = { "The capture lacks up to that many packets. Capture less of each frame, write it to a faster disk, or use a switch's mirror." },
	},
};

const struct rscope_finding_kinds rscope_rnr_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
