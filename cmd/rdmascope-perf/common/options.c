// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a command line to the common options and a benchmark's own. */
#include <getopt.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "../../rdmascope/values.h"
#include "perf.h"

#define MOST_OPTIONS 48
#define FIRST_CODE 256 /* getopt's codes below this are letters */

struct common_options common = { .gid_index = ANY_GID, .tcp_port = 18515, .ack_timeout = 14 };

static bool listens, native, wants_help;

bool take_flag(const struct perf_option *option, const char *text)
{
	return *(bool *)option->target = true;
}

bool take_text(const struct perf_option *option, const char *text)
{
	*(const char **)option->target = text;
	return *text;
}

bool take_number(const struct perf_option *option, const char *text)
{
	return parse_number(text, option->lowest, option->highest, option->target);
}

static bool in_bounds(const struct perf_option *option)
{
	const uint64_t *value = option->target;

	return *value >= option->lowest && *value <= option->highest;
}

bool take_size(const struct perf_option *option, const char *text)
{
	return parse_size(text, option->target) && in_bounds(option);
}

bool take_duration(const struct perf_option *option, const char *text)
{
	return parse_duration(text, option->target) && in_bounds(option);
}

bool take_choice(const struct perf_option *option, const char *text)
{
	uint64_t *place = option->target;

	*place = option->lowest;
	for (const char *name = option->value; *name; ++*place) {
		size_t length = strcspn(name, "|");

		if (length == strlen(text) && !strncmp(name, text, length))
			return true;
		name += length + !!name[length];
	}
	return false;
}

static const struct perf_option role_options[] = {
	{ "listen", LISTENER, NULL, take_flag, &listens, .help = "wait for the other hosts" },
	{ "native", NATIVE, NULL, take_flag, &native,
	  .help = "run in this process alone, with no RDMA and no agent" },
	{ 0 },
};

static const struct perf_option common_options[] = {
	{ "device", NETWORKED, "NAME", take_text, &common.device,
	  .help = "the RDMA device (default: the one that has the GID)",
	  .wants = "a device's name" },
	{ "ib-port", NETWORKED, "N", take_number, &common.device_port, 1, UINT8_MAX,
	  "the device's port (default: the one that has the GID)", "a number from 1 to 255" },
	{ "gid-index", NETWORKED, "N", take_number, &common.gid_index, 0, UINT8_MAX,
	  "the GID (default: RoCEv2 on the TCP connection's address)", "a number up to 255" },
	{ "port", NETWORKED, "PORT", take_number, &common.tcp_port, 1, UINT16_MAX,
	  "the TCP port on which the hosts meet (default: 18515)", "a TCP port" },
	{ "mtu", NETWORKED, "256|512|1024|2048|4096", take_choice, &common.mtu, IBV_MTU_256, 0,
	  "the path MTU (default: the most that both ends allow)", "256, 512, 1024, 2048 or 4096" },
	{ "ack-timeout", NETWORKED, "N", take_number, &common.ack_timeout, 1, 31,
	  "the QPs' timeout, 4.096 us * 2^N (default: 14)", "an exponent from 1 to 31" },
	{ "json", ANY_ROLE, NULL, take_flag, &common.json, .help = "print the results as JSON" },
	{ "help", ANY_ROLE, NULL, take_flag, &wants_help, .help = "show this help" },
	{ 0 },
};

struct known_options {
	const struct perf_option *options[MOST_OPTIONS];
	struct option names[MOST_OPTIONS + 1];
	bool given[MOST_OPTIONS];
	int count;
};

static void learn(struct known_options *known, const struct perf_option *option)
{
	for (; option->name && known->count < MOST_OPTIONS; option++) {
		if (!(option->roles & common.benchmark->roles))
			continue;
		known->names[known->count] = (struct option){ option->name, !!option->value, NULL,
							      FIRST_CODE + known->count };
		known->options[known->count++] = option;
	}
}

static void show_help(const struct known_options *known)
{
	const struct benchmark *benchmark = common.benchmark;

	printf("Usage:\n%s\n%s\n\nOptions:\n", benchmark->usage, benchmark->summary);
	for (int i = 0; i < known->count; i++) {
		const struct perf_option *option = known->options[i];
		int width = printf("  --%s %s", option->name, option->value ?: "");

		printf("%*s %s\n", (int)rscope_elapsed(width, 30), "", option->help);
	}
	printf("\nExamples:\n%s", benchmark->examples);
}

static void apply(struct known_options *known, int code, const char *argument)
{
	int index = (code == ':' ? optopt : code) - FIRST_CODE;
	const struct perf_option *option;

	if (index < 0 || index >= known->count)
		quit(PERF_USAGE, "'%s' is not an option; see 'rdmascope-perf %s --help'", argument,
		     common.benchmark->name);
	option = known->options[index];
	if (code == ':')
		quit(PERF_USAGE, "--%s wants %s", option->name, option->wants);
	if (!option->apply(option, optarg))
		quit(PERF_USAGE, "--%s wants %s, not '%s'", option->name, option->wants, optarg);
	known->given[index] = true;
}

static const char *role_name(unsigned int roles)
{
	return roles & LISTENER ? "--listen" : roles & CLIENT ? "a HOST" : "--native";
}

static void choose_role(const struct known_options *known)
{
	const struct benchmark *benchmark = common.benchmark;

	if (benchmark->roles == NATIVE && common.host_count)
		quit(PERF_USAGE, "'%s' runs on this host alone; leave out '%s'", benchmark->name,
		     common.hosts[0]);
	native |= benchmark->roles == NATIVE;
	if (listens + native + !!common.host_count != 1)
		quit(PERF_USAGE,
		     "give one of --listen%s and a HOST; see 'rdmascope-perf %s --help'",
		     benchmark->roles & NATIVE ? ", --native" : "", benchmark->name);
	if (common.host_count > benchmark->most_hosts)
		quit(PERF_USAGE, "'%s' is one host too many; leave it out",
		     common.hosts[benchmark->most_hosts]);
	common.role = listens ? LISTENER : native ? NATIVE : CLIENT;
	for (int i = 0; i < known->count; i++)
		if (known->given[i] && !(known->options[i]->roles & common.role))
			quit(PERF_USAGE, "--%s does nothing with %s; it goes with %s",
			     known->options[i]->name, role_name(common.role),
			     role_name(known->options[i]->roles));
}

bool read_options(const struct benchmark *benchmark, int argc, char **argv)
{
	struct known_options known = { 0 };
	int code;

	common.benchmark = benchmark;
	if (benchmark->roles != NATIVE)
		learn(&known, role_options);
	learn(&known, benchmark->options);
	learn(&known, common_options);
	while ((code = getopt_long(argc, argv, ":h", known.names, NULL)) != -1) {
		bool letter = code == '?' && optopt && optopt < FIRST_CODE;

		if (code == 'h')
			wants_help = true;
		else
			apply(&known, code,
			      letter ? (char[]){ '-', optopt, '\0' } : argv[optind - 1]);
	}
	common.hosts = argv + optind;
	common.host_count = argc - optind;
	if (wants_help)
		show_help(&known);
	else
		choose_role(&known);
	return !wants_help;
}
