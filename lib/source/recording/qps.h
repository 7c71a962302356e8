/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The QPs, failed verbs and failed connects that were there at any time in a window. */
#pragma once

#include "model/snapshot.h"
#include "model/verbs/lives.h"

struct rscope_qp_window {
	struct rscope_qp_lives lives;
	RSCOPE_LIST(struct rscope_local_qp) past; /* that no later line can have */
	struct rscope_hash failures;
	uint64_t most_omitted; /* by a line, and not known from another */
	uint64_t dropped;      /* for want of room in ->past */
};

void rscope_qp_window_init(struct rscope_qp_window *window);
void rscope_qp_window_free(struct rscope_qp_window *window);

/* As rscope_window_add() and rscope_window_show(). @start_ns is 0 for a line before the window. */
int rscope_qp_window_add(struct rscope_qp_window *window, const struct rscope_snapshot *snapshot,
			 uint64_t start_ns);
int rscope_qp_window_show(struct rscope_qp_window *window, struct rscope_snapshot *snapshot);
