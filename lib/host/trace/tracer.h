/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's verbs layer as a source: every QP's peer and path, its events, and what failed. */
#pragma once

#include "host/trace/keeper.h"
#include "model/snapshot.h"

struct rscope_tracer;

/* @keeper stays the caller's; with NULL it starts its own. Returns NULL if there is no memory. */
struct rscope_tracer *rscope_tracer_new(struct rscope_keeper *keeper, bool verbose);
void rscope_tracer_free(struct rscope_tracer *tracer);

/*
 * Hooks whatever can be hooked by now, and sets host->tracing_missing. Call it before netlink lists
 * the QPs, since that is when the older ones are seen.
 */
void rscope_tracer_follow(struct rscope_tracer *tracer, struct rscope_host *host);

/* Adds all that has been traced to what netlink listed. Returns 0 or -ENOMEM. */
int rscope_tracer_refresh(struct rscope_tracer *tracer, struct rscope_snapshot *snapshot);
