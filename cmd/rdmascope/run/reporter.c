// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The process that writes the closing line. 'run' becomes the program, so that its PID, signals
 * and status are the program's own. This one stands aside, in another session, and waits.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "closing_line.h"

#define PROGRAM_FD STDIN_FILENO

static void *await_program(void *argument)
{
	struct rscope_run_tally *tally = argument;

	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = PROGRAM_FD, .events = POLLIN }, 1, -1));
	sem_post(&tally->ending);
	return NULL;
}

static _Noreturn void stand_by(struct rscope_run_tally *tally, int pidfd)
{
	pthread_t waiter;

	/* It must keep no pipe open but standard error, and no file system busy. */
	dup2(pidfd, PROGRAM_FD);
	close(STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	(void)!chdir("/");
	if (pthread_create(&waiter, NULL, await_program, tally))
		await_program(tally);
	TEMP_FAILURE_RETRY(sem_wait(&tally->ending));
	if (!tally->never_ran)
		tell_closing_line(tally);
	sem_post(&tally->told);
	_exit(0);
}

/* As a container's first process does. */
static bool adopts_orphans(void)
{
	int is_subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

/*
 * The program must not find a child that it did not start, so the reporter is orphaned. Where it
 * would only be adopted back, it stays a child with no exit signal, which wait() passes over.
 */
static bool start_reporter(struct rscope_run_tally *tally, int pidfd)
{
	bool stays = adopts_orphans();
	pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
	sigset_t all;
	int status;

	if (child < 0)
		return false;
	if (child) {
		if (stays || TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) < 0)
			return true;
		errno = WEXITSTATUS(status);
		return !status;
	}
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	child = stays ? 0 : fork();
	if (!child)
		stand_by(tally, pidfd);
	_exit(child < 0 ? errno : 0);
}

static struct rscope_run_tally *make_tally(void)
{
	int id = shmget(IPC_PRIVATE, sizeof(struct rscope_run_tally), 0600);
	struct rscope_run_tally *tally;
	char name[64];

	if (id < 0)
		return NULL;
	tally = rscope_attach_tally(id);
	shmctl(id, IPC_RMID, NULL);
	if (!tally || getrandom(&tally->cookie, sizeof(tally->cookie), 0) < 0)
		return NULL;
	sem_init(&tally->ending, true, 0);
	sem_init(&tally->told, true, 0);
	snprintf(name, sizeof(name), "%d:%llu", id, tally->cookie);
	return setenv(RSCOPE_TALLY_VARIABLE, name, 1) ? NULL : tally;
}

struct rscope_run_tally *arrange_closing_line(void)
{
	struct rscope_run_tally *tally, *outer = rscope_inherited_tally();
	bool started;
	int pidfd;

	if (outer)
		rscope_store(&outer->nested, true);
	/* With standard error closed, the pidfd could take its number. */
	tally = fcntl(STDERR_FILENO, F_GETFD) < 0 ? NULL : make_tally();
	pidfd = tally ? (int)syscall(SYS_pidfd_open, getpid(), 0) : -1;
	if (pidfd < 0)
		return NULL;
	started = start_reporter(tally, pidfd);
	close(pidfd);
	if (!started)
		return NULL;
	tally->program = getpid();
	return tally;
}
