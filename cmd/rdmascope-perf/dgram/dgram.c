// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The hub's and the peers' parts, and the report. */
#include "dgram.h"

#include <assert.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/results.h"
#include "../common/samples.h"
#include "util/text.h"

#define MOST_PEERS 10000

/* The transports take turns, so that a change in the host's speed falls on all alike. */
#define PINGS_A_TURN 100

#define SPINS_BEFORE_YIELDING 256
#define PATIENCE_NS (20 * RSCOPE_SECOND)

static const struct transport *const transports[] = { &tcp_transport, &dgram_transport,
						      &udp_transport };
#define TRANSPORTS RSCOPE_ARRAY_SIZE(transports)

static uint64_t most_peers = 1000, size = 64, count = 20000;

long checked(long result, const char *call)
{
	if (result < 0)
		refuse("%s failed: %m; check that loopback is up, and 'ulimit -n'", call);
	return result;
}

void keep_waiting(unsigned long *tries)
{
	static uint64_t deadline_ns;

	if (++*tries < SPINS_BEFORE_YIELDING)
		return;
	if (*tries == SPINS_BEFORE_YIELDING)
		deadline_ns = now_ns() + PATIENCE_NS;
	if (now_ns() > deadline_ns)
		quit(PERF_FAULTY, "a message on loopback never came; look for a firewall rule");
	sched_yield();
}

static const uint8_t *await_message(size_t transport, struct side *side, size_t peer)
{
	const uint8_t *message;

	for (unsigned long tries = 0; !(message = transports[transport]->receive(side, peer));)
		keep_waiting(&tries);
	return message;
}

/* The two processes go through these in step. The first round, to each peer, is not timed. */
struct ping {
	uint64_t number;
	size_t transport;
	size_t peer;
	bool timed;
};

static bool next_ping(struct ping *ping, size_t peers)
{
	uint64_t turn = ping->number / PINGS_A_TURN;
	uint64_t own = turn / TRANSPORTS * PINGS_A_TURN + ping->number++ % PINGS_A_TURN;

	assert(peers);
	ping->transport = turn % TRANSPORTS;
	ping->peer = own % peers;
	ping->timed = own >= peers;
	return turn / TRANSPORTS * PINGS_A_TURN < peers + count;
}

static void read_whole(int fd, void *to, size_t bytes)
{
	if (recv(fd, to, bytes, MSG_WAITALL) != (ssize_t)bytes)
		quit(PERF_FAULTY, "the benchmark's other process has gone");
}

static noreturn void play_peers(int line, size_t peers)
{
	struct side *sides[TRANSPORTS];
	struct ping ping = { 0 };
	struct sockaddr_in hub;

	for (size_t i = 0; i < TRANSPORTS; i++) {
		read_whole(line, &hub, sizeof(hub));
		sides[i] = transports[i]->open_peers(peers, size, &hub);
		for (size_t peer = 0; peer < peers; peer++) {
			transports[i]->introduce(sides[i], peer);
			read_whole(line, &hub, 1);
		}
	}
	while (next_ping(&ping, peers))
		transports[ping.transport]->send(
			sides[ping.transport], ping.peer,
			await_message(ping.transport, sides[ping.transport], ping.peer));
	read_whole(line, &hub, 1);
	_exit(0);
}

static struct side *gather(size_t transport, int line, size_t peers)
{
	struct sockaddr_in hub = { 0 };
	struct side *side = transports[transport]->open_hub(peers, size, &hub);

	checked(send(line, &hub, sizeof(hub), MSG_NOSIGNAL), "send");
	for (size_t peer = 0; peer < peers; peer++) {
		transports[transport]->meet(side, peer);
		checked(send(line, "", 1, MSG_NOSIGNAL), "send");
	}
	return side;
}

static void time_pings(struct side **sides, size_t peers, json_t **results)
{
	struct samples times[TRANSPORTS] = { 0 };
	static uint8_t message[LARGEST_PING];
	struct ping ping = { 0 };

	while (next_ping(&ping, peers)) {
		struct side *side = sides[ping.transport];
		const uint8_t *echo;
		uint64_t start_ns;

		memset(message, (uint8_t)ping.number, size);
		start_ns = now_ns();
		transports[ping.transport]->send(side, ping.peer, message);
		echo = await_message(ping.transport, side, ping.peer);
		if (ping.timed)
			samples_add(&times[ping.transport], (double)(now_ns() - start_ns) / 2);
		if (memcmp(echo, message, size) != 0)
			quit(PERF_FAULTY, "%s echoed the wrong bytes",
			     transports[ping.transport]->name);
	}
	for (size_t i = 0; i < TRANSPORTS; i++) {
		struct percentiles latency = samples_finish(&times[i]);

		put_whole(results[i], "p50_ns", latency.p50);
		put_whole(results[i], "p99_ns", latency.p99);
	}
}

static double cost(double sockets, double each)
{
	return sockets ? sockets * each : 0;
}

/* Sockets are counted as they close, so that their buffers are as the traffic left them. */
static void close_and_count(size_t transport, struct side *side, double heap,
			    const struct socket_costs *costs, json_t *result)
{
	struct footprint with = measure_footprint(), without;
	double kernel;

	transports[transport]->close(side);
	without = measure_footprint();
	kernel = cost(with.tcp_sockets - without.tcp_sockets, costs->tcp) +
		 cost(with.udp_sockets - without.udp_sockets, costs->udp) + with.buffers -
		 without.buffers;
	put_whole(result, "sockets",
		  with.tcp_sockets + with.udp_sockets - without.tcp_sockets - without.udp_sockets);
	put_whole(result, "heap_bytes", heap);
	put_whole(result, "kernel_bytes", kernel);
	put_whole(result, "total_bytes", heap + kernel);
}

static json_t *measure(size_t peers, const struct socket_costs *costs)
{
	json_t *run = allocated(json_pack("{sI}", "peers", (json_int_t)peers)),
	       *results[TRANSPORTS];
	struct side *sides[TRANSPORTS];
	double heaps[TRANSPORTS];
	int line[2];
	pid_t child;

	checked(socketpair(AF_UNIX, SOCK_STREAM, 0, line), "socketpair");
	child = (pid_t)checked(fork(), "fork");
	close(line[!!child]);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		play_peers(line[1], peers);
	}
	for (size_t i = 0; i < TRANSPORTS; i++) {
		heaps[i] = -measure_footprint().heap;
		sides[i] = gather(i, line[0], peers);
		heaps[i] += measure_footprint().heap;
		put(run, transports[i]->name, results[i] = json_object());
	}
	time_pings(sides, peers, results);
	for (size_t i = 0; i < TRANSPORTS; i++)
		close_and_count(i, sides[i], heaps[i], costs, results[i]);
	checked(send(line[0], "", 1, MSG_NOSIGNAL), "send");
	close(line[0]);
	checked(waitpid(child, NULL, 0), "waitpid");
	return run;
}

static double total_of(const json_t *run, const char *transport)
{
	const json_t *total = json_object_get(json_object_get(run, transport), "total_bytes");

	return json_is_number(total) ? json_number_value(total) : NAN;
}

static void add_further_peers(json_t *runs)
{
	json_t *first = json_array_get(runs, 0), *run;
	size_t index;

	json_array_foreach(runs, index, run) {
		double further = json_number_value(json_object_get(run, "peers")) - 1;

		for (size_t i = 0; i < TRANSPORTS && index; i++) {
			const char *name = transports[i]->name;

			put_whole(json_object_get(run, name), "further_peer_bytes",
				  (total_of(run, name) - total_of(first, name)) / further);
		}
	}
}

static void print_runs(const json_t *runs)
{
	static const struct row rows[] = {
		{ "p50_ns", "latency p50", IN_NS },
		{ "p99_ns", "latency p99", IN_NS },
		{ "sockets", "sockets", AS_COUNT },
		{ "heap_bytes", "heap", IN_BYTES },
		{ "kernel_bytes", "kernel memory", IN_BYTES },
		{ "total_bytes", "memory in all", IN_BYTES },
		{ "further_peer_bytes", "for each further peer", IN_BYTES },
		{ 0 },
	};
	static const char *const names[TRANSPORTS] = { "TCP", "datagram-iWARP", "bare UDP" };
	json_t *run, *columns[TRANSPORTS];
	size_t index;

	printf("One hub and its peers on loopback, with messages of %s. Latency is half a round trip,\n"
	       "and memory is the hub's.\n",
	       rscope_bytes_text((double)size).s);
	json_array_foreach(runs, index, run) {
		for (size_t i = 0; i < TRANSPORTS; i++)
			columns[i] = json_object_get(run, transports[i]->name);
		print_heading(
			rscope_count_text(json_integer_value(json_object_get(run, "peers")), "peer")
				.s,
			names, TRANSPORTS);
		print_rows(rows, columns, TRANSPORTS);
	}
}

static void allow_descriptors(void)
{
	uint64_t needed = TRANSPORTS * most_peers + 256;
	struct rlimit limit;

	checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
	if (limit.rlim_max < needed)
		refuse("that many peers need %d open files; raise 'ulimit -Hn', or lower --peers",
		       (int)needed);
	limit.rlim_cur = limit.rlim_max;
	checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

static int run(void)
{
	json_t *runs = allocated(json_array()), *report;
	struct socket_costs costs;

	allow_descriptors();
	costs = measure_socket_costs();
	for (uint64_t peers = 1;; peers *= 10) {
		append(runs, measure(rscope_min(peers, most_peers), &costs));
		if (peers >= most_peers)
			break;
	}
	add_further_peers(runs);
	report = allocated(json_pack("{ss sI sI so}", "benchmark", "dgram", "size",
				     (json_int_t)size, "count", (json_int_t)count, "runs", runs));
	put_whole(report, "tcp_socket_bytes", costs.tcp);
	put_whole(report, "udp_socket_bytes", costs.udp);
	if (common.json)
		print_json(report);
	else
		print_runs(runs);
	json_decref(report);
	return 0;
}

static const struct option_spec options[] = {
	{ "peers", NATIVE, "N", take_number, INTO(most_peers), 1, MOST_PEERS,
	  "go from one peer to this many, tenfold (default: 1000)", "a number from 1 to 10000" },
	{ "size", NATIVE, "BYTES", take_size, INTO(size), 1, LARGEST_PING,
	  "of a message (default: 64)", "a size from 1 to 16K" },
	{ "count", NATIVE, "N", take_number, INTO(count), 1, 10000000,
	  "round trips by each transport (default: 20000)", "a number from 1 to 10000000" },
	{ 0 },
};

const struct benchmark dgram_benchmark = {
	.name = "dgram",
	.summary = "Compare datagram-iWARP with a TCP connection for each peer.",
	.usage = "  rdmascope-perf dgram [OPTION...]\n",
	.examples = "  rdmascope-perf dgram\n"
		    "  rdmascope-perf dgram --peers 100 --size 1K --json\n",
	.options = options,
	.roles = NATIVE,
	.run = run,
};
