// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The peer does not answer, which is what is behind "retry exceeded". */
#include <string.h>

#include "findings/registry.h"
#include "findings/traffic/segments.h"

/* A round trip between continents. While more packets may come, an answer gets this long. */
#define FIRST_ANSWER_NS (300 * RSCOPE_MS)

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
	if (rscope_say_segments(finding, cases))
		rscope_say(finding, " An MTU between those points is probably too small.");
	else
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

uint64_t rscope_silence_onset(const struct rscope_flow *flow, const struct rscope_context *context)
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
	rscope_advise_otherwise(
		finding,
		"Find what these hosts share: a leaf switch, its uplinks, a rack's power, or a job that was killed on all of them. For one host, check its link and its route. The hosts that only wait for them are not at fault.");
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

static void explain_unanswered_probes(struct rscope_finding *finding,
				      const struct rscope_cases *cases)
{
	rscope_say(
		finding,
		"A datagram-iWARP endpoint says that its peer has stopped answering, and has asked %s more. It gives up after two minutes, unless FI_DIWARP_TIMEOUT is set.",
		PLURAL(cases->most_rounds, "time"));
	rscope_advise_otherwise(
		finding,
		"Check that the peer's process is running and not stopped, that no firewall drops UDP between the hosts, and that FI_DIWARP_IFACE names a network that both are on.");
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
	if (cases->first->origin.protocol == RSCOPE_DATAGRAM_IWARP) {
		explain_unanswered_probes(finding, cases);
		return;
	}
	finding->place = RSCOPE_RESPONDERS_SIDE;
	rscope_say(finding, "The same request was resent %s%s, and ",
		   finding->flow_count > 1 ? "up to " : "", PLURAL(cases->most_rounds, "time"));
	if (responses || cases->first->iwarp)
		rscope_say(finding, "nothing came back, though the responder had answered before.");
	else
		rscope_say(finding, "nothing ever came back, not even a NAK.");
	if (!rscope_say_segments(finding, cases))
		rscope_say(finding,
			   " The fault is between here and the responder, or in the responder.");
	if (!cases->first->iwarp)
		rscope_say(finding, " This ends in \"retry exceeded\".");
	if (!responses && cases->first->largest_bytes >= RSCOPE_LARGE_BYTES)
		rscope_say(finding,
			   " The packets carry up to %u bytes, so a small MTU could also do this.",
			   cases->first->largest_bytes);
}

bool rscope_is_cut_off(const struct rscope_flow *flow, const struct rscope_context *context)
{
	return large_packets_onset(flow, context) || rscope_silence_onset(flow, context);
}

static bool is_unanswered_dreq(const struct rscope_failed_setup *setup)
{
	return rscope_setup_outcome(setup) == RSCOPE_SETUP_DREQ_UNANSWERED;
}

static void explain_dreqs(struct rscope_finding *finding, const struct rscope_setup_cases *setups)
{
	rscope_say(finding, "%s to end %s got no answer.", PLURAL(setups->requests, "CM DREQ"),
		   PLURAL(setups->count, "connection"));
}

static bool retries_ran_out(const struct rscope_judged_port *judged)
{
	return COUNT(RETRIES_EXCEEDED) || COUNT(FAILED_AFTER_TIMEOUTS);
}

static void explain_retries(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(RETRIES_EXCEEDED, NULL, "A QP used up its retries", "time", "");
	TELL(FAILED_AFTER_TIMEOUTS, "failed_after_timeouts", "After a run of timeouts,", "send",
	     " failed, with no flush and no NAK to explain it. This driver does not count \"retry exceeded\", but that is how it looks");
}

static bool is_unanswered(const struct rscope_judged_port *judged)
{
	return (COUNT(UNANSWERED_PACKETS) || COUNT(UNANSWERED_RESENDS)) && !retries_ran_out(judged);
}

static void explain_port_silence(const struct rscope_judged_port *judged,
				 struct rscope_finding *finding)
{
	TELL(UNANSWERED_PACKETS, "unanswered_packets", "The port sent", "packet",
	     ", and next to nothing came back");
	TELL(UNANSWERED_RESENDS, "resends", "It timed out or resent", "time", "");
	rscope_say(
		finding,
		" A job on it is stalled, and ends in \"retry exceeded\" unless it retries for ever.");
}

static bool has_bad_peers(const struct rscope_judged_port *judged)
{
	return COUNT(UNRESPONSIVE_PEERS) || COUNT(IMPAIRED_PEERS);
}

static void explain_peers(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(UNRESPONSIVE_PEERS, "unresponsive", "A peer stopped answering", "time", "");
	TELL(IMPAIRED_PEERS, "impaired", "A connection was slowed down as impaired", "time", "");
}

#define DEAD_PEER "The peer is down, its QP is gone, or the path drops everything. Check the peer, "
#define DEAD_PEER_ADVICE                                                                                               \
	{                                                                                                              \
		[RSCOPE_ON_ROCE] = DEAD_PEER                                                                           \
			"then run 'rdmascope doctor --peer ADDR' at both ends for the route, the GID and the MTU.",    \
		[RSCOPE_ON_INFINIBAND] = DEAD_PEER                                                                     \
			"its port with 'ibstat', the path with 'ibtracert', and that both ends are in one partition.", \
		[RSCOPE_ON_CLOUD] = DEAD_PEER                                                                          \
			"and that the security group lets all traffic pass between the two instances.",                \
	}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "no-response",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.probes = &rscope_probed_silence,
		.flows = { rscope_silence_onset, explain_silence,
			   RSCOPE_BY_OUTAGE, RSCOPE_WHOLE_LIFE },
		.setups = { is_unanswered_dreq, explain_dreqs, RSCOPE_BY_RESPONDER },
		.ports = { is_unanswered, explain_port_silence, RSCOPE_PACKETS_SAY_MORE | RSCOPE_STALLS_QPS },
		.advice = {
			[RSCOPE_ON_ROCE] = "Check that the responder is up and its process still has the QP ('rdma resource show qp'), that 'ping' from the source address reaches it, that both ends use the same kind of GID, and that no ACL drops the traffic (UDP 4791 for RoCEv2). If only one direction is captured, the answers may just be out of sight.",
			[RSCOPE_ON_INFINIBAND] = RSCOPE_CHECK_THE_IB_PEER " If several hosts are cut off, find the switch that they share ('iblinkinfo'). If only one direction is captured, the answers may just be out of sight.",
		},
		.setup_advice = "A host answers a DREQ even after its process has gone. Check that the peer is up with its RDMA driver loaded, and that 'ping' reaches it.",
		.port_advice = DEAD_PEER_ADVICE,
	},
	{
		.id = "retries-exceeded",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.ports = { retries_ran_out, explain_retries, RSCOPE_ENDS_QPS },
		.qps = RSCOPE_QP_DEATHS,
		.advice = DEAD_PEER_ADVICE,
	},
	{
		.id = "large-packets-lost",
		.severity = RSCOPE_ERROR,
		.suspects_path = true,
		.probes = &rscope_probed_size,
		.flows = { large_packets_onset, explain_large_packets,
			   RSCOPE_BY_RESPONDER, RSCOPE_WHOLE_LIFE },
		.advice = {
			[RSCOPE_ON_ROCE] = "Find the hop with 'ping -M do -s SIZE' and raise its MTU to at least the RDMA MTU plus 100 bytes, or lower the MTU at both ends.",
			[RSCOPE_ON_INFINIBAND] = "Compare the QP's path MTU with NeighborMTU on each port of the path ('ibtracert', 'smpquery portinfo'), and lower it at both ends.",
		},
	},
	{
		.id = "unresponsive-peer",
		.severity = RSCOPE_WARNING,
		.ports = { has_bad_peers, explain_peers },
		.advice = { "A peer's process has ended or hangs, or its instance is unhealthy. Look for the rank that stopped first, and check that instance's status." },
	},
};

const struct rscope_finding_kinds rscope_silence_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
