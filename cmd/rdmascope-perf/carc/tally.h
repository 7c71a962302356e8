/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the consumer measures, over a phase or a whole run. */
#pragma once

#include "carc.h"

/* Start one as zeroes. */
struct tally {
	uint64_t ns;
	uint64_t arrived;
	uint64_t processed[MOST_SENDERS];
	uint64_t peak_backlog;
	struct samples backlog;
	struct samples completions;
};

/* Puts a run's figures, and each phase's under "phases". It leaves the tallies as zeroes. */
void put_phases(json_t *run, struct tally *phases);
