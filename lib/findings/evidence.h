/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a rule fills in a finding. */
#pragma once

#include <inttypes.h>

#include "model/finding.h"

/* Adds to the evidence. */
void rscope_say(struct rscope_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Records a number that the finding rests on. */
void rscope_cite(struct rscope_finding *finding, const char *name, uint64_t value);

bool rscope_is_cited(const struct rscope_finding *finding, const char *name);

void rscope_name_flow(struct rscope_finding *finding, const struct rscope_flow *flow);

/* Names the hosts of a finding's first case, and drops one that a @later case does not share. */
void rscope_name_hosts(struct rscope_finding *finding, const struct rscope_addr *src,
		       const struct rscope_addr *dst, bool later);

#define PLURAL(count, noun) rscope_count_text(count, noun).s
