// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that say how little could be judged, so that silence is not taken for health. */
#include <errno.h>

#include "findings/rules.h"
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

static int find_partly_understood(struct rscope_snapshot *snapshot)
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
	finding = rscope_add_finding(
		snapshot, "partly-understood", RSCOPE_WARNING,
		unknown ? "If that is a tunnel or a tap's header, capture inside it, or strip it with 'editcap -C'. If frames are cut, capture more of each (tcpdump -s 512). If it is other traffic, leave it out with a capture filter."
		: vendors > broken
			? "Judge this traffic by the NICs' counters ('rdmascope watch' on its hosts), or have the application use RC for a test (UCX_TLS=rc)."
			: "Capture more of each frame (tcpdump -s 512), and check that the mirror does not cut or rewrite them.");
	if (!finding)
		return -ENOMEM;
	finding->began_ns = unknown ? snapshot->start_ns : snapshot->totals.first_ns;
	if (unknown)
		explain_unknown_frames(finding, &snapshot->survey);
	if (unfollowed)
		explain_unfollowed(finding, snapshot, vendors);
	return 0;
}

static int find_samples(struct rscope_snapshot *snapshot)
{
	const __u64 *counts = snapshot->totals.counts;
	uint64_t samples = counts[RSCOPE_SAMPLED], rate;
	struct rscope_finding *finding;

	if (!samples)
		return 0;
	finding = rscope_add_finding(
		snapshot, "sampled", RSCOPE_WARNING,
		"Use these counts to see who talks to whom, and how much. To judge the network's health, mirror the port or read the NICs' counters. A capture of sFlow needs whole datagrams (tcpdump -s 0).");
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

int rscope_apply_coverage_rules(struct rscope_snapshot *snapshot)
{
	return find_partly_understood(snapshot) ?: find_samples(snapshot);
}
