// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/keeper.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/capability.h"
#include "util/descriptor.h"

/* It outlives its parent for a moment, and must not hold that one's pipes, sockets and hooks. */
static void close_the_rest(const struct rscope_keeper *keeper, bool verbose)
{
	int last = keeper->fd;

	for (int i = 0; i < RSCOPE_TRACE_MAPS; i++)
		if (rscope_loader_map_fd(keeper->loader, i) > last)
			last = rscope_loader_map_fd(keeper->loader, i);
	close_range(last + 1, ~0U, 0);
	for (int fd = 0; fd < last; fd++) {
		bool is_needed = fd == keeper->fd || (verbose && fd == STDERR_FILENO);

		for (int i = 0; i < RSCOPE_TRACE_MAPS; i++)
			is_needed |= fd == rscope_loader_map_fd(keeper->loader, i);
		if (!is_needed)
			close(fd);
	}
}

static _Noreturn void keep(const struct rscope_keeper *keeper, bool verbose)
{
	struct rscope_trace_gaps gaps = { "" };
	sigset_t all;
	char request;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "rdmascope-hooks");
	close_the_rest(keeper, verbose);
	while (TEMP_FAILURE_RETRY(recv(keeper->fd, &request, sizeof(request), 0)) > 0) {
		rscope_loader_follow(keeper->loader, &gaps);
		send(keeper->fd, &gaps, sizeof(gaps), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* Returns 0 or an errno. */
static int fork_keeper(struct rscope_keeper *keeper, bool verbose)
{
	int ends[2], err;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	child = fork();
	err = child < 0 ? errno : 0;
	keeper->fd = ends[!child];
	if (!child)
		keep(keeper, verbose);
	close(ends[1]);
	return err;
}

struct rscope_keeper *rscope_keeper_start(bool verbose)
{
	struct rscope_keeper *keeper = malloc(sizeof(*keeper));
	int err;

	if (!keeper)
		return NULL;
	keeper->fd = -1;
	keeper->loader = rscope_loader_new(verbose);
	err = keeper->loader ? fork_keeper(keeper, verbose) : errno;
	if (keeper->loader && !err)
		return keeper;
	rscope_keeper_free(keeper);
	errno = err;
	return NULL;
}

void rscope_keeper_free(struct rscope_keeper *keeper)
{
	if (!keeper)
		return;
	rscope_close_if_open(&keeper->fd);
	rscope_loader_free(keeper->loader);
	free(keeper);
}

void rscope_keeper_follow(const struct rscope_keeper *keeper, struct rscope_trace_gaps *gaps)
{
	if (send(keeper->fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(recv(keeper->fd, gaps, sizeof(*gaps), 0)) != sizeof(*gaps))
		snprintf(
			gaps->text, sizeof(gaps->text),
			"nothing is traced: rdmascope-hooks, which held the hooks, has ended; start rdmascope again");
}

int rscope_shed_admin(bool traces, bool verbose, struct rscope_keeper **keeper)
{
	*keeper = NULL;
	if (!geteuid() || !rscope_is_capable(CAP_SYS_ADMIN))
		return 0;
	if (traces)
		*keeper = rscope_keeper_start(verbose);
	return rscope_drop_capability(CAP_SYS_ADMIN);
}
