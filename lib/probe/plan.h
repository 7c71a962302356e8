/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is tried between two ports, and in which order. It knows nothing of verbs. */
#pragma once

#include "model/probe.h"
#include "util/error.h"

/* What a packet is sent with. */
struct rscope_heading {
	uint16_t source_port;
	uint8_t traffic_class;
};

/* Packets on one lane, until one of them is not acknowledged. */
struct rscope_burst {
	struct rscope_heading heading;
	struct rscope_heading answers; /* the ACKs' */
	uint16_t bytes;		       /* 0 for the smallest, whose arrivals the receiver counts */
	uint8_t packets;

	uint8_t sent;
	uint8_t arrived;
	uint8_t acknowledged;
	uint32_t least_ns;
	uint32_t median_ns;
};

struct rscope_plan {
	/*
	 * Sends up to RSCOPE_LANES bursts side by side. @pair is NULL on InfiniBand. Returns 0; or
	 * a positive errno if an end cannot use the pair, with its trouble set; or a negative one
	 * with the error worded.
	 */
	int (*send)(void *context, struct rscope_gid_pair *pair, enum rscope_probe_way way,
		    struct rscope_burst *bursts, size_t count, struct rscope_error *error);
	void (*progress)(void *context, const char *step);
	void *context;

	uint16_t port_count;
	struct rscope_case_values job_ports;
	bool has_job_class;
	uint8_t traffic_class;
};

/* The probe comes with its MTU, and with its GID pairs, best first, or its LIDs. */
int rscope_follow_plan(const struct rscope_plan *plan, struct rscope_probe *probe,
		       struct rscope_error *error);
