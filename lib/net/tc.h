/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Puts a pair of programs at tc: by tcx where the kernel has it, or else as filters. They go early,
 * since a program that gives a verdict hides the packet from those after it. The observer is
 * nearest the wire both ways, so that it sees packets as the network does.
 */
#pragma once

#include "net/tc_filters.h"
#include "net/tc_names.h"
#include "net/tcx.h"

enum rscope_tc_role {
	RSCOPE_TC_OBSERVER,
	RSCOPE_TC_CONTROL,
};

enum rscope_tc_way {
	RSCOPE_TC_INGRESS,
	RSCOPE_TC_EGRESS,
	RSCOPE_TC_WAYS,
};

/* The pair, marked as a running process's, for any number of interfaces. */
struct rscope_tc_programs {
	struct rscope_tc_priorities priorities;
	struct rscope_tc_claim claim;
	struct rscope_tcx_program ways[RSCOPE_TC_WAYS];
};

/* The pair on one interface. */
struct rscope_tc_hooks {
	int ifindex;
	int links[RSCOPE_TC_WAYS]; /* negative if not attached by tcx */
	struct rscope_tc_filters filters;
};

#define RSCOPE_TC_BEHIND_REMEDY "leave out --hook clsact, or remove one of them"

/* For the whole process: all of tcx runs before any filter, so a mix would upset our order. */
void rscope_tc_keep_to_filters(void);

/* Returns 0 or a negative errno. The descriptors stay the caller's. */
int rscope_tc_claim_programs(struct rscope_tc_programs *programs, enum rscope_tc_role role,
			     int ingress_fd, int egress_fd);
void rscope_tc_release_programs(const struct rscope_tc_programs *programs);

struct rscope_tc_hooks rscope_tc_unattached(int ifindex);

/*
 * Takes over from any orphans. Returns 0 or a negative errno: -EBUSY if an ingress qdisc is in the
 * way of filters, or -ERANGE if a tcx chain is full. Detach after a failure too.
 */
int rscope_tc_attach(struct rscope_tc_hooks *hooks, const struct rscope_tc_programs *programs,
		     bool with_ingress);
void rscope_tc_detach(struct rscope_tc_hooks *hooks);

/* Gets ahead of any tcx program that has been put before them, and gives the worse way's standing.
 */
enum rscope_tc_standing rscope_tc_keep_in_front(struct rscope_tc_hooks *hooks,
						const struct rscope_tc_programs *programs);

/* Removes what stopped and killed processes left, and counts the hooks of those that are running.
 */
int rscope_tc_remove_orphans(int ifindex, struct rscope_tc_census *census);
