/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Gives findings a start and an end. One lasts until its latest sign is a timeout old. Where its
 * rule does not time the signs, that is the latest rise of the figures that it rests on.
 */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

struct rscope_episodes {
	struct rscope_hash all;
	uint64_t timeout_ns; /* with no rise, after which a finding has ended */
	uint64_t previous_ns;
	/* @news is "began", "worsened", "was traced to its owner" or "ended", and happened at @ns.
	 */
	void (*announce)(const struct rscope_finding *finding, const char *news, uint64_t ns,
			 void *context);
	void *context;
};

void rscope_episodes_init(struct rscope_episodes *episodes);
void rscope_episodes_free(struct rscope_episodes *episodes);

/*
 * Replaces the snapshot's findings with those that last or have lately ended. They then point into
 * @episodes, until the next call. Returns 0 or -ENOMEM.
 */
int rscope_follow_findings(struct rscope_episodes *episodes, struct rscope_snapshot *snapshot);
