// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of what is under control. throttle.c has the figures that its rows share. */
#include <math.h>
#include <stdio.h>

#include "model/metrics.h"
#include "model/names.h"
#include "model/schema/declare.h"
#include "model/throttle.h"

/* In the snapshot, it is the lack of a reason that says that all is well. */
#define UNSTATED "the report does not say"

#define END(member) ADDRESS(member), .identifies = true
#define QP(member) NUMBER(member), .identifies = true
#define ACTUATOR                                                                                              \
	{                                                                                                     \
		"actuator", NAME(actuator, rscope_actuator_name, RSCOPE_ACTUATORS),                           \
			.help = "What gets delayed: the sender's packets, its posts, or the receiver's ACKs." \
	}
#define LET_GO                                                                                                                      \
	{                                                                                                                           \
		"let_go", FLAG(let_go),                                                                                             \
			.help = "Whether CARC has [let go](../guides/control.md#letting-go) of it. Its rate and credit are then 0." \
	}
#define FIGURES(kind) PART(figures[RSCOPE_THROTTLE_##kind])

static struct rscope_schema figures[RSCOPE_THROTTLE_KINDS];

static __attribute__((constructor)) void list_figures(void)
{
	static struct rscope_field fields[RSCOPE_THROTTLE_KINDS][RSCOPE_THROTTLE_FIGURES];

	for (int kind = 0; kind < RSCOPE_THROTTLE_KINDS; kind++) {
		figures[kind].fields = fields[kind];
		for (int figure = 0; figure < RSCOPE_THROTTLE_FIGURES; figure++)
			if (rscope_throttle_has(kind, figure))
				fields[kind][figures[kind].count++] =
					rscope_throttle_field(kind, figure);
	}
}

#define OF struct rscope_limit

static double is_met(const void *item)
{
	return !*((const OF *)item)->not_met;
}

static void assume_unmet(void *item)
{
	snprintf(((OF *)item)->not_met, sizeof(((OF *)item)->not_met), UNSTATED);
}

static const struct rscope_field limit_fields[] = {
	{ "dst", END(dst), .help = "The destination." },
	{ "qpn", QP(qpn), .optional = true, .help = "Its QP, or `null` for all of them." },
	{ "remaining_ns", OPTIONAL(remaining_ns), .help = "Until it ends, if it does." },
	{ "met", DERIVED(FLAG, is_met), .read_nothing = assume_unmet,
	  .help = "Whether traffic is being held to it." },
	{ "not_met", OPTIONAL_TEXT(not_met), .help = "Why not, with the remedy." },
	{ FIGURES(LIMIT) },
};

static const struct rscope_schema limit = { "A limit", FIELDS(limit_fields) };

#undef OF
#define OF struct rscope_inflow

static const struct rscope_field inflow_fields[] = {
	{ "src", END(src), .help = "The sender." },
	{ "dst", END(dst), .help = "This host." },
	{ "qpn", QP(qpn), .help = "This host's QP." },
	{ "owner", OBJECT(owner, rscope_owner_schema), .help = "Whose that is." },
	ACTUATOR,
	{ "active", FLAG(active), .fleeting = true, .help = "Whether the sender is sending." },
	LET_GO,
	{ FIGURES(INFLOW) },
};

static const struct rscope_schema inflow = { "An inflow", FIELDS(inflow_fields) };

#undef OF
#define OF struct rscope_outflow

static const struct rscope_field outflow_fields[] = {
	{ "dst", END(dst), .help = "The receiver." },
	{ "qpn", QP(qpn), .help = "Its QP." },
	ACTUATOR,
	LET_GO,
	{ FIGURES(OUTFLOW) },
};

static const struct rscope_schema outflow = { "An outflow", FIELDS(outflow_fields) };

#undef OF
#define OF struct rscope_offloaded

static const struct rscope_field offloaded_fields[] = {
	{ "src", END(src), .help = "The writer." },
	{ "dst", END(dst), .help = "This host." },
	{ "qpn", QP(qpn), .help = "This host's QP." },
	{ "owner", OBJECT(owner, rscope_owner_schema), .help = "Whose that is." },
	{ FIGURES(OFFLOAD) },
};

static const struct rscope_schema offloaded = { "An offloaded QP", FIELDS(offloaded_fields) };

#undef OF
#define OF struct rscope_replicated

static double fan_out(const void *item)
{
	return rscope_copies_per_packet(item);
}

static const struct rscope_field replicated_fields[] = {
	{ "src", END(src), .help = "The sender." },
	{ "dst", END(dst), .help = "The address that it is connected to." },
	{ "qpn", QP(qpn),
	  .help = "The sender's id for the group. In `group list` alone, the QP that it is connected to." },
	{ "id", OPTIONAL(id), .help = "For `group delete`. Another host's group has none." },
	{ "stage", NAME(stage, rscope_stage_name, RSCOPE_GROUP_BROKEN + 1),
	  .help = "Once it is `routed`, its QPs can be connected. `broken` is for good." },
	{ "cause", OPTIONAL_TEXT(cause), .help = "Why it is broken, or what it is waiting for." },
	{ "evicts", FLAG(evicts),
	  .help = "Whether it goes on without a member that fails or is silent." },
	{ "fan_out", DERIVED(REAL, fan_out), .help = "`copies` over `packets`." },
	{ FIGURES(GROUP) },
};

static const struct rscope_schema replicated = { "A replicated group", FIELDS(replicated_fields) };

#undef OF
#define OF struct rscope_replica

static const struct rscope_field replica_fields[] = {
	{ "src", END(src), .help = "Its group's `src`." },
	{ "group", END(group), .help = "Its group's `dst`." },
	{ "group_qpn", QP(group_qpn), .help = "Its group's `qpn`." },
	{ "dst", END(dst),
	  .help = "Its own address. In another host's group, a replicator further down is a member too." },
	{ "qpn", QP(qpn), .help = "Its own QP." },
	{ "standing", NAME(standing, rscope_standing_name, RSCOPE_STANDINGS),
	  .help = "One that has `failed` sent a fatal NAK." },
	{ "holds_back", FLAG(holds_back),
	  .help = "It is the furthest behind, and another is ahead of it." },
	{ FIGURES(MEMBER) },
};

static const struct rscope_schema replica = { "A member of one", FIELDS(replica_fields) };

#undef OF
#define OF struct rscope_control

static const struct rscope_schema control_counters = { FIELDS(rscope_control_metrics) };

static bool counts_misses(const void *item, const struct rscope_field *field)
{
	return !*((const OF *)item)->llc_missing;
}

static void assume_no_misses(void *item)
{
	snprintf(((OF *)item)->llc_missing, sizeof(((OF *)item)->llc_missing), UNSTATED);
}

static const struct rscope_field control_fields[] = {
	{ "dry_run", FLAG(dry_run), .metric = "dry_run",
	  .help = "Whether grants are only worked out." },
	{ "channel", FLAG(channel), .metric = "channel",
	  .help = "Whether they are exchanged with other agents." },
	{ "ack_timeout_ns", NUMBER(ack_timeout_ns), .metric = "ack_timeout_seconds",
	  .help = "The ACK timeout that QPs are assumed to have." },
	{ "full_budget_bytes", NUMBER(full_budget), .metric = "full_budget_bytes",
	  .help = "The cache budget, before LLC misses shrink it." },
	{ "budget_bytes", NUMBER(budget), .metric = "budget_bytes",
	  .help = "The cache budget, as LLC misses have left it." },
	{ "backlog_bytes", NUMBER(backlog), .metric = "backlog_bytes",
	  .help = "What has arrived and is not yet processed." },
	{ "llc_misses", COUNT(llc_misses), .known = counts_misses, .read_nothing = assume_no_misses,
	  .metric = "llc_misses", .help = "LLC misses of the processes that return credits." },
	{ "llc_missing", OPTIONAL_TEXT(llc_missing), .help = "Why it runs on credits alone." },
	{ PART(control_counters), .help = "Each [counter](#counters) of scope `control`." },
	{ "limits", LIST(limits, limit), .remembered = true, .help = "An operator's limits." },
	{ "inflows", LIST(inflows, inflow), .remembered = true,
	  .help = "This host's QPs that draw on the budget." },
	{ "outflows", LIST(outflows, outflow), .remembered = true,
	  .help = "Other hosts' QPs whose agents make grants to this host." },
	{ "offloaded", LIST(offloaded, offloaded), .remembered = true,
	  .help = "This host's QPs whose indirect writes the tc program resolves." },
	{ "groups", LIST(groups, replicated), .remembered = true,
	  .help = "The reliable multicast groups that this host sends to or replicates." },
	{ "members", LIST(members, replica), .remembered = true, .help = "Their members." },
};

const struct rscope_schema rscope_control_schema = { "Rate control", FIELDS(control_fields) };
