// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a command line to the common options and a benchmark's own. */
#include <infiniband/verbs.h>
#include <stdlib.h>

#include "options/parser.h"
#include "perf.h"

struct common_options common = { .gid_index = ANY_GID, .tcp_port = 18515, .ack_timeout = 14 };

static bool listens, native, wants_help;

static const struct option_spec role_options[] = {
	{ "listen", LISTENER, NULL, take_flag, INTO(listens), .help = "wait for the other hosts" },
	{ "native", NATIVE, NULL, take_flag, INTO(native),
	  .help = "run in this process alone, with no RDMA and no agent" },
	{ 0 },
};

static const struct option_spec common_options[] = {
	{ "device", NETWORKED, "NAME", take_text, INTO(common.device),
	  .help = "the RDMA device (default: the one that has the GID)",
	  .wants = "a device's name" },
	{ "ib-port", NETWORKED, "N", take_number, INTO(common.device_port), 1, UINT8_MAX,
	  "the device's port (default: the one that has the GID)", "a number from 1 to 255" },
	{ "gid-index", NETWORKED, "N", take_number, INTO(common.gid_index), 0, UINT8_MAX,
	  "the GID (default: RoCEv2 on the TCP connection's address)", "a number up to 255" },
	{ "port", NETWORKED, "PORT", take_number, INTO(common.tcp_port), 1, UINT16_MAX,
	  "the TCP port on which the hosts meet (default: 18515)", "a TCP port" },
	{ "mtu", NETWORKED, "256|512|1024|2048|4096", take_choice, INTO(common.mtu), IBV_MTU_256, 0,
	  "the path MTU (default: the most that both ends allow)", "256, 512, 1024, 2048 or 4096" },
	{ "ack-timeout", NETWORKED, "N", take_number, INTO(common.ack_timeout), 1, 31,
	  "the QPs' timeout, 4.096 us * 2^N (default: 14)", "an exponent from 1 to 31" },
	{ "json", ANY_ROLE, NULL, take_flag, INTO(common.json),
	  .help = "print the results as JSON" },
	{ "help", ANY_ROLE, NULL, take_flag, INTO(wants_help), .help = "show this help",
	  .letter = 'h' },
	{ 0 },
};

static void show_help(const struct option_parser *parser)
{
	const struct benchmark *benchmark = common.benchmark;

	printf("Usage:\n%s\n%s\n\nOptions:\n", benchmark->usage, benchmark->summary);
	for (int i = 0; i < parser->count; i++) {
		print_option(parser->specs[i]);
		putchar('\n');
	}
	printf("\nExamples:\n%s", benchmark->examples);
}

static const char *role_name(unsigned int roles)
{
	return roles & LISTENER ? "--listen" : roles & CLIENT ? "a HOST" : "--native";
}

static void choose_role(const struct option_parser *parser)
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
	for (int i = 0; i < parser->count; i++)
		if (parser->given[i] && !(parser->specs[i]->sets & common.role))
			quit(PERF_USAGE, "--%s does nothing with %s; it goes with %s",
			     parser->specs[i]->name, role_name(common.role),
			     role_name(parser->specs[i]->sets));
}

bool read_options(const struct benchmark *benchmark, int argc, char **argv)
{
	struct option_parser parser = {
		.program = "rdmascope-perf", .command = benchmark->name, .argc = argc, .argv = argv
	};
	struct rscope_error error;
	int at;

	common.benchmark = benchmark;
	if (benchmark->roles != NATIVE)
		add_options(&parser, role_options, benchmark->roles);
	add_options(&parser, benchmark->options, benchmark->roles);
	add_options(&parser, common_options, benchmark->roles);
	common.hosts = allocated(calloc(argc, sizeof(*common.hosts)));
	while ((at = next_operand(&parser, &error)) > 0)
		common.hosts[common.host_count++] = argv[at];
	if (at < 0)
		quit(PERF_USAGE, "%s", error.text);
	if (wants_help)
		show_help(&parser);
	else
		choose_role(&parser);
	return !wants_help;
}
