/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that 'agent --control' does, on a thread of its own, so that no snapshot delays a grant. */
#pragma once

#include "model/filter.h"
#include "model/snapshot.h"
#include "util/error.h"

struct rscope_control_options {
	const char *socket_path; /* NULL for the default */
	const char *readers;	 /* the group whose members may list limits and groups, or NULL */
	const char *key_path;	 /* NULL for no channel to other agents */
	const char *llc_misses;	 /* NULL for the default event */
	uint64_t ack_timeout_ns;
	uint64_t budget;		  /* 0 for the default */
	struct rscope_prefix group_range; /* no bits for none */
	uint16_t port;
	bool manage_qdisc;
	bool xdp_fan_out;
	bool dry_run;
};

struct rscope_controller;

/* Opens its sockets. It changes no interface and answers nobody until the first refresh. */
int rscope_controller_open(const struct rscope_control_options *options,
			   struct rscope_controller **controller, struct rscope_error *error);

/*
 * Follows the interfaces that the observer is on, and fills in snapshot->control. @streams_fd is
 * the observer's table of iWARP connections, if it is on any.
 */
int rscope_controller_refresh(struct rscope_controller *controller,
			      struct rscope_snapshot *snapshot, int streams_fd,
			      struct rscope_error *error);

/* Waits for held packets to leave, which takes three seconds at most. */
void rscope_controller_close(struct rscope_controller *controller);
