/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The benchmark of reliable multicast: its options, and what its two ends agree on. */
#pragma once

#include <rdmascope.h>

#include "../common/perf.h"
#include "../common/rc.h"
#include "../common/samples.h"
#include "proto/group.h"

#define LARGEST_MESSAGE (1 << 30)
#define MOST_SLOTS 4096
#define DEEPEST 256
#define RANDOM_PSN UINT64_MAX

/* Numbered after the library's methods. */
#define BOTH_METHODS (RSCOPE_MULTICAST_UNICAST + 1)

enum operation {
	WRITE,
	WRITE_IMMEDIATE,
	SEND,
	SEND_IMMEDIATE,
	OPERATIONS,
};

struct multicast_options {
	uint64_t method;
	uint64_t operation;
	uint64_t size;
	uint64_t count;
	uint64_t depth;
	uint64_t members; /* 0 for one a host */
	bool evict;
	uint64_t traffic_class;
	uint64_t sl;
	const char *address;
	const char *replicator;
	const char *control_socket;
	uint64_t psn;
	uint64_t receive_delay_ns;
};

extern struct multicast_options multicast;

enum multicast_message {
	ORDER = FIRST_OWN_KIND,
	ANSWER,
};

enum task {
	ENROL,	/* make a member; its description comes back in place of an answer */
	JOIN,	/* the member's invitation follows */
	EXPECT, /* a turn of messages, which fill its slots from the first */
	CHECK,	/* that it has that many of the turn's */
	LEAVE,	/* nothing comes back */
};

/* What the sender asks of a receiver. */
struct order {
	uint64_t task;
	uint64_t member; /* a receiver numbers its own in the order of their enrolment */
	uint64_t operation;
	uint64_t size;
	uint64_t slots;
	uint64_t first;
	uint64_t count;
};

struct answer {
	uint64_t wrong;	      /* messages that are missing or damaged */
	uint64_t qp_in_error; /* its QP is in error */
};

/* Never 0, since the buffers start as zeroes. */
static inline uint64_t message_seed(uint64_t message)
{
	return message + 1;
}

/* What the sender has learnt of one method. */
struct delivery {
	struct team *team;
	struct samples latencies;
	uint64_t elapsed_ns;
	uint64_t cpu_ns;
	const char *error; /* that ended it early */
};

int run_multicast_receiver(void);
int run_multicast_sender(void);

/* Returns the exit status. */
int report_multicast(struct delivery *deliveries, size_t count);
