/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs and connections that the hooks saw fail. */
#pragma once

#include "datapath/verbs/record.h"
#include "model/host.h"
#include "util/hash.h"

struct rscope_failures {
	struct rscope_hash verbs; /* each with the one that failed longest ago first */
	struct rscope_hash connects;
	uint64_t forgotten;
};

void rscope_failures_init(struct rscope_failures *failures);
void rscope_failures_clear(struct rscope_failures *failures);

/* @who is the one attempt. Failures that libraries provoke on purpose are left out. */
void rscope_note_failed_verb(struct rscope_failures *failures, const struct rscope_record *record,
			     const struct rscope_attempts *who);
void rscope_note_failed_connect(struct rscope_failures *failures,
				const struct rscope_failed_connect *failed);

/* @who has reached its peer. */
void rscope_note_connected(struct rscope_failures *failures, const struct rscope_attempts *who);

/* Rewrites host->failed_verbs and host->failed_connects. Returns 0 or -ENOMEM. */
int rscope_show_failures(const struct rscope_failures *failures, struct rscope_host *host);
