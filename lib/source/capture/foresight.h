/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Brings a frame's entries into the cache a few frames before its turn. It remembers what the last
 * frame with the same hosts and QP number used. A wrong guess costs only time.
 */
#pragma once

#include "datapath/track/state.h"
#include "source/capture/record.h"

struct rscope_habit {
	struct rscope_qp *qp; /* in a pooled table, and perhaps removed from it; or NULL */
	struct rscope_shortcut *shortcut;
};

struct rscope_foresight {
	struct rscope_habit *habit; /* of the frame whose turn it is */
	struct rscope_habit *coming[RSCOPE_RECORDS_AHEAD];
	size_t turn;
	struct rscope_habit *habits;
	size_t habit_count;		/* a power of two, or 0 */
	struct rscope_habit unforeseen; /* shared by all other frames */
};

/* The caller frees ->habits. */
void rscope_foresight_init(struct rscope_foresight *foresight);

/* Moves on by a frame. @ahead is as a record has it, and @qps how many are tracked. */
void rscope_foresee(struct rscope_foresight *foresight, const uint8_t *ahead, size_t qps);
