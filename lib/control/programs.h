/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control programs, loaded. Attaching them is the business of links.h. */
#pragma once

#include <stdint.h>

#include "datapath/indirect/resolve.h"
#include "datapath/multicast/state.h"
#include "datapath/pace/state.h"
#include "util/error.h"

/* Descriptors of programs and maps, and the memory that is shared with them. */
struct rscope_programs {
	struct control *skeleton;
	int ingress;
	int egress;

	int rules;
	int buckets;
	int paced_qps;
	int metered_qps;
	struct rscope_pacer_state *pacer;
	struct rscope_meter *meters;
	bool meters_taken[RSCOPE_MAX_CREDITED];
	unsigned int next_meter;

	int resolvers;
	int responders;
	int pointer_tables;
	struct rscope_indirect_state *indirect;

	int group_requests;
	int group_responses;
	int merges;
	struct rscope_route_entry *routes;
	__u32 *replicated_groups;
	int fan; /* these three are for XDP */
	int copy;
	int fan_ports;
};

/* @streams_fd is the observer's table of iWARP connections, or -1. */
int rscope_programs_load(int streams_fd, bool xdp, struct rscope_programs **programs,
			 struct rscope_error *error);
void rscope_programs_free(struct rscope_programs *programs);

/* Lets them act for a few seconds more. Call it at least once a second. */
void rscope_programs_renew(struct rscope_programs *programs, uint64_t now_ns);

/* Ends the lease, but lets them carry indirect writes and groups until that time. */
void rscope_programs_relieve(struct rscope_programs *programs, uint64_t until_ns);

/* Ends the lease, and waits for the packets that they were holding or following. */
void rscope_programs_drain(struct rscope_programs *programs);
