// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/closer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_THREADS 1024
#define MAX_FOR_A_SENDER 8

/* It has no other use here, and does not pile up on a thread that never takes it. */
#define INTERRUPT SIGURG

static void take_interrupt(int signal)
{
}

static void *close_and_end(void *place)
{
	int fd = *(int *)place;
	sigset_t interrupt;

	free(place);
	pthread_setname_np(pthread_self(), "closer");
	sigaction(INTERRUPT,
		  &(struct sigaction){ .sa_handler = take_interrupt, .sa_flags = SA_RESTART },
		  NULL);
	sigemptyset(&interrupt);
	sigaddset(&interrupt, INTERRUPT);
	pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
	close(fd);
	return NULL;
}

/* If it cannot, the descriptor waits for a later sweep. */
static void start(struct rscope_closing *closing)
{
	int *place = malloc(sizeof(*place));

	if (!place)
		return;
	*place = closing->fd;
	if (pthread_create(&closing->thread, NULL, close_and_end, place))
		free(place);
	else
		closing->fd = -1;
}

void rscope_closer_sweep(struct rscope_closer *closer)
{
	size_t kept = 0;

	rscope_list_for_each(closing, &closer->all) {
		if (closing->fd < 0 && !pthread_tryjoin_np(closing->thread, NULL))
			continue;
		if (closing->fd < 0)
			pthread_kill(closing->thread, INTERRUPT);
		else if (kept < MAX_THREADS)
			start(closing);
		closer->all.items[kept++] = *closing;
	}
	closer->all.count = kept;
}

/* Each one interrupts those before it, so sockets that linger cannot use up the threads. */
void rscope_close_async(struct rscope_closer *closer, int *fd, uid_t sender)
{
	struct rscope_closing *closing = *fd < 0 ? NULL : rscope_list_add(&closer->all);

	if (closing) {
		*closing = (struct rscope_closing){ .fd = *fd, .sender = sender };
		rscope_closer_sweep(closer);
	}
	*fd = -1;
}

static size_t count_from(const struct rscope_closer *closer, uid_t sender)
{
	size_t count = 0;

	rscope_list_for_each(closing, &closer->all)
		count += closing->sender == sender;
	return count;
}

bool rscope_closer_is_over_quota(struct rscope_closer *closer, uid_t sender)
{
	if (count_from(closer, sender) < MAX_FOR_A_SENDER)
		return false;
	rscope_closer_sweep(closer);
	return count_from(closer, sender) >= MAX_FOR_A_SENDER;
}

void rscope_closer_free(struct rscope_closer *closer)
{
	rscope_closer_sweep(closer);
	rscope_list_for_each(closing, &closer->all)
		if (closing->fd < 0)
			pthread_detach(closing->thread);
	free(closer->all.items);
	*closer = (struct rscope_closer){ 0 };
}

/* While a message is only peeked at, it keeps a reference to each descriptor that does not fit. */
ssize_t rscope_receive_untrusted(int fd, void *bytes, size_t size, int *passed, int flags)
{
	_Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(*passed))];
	struct iovec vector = { bytes, size };
	struct msghdr message = { .msg_iov = &vector,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = passed ? sizeof(control) : 0 };
	ssize_t got = recvmsg(fd, &message, flags | MSG_PEEK | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = got < 0 ? NULL : CMSG_FIRSTHDR(&message);

	if (passed)
		*passed = -1;
	if (passed && rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(passed, CMSG_DATA(rights), sizeof(*passed));
	if (got <= 0)
		return got;
	if (message.msg_flags & MSG_CTRUNC) {
		errno = ETOOMANYREFS;
		return -1;
	}
	/* On a stream, more may have come since. */
	return recv(fd, bytes, (size_t)got < size ? (size_t)got : size, flags);
}

/*
 * Huge pages can fail to fault in, and a file that shrinks leaves a hole: both are SIGBUS. A large
 * one takes long to free. Only memory has seals, so no other file system is asked anything.
 */
bool rscope_is_sealed_memfd(int fd, size_t least_bytes, size_t most_bytes)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs kind;
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && seals & F_SEAL_GROW && !fstatfs(fd, &kind) &&
	       kind.f_type == TMPFS_MAGIC && !fstat(fd, &status) &&
	       (size_t)status.st_size >= least_bytes && (size_t)status.st_size <= most_bytes &&
	       (size_t)status.st_blocks * S_BLKSIZE <= most_bytes + status.st_blksize;
}
