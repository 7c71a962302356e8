/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An agent in a thread, for one connection. It takes a group's page, which a test then writes. */
#pragma once

#include <pthread.h>

#include "proto/control.h"

#define MOCK_GROUP_ID 77
#define MOCK_RKEY 0x12345678

struct mock {
	/* How it answers. */
	int refusal;
	enum rscope_group_stage stage;
	bool dies; /* once it has accepted a group */

	/* What it has seen. */
	unsigned int shares, creations, deleted_id;
	struct rscope_enrolment sender;
	struct rscope_group_page *page;

	char folder[64], path[80];
	int listener, client;
	pthread_t thread;
};

extern struct mock mock;

void mock_start(void);
void mock_stop(void);

/* As if it had been killed. It takes the next connection as a new agent would. */
void mock_hang_up(void);
