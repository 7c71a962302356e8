/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interfaces that have the control programs, and whether pacing would do anything on them. */
#pragma once

#include "control/rate/pacer.h"
#include "model/snapshot.h"
#include "net/qdisc.h"
#include "net/tc.h"

struct rscope_controlled_link {
	char name[RSCOPE_NETDEV_NAME];
	struct rscope_tc_hooks tc;
	struct rscope_error fault; /* why packets cannot be paced here; empty if they can */
	uint64_t fq_drops;
	int fq_claim; /* negative unless the qdisc is ours */
	int fan_link; /* negative unless the fan-out is on its XDP hook */
	enum rscope_tc_standing standing;
	bool overtaken; /* since the last warning */
	bool attached;
	bool wanted;
};

/* Start it as zeroes, with the first four. */
struct rscope_links {
	uint64_t patience_ns;
	bool manage_qdisc;
	bool xdp_fan_out;
	bool keeps_relief;		  /* the last agent's programs may still be on */
	struct rscope_programs *programs; /* NULL until there is an interface for them */
	struct rscope_tc_programs tc_programs;
	uint64_t fq_drops;
	RSCOPE_LIST(struct rscope_controlled_link) all;
	RSCOPE_LIST(struct rscope_offloader {
		char device[RSCOPE_DEVICE_NAME];
		char netdev[RSCOPE_NETDEV_NAME];
	})
	offloaders;
};

/* Follows the interfaces that the observer is on, and warns in @snapshot. */
int rscope_links_follow(struct rscope_links *links, struct rscope_snapshot *snapshot,
			int streams_fd, struct rscope_error *error);

/* Gets ahead of any tcx program that has been put before ours. It is cheap if there is none. */
void rscope_links_keep_in_front(struct rscope_links *links);

/* Does that, and looks at the qdiscs again, which anybody may have changed. */
void rscope_links_inspect(struct rscope_links *links);

/* Whether packets that arrive on @netdev pass the programs. */
bool rscope_links_see(const struct rscope_links *links, const char *netdev);

bool rscope_links_fan_out_at(const struct rscope_links *links, unsigned int ifindex);

/* Returns 0 if RDMA traffic to @dst can be paced, or else a negative errno and why not. */
int rscope_links_can_pace(const struct rscope_links *links, const struct rscope_addr *dst,
			  struct rscope_error *why);

struct rscope_pacing_check {
	uint64_t checked_ns;
	bool can_pace;
};

/* The same for each grant, too often to ask the kernel: the answer in @last serves for a while. */
bool rscope_links_could_pace(const struct rscope_links *links, const struct rscope_addr *dst,
			     struct rscope_pacing_check *last, uint64_t now_ns);

/* Leaves the programs on, to carry indirect writes and groups alone until that time. */
void rscope_links_leave_relief(struct rscope_links *links, uint64_t until_ns);
void rscope_links_dismiss_relief(struct rscope_links *links);

/* Waits for held packets to leave, and leaves the interfaces as they were found. */
void rscope_links_close(struct rscope_links *links);
