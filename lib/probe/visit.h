/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A prober's time with one listener: its own end, and the other through the channel. */
#pragma once

#include "probe/plan.h"
#include "probe/verbs/end.h"

struct rscope_visit {
	const struct rscope_probe_verbs *verbs;
	struct rscope_probe_end own;
	struct rscope_probe_description remote;
	struct rscope_probe *probe;			     /* that is under way */
	struct rscope_probe_reply opened[RSCOPE_PROBE_WAYS]; /* by the end that sends that way */
	size_t ports[RSCOPE_PROBE_WAYS];		     /* likewise */
	const struct rscope_gid_pair *pair; /* that the lanes were last used with */
	bool is_broken;
	void (*progress)(const struct rscope_probe *probe, const char *step);
};

/* Opens the lanes on a port at each end, and sets the probe's MTU and any LIDs. */
int rscope_visit_open(struct rscope_visit *visit, size_t own_port, size_t remote_port,
		      struct rscope_error *error);

/* For a plan, with the visit as its context. */
int rscope_visit_send(void *visit, struct rscope_gid_pair *pair, enum rscope_probe_way way,
		      struct rscope_burst *bursts, size_t count, struct rscope_error *error);

/* Does all that applies to iWARP. */
int rscope_visit_iwarp(struct rscope_visit *visit, struct rscope_error *error);
