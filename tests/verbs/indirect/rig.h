/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two connected QPs whose requests run only when a test says so, and an agent that only agrees. */
#pragma once

#include <rdmascope.h>

#include "proto/control.h"

#define QUEUE_ROOM 256

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge list[4];
	char inlined[16];
};

struct end {
	struct ibv_qp qp;
	struct ibv_qp_attr attr;
	struct end *peer;
	struct request sends[QUEUE_ROOM], receives[QUEUE_ROOM];
	struct ibv_wc completions[QUEUE_ROOM];
	bool is_dead;		     /* it answers nothing */
	_Atomic unsigned int posted; /* also by the library's thread */
	unsigned int run, awaited, received, completed, polled;
};

struct rig {
	struct end client, server;
	struct ibv_pd pd;
	struct ibv_device_attr device;

	/* The agent's. */
	int refusal;
	struct rscope_offer_request offered;
	__u64 *words;
};

extern struct rig rig;

void reset_rig(void);

/* Runs the oldest request, or flushes it if the QP has failed. False if none can run. */
bool run_one(struct end *end);
bool poll_one(struct end *end, struct ibv_wc *wc);
void *bytes_at(uint64_t address);
