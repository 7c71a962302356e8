/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts each packet into the segments that it crossed. */
#pragma once

#include "model/filter.h"
#include "source/points/absences.h"
#include "source/points/matcher.h"

struct rscope_census {
	const struct rscope_layout *layout;
	const struct rscope_matcher *matcher;
	struct rscope_hash streams;
	struct rscope_hash requesters;
	struct rscope_hash stretches;
	struct rscope_absences absences;
};

void rscope_census_init(struct rscope_census *census, const struct rscope_layout *layout,
			const struct rscope_matcher *matcher);
void rscope_census_free(struct rscope_census *census);

/* Both return 0 or -ENOMEM. The segments that pass the filter's hosts are moved into @path. */
int rscope_census_enter(struct rscope_census *census, const struct rscope_held *held);
int rscope_census_close(struct rscope_census *census, const struct rscope_filter *filter,
			struct rscope_path *path);
