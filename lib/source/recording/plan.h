/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which lines of a recording make up a window, in what order, and what they leave untold. */
#pragma once

#include "source/recording/parts.h"

/*
 * Leaves in @parts only the lines to take, each once and in turn, and sets their use. It warns of
 * each time in the window that the lines do not cover, and fails if they cover none of it.
 */
int rscope_plan_recording(struct rscope_recording_parts *parts, struct rscope_moment since,
			  struct rscope_moment until, struct rscope_error *error);
