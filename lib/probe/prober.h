/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Probes the paths to other hosts. */
#pragma once

#include "model/snapshot.h"
#include "proto/peer.h"
#include "util/error.h"

/* What a job's traffic has, so that a probe has it too. All zeroes leaves everything to the probe.
 */
struct rscope_likeness {
	struct rscope_addr peer;
	struct rscope_addr source;
	struct rscope_case_values ports;
	char device[RSCOPE_DEVICE_NAME];
	bool has_gid_index;
	bool has_class;
	uint16_t gid_index;
	uint16_t traffic_class;
	uint16_t mtu;
};

struct rscope_target {
	char name[RSCOPE_HOST_NAME * 4];
	struct rscope_likeness like;
};

struct rscope_probe_verbs;

struct rscope_prober_options {
	const struct rscope_probe_verbs *verbs;
	uint16_t port;
	uint16_t port_count;
	const struct rscope_peer_key *key;				      /* or NULL */
	void (*progress)(const struct rscope_probe *probe, const char *step); /* from any thread */
};

/*
 * Fills in snapshot->probing and the findings. A target that cannot be probed has that as its
 * trouble. Fails only if this host can probe none.
 */
int rscope_probe_hosts(const struct rscope_prober_options *options,
		       const struct rscope_target *targets, size_t count,
		       struct rscope_snapshot *snapshot, struct rscope_error *error);
