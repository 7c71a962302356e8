/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two sources that see one fault make one finding. */
#pragma once

#include "model/snapshot.h"

/*
 * A job's finding says more than the port's counters do, and takes their evidence in. Packets say
 * more still, so their finding takes the job's QPs.
 */
void rscope_merge_findings(struct rscope_snapshot *snapshot);

/* Whether @finding is a job's, and is the same trouble as @counted, which is a port's. */
bool rscope_supersedes(const struct rscope_finding *finding, const struct rscope_finding *counted);
