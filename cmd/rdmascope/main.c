// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/command.h"

#define VERSION "0.1.0"

static const struct command *const commands[] = {
	&read_command,	&watch_command,	 &top_command,	 &trace_command,
	&agent_command, &doctor_command, &probe_command, &detach_command,
	&limit_command, &group_command,	 &run_command,	 &calibrate_command
};

int complain(const struct rscope_error *error, enum exit_status status)
{
	tell("%s", error->text);
	return status;
}

int flush_output(void)
{
	struct rscope_error error;

	/* A reader such as head may stop early, and that is no failure. */
	if ((!fflush(stdout) && !ferror(stdout)) || errno == EPIPE)
		return 0;
	rscope_fail(&error, errno, "cannot write to standard output: %m; send it somewhere else");
	return complain(&error, EXIT_REFUSED);
}

/* The next descriptor that we open would take a closed stream's place. These fail when used. */
static void reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			return;
}

static void print_commands(FILE *out)
{
	fputs("Usage: rdmascope COMMAND [OPTION...]\n\n"
	      "RTT, loss and fan-out of RoCE and iWARP traffic, for each QP, with the cause.\n\n",
	      out);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'rdmascope COMMAND --help' has options and examples; --version gives the version.\n",
	      out);
}

static int dispatch(const struct command *command, int argc, char **argv)
{
	struct rscope_error error;
	struct settings settings;
	int status;

	if (parse_options(command, argc, argv, &settings, &error)) {
		status = complain(&error, EXIT_USAGE);
	} else if (settings.wants_help) {
		print_help(command);
		status = flush_output();
	} else {
		status = command->run(&settings);
	}
	free_settings(&settings);
	return status;
}

int main(int argc, char **argv)
{
	struct rscope_error error;

	reserve_standard_fds();
	if (argc < 2) {
		print_commands(stderr);
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			return dispatch(commands[i], argc - 1, argv + 1);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_commands(stdout);
		return flush_output();
	}
	if (!strcmp(argv[1], "--version")) {
		puts("rdmascope " VERSION);
		return flush_output();
	}
	rscope_fail(&error, EINVAL, "'%s' is not a command; 'rdmascope --help' lists them",
		    argv[1]);
	return complain(&error, EXIT_USAGE);
}
