// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Finding signalled work that waits too long. A request that has completed looks the same until the
 * program polls, so a stall also says whether a completion would have been seen.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/trace/tracer.h"

#define STALL_NS (3 * RSCOPE_SECOND)

/* A QP that gets this small a share of its link is slow, but has not stalled. */
#define LEAST_SHARE 1000
#define ASSUMED_GBITS 10

/* While others complete work, one may only be waiting for its turn among so many. */
#define LARGEST_CROWD 64

/* One may have raced with the completion. */
#define LATE_SWEEPS 2

static struct {
	__u64 waiting;	    /* QPs, at the last tick */
	__u64 completed_ns; /* when any had last completed a request */
} crowd;

static long link_gbits(const struct traced_qp *qp)
{
	char path[IBV_SYSFS_PATH_MAX + 32], text[16] = "";
	int fd;

	snprintf(path, sizeof(path), "%s/ports/%u/rate", qp->context->device->ibdev_path,
		 qp->story.place.port);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		(void)!read(fd, text, sizeof(text) - 1);
		close(fd);
	}
	return strtol(text, NULL, 10) > 0 ? strtol(text, NULL, 10) : ASSUMED_GBITS;
}

static __u64 patience_for(struct traced_qp *qp, const struct request *request, __u64 now_ns)
{
	__u64 bytes = qp->slot->largest_completed;

	if (request)
		bytes = request->bytes + (request->has_lead ? request->lead.bytes : 0);
	qp->seen.gbits = qp->seen.gbits ?: link_gbits(qp);
	if (now_ns - crowd.completed_ns < STALL_NS)
		bytes *= rscope_min(rscope_max(crowd.waiting, 1), LARGEST_CROWD);
	return STALL_NS + bytes * 8 * LEAST_SHARE / qp->seen.gbits;
}

/* This thread has descriptors of its own, so it borrows the program's. */
static bool has_no_event(int channel_fd)
{
	int process = (int)syscall(SYS_pidfd_open, getpid(), 0);
	struct pollfd channel = { (int)syscall(SYS_pidfd_getfd, process, channel_fd, 0), POLLIN,
				  0 };
	bool is_quiet = channel.fd >= 0 && !poll(&channel, 1, 0);

	if (channel.fd >= 0)
		close(channel.fd);
	if (process >= 0)
		close(process);
	return is_quiet;
}

/* A completion from before the arming raises no event, and one that is raised may lie unread. */
static bool awaits_event(const struct traced_cq *cq, const struct request *request)
{
	if (!cq->waiters || !rscope_load(&cq->is_armed))
		return false;
	if (rscope_load(&cq->drains) == rscope_load(&cq->drains_at_arming) &&
	    !(request && request->armings == rscope_load(&cq->armings)))
		return false;
	return rscope_load(cq->waiters) || has_no_event(cq->channel_fd);
}

/* Returns whether all that was in the CQ a while ago has been taken by now. */
static bool note_progress(struct traced_qp *qp, __u64 now_ns)
{
	struct rscope_traced_qp *slot = qp->slot;
	struct sighting *seen = &qp->seen;
	__u64 drains = qp->cq ? rscope_load(&qp->cq->drains) : 0;
	__u64 taken = qp->cq ? rscope_load(&qp->cq->taken) : 0;
	__u64 completions = rscope_load(&slot->completions),
	      receives = rscope_load(&slot->receives);
	bool is_swept = drains != seen->drains ||
			(qp->cq && rscope_elapsed(seen->swept_at, taken) > (__u64)qp->cq->capacity);

	if (drains != seen->drains || taken != seen->taken)
		qp->story.polled_ns = now_ns;
	/* After a stall, a receive must not pass for the sends' going on. */
	if (completions != seen->completions ||
	    (receives != seen->receives && !qp->story.waiting_ns && !qp->story.stall.since_ns))
		qp->story.completed_ns = now_ns;
	if (completions != seen->completions)
		crowd.completed_ns = now_ns;
	seen->completions = completions;
	seen->receives = receives;
	seen->drains = drains;
	seen->taken = taken;
	if (is_swept)
		seen->swept_at = taken;
	return is_swept;
}

static void record_stall(struct traced_qp *qp, const struct request *request, __u64 requests,
			 __u64 now_ns)
{
	struct rscope_traced_stall *stall = &qp->story.stall;
	bool polling = qp->seen.late_sweeps >= LATE_SWEEPS && now_ns - qp->seen.swept_ns < STALL_NS;

	/* Work that nobody looks for must not hide an earlier stall that was real. */
	if (!polling && stall->polling && !stall->lasts)
		return;
	*stall = (struct rscope_traced_stall){ .since_ns = qp->story.waiting_ns,
					       .until_ns = now_ns,
					       .requests = requests,
					       .polling = polling,
					       .lasts = true };
	if (!request)
		return;
	stall->kind = request->kind;
	stall->bytes = request->bytes;
	if (request->has_lead && request->lead.largest > request->bytes) {
		stall->kind = request->lead.kind;
		stall->bytes = request->lead.largest;
	}
}

static void go_on_waiting(struct traced_qp *qp, __u64 requests, bool is_swept, __u64 now_ns)
{
	const struct request *request = oldest_request(qp, qp->story.waiting_for);
	struct sighting *seen = &qp->seen;
	__u64 patience_ns = STALL_NS;

	if (seen->waited_ns + LATE_SWEEPS * TICK_NS < STALL_NS)
		return;
	if (!qp->story.stall.lasts)
		patience_ns = patience_for(qp, request, now_ns);
	if (seen->waited_ns + LATE_SWEEPS * TICK_NS < patience_ns)
		return;
	if (is_swept || awaits_event(qp->cq, request)) {
		seen->late_sweeps++;
		seen->swept_ns = now_ns;
	}
	if (seen->waited_ns >= patience_ns)
		record_stall(qp, request, requests, now_ns);
}

static void watch_qp(struct traced_qp *qp, __u64 now_ns, __u64 passed_ns)
{
	struct rscope_traced_story *story = &qp->story;
	bool is_swept = note_progress(qp, now_ns);
	__u64 reaped = __atomic_load_n(&qp->slot->reaped, __ATOMIC_ACQUIRE);
	__u64 requests =
		rscope_elapsed(reaped, __atomic_load_n(&qp->slot->signalled, __ATOMIC_ACQUIRE));

	if (rscope_load(&qp->slot->broken_ns) || story->state == IBV_QPS_ERR ||
	    story->state == IBV_QPS_SQD)
		requests = 0;
	if (requests && story->waiting_ns && story->waiting_for == reaped) {
		qp->seen.waited_ns += passed_ns;
		go_on_waiting(qp, requests, is_swept, now_ns);
	} else {
		story->waiting_ns = requests ? rscope_clock(CLOCK_MONOTONIC) : 0;
		story->waiting_for = reaped;
		story->stall.lasts = false;
		qp->seen.waited_ns = qp->seen.late_sweeps = 0;
	}
	publish_story(qp);
}

void watch_qps(__u64 now_ns, __u64 passed_ns)
{
	struct traced_qp *qp;
	__u64 waiting = 0;

	LIST_FOREACH(qp, &traced_qps, link) {
		if (!qp->slot)
			continue;
		watch_qp(qp, now_ns, passed_ns);
		waiting += !!qp->story.waiting_ns;
	}
	crowd.waiting = waiting;
}

void note_last_progress(struct traced_qp *qp, __u64 now_ns)
{
	note_progress(qp, now_ns);
	qp->story.stall.lasts = false;
}
