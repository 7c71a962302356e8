/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which files were taken at which point, and how the points' clocks run. */
#pragma once

#include "model/snapshot.h"
#include "source/input.h"
#include "source/points/clocks.h"
#include "util/error.h"

#define RSCOPE_MAX_POINTS 16

struct rscope_site {
	RSCOPE_LIST(const char *) paths;
	struct rscope_point_clock clock; /* against the report's */
	uint64_t first_ns;		 /* of its frames, on the report's clock */
	uint64_t last_ns;
	bool aligned;
	bool bare; /* it saw no RDMA at all */
};

struct rscope_layout {
	struct rscope_site sites[RSCOPE_MAX_POINTS];
	size_t count; /* 0 if the files are to be read as one capture */
};

/* Reads the files, which must not be pipes. @layout must be freed even after a failure. */
int rscope_lay_out(struct rscope_layout *layout, const char *const *paths, size_t count,
		   struct rscope_input_control *control, struct rscope_snapshot *notes,
		   struct rscope_error *error);

void rscope_layout_free(struct rscope_layout *layout);
