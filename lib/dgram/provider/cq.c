// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Completion queues. Reading one is what makes its endpoints work. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "dgram/provider/provider.h"
#include "util/clock.h"
#include "util/descriptor.h"

static bool feeds(const struct diwarp_ep *ep, const struct diwarp_cq *cq)
{
	return ep->enabled && (ep->tx.cq == cq || ep->rx.cq == cq);
}

struct diwarp_operation *diwarp_begin(struct diwarp_ep *ep, void *context, uint64_t kind,
				      uint64_t flags)
{
	const struct diwarp_queue *queue = kind & FI_SEND ? &ep->tx : &ep->rx;
	struct diwarp_operation *operation = malloc(sizeof(*operation));

	if (!operation)
		return NULL;
	*operation = (struct diwarp_operation){
		.entry = { .op_context = context, .flags = kind },
		.source = FI_ADDR_NOTAVAIL,
		.is_silent = queue->is_selective && !(flags & FI_COMPLETION),
	};
	TAILQ_INSERT_TAIL(&ep->posted, operation, link);
	return operation;
}

void diwarp_abandon(struct diwarp_ep *ep, struct diwarp_operation *operation)
{
	TAILQ_REMOVE(&ep->posted, operation, link);
	free(operation);
}

void diwarp_complete(struct diwarp_ep *ep, struct diwarp_operation *operation, int error)
{
	struct diwarp_cq *cq = operation->entry.flags & FI_SEND ? ep->tx.cq : ep->rx.cq;

	if (operation->is_silent && !error) {
		diwarp_abandon(ep, operation);
		return;
	}
	operation->error = error;
	TAILQ_REMOVE(&ep->posted, operation, link);
	TAILQ_INSERT_TAIL(&cq->completed, operation, link);
	diwarp_cq_wake(cq);
}

static void progress(struct diwarp_cq *cq)
{
	struct diwarp_ep *ep;

	LIST_FOREACH(ep, &cq->domain->endpoints, link) {
		if (!feeds(ep, cq))
			continue;
		if (ep->is_reliable) {
			rdm_progress(ep->rdm);
			diwarp_relieve_minder(ep);
		} else {
			diwarp_poll_unreliable(ep);
		}
	}
}

/*
 * Open MPI reads until there is nothing, and only then lets the application see its message. So
 * the read that follows a fruitful one does not ask Linux again.
 */
static void refill(struct diwarp_cq *cq)
{
	if (!cq->was_just_filled)
		progress(cq);
	cq->was_just_filled = !TAILQ_EMPTY(&cq->completed);
}

/* Returns the one after it. */
static struct diwarp_operation *drop(struct diwarp_cq *cq, struct diwarp_operation *operation)
{
	struct diwarp_operation *next = TAILQ_NEXT(operation, link);

	TAILQ_REMOVE(&cq->completed, operation, link);
	free(operation);
	return next;
}

static ssize_t read_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
	struct diwarp_cq *cq = (void *)fid;
	struct diwarp_operation *next;
	ssize_t given = 0;

	pthread_mutex_lock(&cq->domain->lock);
	if (!count)
		progress(cq);
	else if (TAILQ_EMPTY(&cq->completed))
		refill(cq);
	for (next = TAILQ_FIRST(&cq->completed); next && !next->error && (size_t)given < count;
	     next = drop(cq, next), given++) {
		/* Each format is the start of the next larger. */
		memcpy((char *)entries + given * cq->entry_bytes, &next->entry, cq->entry_bytes);
		if (sources)
			sources[given] = next->source;
	}
	if (!given && (!next || next->error))
		given = next ? -FI_EAVAIL : -FI_EAGAIN;
	pthread_mutex_unlock(&cq->domain->lock);
	return given;
}

static ssize_t read_entries(struct fid_cq *fid, void *entries, size_t count)
{
	return read_from(fid, entries, count, NULL);
}

static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct diwarp_cq *cq = (void *)fid;
	struct diwarp_operation *next;
	bool found;

	pthread_mutex_lock(&cq->domain->lock);
	next = TAILQ_FIRST(&cq->completed);
	found = next && next->error;
	if (found) {
		/* It starts as a tagged entry does. */
		memcpy(entry, &next->entry, sizeof(next->entry));
		entry->olen = next->excess_bytes;
		entry->err = entry->prov_errno = next->error;
		entry->err_data = entry->err_data_size ? entry->err_data : NULL;
		entry->err_data_size = 0;
		drop(cq, next);
	}
	pthread_mutex_unlock(&cq->domain->lock);
	return found ? 1 : -FI_EAGAIN;
}

static const char *describe_error(struct fid_cq *fid, int code, const void *data, char *text,
				  size_t room)
{
	if (text)
		snprintf(text, room, "%s", fi_strerror(code));
	return fi_strerror(code);
}

static int watch(const struct diwarp_cq *cq, int fd)
{
	if (fd < 0)
		return fd;
	return epoll_ctl(cq->waiter, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN }) &&
			       errno != EEXIST
		       ? -errno
		       : 0;
}

int diwarp_cq_trywait(struct diwarp_cq *cq)
{
	struct diwarp_ep *ep;
	eventfd_t signals;
	int err = 0;

	if (cq->waiter < 0)
		return -FI_EINVAL;
	pthread_mutex_lock(&cq->domain->lock);
	LIST_FOREACH(ep, &cq->domain->endpoints, link)
		if (feeds(ep, cq) && !err)
			err = watch(cq, ep->is_reliable ? rdm_socket(ep->rdm)
							: rscope_dgram_arm(ep->qp));
	if (!err && (!TAILQ_EMPTY(&cq->completed) || !eventfd_read(cq->signal, &signals)))
		err = -FI_EAGAIN;
	cq->asleep = !err;
	cq->was_just_filled = false;
	pthread_mutex_unlock(&cq->domain->lock);
	return err;
}

static ssize_t wait_and_read_from(struct fid_cq *fid, void *entries, size_t count,
				  fi_addr_t *sources, const void *condition, int timeout_ms)
{
	uint64_t deadline = rscope_clock(CLOCK_MONOTONIC) + timeout_ms * RSCOPE_MS;
	struct diwarp_cq *cq = (void *)fid;

	for (;;) {
		ssize_t given = read_from(fid, entries, count, sources);
		struct timespec left =
			rscope_timespec(rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), deadline));
		int err;

		if (given != -FI_EAGAIN ||
		    __atomic_exchange_n(&cq->signalled, false, __ATOMIC_RELAXED))
			return given;
		err = diwarp_cq_trywait(cq);
		if (err && err != -FI_EAGAIN)
			return err;
		if (!err && ppoll(&(struct pollfd){ cq->waiter, POLLIN, 0 }, 1,
				  timeout_ms < 0 ? NULL : &left, NULL) <= 0)
			return -FI_EAGAIN;
		if (timeout_ms >= 0 && !left.tv_sec && !left.tv_nsec)
			return read_from(fid, entries, count, sources);
	}
}

static ssize_t wait_and_read(struct fid_cq *fid, void *entries, size_t count, const void *condition,
			     int timeout_ms)
{
	return wait_and_read_from(fid, entries, count, NULL, condition, timeout_ms);
}

void diwarp_cq_wake(struct diwarp_cq *cq)
{
	if (cq->asleep)
		cq->asleep = eventfd_write(cq->signal, 1);
}

static int signal_cq(struct fid_cq *fid)
{
	struct diwarp_cq *cq = (void *)fid;

	__atomic_store_n(&cq->signalled, true, __ATOMIC_RELAXED);
	return eventfd_write(cq->signal, 1) ? -FI_EINVAL : 0;
}

static int control_cq(struct fid *fid, int command, void *argument)
{
	const struct diwarp_cq *cq = (void *)fid;

	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	*(int *)argument = cq->waiter;
	return cq->waiter < 0 ? -FI_ENODATA : 0;
}

static void free_cq(struct diwarp_cq *cq)
{
	rscope_close_if_open(&cq->waiter);
	rscope_close_if_open(&cq->signal);
	for (struct diwarp_operation *next = TAILQ_FIRST(&cq->completed); next;)
		next = drop(cq, next);
	free(cq);
}

static int close_cq(struct fid *fid)
{
	struct diwarp_cq *cq = (void *)fid;
	int err = diwarp_drop(cq->domain, &cq->users);

	if (!err)
		free_cq(cq);
	return err;
}

static int open_waiter(struct diwarp_cq *cq)
{
	cq->waiter = epoll_create1(EPOLL_CLOEXEC);
	if (cq->waiter < 0)
		return -errno;
	cq->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return cq->signal < 0 ? -errno : watch(cq, cq->signal);
}

int diwarp_open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened,
		   void *context)
{
	static const size_t entry_bytes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	static struct fi_ops object_ops = OBJECT_OPS(close_cq, UNSUPPORTED, control_cq);
	static struct fi_ops_cq ops = {
		.size = sizeof(ops),
		.read = read_entries,
		.readfrom = read_from,
		.readerr = read_error,
		.sread = wait_and_read,
		.sreadfrom = wait_and_read_from,
		.signal = signal_cq,
		.strerror = describe_error,
	};
	bool waits = attr->wait_obj == FI_WAIT_UNSPEC || attr->wait_obj == FI_WAIT_FD;
	struct diwarp_cq *cq;
	int err;

	if (attr->format >= RSCOPE_ARRAY_SIZE(entry_bytes) ||
	    (!waits && attr->wait_obj != FI_WAIT_NONE))
		return -FI_ENOSYS;
	cq = malloc(sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	*cq = (struct diwarp_cq){
		.fid = { { FI_CLASS_CQ, context, &object_ops }, &ops },
		.domain = (void *)domain,
		.entry_bytes = entry_bytes[attr->format],
		.waiter = -1,
		.signal = -1,
	};
	TAILQ_INIT(&cq->completed);
	err = waits ? open_waiter(cq) : 0;
	if (err) {
		free_cq(cq);
		return err;
	}
	diwarp_adopt(cq->domain);
	*opened = &cq->fid;
	return 0;
}
