// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that end a connection: what is behind "retry exceeded" and the other fatal errors. */
#include "model/flow_rules.h"
#include "model/names.h"

/* A flow that was answered before must go unanswered this often, since loss alone does less. */
#define SILENT_ROUNDS 3

static uint64_t large_packets_onset(const struct rscope_flow *flow,
				    const struct rscope_context *context)
{
	const struct rscope_stuck *stuck = &flow->stuck;

	if (stuck->large_bytes || stuck->large_responses || stuck->large_unseen)
		return stuck->since_ns;
	return 0;
}

static void explain_large_packets(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const struct rscope_stuck *stuck = &cases->first->stuck;

	rscope_cite(finding, "resend_rounds", cases->most_rounds);
	rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);
	finding->place = stuck->large_unseen ? RSCOPE_REQUESTERS_SIDE : RSCOPE_RESPONDERS_SIDE;
	if (stuck->large_unseen) {
		rscope_say(
			finding,
			"The short last packet of a message came again %s, and the full-size one that the responder asked for never did.",
			PLURAL(cases->most_rounds, "time"));
	} else if (!stuck->large_bytes) {
		rscope_say(
			finding,
			"A READ was asked for again %s, and only the short last packet of its response ever came.",
			PLURAL(cases->most_rounds, "time"));
	} else {
		rscope_cite(finding, "packet_bytes", stuck->large_bytes);
		rscope_say(
			finding,
			"A packet with %u bytes of data%s was resent %s, and nothing that large was ever acknowledged, though smaller packets arrive.",
			stuck->large_bytes, cases->first->iwarp ? " or more" : "",
			PLURAL(cases->most_rounds, "time"));
	}
	rscope_say(finding, " An MTU between here and the %s is probably too small.",
		   rscope_place_name(finding->place));
}

static uint64_t silence_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	const struct rscope_stuck *stuck = &flow->stuck;
	struct rscope_key hosts = rscope_flow_hosts(flow);
	const uint64_t *unpaired_ns;

	if (!stuck->silent_rounds || large_packets_onset(flow, context))
		return 0;
	/* One of those responses may be this flow's. */
	unpaired_ns = rscope_hash_find(&context->unpaired_answers, &hosts);
	if (!flow->pairing && unpaired_ns && *unpaired_ns >= stuck->since_ns)
		return 0;
	if (stuck->from_start && !rscope_flow_count(flow, RSCOPE_RESPONSES))
		return flow->tally.first_ns;
	return stuck->silent_rounds >= SILENT_ROUNDS ? stuck->since_ns : 0;
}

static void explain_silence(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t responses = rscope_cite_count(finding, cases, RSCOPE_RESPONSES);

	rscope_cite(finding, "resend_rounds", cases->most_rounds);
	rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);
	finding->place = RSCOPE_RESPONDERS_SIDE;
	rscope_say(finding, "The same request was resent %s%s, and ",
		   finding->flow_count > 1 ? "up to " : "", PLURAL(cases->most_rounds, "time"));
	if (responses || cases->first->iwarp)
		rscope_say(finding, "nothing came back, though the responder had answered before.");
	else
		rscope_say(finding, "nothing ever came back, not even a NAK.");
	rscope_say(finding, " The fault is between here and the responder, or in the responder.");
	if (!cases->first->iwarp)
		rscope_say(finding, " This ends in \"retry exceeded\".");
	if (!responses && cases->first->largest_bytes >= RSCOPE_LARGE_BYTES)
		rscope_say(finding,
			   " The packets carry up to %u bytes, so a small MTU could also do this.",
			   cases->first->largest_bytes);
}

bool rscope_is_cut_off(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return large_packets_onset(flow, context) || silence_onset(flow, context);
}

static uint64_t link_local_onset(const struct rscope_flow *flow,
				 const struct rscope_context *context)
{
	/* RoCEv1 is never routed, so there such a GID is normal. */
	if (flow->origin.protocol != RSCOPE_ROCE_V2 || !rscope_addr_is_link_local(&flow->src) ||
	    rscope_flow_count(flow, RSCOPE_RESPONSES))
		return 0;
	return silence_onset(flow, context);
}

static void explain_link_local(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	rscope_say(finding, "%s sent from the link-local GID %s got no answer.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_REQUESTS), "request"),
		   finding->src.s);
}

static uint64_t fatal_onset(const struct rscope_flow *flow, enum rscope_counter counter)
{
	return rscope_flow_count(flow, counter) ? flow->tally.began_ns[RSCOPE_SIGN_FATAL] : 0;
}

static uint64_t invalid_request_onset(const struct rscope_flow *flow,
				      const struct rscope_context *context)
{
	return fatal_onset(flow, RSCOPE_NAKS_INVALID_REQUEST);
}

static void explain_invalid_request(struct rscope_finding *finding,
				    const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder sent %s for an invalid request, which ends the QP.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_INVALID_REQUEST), "NAK"));
	if (!cases->first->mtu)
		return;
	rscope_cite(finding, "mtu", cases->first->mtu);
	rscope_say(finding, " The requester's path MTU is %u; the responder's may differ.",
		   cases->first->mtu);
}

static bool is_terminated(const struct rscope_flow *flow, bool for_access)
{
	return flow->iwarp && flow->tally.operations[RSCOPE_OP_TERMINATE].packets &&
	       rscope_terminate_is_access_error(flow->iwarp->terminate_cause) == for_access;
}

static uint64_t terminate_onset(const struct rscope_flow *flow,
				const struct rscope_context *context)
{
	return is_terminated(flow, false) ? flow->tally.began_ns[RSCOPE_SIGN_FATAL] : 0;
}

static void explain_terminate(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t count = cases->sum.operations[RSCOPE_OP_TERMINATE].packets;
	uint16_t cause = cases->first->iwarp->terminate_cause;

	rscope_cite(finding, "terminates", count);
	rscope_cite(finding, "terminate_cause", cause);
	rscope_say(finding, "%s ended %s with a Terminate (0x%04x, %s).", finding->src.s,
		   PLURAL(count, "connection"), cause, rscope_terminate_reason(cause));
}

static uint64_t remote_access_onset(const struct rscope_flow *flow,
				    const struct rscope_context *context)
{
	if (is_terminated(flow, true))
		return flow->tally.began_ns[RSCOPE_SIGN_FATAL];
	return fatal_onset(flow, RSCOPE_NAKS_REMOTE_ACCESS);
}

static void explain_remote_access(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	if (cases->first->iwarp)
		explain_terminate(finding, cases);
	else
		rscope_say(finding,
			   "The responder sent %s for a remote access error, which ends the QP.",
			   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_REMOTE_ACCESS),
				  "NAK"));
}

static uint64_t remote_operation_onset(const struct rscope_flow *flow,
				       const struct rscope_context *context)
{
	return fatal_onset(flow, RSCOPE_NAKS_REMOTE_OPERATION);
}

static void explain_remote_operation(struct rscope_finding *finding,
				     const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder sent %s for an error of its own, which ends the QP.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_REMOTE_OPERATION), "NAK"));
}

const struct rscope_flow_rule rscope_failure_rules[] = {
	{ "no-response", RSCOPE_ERROR, RSCOPE_BY_RESPONDER, RSCOPE_WHOLE_LIFE, silence_onset,
	  explain_silence,
	  "Check that the responder is up and its process still has the QP ('rdma resource show qp'), that 'ping' from the source address reaches it, that both ends use the same kind of GID, and that no ACL drops the traffic (UDP 4791 for RoCEv2). If only one direction is captured, the answers may just be out of sight." },
	{ "large-packets-lost", RSCOPE_ERROR, RSCOPE_BY_RESPONDER, RSCOPE_WHOLE_LIFE,
	  large_packets_onset, explain_large_packets,
	  "Find the hop with 'ping -M do -s SIZE' and raise its MTU to at least the RDMA MTU plus 100 bytes, or lower the MTU at both ends." },
	{ "link-local-gid", RSCOPE_ERROR, RSCOPE_BY_REQUESTER, RSCOPE_WHOLE_LIFE, link_local_onset,
	  explain_link_local, rscope_link_local_advice },
	{ "invalid-request", RSCOPE_ERROR, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, invalid_request_onset,
	  explain_invalid_request, rscope_invalid_request_advice },
	{ "remote-access-error", RSCOPE_ERROR, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL,
	  remote_access_onset, explain_remote_access, rscope_remote_access_advice },
	{ "remote-operation-error", RSCOPE_ERROR, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL,
	  remote_operation_onset, explain_remote_operation, rscope_remote_operation_advice },
	{ "connection-terminated", RSCOPE_ERROR, RSCOPE_BY_HOSTS, RSCOPE_WHOLE_LIFE,
	  terminate_onset, explain_terminate,
	  "The cause names what the sender of the Terminate refused. For a missing or short buffer, post receives earlier or larger; for a CRC error, suspect a link or a middlebox." },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(rscope_failure_rules) - 1 <= RSCOPE_RULES_IN_A_SET,
	       "too many rules");
