// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sender of 'rdmascope-perf multicast': times each message from its post to its completion. */
#include "team.h"
#include "util/clock.h"

#define START_MS 20000

struct lane {
	struct rc_device device;
	struct team team;
	uint64_t posted_ns[DEEPEST];
};

static const char *send_all(struct lane *lane, struct samples *latencies, uint64_t end)
{
	struct team *team = &lane->team;
	const char *error = NULL;

	for (uint64_t next = team->completed; !error && team->completed < end;) {
		uint64_t oldest = team->completed;

		while (next < rscope_min(end, oldest + multicast.depth)) {
			lane->posted_ns[next % DEEPEST] = now_ns();
			/* The completion of an earlier one says more of why. */
			if (team_post(team, next))
				break;
			next++;
		}
		error = next == oldest ? "it cannot be posted" : team_await(team);
		if (error)
			break;
		samples_add(latencies, (double)(now_ns() - lane->posted_ns[oldest % DEEPEST]));
		if (!oldest && multicast.count > 1)
			say("sending by %s",
			    rscope_multicast_method_str(rscope_group_method(team->group)));
	}
	return error;
}

/* The clocks stop while the data is made and checked. */
static void take_turn(struct lane *lane, struct delivery *delivery)
{
	struct team *team = &lane->team;
	uint64_t count = rscope_min(team->slots, multicast.count - team->completed);
	uint64_t began_ns, cpu_ns;

	team_begin_turn(team, count);
	cpu_ns = rscope_clock(CLOCK_PROCESS_CPUTIME_ID);
	began_ns = now_ns();
	delivery->error = send_all(lane, &delivery->latencies, team->first + count);
	delivery->elapsed_ns += now_ns() - began_ns;
	delivery->cpu_ns += rscope_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
	team_end_turn(team);
}

static struct rscope_agent *find_agent(void)
{
	struct rscope_agent *agent;

	if (multicast.method == RSCOPE_MULTICAST_UNICAST)
		return NULL;
	agent = rscope_open_agent(multicast.control_socket);
	if (!agent && multicast.method != RSCOPE_MULTICAST_AUTO)
		refuse("%s", rscope_last_error());
	return agent;
}

int run_multicast_sender(void)
{
	static const enum rscope_multicast_method both[] = { RSCOPE_MULTICAST_UNICAST,
							     RSCOPE_MULTICAST_REPLICATE };
	size_t count = multicast.method == BOTH_METHODS ? RSCOPE_ARRAY_SIZE(both) : 1;
	struct delivery deliveries[RSCOPE_ARRAY_SIZE(both)] = { 0 };
	struct rscope_agent *agent = find_agent();
	struct lane lanes[RSCOPE_ARRAY_SIZE(both)];
	struct host hosts[RSCOPE_MAX_MEMBERS];
	int status;

	meet_hosts(hosts);
	for (size_t i = 0; i < count; i++) {
		deliveries[i].team = &lanes[i].team;
		rc_open(&lanes[i].device, &hosts->channel);
		rc_create_cq(&lanes[i].device, team_cq_entries());
		team_form(&lanes[i].team, hosts, &lanes[i].device, agent,
			  count == 1 ? multicast.method : both[i]);
		if (rscope_start_group(lanes[i].team.group, START_MS))
			refuse("%s", rscope_last_error());
	}
	/* By turns, so that whatever else the hosts are doing falls on both methods alike. */
	for (uint64_t first = 0; first < multicast.count; first += lanes->team.slots)
		for (size_t i = 0; i < count; i++)
			if (!deliveries[i].error)
				take_turn(&lanes[i], &deliveries[i]);
	status = report_multicast(deliveries, count);
	for (size_t i = 0; i < count; i++) {
		team_free(&lanes[i].team);
		rc_close(&lanes[i].device);
	}
	disconnect_hosts(hosts);
	if (agent)
		rscope_close_agent(agent);
	return status;
}
