// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A port's own link and addresses. */
#include "findings/port/suspects.h"
#include "findings/registry.h"

#define DAMAGE_SHARE 1e-6
#define DAMAGE_THAT_ALWAYS_COUNTS 100

static bool has_flapped(const struct rscope_judged_port *judged)
{
	return COUNT(LINK_DOWNS);
}

static void explain_flaps(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	TELL(LINK_DOWNS, NULL, "The link went down", "time", "");
	if (*judged->port->state)
		rscope_say(finding, " It is now %s.", judged->port->state);
}

/* The reading in which it goes down is a flap, and it may be up again by the next. */
static bool is_down(const struct rscope_judged_port *judged)
{
	return *judged->port->state && !rscope_port_is_active(judged->port) && !COUNT(LINK_DOWNS) &&
	       !rscope_port_is_spare(&judged->snapshot->host, judged->port);
}

static void explain_down(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	rscope_say(finding,
		   "The port is %s, so it carries no traffic, and it does not look like a spare.",
		   judged->port->state);
}

static bool has_link_errors(const struct rscope_judged_port *judged)
{
	uint64_t damaged = COUNT(RX_ERRORS) + COUNT(DAMAGED_UPSTREAM);

	return COUNT(EXCESS_SYMBOL_ERRORS) || COUNT(LINK_RECOVERIES) || COUNT(LINK_FAULTS) ||
	       damaged >= DAMAGE_THAT_ALWAYS_COUNTS ||
	       rscope_port_has_share(judged, damaged, RSCOPE_PORT_RX_PACKETS, DAMAGE_SHARE);
}

static void explain_link_errors(const struct rscope_judged_port *judged,
				struct rscope_finding *finding)
{
	TELL(EXCESS_SYMBOL_ERRORS, "symbol_errors", "The link had", "symbol error", "");
	TELL(LINK_RECOVERIES, "recoveries", "The link had to retrain", "time", "");
	TELL(LINK_FAULTS, "faults", "The link passed a threshold of errors", "time", "");
	TELL(RX_ERRORS, NULL, "The port received", "damaged packet", "");
	TELL(DAMAGED_UPSTREAM, "damaged_upstream", "The port received", "packet",
	     " that an earlier link had damaged");
	rscope_tell_packets(judged, finding);
}

static bool has_corruption(const struct rscope_judged_port *judged)
{
	return COUNT(BAD_ICRCS);
}

static void explain_corruption(const struct rscope_judged_port *judged,
			       struct rscope_finding *finding)
{
	TELL(BAD_ICRCS, "bad_icrcs", "The port dropped", "packet", " for a wrong ICRC");
	rscope_tell_packets(judged, finding);
}

static bool has_slowed(const struct rscope_judged_port *judged)
{
	return judged->port->bits_per_second &&
	       judged->port->bits_per_second < judged->history->best_bits_per_second;
}

static bool is_degraded(const struct rscope_judged_port *judged)
{
	return rscope_port_is_active(judged->port) && !judged->port->software &&
	       (has_slowed(judged) || rscope_port_is_narrow(judged->port));
}

static void explain_degraded(const struct rscope_judged_port *judged,
			     struct rscope_finding *finding)
{
	const struct rscope_port *port = judged->port;

	rscope_cite(finding, "bits_per_second", port->bits_per_second);
	rscope_say(finding, "The link runs at %g Gb/s", (double)port->bits_per_second / 1e9);
	if (port->fabric == RSCOPE_ON_INFINIBAND && port->lanes)
		rscope_say(finding, " on %s", PLURAL(port->lanes, "lane"));
	if (has_slowed(judged))
		rscope_say(finding, ", where it had run at %g Gb/s",
			   (double)judged->history->best_bits_per_second / 1e9);
	rscope_say(finding, ". A job that spans this link goes no faster.");
}

static bool has_gid_changes(const struct rscope_judged_port *judged)
{
	return COUNT(GID_CHANGES);
}

static void explain_gids(const struct rscope_judged_port *judged, struct rscope_finding *finding)
{
	const char *latest = NULL;

	rscope_count_gid_changes(&judged->snapshot->host, judged->port, finding->began_ns - 1,
				 &latest);
	rscope_cite(finding, "changes", COUNT(GID_CHANGES));
	rscope_say(finding, "%s went or changed while the port had QPs.",
		   PLURAL(COUNT(GID_CHANGES), "GID"));
	if (latest)
		rscope_say(finding, " The latest: %s.", latest);
}

#define CABLE_ON_ETHERNET \
	"the cable and transceiver ('ethtool -m'), the FEC setting at both ends, and the switch's log."
#define CABLE_ON_INFINIBAND \
	"the cable and its seating at both ends ('mlxlink' or 'iblinkinfo'), and the subnet manager's log."

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "link-flap",
		.severity = RSCOPE_WARNING,
		.ports = { has_flapped, explain_flaps, RSCOPE_ENDS_QPS },
		.advice = {
			[RSCOPE_ON_ROCE] = "Unless someone took the link down, look at " CABLE_ON_ETHERNET,
			[RSCOPE_ON_INFINIBAND] = "Unless someone took the link down, look at " CABLE_ON_INFINIBAND,
		},
	},
	{
		.id = "link-down",
		.severity = RSCOPE_WARNING,
		.ports = { is_down, explain_down, RSCOPE_IS_A_STATE },
		.advice = { "'rdmascope doctor' says what the port lacks: a cable, a subnet manager, or 'ip link set up'." },
	},
	{
		.id = "link-errors",
		.severity = RSCOPE_WARNING,
		.ports = { has_link_errors, explain_link_errors },
		.advice = {
			[RSCOPE_ON_ROCE] = "The link is damaging data. Look at " CABLE_ON_ETHERNET,
			[RSCOPE_ON_INFINIBAND] = "The link is damaging data. Look at " CABLE_ON_INFINIBAND,
		},
	},
	{
		.id = "corrupt-packets",
		.severity = RSCOPE_WARNING,
		.ports = { has_corruption, explain_corruption },
		.advice = { "The ICRC covers a packet from end to end, so something on the way changed it. Look for CRC errors on the links before a cut-through switch, a switch or firewall that rewrites headers, or a faulty NIC at the sender." },
	},
	{
		.id = "link-degraded",
		.severity = RSCOPE_WARNING,
		.ports = { is_degraded, explain_degraded, RSCOPE_IS_A_STATE },
		.advice = {
			[RSCOPE_ON_ROCE] = "Unless someone changed the speed, or a bond has lost a link, look at " CABLE_ON_ETHERNET,
			[RSCOPE_ON_INFINIBAND] = "Reset the port so that it trains again ('ibportstate'). If it comes back the same, look at " CABLE_ON_INFINIBAND,
		},
	},
	{
		.id = "gid-changed",
		.severity = RSCOPE_WARNING,
		.ports = { has_gid_changes, explain_gids },
		.advice = { "QPs that use that GID stop working, and a job that names the index now gets another address or none. Find what changed the interface's addresses: DHCP, NetworkManager or a container's network plugin." },
	},
};

const struct rscope_finding_kinds rscope_link_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
