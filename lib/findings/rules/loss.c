// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Packets are lost, late or out of order. */
#include <stdio.h>

#include "findings/registry.h"
#include "findings/traffic/segments.h"

#define LOSS_SHARE 1e-6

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
	return flow->tally.began_ns[RSCOPE_SIGN_LOSS] ?: rscope_read_loss_onset(flow, context);
}

static void explain_loss(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	const __u64 *counts = cases->sum.counts;
	uint64_t before = rscope_cite_count(finding, cases, RSCOPE_LOSSES_BEFORE);
	uint64_t after = rscope_cite_count(finding, cases, RSCOPE_LOSSES_AFTER);
	uint64_t naks = 0, reads = 0;
	bool placed;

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
	placed = rscope_say_segments(finding, cases);
	rscope_say_resent(finding, cases);
	if (placed)
		return;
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
	if (!rscope_flow_count(flow, RSCOPE_TIMEOUTS) || rscope_is_cut_off(flow, context) ||
	    rscope_read_loss_onset(flow, context))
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
	if (rscope_say_segments(finding, cases)) {
		rscope_say_resent(finding, cases);
		rscope_advise(
			finding,
			"Look for discards and CRC errors on the switch ports between those two points, in that direction. A longer timeout would not help.");
		return;
	}
	if (cases->first->stuck.slowest_ns && !answered) {
		rscope_say(
			finding,
			" Answers came twice, so it resends before they can be back: one took over %s.",
			rscope_duration_text(cases->first->stuck.slowest_ns).s);
		rscope_say_resent(finding, cases);
		return;
	}
	say_what_timed_out(finding, cases, answered, timeouts - answered);
	rscope_say_resent(finding, cases);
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

static bool was_repeated(const struct rscope_failed_setup *setup)
{
	return rscope_setup_outcome(setup) == RSCOPE_SETUP_REPEATED;
}

static void explain_repeats(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	finding->lost = RSCOPE_LOST_EITHER;
	rscope_say(
		finding, "%s succeeded only after a message was sent again, which took up to %s.",
		PLURAL(setups->count, "CM exchange"), rscope_duration_text(setups->longest_ns).s);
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
	if ((!rscope_is_reliable(transport) && transport != RSCOPE_TCP &&
	     !rscope_flow_is_reliable_dgram(cases->first)) ||
	    rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED) ||
	    cases->sum.counts[RSCOPE_NAKS_SEQUENCE])
		return;
	finding->severity = RSCOPE_INFO;
	rscope_advise_otherwise(
		finding,
		"Nothing, if packets are sprayed over paths on purpose. Otherwise the mirror may have done it.");
	rscope_say(finding, " It drew no NAK and no resend, so it cost nothing.");
}

static uint64_t unreliable_gap_onset(const struct rscope_flow *flow,
				     const struct rscope_context *context)
{
	const __u64 *counts = flow->tally.counts;

	return rscope_onset_if(flow,
			       flow->origin.transport == RSCOPE_UC &&
				       counts[RSCOPE_PSN_GAPS] >
					       counts[RSCOPE_REORDERED] +
						       counts[RSCOPE_CAPTURE_REORDERED],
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

	return rscope_onset_if(
		flow,
		rscope_max(
			rscope_max(counts[RSCOPE_DATAGRAM_GAPS], counts[RSCOPE_MESSAGES_SKIPPED]),
			rscope_flow_is_reliable_dgram(flow) ? counts[RSCOPE_RETRANSMITTED] : 0) >
			counts[RSCOPE_REORDERED],
		RSCOPE_SIGN_GAP);
}

static void explain_datagram_loss(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t gaps = rscope_cite_count(finding, cases, RSCOPE_DATAGRAM_GAPS);
	uint64_t skipped = rscope_cite_count(finding, cases, RSCOPE_MESSAGES_SKIPPED);
	uint64_t seen = rscope_cite_count(finding, cases, RSCOPE_REQUESTS);

	if (cases->sum.counts[RSCOPE_RETRANSMITTED]) {
		uint64_t resent = rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);

		rscope_say(finding,
			   "Datagram-iWARP resent %" PRIu64
			   " of %s (%.3g%%), which its peer had not got.",
			   resent, PLURAL(seen, "datagram"), rscope_percent(resent, seen));
		if (gaps)
			rscope_say(finding,
				   " With %s here, some were lost between the sender and here.",
				   PLURAL(gaps, "gap"));
		else
			rscope_say(
				finding,
				" None was missing here, so they were lost further on, or in the receiver's socket.");
		return;
	}
	rscope_say(finding, "Datagram-iWARP skipped ahead %s in %s (%.3g%%), and passed over %s.",
		   PLURAL(gaps, "time"), PLURAL(seen, "datagram"), rscope_percent(gaps, seen),
		   PLURAL(skipped, "whole message"));
	rscope_say(finding, " They were lost between the sender and here%s.",
		   cases->context->snapshot->live ? "" : ", or by the capture");
}

/* What follows a packet that was refused, or was corrupt, is out of sequence too. */
static uint64_t lost_requests(const struct rscope_judged_port *judged)
{
	uint64_t gaps = rscope_elapsed(COUNT(BAD_ICRCS), COUNT(OUT_OF_SEQUENCE));

	/* A sniffer drops far more than there are gaps. */
	if (rscope_may_have_sniffer(judged) && COUNT(OUT_OF_BUFFER) > 2 * gaps)
		return gaps;
	return rscope_elapsed(COUNT(OUT_OF_BUFFER), gaps);
}

static bool has_loss(const struct rscope_judged_port *judged)
{
	bool is_cut_off = COUNT(UNANSWERED_RESENDS) || COUNT(RETRIES_EXCEEDED) ||
			  COUNT(FAILED_AFTER_TIMEOUTS);

	return OF_RECEIVED(lost_requests(judged), LOSS_SHARE) ||
	       OF_RECEIVED(COUNT(READ_GAPS), LOSS_SHARE) ||
	       OF_SENT(rscope_elapsed(COUNT(RNR_NAKS), COUNT(SEQUENCE_NAKS)), LOSS_SHARE) ||
	       rscope_port_has_share(judged, COUNT(ANSWERED_RESENDS), RSCOPE_PORT_SENT_WITH_THOSE,
				     LOSS_SHARE) ||
	       (!is_cut_off && COUNT(RX_PACKETS) && OF_SENT(COUNT(ADAPTIVE_RESENDS), LOSS_SHARE));
}

static void explain_port_loss(const struct rscope_judged_port *judged,
			      struct rscope_finding *finding)
{
	char among[96];

	TELL(OUT_OF_SEQUENCE, NULL, "The port saw", "request",
	     " out of sequence: loss on the way here");
	TELL(READ_GAPS, "read_gaps", "The port found", "gap",
	     " in READ responses: loss on the way here");
	TELL(SEQUENCE_NAKS, NULL, "The port received", "sequence NAK", ": loss on the way out");
	snprintf(among, sizeof(among), " in sending %s", PLURAL(COUNT(SENT_WITH_THOSE), "packet"));
	TELL(ANSWERED_RESENDS, "resends", "The port timed out or resent", "time",
	     COUNT(SENT_WITH_THOSE) ? among : "");
	TELL(ADAPTIVE_RESENDS, "adaptive_resends", "The NIC's adaptive timer resent", "time",
	     ", which a QP's ACK timeout does not govern");
	rscope_tell_packets(judged, finding);
}

static bool has_discards(const struct rscope_judged_port *judged)
{
	/* A link that is down discards all that it is given, and has a finding of its own. */
	return rscope_port_is_active(judged->port) && !COUNT(LINK_DOWNS) &&
	       (OF_SENT(COUNT(TX_DISCARDS) + COUNT(TX_DROPS), LOSS_SHARE) ||
		OF_RECEIVED(COUNT(RX_DISCARDS) + COUNT(PARTITION_DISCARDS), LOSS_SHARE));
}

static void explain_discards(const struct rscope_judged_port *judged,
			     struct rscope_finding *finding)
{
	TELL(TX_DISCARDS, NULL, "The port discarded", "packet", " that it was to send");
	TELL(TX_DROPS, "tx_drops", "The port could not send", "packet", "");
	TELL(RX_DISCARDS, "rx_discards", "The port discarded", "packet", " that it had received");
	TELL(PARTITION_DISCARDS, "partition_discards", "The port discarded", "packet",
	     " of a partition that it is not in");
	rscope_tell_packets(judged, finding);
}

static bool is_over_limit(const struct rscope_judged_port *judged)
{
	return OF_SENT(COUNT(LIMIT_DROPS), LOSS_SHARE) &&
	       OF_RECEIVED(COUNT(LIMIT_DROPS), LOSS_SHARE);
}

static void explain_limit(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(LIMIT_DROPS, "drops", "The device dropped", "packet", " at the instance's limit");
	rscope_tell_packets(judged, finding);
}

#define SWITCH_DROPS "Look for discards and CRC errors on the switch ports in that direction"

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "packet-loss",
		.severity = RSCOPE_WARNING,
		.suspects_path = true,
		.probes = &rscope_probed_loss,
		.flows = { loss_onset, explain_loss, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.ports = { has_loss, explain_port_loss, RSCOPE_PACKETS_SAY_MORE },
		.advice = {
			[RSCOPE_ON_ROCE] = "Look for discards and CRC errors on the switch ports along that part of the path, and check that this DSCP maps to a priority with PFC or ECN on every hop.",
			[RSCOPE_ON_INFINIBAND] = "InfiniBand does not drop for want of buffers. Find the path with 'ibtracert', and run 'ibqueryerrors': symbol and receive errors mean a bad cable, and PortXmitDiscards a link that went down or stalled.",
		},
		.port_advice = {
			[RSCOPE_ON_ROCE] = SWITCH_DROPS ", and check with 'rdmascope doctor' that the traffic's DSCP maps to a priority with PFC.",
			[RSCOPE_ON_IWARP] = SWITCH_DROPS ".",
			[RSCOPE_ON_INFINIBAND] = "InfiniBand loses packets only to bad links, and to switches that give up on a stalled port. Find the link with 'ibqueryerrors' or 'ibdiagnet'.",
			[RSCOPE_ON_CLOUD] = "The provider's network dropped them. Keep the instances in one placement group or zone, spread a load that converges on one, and if it goes on, report it with these times.",
		},
	},
	{
		.id = "timeout-retransmit",
		.severity = RSCOPE_WARNING,
		.suspects_path = true,
		.flows = { timeout_onset, explain_timeouts, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.setups = { was_repeated, explain_repeats, RSCOPE_BY_RESPONDER },
		.advice = {
			[RSCOPE_ON_ROCE] = "If the RTT comes near the QP's ACK timeout, raise the timeout or look for pause; ConnectX also resends on an adaptive timer, which that timeout does not govern. Otherwise look for discards in both directions: a lost ACK, or a message's lost last packet, brings no NAK.",
			[RSCOPE_ON_INFINIBAND] = "If the RTT comes near the QP's ACK timeout, raise the timeout or look for a rising PortXmitWait. Otherwise run 'ibqueryerrors' for errors and discards in both directions: a lost ACK, or a message's lost last packet, brings no NAK. CM messages are also repeated when the peer is too busy to answer.",
		},
		.setup_advice = "Look for discards in both directions, and for a peer whose CM is too busy to answer, as when thousands of QPs connect at once.",
	},
	{
		.id = "reordering",
		.severity = RSCOPE_WARNING,
		.flows = { reordering_onset, explain_reordering, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.advice = {
			[RSCOPE_ON_ROCE] = "Look for per-packet load balancing (adaptive routing, packet spraying, a round-robin bond) before this point, and hash by flow unless the NICs accept packets out of order.",
			[RSCOPE_ON_INFINIBAND] = "Adaptive routing does this, and it costs nothing where the adapters accept packets out of order. If it draws NAKs or resends, move the traffic to a service level without adaptive routing.",
		},
	},
	{
		.id = "unreliable-gaps",
		.severity = RSCOPE_INFO,
		.flows = { unreliable_gap_onset, explain_unreliable_gaps,
			   RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.advice = { "Compare with the receiver's out-of-sequence counter, or with a capture taken at another point." },
	},
	{
		.id = "datagram-loss",
		.severity = RSCOPE_WARNING,
		.flows = { datagram_loss_onset, explain_datagram_loss,
			   RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.advice = { "Look for discards on the sender's qdisc and on the switch ports before this point. Drops in the receiver's socket come after it: see UdpRcvbufErrors in nstat." },
	},
	{
		.id = "packet-discards",
		.severity = RSCOPE_WARNING,
		.ports = { has_discards, explain_discards },
		.advice = {
			[RSCOPE_ON_ROCE] = "This host's own port dropped them. Check that the MTU and VLAN agree with the peers' and that there is a route, and look at 'ethtool -S' and the kernel's log.",
			[RSCOPE_ON_INFINIBAND] = "A port discards what has waited too long for credits, or is too large for its neighbour. Look for a stalled port downstream with 'ibqueryerrors', and compare the MTUs and partitions.",
			[RSCOPE_ON_CLOUD] = "The device dropped them. Check that the receiving application keeps up and that its QPs still exist, and look at the kernel's log.",
		},
	},
	{
		.id = "rate-limited",
		.severity = RSCOPE_WARNING,
		.ports = { is_over_limit, explain_limit },
		.advice = { "The traffic is over what this type of instance may send or receive. Pace the application, or use a larger instance." },
	},
};

const struct rscope_finding_kinds rscope_loss_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
