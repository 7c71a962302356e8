/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Joining a group over the RDMA CM. The connection has no QP of its own: the request carries the
 * member's description, the reply its invitation, and "ready to use" says that it has joined.
 */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* What a rejection can carry, which here is its cause in words. */
#define RSCOPE_REJECTION_BYTES 148

/* An event that has been acknowledged, so that its identifier can be destroyed. */
struct rscope_cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	uint8_t data[UINT8_MAX + 1]; /* zeroes after what it carried */
};

/* A negative @timeout_ms is none. */
uint64_t rscope_deadline_after(int timeout_ms);

/* NULL, with a worded errno, if it cannot. */
struct rdma_event_channel *rscope_open_cm(void);

/* False if none has come by the deadline. */
bool rscope_next_cm_event(struct rdma_event_channel *channel, uint64_t deadline_ns,
			  struct rscope_cm_event *event);
