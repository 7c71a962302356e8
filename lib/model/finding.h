/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Naming, ordering and keeping a finding, whatever made it. */
#pragma once

#include "model/snapshot.h"

void rscope_sort_findings(struct rscope_snapshot *snapshot);

const char *rscope_severity_name(enum rscope_severity severity);

/* NULL for RSCOPE_PLACE_UNKNOWN. */
const char *rscope_place_name(enum rscope_place place);

/* NULL for RSCOPE_LOST_UNSAID. */
const char *rscope_lost_name(enum rscope_lost lost);

/*
 * "192.0.2.1 -> 192.0.2.2", with "*" for several hosts, or a port and any peer. Empty if it is
 * about none. For loss, the arrow points the way that the lost packets went. Among several hosts,
 * it starts with "on node7".
 */
struct rscope_subject {
	char s[3 * sizeof(struct rscope_text) + sizeof("on ,  <-> ")];
};

struct rscope_subject rscope_finding_subject(const struct rscope_finding *finding);

/* Its own, or the first that is known among its flows and its QPs, or NULL. */
const struct rscope_owner *rscope_finding_owner(const struct rscope_finding *finding);

/* A digest of its id, its port, and its job or its hosts. The key's id and scope are left 0, for
 * the caller. */
struct rscope_key rscope_finding_key(const struct rscope_finding *finding);

/* A finding that outlives its snapshot. The caller frees ->flows. */
struct rscope_kept_finding {
	struct rscope_finding finding;
	struct {
		struct rscope_flow flow; /* good for its name and owner only */
		struct rscope_owner owner;
	} * flows;
};

/* Returns 0 or -ENOMEM. */
int rscope_keep_finding(struct rscope_kept_finding *kept, const struct rscope_finding *finding);
