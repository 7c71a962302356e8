/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the rules behind findings are written with. Each set returns 0 or -ENOMEM. */
#pragma once

#include <inttypes.h>

#include "findings/diagnosis.h"

/* A flow that was answered before must go unanswered this often, since loss alone does less. */
#define RSCOPE_SILENT_ROUNDS 3

int rscope_apply_flow_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells);
int rscope_apply_setup_rules(struct rscope_snapshot *snapshot);
int rscope_find_shared_ports(struct rscope_snapshot *snapshot);
int rscope_apply_fabric_rules(struct rscope_snapshot *snapshot);
int rscope_apply_coverage_rules(struct rscope_snapshot *snapshot);
int rscope_apply_port_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells);
int rscope_apply_qp_rules(struct rscope_snapshot *snapshot);

void rscope_advise_for_infiniband(struct rscope_snapshot *snapshot);

/* The finding is valid until the next is added. Returns NULL if there is no memory. */
struct rscope_finding *rscope_add_finding(struct rscope_snapshot *snapshot, const char *id,
					  enum rscope_severity severity, const char *advice);

/* Adds to the evidence. */
void rscope_say(struct rscope_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Records a number that the finding rests on. */
void rscope_cite(struct rscope_finding *finding, const char *name, uint64_t value);

void rscope_name_flow(struct rscope_finding *finding, const struct rscope_flow *flow);

/* Names the hosts of a finding's first case, and drops one that a @later case does not share. */
void rscope_name_hosts(struct rscope_finding *finding, const struct rscope_addr *src,
		       const struct rscope_addr *dst, bool later);

extern const char rscope_congestion_advice[];
extern const char rscope_rnr_advice[];
extern const char rscope_rnr_retries_advice[];
extern const char rscope_remote_access_advice[];
extern const char rscope_invalid_request_advice[];
extern const char rscope_remote_operation_advice[];
extern const char rscope_link_local_advice[];

#define PLURAL(count, noun) rscope_count_text(count, noun).s
