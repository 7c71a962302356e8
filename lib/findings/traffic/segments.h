/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What captures from several points add to a finding. */
#pragma once

#include "findings/traffic/flows.h"

/* When the first of the READ responses to the flow's requester was lost between points, or 0. */
uint64_t rscope_read_loss_onset(const struct rscope_flow *flow,
				const struct rscope_context *context);

/*
 * Says between which points their packets were lost, and returns true; or that none was, if there
 * are several points.
 */
bool rscope_say_segments(struct rscope_finding *finding, const struct rscope_cases *cases);
