/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rules that judge a port by its counters and its state. */
#pragma once

#include "findings/evidence.h"
#include "findings/port/gains.h"

/* A value of spells->ports. */
struct rscope_port_spells {
	struct rscope_subject_spells spells;
	struct rscope_port_history history;
};

/* A port, and what it gained: in the latest interval for holds(), and in the spell for explain().
 */
struct rscope_judged_port {
	const struct rscope_snapshot *snapshot;
	const struct rscope_port *port;
	const struct rscope_port_history *history;
	const struct rscope_port_gains *gains;
	const uint64_t *counts;
};

enum rscope_port_rule_flags {
	RSCOPE_PACKETS_SAY_MORE = 1 << 0, /* so it is left to their rules where hooks see them */
	RSCOPE_ENDS_QPS = 1 << 1,	  /* so it names those that failed */
	RSCOPE_IS_A_STATE = 1 << 2,	  /* so it is over as soon as it does not hold */
	RSCOPE_STALLS_QPS = 1 << 3,	  /* so it names those that stalled meanwhile */
	RSCOPE_STALLS_SENDS = 1 << 4,	  /* likewise, where they wait for a receive */
};

struct rscope_port_rule {
	bool (*holds)(const struct rscope_judged_port *judged);
	void (*explain)(const struct rscope_judged_port *judged, struct rscope_finding *finding);
	unsigned int flags;
};

/* Returns 0 or -ENOMEM. */
int rscope_apply_port_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells);

bool rscope_may_have_sniffer(const struct rscope_judged_port *judged);

/* Whether the port gained any of @part, and at least @share as much as of @whole. */
bool rscope_port_has_share(const struct rscope_judged_port *judged, uint64_t part, int whole,
			   double share);

/*
 * If the port gained any of @sign, cites that as @figure and words it as a sentence, with the names
 * of the driver's counters. A common counter's figure may be NULL.
 */
void rscope_tell_sign(const struct rscope_judged_port *judged, struct rscope_finding *finding,
		      int sign, const char *figure, const char *before, const char *noun,
		      const char *after);

/* Says " (name +1, other +2)" of the driver's counters that have @sign as their meaning. */
void rscope_name_counters(const struct rscope_judged_port *judged, struct rscope_finding *finding,
			  int sign);
void rscope_tell_packets(const struct rscope_judged_port *judged, struct rscope_finding *finding);

/* Short forms, for a rule whose arguments are named judged and finding. */
#define COUNT(sign) judged->counts[RSCOPE_PORT_##sign]
#define TELL(sign, ...) rscope_tell_sign(judged, finding, RSCOPE_PORT_##sign, __VA_ARGS__)
#define OF_SENT(count, share) rscope_port_has_share(judged, count, RSCOPE_PORT_TX_PACKETS, share)
#define OF_RECEIVED(count, share) \
	rscope_port_has_share(judged, count, RSCOPE_PORT_RX_PACKETS, share)
