/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Repeats a series of cases until each is known to be clean, lossy or dead. */
#pragma once

#include "probe/plan.h"

struct rscope_trials {
	const struct rscope_plan *plan;
	struct rscope_gid_pair *pair;
	struct rscope_heading base[RSCOPE_PROBE_WAYS]; /* which is known to get through */
	struct rscope_error *error;
};

enum rscope_varied {
	RSCOPE_VARY_PORT,
	RSCOPE_VARY_DSCP,
	RSCOPE_VARY_SIZE,
};

/* Tries the cases that need it, and holds all but what is @varied at the base. Returns as
 * plan->send. */
int rscope_try_series(const struct rscope_trials *trials, enum rscope_probe_way way,
		      enum rscope_varied varied, struct rscope_probe_series *series);

/* The class with another DSCP, and the same ECN bits. */
static inline uint8_t rscope_with_dscp(uint8_t traffic_class, unsigned int dscp)
{
	return dscp << RSCOPE_DSCP_SHIFT | (traffic_class & ((1 << RSCOPE_DSCP_SHIFT) - 1));
}
