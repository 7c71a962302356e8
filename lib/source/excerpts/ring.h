/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The latest frames of a capture that cannot be read twice. The hooks have a ring of their own. */
#pragma once

#include "source/source.h"

struct rscope_ring;

/* Unless frames are to be kept @whole, it never holds payload. NULL if there is no memory. */
struct rscope_ring *rscope_ring_new(size_t bytes, bool whole);
void rscope_ring_free(struct rscope_ring *ring);

/* Fills the ring. */
struct rscope_tap rscope_ring_tap(struct rscope_ring *ring);

/* Shows @to its frames, oldest first. Returns whether any earlier one has been dropped. */
bool rscope_ring_replay(struct rscope_ring *ring, struct rscope_tap to);

/* The same for the hooks' ring. */
bool rscope_ring_replay_hooks(const struct rscope_kernel *kernel, struct rscope_tap to);
