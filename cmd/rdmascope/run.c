// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'rdmascope run': becomes the program, with the shim preloaded. */
#include <limits.h>
#include <unistd.h>

#include "common/command.h"
#include "run/closing_line.h"
#include "verbs/no_agent.h"
#include "verbs/preload/settings.h"

/* As in the shell. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* From this program's folder: in a build, and where 'make install' puts it. */
static const char *const shim_folders[] = { ".", "../lib/rdmascope" };

static int find_shim(char folder[PATH_MAX], struct rscope_error *error)
{
	char own[PATH_MAX], path[2 * PATH_MAX];

	if (!realpath("/proc/self/exe", own))
		return rscope_fail(error, errno,
				   "cannot find this program's file: %m; mount /proc");
	*strrchr(own, '/') = '\0';
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(shim_folders); i++) {
		snprintf(path, sizeof(path), "%s/%s/" RSCOPE_PRELOAD_FILE, own, shim_folders[i]);
		if (access(path, R_OK))
			continue;
		*strrchr(path, '/') = '\0';
		if (realpath(path, folder))
			return 0;
	}
	return rscope_fail(error, ENOENT,
			   RSCOPE_PRELOAD_FILE
			   " is in neither %s nor %s/%s; install rdmascope again",
			   own, own, shim_folders[1]);
}

/* What the variable has stays first: a sanitizer's runtime, for one, insists on that. */
static int append_to(const char *variable, const char *item, struct rscope_error *error)
{
	const char *before = getenv(variable) ?: "";
	char *value;
	int failed = asprintf(&value, "%s%s%s", before, *before ? ":" : "", item) < 0;

	if (!failed) {
		failed = setenv(variable, value, 1);
		free(value);
	}
	return failed ? rscope_fail(error, ENOMEM, "cannot set %s: %m; free some memory", variable)
		      : 0;
}

/* The loader has no quoting. It splits LD_PRELOAD at spaces too, but not its search path. */
static int preload(const char *folder, struct rscope_error *error)
{
	char path[PATH_MAX + sizeof(RSCOPE_PRELOAD_FILE)];

	if (strpbrk(folder, ":;$"))
		return rscope_fail(
			error, EINVAL,
			"nothing can be preloaded from %s; install rdmascope in a folder "
			"with no ':', ';' or '$' in its path",
			folder);
	if (strchr(folder, ' '))
		return append_to("LD_LIBRARY_PATH", folder, error)
			       ?: append_to("LD_PRELOAD", RSCOPE_PRELOAD_FILE, error);
	snprintf(path, sizeof(path), "%s/" RSCOPE_PRELOAD_FILE, folder);
	return append_to("LD_PRELOAD", path, error);
}

/* Any reply will do, even a refusal of this request. */
static int check_agent(const char *path, struct rscope_error *error)
{
	struct rscope_request request = { .kind = RSCOPE_GET_LIMIT };
	struct rscope_reply reply;
	int err, fd = rscope_control_dial(path);

	if (fd < 0)
		return rscope_fail(error, -fd, RSCOPE_NO_AGENT(path, -fd));
	err = -rscope_control_ask(fd, &request, -1, &reply);
	close(fd);
	return rscope_is_unanswered(err) ? rscope_fail(error, err, "%s", reply.text) : 0;
}

static int configure_shim(const char *path, bool holds_posts, struct rscope_error *error)
{
	struct sockaddr_un address;
	char absolute[PATH_MAX];

	/* The program may change its directory. */
	if (*path != '/' && realpath(path, absolute) && !rscope_agent_address(absolute, &address))
		path = absolute;
	if (setenv(RSCOPE_CONTROL_SOCKET_VARIABLE, path, 1) ||
	    setenv(RSCOPE_HOLD_VARIABLE, holds_posts ? "1" : "0", 1))
		return rscope_fail(error, errno,
				   "cannot set the environment: %m; free some memory");
	return 0;
}

static int launch(struct settings *settings)
{
	const char *path = rscope_control_path(settings->control.socket_path);
	struct rscope_run_tally *tally;
	struct rscope_error error;
	char folder[PATH_MAX];
	int err;

	if (!settings->program[0]) {
		tell("'run' needs a program; see 'rdmascope run --help'");
		return EXIT_USAGE;
	}
	if (find_shim(folder, &error) || check_agent(path, &error) || preload(folder, &error) ||
	    configure_shim(path, settings->holds_posts, &error))
		return complain(&error, EXIT_REFUSED);
	tally = arrange_closing_line();
	if (!tally)
		tell("cannot arrange to say what was controlled: %m; check 'ulimit -a' and 'ipcs -l'");
	execvp(settings->program[0], settings->program);
	err = errno;
	if (tally)
		tally->never_ran = true;
	tell("cannot run %s: %m; check %s", settings->program[0],
	     err == ENOENT ? "its name and PATH" : "that it is an executable file");
	return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command run_command = {
	.name = "run",
	.synopsis = "[--hold] [OPTION...] -- PROGRAM [ARGUMENT...]",
	.summary = "Run an unmodified verbs program under cache-aware rate control.",
	.examples = "  rdmascope run -- ib_send_bw\n"
		    "  rdmascope run --hold -- ib_send_bw 192.0.2.7\n",
	.options = FOR_RUN,
	.run = launch,
};
