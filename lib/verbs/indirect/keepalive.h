/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A QP notices that its peer has gone only while it has a request outstanding. So while a writer
 * waits for its server's process, a thread of the library keeps giving the QP one.
 */
#pragma once

#include <rdmascope.h>
#include <sys/queue.h>

#include "datapath/wire/base.h"

/* What a server lets a probe do. */
struct rscope_probe_target {
	unsigned int access; /* to the byte at address; with none, a probe is an empty SEND */
	__u64 address;
	__u32 rkey;
	__be32 immediate; /* of that SEND */
};

/* Part of a writer, and under its lock. */
struct rscope_keepalive {
	LIST_ENTRY(rscope_writer) link;
	struct rscope_probe_target target;
	struct ibv_mr *byte; /* NULL unless it has been started */
	bool probing;
	__u32 quiet_ticks;
	__u32 patience_ticks; /* 0 where the QP gives up by itself */
};

/* Returns 0, or a worded errno. Neither is called under the writer's lock. */
int rscope_start_keepalive(struct rscope_writer *writer, const struct rscope_probe_target *target);
void rscope_stop_keepalive(struct rscope_writer *writer);
