/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Senders, a network and a consumer around the control law, in simulated time. As under fq, a
 * sender commits to departure times a window ahead, and grants take a while to reach it.
 */
#pragma once

#include "control/rate/carc.h"
#include "proto/grant.h"

#define WORLD_SENDERS 8
#define WORLD_WINDOW 4 /* messages */
#define WORLD_RING 65536

struct world_sender {
	/* The test's. */
	int host;
	int user;
	int process;
	double offered; /* bytes a second that it has to send */
	bool ignored;	/* the consumer leaves its messages unprocessed */

	struct rscope_carc_qp qp;
	struct rscope_grant grant;
	struct rscope_grant coming;
	struct rscope_spending spending;
	uint64_t departures[WORLD_WINDOW];
	uint64_t posted;
	uint64_t delivered;
	uint64_t offer_ns;
	uint64_t unseen; /* of its backlog, by an agent that started late */
};

struct world {
	/* The test's. */
	uint64_t message_bytes;
	uint64_t step_ns;
	double speed;	      /* of the consumer, in bytes a second */
	uint64_t cache_bytes; /* a backlog beyond this misses on every line; 0 for no such limit */
	double spilled_speed; /* in its place, with a backlog beyond the cache; 0 for the same */
	double full_speed; /* and with the ring full, when the buffer just read is the next filled
			    */
	bool no_pmu;
	uint64_t batch_messages; /* it waits for this many, and then returns them all at once */
	uint64_t kept_messages;	 /* it keeps the latest, until more come */
	uint64_t ring_messages;	 /* up to WORLD_RING */
	bool uncontrolled;
	int senders;
	struct world_sender sender[WORLD_SENDERS];
	struct rscope_carc pool;
	struct rscope_consumer processes[WORLD_SENDERS];

	uint64_t now_ns;
	uint64_t tick_ns;
	uint64_t grants_arrive_ns;
	uint8_t ring[WORLD_RING];
	uint64_t head;
	uint64_t tail;
	double work;
};

struct world_result {
	uint64_t peak_backlog;
	double throughput;
	double let_go_part; /* of the time, for the first process */
	double rates[WORLD_SENDERS];
};

struct world_result world_run(struct world *world, uint64_t ns);

/* The new one knows only @seen_bytes of each backlog, which were being resent as it began. */
void world_restart_agent(struct world *world, uint64_t seen_bytes);
