/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What happened between two times, from an agent's series of snapshots, whose counts only grow. */
#pragma once

#include "model/snapshot.h"
#include "source/recording/counts.h"
#include "source/recording/qps.h"

struct rscope_window {
	struct rscope_hash flows;
	struct rscope_hash findings;
	struct rscope_hash events;
	struct rscope_qp_window qps;
	struct rscope_count_window counts; /* of all else */
	struct rscope_control control;	   /* as it last was, without its lists */
	uint64_t snapshots;
	uint64_t start_ns; /* 0 until a snapshot is inside */
	uint64_t previous_ns;
	uint64_t summing_line; /* this run's last before the window, if it summed flows; or 0 */
	uint64_t summing_ns;
	uint64_t most_flows; /* in a line inside that summed some */
	uint32_t previous_run;
	bool has_packets;
};

void rscope_window_init(struct rscope_window *window);
void rscope_window_free(struct rscope_window *window);

/*
 * Takes the next snapshot. What it adds to the one before counts if it is @inside; otherwise it is
 * only the baseline. It leaves @snapshot as it was. This and the next return 0 or -ENOMEM.
 */
int rscope_window_add(struct rscope_window *window, struct rscope_snapshot *snapshot, bool inside);

/* Turns the last snapshot that was added into the window's. It then points into @window. */
int rscope_window_show(struct rscope_window *window, struct rscope_snapshot *snapshot);
