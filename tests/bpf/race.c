// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs the real programs on two CPUs at once, one sending and one acknowledging, and prints the
 * report. It takes connections one after another, and on each the CPUs run in step:
 *
 *  - both send a datagram of the same new UD flow, so that they race to create it;
 *  - one sends ROUNDS WRITEs in bursts, while the other acknowledges the burst before.
 *
 *   race tc|xdp CONNECTIONS ROUNDS
 */
#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>

#include "format/format.h"
#include "source/collect/collector.h"
#include "source/live/kernel.h"
#include "util/clock.h"

#define CLIENT 0xc0000201
#define SERVER 0xc0000202
#define FIRST_CLIENT_QPN 0x100
#define FIRST_SERVER_QPN 0x10000
#define FIRST_PORT 0xc000
#define PSNS_APART 0x8000
#define WRITE_BYTES 64
#define BURST 20
#define SPINS 20000
#define ICRC_BYTES 4
#define ACK_REQUESTED 0x80000000

enum opcode {
	WRITE_ONLY = 0x0a,
	ACKNOWLEDGE = 0x11,
	UD_SEND_ONLY = 0x64,
};

struct frame {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
	__be32 bth[3];
	__be32 extension[4];
	__u8 rest[WRITE_BYTES + ICRC_BYTES];
} __attribute__((packed));

struct side {
	pthread_t thread;
	int program;
	int cpu;
	bool acknowledges;
	__u32 connections;
	__u32 rounds;
	struct side *other;
	sem_t go;
	int err;
};

/* Spins, as waking takes far longer than a program runs, but sleeps on a busy machine. */
static void fall_in_step(struct side *side)
{
	sem_post(&side->other->go);
	for (int spin = 0; spin < SPINS; spin++)
		if (!sem_trywait(&side->go))
			return;
	while (sem_wait(&side->go))
		;
}

static void send_packet(struct side *side, enum opcode opcode, __u32 connection, __u32 round)
{
	bool ack = opcode == ACKNOWLEDGE;
	size_t bytes =
		ack ? offsetof(struct frame, extension[1]) + ICRC_BYTES : sizeof(struct frame);
	__u32 psn = (connection * PSNS_APART + round) & RSCOPE_24_BITS;
	struct frame frame = {
		.ethernet.ether_type = htons(ETHERTYPE_IP),
		.ip = { .version = IPVERSION,
			.ihl = sizeof(struct iphdr) / 4,
			.tot_len = htons(bytes - offsetof(struct frame, ip)),
			.protocol = IPPROTO_UDP,
			.saddr = htonl(ack ? SERVER : CLIENT),
			.daddr = htonl(ack ? CLIENT : SERVER) },
		.udp = { .source = htons(FIRST_PORT + connection),
			 .dest = htons(RSCOPE_PORT_ROCE),
			 .len = htons(bytes - offsetof(struct frame, udp)) },
		.bth = { htonl((__u32)opcode << 24),
			 htonl((ack ? FIRST_CLIENT_QPN : FIRST_SERVER_QPN) + connection),
			 htonl(psn | (opcode == WRITE_ONLY ? ACK_REQUESTED : 0)) },
		.extension[3] = htonl(WRITE_BYTES),
	};
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = &frame, .data_size_in = bytes);

	side->err = side->err ?: bpf_prog_test_run_opts(side->program, &run);
}

static void *run_side(void *context)
{
	struct side *side = context;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(side->cpu, &cpus);
	side->err = -pthread_setaffinity_np(pthread_self(), sizeof(cpus), &cpus);
	for (__u32 connection = 0; connection < side->connections; connection++) {
		fall_in_step(side);
		send_packet(side, UD_SEND_ONLY, connection, side->acknowledges);
		for (__u32 round = 0; round < side->rounds + BURST; round++) {
			if (round % BURST == 0)
				fall_in_step(side);
			if (side->acknowledges && round >= BURST)
				send_packet(side, ACKNOWLEDGE, connection, round - BURST);
			else if (!side->acknowledges && round < side->rounds)
				send_packet(side, WRITE_ONLY, connection, round);
		}
	}
	return NULL;
}

/* Returns -1 if there is none. */
static int allowed_cpu_after(int cpu)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return -1;
	while (++cpu < CPU_SETSIZE)
		if (CPU_ISSET(cpu, &cpus))
			return cpu;
	return -1;
}

static int race(struct rscope_kernel *kernel, bool xdp, __u32 connections, __u32 rounds)
{
	struct side sender = { .connections = connections, .rounds = rounds }, responder = sender;
	int err;

	sender.program = rscope_kernel_program_fd(kernel, RSCOPE_PROGRAM_TC_EGRESS);
	sender.cpu = allowed_cpu_after(-1);
	sender.other = &responder;
	responder.program = rscope_kernel_program_fd(kernel, xdp ? RSCOPE_PROGRAM_XDP
								 : RSCOPE_PROGRAM_TC_INGRESS);
	responder.cpu = allowed_cpu_after(sender.cpu);
	responder.other = &sender;
	responder.acknowledges = true;
	if (responder.cpu < 0)
		return -ENODEV;
	sem_init(&sender.go, 0, 0);
	sem_init(&responder.go, 0, 0);
	rscope_kernel_set_observing(kernel, true);
	err = pthread_create(&responder.thread, NULL, run_side, &responder);
	if (err)
		return -err;
	run_side(&sender);
	pthread_join(responder.thread, NULL);
	return sender.err ?: responder.err;
}

static int report(struct rscope_kernel *kernel, __u32 max_flows)
{
	struct rscope_snapshot snapshot = { .ended = true,
					    .max_flows = max_flows,
					    .now_ns = rscope_clock(CLOCK_MONOTONIC) };
	struct rscope_collector collector;
	int err;

	rscope_collector_init(&collector, &(struct rscope_collector_options){ 0 },
			      rscope_kernel_tables(kernel), &snapshot);
	err = rscope_collect(&collector) ?: rscope_write_json(stdout, &snapshot, false);
	rscope_collector_free(&collector);
	rscope_snapshot_free(&snapshot);
	return err;
}

int main(int argc, char **argv)
{
	struct rscope_engine_options options = { 0 };
	struct rscope_kernel *kernel;
	struct rscope_error error;
	__u32 connections;
	bool xdp;
	int err;

	if (argc != 4) {
		fputs("usage: race tc|xdp CONNECTIONS ROUNDS\n", stderr);
		return 2;
	}
	xdp = !strcmp(argv[1], "xdp");
	connections = strtoul(argv[2], NULL, 10);
	options.max_flows = 2 * connections;
	if (rscope_kernel_load(&options, xdp ? RSCOPE_LOAD_XDP : 0, &kernel, &error)) {
		fprintf(stderr, "race: %s\n", error.text);
		return 1;
	}
	err = race(kernel, xdp, connections, strtoul(argv[3], NULL, 10))
		      ?: report(kernel, options.max_flows);
	if (err)
		fprintf(stderr, "race: %s\n", strerror(-err));
	rscope_kernel_free(kernel);
	return !!err;
}
