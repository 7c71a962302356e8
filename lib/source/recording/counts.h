/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each count of a snapshot gained over a window, but for those of its flows and QPs. */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

struct rscope_count_window {
	struct rscope_hash counts;
	struct rscope_hash rows; /* of the lists that are remembered */
	uint64_t snapshots;
};

void rscope_count_window_init(struct rscope_count_window *window);
void rscope_count_window_free(struct rscope_count_window *window);

/* As rscope_window_add() and rscope_window_show(). The window lasted @ns. */
int rscope_count_window_add(struct rscope_count_window *window, struct rscope_snapshot *snapshot,
			    bool inside);
int rscope_count_window_show(struct rscope_count_window *window, struct rscope_snapshot *snapshot,
			     uint64_t ns);

/* Sets each count of @sum to its value in @was, plus what it gained from @before to @now. */
void rscope_add_gains(const struct rscope_schema *schema, void *sum, const void *was,
		      const void *before, const void *now);
