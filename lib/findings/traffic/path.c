// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that slow a flow down, and those that are about the capture and not the network. */
#include "findings/traffic/flows.h"

static uint64_t onset_if(const struct rscope_flow *flow, bool condition, enum rscope_sign sign)
{
	return condition ? flow->tally.began_ns[sign] ?: flow->tally.first_ns : 0;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

static void say_resent(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t resent = rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);
	uint64_t requests = cases->sum.counts[RSCOPE_REQUESTS];

	if (requests)
		rscope_say(finding, " %" PRIu64 " of %s (%.3g%%) %s resent.", resent,
			   PLURAL(requests, cases->first->iwarp ? "segment" : "request packet"),
			   percent(resent, requests), resent == 1 ? "was" : "were");
}

static void say_place(struct rscope_finding *finding, uint64_t requesters_side,
		      uint64_t responders_side)
{
	if (requesters_side && responders_side) {
		finding->place = RSCOPE_BOTH_SIDES;
		rscope_say(finding,
			   " %" PRIu64 " happened between the requester and here, and %" PRIu64
			   " between here and the responder.",
			   requesters_side, responders_side);
	} else if (requesters_side) {
		finding->place = RSCOPE_REQUESTERS_SIDE;
		rscope_say(finding, " It happened between the requester and here.");
	} else if (responders_side) {
		finding->place = RSCOPE_RESPONDERS_SIDE;
		rscope_say(finding, " It happened between here and the responder.");
	}
}

static uint64_t loss_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return flow->tally.began_ns[RSCOPE_SIGN_LOSS];
}

static void explain_loss(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const __u64 *counts = cases->sum.counts;
	uint64_t before = rscope_cite_count(finding, cases, RSCOPE_LOSSES_BEFORE);
	uint64_t after = rscope_cite_count(finding, cases, RSCOPE_LOSSES_AFTER);
	uint64_t naks = 0, reads = 0;

	if (cases->first->iwarp) {
		rscope_say(finding, "TCP made up for %s.", PLURAL(before + after, "loss"));
	} else {
		naks = rscope_cite_count(finding, cases, RSCOPE_NAKS_SEQUENCE);
		reads = rscope_cite_count(finding, cases, RSCOPE_READ_LOSSES);
	}
	finding->lost = !reads ? RSCOPE_LOST_REQUESTS
			: naks ? RSCOPE_LOST_BOTH
			       : RSCOPE_LOST_RESPONSES;
	if (naks)
		rscope_say(
			finding,
			"Requests from %s to %s were lost: the responder missed packets, and sent %s.%s",
			finding->src.s, finding->dst.s, PLURAL(naks, "sequence NAK"),
			reads ? " " : "");
	if (reads)
		rscope_say(
			finding,
			"READ responses from %s to %s went missing %s, and were asked for again.",
			finding->dst.s, finding->src.s, PLURAL(reads, "time"));
	say_resent(finding, cases);
	if (counts[RSCOPE_REORDERED])
		rscope_say(finding,
			   " Packets were also reordered, which a receiver takes for loss.");
	else if (naks && counts[RSCOPE_NAKS_RNR])
		rscope_say(finding,
			   " A responder also drops what follows an RNR NAK, and may NAK that.");
	else if (counts[RSCOPE_CAPTURE_MISSED] && before)
		rscope_say(finding, " The capture has holes too, so the place cannot be told.");
	else
		say_place(finding, before, after + reads);
}

static uint64_t timeout_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	if (!rscope_flow_count(flow, RSCOPE_TIMEOUTS) || rscope_is_cut_off(flow, context))
		return 0;
	return flow->tally.began_ns[RSCOPE_SIGN_TIMEOUT];
}

static void say_what_timed_out(struct rscope_finding *finding, const struct rscope_cases *cases,
			       uint64_t answered, uint64_t unanswered)
{
	bool reads = rscope_main_operation(&cases->sum) == RSCOPE_OP_READ_RESPONSE &&
		     !cases->first->iwarp;
	const char *answer = reads ? "READ response" : "ACK";

	finding->lost = unanswered ? RSCOPE_LOST_EITHER : RSCOPE_LOST_RESPONSES;
	if (answered && unanswered)
		rscope_say(finding, " In %" PRIu64 " of those, the", answered);
	else if (answered)
		rscope_say(finding, " Each time, the");
	if (answered)
		rscope_say(finding, " answer had passed here: %ss from %s to %s are lost, or late.",
			   answer, finding->dst.s, finding->src.s);
	if (unanswered)
		rscope_say(finding, " %s a request to %s or its %s to %s was lost, or late.",
			   answered ? "Otherwise, either" : "Either", finding->dst.s, answer,
			   finding->src.s);
}

static void explain_timeouts(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const __u64 *counts = cases->sum.counts;
	uint64_t timeouts = rscope_cite_count(finding, cases, RSCOPE_TIMEOUTS);
	uint64_t answered = rscope_cite_count(finding, cases, RSCOPE_TIMEOUTS_ANSWERED);

	rscope_say(finding, "The requester went back and resent %s with nothing asking it to.",
		   PLURAL(timeouts, "time"));
	if (cases->first->stuck.slowest_ns && !answered) {
		rscope_say(
			finding,
			" Answers came twice, so it resends before they can be back: one took over %s.",
			rscope_duration_text(cases->first->stuck.slowest_ns).s);
		say_resent(finding, cases);
		return;
	}
	say_what_timed_out(finding, cases, answered, timeouts - answered);
	say_resent(finding, cases);
	if (!cases->first->iwarp && !counts[RSCOPE_RESPONSES])
		rscope_say(finding,
			   " No response could be matched here, so a NAK may have gone unseen.");
	else if (timeouts > answered && counts[RSCOPE_LOSSES_BEFORE])
		rscope_say(
			finding,
			" Packets were also lost before this point, so the place cannot be told.");
	else
		say_place(finding, answered, timeouts - answered);
}

static uint64_t reordering_onset(const struct rscope_flow *flow,
				 const struct rscope_context *context)
{
	return flow->tally.began_ns[RSCOPE_SIGN_REORDERING];
}

static void explain_reordering(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint8_t transport = cases->first->origin.transport;

	rscope_say(finding, "%s turned up after later ones, before anyone had asked for a resend.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_REORDERED), "packet"));
	if (cases->most_depth) {
		rscope_cite(finding, "depth", cases->most_depth);
		rscope_say(finding, " The depth was up to %s.", PLURAL(cases->most_depth, "PSN"));
	}
	/* Without resends, nothing shows what it cost. */
	if ((!rscope_is_reliable(transport) && transport != RSCOPE_TCP) ||
	    rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED) ||
	    cases->sum.counts[RSCOPE_NAKS_SEQUENCE])
		return;
	finding->severity = RSCOPE_INFO;
	finding->advice =
		"Nothing, if packets are sprayed over paths on purpose. Otherwise the mirror may have done it.";
	rscope_say(finding, " It drew no NAK and no resend, so it cost nothing.");
}

static uint64_t rnr_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return rscope_gave_up_on_rnr(flow, context) ? 0 : flow->tally.began_ns[RSCOPE_SIGN_RNR];
}

static void explain_rnr(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	rscope_say(finding, "The responder had no receive posted, and sent %s.",
		   PLURAL(rscope_cite_count(finding, cases, RSCOPE_NAKS_RNR), "RNR NAK"));
	say_resent(finding, cases);
}

static uint64_t congestion_onset(const struct rscope_flow *flow,
				 const struct rscope_context *context)
{
	uint64_t signs = rscope_congestion_signs(&flow->tally);
	bool overall = signs && signs * 100 >= rscope_distinct_packets(&flow->tally) *
						       RSCOPE_CONGESTED_PERCENT;

	return onset_if(flow, overall || flow->is_congested_now, RSCOPE_SIGN_CONGESTION);
}

static void explain_congestion(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t marks = rscope_cite_count(finding, cases, RSCOPE_ECN_MARKED);
	uint64_t cnps = rscope_cite_count(finding, cases, RSCOPE_CNPS);
	uint64_t packets = rscope_distinct_packets(&cases->sum);

	rscope_cite(finding, "packets", packets);
	rscope_say(finding, "Of %s, %" PRIu64 " had a CE mark (%.3g%%), and %" PRIu64 " %s.",
		   PLURAL(packets, "packet"), marks, percent(marks, packets), cnps,
		   cnps == 1 ? "was a CNP" : "were CNPs");
	if (marks)
		rscope_say(finding, " The queue that marks them is before this point.");
}

/* Each end sets its own class, and two that were both chosen are no mistake. DSCP 0 was not. */
static bool has_mixed_classes(const struct rscope_flow *flow)
{
	uint64_t requests = flow->tally.dscps[RSCOPE_REQUEST_SIDE];
	uint64_t responses = flow->tally.dscps[RSCOPE_RESPONSE_SIDE];

	/* Each datagram has its own address, and so does each connection that reuses a QP number.
	 */
	if (flow->origin.transport == RSCOPE_UD || flow->origin.transport == RSCOPE_VENDOR ||
	    rscope_flow_count(flow, RSCOPE_RESTARTS))
		return false;
	return requests & (requests - 1) || responses & (responses - 1) ||
	       (requests && responses && (requests ^ responses) & 1);
}

/* Sites map DSCPs as they please, so this goes only by a tag that agrees, or by none being set. */
static bool loses_outside_pfc(const struct rscope_flow *flow, const struct rscope_context *context)
{
	uint8_t priority = flow->origin.priority;
	uint64_t dscps = flow->tally.dscps[RSCOPE_REQUEST_SIDE];

	return context->paused_priorities && !(context->paused_priorities >> priority & 1) &&
	       !flow->iwarp && flow->tally.began_ns[RSCOPE_SIGN_LOSS] && dscps &&
	       !(dscps & ~(priority ? 0xffULL << 8 * priority : 1));
}

static uint64_t dscp_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return has_mixed_classes(flow) || loses_outside_pfc(flow, context) ? flow->tally.first_ns
									   : 0;
}

static void explain_dscp(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const __u64 *dscps = cases->first->tally.dscps;

	rscope_cite_count(finding, cases, RSCOPE_FRAMES);
	rscope_say(finding, "Requests carry DSCP %s, and responses %s.",
		   dscps[RSCOPE_REQUEST_SIDE] ? rscope_dscp_text(dscps[RSCOPE_REQUEST_SIDE]).s
					      : "unseen",
		   dscps[RSCOPE_RESPONSE_SIDE] ? rscope_dscp_text(dscps[RSCOPE_RESPONSE_SIDE]).s
					       : "were not seen");
	if (loses_outside_pfc(cases->first, cases->context))
		rscope_say(
			finding,
			" They are lost on priority %u, and PFC frames here only stop priority %s.",
			cases->first->origin.priority,
			rscope_dscp_text(cases->context->paused_priorities).s);
	else
		rscope_say(
			finding,
			" Part of the connection may be on a priority that PFC does not protect.");
}

static uint64_t capture_loss_onset(const struct rscope_flow *flow,
				   const struct rscope_context *context)
{
	return onset_if(flow, rscope_flow_count(flow, RSCOPE_CAPTURE_MISSED), RSCOPE_SIGN_GAP);
}

static void explain_capture_loss(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const struct rscope_snapshot *snapshot = cases->context->snapshot;
	uint64_t missed = rscope_cite_count(finding, cases, RSCOPE_CAPTURE_MISSED);
	uint64_t seen = rscope_distinct_packets(&cases->sum);

	rscope_cite(finding, "packets", seen);
	if (cases->first->iwarp)
		rscope_say(
			finding,
			"%s in the TCP stream never passed here, yet the receiver acknowledged past them.",
			PLURAL(missed, "hole"));
	else
		rscope_say(
			finding,
			"%s never passed here, against %s that did, yet the ends carried on with no NAK and no resend.",
			PLURAL(missed, "PSN"), PLURAL(seen, "packet"));
	rscope_say(finding, " The capture lost them; the network did not.");
	if (snapshot->capture_drops)
		rscope_say(finding, " The capturing tool reports %s.",
			   PLURAL(snapshot->capture_drops, "drop"));
}

static uint64_t unreliable_gap_onset(const struct rscope_flow *flow,
				     const struct rscope_context *context)
{
	const __u64 *counts = flow->tally.counts;

	return onset_if(flow,
			flow->origin.transport == RSCOPE_UC &&
				counts[RSCOPE_PSN_GAPS] >
					counts[RSCOPE_REORDERED] + counts[RSCOPE_CAPTURE_REORDERED],
			RSCOPE_SIGN_GAP);
}

static void explain_unreliable_gaps(struct rscope_finding *finding,
				    const struct rscope_cases *cases)
{
	rscope_say(
		finding,
		"UC traffic skipped PSNs %s. UC has no ACKs and no resends, so the packets cannot tell whether the network or the capture lost them.",
		PLURAL(rscope_cite_count(finding, cases, RSCOPE_PSN_GAPS), "time"));
}

static uint64_t datagram_loss_onset(const struct rscope_flow *flow,
				    const struct rscope_context *context)
{
	const __u64 *counts = flow->tally.counts;

	return onset_if(flow,
			rscope_max(counts[RSCOPE_DATAGRAM_GAPS], counts[RSCOPE_MESSAGES_SKIPPED]) >
				counts[RSCOPE_REORDERED],
			RSCOPE_SIGN_GAP);
}

static void explain_datagram_loss(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t gaps = rscope_cite_count(finding, cases, RSCOPE_DATAGRAM_GAPS);
	uint64_t skipped = rscope_cite_count(finding, cases, RSCOPE_MESSAGES_SKIPPED);
	uint64_t seen = rscope_cite_count(finding, cases, RSCOPE_REQUESTS);

	rscope_say(finding, "Datagram-iWARP skipped ahead %s in %s (%.3g%%), and passed over %s.",
		   PLURAL(gaps, "time"), PLURAL(seen, "datagram"), percent(gaps, seen),
		   PLURAL(skipped, "whole message"));
	rscope_say(finding, " They were lost between the sender and here%s.",
		   cases->context->snapshot->live ? "" : ", or by the capture");
}

static uint64_t framing_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	if (flow->origin.protocol == RSCOPE_DATAGRAM_IWARP)
		return onset_if(flow, rscope_flow_count(flow, RSCOPE_FRAMING_LOST),
				RSCOPE_SIGN_GAP);
	return onset_if(flow, flow->iwarp && !flow->iwarp->framed, RSCOPE_SIGN_GAP);
}

static void explain_framing(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	if (!cases->first->iwarp) {
		rscope_say(
			finding,
			"In %s that offload had made of several datagrams, not all could be read. Their messages and bytes are missing, and so is any loss just after them.",
			PLURAL(rscope_cite_count(finding, cases, RSCOPE_FRAMING_LOST), "packet"));
		return;
	}
	rscope_say(
		finding,
		"The start of the next FPDU could not be found in %s, after %s. Operations and bytes are missing from there on; the TCP figures still hold.",
		PLURAL(finding->flow_count, "stream"),
		PLURAL(rscope_cite_count(finding, cases, RSCOPE_FPDUS), "FPDU"));
}

const struct rscope_flow_rule rscope_path_rules[] = {
	{ "packet-loss", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, loss_onset, explain_loss,
	  "Look for discards and CRC errors on the switch ports along that part of the path, and check that this DSCP maps to a priority with PFC or ECN on every hop." },
	{ "timeout-retransmit", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, timeout_onset,
	  explain_timeouts,
	  "If the RTT comes near the QP's ACK timeout, raise the timeout or look for pause; ConnectX also resends on an adaptive timer, which that timeout does not govern. Otherwise look for discards in both directions: a lost ACK, or a message's lost last packet, brings no NAK." },
	{ "reordering", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, reordering_onset,
	  explain_reordering,
	  "Look for per-packet load balancing (adaptive routing, packet spraying, a round-robin bond) before this point, and hash by flow unless the NICs accept packets out of order." },
	{ "receiver-not-ready", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, rnr_onset,
	  explain_rnr, rscope_rnr_advice },
	{ "congestion", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, congestion_onset,
	  explain_congestion, rscope_congestion_advice },
	{ "dscp-mismatch", RSCOPE_WARNING, RSCOPE_BY_HOSTS_EITHER_WAY, RSCOPE_WHOLE_LIFE,
	  dscp_onset, explain_dscp,
	  "Set the traffic class that PFC protects, at both ends (the application's setting, or cma_roce_tos), and check that no switch rewrites DSCP." },
	{ "capture-loss", RSCOPE_WARNING, RSCOPE_ALL_IN_ONE, RSCOPE_BY_SPELL, capture_loss_onset,
	  explain_capture_loss,
	  "Counts are too low by that much. Capture less of each frame (tcpdump -s 256) with a larger buffer (-B), mirror fewer ports, or watch every link of a bond or ECMP group." },
	{ "unreliable-gaps", RSCOPE_INFO, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, unreliable_gap_onset,
	  explain_unreliable_gaps,
	  "Compare with the receiver's out-of-sequence counter, or with a capture taken at another point." },
	{ "datagram-loss", RSCOPE_WARNING, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL, datagram_loss_onset,
	  explain_datagram_loss,
	  "Look for discards on the sender's qdisc and on the switch ports before this point. Drops in the receiver's socket come after it: see UdpRcvbufErrors in nstat." },
	{ "framing-lost", RSCOPE_INFO, RSCOPE_ALL_IN_ONE, RSCOPE_WHOLE_LIFE, framing_onset,
	  explain_framing,
	  "Capture whole frames (tcpdump -s 0), from before the connection is made. With --iwarp-port, check that the port does carry iWARP." },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(rscope_path_rules) - 1 <= RSCOPE_RULES_IN_A_SET, "too many rules");
