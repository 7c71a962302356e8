// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Queues build up, and ECN or PFC slows the senders. */
#include <errno.h>

#include "findings/registry.h"

#define CONGESTION_SHARE 0.01
#define CONGESTION_LEAST 10
#define PAUSE_SHARE 0.05
#define PAUSE_FRAMES_A_SECOND 1000 /* where the NIC does not say for how long */
#define MICROSECONDS 1e6

/* Every busy port waits for credits. A tick for each word sent is waiting nearly all of the time.
 */
#define WAITS_A_BYTE 0.25
#define LEAST_WAITS 1000000

static uint64_t congestion_onset(const struct rscope_flow *flow,
				 const struct rscope_context *context)
{
	uint64_t signs = rscope_congestion_signs(&flow->tally);
	bool overall = signs && signs * 100 >= rscope_distinct_packets(&flow->tally) *
						       RSCOPE_CONGESTED_PERCENT;

	return rscope_onset_if(flow, overall || flow->is_congested_now, RSCOPE_SIGN_CONGESTION);
}

static void explain_congestion(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t marks = rscope_cite_count(finding, cases, RSCOPE_ECN_MARKED);
	uint64_t cnps = rscope_cite_count(finding, cases, RSCOPE_CNPS);
	uint64_t packets = rscope_distinct_packets(&cases->sum);

	rscope_cite(finding, "packets", packets);
	rscope_say(finding, "Of %s, %" PRIu64 " had a CE mark (%.3g%%), and %" PRIu64 " %s.",
		   PLURAL(packets, "packet"), marks, rscope_percent(marks, packets), cnps,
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

static struct rscope_qp_spell unprotected_spell(const struct rscope_judged_qp *judged)
{
	const struct rscope_local_qp *qp = judged->qp;
	const struct rscope_port *port = rscope_qp_crosses_ip(qp) ? rscope_port_of(judged) : NULL;
	uint64_t dscps = port ? port->protected_dscps : 0;

	if (!dscps || dscps >> rscope_qp_dscp(qp) & 1)
		return (struct rscope_qp_spell){ 0 };
	return (struct rscope_qp_spell){ .began_ns = qp->times.rtr_ns ?: judged->snapshot->start_ns,
					 .active_ns = qp->gone_ns ?: judged->snapshot->now_ns };
}

static void explain_unprotected(struct rscope_finding *finding,
				const struct rscope_judged_qp *first)
{
	uint64_t dscps = rscope_port_of(first)->protected_dscps;
	unsigned int example =
		dscps >> RSCOPE_USUAL_DSCP & 1 ? RSCOPE_USUAL_DSCP : __builtin_ctzll(dscps);

	rscope_cite(finding, "traffic_class", first->qp->path.traffic_class);
	rscope_say(
		finding,
		"%s has traffic class %u, which is DSCP %u. On this port that leads to a priority without PFC, so its packets are dropped under load. Traffic class %u, DSCP %u, is protected.",
		rscope_qp_text(first->qp).s, first->qp->path.traffic_class,
		rscope_qp_dscp(first->qp), example << RSCOPE_DSCP_SHIFT, example);
}

static bool is_starved(const struct rscope_judged_port *judged)
{
	return judged->port->fabric == RSCOPE_ON_INFINIBAND && COUNT(CREDIT_WAITS) >= LEAST_WAITS &&
	       rscope_port_counts(judged->port, RSCOPE_PORT_TX_BYTES) &&
	       rscope_port_has_share(judged, COUNT(CREDIT_WAITS), RSCOPE_PORT_TX_BYTES,
				     WAITS_A_BYTE);
}

static bool is_congested(const struct rscope_judged_port *judged)
{
	uint64_t arriving = rscope_max(COUNT(ECN_MARKED), COUNT(CNPS_SENT));

	return (arriving >= CONGESTION_LEAST && OF_RECEIVED(arriving, CONGESTION_SHARE)) ||
	       (COUNT(CNPS_HANDLED) >= CONGESTION_LEAST &&
		OF_SENT(COUNT(CNPS_HANDLED), CONGESTION_SHARE)) ||
	       is_starved(judged);
}

static void explain_port_congestion(const struct rscope_judged_port *judged,
				    struct rscope_finding *finding)
{
	TELL(ECN_MARKED, NULL, "The port received", "packet",
	     " marked CE: a queue on the way here");
	TELL(CNPS_SENT, NULL, "The port sent", "CNP", "");
	TELL(CNPS_HANDLED, NULL, "The port slowed down for", "CNP", ": a queue on the way out");
	if (judged->port->fabric == RSCOPE_ON_INFINIBAND)
		TELL(CREDIT_WAITS, "credit_waits", "The port had data and no credit for", "tick",
		     ", far longer than it spent sending");
	rscope_tell_packets(judged, finding);
}

static bool counts_time(const struct rscope_judged_port *judged, int priority, int way)
{
	return judged->port->pause[priority][way].microseconds.state != RSCOPE_ABSENT;
}

static bool is_class_paused(const struct rscope_judged_port *judged, int priority, int way)
{
	return judged->gains->pause[priority][way].peak >= (counts_time(judged, priority, way)
								    ? PAUSE_SHARE * MICROSECONDS
								    : PAUSE_FRAMES_A_SECOND);
}

static bool is_paused(const struct rscope_judged_port *judged)
{
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++)
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++)
			if (is_class_paused(judged, priority, way))
				return true;
	return false;
}

static void tell_pause(const struct rscope_judged_port *judged, struct rscope_finding *finding,
		       int priority, enum rscope_pause_way way)
{
	double peak = judged->gains->pause[priority][way].peak;

	rscope_say(finding, "%s%s ", *finding->evidence ? " " : "",
		   way == RSCOPE_PAUSE_SENT ? "This host stopped the switch from sending"
					    : "The switch stopped this host from sending");
	if (priority == RSCOPE_LINK_PAUSE)
		rscope_say(finding, "anything");
	else
		rscope_say(finding, "priority %d", priority);
	if (counts_time(judged, priority, way))
		rscope_say(finding, " for up to %.0f%% of the time.", 100 * peak / MICROSECONDS);
	else
		rscope_say(finding,
			   " up to %.0f times a second; the NIC does not say for how long.", peak);
}

static void explain_pause(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	static const char *const figures[RSCOPE_PAUSE_WAYS][2] = {
		[RSCOPE_PAUSE_RECEIVED] = { "received_frames", "received_us" },
		[RSCOPE_PAUSE_SENT] = { "sent_frames", "sent_us" },
	};

	for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
		uint64_t frames = 0, microseconds = 0;

		for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
			if (!is_class_paused(judged, priority, way))
				continue;
			frames += judged->gains->pause[priority][way].frames;
			microseconds += judged->gains->pause[priority][way].microseconds;
			tell_pause(judged, finding, priority, way);
		}
		if (frames)
			rscope_cite(finding, figures[way][0], frames);
		if (microseconds)
			rscope_cite(finding, figures[way][1], microseconds);
	}
}

static int find_pause_storms(struct rscope_snapshot *snapshot,
			     const struct rscope_finding_kind *kind)
{
	for (size_t i = 0; i < snapshot->pauses.count; i++) {
		const struct rscope_pause *pause = &snapshot->pauses.items[i];
		const struct rscope_pause_class *counts = &pause->counts;
		struct rscope_finding *finding;

		if (!counts->storm_ns)
			continue;
		finding = rscope_add_finding(snapshot, kind);
		if (!finding)
			return -ENOMEM;
		finding->began_ns = counts->storm_ns;
		finding->src = rscope_mac_text(pause->sender);
		rscope_cite(finding, "frames", counts->storm_stops);
		rscope_cite(finding, "duration_ns", counts->storm_end_ns - counts->storm_ns);
		rscope_say(finding, "%s sent %s in a row over %s, stopping ", finding->src.s,
			   PLURAL(counts->storm_stops, "pause frame"),
			   rscope_duration_text(counts->storm_end_ns - counts->storm_ns).s);
		if (pause->priority == RSCOPE_LINK_PAUSE) {
			rscope_say(finding, "the whole link.");
		} else {
			rscope_cite(finding, "priority", pause->priority);
			rscope_say(finding, "priority %u.", pause->priority);
		}
	}
	return 0;
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "congestion",
		.severity = RSCOPE_WARNING,
		.flows = { congestion_onset, explain_congestion, RSCOPE_BY_HOSTS, RSCOPE_BY_SPELL },
		.ports = { is_congested, explain_port_congestion, RSCOPE_PACKETS_SAY_MORE },
		.advice = {
			[RSCOPE_ON_ROCE] = "Find the switch port whose ECN counter rises. If many senders share one receiver, spread or limit them; otherwise look for uneven ECMP, or a marking threshold that is too low.",
			[RSCOPE_ON_INFINIBAND] = "On InfiniBand the marks are FECN bits, and a BECN counts as a CNP. Find the switch port whose PortXmitWait rises ('perfquery'). If many senders share one receiver, spread or limit them; otherwise look for uneven routes.",
		},
		.port_advice = {
			[RSCOPE_ON_INFINIBAND] = "The next switch is not draining. Follow PortXmitWait downstream with 'ibqueryerrors' to the receiver that is slow or shared by many, or to a link that trained narrow.",
			[RSCOPE_ON_CLOUD] = "If many senders share one receiver, spread or limit them. Otherwise keep the instances in one placement group or zone.",
		},
	},
	{
		.id = "dscp-mismatch",
		.severity = RSCOPE_WARNING,
		.flows = { dscp_onset, explain_dscp,
			   RSCOPE_BY_HOSTS_EITHER_WAY, RSCOPE_WHOLE_LIFE },
		.qps = { unprotected_spell, explain_unprotected },
		.advice = { "Set the traffic class that PFC protects, at both ends (the application's setting, or cma_roce_tos), and check that no switch rewrites DSCP." },
	},
	{
		.id = "pause",
		.severity = RSCOPE_WARNING,
		.ports = { is_paused, explain_pause },
		.advice = { "If this host sends the pause, it is not draining: look at its PCIe link and memory bandwidth. If it receives it, follow the pause through the switch to the port that is congested." },
	},
	{
		.id = "pfc-storm",
		.severity = RSCOPE_WARNING,
		.find = find_pause_storms,
		.advice = { "The sender of these frames is not draining. If it is a host, look at its PCIe link and its NIC's firmware; if a switch, follow the pause to the next hop. Turn on the PFC watchdog." },
	},
};

const struct rscope_finding_kinds rscope_congestion_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
