/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end of a probe on iWARP, whose connections only the RDMA CM can make. */
#pragma once

#include <rdma/rdma_cma.h>

#include "probe/verbs/scratch.h"

struct rscope_iwarp_end {
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id;
	struct rscope_scratch scratch;
};

/* @fd is the TCP channel, whose addresses these use. Close the end even after a failure. */
int rscope_iwarp_listen(struct rscope_iwarp_end *end, int fd, struct rscope_probe_reply *reply,
			struct rscope_error *error);
int rscope_iwarp_accept(struct rscope_iwarp_end *end, int fd, struct rscope_probe_reply *reply,
			struct rscope_error *error);
int rscope_iwarp_connect(struct rscope_iwarp_end *end, int fd, __be16 service_port,
			 struct rscope_error *error);
void rscope_iwarp_close(struct rscope_iwarp_end *end);

/*
 * Moves @bytes to the scratch buffer that @offer names, or from it, and waits for the peer's
 * answer. Returns how long that took, or 0 if it did not come; the connection is then of no more
 * use.
 */
uint64_t rscope_iwarp_move(struct rscope_iwarp_end *end, const struct rscope_probe_reply *offer,
			   uint32_t bytes, bool outward);
