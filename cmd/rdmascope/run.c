// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'rdmascope run': becomes the program, with the shim preloaded. */
#include <limits.h>
#include <unistd.h>

#include "common/command.h"
#include "run/closing_line.h"
#include "run/launch.h"
#include "verbs/no_agent.h"
#include "verbs/preload/settings.h"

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
	int err;

	if (!settings->program[0]) {
		tell("'run' needs a program; see 'rdmascope run --help'");
		return EXIT_USAGE;
	}
	if (preload_library(RSCOPE_PRELOAD_FILE, &error) || check_agent(path, &error) ||
	    configure_shim(path, settings->holds_posts, &error))
		return complain(&error, EXIT_REFUSED);
	tally = arrange_closing_line();
	if (!tally)
		tell("cannot arrange to say what was controlled: %m; check 'ulimit -a' and 'ipcs -l'");
	execvp(settings->program[0], settings->program);
	err = errno;
	if (tally)
		tally->never_ran = true;
	return tell_not_run(settings->program[0], err);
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
