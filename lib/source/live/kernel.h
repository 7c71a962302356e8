/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine loaded into the kernel. Attaching it is the business of hooks.h. */
#pragma once

#include "datapath/track/ring.h"
#include "source/collect/tables.h"
#include "util/error.h"

struct rscope_kernel;

enum rscope_program {
	RSCOPE_PROGRAM_TC_INGRESS,
	RSCOPE_PROGRAM_TC_EGRESS,
	RSCOPE_PROGRAM_XDP,
};

enum {
	RSCOPE_LOAD_XDP = 1 << 0,
	RSCOPE_LOAD_FOR_REPLAY = 1 << 1,
	RSCOPE_LOAD_VERBOSE = 1 << 2, /* libbpf's messages and the verifier's go to stderr */
};

int rscope_kernel_load(const struct rscope_engine_options *options, unsigned int flags,
		       struct rscope_kernel **kernel, struct rscope_error *error);
void rscope_kernel_free(struct rscope_kernel *kernel);

int rscope_kernel_program_fd(const struct rscope_kernel *kernel, enum rscope_program program);
int rscope_kernel_table_fd(const struct rscope_kernel *kernel, enum rscope_table table);

/* The programs count nothing until this turns them on. */
void rscope_kernel_set_observing(struct rscope_kernel *kernel, bool observing);

/* Runs an Ethernet frame through an engine that was loaded for replay. 0 or a negative errno. */
int rscope_kernel_replay(struct rscope_kernel *kernel, enum rscope_program program,
			 const struct rscope_arrival *arrival, const __u8 *bytes, __u32 captured);

struct rscope_tables *rscope_kernel_tables(struct rscope_kernel *kernel);

/*
 * Shows @see the ring's frames, oldest first, while the hooks go on writing. Returns whether any
 * earlier frame has been overwritten.
 */
bool rscope_kernel_visit_ring(const struct rscope_kernel *kernel,
			      void (*see)(void *context, struct rscope_ring_slot *copy),
			      void *context);
