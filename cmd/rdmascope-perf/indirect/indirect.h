/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The benchmark of indirect writes: its options, and what its two ends agree on. */
#pragma once

#include <rdmascope.h>

#include "../common/perf.h"
#include "../common/rc.h"
#include "../common/results.h"
#include "../common/samples.h"

/* An ordinary WRITE, numbered after the library's methods. */
#define PLAIN (RSCOPE_INDIRECT_RPC + 1)
#define METHODS (PLAIN + 1)

#define LARGEST_WRITE (1 << 20)
#define MOST_DEPTH 256
#define MOST_WRITES 100000000
#define POINTERS 16

/* The client's choices. */
struct indirect_plan {
	uint64_t size;
	uint64_t count;
	uint64_t depth;
	uint64_t immediate;
	uint64_t lanes; /* a QP for each method */
	uint64_t methods[METHODS];
	uint64_t optional; /* go on without a method that cannot be had */
};

struct indirect_options {
	struct indirect_plan plan;
	bool immediate;
	uint64_t delay_ns;
	const char *control_socket;
};

extern struct indirect_options indirect;

/* After the plan, each lane's QP is connected and gets a struct indirect_offer. Turns follow. */
enum indirect_message {
	INDIRECT_PLAN = FIRST_OWN_KIND,
	BEGIN_TURN,
	SERVING, /* the server's reply */
	END_TURN,
	VERDICT, /* the server's reply */
};

struct indirect_offer {
	struct rscope_table_description description;
	char refusal[512]; /* empty if there is none */
};

/* Some consecutive writes by one method. One of no writes ends the run. */
struct turn {
	uint64_t lane;
	uint64_t first;
	uint64_t count;
};

struct verdict {
	uint64_t checked; /* writes that no later one of the turn has covered */
	uint64_t wrong;
	uint64_t cpu_ns;
};

/* Where a write goes. */
struct place {
	uint32_t slot;
	uint32_t offset;
};

const char *method_name(uint64_t method);

/* How many writes the server's region holds side by side. Later ones go round again. */
uint64_t place_count(void);
struct place place_of(uint64_t write);

/* Each pointer's buffer, within the region. */
uint32_t slots_used(void);
size_t buffer_bytes(void);
size_t buffer_start(uint32_t slot);

/* The methods share the region, so no two may write the same bytes. */
static inline uint64_t write_seed(uint64_t lane, uint64_t write)
{
	return write * METHODS + lane;
}

/* What the client has learnt of one method. */
struct measurement {
	uint64_t asked;
	uint64_t method;
	struct samples latencies;
	uint64_t elapsed_ns;
	struct verdict total;
};

int run_indirect_server(void);
int run_indirect_client(void);

/* Returns the exit status. */
int report_indirect(struct measurement *measurements, size_t count);
