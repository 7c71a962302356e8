// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "util/clock.h"
#include "util/thread.h"

struct entry {
	struct rscope_record record;
	STAILQ_ENTRY(entry) link;
};

struct rscope_spool {
	const struct rscope_spool_ops *ops;
	void *context;
	size_t room;
	pthread_t thread;

	pthread_mutex_t lock; /* over what follows */
	pthread_cond_t changed;
	STAILQ_HEAD(, entry) waiting;
	size_t waiting_bytes;
	struct entry *current;
	uint64_t dropped;
	bool closed;
};

static struct entry *take_oldest(struct rscope_spool *spool)
{
	struct entry *entry = STAILQ_FIRST(&spool->waiting);

	STAILQ_REMOVE_HEAD(&spool->waiting, link);
	spool->waiting_bytes -= entry->record.size;
	return entry;
}

static void free_entry(struct entry *entry)
{
	free(entry->record.bytes);
	free(entry);
}

static void deliver_oldest(struct rscope_spool *spool)
{
	struct entry *entry = spool->current = take_oldest(spool);
	uint64_t dropped = spool->dropped;

	spool->dropped = 0;
	entry->record.moved_ns = rscope_clock(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&spool->lock);
	spool->ops->deliver(spool->context, &entry->record, dropped);
	pthread_mutex_lock(&spool->lock);
	spool->current = NULL;
	free_entry(entry);
}

static void *deliver_all(void *context)
{
	struct rscope_spool *spool = context;

	pthread_mutex_lock(&spool->lock);
	while (!spool->closed || !STAILQ_EMPTY(&spool->waiting)) {
		if (STAILQ_EMPTY(&spool->waiting))
			pthread_cond_wait(&spool->changed, &spool->lock);
		else
			deliver_oldest(spool);
	}
	pthread_mutex_unlock(&spool->lock);
	if (spool->ops->release)
		spool->ops->release(spool->context);
	free(spool);
	return NULL;
}

struct rscope_spool *rscope_spool_open(size_t room, const struct rscope_spool_ops *ops,
				       void *context)
{
	struct rscope_spool *spool = malloc(sizeof(*spool));
	int err;

	if (!spool)
		return NULL;
	*spool = (struct rscope_spool){ .ops = ops,
					.context = context,
					.room = room,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER };
	STAILQ_INIT(&spool->waiting);
	err = rscope_start_thread(&spool->thread, deliver_all, spool);
	if (!err)
		return spool;
	free(spool);
	errno = err;
	return NULL;
}

int rscope_spool_add(struct rscope_spool *spool, struct rscope_record *record)
{
	struct entry *entry = malloc(sizeof(*entry));

	if (!entry) {
		free(record->bytes);
		return -ENOMEM;
	}
	entry->record = *record;
	pthread_mutex_lock(&spool->lock);
	while (!STAILQ_EMPTY(&spool->waiting) &&
	       spool->waiting_bytes + record->size > spool->room) {
		free_entry(take_oldest(spool));
		spool->dropped++;
	}
	STAILQ_INSERT_TAIL(&spool->waiting, entry, link);
	spool->waiting_bytes += record->size;
	pthread_cond_signal(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	return 0;
}

static bool has_work(const struct rscope_spool *spool)
{
	return spool->current || !STAILQ_EMPTY(&spool->waiting);
}

bool rscope_spool_is_busy(struct rscope_spool *spool, uint64_t *stalled_ns)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC), moved_ns = now_ns;
	bool busy;

	pthread_mutex_lock(&spool->lock);
	busy = has_work(spool);
	if (spool->current)
		moved_ns = __atomic_load_n(&spool->current->record.moved_ns, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&spool->lock);
	*stalled_ns = rscope_elapsed(moved_ns, now_ns);
	return busy;
}

void rscope_spool_close(struct rscope_spool *spool)
{
	pthread_t thread = spool->thread;
	bool busy;

	pthread_mutex_lock(&spool->lock);
	busy = has_work(spool);
	spool->closed = true;
	pthread_cond_signal(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	if (busy)
		pthread_detach(thread);
	else
		pthread_join(thread, NULL);
}
