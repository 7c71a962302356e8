/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The traced processes that have handed us their sheets, and what those say. */
#pragma once

#include "model/snapshot.h"
#include "util/error.h"

struct rscope_traces;

/* For any process of any user, with quotas. NULL if there is no socket to be had. */
struct rscope_traces *rscope_traces_open_for_host(void);

/* Only for processes that get @entry in RSCOPE_TRACERS_VARIABLE. Nothing of theirs expires. */
int rscope_traces_open_for_job(struct rscope_traces **traces, struct rscope_text *entry,
			       struct rscope_error *error);

void rscope_traces_close(struct rscope_traces *traces);

/* Readable when a process waits to be greeted. A refresh does that too, but it may have ended by
 * then. */
int rscope_traces_fd(const struct rscope_traces *traces);
void rscope_traces_greet(struct rscope_traces *traces);

/* Adds to the host's QPs, failed verbs and failed connects. Returns 0 or -ENOMEM. */
int rscope_traces_refresh(struct rscope_traces *traces, struct rscope_snapshot *snapshot);

/* As of the last refresh. */
struct rscope_trace_census {
	size_t running;
	uint64_t processes;    /* ever */
	uint64_t unlisted_qps; /* of a job, that went and were then left out for room */
};

struct rscope_trace_census rscope_traces_census(const struct rscope_traces *traces);
