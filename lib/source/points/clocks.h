/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How one point's clock runs against another's, from packets that both saw. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/list.h"

struct rscope_anchor {
	uint64_t ns;	  /* on the other clock */
	int64_t ahead_ns; /* what this clock read, less that */
	uint32_t hosts;	  /* the same both ways */
	bool way;
};

typedef RSCOPE_LIST(struct rscope_anchor) rscope_anchors;

struct rscope_point_clock {
	uint64_t origin_ns;
	int64_t offset_ns; /* at the origin */
	double drift;
	uint64_t spread_ns; /* the furthest that an anchor is from the line */
	uint64_t error_ns;  /* by how much packets seem to arrive before they left */
	bool two_way;	    /* otherwise the offset includes the delay */
};

/* There must be an anchor. They are left in another order. */
struct rscope_point_clock rscope_fit_clock(rscope_anchors *anchors);

/* A reading of this clock, on the other. */
static inline uint64_t rscope_align(const struct rscope_point_clock *clock, uint64_t ns)
{
	uint64_t shifted = ns - (uint64_t)clock->offset_ns;
	double since = (double)(int64_t)(shifted - clock->origin_ns);

	shifted -= (uint64_t)(int64_t)(since * clock->drift / (1 + clock->drift));
	return (int64_t)shifted > 0 ? shifted : 1;
}
