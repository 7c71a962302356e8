/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The consumer's receive rings, and the messages in them in the order of their arrival. */
#pragma once

#include "../common/rc.h"
#include "carc.h"

struct source {
	struct rc_qp rc;
	struct rscope_credits *credits;
	uint64_t arrived; /* these two count messages */
	uint64_t processed;
	uint64_t flow_ready_ns; /* of its current flow, on its own clock */
	enum ibv_wc_status failure;
};

struct inbox {
	struct rc_device device;
	struct ibv_mr *ring;
	uint64_t slots; /* for each source */
	struct source sources[MOST_SENDERS];
	uint8_t *order; /* a circle of sources' numbers */
	uint64_t arrived;
	uint64_t processed;
	bool corrupt;
};

void inbox_open(struct inbox *inbox, const struct channel *channel);
void inbox_close(struct inbox *inbox);

/* Connects a fresh QP, with its ring posted. */
void inbox_connect(struct inbox *inbox, size_t number, const struct channel *channel);

/* Destroys the QPs, and forgets all that came on them. */
void inbox_reset(struct inbox *inbox);

/* Empties the CQ. Returns the bytes that have arrived. */
uint64_t inbox_collect(struct inbox *inbox);

/* Verifies the oldest message, and gives back its buffer and credits. Returns its source. */
size_t inbox_process(struct inbox *inbox);

static inline uint64_t inbox_backlog(const struct inbox *inbox)
{
	return (inbox->arrived - inbox->processed) * carc.size;
}
