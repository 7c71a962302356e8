// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/waits.h"

#include "proto/accounts.h"

/* Beyond this many, threads share numbers, and one can be taken for another. */
#define THREADS 256

/* A thread is blocked if that much waiting has taken at least this part of its time. */
#define SAMPLE_NS (5 * RSCOPE_MS)
#define BLOCKED_DIVISOR 4

/* Half of the longest hold: a sender that waits for this long is near its floor rate. */
#define VERY_LONG_NS (50 * RSCOPE_MS)

/* By thread, with the latest of all at RSCOPE_UNKNOWN_THREAD. */
static __u64 blocked_ns[THREADS + 1];
static __u64 all_blocked_ns;
static unsigned int threads_numbered;

static __thread struct {
	unsigned int number;
	__u64 wait_began_ns; /* 0 while it is working */
	__u64 noted_ns;
	__u64 sample_began_ns;
	__u64 sample_waited_ns;
} self;

static unsigned int own_number(void)
{
	if (self.number == RSCOPE_UNKNOWN_THREAD)
		self.number =
			1 + __atomic_fetch_add(&threads_numbered, 1, __ATOMIC_RELAXED) % THREADS;
	return self.number;
}

void rscope_note_blocked(__u64 now)
{
	rscope_store(&blocked_ns[own_number()], now);
	rscope_store(&blocked_ns[RSCOPE_UNKNOWN_THREAD], now);
}

void rscope_note_waiting(__u64 now)
{
	if (!self.wait_began_ns)
		self.wait_began_ns = self.noted_ns = now;
	self.sample_waited_ns += now - self.noted_ns;
	self.noted_ns = now;
	if (self.sample_waited_ns < SAMPLE_NS)
		return;
	if (now - self.sample_began_ns <= BLOCKED_DIVISOR * self.sample_waited_ns)
		rscope_note_blocked(now);
	if (now - self.wait_began_ns >= VERY_LONG_NS)
		rscope_store(&all_blocked_ns, now);
	self.sample_began_ns = now;
	self.sample_waited_ns = 0;
}

unsigned int rscope_note_working(void)
{
	self.wait_began_ns = 0;
	return own_number();
}

__u64 rscope_last_blocked(unsigned int thread)
{
	return rscope_max(rscope_load(&blocked_ns[thread]), rscope_load(&all_blocked_ns));
}
