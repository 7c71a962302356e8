/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What to show. A thing passes if it matches one of each kind of thing that is given. */
#pragma once

#include "model/snapshot.h"

#define RSCOPE_FILTER_TERMS 16

struct rscope_prefix {
	struct rscope_addr addr;
	unsigned int bits; /* of the 128 */
};

/* Slurm jobs and pods, which span hosts. A pod is a UID, or NAMESPACE/NAME. */
struct rscope_job_filter {
	char jobs[RSCOPE_FILTER_TERMS][sizeof(((struct rscope_owner *)0)->job)];
	char pods[RSCOPE_FILTER_TERMS][sizeof(((struct rscope_owner *)0)->pod_namespace) +
				       sizeof(((struct rscope_owner *)0)->pod_name)];
	size_t job_count;
	size_t pod_count;
};

struct rscope_filter {
	struct rscope_job_filter whose;
	uint32_t pids[RSCOPE_FILTER_TERMS];
	size_t pid_count;
	struct rscope_prefix hosts[RSCOPE_FILTER_TERMS];
	uint32_t qpns[RSCOPE_FILTER_TERMS];
	size_t host_count;
	size_t qpn_count;
	unsigned int protocols; /* a bit for each enum rscope_protocol */
};

bool rscope_filter_is_set(const struct rscope_filter *filter);
bool rscope_filter_names_owners(const struct rscope_filter *filter);
bool rscope_filters_are_equal(const struct rscope_filter *a, const struct rscope_filter *b);
bool rscope_filter_passes(const struct rscope_filter *filter, const struct rscope_flow *flow);
bool rscope_filter_passes_setup(const struct rscope_filter *filter, const struct rscope_key *hosts,
				const struct rscope_handshake *handshake);
bool rscope_filter_passes_qp(const struct rscope_filter *filter, const struct rscope_host *host,
			     const struct rscope_local_qp *qp);

/* Keeps the QPs, processes, failed verbs and failed connects that are known to pass. */
void rscope_filter_host(const struct rscope_filter *filter, struct rscope_host *host);

/* Keeps the findings about what passes, and about links. Filter the flows and the host first. */
void rscope_filter_findings(const struct rscope_filter *filter, struct rscope_snapshot *snapshot);

/* Warns, once, of what the filter cannot tell apart in a snapshot. Call it before filtering. */
void rscope_note_filter_limits(const struct rscope_filter *filter,
			       struct rscope_snapshot *snapshot);

bool rscope_prefix_contains(const struct rscope_prefix *prefix, const struct rscope_addr *addr);

/* "192.0.2.1", "2001:db8::/32". Returns false if it is neither an address nor a prefix. */
bool rscope_prefix_parse(const char *text, struct rscope_prefix *prefix);

/* The same, or a LID: "lid:332" or "lid:0x14c". */
bool rscope_hosts_parse(const char *text, struct rscope_prefix *prefix);
