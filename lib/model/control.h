/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What 'agent --control' is doing to traffic. Bytes are payload, and rates are bytes a second. */
#pragma once

#include <stdint.h>

#include "model/owner.h"
#include "model/schema/field.h"
#include "proto/group.h"
#include "proto/limit.h"
#include "util/list.h"

/* What holds a sender to its grant. */
enum rscope_actuator {
	RSCOPE_UNENFORCED,
	RSCOPE_BY_TC,	 /* the sender's agent delays its packets */
	RSCOPE_BY_POSTS, /* the library in the sending process delays its posts */
	RSCOPE_BY_ACKS,	 /* the receiver's agent delays its own ACKs */
	RSCOPE_ACTUATORS,
};

/* A QP of this host that draws on its pool of credits. */
struct rscope_inflow {
	struct rscope_addr src;
	struct rscope_addr dst;
	uint32_t qpn; /* this host's */
	uint8_t actuator;
	bool active;
	bool let_go; /* by the law; it then has no credit or rate */
	struct rscope_owner owner;
	uint64_t share; /* of the budget */
	uint64_t backlog;
	uint64_t credit; /* these two are its latest grant */
	uint64_t rate;
	uint64_t processing_rate;
	uint64_t arrived_bytes;
	uint64_t processed_bytes;
	uint64_t grants;
	uint64_t throttled_ns; /* during which it was sending and had no credit */
};

/* A QP of another host, whose agent grants this host what it may send to it. */
struct rscope_outflow {
	struct rscope_addr dst;
	uint32_t qpn; /* at the destination */
	uint8_t actuator;
	bool let_go;
	uint64_t credit;
	uint64_t rate;
	uint64_t grants;
	struct rscope_pacing pacing; /* for held posts, those count as its delayed packets */
};

/* A QP of this host whose indirect writes the tc program resolves. Resends count again. */
struct rscope_offloaded {
	struct rscope_addr src;
	struct rscope_addr dst;
	uint32_t qpn; /* this host's */
	uint32_t slots;
	struct rscope_owner owner;
	uint64_t resolved;
	uint64_t refused;
};

enum rscope_control_counter {
	RSCOPE_GRANTS_ISSUED,	  /* by this host, whatever enforces them */
	RSCOPE_GRANTS_RECEIVED,	  /* from other agents */
	RSCOPE_MESSAGES_FORGED,	  /* refused: not made with the shared key, or for other hosts */
	RSCOPE_MESSAGES_REPLAYED, /* refused: seen before, overtaken, or for an earlier agent */
	RSCOPE_UNPACED_PACKETS,	  /* should have been delayed, but a table or the queue was full */
	RSCOPE_QDISC_DROPS,	  /* by fq on the paced interfaces, of any traffic */
	RSCOPE_WRITES_RESOLVED,
	RSCOPE_WRITES_REFUSED, /* a null pointer, out of bounds, or no such offer */
	RSCOPE_CONTROL_COUNTERS,
};

struct rscope_control {
	bool present; /* nothing else here means anything without it */
	bool dry_run;
	bool channel;		 /* to other agents, is on */
	uint64_t ack_timeout_ns; /* that QPs are assumed to have */
	uint64_t full_budget;
	uint64_t budget; /* as LLC misses have left it */
	uint64_t backlog;
	uint64_t llc_misses;   /* of the processes that return credits, unless ... */
	char llc_missing[256]; /* ... this says why it runs on credits alone */
	uint64_t counts[RSCOPE_CONTROL_COUNTERS];
	RSCOPE_LIST(struct rscope_limit) limits;
	RSCOPE_LIST(struct rscope_inflow) inflows;
	RSCOPE_LIST(struct rscope_outflow) outflows;
	RSCOPE_LIST(struct rscope_offloaded) offloaded;
	RSCOPE_LIST(struct rscope_replicated) groups;
	RSCOPE_LIST(struct rscope_replica) members; /* of those, in their order */
};

static inline void rscope_control_free(struct rscope_control *control)
{
	rscope_release(&rscope_control_schema, control);
	*control = (struct rscope_control){ 0 };
}
