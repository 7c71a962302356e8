/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Our clsact filters. They outlive a process that is killed, so they also say whose they are. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

struct rscope_tc_priorities {
	__u32 ingress;
	__u32 egress;
};

/* The latest that any of ours asks for. */
#define RSCOPE_TC_LAST_PRIORITY 3

/* Marks a process's filters as in use, for as long as its descriptor is open. */
struct rscope_tc_claim {
	__u32 id;
	int fd;
};

struct rscope_tc_filters {
	int ifindex;
	__u32 handle;
	__u32 ingress_priority; /* 0 if not attached */
	__u32 egress_priority;
};

/* These return 0 or a negative errno. */
int rscope_tc_claim(struct rscope_tc_claim *claim);

/*
 * Takes over from any orphans. @ingress_fd may be -1. -EBUSY means that an ingress qdisc is in the
 * way. Remove them after a failure too.
 */
int rscope_tc_add_filters(struct rscope_tc_filters *filters, const struct rscope_tc_claim *claim,
			  struct rscope_tc_priorities priorities, int ingress_fd, int egress_fd);
void rscope_tc_remove_filters(const struct rscope_tc_filters *filters);

/* Whether somebody has removed one of them. */
bool rscope_tc_filters_were_removed(const struct rscope_tc_filters *filters);

/* Whether somebody else's filter runs before one of them. */
bool rscope_tc_filters_are_preceded(const struct rscope_tc_filters *filters);

struct rscope_tc_census {
	unsigned int removed;
	unsigned int in_use; /* by a process that is running */
};

/* Removes the filters whose process is gone, and the qdisc if it was made for them alone. */
int rscope_tc_remove_orphan_filters(int ifindex, struct rscope_tc_census *census);

/*
 * A relief is a pair of filters that is meant to outlive its process. It runs after all others of
 * ours, and is not taken for an orphan. Removing it returns how many there were.
 */
int rscope_tc_leave_relief(int ifindex, int ingress_fd, int egress_fd);
int rscope_tc_remove_relief(int ifindex);
