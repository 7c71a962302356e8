/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rules that judge the exchanges that make and end connections, where one went wrong. */
#pragma once

#include "findings/traffic/flows.h"

enum rscope_setup_outcome {
	RSCOPE_SETUP_REJECTED,
	RSCOPE_SETUP_UNFINISHED,
	RSCOPE_SETUP_REPEATED, /* and then succeeded */
	RSCOPE_SETUP_DREQ_UNANSWERED,
};

enum rscope_setup_outcome rscope_setup_outcome(const struct rscope_failed_setup *setup);

/* The setups of one finding. */
struct rscope_setup_cases {
	const struct rscope_failed_setup *first;
	uint64_t count;
	uint64_t requests;
	uint64_t longest_ns;
	size_t finding; /* its index in the snapshot */
};

struct rscope_setup_rule {
	bool (*holds)(const struct rscope_failed_setup *setup);
	void (*explain)(struct rscope_finding *finding, const struct rscope_setup_cases *setups);
	enum rscope_grouping grouping; /* by requester, responder or outcome */
};

/* Returns 0 or -ENOMEM. */
int rscope_apply_setup_rules(struct rscope_snapshot *snapshot);
