/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of a probe's cases stand out, and what its failures have in common. */
#pragma once

#include "model/probe.h"

/* A case is dead, or surely lossy, once it has lost this many. */
#define RSCOPE_TELLING_LOSSES 8

/* Gives each source port or DSCP its verdict, by comparing it with the others. */
void rscope_judge_series(struct rscope_probe_series *series);

/* Gives each size its verdict, and sets the largest payload. */
void rscope_judge_sizes(struct rscope_probe_direction *direction);

/* Whether the cases that do not stand out lose packets all the same. */
bool rscope_loses_everywhere(const struct rscope_probe_direction *direction);

/* The source ports if some are slow, or else the DSCPs if some are, or else NULL. */
const struct rscope_probe_series *
rscope_slow_series(const struct rscope_probe_direction *direction);

/* The worst that it found, in a word; or NULL if it found nothing. */
const char *rscope_probe_fault(const struct rscope_probe *probe);

/* Fills in the shared host and rail, and the summary. */
void rscope_find_shared_fault(struct rscope_probing *probing);
