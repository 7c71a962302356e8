/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The benchmark of cache-aware rate control: its options, and what its parts share. */
#pragma once

#include <rdmascope.h>

#include "../common/channel.h"
#include "../common/perf.h"
#include "../common/results.h"
#include "../common/samples.h"

#define MOST_SENDERS 64
#define MOST_PHASES 16
#define SMALLEST_MESSAGE 64
#define LARGEST_MESSAGE (1 << 30)

/* Bits, for the runs that are wanted. */
enum carc_runs {
	RUN_WITHOUT = 1,
	RUN_WITH = 2,
};

enum buffer_policy {
	AS_POOL, /* the buffer that was freed last is used first */
	AS_RING,
};

struct carc_options {
	uint64_t runs;
	uint64_t size;
	uint64_t ring;
	uint64_t flow_messages;
	uint64_t senders;
	uint64_t speeds[MOST_PHASES];
	size_t phases;
	uint64_t phase_ns;
	uint64_t settle_ns;
	const char *control_socket;
	bool write;

	uint64_t depth;
	bool hold;

	uint64_t budget;
	uint64_t burst;
	uint64_t repeats;
	uint64_t buffers;
	const char *llc_misses;
};

extern struct carc_options carc;

static inline bool wants_run(bool controlled)
{
	return carc.runs & (controlled ? RUN_WITH : RUN_WITHOUT);
}

/* In the order of a run. The QPs are connected after the plan, and clocks compared after each
 * reply. */
enum carc_message {
	PLAN = FIRST_OWN_KIND,
	READY, /* the sender's reply */
	GO,
	STOP,
	OUTCOME, /* the sender's reply */
};

struct plan {
	uint64_t runs_left; /* after this one */
	uint64_t controlled;
	uint64_t sender; /* its number */
	uint64_t size;
	uint64_t slots; /* of its part of the ring */
	uint64_t write;
	uint64_t duration_ns;
};

struct outcome {
	uint64_t completed;
	uint64_t status; /* of the first completion that failed */
};

/* Little-endian. The pattern follows it. */
struct message_header {
	__le64 sequence;
	__le64 ready_ns; /* on the sender's clock, and before any wait for credits */
};

static inline uint64_t message_seed(uint64_t sender, uint64_t sequence)
{
	return sequence * MOST_SENDERS + sender;
}

int run_consumer(void);
int run_sender(void);
int run_native(void);

/* These end the program with the library's own words. */
struct rscope_agent *open_agent(const char *alternative);
struct rscope_credits *open_credits(struct rscope_agent *agent, struct ibv_qp *qp,
				    unsigned int flags);

void put_backlog(json_t *object, struct samples *backlog, uint64_t peak);

/* As NAME_p50_ns and NAME_p99_ns. */
void put_times(json_t *object, const char *name, struct samples *times);

json_t *start_report(void);

/* Prints and frees the report, whose "runs" are there. Returns the exit status. */
int finish_report(json_t *report);
