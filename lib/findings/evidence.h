/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a rule fills in a finding. */
#pragma once

#include <inttypes.h>

#include "model/finding.h"

/* Adds to the evidence. */
void rscope_say(struct rscope_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Replaces the advice, unless this is NULL. ADDR stands for the peer's address. */
void rscope_advise(struct rscope_finding *finding, const char *advice);

/* The same, where the evidence shows that a probe of the path would add nothing. */
void rscope_advise_otherwise(struct rscope_finding *finding, const char *advice);

/* Records a number that the finding rests on. */
void rscope_cite(struct rscope_finding *finding, const char *name, uint64_t value);

void rscope_cite_list(struct rscope_finding *finding, const char *name,
		      const struct rscope_case_values *list);

bool rscope_is_cited(const struct rscope_finding *finding, const char *name);

void rscope_name_flow(struct rscope_finding *finding, const struct rscope_flow *flow);

/* Names the hosts of a finding's first case, and drops one that a @later case does not share. */
void rscope_name_hosts(struct rscope_finding *finding, const struct rscope_addr *src,
		       const struct rscope_addr *dst, bool later);

#define PLURAL(count, noun) rscope_count_text(count, noun).s
