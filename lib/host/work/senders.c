// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/work/senders.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "host/owners/process.h"
#include "util/clock.h"

/* So that a flood of connections cannot hold up an update. */
#define MOST_IN_A_ROUND 1024

/* A user may have a quarter of them, or with a cookie three quarters. */
#define MOST_SENDERS 4096

#define HELLO_NS (10 * RSCOPE_SECOND)

void rscope_end_sender(struct rscope_senders *senders, struct rscope_sender *sender)
{
	rscope_listener_hang_up(&senders->listener, &sender->connection);
	rscope_close_async(&senders->listener.closer, &sender->sheet, RSCOPE_NO_SENDER);
	sender->has_ended = true;
}

static bool has_hung_up(const struct rscope_sender *sender)
{
	return poll(&(struct pollfd){ sender->connection, POLLRDHUP, 0 }, 1, 0) > 0;
}

bool rscope_sender_has_left(struct rscope_senders *senders, struct rscope_sender *sender)
{
	struct rscope_sheet_head head;

	if (sender->connection >= 0 && !has_hung_up(sender))
		return false;
	rscope_listener_hang_up(&senders->listener, &sender->connection);
	return !sender->start || pread(sender->sheet, &head, sizeof(head), 0) != sizeof(head) ||
	       !(head.gaps & 1U << RSCOPE_GAP_UNATTENDED) ||
	       rscope_thread_start(sender->copy.owner.pid) != sender->start;
}

/* The kernel gives PIDs out in turn, so none recurs in the moment that a connection waits. */
static void describe(struct rscope_sender *sender)
{
	uint32_t pid = sender->copy.owner.pid;

	sender->start = rscope_thread_start(pid);
	rscope_describe_process(pid, &sender->copy.owner);
	if (sender->copy.owner.pid != pid || rscope_thread_start(pid) != sender->start) {
		sender->copy.owner = (struct rscope_owner){ .pid = pid, .command = "?" };
		sender->start = 0;
	}
}

static void hear(struct rscope_senders *senders, struct rscope_sender *sender)
{
	struct rscope_closer *closer = &senders->listener.closer;
	struct rscope_trace_hello hello = { 0 };
	bool is_known;
	ssize_t got = -1;
	int fd = -1;

	if (rscope_closer_is_over_quota(closer, sender->uid))
		errno = EAGAIN;
	else
		got = rscope_receive_untrusted(sender->connection, &hello, sizeof(hello), &fd,
					       MSG_DONTWAIT);
	if (got < 0 && fd < 0 && errno == EAGAIN &&
	    rscope_clock(CLOCK_MONOTONIC) - sender->came_ns < HELLO_NS)
		return;
	is_known = got == sizeof(hello) && hello.cookie == senders->cookie;
	if (is_known && hello.version != RSCOPE_TRACE_VERSION)
		senders->other_version_pid = sender->copy.owner.pid;
	if (!is_known || hello.version != RSCOPE_TRACE_VERSION || fd < 0 ||
	    !rscope_is_sealed_memfd(fd, sizeof(struct rscope_sheet), sizeof(struct rscope_sheet))) {
		rscope_close_async(closer, &fd, sender->uid);
		rscope_end_sender(senders, sender);
		return;
	}
	epoll_ctl(senders->listener.epoll, EPOLL_CTL_DEL, sender->connection, NULL);
	sender->sheet = fd;
	senders->greeted++;
	describe(sender);
}

/* Each takes two descriptors, and the rest of the program needs some too. */
static bool has_room_for(const struct rscope_senders *senders, uid_t uid)
{
	struct rlimit files = { 0 };
	size_t all = 0, own = 0, most;

	getrlimit(RLIMIT_NOFILE, &files);
	most = rscope_min(MOST_SENDERS, files.rlim_cur / 3);
	rscope_list_for_each(sender, &senders->all) {
		all += !sender->has_ended;
		own += !sender->has_ended && sender->uid == uid;
	}
	return all < most && own < (senders->cookie ? most - most / 4 : most / 4);
}

/* One with no PID is outside our namespace, and would pass for the kernel. */
static void admit(struct rscope_senders *senders, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct rscope_sender *sender = NULL;
	struct ucred peer = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (peer.pid > 0 && has_room_for(senders, peer.uid))
		sender = rscope_list_add(&senders->all);
	else if (peer.pid > 0)
		senders->over_quota_pid = peer.pid;
	if (!sender) {
		rscope_listener_hang_up(&senders->listener, &fd);
		return;
	}
	*sender = (struct rscope_sender){ .connection = fd,
					  .sheet = -1,
					  .uid = peer.uid,
					  .came_ns = rscope_clock(CLOCK_MONOTONIC),
					  .copy.owner.pid = peer.pid };
	epoll_ctl(senders->listener.epoll, EPOLL_CTL_ADD, fd, &event);
	hear(senders, sender);
	if (sender->has_ended)
		senders->all.count--;
}

void rscope_greet_senders(struct rscope_senders *senders)
{
	struct epoll_event events[64];

	/* They only wake the caller. */
	epoll_wait(senders->listener.epoll, events, RSCOPE_ARRAY_SIZE(events), 0);
	rscope_list_for_each(sender, &senders->all)
		if (!sender->has_ended && sender->sheet < 0)
			hear(senders, sender);
	for (int i = 0; i < MOST_IN_A_ROUND; i++) {
		int fd = accept4(senders->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			break;
		admit(senders, fd);
	}
	rscope_closer_sweep(&senders->listener.closer);
}
