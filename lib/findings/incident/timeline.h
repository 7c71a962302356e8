/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts the findings and events of some recordings in one order, with a verdict. */
#pragma once

#include "model/snapshot.h"

/* In turn, these fill in a chronicle that lists its hosts. They return 0 or -ENOMEM. */
int rscope_judge_incident(struct rscope_snapshot *snapshot);
int rscope_write_timeline(struct rscope_snapshot *snapshot);
