/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end of a probe, which carries out requests. They may be anybody's nonsense. */
#pragma once

#include "probe/iwarp.h"
#include "probe/lanes.h"

struct rscope_probe_end {
	struct rscope_probe_description description;
	int fd; /* the TCP channel */
	struct rscope_lanes lanes;
	struct rscope_iwarp_end iwarp;
};

/* Returns false if the request makes no sense. */
bool rscope_end_serve(struct rscope_probe_end *end, const struct rscope_probe_request *request,
		      struct rscope_probe_reply *reply);

void rscope_end_close(struct rscope_probe_end *end);
