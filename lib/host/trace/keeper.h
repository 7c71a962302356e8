/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A child process, the keeper, attaches and holds the hooks. It reads no input. Finding a module's
 * BTF takes CAP_SYS_ADMIN and a module can come at any time, so this lets the agent give that up.
 * The kernel also takes seconds to remove the hooks, and this way nobody waits for it.
 */
#pragma once

#include "host/trace/loader.h"

struct rscope_keeper {
	struct rscope_loader *loader; /* for its maps */
	int fd;
};

/* Returns NULL, with errno set, if it cannot. */
struct rscope_keeper *rscope_keeper_start(bool verbose);

/* The keeper ends then, as it does when this process dies. */
void rscope_keeper_free(struct rscope_keeper *keeper);

/* Has the keeper do rscope_loader_follow(), and waits for it. */
void rscope_keeper_follow(const struct rscope_keeper *keeper, struct rscope_trace_gaps *gaps);

/*
 * For a process that is not root's but has CAP_SYS_ADMIN: gives that up, after starting a keeper if
 * @traces. Capabilities are a thread's, so call it while there is only one. Sets *@keeper, to NULL
 * if there is none. Returns 0 or -errno.
 */
int rscope_shed_admin(bool traces, bool verbose, struct rscope_keeper **keeper);
