// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The options of 'rdmascope-perf carc'. */
#include "carc.h"

#include <string.h>

#include "host/cache/probe.h"
#include "host/cache/size.h"
#include "options/values.h"

#define RING_BYTES (32 << 20)
#define LARGEST_RING (1ULL << 40)
#define LONGEST_PHASE_NS (3600 * RSCOPE_SECOND)
#define RINGS_A_BURST 16
#define FEWEST_MESSAGES_A_BUDGET 16
#define UNSET UINT64_MAX

struct carc_options carc = {
	.runs = RUN_WITHOUT | RUN_WITH,
	.size = 16 << 10,
	.senders = 2,
	.speeds = { 1000000 },
	.phases = 1,
	.phase_ns = 10 * RSCOPE_SECOND,
	.settle_ns = UNSET,
	.depth = 16,
	.repeats = 7,
	.llc_misses = "cache-misses",
};

static uint64_t flow_bytes = 256 << 10;

static bool take_speeds(const struct option_spec *spec, void *target, const char *text)
{
	char *copy = allocated(strdup(text)), *rest = copy;
	bool valid = true;

	for (carc.phases = 0; valid && rest; carc.phases++)
		valid = carc.phases < MOST_PHASES &&
			parse_rate(strsep(&rest, ","), &carc.speeds[carc.phases]);
	free(copy);
	return valid;
}

static const struct option_spec options[] = {
	{ "carc", LISTENER | NATIVE, "off|on|both", take_choice, INTO(carc.runs), RUN_WITHOUT, 0,
	  "run without rate control, with it, or each in turn (default: both)", "off, on or both" },
	{ "size", LISTENER | NATIVE, "BYTES", take_size, INTO(carc.size), SMALLEST_MESSAGE,
	  LARGEST_MESSAGE, "of a message (default: 16K)", "a size from 64 to 1G" },
	{ "ring", LISTENER | NATIVE, "BYTES", take_size, INTO(carc.ring), 1, LARGEST_RING,
	  "all the receive buffers together (default: 32M; --native: 8 LLCs)",
	  "a size of up to 1T, such as 32M" },
	{ "flow", LISTENER | NATIVE, "BYTES", take_size, INTO(flow_bytes), 1, LARGEST_RING,
	  "of a flow, rounded up to whole messages (default: 256K)",
	  "a size of up to 1T, such as 256K" },
	{ "senders", LISTENER, "N", take_number, INTO(carc.senders), 1, MOST_SENDERS,
	  "how many to wait for (default: 2)", "a number from 1 to 64" },
	{ "speed", LISTENER, "RATE[,RATE...]", take_speeds,
	  .help = "of processing, in tc's units, for each phase (default: 1mbps)",
	  .wants = "up to 16 rates in tc's units, such as 8mbit or 1mbps,500kbps" },
	{ "phase", LISTENER, "SECONDS", take_duration, INTO(carc.phase_ns), 100 * RSCOPE_MS,
	  LONGEST_PHASE_NS, "how long each speed lasts (default: 10)", "a time from 0.1 to 1h" },
	{ "settle", LISTENER, "SECONDS", take_duration, INTO(carc.settle_ns), 0, LONGEST_PHASE_NS,
	  "leave this out at each phase's start (default: a fifth of it)",
	  "a time of up to 1h, such as 2" },
	{ "write", LISTENER, NULL, take_flag, INTO(carc.write),
	  .help = "have senders use WRITE with immediate in place of SEND" },
	{ "hold", CLIENT, NULL, take_flag, INTO(carc.hold),
	  .help = "take credits before each post, in runs with rate control" },
	{ "depth", CLIENT, "N", take_number, INTO(carc.depth), 1, 1 << 16,
	  "messages that a sender has outstanding (default: 16)", "a number from 1 to 65536" },
	{ "control-socket", NETWORKED, "PATH", take_text, INTO(carc.control_socket),
	  .help = "the agent's control socket", .wants = "a path" },
	{ "budget", NATIVE, "BYTES", take_size, INTO(carc.budget), 16 << 10, LARGEST_RING,
	  "the pool of credits (default: the agent's)", "a size from 16K to 1T, such as 8M" },
	{ "burst", NATIVE, "BYTES", take_size, INTO(carc.burst), 1, LARGEST_RING,
	  "the work of one repeat (default: 16 times --ring)", "a size of up to 1T, such as 4G" },
	{ "repeats", NATIVE, "N", take_number, INTO(carc.repeats), 1, 1000,
	  "bursts in each run (default: 7)", "a number from 1 to 1000" },
	{ "buffers", NATIVE, "pool|ring", take_choice, INTO(carc.buffers), AS_POOL, 0,
	  "reuse the buffer that was freed last, or first (default: pool)", "pool or ring" },
	{ "llc-misses", NATIVE, "EVENT", take_text, INTO(carc.llc_misses),
	  .help = "the perf event to count as LLC misses", .wants = "an event's name" },
	{ 0 },
};

struct rscope_agent *open_agent(const char *alternative)
{
	struct rscope_agent *agent = rscope_open_agent(carc.control_socket);

	if (!agent)
		refuse("%s, or %s", rscope_last_error(), alternative);
	return agent;
}

struct rscope_credits *open_credits(struct rscope_agent *agent, struct ibv_qp *qp,
				    unsigned int flags)
{
	struct rscope_credits *credits = rscope_open_credits(agent, qp, flags);

	if (!credits)
		refuse("%s", rscope_last_error());
	return credits;
}

static int listen_for_senders(void)
{
	carc.ring = carc.ring ?: RING_BYTES;
	if (carc.settle_ns == UNSET)
		carc.settle_ns = carc.phase_ns / 5;
	if (carc.settle_ns >= carc.phase_ns)
		quit(PERF_USAGE, "--settle leaves nothing of a phase; make it less than --phase");
	if (carc.ring / carc.senders / carc.size < 2)
		quit(PERF_USAGE,
		     "--ring must hold two messages a sender; raise it, or lower --size");
	return run_consumer();
}

static int run_alone(void)
{
	carc.ring = carc.ring ?: rscope_uncached_bytes();
	carc.burst = carc.burst ?: RINGS_A_BURST * carc.ring;
	carc.budget = carc.budget ?: rscope_default_budget();
	if (carc.ring < carc.size || carc.ring / carc.size > UINT32_MAX)
		quit(PERF_USAGE, "--ring must hold from 1 to 2^32 messages; change it, or --size");
	if (carc.burst < carc.flow_messages * carc.size)
		quit(PERF_USAGE, "--burst must hold a flow; raise it, or lower --flow");
	/* A message goes whole on any credit, so large ones would pass the budget by themselves. */
	if (wants_run(true) && carc.budget / carc.size < FEWEST_MESSAGES_A_BUDGET)
		quit(PERF_USAGE, "--budget must hold %d messages; raise it, or lower --size",
		     FEWEST_MESSAGES_A_BUDGET);
	return run_native();
}

static int run(void)
{
	carc.flow_messages = (flow_bytes + carc.size - 1) / carc.size;
	if (common.role == NATIVE)
		return run_alone();
	return common.role == LISTENER ? listen_for_senders() : run_sender();
}

const struct benchmark carc_benchmark = {
	.name = "carc",
	.summary = "Overload a consumer, without cache-aware rate control and with it.",
	.usage = "  rdmascope-perf carc --listen [OPTION...]   the consumer, which reports\n"
		 "  rdmascope-perf carc HOST [OPTION...]       each sender\n"
		 "  rdmascope-perf carc --native [OPTION...]   the effect on this CPU's cache\n",
	.examples = "  rdmascope-perf carc --listen --senders 2 --speed 1mbps,500kbps,2mbps\n"
		    "  rdmascope-perf carc 192.0.2.1 --hold\n"
		    "  rdmascope-perf carc --native --budget 4M\n",
	.options = options,
	.roles = ANY_ROLE,
	.most_hosts = 1,
	.run = run,
};
