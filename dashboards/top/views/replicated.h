/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The members of the groups that 'agent --control' replicates, for the Groups view. */
#pragma once

#include "top/view.h"

struct top_members {
	int lost;			     /* silent, failed or evicted */
	const struct rscope_replica *holder; /* of the group, or NULL */
	enum top_style style;		     /* of the group's row */
};

struct top_members top_review_members(const struct rscope_control *control,
				      const struct rscope_replicated *group);

void top_write_replicated(struct top_pen *pen, const struct rscope_control *control,
			  const struct rscope_replicated *group);
