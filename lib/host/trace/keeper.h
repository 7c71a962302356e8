/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding a module's BTF takes CAP_SYS_ADMIN, and a module can come at any time. So the service
 * leaves that capability to a child, the keeper, which holds the hooks and reads no input.
 */
#pragma once

#include "host/trace/loader.h"

/*
 * For a process that is not root's but has CAP_SYS_ADMIN: gives that up, after starting a keeper if
 * @traces. Capabilities are a thread's, so call it while there is only one. Sets *@loader to the
 * keeper's, or to NULL if there is none. Returns 0 or -errno.
 */
int rscope_shed_admin(bool traces, bool verbose, struct rscope_loader **loader);

/* For the loader. It returns the socket to ask through, or -errno; closing it ends the keeper. */
int rscope_start_keeper(struct rscope_loader *loader);
void rscope_ask_keeper(int fd, struct rscope_trace_gaps *gaps);
