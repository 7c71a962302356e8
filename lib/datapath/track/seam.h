/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that the engine asks of its surroundings. The BPF and the native build each define these. */
#pragma once

#include "datapath/track/state.h"

/* The whole frame, for what lies past the cursor's window. */
struct rscope_frame;

/* Copies bytes out of the frame, or returns false if they were not all captured. */
RSCOPE_INLINE bool rscope_frame_read(const struct rscope_frame *frame, __u32 offset, void *to,
				     __u64 bytes);

/* Where and when it came. This may read the clock. */
RSCOPE_INLINE struct rscope_arrival rscope_arrival_of(const struct rscope_frame *frame);

/* The entry, or NULL. No lock may be held across these, nor across any other call below. */
RSCOPE_INLINE void *rscope_find(enum rscope_table table, const struct rscope_key *key);

/* The same for a QP that is likely to be asked for again and again. */
RSCOPE_INLINE struct rscope_qp *rscope_find_busy_qp(const struct rscope_key *key);

/* A new entry is all zeroes. NULL means that the table is full. */
RSCOPE_INLINE void *rscope_find_or_add(enum rscope_table table, const struct rscope_key *key);

RSCOPE_INLINE struct rscope_psn_bucket *rscope_psn_bucket(__u32 index);

/* CPUs share these with no lock. */
RSCOPE_INLINE struct rscope_shortcut *rscope_shortcut(__u32 index);

/* Counts for frames that belong to no flow. They are this CPU's own, and need no lock. */
RSCOPE_INLINE struct rscope_tally *rscope_loose_tally(void);

RSCOPE_INLINE const volatile struct rscope_engine_config *rscope_config(void);

RSCOPE_INLINE void rscope_lock(struct bpf_spin_lock *lock);
RSCOPE_INLINE void rscope_unlock(struct bpf_spin_lock *lock);

/* Calls @step at most @times, until it returns true. @context must be on the stack. */
RSCOPE_INLINE void rscope_repeat(__u32 times, long (*step)(__u32 index, void *context),
				 void *context);
