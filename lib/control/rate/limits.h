/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The limits that an operator has set, and whether each is being met. */
#pragma once

#include "control/links.h"
#include "proto/control.h"

struct rscope_standing_limit {
	struct rscope_key key;
	uint64_t rate;
	struct rscope_pacing judged; /* as it was at the latest verdict */
	uint64_t end_ns;	     /* UINT64_MAX for none */
	uint64_t actual_rate;	     /* if floors took it over the limit; else 0 */
	uint64_t judged_ns;
};

/* Start it as zeroes, with the first two. */
struct rscope_limits {
	struct rscope_links *links;
	uint64_t ack_timeout_ns;
	RSCOPE_LIST(struct rscope_standing_limit) all; /* oldest first */
};

/* Without a failure, @words may have a warning. */
int rscope_limits_set(struct rscope_limits *limits, const struct rscope_limit_request *request,
		      uint64_t now_ns, struct rscope_error *words);

/* Returns how many there were. */
unsigned int rscope_limits_clear(struct rscope_limits *limits,
				 const struct rscope_limit_request *request);

/* Drops those that have ended, and sees whether floors have taken the rest over their rates. */
void rscope_limits_judge(struct rscope_limits *limits, uint64_t now_ns);

/* The limit as it stands now. */
struct rscope_limit rscope_limits_show(const struct rscope_limits *limits, size_t index);

/* Returns 0 or -ENOMEM. */
int rscope_limits_report(const struct rscope_limits *limits, struct rscope_control *control);
