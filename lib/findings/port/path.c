// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings from a port's counters that slow its traffic down. */
#include <stdio.h>
#include <string.h>

#include "findings/port/rules.h"
#include "findings/port/suspects.h"

#define LOSS_SHARE 1e-6
#define RNR_SHARE 1e-6
#define CONGESTION_SHARE 0.01
#define CONGESTION_LEAST 10
#define PAUSE_SHARE 0.05
#define PAUSE_FRAMES_A_SECOND 1000 /* where the NIC does not say for how long */
#define MICROSECONDS 1e6

/* Every busy port waits for credits. A tick for each word sent is waiting nearly all of the time.
 */
#define WAITS_A_BYTE 0.25
#define LEAST_WAITS 1000000

#define COUNT(sign) judged->counts[RSCOPE_PORT_##sign]
#define TELL(sign, ...) rscope_tell_sign(judged, finding, RSCOPE_PORT_##sign, __VA_ARGS__)
#define OF_SENT(count, share) rscope_port_has_share(judged, count, RSCOPE_PORT_TX_PACKETS, share)
#define OF_RECEIVED(count, share) \
	rscope_port_has_share(judged, count, RSCOPE_PORT_RX_PACKETS, share)

/* Where QPs cannot be listed, a sniffer cannot be ruled out. */
static bool may_have_sniffer(const struct rscope_judged_port *judged)
{
	return !strcmp(judged->port->driver, "mlx5") && *judged->snapshot->host.owners_missing;
}

/* What follows a packet that was refused, or was corrupt, is out of sequence too. */
static uint64_t lost_requests(const struct rscope_judged_port *judged)
{
	uint64_t gaps = rscope_elapsed(COUNT(BAD_ICRCS), COUNT(OUT_OF_SEQUENCE));

	/* A sniffer drops far more than there are gaps. */
	if (may_have_sniffer(judged) && COUNT(OUT_OF_BUFFER) > 2 * gaps)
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

static void explain_loss(const struct rscope_judged_port *judged, struct rscope_finding *finding)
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

static bool has_bad_peers(const struct rscope_judged_port *judged)
{
	return COUNT(UNRESPONSIVE_PEERS) || COUNT(IMPAIRED_PEERS);
}

static void explain_peers(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(UNRESPONSIVE_PEERS, "unresponsive", "A peer stopped answering", "time", "");
	TELL(IMPAIRED_PEERS, "impaired", "A connection was slowed down as impaired", "time", "");
}

static bool is_not_ready(const struct rscope_judged_port *judged)
{
	return OF_SENT(COUNT(RNR_NAKS), RNR_SHARE) || OF_RECEIVED(COUNT(OUT_OF_BUFFER), RNR_SHARE);
}

static void explain_rnr(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(OUT_OF_BUFFER, NULL, "The port had no receive posted for", "packet",
	     may_have_sniffer(judged) ? ": the slow receiver is on this host, and may be a sniffer"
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

static void explain_congestion(const struct rscope_judged_port *judged,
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

#define SWITCH_DROPS "Look for discards and CRC errors on the switch ports in that direction"

const struct rscope_port_rule rscope_port_path_rules[] = {
	{ "packet-loss",
	  RSCOPE_WARNING,
	  RSCOPE_PACKETS_SAY_MORE,
	  has_loss,
	  explain_loss,
	  { [RSCOPE_ON_ROCE] = SWITCH_DROPS
	    ", and check with 'rdmascope doctor' that the traffic's DSCP maps to a priority with PFC.",
	    [RSCOPE_ON_IWARP] = SWITCH_DROPS ".",
	    [RSCOPE_ON_INFINIBAND] =
		    "InfiniBand loses packets only to bad links, and to switches that give up on a stalled port. Find the link with 'ibqueryerrors' or 'ibdiagnet'.",
	    [RSCOPE_ON_CLOUD] =
		    "The provider's network dropped them. Keep the instances in one placement group or zone, spread a load that converges on one, and if it goes on, report it with these times." } },
	{ "packet-discards",
	  RSCOPE_WARNING,
	  0,
	  has_discards,
	  explain_discards,
	  { [RSCOPE_ON_ROCE] =
		    "This host's own port dropped them. Check that the MTU and VLAN agree with the peers' and that there is a route, and look at 'ethtool -S' and the kernel's log.",
	    [RSCOPE_ON_INFINIBAND] =
		    "A port discards what has waited too long for credits, or is too large for its neighbour. Look for a stalled port downstream with 'ibqueryerrors', and compare the MTUs and partitions.",
	    [RSCOPE_ON_CLOUD] =
		    "The device dropped them. Check that the receiving application keeps up and that its QPs still exist, and look at the kernel's log." } },
	{ "rate-limited",
	  RSCOPE_WARNING,
	  0,
	  is_over_limit,
	  explain_limit,
	  { "The traffic is over what this type of instance may send or receive. Pace the application, or use a larger instance." } },
	{ "unresponsive-peer",
	  RSCOPE_WARNING,
	  0,
	  has_bad_peers,
	  explain_peers,
	  { "A peer's process has ended or hangs, or its instance is unhealthy. Look for the rank that stopped first, and check that instance's status." } },
	{ "receiver-not-ready",
	  RSCOPE_WARNING,
	  RSCOPE_PACKETS_SAY_MORE,
	  is_not_ready,
	  explain_rnr,
	  { rscope_rnr_advice } },
	{ "sniffer-drops",
	  RSCOPE_INFO,
	  0,
	  has_sniffer_drops,
	  explain_sniffer,
	  { "The capture lacks up to that many packets. Capture less of each frame, write it to a faster disk, or use a switch's mirror." } },
	{ "congestion",
	  RSCOPE_WARNING,
	  RSCOPE_PACKETS_SAY_MORE,
	  is_congested,
	  explain_congestion,
	  { [RSCOPE_ON_ROCE] = rscope_congestion_advice,
	    [RSCOPE_ON_INFINIBAND] =
		    "The next switch is not draining. Follow PortXmitWait downstream with 'ibqueryerrors' to the receiver that is slow or shared by many, or to a link that trained narrow.",
	    [RSCOPE_ON_CLOUD] =
		    "If many senders share one receiver, spread or limit them. Otherwise keep the instances in one placement group or zone." } },
	{ "pause",
	  RSCOPE_WARNING,
	  0,
	  is_paused,
	  explain_pause,
	  { "If this host sends the pause, it is not draining: look at its PCIe link and memory bandwidth. If it receives it, follow the pause through the switch to the port that is congested." } },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(rscope_port_path_rules) - 1 <= RSCOPE_RULES_IN_A_SET,
	       "too many rules");
