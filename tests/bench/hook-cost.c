// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The observer's time for a packet that arrives on a veth, by the kernel's run-time statistics. It
 * prints a line for each round: the nanoseconds of an empty program, the floor and the observer.
 * Each queue is a CPU that sends on QPs of its own, and so runs the program for them.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../load/load.h"
#include "source/live/kernel.h"

#include "baselines.skel.h"

/* Short turns, so that a change in the host's speed falls on all three alike. */
#define ROUNDS 31
#define FRAMES_A_ROUND 16000
#define MAX_QUEUES 2

struct queue {
	struct load load;
	uint64_t frames; /* to send next */
	int sender;
	pthread_t thread;
};

static int ifindex, queue_count;
static bool xdp;

static void attach(int program)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = ifindex, .attach_point = BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = program, .flags = BPF_TC_F_REPLACE, .handle = 1,
		    .priority = 1);

	if (!xdp)
		bpf_tc_hook_create(&hook);
	if (xdp ? bpf_xdp_attach(ifindex, program, 0, NULL) : bpf_tc_attach(&hook, &filter))
		err(1, "cannot attach");
}

static struct bpf_prog_info statistics(int program)
{
	struct bpf_prog_info info = { 0 };

	if (bpf_obj_get_info_by_fd(program, &info, &(__u32){ sizeof(info) }))
		err(1, "cannot read the statistics");
	return info;
}

static void *send_on(void *context)
{
	struct queue *queue = context;

	load_send(&queue->load, queue->sender, queue->frames);
	return NULL;
}

/* The @nth of the CPUs that this process may use. */
static cpu_set_t one_cpu(int nth)
{
	cpu_set_t allowed, one;

	CPU_ZERO(&one);
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		err(1, "cannot list the CPUs");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &one);
	return one;
}

static void send_on_all(struct queue *queues, uint64_t frames)
{
	for (int i = 0; i < queue_count; i++) {
		cpu_set_t cpu = one_cpu(i);
		pthread_attr_t pinned;

		queues[i].frames = frames;
		if (pthread_attr_init(&pinned) ||
		    pthread_attr_setaffinity_np(&pinned, sizeof(cpu), &cpu) ||
		    pthread_create(&queues[i].thread, &pinned, send_on, &queues[i]))
			errx(1, "there is no CPU for queue %d", i);
		pthread_attr_destroy(&pinned);
	}
	for (int i = 0; i < queue_count; i++)
		pthread_join(queues[i].thread, NULL);
}

static void open_queues(struct queue *queues, const char *interface, const char *kind, uint32_t qps)
{
	for (int i = 0; i < queue_count; i++) {
		queues[i].load = load_of(kind, qps / queue_count);
		queues[i].load.first_qp = i * queues[i].load.qps;
		queues[i].sender = load_open(interface);
	}
}

static double time_a_round(int program, struct queue *queues)
{
	struct bpf_prog_info before, after;

	attach(program);
	before = statistics(program);
	send_on_all(queues, FRAMES_A_ROUND);
	after = statistics(program);
	return (double)(after.run_time_ns - before.run_time_ns) /
	       (double)(after.run_cnt - before.run_cnt);
}

struct work {
	uint64_t requests;
	uint64_t marked;
	uint64_t timed;
};

static int add_up(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_qp *qp = value;
	struct work *work = context;

	if (qp->tally.counts[RSCOPE_RETRANSMITTED] || qp->tally.counts[RSCOPE_CAPTURE_COPIES])
		errx(1, "the load was taken for repeats");
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(qp->rtts.buckets); i++)
		work->timed += qp->rtts.buckets[i];
	work->requests += qp->tally.counts[RSCOPE_REQUESTS];
	work->marked += qp->tally.counts[RSCOPE_ECN_MARKED];
	return 0;
}

/* A monitor that had skipped its work would be cheap too. */
static void check_work(struct rscope_tables *tables, const struct load *load)
{
	uint64_t wanted = load->kind < LOAD_FLOOD ? queue_count * load->position / 2 : 0;
	struct work work = { 0 };

	if (tables->ops->visit(tables, RSCOPE_TABLE_QPS, add_up, &work) || work.timed > wanted ||
	    work.timed < wanted - wanted / 1000)
		errx(1, "%zu round trips were timed, and not %zu", work.timed, wanted);
	if (work.requests != wanted || work.marked != (load->kind == LOAD_MARKED ? wanted : 0))
		errx(1, "%zu of %zu requests were counted, and %zu marks", work.requests, wanted,
		     work.marked);
}

int main(int argc, char **argv)
{
	struct baselines *baselines = baselines__open();
	struct queue queues[3][MAX_QUEUES];
	struct rscope_kernel *observer;
	struct rscope_error error;
	int programs[3];
	uint32_t qps;

	queue_count = argc == 8 ? (int)strtol(argv[7], NULL, 0) : 0;
	if (queue_count < 1 || queue_count > MAX_QUEUES || !baselines)
		errx(2, "usage: NEAR FAR tc|xdp KIND QPS RING_BYTES QUEUES");
	libbpf_set_print(NULL);
	ifindex = (int)if_nametoindex(argv[1]);
	qps = strtoul(argv[5], NULL, 0);
	xdp = !strcmp(argv[3], "xdp");
	/* The floor always has RDMA traffic to count. */
	for (int i = 0; i < 3; i++)
		open_queues(queues[i], argv[2], i == 2 ? argv[4] : "roce", qps);
	bpf_map__set_max_entries(baselines->maps.counts, 2 * rscope_max(qps, 16384));
	if (baselines__load(baselines) || bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
		err(1, "cannot load the baselines");
	if (rscope_kernel_load(
		    &(struct rscope_engine_options){ .max_flows = rscope_max(qps, 16384),
						     .ring_bytes = strtoul(argv[6], NULL, 0) },
		    RSCOPE_LOAD_XDP, &observer, &error))
		errx(1, "%s", error.text);
	rscope_kernel_set_observing(observer, true);
	programs[0] = bpf_program__fd(xdp ? baselines->progs.empty_xdp : baselines->progs.empty_tc);
	programs[1] = bpf_program__fd(xdp ? baselines->progs.floor_xdp : baselines->progs.floor_tc);
	programs[2] = rscope_kernel_program_fd(observer, xdp ? RSCOPE_PROGRAM_XDP
							     : RSCOPE_PROGRAM_TC_INGRESS);
	/* This fills the tables, and pairs the QPs. */
	for (int i = 1; i < 3; i++) {
		attach(programs[i]);
		send_on_all(queues[i], 4ULL * LOAD_BURST * (qps / 8 + 1));
	}
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < 3; i++)
			printf("%.1f%c", time_a_round(programs[i], queues[i]), i == 2 ? '\n' : ' ');
	check_work(rscope_kernel_tables(observer), &queues[2][0].load);
	return 0;
}
