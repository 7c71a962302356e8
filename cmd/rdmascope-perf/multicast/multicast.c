// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The options of 'rdmascope-perf multicast'. */
#include "multicast.h"

#include "datapath/wire/roce.h"

struct multicast_options multicast = {
	.size = 64 << 10, .count = 1000, .depth = 16, .psn = RANDOM_PSN
};

static const struct option_spec options[] = {
	{ "method", CLIENT, "auto|replicate|unicast|both", take_choice, INTO(multicast.method),
	  .help = "how messages reach the members (default: auto)",
	  .wants = "auto, replicate, unicast or both" },
	{ "group", CLIENT, "ADDR", take_text, INTO(multicast.address),
	  .help = "an unused address for the group (default: the switch's)",
	  .wants = "an IP address" },
	{ "switch", CLIENT, "ADDR", take_text, INTO(multicast.replicator),
	  .help = "the replicator (default: this host's agent)", .wants = "an IP address" },
	{ "operation", CLIENT, "write|write-imm|send|send-imm", take_choice,
	  INTO(multicast.operation), .help = "what to post (default: write)",
	  .wants = "write, write-imm, send or send-imm" },
	{ "size", CLIENT, "BYTES", take_size, INTO(multicast.size), 1, LARGEST_MESSAGE,
	  "of a message (default: 64K)", "a size from 1 to 1G" },
	{ "count", CLIENT, "N", take_number, INTO(multicast.count), 1, 100000000,
	  "messages by each method (default: 1000)", "a number from 1 to 100000000" },
	{ "depth", CLIENT, "N", take_number, INTO(multicast.depth), 1, DEEPEST,
	  "messages that are under way at once (default: 16)", "a number from 1 to 256" },
	{ "members", CLIENT, "N", take_number, INTO(multicast.members), 1, RSCOPE_MAX_MEMBERS,
	  "QPs, dealt out among the hosts (default: one each)", "a number from 1 to 32" },
	{ "evict", CLIENT, NULL, take_flag, INTO(multicast.evict),
	  .help = "go on without a member that fails or stops answering" },
	{ "tclass", CLIENT, "N", take_number, INTO(multicast.traffic_class), 0, UINT8_MAX,
	  "the traffic class of every QP: 4 times the DSCP, plus ECN (default: 0)",
	  "a number up to 255" },
	{ "sl", CLIENT, "N", take_number, INTO(multicast.sl), 0, 15,
	  "their service level (default: 0)", "a number up to 15" },
	{ "control-socket", CLIENT, "PATH", take_text, INTO(multicast.control_socket),
	  .help = "the agent's control socket", .wants = "a path" },
	{ "psn", LISTENER, "N", take_number, INTO(multicast.psn), 0, RSCOPE_24_BITS,
	  "the PSN to expect first (default: a random one)", "a number up to 16777215" },
	{ "receive-delay", LISTENER, "SECONDS", take_duration, INTO(multicast.receive_delay_ns), 0,
	  10 * RSCOPE_SECOND, "post each turn's receives this late, which draws RNR NAKs",
	  "a time of up to 10s, such as 200ms" },
	{ 0 },
};

static int run(void)
{
	multicast.members = multicast.members ?: (uint64_t)common.host_count;
	if (multicast.members < (uint64_t)common.host_count)
		quit(PERF_USAGE, "--members must give each of the %d hosts one", common.host_count);
	rc_require_device();
	return common.role == LISTENER ? run_multicast_receiver() : run_multicast_sender();
}

const struct benchmark multicast_benchmark = {
	.name = "multicast",
	.summary = "Send to many receivers, through a replicator or by unicast.",
	.usage =
		"  rdmascope-perf multicast --listen [OPTION...]        each receiver\n"
		"  rdmascope-perf multicast HOST[@VIA]... [OPTION...]   the sender, which reports\n",
	.examples =
		"  rdmascope-perf multicast --listen\n"
		"  rdmascope-perf multicast 192.0.2.2 192.0.2.3 --method both --group 192.0.2.200\n"
		"  rdmascope-perf multicast 192.0.2.2 192.0.2.3@192.0.2.102 --switch 192.0.2.101\n",
	.options = options,
	.roles = NETWORKED,
	.most_hosts = RSCOPE_MAX_MEMBERS,
	.run = run,
};
