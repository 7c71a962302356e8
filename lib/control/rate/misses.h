/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The LLC misses of the processes that return credits. */
#pragma once

#include "control/socket/clients.h"

struct rscope_misses {
	struct rscope_perf_event event;
	char missing[256]; /* why they cannot be counted; empty if they can */
	uint64_t total;
	uint64_t read_ns;
};

/* @event is a name, or NULL for the default. Only a name that nobody knows is an error. */
int rscope_misses_open(struct rscope_misses *misses, const char *event, struct rscope_error *error);

/* Counts this client's process from now on, unless it is counted already. */
void rscope_misses_follow(struct rscope_misses *misses, const struct rscope_clients *clients,
			  struct rscope_client *client);

/* The total. It is read afresh only as often as the control law looks at it. */
uint64_t rscope_misses_read(struct rscope_misses *misses, const struct rscope_clients *clients,
			    uint64_t now_ns);
