/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who waited for whom in some recordings, and what the other end was doing then. */
#pragma once

#include "model/ends.h"

/* Clocks are taken to differ by this much, unless the recordings show more. */
#define RSCOPE_CLOCK_DOUBT_NS RSCOPE_SECOND

/* A host with a recording, or an address with none. */
struct rscope_party {
	struct rscope_text name;
	const struct rscope_recorded_host *recording;
	uint64_t failed_ns;    /* when one of its QPs first failed, or 0 */
	uint64_t waited_ns;    /* when it first began to wait, or 0 */
	uint64_t link_down_ns; /* or 0 */
	uint64_t worked_ns; /* its latest completion on a QP to another host that had no trouble */
	uint64_t skew_ns;   /* the least by which the two ends of its QPs were connected apart */
	bool has_skew;
	bool gets_rnr_naks;
};

enum rscope_wait_cause {
	RSCOPE_UNREACHED,    /* nothing tells the peer from the path, or from the waiter */
	RSCOPE_FOLLOWS,	     /* the peer was already in trouble with another */
	RSCOPE_PEER_STOPPED, /* its recording breaks off */
	RSCOPE_PEER_ENDED,
	RSCOPE_PEER_FAILED, /* by an error that was no wait */
	RSCOPE_PEER_NOT_READY,
};

struct rscope_wait {
	struct rscope_party *waiter;
	struct rscope_party *peer;
	const struct rscope_local_qp *qp;    /* NULL if only packets or counters tell of it */
	const struct rscope_local_qp *other; /* its other end, or NULL */
	uint64_t began_ns;
	uint64_t noticed_ns; /* when it failed, or was known to be stuck */
	uint64_t cause_ns;
	uint64_t
		margin_ns; /* by which two hosts' clocks would have to differ to change the cause */
	enum rscope_wait_cause cause;
	bool not_ready; /* it was told that the peer has no receive */
	bool passed;	/* the work went on */
};

struct rscope_waits {
	const struct rscope_snapshot *snapshot;
	struct rscope_directory directory;
	struct rscope_hash parties;
	RSCOPE_LIST(struct rscope_wait) list; /* of the first incident, oldest first */
	size_t later;			      /* that were left out of it */
	uint64_t doubt_ns;		      /* by which the clocks may differ */
	int err;
};

/* Returns 0 or -ENOMEM. Free @waits either way. */
int rscope_find_waits(struct rscope_waits *waits, const struct rscope_snapshot *snapshot);
void rscope_waits_free(struct rscope_waits *waits);
