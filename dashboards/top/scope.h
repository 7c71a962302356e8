/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The flows of one finding or one process, to which Enter narrows the view of flows. */
#pragma once

#include "top/view.h"

/* It keeps copies, so it outlasts the snapshot. */
struct top_scope {
	struct top_cell label; /* empty if there is no scope */
	int view;	       /* that it was entered from */
	struct rscope_owner process;
	struct rscope_key flows[RSCOPE_FINDING_FLOWS];
	size_t flow_count;
	struct rscope_text hosts[2]; /* of the finding's further flows */
	struct rscope_named_qps qps;
};

/* Both are for a view's scope_of. They return false if the row has no flows or QPs. */
bool top_scope_of_finding(const struct top_row *row, struct top_scope *scope);
bool top_scope_of_process(const struct top_row *row, struct top_scope *scope);

/* For a row of the view of flows. */
bool top_scope_has(const struct top_scope *scope, const struct top_row *row);

/* A finding may have its own copy of a flow, so the two are matched by this. */
struct rscope_key top_flow_name(const struct rscope_flow *flow);
