// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a command line to settings. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "table.h"
#include "takers.h"

void print_help(const struct command *command)
{
	struct option_parser parser;

	open_parser(&parser, command, NULL);
	printf("Usage: rdmascope %s %s\n\n%s\n\nOptions:\n", command->name, command->synopsis,
	       command->summary);
	for (int i = 0; i < parser.count; i++) {
		print_option(parser.specs[i]);
		if (!strcmp(parser.specs[i]->name, "interval"))
			printf(" (default: %g)", (double)command->interval_ns / 1e9);
		putchar('\n');
	}
	printf("\nExamples:\n%s", command->examples);
}

static int add_operand(struct settings *settings, const char *operand, struct rscope_error *error)
{
	const struct command *command = settings->command;

	if (command->options & FOR_READ) {
		if (!add_name(NULL, &settings->files, operand))
			return rscope_fail(error, EINVAL, "--read wants a file's name, not '%s'",
					   operand);
	} else if (command->options & FOR_PROBE) {
		if (!add_name(NULL, &settings->probe.hosts, operand))
			return rscope_fail(error, EINVAL, "'%s' is no host's name or address",
					   operand);
	} else if (command->options & (FOR_LIMIT | FOR_GROUP) && !settings->action) {
		settings->action = operand;
	} else if (command->options & FOR_GROUP && !settings->subject) {
		settings->subject = operand;
	} else {
		return rscope_fail(error, EINVAL, "what is '%s'? Usage: rdmascope %s %s", operand,
				   command->name, command->synopsis);
	}
	return 0;
}

static int read_arguments(struct option_parser *parser, struct settings *settings,
			  struct rscope_error *error)
{
	int at;

	parser->argc = settings->argc;
	parser->argv = settings->argv;
	settings->program = settings->argv + settings->argc;
	while ((at = next_operand(parser, error)) > 0) {
		/* What follows a program's name is the program's. */
		if (settings->command->options & (FOR_RUN | FOR_TRACE)) {
			settings->program = settings->argv + at;
			return 0;
		}
		if (add_operand(settings, settings->argv[at], error))
			return -EINVAL;
	}
	return at;
}

static void note_group_options(const struct option_parser *parser, struct new_group *group)
{
	for (int i = 0; i < parser->count; i++) {
		if (!parser->given[i] || parser->specs[i]->sets != FOR_GROUP)
			continue;
		group->described = true;
		group->has_psn |= !strcmp(parser->specs[i]->name, "psn");
	}
}

/* Zero is a value like any other for these two. */
static void note_probe_options(const struct option_parser *parser, struct rscope_likeness *given)
{
	for (int i = 0; i < parser->count; i++) {
		given->has_class |= parser->given[i] && !strcmp(parser->specs[i]->name, "tclass");
		given->has_gid_index |=
			parser->given[i] && !strcmp(parser->specs[i]->name, "gid-index");
	}
}

static int check_source(const struct settings *settings, struct rscope_error *error)
{
	const struct rscope_source_options *source = &settings->source;
	const struct command *command = settings->command;

	if (settings->interfaces.count && settings->files.count)
		return rscope_fail(error, EINVAL, "give either -i IFACE or -r FILE, not both");
	if (command->options & FOR_READ && !settings->files.count)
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
	if (has_outputs(settings) || settings->files.count ||
	    (access(CONFIG_PATH, F_OK) && errno == ENOENT))
		return NULL;
	return CONFIG_PATH;
}

int parse_options(const struct command *command, int argc, char **argv, struct settings *settings,
		  struct rscope_error *error)
{
	struct rscope_source_options *source = &settings->source;
	struct option_parser parser;
	size_t named_interfaces;
	int err;

	*settings = (struct settings){
		.command = command,
		.argc = argc,
		.argv = argv,
		.source.collector.idle_ns = IDLE_SECONDS * RSCOPE_SECOND,
		.source.host = { .sysfs = SYSFS,
				 .llc = command->options & FOR_EITHER_SOURCE,
				 .traces = command->options &
					   (FOR_EITHER_SOURCE | FOR_WATCH | FOR_PROBE) },
		.interval_ns = command->interval_ns,
		.group = AGENT_GROUP,
		.finding_timeout_ns = FINDING_SECONDS * RSCOPE_SECOND,
		.journal = { (uint64_t)MAX_MEBIBYTES << 20, KEPT_FILES },
		.listed_flows = LISTED_FLOWS,
		.packets = { .ring_bytes = RING_MEBIBYTES << 20, .keep = KEPT_PACKET_FILES },
		.prometheus.max_series = MAX_SERIES,
		.control = { .ack_timeout_ns = RSCOPE_ACK_TIMEOUT_NS(ACK_TIMEOUT),
			     .port = PEER_PORT },
		.new_group.plan.ack_timeout = ACK_TIMEOUT,
		.probe.port_count = PROBED_PORTS,
	};
	open_parser(&parser, command, settings);
	err = read_arguments(&parser, settings, error);
	if (err || settings->wants_help)
		return err;
	named_interfaces = settings->interfaces.count;
	settings->config_path = config_for(settings);
	if (settings->config_path)
		err = read_config(settings->config_path, &parser, error);
	if (err)
		return err;
	note_group_options(&parser, &settings->new_group);
	note_probe_options(&parser, &settings->probe.given);
	settings->batch |= settings->frames > 0;
	settings->control.readers = settings->group;
	source->hooks.interfaces = settings->interfaces.items;
	source->hooks.interface_count = settings->interfaces.count;
	/* A service may start before its interfaces are there. */
	source->hooks.patient = !named_interfaces;
	source->files = settings->files.items;
	source->file_count = settings->files.count;
	if (!source->engine.max_flows)
		source->engine.max_flows = source->file_count ? CAPTURE_FLOWS : LIVE_FLOWS;
	if (settings->packets.folder || wants_excerpts(settings))
		source->engine.ring_bytes = settings->packets.ring_bytes;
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
	free(settings->probe.hosts.items);
}
