// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How little could be judged, so that silence is not taken for health. */
#include <errno.h>

#include "findings/registry.h"
#include "model/metrics.h"

#define NAMED_KINDS 6

static void say_kind(struct rscope_finding *finding, const struct rscope_unknown *kind)
{
	switch (kind->numbering) {
	case RSCOPE_ETHERTYPE:
		rscope_say(finding, "EtherType 0x%04x", kind->number);
		break;
	case RSCOPE_GRE_TYPE:
		rscope_say(finding, "GRE type 0x%04x", kind->number);
		break;
	case RSCOPE_IP_PROTOCOL:
		rscope_say(finding, "IP protocol %u", kind->number);
		break;
	case RSCOPE_UDP_PORT:
		rscope_say(finding, "UDP port %u", kind->number);
		break;
	case RSCOPE_BTH_OPCODE:
		rscope_say(finding, "opcode 0x%02x", kind->number);
		break;
	default:
		rscope_say(finding, "headers that the capture cut");
		break;
	}
	rscope_say(finding, " (%s)", PLURAL(kind->frames, "frame"));
}

static void say_kinds(struct rscope_finding *finding, const struct rscope_survey *survey,
		      bool opcodes)
{
	size_t count = 0;

	for (size_t i = 0; i < RSCOPE_SURVEYED_KINDS && survey->kinds[i].frames; i++) {
		if ((survey->kinds[i].numbering == RSCOPE_BTH_OPCODE) != opcodes ||
		    count++ >= NAMED_KINDS)
			continue;
		rscope_say(finding, count == 1 ? " The capture has " : ", ");
		say_kind(finding, &survey->kinds[i]);
	}
	if (count)
		rscope_say(finding, count > NAMED_KINDS ? ", and others." : ".");
}

static void explain_unknown_frames(struct rscope_finding *finding,
				   const struct rscope_survey *survey)
{
	rscope_cite(finding, "unknown_frames", survey->unknown_frames);
	rscope_cite(finding, "frames", survey->frames);
	rscope_say(finding,
		   "%" PRIu64 " of %s could not be opened, so any RDMA inside them went unseen.",
		   survey->unknown_frames, PLURAL(survey->frames, "frame"));
	say_kinds(finding, survey, false);
}

static void say_count(struct rscope_finding *finding, const char *name, uint64_t count,
		      const char *what)
{
	if (!count)
		return;
	rscope_cite(finding, name, count);
	rscope_say(finding, " %s %s.", PLURAL(count, "packet"), what);
}

static bool is_vendors(const struct rscope_flow *flow)
{
	return flow->origin.transport == RSCOPE_VENDOR;
}

static void explain_unfollowed(struct rscope_finding *finding,
			       const struct rscope_snapshot *snapshot, uint64_t vendors)
{
	const __u64 *counts = snapshot->totals.counts;

	rscope_say(finding,
		   "%sMost of the %s could not be followed, so their loss and RTT are not known.",
		   *finding->evidence ? " " : "", PLURAL(counts[RSCOPE_FRAMES], "RDMA packet"));
	say_count(finding, rscope_metrics[RSCOPE_TRUNCATED].name, counts[RSCOPE_TRUNCATED],
		  "ended before the headers that tracking needs");
	say_count(finding, rscope_metrics[RSCOPE_MALFORMED].name, counts[RSCOPE_MALFORMED],
		  "had headers that contradict each other");
	say_count(finding, "vendor_packets", vendors,
		  "had an opcode of no standard transport, as Mellanox's DC has");
	say_kinds(finding, &snapshot->survey, true);
	for (size_t i = 0; i < snapshot->flows.count && vendors; i++)
		if (is_vendors(snapshot->flows.items[i]))
			rscope_name_flow(finding, snapshot->flows.items[i]);
}

static uint64_t count_vendors_packets(const struct rscope_snapshot *snapshot)
{
	uint64_t packets = 0;

	/* They count as this operation, so most snapshots need no pass over their flows. */
	if (!snapshot->totals.operations[RSCOPE_OP_OTHER].packets)
		return 0;
	for (size_t i = 0; i < snapshot->flows.count; i++)
		if (is_vendors(snapshot->flows.items[i]))
			packets += rscope_flow_count(snapshot->flows.items[i], RSCOPE_FRAMES);
	return packets;
}

static int find_partly_understood(struct rscope_snapshot *snapshot,
				  const struct rscope_finding_kind *kind)
{
	const __u64 *counts = snapshot->totals.counts;
	uint64_t vendors = count_vendors_packets(snapshot);
	/* Anyone can send a live host a stray datagram to RoCE's port. */
	uint64_t broken = snapshot->live ? 0 : counts[RSCOPE_TRUNCATED] + counts[RSCOPE_MALFORMED];
	bool unfollowed = vendors + broken > counts[RSCOPE_FRAMES] / 2;
	bool unknown = rscope_is_mostly_unknown(&snapshot->survey);
	struct rscope_finding *finding;

	if (!unknown && !unfollowed)
		return 0;
	finding = rscope_add_finding(snapshot, kind);
	if (!finding)
		return -ENOMEM;
	if (!unknown && vendors > broken)
		rscope_advise(
			finding,
			"Judge this traffic by the NICs' counters ('rdmascope top' on its hosts), or have the application use RC for a test (UCX_TLS=rc).");
	else if (!unknown)
		rscope_advise(
			finding,
			"Capture more of each frame (tcpdump -s 512), and check that the mirror does not cut or rewrite them.");
	finding->began_ns = unknown ? snapshot->start_ns : snapshot->totals.first_ns;
	if (unknown)
		explain_unknown_frames(finding, &snapshot->survey);
	if (unfollowed)
		explain_unfollowed(finding, snapshot, vendors);
	return 0;
}

static int find_samples(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	const __u64 *counts = snapshot->totals.counts;
	uint64_t samples = counts[RSCOPE_SAMPLED], rate;
	struct rscope_finding *finding;

	if (!samples)
		return 0;
	finding = rscope_add_finding(snapshot, kind);
	if (!finding)
		return -ENOMEM;
	if (samples <= counts[RSCOPE_FRAMES] / 2)
		finding->severity = RSCOPE_INFO;
	finding->began_ns = snapshot->totals.first_ns;
	rate = (counts[RSCOPE_ESTIMATED] + samples / 2) / samples;
	rscope_cite(finding, rscope_metrics[RSCOPE_SAMPLED].name, samples);
	rscope_cite(finding, rscope_metrics[RSCOPE_ESTIMATED].name, counts[RSCOPE_ESTIMATED]);
	rscope_cite(finding, "sampling_rate", rate);
	rscope_say(
		finding,
		"%" PRIu64 " of %s came from sFlow, sampled at 1 in %" PRIu64
		" on average, and stand for about %s. Loss cannot be seen in samples, nor can resends or RTT, and most NAKs are missed.",
		samples, PLURAL(counts[RSCOPE_FRAMES], "packet"), rate,
		rscope_quantity_text((double)counts[RSCOPE_ESTIMATED]).s);
	return 0;
}

static int find_full_table(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	uint64_t untracked = snapshot->totals.counts[RSCOPE_UNTRACKED];
	struct rscope_finding *finding;

	if (!untracked)
		return 0;
	finding = rscope_add_finding(snapshot, kind);
	if (!finding)
		return -ENOMEM;
	finding->began_ns = snapshot->totals.began_ns[RSCOPE_SIGN_TABLE_FULL];
	rscope_cite(finding, rscope_metrics[RSCOPE_UNTRACKED].name, untracked);
	rscope_cite(finding, "max_flows", snapshot->max_flows);
	rscope_say(
		finding,
		"The flow table was full at --max-flows %u, and %s went untracked: in the totals, but with no gaps, resends or RTT.",
		snapshot->max_flows, PLURAL(untracked, "packet"));
	return 0;
}

static uint64_t capture_loss_onset(const struct rscope_flow *flow,
				   const struct rscope_context *context)
{
	return rscope_onset_if(flow, rscope_flow_count(flow, RSCOPE_CAPTURE_MISSED),
			       RSCOPE_SIGN_GAP);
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

static uint64_t framing_onset(const struct rscope_flow *flow, const struct rscope_context *context)
{
	if (flow->origin.protocol == RSCOPE_DATAGRAM_IWARP)
		return rscope_onset_if(flow, rscope_flow_count(flow, RSCOPE_FRAMING_LOST),
				       RSCOPE_SIGN_GAP);
	return rscope_onset_if(flow, flow->iwarp && !flow->iwarp->framed, RSCOPE_SIGN_GAP);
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

static bool has_unknown_counters(const struct rscope_judged_port *judged)
{
	return COUNT(UNKNOWN);
}

static void explain_unknown(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	rscope_say(finding, "Counters whose meaning rdmascope does not know have risen");
	rscope_name_counters(judged, finding, RSCOPE_PORT_UNKNOWN);
	rscope_say(finding, ". They may mean harm, or nothing.");
}

static bool cannot_be_judged(const struct rscope_judged_port *judged)
{
	return rscope_port_is_active(judged->port) && !judged->port->watched &&
	       (!rscope_port_has_counters(judged->port) ||
		!rscope_driver_is_known(judged->port->driver));
}

static void explain_blindness(const struct rscope_judged_port *judged,
			      struct rscope_finding *finding)
{
	if (rscope_port_has_counters(judged->port))
		rscope_say(finding, "rdmascope does not know the counters of the driver '%s'",
			   judged->port->driver);
	else
		rscope_say(finding, "The port has no counter that can be read");
	rscope_say(finding, ", and sees none of its packets. Its jobs may be failing unnoticed.");
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "partly-understood",
		.severity = RSCOPE_WARNING,
		.find = find_partly_understood,
		.advice = { "If that is a tunnel or a tap's header, capture inside it, or strip it with 'editcap -C'. If frames are cut, capture more of each (tcpdump -s 512). If it is other traffic, leave it out with a capture filter." },
	},
	{
		.id = "sampled",
		.severity = RSCOPE_WARNING,
		.find = find_samples,
		.advice = { "Use these counts to see who talks to whom, and how much. To judge the network's health, mirror the port or read the NICs' counters. A capture of sFlow needs whole datagrams (tcpdump -s 0)." },
	},
	{
		.id = "table-full",
		.severity = RSCOPE_WARNING,
		.find = find_full_table,
		.advice = { "Raise --max-flows, or when live, lower --idle-timeout." },
	},
	{
		.id = "capture-loss",
		.severity = RSCOPE_WARNING,
		.flows = { capture_loss_onset, explain_capture_loss,
			   RSCOPE_ALL_IN_ONE, RSCOPE_BY_SPELL },
		.advice = {
			[RSCOPE_ON_ROCE] = "Counts are too low by that much. Capture less of each frame (tcpdump -s 256) with a larger buffer (-B), mirror fewer ports, or watch every link of a bond or ECMP group.",
			[RSCOPE_ON_INFINIBAND] = "Counts are too low by that much. ibdump drops packets in bursts: have it capture to memory (--mem-mode), or capture a lighter load.",
		},
	},
	{
		.id = "framing-lost",
		.severity = RSCOPE_INFO,
		.flows = { framing_onset, explain_framing, RSCOPE_ALL_IN_ONE, RSCOPE_WHOLE_LIFE },
		.advice = { "Capture whole frames (tcpdump -s 0), from before the connection is made. With --iwarp-port, check that the port does carry iWARP." },
	},
	{
		.id = "unknown-counter",
		.severity = RSCOPE_INFO,
		.ports = { has_unknown_counters, explain_unknown },
		.advice = { "Look the names up in the driver's documentation. 'rdma statistic show' has their values." },
	},
	{
		.id = "port-not-judged",
		.severity = RSCOPE_INFO,
		.ports = { cannot_be_judged, explain_blindness, RSCOPE_IS_A_STATE },
		.advice = { "In a container, the kernel hides a port's counters: use the host's network namespace, or give the host's sysfs with --sysfs. Otherwise get the packets, from hooks as root on a software device, or from a mirror." },
	},
};

const struct rscope_finding_kinds rscope_coverage_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
