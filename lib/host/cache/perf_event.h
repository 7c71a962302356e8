/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One perf event: found by name, opened on CPUs or threads, and read as one scaled count. */
#pragma once

#include <linux/perf_event.h>
#include <sched.h>

#include "model/host.h"
#include "util/error.h"

struct rscope_perf_event {
	char name[64];
	struct perf_event_attr attr;
	cpu_set_t readers; /* if several CPUs share each counter, one CPU for each; else empty */
};

/* As read() gives it. */
struct rscope_perf_sample {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct rscope_perf_counter {
	int fd;
	struct rscope_perf_sample last;
};

/* The sum of an event's counters. */
struct rscope_perf_sum {
	RSCOPE_LIST(struct rscope_perf_counter) counters;
	struct rscope_reading reading;
	uint64_t read_ns;
};

int rscope_perf_event_named(const char *name, struct rscope_perf_event *event,
			    struct rscope_error *error);

/*
 * What would have been counted between two samples, had the event not shared its counter. Moves
 * @last on, unless the event wanted to run and never did: then it returns false, and that time is
 * made up for in a later interval.
 */
bool rscope_perf_scale(struct rscope_perf_sample *last, const struct rscope_perf_sample *now,
		       uint64_t *gain);

int rscope_perf_add_cpu(struct rscope_perf_sum *sum, const struct rscope_perf_event *event,
			int cpu);

/* Threads that it starts from now on are counted with it. */
int rscope_perf_add_thread(struct rscope_perf_sum *sum, const struct rscope_perf_event *event,
			   pid_t thread);

/* Leaves the sum closed unless it has every thread, of which there may be at most @most. */
void rscope_perf_add_process(struct rscope_perf_sum *sum, const struct rscope_perf_event *event,
			     uint32_t pid, size_t most);

void rscope_perf_read(struct rscope_perf_sum *sum, uint64_t now_ns);
void rscope_perf_close(struct rscope_perf_sum *sum);
