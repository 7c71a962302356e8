/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Makes a capture's history. The engine tells which entries it has touched, and only those are read
 * when a slot ends, so the cost follows the frames and not the flows.
 */
#pragma once

#include "model/history/history.h"
#include "source/capture/native.h"

struct rscope_sampler;

/* No entry may be removed from @engine while this lasts. Returns NULL if there is no memory. */
struct rscope_sampler *rscope_sampler_new(struct rscope_history *history,
					  struct rscope_native *engine);

/* Before the engine gets a frame of that time. */
void rscope_sampler_advance(struct rscope_sampler *sampler, uint64_t wall_ns);

/* Takes what is left, and frees it. */
void rscope_sampler_finish(struct rscope_sampler *sampler);
