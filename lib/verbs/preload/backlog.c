// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/preload/backlog.h"

#include <stdlib.h>

#include "util/clock.h"

/* Workers that re-post nothing for this long have stopped doing so. */
#define PATIENCE_NS (250 * RSCOPE_MS)

struct backlog *backlog_new(unsigned int depth)
{
	unsigned int room = rscope_max(depth, 1);
	struct backlog *backlog = calloc(1, sizeof(*backlog) + room * sizeof(struct message));

	if (backlog) {
		pthread_mutex_init(&backlog->lock, NULL);
		backlog->room = room;
	}
	return backlog;
}

__u64 backlog_now(void)
{
	return rscope_clock(CLOCK_MONOTONIC_COARSE);
}

static struct message *message_at(struct backlog *backlog, unsigned int age)
{
	unsigned int index = backlog->oldest + age;

	return &backlog->messages[index < backlog->room ? index : index - backlog->room];
}

static void settle(struct message *message)
{
	if (message->credits)
		rscope_return_credits(message->credits, message->bytes);
	message->credits = NULL;
}

static void settle_oldest(struct backlog *backlog, unsigned int count)
{
	for (; count && backlog->count; count--, backlog->count--) {
		settle(message_at(backlog, 0));
		backlog->oldest = message_at(backlog, 1) - backlog->messages;
	}
}

void backlog_add(struct backlog *backlog, struct rscope_credits *credits, __u32 bytes)
{
	pthread_mutex_lock(&backlog->lock);
	/* An SRQ can be enlarged. */
	if (backlog->count == backlog->room)
		settle_oldest(backlog, 1);
	*message_at(backlog, backlog->count++) = (struct message){ credits, bytes };
	backlog->unposted += backlog->unposted < backlog->room;
	pthread_mutex_unlock(&backlog->lock);
}

static void keep_newest(struct backlog *backlog, unsigned int count)
{
	settle_oldest(backlog, rscope_elapsed(count, backlog->count));
}

static void follow_workers(struct backlog *backlog)
{
	__u64 now = backlog_now();

	if (now >= backlog->patient_until || backlog->unposted < backlog->least_unposted)
		backlog->least_unposted = backlog->unposted;
	backlog->behind = backlog->unposted - backlog->least_unposted;
	backlog->patient_until = now + PATIENCE_NS;
	keep_newest(backlog, backlog->behind);
}

void backlog_reposted(struct backlog *backlog, unsigned int receives, bool by_worker)
{
	pthread_mutex_lock(&backlog->lock);
	/* Otherwise it is filling the queue, which says nothing of processing. */
	if (backlog->unposted) {
		backlog->unposted = rscope_elapsed(receives, backlog->unposted);
		if (by_worker)
			follow_workers(backlog);
		else
			settle_oldest(backlog, receives);
	}
	pthread_mutex_unlock(&backlog->lock);
}

__u64 backlog_polled(struct backlog *backlog)
{
	__u64 due;

	pthread_mutex_lock(&backlog->lock);
	if (backlog->behind && backlog_now() >= backlog->patient_until)
		backlog->behind = 0;
	keep_newest(backlog, backlog->behind);
	due = backlog->count ? backlog->patient_until : NEVER;
	pthread_mutex_unlock(&backlog->lock);
	return due;
}

void backlog_withdraw(struct backlog *backlog, struct rscope_credits *credits, bool shared)
{
	pthread_mutex_lock(&backlog->lock);
	/* In an SRQ they keep their places, since their buffers are still to be re-posted. */
	for (unsigned int age = 0; age < backlog->count; age++)
		if (message_at(backlog, age)->credits == credits)
			settle(message_at(backlog, age));
	if (!shared) {
		backlog->count = backlog->unposted = backlog->behind = 0;
		backlog->patient_until = 0;
	}
	pthread_mutex_unlock(&backlog->lock);
}
