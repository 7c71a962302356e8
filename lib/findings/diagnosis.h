/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is wrong, in plain words. */
#pragma once

#include "findings/spells.h"
#include "model/finding.h"

/* Replaces the findings of the next of a series of snapshots. Returns 0 or -ENOMEM. */
int rscope_diagnose_next(struct rscope_snapshot *snapshot, struct rscope_spells *spells);

/* The same, for a snapshot that stands alone. */
int rscope_diagnose(struct rscope_snapshot *snapshot);
