/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end of a probe, which carries out requests. They may be anybody's nonsense. */
#pragma once

#include "probe/verbs/iwarp.h"
#include "probe/verbs/lanes.h"

struct rscope_probe_end {
	struct rscope_probe_description description;
	int fd; /* the TCP channel */
	struct rscope_lanes lanes;
	struct rscope_iwarp_end iwarp;
};

/*
 * This folder is a library of its own, which only a probe loads. So 'trace' and 'run' start
 * whichever libibverbs their program's environment has, and no other command needs one.
 */
#define RSCOPE_PROBE_LIBRARY "librdmascope-probe.so"
#define RSCOPE_PROBE_SYMBOL "rscope_probe_verbs"

struct rscope_probe_verbs {
	/* Returns false if the request makes no sense. */
	bool (*serve)(struct rscope_probe_end *end, const struct rscope_probe_request *request,
		      struct rscope_probe_reply *reply);
	void (*close)(struct rscope_probe_end *end);
	__typeof__(rscope_iwarp_connect) *iwarp_connect;
	__typeof__(rscope_iwarp_move) *iwarp_move;
	__typeof__(rscope_sum_up_times) *sum_up_times;
};
