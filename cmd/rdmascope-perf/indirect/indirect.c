// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The options of 'rdmascope-perf indirect'. */
#include "indirect.h"

#include <string.h>

struct indirect_options indirect = {
	.plan = { .size = 64, .count = 1000, .depth = 1, .lanes = 1 },
};

const char *method_name(uint64_t method)
{
	return method == PLAIN ? "plain" : rscope_indirect_method_str(method);
}

static bool add_method(const char *name)
{
	struct indirect_plan *plan = &indirect.plan;

	for (size_t i = 0; i < plan->lanes; i++)
		if (!strcmp(name, method_name(plan->methods[i])))
			return false;
	for (uint64_t method = 0; method < METHODS; method++) {
		if (!strcmp(name, method_name(method))) {
			plan->methods[plan->lanes++] = method;
			return true;
		}
	}
	return false;
}

static bool take_methods(const struct option_spec *spec, void *target, const char *text)
{
	bool all = !strcmp(text, "all"), valid = true;
	char *copy = allocated(strdup(all ? "plain,offload,window,read-write,rpc" : text));

	indirect.plan.optional = all;
	indirect.plan.lanes = 0;
	for (char *rest = copy; valid && rest;)
		valid = add_method(strsep(&rest, ","));
	free(copy);
	return valid;
}

static const struct option_spec options[] = {
	{ "method", CLIENT, "M[,M...]|all", take_methods,
	  .help = "auto (the default), offload, window, read-write, rpc or plain",
	  .wants = "all, or some of auto, offload, window, read-write, rpc and plain, once each" },
	{ "size", CLIENT, "BYTES", take_size, INTO(indirect.plan.size), 1, LARGEST_WRITE,
	  "of a write (default: 64)", "a size from 1 to 1M" },
	{ "count", CLIENT, "N", take_number, INTO(indirect.plan.count), 1, MOST_WRITES,
	  "writes by each method (default: 1000)", "a number from 1 to 100000000" },
	{ "depth", CLIENT, "N", take_number, INTO(indirect.plan.depth), 1, MOST_DEPTH,
	  "writes that are under way at once (default: 1)", "a number from 1 to 256" },
	{ "immediate", CLIENT, NULL, take_flag, INTO(indirect.immediate),
	  .help = "give each write an immediate, which the server receives" },
	{ "delay", CLIENT, "SECONDS", take_duration, INTO(indirect.delay_ns), 0,
	  3600 * RSCOPE_SECOND, "wait this long between the server's 'ready' and the first write",
	  "a time of up to 1h, such as 2" },
	{ "control-socket", LISTENER, "PATH", take_text, INTO(indirect.control_socket),
	  .help = "the agent's control socket", .wants = "a path" },
	{ 0 },
};

static int run(void)
{
	rc_require_device();
	indirect.plan.immediate = indirect.immediate;
	return common.role == LISTENER ? run_indirect_server() : run_indirect_client();
}

const struct benchmark indirect_benchmark = {
	.name = "indirect",
	.summary = "Time writes through a server's pointers, by each method.",
	.usage = "  rdmascope-perf indirect --listen [OPTION...]   the server\n"
		 "  rdmascope-perf indirect HOST [OPTION...]       the client, which reports\n",
	.examples = "  rdmascope-perf indirect --listen\n"
		    "  rdmascope-perf indirect 192.0.2.1 --method offload --size 4K --count 10000\n"
		    "  rdmascope-perf indirect 192.0.2.1 --method all --json\n",
	.options = options,
	.roles = NETWORKED,
	.most_hosts = 1,
	.run = run,
};
