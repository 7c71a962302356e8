/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sums over local QPs, whose counts stay when a QP goes. A snapshot alone would lose them. */
#pragma once

#include "model/snapshot.h"
#include "model/verbs/lives.h"

/* Trouble earns a subject its series for this long, which outlasts an alert's window. */
#define RSCOPE_TROUBLE_NS (600 * RSCOPE_SECOND)

enum rscope_ledger_scope {
	RSCOPE_BY_HOST,
	RSCOPE_BY_JOB,
	RSCOPE_BY_PEER,
	RSCOPE_LEDGER_SCOPES,
};

/* The last is for any other. */
#define RSCOPE_LEDGER_STATES 8
extern const char *const rscope_ledger_states[RSCOPE_LEDGER_STATES];

struct rscope_ledger_account {
	struct rscope_owner owner; /* of a job; its pid and cgroup mean nothing */
	struct rscope_addr peer;
	uint64_t active_ns;
	uint64_t troubled_ns; /* when something last failed or was stalled; 0 if not lately */
	bool has_work;	      /* one of its QPs has been traced */
	bool has_failures;    /* they would have been seen */
	struct rscope_work_counts work;
	uint64_t failed_verbs;
	uint64_t failed_connects;
	/* Of the QPs that are there now. */
	struct {
		uint64_t in_state[RSCOPE_LEDGER_STATES];
		uint64_t failed;
		uint64_t traced;
		uint64_t stalled;
		uint64_t outstanding;
		uint64_t wait_ns;
	} now;
};

struct rscope_ledger {
	struct rscope_hash accounts[RSCOPE_LEDGER_SCOPES]; /* the oldest first */
	struct rscope_qp_lives lives;
	struct rscope_hash failures;
	/* The writer keeps this up, since only it knows the room. NULL until the first snapshot. */
	struct rscope_roster *roster;
};

void rscope_ledger_init(struct rscope_ledger *ledger);
void rscope_ledger_free(struct rscope_ledger *ledger);

/* Takes each snapshot in turn. Returns 0 or -ENOMEM. */
int rscope_ledger_add(struct rscope_ledger *ledger, const struct rscope_snapshot *snapshot);
