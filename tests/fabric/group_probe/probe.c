// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Does with replicated groups what the benchmark never would. It prints a line for each group:
 * the writes that completed, those that members lack, the members harmed, and how it ended.
 */
#include <inttypes.h>

#include "../../../cmd/rdmascope-perf/multicast/team.h"

#define START_MS 60000
#define SHORT_START_MS 1000

struct multicast_options multicast = { .size = 2000, .count = 4, .depth = 8 };

static struct host hosts[RSCOPE_MAX_MEMBERS];
static struct rc_device device;
static struct rscope_agent *agent;
static uint64_t group_count = 1;
static bool misuses, unopened;

static void start(struct team *team)
{
	if (rscope_start_group(team->group, START_MS))
		refuse("%s", rscope_last_error());
}

static void post_writes(struct team *team)
{
	team_begin_turn(team, multicast.count);
	for (uint64_t message = 0; message < multicast.count; message++)
		if (team_post(team, message))
			refuse("%s", rscope_last_error());
}

static void finish(struct team *team, uint64_t completions)
{
	uint64_t wrong = 0, qp_in_error = 0;
	const char *error = NULL;

	while (!error && completions--)
		error = team_await(team);
	team_end_turn(team);
	for (uint64_t i = 0; i < multicast.members; i++) {
		wrong += team->completed - team->members[i].checked + team->members[i].found.wrong;
		qp_in_error += team->members[i].found.qp_in_error;
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", team->completed, wrong, qp_in_error,
	       error ?: "success");
}

/* The library would refuse what goes this way. */
static void post_straight(const struct team *team, enum ibv_wr_opcode opcode, uint32_t bytes,
			  uint64_t offset, bool with_key)
{
	struct ibv_sge sge = { (uintptr_t)team->source->addr, bytes, team->source->lkey };
	struct ibv_send_wr *bad,
		wr = { .sg_list = &sge,
		       .num_sge = 1,
		       .opcode = opcode,
		       .send_flags = IBV_SEND_SIGNALED,
		       .wr.rdma = { offset,
				    with_key ? rscope_group_rkey(team->group) : 0xdeadbeef } };

	rc_check(ibv_post_send(rscope_group_qp(team->group), &wr, &bad), "post");
}

static void misuse(enum ibv_wr_opcode opcode, uint32_t bytes, uint64_t offset, bool with_key)
{
	struct team team;

	team_form(&team, hosts, &device, agent, RSCOPE_MULTICAST_REPLICATE);
	start(&team);
	post_writes(&team);
	post_straight(&team, opcode, bytes, offset, with_key);
	finish(&team, multicast.count + 1);
	team_free(&team);
}

/* An application that takes no notice of a group's failing to start. */
static void send_unopened(void)
{
	struct team team;

	team_form(&team, hosts, &device, agent, RSCOPE_MULTICAST_REPLICATE);
	if (!rscope_start_group(team.group, SHORT_START_MS))
		refuse("the group has started");
	say("%s", rscope_last_error());
	post_straight(&team, IBV_WR_RDMA_WRITE, multicast.size, 0, true);
	finish(&team, 1);
	team_free(&team);
}

/* All exist at once. */
static void send_to_each(void)
{
	struct team *teams = allocated(calloc(group_count, sizeof(*teams)));

	for (uint64_t i = 0; i < group_count; i++)
		team_form(&teams[i], hosts, &device, agent, RSCOPE_MULTICAST_REPLICATE);
	for (uint64_t i = 0; i < group_count; i++) {
		start(&teams[i]);
		post_writes(&teams[i]);
		finish(&teams[i], multicast.count);
	}
	for (uint64_t i = 0; i < group_count; i++)
		team_free(&teams[i]);
	free(teams);
}

static int run(void)
{
	multicast.members = common.host_count;
	agent = rscope_open_agent(NULL);
	if (!agent)
		refuse("%s", rscope_last_error());
	meet_hosts(hosts);
	rc_open(&device, &hosts->channel);
	rc_create_cq(&device, team_cq_entries());
	if (misuses) {
		misuse(IBV_WR_RDMA_READ, multicast.size, 0, true);
		misuse(IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(uint64_t), 0, true);
		/* One byte too far. It begins in the last good write, and would damage that. */
		misuse(IBV_WR_RDMA_WRITE, multicast.size,
		       (multicast.count - 1) * multicast.size + 1, true);
		/* Across the first two. */
		misuse(IBV_WR_RDMA_WRITE, multicast.size, 1, false);
	} else if (unopened) {
		send_unopened();
	} else {
		send_to_each();
	}
	disconnect_hosts(hosts);
	return 0;
}

static const struct option_spec options[] = {
	{ "group", CLIENT, "ADDR", take_text, INTO(multicast.address),
	  .help = "the groups' address", .wants = "an address" },
	{ "switch", CLIENT, "ADDR", take_text, INTO(multicast.replicator), .help = "the replicator",
	  .wants = "an address" },
	{ "groups", CLIENT, "N", take_number, INTO(group_count), 1, RSCOPE_MAX_GROUPS,
	  "write to this many groups", "a number of groups" },
	{ "misuse", CLIENT, NULL, take_flag, INTO(misuses),
	  .help = "post a READ, an atomic, a WRITE past the end and one without the key" },
	{ "unopened", CLIENT, NULL, take_flag, INTO(unopened),
	  .help = "post to a group that did not start" },
	{ 0 },
};

int main(int argc, char **argv)
{
	static const struct benchmark probe = {
		.name = "multicast",
		.summary = "Probe replicated groups.",
		.usage = "  group-probe HOST... [OPTION...]\n",
		.examples = "  group-probe 192.0.2.2 192.0.2.3 --switch 192.0.2.101 --misuse\n",
		.options = options,
		.roles = CLIENT,
		.most_hosts = RSCOPE_MAX_MEMBERS,
		.run = run,
	};

	return read_options(&probe, argc, argv) ? run() : 0;
}
