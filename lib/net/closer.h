/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Descriptors that a client has had a hand in. Closing one can take as long as the client likes: a
 * socket may linger, a FUSE file waits for its server, and a connection releases whatever is still
 * queued on it. So each is closed on a thread of its own.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "util/list.h"

#define RSCOPE_NO_SENDER ((uid_t)-1)

struct rscope_closing {
	int fd; /* -1 once its thread has it */
	uid_t sender;
	pthread_t thread;
};

/* It starts as zeroes. */
struct rscope_closer {
	RSCOPE_LIST(struct rscope_closing) all;
};

/* Takes over *@fd, if that is open. @sender is the user who passed it, if one did. */
void rscope_close_async(struct rscope_closer *closer, int *fd, uid_t sender);

/* Whether so many of this user's are still closing that no more should be taken. */
bool rscope_closer_is_over_quota(struct rscope_closer *closer, uid_t sender);

/* Forgets those that have closed, and cuts short any wait that a signal can. Call it regularly. */
void rscope_closer_sweep(struct rscope_closer *closer);

/* Waits for none. What is left goes with the process. */
void rscope_closer_free(struct rscope_closer *closer);

/*
 * Like recv() on a Unix socket, but it never leaves the kernel to release a descriptor in this
 * thread. It takes one into *@passed, or with NULL none. A message that has more stays queued, and
 * the error is ETOOMANYREFS. Unless it is -1, *@passed is the caller's even after an error.
 */
ssize_t rscope_receive_untrusted(int fd, void *bytes, size_t size, int *passed, int flags);

/* Whether a descriptor that was passed is plain memory, whose size is in that range for good. */
bool rscope_is_sealed_memfd(int fd, size_t least_bytes, size_t most_bytes);
