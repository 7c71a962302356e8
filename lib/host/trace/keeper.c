// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/keeper.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/capability.h"

static _Noreturn void keep(struct rscope_loader *loader, int fd)
{
	struct rscope_trace_gaps gaps = { "" };
	sigset_t all;
	char request;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "rdmascope-hooks");
	prctl(PR_SET_DUMPABLE, 0);
	while (recv(fd, &request, sizeof(request), 0) > 0) {
		rscope_loader_follow(loader, &gaps);
		send(fd, &gaps, sizeof(gaps), MSG_NOSIGNAL);
	}
	_exit(0);
}

int rscope_start_keeper(struct rscope_loader *loader)
{
	int ends[2], err;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	child = fork();
	err = child < 0 ? -errno : 0;
	close(ends[!!child]);
	if (!child)
		keep(loader, ends[1]);
	if (err)
		close(ends[0]);
	return err ?: ends[0];
}

void rscope_ask_keeper(int fd, struct rscope_trace_gaps *gaps)
{
	if (send(fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(recv(fd, gaps, sizeof(*gaps), 0)) != sizeof(*gaps))
		snprintf(
			gaps->text, sizeof(gaps->text),
			"nothing is traced: the process that held the hooks has ended, so restart the agent");
}

int rscope_shed_admin(bool traces, bool verbose, struct rscope_loader **loader)
{
	int err;

	*loader = NULL;
	if (!geteuid() || !rscope_is_capable(CAP_SYS_ADMIN))
		return 0;
	*loader = traces ? rscope_loader_new(verbose) : NULL;
	err = *loader ? rscope_loader_set_apart(*loader) : 0;
	return err ?: rscope_drop_capability(CAP_SYS_ADMIN);
}
