// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "common/agent_client.h"
#include "format/text/limits.h"

static int ask(int fd, enum rscope_request_kind kind, const struct rscope_limit_request *limit,
	       struct rscope_reply *reply)
{
	struct rscope_request request = { .kind = kind, .room = { 0 } };

	request.limit = *limit;
	return rscope_control_ask(fd, &request, -1, reply);
}

static int set(int fd, const struct settings *settings)
{
	struct rscope_limit_request limit = settings->limit;
	struct rscope_reply reply;

	limit.duration_ns = settings->duration_ns;
	if (ask(fd, RSCOPE_SET_LIMIT, &limit, &reply))
		return refused(&reply);
	if (*reply.text)
		tell("warning: %s", reply.text);
	return 0;
}

static int clear(int fd, const struct settings *settings)
{
	struct rscope_reply reply;

	if (ask(fd, RSCOPE_CLEAR_LIMITS, &settings->limit, &reply))
		return refused(&reply);
	printf("Cleared %s.\n", rscope_count_text(reply.count, "limit").s);
	return flush_output();
}

static int list(int fd, const struct settings *settings)
{
	struct rscope_control control = { 0 };
	struct rscope_reply reply;
	int status;

	if (fetch_rows(fd, RSCOPE_GET_LIMIT, RSCOPE_THROTTLE_LIMIT, &control, &reply)) {
		rscope_control_free(&control);
		return refused(&reply);
	}
	rscope_list_for_each(limit, &control.limits) {
		limit->not_met[sizeof(limit->not_met) - 1] = '\0';
		rscope_defuse(limit->not_met);
	}
	status = finish_output(rscope_write_limits(stdout, &control, settings->json));
	rscope_control_free(&control);
	return status;
}

/* Returns NULL, having worded the error, if the options do not go with the action. */
static action *choose(const struct settings *settings, struct rscope_error *error)
{
	const struct rscope_limit_request *limit = &settings->limit;
	bool has_dst = !rscope_addr_is_unspecified(&limit->dst);
	bool has_terms = limit->rate || settings->duration_ns;
	const char *name = settings->action ?: "", *usage;

	if (!strcmp(name, "set")) {
		if (has_dst && limit->rate && !settings->json)
			return set;
		usage = "set --dst ADDR [--qpn N] --rate RATE [--for SECONDS]";
	} else if (!strcmp(name, "clear")) {
		if ((has_dst || !limit->qpn) && !has_terms && !settings->json)
			return clear;
		usage = "clear [--dst ADDR [--qpn N]]";
	} else if (!strcmp(name, "list")) {
		if (!has_dst && !limit->qpn && !has_terms)
			return list;
		usage = "list [--json]";
	} else {
		rscope_fail(error, EINVAL, "say set, list or clear; see 'rdmascope limit --help'");
		return NULL;
	}
	return wrong_options(settings, usage, error);
}

static int run_limit(struct settings *settings)
{
	struct rscope_error error;
	action *act = choose(settings, &error);

	return act ? act_through_agent(act, settings) : complain(&error, EXIT_USAGE);
}

const struct command limit_command = {
	.name = "limit",
	.synopsis = "set|list|clear [--dst ADDR [--qpn N]] [--rate RATE] [OPTION...]",
	.summary = "Pace this host's RDMA traffic to another. Needs 'agent --control'.",
	.examples = "  rdmascope limit set --dst 192.0.2.7 --rate 8mbit --for 10m\n"
		    "  rdmascope limit list\n"
		    "  rdmascope limit clear --dst 192.0.2.7\n",
	.options = FOR_LIMIT | FOR_JSON,
	.run = run_limit,
};
