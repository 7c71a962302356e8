// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of what is seen besides flows: multicast groups, and pause frames. */
#include <math.h>

#include "model/schema/declare.h"
#include "model/snapshot.h"

#define OF struct rscope_addr

static const struct rscope_field sender_fields[] = {
	{ "address", .type = RSCOPE_FIELD_ADDRESS, .size = sizeof(OF) },
};

static const struct rscope_schema sender = { FIELDS(sender_fields) };

#undef OF
#define OF struct rscope_member

static const struct rscope_field listener_fields[] = {
	{ "address", ADDRESS(host), .identifies = true, .help = "The host." },
	{ "interface", AT(interface, INTERFACE), .help = "Where its reports were seen." },
	{ "joined", FLAG(joined), .help = "Whether it is in the group now." },
	{ "copies", COUNT(copies), KNOWN_BY(copies_known),
	  .help = "Frames seen on their way to it." },
	{ "missed", NUMBER(missed), KNOWN_BY(copies_known),
	  .help = "The group's packets since the last of those." },
	{ "since", TIME(since_ns), .help = "Its last copy, or its joining." },
	{ "stalled", FLAG(stalled), .help = "Whether it has stopped getting copies." },
};

static const struct rscope_schema listener = { FIELDS(listener_fields) };

#undef OF
#define OF struct rscope_group_port

static const struct rscope_field group_port_fields[] = {
	{ "interface", AT(interface, INTERFACE), .identifies = true, .help = "Its name." },
	{ "packets_in", COUNT(packets_in), .help = "The group's frames that came in on it." },
	{ "copies_out", COUNT(copies_out), KNOWN_BY(copies_known),
	  .help = "Those that left by it." },
};

static const struct rscope_schema group_port = { FIELDS(group_port_fields) };

#undef OF
#define OF struct rscope_group

static double fan_out(const void *item)
{
	const OF *group = item;

	return group->copies_known ? (double)group->copies_out / (double)group->packets_in : NAN;
}

static double count_members(const OF *group, bool only_stalled)
{
	double count = 0;

	rscope_list_for_each(member, &group->members)
		count += only_stalled ? member->stalled : member->joined;
	return count;
}

static double joined(const void *item)
{
	return count_members(item, false);
}

static double stalled(const void *item)
{
	return count_members(item, true);
}

static const struct rscope_field group_fields[] = {
	{ "group", ADDRESS(address), .identifies = true, .help = "Its address." },
	{ "last_seen", TIME(last_ns), .help = "Its latest packet." },
	{ "senders", LIST(senders, sender), .bare = true, .help = "Their addresses." },
	{ "members", LIST(members, listener), .help = "The hosts that IGMP or MLD has named." },
	{ "packets_in", COUNT(packets_in), .metric = "packets",
	  .help = "A multicast group's packets, each once." },
	{ "copies_out", COUNT(copies_out), KNOWN_BY(copies_known), .metric = "copies",
	  .help = "Copies of them seen leaving." },
	{ "fan_out", DERIVED(REAL, fan_out), .help = "Copies for each packet." },
	{ "interfaces", LIST(ports, group_port), .help = "The same for each interface." },
	{ DERIVED(NUMBER, joined), .internal = true, .metric = "members",
	  .help = "Hosts that have joined the group." },
	{ DERIVED(NUMBER, stalled), .internal = true, .metric = "stalled_members",
	  .help = "Members that have stopped getting copies." },
};

const struct rscope_schema rscope_group_schema = { "A multicast group", FIELDS(group_fields) };

#undef OF
#define OF struct rscope_pause_class

static bool has_stormed(const void *item)
{
	return ((const OF *)item)->storm_ns;
}

static const struct rscope_field storm_fields[] = {
	{ "began", TIME(storm_ns), .help = "Its first frame." },
	{ "ended", TIME(storm_end_ns), .help = "Its last so far." },
	{ "stops", NUMBER(storm_stops), .help = "Its frames." },
	INTERNAL(burst_ns),
	INTERNAL(burst_stops),
	INTERNAL(burst_paused_ns),
	INTERNAL(resume_ns),
};

static const struct rscope_schema storm = { FIELDS(storm_fields), .known = has_stormed };

#undef OF
#define OF struct rscope_pause

static const struct rscope_field pause_fields[] = {
	{ "sender", AT(sender, MAC), .identifies = true, .help = "A MAC address." },
	{ "priority", PRIORITY(priority), .help = "`null` for the whole link." },
	{ "frames", COUNT(counts.frames), .metric = "frames",
	  .help = "Pause and PFC frames seen." },
	{ "stops", COUNT(counts.stops), .help = "Those of them that stop traffic." },
	{ "quanta", COUNT(counts.quanta),
	  .help = "The time that they ask for, in units of 512 bits." },
	{ "last_stop", TIME(counts.stop_ns), .help = "The latest of them." },
	{ "storm", OBJECT(counts, storm), .help = "The latest storm." },
};

const struct rscope_schema rscope_pause_schema = { "Pause frames", FIELDS(pause_fields) };
