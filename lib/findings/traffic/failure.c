// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that end a connection: what is behind "retry exceeded" and the other fatal errors. */
#include <string.h>

#include "findings/traffic/flows.h"
#include "model/names.h"

/* A round trip between continents. While more packets may come, an answer gets this long. */
#define FIRST_ANSWER_NS (300 * RSCOPE_MS)

/* Well past the longest RNR timer, which is 655 ms. */
#define RNR_GIVEN_UP_NS (2 * RSCOPE_SECOND)

/* Of the evidence, which has more to say. */
#define HOST_LIST_BYTES 520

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

/* An adaptive timer resends long before the answer on a long path can be back. */
static bool may_be_on_its_way(const struct rscope_flow *flow,
			      const struct rscope_snapshot *snapshot)
{
	uint64_t patience_ns = flow->stuck.slowest_ns + flow->stuck.slowest_ns / 2;

	if (!snapshot->ended && !rscope_flow_count(flow, RSCOPE_RESPONSES))
		patience_ns = FIRST_ANSWER_NS;
	return rscope_elapsed(flow->stuck.since_ns, snapshot->now_ns) < patience_ns;
}

static uint64_t silence_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	const struct rscope_stuck *stuck = &flow->stuck;
	struct rscope_key hosts = rscope_flow_hosts(flow);
	const uint64_t *unpaired_ns;

	if (!stuck->silent_rounds || large_packets_onset(flow, context) ||
	    may_be_on_its_way(flow, context->snapshot))
		return 0;
	/* One of those responses may be this flow's. */
	unpaired_ns = rscope_hash_find(&context->unpaired_answers, &hosts);
	if (!flow->pairing && unpaired_ns && *unpaired_ns >= stuck->since_ns)
		return 0;
	if (stuck->from_start && !rscope_flow_count(flow, RSCOPE_RESPONSES))
		return flow->tally.first_ns;
	return stuck->silent_rounds >= RSCOPE_SILENT_ROUNDS ? stuck->since_ns : 0;
}

bool rscope_is_unanswered(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return silence_onset(flow, context);
}

static void say_hosts(struct rscope_finding *finding, const rscope_host_list *hosts)
{
	size_t named = 0;

	for (; named < hosts->count && (!named || strlen(finding->evidence) < HOST_LIST_BYTES);
	     named++)
		rscope_say(finding, "%s%s", named ? ", " : "",
			   rscope_addr_text(&hosts->items[named]).s);
	if (named < hosts->count)
		rscope_say(finding, " and %zu more", hosts->count - named);
}

static void explain_outage(struct rscope_finding *finding, const struct rscope_outage *outage)
{
	bool one = outage->cut_off.count == 1;

	rscope_cite(finding, "hosts_cut_off", outage->cut_off.count);
	rscope_cite(finding, "other_hosts", outage->others.count);
	finding->advice =
		"Find what these hosts share: a leaf switch, its uplinks, a rack's power, or a job that was killed on all of them. For one host, check its link and its route. The hosts that only wait for them are not at fault.";
	finding->src = (struct rscope_text){ "" };
	finding->dst = one ? rscope_addr_text(outage->cut_off.items) : finding->src;
	rscope_say(finding, "%s %s cut off: ", PLURAL(outage->cut_off.count, "host"),
		   one ? "is" : "are");
	say_hosts(finding, &outage->cut_off);
	if (outage->others.count)
		rscope_say(finding, ". Between %s and %s, ", one ? "it" : "them",
			   PLURAL(outage->others.count, "other host"));
	else
		rscope_say(finding, ". Among them, ");
	rscope_say(finding, "%s resent and got no answer, which ends in \"retry exceeded\".",
		   PLURAL(finding->flow_count, "flow"));
	if (outage->others_working) {
		rscope_say(finding, " Of the others, %zu still got answers elsewhere.",
			   outage->others_working);
	} else if (outage->others.count) {
		rscope_say(finding, " No later traffic shows that the others work: ");
		say_hosts(finding, &outage->others);
		rscope_say(finding, ".");
	}
}

static void explain_silence(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const struct rscope_outage *outage =
		rscope_outage_of(&cases->context->outages, cases->first);
	uint64_t responses = rscope_cite_count(finding, cases, RSCOPE_RESPONSES);

	rscope_cite(finding, "resend_rounds", cases->most_rounds);
	rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);
	if (outage) {
		explain_outage(finding, outage);
		return;
	}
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

bool rscope_gave_up_on_rnr(const struct rscope_flow *flow, const struct rscope_context *context)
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
	return rscope_gave_up_on_rnr(flow, context) ? flow->tally.last_ns : 0;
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
	{ "no-response", RSCOPE_ERROR, RSCOPE_BY_OUTAGE, RSCOPE_WHOLE_LIFE, silence_onset,
	  explain_silence,
	  "Check that the responder is up and its process still has the QP ('rdma resource show qp'), that 'ping' from the source address reaches it, that both ends use the same kind of GID, and that no ACL drops the traffic (UDP 4791 for RoCEv2). If only one direction is captured, the answers may just be out of sight." },
	{ "large-packets-lost", RSCOPE_ERROR, RSCOPE_BY_RESPONDER, RSCOPE_WHOLE_LIFE,
	  large_packets_onset, explain_large_packets,
	  "Find the hop with 'ping -M do -s SIZE' and raise its MTU to at least the RDMA MTU plus 100 bytes, or lower the MTU at both ends." },
	{ "link-local-gid", RSCOPE_ERROR, RSCOPE_BY_REQUESTER, RSCOPE_WHOLE_LIFE, link_local_onset,
	  explain_link_local, rscope_link_local_advice },
	{ "rnr-retries-exceeded", RSCOPE_ERROR, RSCOPE_BY_HOSTS, RSCOPE_WHOLE_LIFE,
	  rnr_retries_onset, explain_rnr_retries, rscope_rnr_retries_advice },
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
