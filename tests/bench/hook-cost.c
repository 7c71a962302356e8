// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The observer's time for a packet that arrives on a veth, by the kernel's run-time statistics. It
 * prints a line for each round: the nanoseconds of an empty program, the floor and the observer.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../load/load.h"
#include "source/live/kernel.h"

#include "baselines.skel.h"

/* Short turns, so that a change in the host's speed falls on all three alike. */
#define ROUNDS 31
#define FRAMES_A_ROUND 16000

static int ifindex, sender;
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

static double time_a_round(int program, struct load *load)
{
	struct bpf_prog_info before, after;

	attach(program);
	before = statistics(program);
	load_send(load, sender, FRAMES_A_ROUND);
	after = statistics(program);
	return (double)(after.run_time_ns - before.run_time_ns) /
	       (double)(after.run_cnt - before.run_cnt);
}

static int add_up(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_qp *qp = value;
	uint64_t *timed = context;

	if (qp->tally.counts[RSCOPE_RETRANSMITTED] || qp->tally.counts[RSCOPE_CAPTURE_COPIES])
		errx(1, "the load was taken for repeats");
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(qp->rtts.buckets); i++)
		*timed += qp->rtts.buckets[i];
	return 0;
}

/* A monitor that had skipped its work would be cheap too. */
static void check_work(struct rscope_tables *tables, const struct load *load)
{
	uint64_t timed = 0, wanted = load->kind == LOAD_ROCE ? load->position / 2 : 0;

	if (tables->ops->visit(tables, RSCOPE_TABLE_QPS, add_up, &timed) || timed > wanted ||
	    timed < wanted - wanted / 1000)
		errx(1, "%zu round trips were timed, and not %zu", timed, wanted);
}

int main(int argc, char **argv)
{
	struct baselines *baselines = baselines__open();
	struct load loads[3];
	struct rscope_kernel *observer;
	struct rscope_error error;
	int programs[3];

	if (argc != 7 || !baselines)
		errx(2, "usage: NEAR FAR tc|xdp KIND QPS RING_BYTES");
	libbpf_set_print(NULL);
	ifindex = (int)if_nametoindex(argv[1]);
	sender = load_open(argv[2]);
	xdp = !strcmp(argv[3], "xdp");
	/* The floor always has RDMA traffic to count. */
	loads[2] = load_of(argv[4], strtoul(argv[5], NULL, 0));
	loads[0] = loads[1] = load_of("roce", loads[2].qps);
	bpf_map__set_max_entries(baselines->maps.counts, 2 * rscope_max(loads[2].qps, 16384));
	if (baselines__load(baselines) || bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
		err(1, "cannot load the baselines");
	if (rscope_kernel_load(
		    &(struct rscope_engine_options){ .max_flows = rscope_max(loads[2].qps, 16384),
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
		load_send(&loads[i], sender, 4ULL * LOAD_BURST * (loads[i].qps / 8 + 1));
	}
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < 3; i++)
			printf("%.1f%c", time_a_round(programs[i], &loads[i]), i == 2 ? '\n' : ' ');
	check_work(rscope_kernel_tables(observer), &loads[2]);
	return 0;
}
