/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes one snapshot of several hosts' windows. All of these return 0 or -ENOMEM. */
#pragma once

#include "model/snapshot.h"

/* It starts as all zeroes. */
struct rscope_merger {
	struct rscope_snapshot sum;
	struct rscope_pool pool;
	bool has_packets;
};

/* Copies what @snapshot has, and marks each thing with @name, which must last. */
int rscope_merge_host(struct rscope_merger *merger, const struct rscope_snapshot *snapshot,
		      const char *name);

/* Puts the sum in @snapshot, which must list its hosts. It then points into @merger. */
int rscope_show_merged(struct rscope_merger *merger, struct rscope_snapshot *snapshot);

void rscope_merger_free(struct rscope_merger *merger);

/* Gives @host the addresses that one host's @snapshot shows to be its own. */
int rscope_note_addresses(struct rscope_recorded_host *host,
			  const struct rscope_snapshot *snapshot);
