/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One burst from a producer to a consumer, through memory alone. They take turns on one CPU, and
 * the producer, which stands for the NIC, may write twice as much in a turn as the consumer reads.
 */
#pragma once

#include "carc.h"
#include "control/rate/trial.h"
#include "host/cache/perf_event.h"

/* What the bursts of one run share. Start one as zeroes, with its arena. */
struct bursts {
	char *arena;
	struct rscope_perf_sum *misses; /* NULL where they are not counted */
	bool controlled;
	struct rscope_consumer
		consumer; /* a process outlasts its bursts, and so do verdicts on it */

	/* A sample for each burst. */
	struct samples ns_per_byte;
	struct samples write_ns_per_byte;
	struct samples read_ns_per_byte;
	struct samples idle_ns_per_byte; /* with nothing to read, and no credit to write */
	struct samples misses_per_line;

	/* Over all of them. */
	struct samples backlog;
	struct samples completions;
	struct samples burst_completions;
	uint64_t peak_backlog;
	uint64_t least_budget;
	uint64_t processed;
	uint64_t ns;
	uint64_t let_go_ns;
	bool corrupt;
};

/* With control, it is a new QP to the law, whose time to get up to speed counts. */
void run_burst(struct bursts *bursts);
