/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts the hooks on the kernel's verbs layer, as many as this kernel and its modules have room for.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum rscope_trace_map {
	RSCOPE_RECORDS_MAP,
	RSCOPE_COUNTS_MAP,
	RSCOPE_TOLD_QPS_MAP,
	RSCOPE_ROLES_MAP,
	RSCOPE_STEPS_MAP,
	RSCOPE_TRACE_MAPS,
};

/* What is not traced and why, with the remedy. Empty if all is. */
struct rscope_trace_gaps {
	char text[256];
};

struct rscope_loader;

/* Makes the maps, and attaches nothing yet. Returns NULL, with errno set, if it cannot. */
struct rscope_loader *rscope_loader_new(bool verbose);
void rscope_loader_free(struct rscope_loader *loader);

int rscope_loader_map_fd(const struct rscope_loader *loader, enum rscope_trace_map map);

/*
 * Attaches the hooks of any module that has come since the last call, and is cheap if none has. It
 * changes how libbpf loads fentry and fexit programs, so it is for the keeper's process alone.
 */
void rscope_loader_follow(struct rscope_loader *loader, struct rscope_trace_gaps *gaps);

/* Whether the kernel has its RDMA core, as a module or built in. */
bool rscope_has_rdma_core(void);
