/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A lock that costs no atomic instruction while one thread alone uses it, as is usual for a QP.
 *
 * The first thread to take it owns it, and only says when it is inside. A second thread ends that
 * for good: membarrier() makes sure that either it sees the owner inside, or the owner sees it.
 */
#pragma once

#include <stdbool.h>

/* It starts as zeroes. */
struct turn {
	void *owner;
	bool owner_is_inside;
	bool is_shared;
	bool is_locked;
};

/* Call it once in a process. Until then, or if the kernel refuses, no thread owns a turn. */
void allow_owned_turns(void);

void take_shared_turn(struct turn *turn);

/* Returns what end_turn() needs. */
static inline bool *take_turn(struct turn *turn)
{
	if (__builtin_expect(__atomic_load_n(&turn->owner, __ATOMIC_RELAXED) ==
				     __builtin_thread_pointer(),
			     true)) {
		__atomic_store_n(&turn->owner_is_inside, true, __ATOMIC_RELAXED);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (__builtin_expect(!__atomic_load_n(&turn->is_shared, __ATOMIC_ACQUIRE), true))
			return &turn->owner_is_inside;
		__atomic_store_n(&turn->owner_is_inside, false, __ATOMIC_RELEASE);
	}
	take_shared_turn(turn);
	return &turn->is_locked;
}

static inline void end_turn(bool *taken)
{
	__atomic_store_n(taken, false, __ATOMIC_RELEASE);
}

/* For a thread that only visits, and must not become the owner. */
bool *seize_turn(struct turn *turn);
