/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of the process's threads have been waiting to send, and when. No call takes a lock. */
#pragma once

#include "datapath/wire/base.h"

/* No thread has this number. */
#define RSCOPE_UNKNOWN_THREAD 0

/* The calling thread cannot post yet. Call it all through the wait. */
void rscope_note_waiting(__u64 now);

/* It has posted or processed something, which ends a wait. Returns its number. */
unsigned int rscope_note_working(void);

/* It has been waiting for long enough to count as blocked. */
void rscope_note_blocked(__u64 now);

/*
 * When @thread was last blocked, or 0. An unknown thread may be any. When one waits for very long,
 * all count as blocked, since they may be waiting for a lock or a queue of that one's.
 */
__u64 rscope_last_blocked(unsigned int thread);
