// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a command line to settings. */
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "option_table.h"

/* getopt's code for the first option, when it has no letter. */
#define FIRST_CODE 256
#define OPERAND 1

static int code_of(const struct option_spec *spec)
{
	return spec->letter ?: FIRST_CODE + (int)(spec - option_specs);
}

static const struct option_spec *spec_of(int code)
{
	for (const struct option_spec *spec = option_specs; spec->name; spec++)
		if (code_of(spec) == code)
			return spec;
	return NULL;
}

void print_help(const struct command *command)
{
	printf("Usage: rdmascope %s %s\n\n%s\n\nOptions:\n", command->name, command->synopsis,
	       command->summary);
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		char form[64];

		if (!command_takes(command, spec))
			continue;
		snprintf(form, sizeof(form), "--%s %s", spec->name, spec->value ?: "");
		if (spec->letter)
			printf("  -%c, %-26s %s", spec->letter, form, spec->help);
		else
			printf("      %-26s %s", form, spec->help);
		if (!strcmp(spec->name, "interval"))
			printf(" (default: %g)", (double)command->interval_ns / 1e9);
		putchar('\n');
	}
	printf("\nExamples:\n%s", command->examples);
}

static void describe_to_getopt(const struct command *command, char *letters, struct option *names)
{
	/* Operands come in order, and errors are ours to word. */
	letters = stpcpy(letters, "-:");
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		if (!command_takes(command, spec))
			continue;
		*names++ = (struct option){ spec->name, !!spec->value, NULL, code_of(spec) };
		if (spec->letter)
			letters += sprintf(letters, "%c%s", spec->letter, spec->value ? ":" : "");
	}
}

static int apply(const struct option_spec *spec, struct settings *settings, const char *value,
		 struct rscope_error *error)
{
	if (spec->apply(settings, value))
		return 0;
	return rscope_fail(error, EINVAL, "--%s wants %s, not '%s'", spec->name, spec->wants,
			   value);
}

/* An operand continues the latest -i or -r. */
static int add_operand(const struct option_spec *list, struct settings *settings, const char *value,
		       struct rscope_error *error)
{
	if (list)
		return apply(list, settings, value, error);
	if (settings->command->options & (FOR_LIMIT | FOR_GROUP) && !settings->action) {
		settings->action = value;
		return 0;
	}
	if (settings->command->options & FOR_GROUP && !settings->subject) {
		settings->subject = value;
		return 0;
	}
	return rscope_fail(error, EINVAL, "what is '%s'? Usage: rdmascope %s %s", value,
			   settings->command->name, settings->command->synopsis);
}

static int read_arguments(struct settings *settings, bool given[MAX_OPTIONS],
			  struct rscope_error *error)
{
	const struct command *command = settings->command;
	const struct option_spec *list =
		command->options == read_command.options ? spec_of('r') : NULL;
	char **argv = settings->argv;
	struct option names[MAX_OPTIONS + 1] = { 0 };
	char letters[2 * MAX_OPTIONS + sizeof("-:")];
	int argc = settings->argc, code, err = 0;

	optind = 0;
	describe_to_getopt(command, letters, names);
	for (int at = 1; !err && (code = getopt_long(argc, argv, letters, names, NULL)) != -1;
	     at = optind) {
		const struct option_spec *spec = spec_of(code == ':' ? optopt : code);

		/* What follows a program's name is the program's. */
		if (code == OPERAND && command->options & FOR_RUN) {
			optind--;
			break;
		}
		if (code == OPERAND)
			err = add_operand(list, settings, optarg, error);
		else if (!spec)
			err = rscope_fail(error, EINVAL,
					  "'%s' is not an option of %s; see 'rdmascope %s --help'",
					  argv[at], command->name, command->name);
		else if (code == ':')
			err = rscope_fail(error, EINVAL, "--%s wants %s", spec->name, spec->wants);
		else
			err = apply(spec, settings, optarg, error);
		if (spec)
			given[spec - option_specs] = true;
		if (code == 'i' || code == 'r')
			list = spec;
	}
	if (command->options & FOR_RUN)
		settings->program = argv + optind;
	while (!err && !settings->program && optind < argc)
		err = add_operand(list, settings, argv[optind++], error);
	return err;
}

static int check_source(const struct settings *settings, struct rscope_error *error)
{
	const struct rscope_source_options *source = &settings->source;
	const struct command *command = settings->command;

	if (settings->interfaces.count && settings->files.count)
		return rscope_fail(error, EINVAL, "give either -i IFACE or -r FILE, not both");
	if (command->options & FOR_REPORTS && !settings->interfaces.count && !settings->files.count)
		return rscope_fail(error, EINVAL, "nothing to look at. Usage: rdmascope %s %s",
				   command->name, command->synopsis);
	if (source->since.kind && source->since.kind == source->until.kind &&
	    source->since.ns > source->until.ns)
		return rscope_fail(error, EINVAL, "--since is later than --until; swap them");
	if (source->until.kind && settings->duration_ns)
		return rscope_fail(error, EINVAL, "give either --duration or --until, not both");
	return 0;
}

static int check_sysfs(struct rscope_host_options *host, struct rscope_error *error)
{
	struct stat given, own;

	if (stat(host->sysfs, &given) || !S_ISDIR(given.st_mode)) {
		if (!strcmp(host->sysfs, SYSFS))
			return 0;
		return rscope_fail(error, ENOTDIR,
				   "--sysfs wants the folder where sysfs is mounted, not '%s'",
				   host->sysfs);
	}
	host->own_sysfs =
		!stat(SYSFS, &own) && own.st_dev == given.st_dev && own.st_ino == given.st_ino;
	return 0;
}

/* An agent that is told where to write must not also write where the installed one does. */
static const char *config_for(const struct settings *settings)
{
	if (settings->config_path || !(settings->command->options & FOR_AGENT))
		return settings->config_path;
	if (writes_files(settings) || settings->files.count ||
	    (access(CONFIG_PATH, F_OK) && errno == ENOENT))
		return NULL;
	return CONFIG_PATH;
}

int parse_options(const struct command *command, int argc, char **argv, struct settings *settings,
		  struct rscope_error *error)
{
	struct rscope_source_options *source = &settings->source;
	bool given[MAX_OPTIONS] = { false };
	size_t named_interfaces;
	int err;

	*settings = (struct settings){
		.command = command,
		.argc = argc,
		.argv = argv,
		.source.collector.idle_ns = IDLE_SECONDS * RSCOPE_SECOND,
		.source.host = { .sysfs = SYSFS, .llc = command->options & FOR_EITHER_SOURCE },
		.interval_ns = command->interval_ns,
		.group = AGENT_GROUP,
		.finding_timeout_ns = FINDING_SECONDS * RSCOPE_SECOND,
		.journal = { (uint64_t)MAX_MEBIBYTES << 20, KEPT_FILES },
		.prometheus.max_series = MAX_SERIES,
		.control = { .ack_timeout_ns = RSCOPE_ACK_TIMEOUT_NS(ACK_TIMEOUT),
			     .port = PEER_PORT },
		.new_group.plan.ack_timeout = ACK_TIMEOUT,
	};
	err = read_arguments(settings, given, error);
	if (err || settings->wants_help)
		return err;
	named_interfaces = settings->interfaces.count;
	settings->config_path = config_for(settings);
	if (settings->config_path)
		err = read_config(settings->config_path, given, settings, error);
	if (err)
		return err;
	settings->control.readers = settings->group;
	source->hooks.interfaces = settings->interfaces.items;
	source->hooks.interface_count = settings->interfaces.count;
	/* A service may start before its interfaces are there. */
	source->hooks.patient = !named_interfaces;
	source->files = settings->files.items;
	source->file_count = settings->files.count;
	if (!source->engine.max_flows)
		source->engine.max_flows = source->file_count ? CAPTURE_FLOWS : LIVE_FLOWS;
	/* An agent's earlier lines have its retired flows already. */
	source->collector.keep_retired =
		command->options & FOR_AGENT ? 0 : source->engine.max_flows;
	return check_sysfs(&source->host, error) ?: check_source(settings, error);
}

void free_settings(struct settings *settings)
{
	for (size_t i = 0; i < settings->texts.count; i++)
		free(settings->texts.items[i]);
	free(settings->texts.items);
	free(settings->interfaces.items);
	free(settings->files.items);
}
