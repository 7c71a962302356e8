// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A program that stops polling would leave its last messages unrepaired, and its peers' without an
 * ACK. So a thread takes the endpoint's work over whenever a tick passes with no poll.
 */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "dgram/provider/provider.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/thread.h"

#define TICK_NS (10 * RSCOPE_MS)

/* Returns when to look again. */
static uint64_t take_over(struct diwarp_ep *ep)
{
	uint64_t until_ns;

	pthread_mutex_lock(&ep->domain->lock);
	rdm_progress(ep->rdm);
	until_ns = ep->minder.watches_until_ns = rdm_due_ns(ep->rdm) ?: UINT64_MAX;
	pthread_mutex_unlock(&ep->domain->lock);
	return until_ns;
}

static void *mind(void *context)
{
	struct diwarp_ep *ep = context;
	struct diwarp_minder *minder = &ep->minder;
	struct pollfd watched[] = { { minder->wake_fd, POLLIN, 0 },
				    { rdm_socket(ep->rdm), POLLIN, 0 } };
	uint64_t seen = UINT64_MAX;

	while (!__atomic_load_n(&minder->should_stop, __ATOMIC_RELAXED)) {
		uint64_t polls = __atomic_load_n(&minder->polls, __ATOMIC_RELAXED),
			 wait_ns = TICK_NS;
		bool is_left_alone = polls == seen;
		struct timespec wait;

		if (is_left_alone)
			wait_ns = rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), take_over(ep));
		seen = polls;
		wait = rscope_timespec(wait_ns);
		if (ppoll(watched, 1 + is_left_alone, &wait, NULL) > 0 && watched[0].revents)
			eventfd_read(minder->wake_fd, &(eventfd_t){ 0 });
	}
	return NULL;
}

static void wake(struct diwarp_minder *minder)
{
	minder->watches_until_ns = 0;
	eventfd_write(minder->wake_fd, 1);
}

void diwarp_relieve_minder(struct diwarp_ep *ep)
{
	__atomic_store_n(&ep->minder.polls, ep->minder.polls + 1, __ATOMIC_RELAXED);
	if (ep->minder.watches_until_ns)
		wake(&ep->minder);
}

void diwarp_alert_minder(struct diwarp_ep *ep)
{
	if (rdm_due_ns(ep->rdm) && rdm_due_ns(ep->rdm) < ep->minder.watches_until_ns)
		wake(&ep->minder);
}

int diwarp_start_minder(struct diwarp_ep *ep)
{
	int err;

	ep->minder.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ep->minder.wake_fd < 0)
		return errno;
	err = rscope_start_thread(&ep->minder.thread, mind, ep);
	if (err)
		rscope_close_if_open(&ep->minder.wake_fd);
	return err;
}

void diwarp_stop_minder(struct diwarp_ep *ep)
{
	if (ep->minder.wake_fd < 0)
		return;
	__atomic_store_n(&ep->minder.should_stop, true, __ATOMIC_RELAXED);
	eventfd_write(ep->minder.wake_fd, 1);
	pthread_join(ep->minder.thread, NULL);
	rscope_close_if_open(&ep->minder.wake_fd);
}
