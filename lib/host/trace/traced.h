/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that the hooks' records add up to. It does no I/O, so tests can feed it records. */
#pragma once

#include "host/trace/failures.h"
#include "host/trace/qps.h"
#include "host/trace/timeline.h"
#include "model/snapshot.h"

struct rscope_traced {
	struct rscope_traced_qps qps;
	struct rscope_failures failures;
	struct rscope_timeline timeline;
	uint64_t overrun_cq; /* the latest, and when: a device repeats the event at every completion
			      */
	uint64_t overrun_ns;
};

void rscope_traced_init(struct rscope_traced *traced);
void rscope_traced_clear(struct rscope_traced *traced);

/* @bytes is a struct rscope_record, or a struct rscope_owned_record. */
void rscope_traced_add(struct rscope_traced *traced, const void *bytes, size_t size);

/* Adds to the snapshot's QPs and events, and rewrites its failures. Returns 0 or -ENOMEM. */
int rscope_traced_show(struct rscope_traced *traced, struct rscope_snapshot *snapshot);
