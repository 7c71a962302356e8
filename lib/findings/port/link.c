// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings about a port's own link and addresses, and about what its counters cannot tell. */
#include "findings/port/rules.h"
#include "findings/port/suspects.h"

#define DAMAGE_SHARE 1e-6
#define DAMAGE_THAT_ALWAYS_COUNTS 100

#define COUNT(sign) judged->counts[RSCOPE_PORT_##sign]
#define TELL(sign, ...) rscope_tell_sign(judged, finding, RSCOPE_PORT_##sign, __VA_ARGS__)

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

#define CABLE_ON_ETHERNET \
	"the cable and transceiver ('ethtool -m'), the FEC setting at both ends, and the switch's log."
#define CABLE_ON_INFINIBAND \
	"the cable and its seating at both ends ('mlxlink' or 'iblinkinfo'), and the subnet manager's log."

const struct rscope_port_rule rscope_port_link_rules[] = {
	{ "link-flap",
	  RSCOPE_WARNING,
	  RSCOPE_ENDS_QPS,
	  has_flapped,
	  explain_flaps,
	  { [RSCOPE_ON_ROCE] = "Unless someone took the link down, look at " CABLE_ON_ETHERNET,
	    [RSCOPE_ON_INFINIBAND] =
		    "Unless someone took the link down, look at " CABLE_ON_INFINIBAND } },
	{ "link-down",
	  RSCOPE_WARNING,
	  RSCOPE_IS_A_STATE,
	  is_down,
	  explain_down,
	  { "'rdmascope doctor' says what the port lacks: a cable, a subnet manager, or 'ip link set up'." } },
	{ "link-errors",
	  RSCOPE_WARNING,
	  0,
	  has_link_errors,
	  explain_link_errors,
	  { [RSCOPE_ON_ROCE] = "The link is damaging data. Look at " CABLE_ON_ETHERNET,
	    [RSCOPE_ON_INFINIBAND] = "The link is damaging data. Look at " CABLE_ON_INFINIBAND } },
	{ "corrupt-packets",
	  RSCOPE_WARNING,
	  0,
	  has_corruption,
	  explain_corruption,
	  { "The ICRC covers a packet from end to end, so something on the way changed it. Look for CRC errors on the links before a cut-through switch, a switch or firewall that rewrites headers, or a faulty NIC at the sender." } },
	{ "link-degraded",
	  RSCOPE_WARNING,
	  RSCOPE_IS_A_STATE,
	  is_degraded,
	  explain_degraded,
	  { [RSCOPE_ON_ROCE] =
		    "Unless someone changed the speed, or a bond has lost a link, look at " CABLE_ON_ETHERNET,
	    [RSCOPE_ON_INFINIBAND] =
		    "Reset the port so that it trains again ('ibportstate'). If it comes back the same, look at " CABLE_ON_INFINIBAND } },
	{ "gid-changed",
	  RSCOPE_WARNING,
	  0,
	  has_gid_changes,
	  explain_gids,
	  { "QPs that use that GID stop working, and a job that names the index now gets another address or none. Find what changed the interface's addresses: DHCP, NetworkManager or a container's network plugin." } },
	{ "unknown-counter",
	  RSCOPE_INFO,
	  0,
	  has_unknown_counters,
	  explain_unknown,
	  { "Look the names up in the driver's documentation. 'rdma statistic show' has their values." } },
	{ "port-not-judged",
	  RSCOPE_INFO,
	  RSCOPE_IS_A_STATE,
	  cannot_be_judged,
	  explain_blindness,
	  { "In a container, the kernel hides a port's counters: use the host's network namespace, or give the host's sysfs with --sysfs. Otherwise get the packets, from hooks as root on a software device, or from a mirror." } },
	{ 0 },
};

_Static_assert(RSCOPE_ARRAY_SIZE(rscope_port_link_rules) - 1 <= RSCOPE_RULES_IN_A_SET,
	       "too many rules");
