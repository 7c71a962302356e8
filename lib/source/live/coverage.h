/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Holds what the hooks saw against what each software device counted, to tell when they are blind.
 */
#pragma once

#include "source/live/hooks.h"
#include "util/hash.h"

struct rscope_coverage;

/* @addresses are this host's, each as a key's source. The caller keeps them up to date. */
struct rscope_coverage *rscope_coverage_new(struct rscope_snapshot *snapshot,
					    const struct rscope_hash *addresses);
void rscope_coverage_free(struct rscope_coverage *coverage);

/*
 * Sets each port's ->watched for the interval that has just ended, and warns of packets that the
 * hooks missed. Call it after the counters are read, and before flows are retired from @tables.
 * Returns 0 or a negative errno.
 */
int rscope_coverage_judge(struct rscope_coverage *coverage, const struct rscope_hooks *hooks,
			  struct rscope_tables *tables);

/* Whether a hooked port has no reading yet from after its hooks went on. */
bool rscope_coverage_lacks_baseline(const struct rscope_coverage *coverage);
