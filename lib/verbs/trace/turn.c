// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/trace/turn.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPINS 1000
#define YIELDS 100

static bool may_own;

void allow_owned_turns(void)
{
	__atomic_store_n(&may_own,
			 !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0),
			 __ATOMIC_RELEASE);
}

/* In the end it sleeps, since a real-time thread yields to no lesser one. */
static void await_clear(const bool *flag)
{
	for (int tries = 0; __atomic_load_n(flag, __ATOMIC_ACQUIRE);
	     tries += tries <= SPINS + YIELDS) {
		int before = errno;

		if (tries > SPINS + YIELDS)
			syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
				&(struct timespec){ .tv_nsec = 1000 }, NULL);
		else if (tries > SPINS)
			sched_yield();
		errno = before;
	}
}

static void lock_and_evict(struct turn *turn)
{
	while (__atomic_exchange_n(&turn->is_locked, true, __ATOMIC_ACQUIRE))
		await_clear(&turn->is_locked);
	if (!turn->owner || turn->owner == __builtin_thread_pointer() || turn->is_shared)
		return;
	__atomic_store_n(&turn->is_shared, true, __ATOMIC_SEQ_CST);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	await_clear(&turn->owner_is_inside);
}

void take_shared_turn(struct turn *turn)
{
	lock_and_evict(turn);
	if (!turn->owner && __atomic_load_n(&may_own, __ATOMIC_ACQUIRE))
		__atomic_store_n(&turn->owner, __builtin_thread_pointer(), __ATOMIC_RELAXED);
}

bool *seize_turn(struct turn *turn)
{
	lock_and_evict(turn);
	return &turn->is_locked;
}
