/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which plots against time there are, and the measures that each draws. */
#pragma once

#include "model/history/series.h"

#define MOST_LINES 4

enum source {
	PACKETS,
	PORTS,
	WORK,
};

enum unit {
	BYTES,
	COUNT,
	RTT,
	LATENCY,
};

struct line {
	const char *name;
	enum rscope_measure measure;
	double fraction; /* of an RTT */
};

struct chart {
	const char *title;
	enum source source;
	enum unit unit;
	struct line lines[MOST_LINES];
	const char *note;
};

struct topic {
	const char *title;
	const char *unmeasured; /* why, if no chart has a measurement; NULL to say nothing */
	struct chart charts[WORK + 1];
};

/* The last has no title. */
extern const struct topic rscope_page_topics[];
