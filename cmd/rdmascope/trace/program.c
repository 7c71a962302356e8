// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "../common/command.h"
#include "../run/launch.h"
#include "util/descriptor.h"

/* The child tells why exec failed. A pipe that closes with nothing in it says that it did not. */
static int await_exec(int pipe_fds[2])
{
	int err = 0;

	close(pipe_fds[1]);
	(void)!TEMP_FAILURE_RETRY(read(pipe_fds[0], &err, sizeof(err)));
	close(pipe_fds[0]);
	return err;
}

/* A pipe's other end must see it close when the program closes it. */
static void leave_streams_to_program(void)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	rscope_close_if_open(&nothing);
}

int start_program(struct program *program, char **argv)
{
	static const int caught[] = { SIGCHLD, SIGINT,	SIGTERM, SIGHUP,
				      SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM };
	struct sigaction inherited;
	sigset_t signals, before;
	int pipe_fds[2], err;

	sigemptyset(&signals);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);
	/* If it were ignored, there would be no status to wait for. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	*program =
		(struct program){ .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
				  .has_descendants = true };
	if (program->signal_fd < 0 || pipe2(pipe_fds, O_CLOEXEC) || (program->pid = fork()) < 0) {
		tell("cannot start %s: %m; check the limits with 'ulimit -a'", argv[0]);
		return EXIT_REFUSED;
	}
	if (!program->pid) {
		sigaction(SIGCHLD, &inherited, NULL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		execvp(argv[0], argv);
		(void)!write(pipe_fds[1], &errno, sizeof(errno));
		_exit(EXIT_REFUSED);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	leave_streams_to_program();
	err = await_exec(pipe_fds);
	return err ? tell_not_run(argv[0], err) : 0;
}

static void reap(struct program *program)
{
	pid_t pid;
	int status;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == program->pid) {
			program->status = status;
			program->has_ended = true;
		}
	program->has_descendants = !pid;
}

/* The terminal's keys signal its whole foreground group. A hangup goes only to a session's leader.
 */
static bool has_reached_program(const struct program *program, const struct signalfd_siginfo *info)
{
	return info->ssi_code == SI_KERNEL && getpgid(program->pid) == getpgrp() &&
	       (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT);
}

void attend_to_program(struct program *program)
{
	struct signalfd_siginfo info;

	while (read(program->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGQUIT;

		if (number == SIGCHLD)
			continue;
		if (program->has_ended)
			program->is_given_up |= asks_to_end;
		else if (!has_reached_program(program, &info) &&
			 (pid_t)info.ssi_pid != program->pid)
			kill(program->pid, number);
		program->was_interrupted |= asks_to_end;
	}
	reap(program);
}

int end_like(const struct program *program)
{
	int number = WTERMSIG(program->status);
	sigset_t only;

	if (!WIFSIGNALED(program->status))
		return WEXITSTATUS(program->status);
	/* Our core would take the place of the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return 128 + number;
}

/* As execvp() does. */
static bool find_in_path(const char *name, char path[PATH_MAX])
{
	const char *folder = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	for (int length;; folder += length + 1) {
		length = (int)strcspn(folder, ":");
		snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
		if (!access(path, X_OK))
			return true;
		if (!folder[length])
			return false;
	}
}

static bool is_static(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ElfW(Phdr) segment;
	ElfW(Ehdr) file;
	bool lacks_loader = pread(fd, &file, sizeof(file), 0) == sizeof(file) &&
			    !memcmp(file.e_ident, ELFMAG, SELFMAG) &&
			    file.e_phentsize == sizeof(segment);

	for (size_t i = 0; lacks_loader && i < file.e_phnum; i++)
		lacks_loader =
			pread(fd, &segment, sizeof(segment),
			      (off_t)(file.e_phoff + i * sizeof(segment))) == sizeof(segment) &&
			segment.p_type != PT_INTERP;
	rscope_close_if_open(&fd);
	return lacks_loader;
}

static bool gains_privilege(const char *path)
{
	struct stat file;

	return !stat(path, &file) &&
	       ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
		(file.st_mode & S_ISGID && file.st_gid != getgid()) ||
		(getuid() && getxattr(path, "security.capability", NULL, 0) > 0));
}

const char *why_untraceable(const char *name)
{
	char path[PATH_MAX];

	if (!find_in_path(name, path))
		return NULL;
	if (gains_privilege(path))
		return "is setuid or has capabilities, so the loader preloads nothing into it; put 'rdmascope trace' inside it, as in 'sudo rdmascope trace', or run a plain copy";
	if (is_static(path))
		return "is linked statically, so nothing can be preloaded into it; link it with the shared libibverbs, or look at its QPs with 'sudo rdmascope top'";
	return NULL;
}
