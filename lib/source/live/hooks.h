/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts the engine on interfaces, and takes it off again, leaving other programs as they were. */
#pragma once

#include "model/snapshot.h"
#include "source/live/kernel.h"

struct rscope_hook_options {
	const char *const *interfaces;
	size_t interface_count;
	bool xdp;
	bool clsact; /* filters, even where the kernel has tcx */
	bool promiscuous;
	bool patient; /* an interface that is not there is waited for, and is no error */
};

struct rscope_hooks;

/* Needs no privilege, so that a mistyped name is reported as that. */
int rscope_hooks_check(const struct rscope_hook_options *options, struct rscope_error *error);

/* Attaches to nothing yet. It lists its interfaces in @snapshot, and warns there. */
int rscope_hooks_new(const struct rscope_hook_options *options, struct rscope_kernel *kernel,
		     struct rscope_snapshot *snapshot, struct rscope_hooks **hooks,
		     struct rscope_error *error);
void rscope_hooks_free(struct rscope_hooks *hooks);

/*
 * Leaves the engine on those of @names that exist now, and on no other. Returns the first failure,
 * having tried the rest. An interface that has refused is not tried again unless it is made anew.
 */
int rscope_hooks_follow(struct rscope_hooks *hooks, const char *const *names, size_t count,
			struct rscope_error *error);

bool rscope_hooks_are_on(const struct rscope_hooks *hooks, const char *name);
