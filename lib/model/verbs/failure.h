/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What failed before there was any traffic: a call of a verb, or a connection. */
#pragma once

#include "model/verbs/qp.h"

/* Of each list. Repeats are counted in one item, and beyond this the oldest make room. */
#define RSCOPE_KEPT_FAILURES 256

enum rscope_verb_cause {
	RSCOPE_CAUSE_UNKNOWN,
	RSCOPE_CAUSE_MEMLOCK,
	RSCOPE_CAUSE_BAD_ADDRESS,
	RSCOPE_CAUSE_EMPTY_GID,
	RSCOPE_CAUSE_NO_NEIGHBOUR,
	RSCOPE_CAUSE_NO_ROUTE,
	RSCOPE_CAUSE_GID_MISMATCH, /* the source GID is not of the peer's family or scope */
	RSCOPE_CAUSE_BAD_MASK,	   /* for that change of state */
	RSCOPE_VERB_CAUSES,
};

/* NULL for RSCOPE_CAUSE_UNKNOWN. */
const char *rscope_verb_cause_name(unsigned int cause);

/* Who tried what, and how often. */
struct rscope_attempts {
	struct rscope_owner owner;
	char device[RSCOPE_DEVICE_NAME]; /* empty if it is not known */
	uint32_t port;			 /* 0, likewise */
	uint32_t qpn;			 /* 0 if it was not about a QP */
	struct rscope_qp_peer peer;
	uint64_t count;
	uint64_t first_ns;
	uint64_t last_ns;
	const char *host; /* only among several hosts */
};

struct rscope_failed_verb {
	struct rscope_attempts attempts;
	char verb[32];	/* "ibv_reg_mr" */
	uint32_t error; /* an errno */
	uint8_t cause;
	bool has_gid_index;
	uint16_t gid_index;
	uint64_t asked_bytes; /* these three are 0 unless it was to pin memory */
	uint64_t pinned_bytes;
	uint64_t limit_bytes;
};

enum rscope_connect_outcome {
	RSCOPE_CONNECT_REJECTED,
	RSCOPE_CONNECT_UNANSWERED,
	RSCOPE_CONNECT_NO_ADDRESS, /* the peer's address or its route did not resolve */
	RSCOPE_CONNECT_ERROR,
	RSCOPE_CONNECT_OUTCOMES,
};

const char *rscope_connect_outcome_name(unsigned int outcome);

/* By the RDMA CM. */
struct rscope_failed_connect {
	struct rscope_attempts attempts;
	uint8_t outcome;
	uint16_t reject_reason; /* the IB CM's, or 0 */
	uint32_t error;		/* an errno, or 0 */
	uint64_t connected_ns;	/* when its owner later reached that peer and service, or 0 */
};
