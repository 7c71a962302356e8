/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Last-level cache references and misses, for each socket and each process that owns QPs. */
#pragma once

#include "model/snapshot.h"
#include "util/error.h"

#define RSCOPE_LLC_MISSES "cache-misses"

struct rscope_llc_counters;

/*
 * Events are named as perf or libpfm4 name them; NULL is the default. Only a name that nobody knows
 * is an error. With no PMU or no permission this succeeds, and refreshing says so.
 */
int rscope_llc_open(const char *references, const char *misses,
		    struct rscope_llc_counters **counters, struct rscope_error *error);
void rscope_llc_close(struct rscope_llc_counters *counters);

/*
 * Fills in snapshot->host.sockets, .llc_events and each process's .llc, or sets .llc_missing. The
 * processes must have been refreshed first. Returns 0 or -ENOMEM.
 */
int rscope_llc_refresh(struct rscope_llc_counters *counters, struct rscope_snapshot *snapshot);

/* Words the negative errno that perf_event_open gave for the event, with the remedy. */
void rscope_llc_explain(char *text, size_t size, const char *event, int err);
