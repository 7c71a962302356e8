/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a port has counted over some time, by what it means. */
#pragma once

#include "findings/spells.h"
#include "model/port_signs.h"
#include "model/snapshot.h"

#define RSCOPE_NAMED_GAINS 16

struct rscope_pause_gain {
	uint64_t frames;
	uint64_t microseconds;
	double peak; /* microseconds a second, or frames a second if the NIC does not count time */
};

struct rscope_port_gains {
	uint64_t counts[RSCOPE_PORT_SIGNS];
	struct rscope_pause_gain pause[RSCOPE_PAUSE_CLASSES][RSCOPE_PAUSE_WAYS];
	/* The first few of the driver's own counters that rose, the harmless aside. */
	struct rscope_named_gain {
		char name[sizeof(((struct rscope_other_reading *)0)->name)];
		uint8_t meaning;
		uint64_t count;
	} named[RSCOPE_NAMED_GAINS];
};

/* A count that starts again after a time with no rise. */
struct rscope_streak {
	uint64_t count;
	uint64_t ns;
};

/* What one reading of a port leaves for the next. All zeroes before the first. */
struct rscope_port_history {
	uint64_t gained[RSCOPE_PORT_COUNTERS];
	uint64_t pause_gained[RSCOPE_PAUSE_CLASSES][RSCOPE_PAUSE_WAYS][2];
	uint64_t best_bits_per_second;

	/* Since anything much was last received. */
	struct {
		uint64_t packets, resends, readings;
		uint64_t told_packets, told_resends;
	} silence;
	/* Of the latest reading that heard something. A silence may have begun with these. */
	struct {
		uint64_t resends, packets;
	} unjudged;

	struct rscope_streak timeouts, rnr_naks;
	uint64_t spare_send_causes, spare_receive_causes;
	struct {
		uint64_t errors, told, bytes, since_ns;
	} symbols;
};

/* Gives what the port has gained since the last time, and moves on. Returns 0 or -ENOMEM. */
int rscope_take_port_gains(struct rscope_spells *spells, struct rscope_port_history *history,
			   const struct rscope_snapshot *snapshot, const struct rscope_port *port,
			   struct rscope_port_gains *gains);

void rscope_port_gains_add(struct rscope_port_gains *sum, const struct rscope_port_gains *more);

/* How many QPs the port counts as having failed, by any of the specific counters. */
uint64_t rscope_specific_failures(const struct rscope_port_gains *gains);
