// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the nanoseconds that each way of posting and polling takes, at best. */
#include <stdio.h>

#include "util/clock.h"
#include "worker.h"

#define QPS 16
#define ROUNDS 60
#define TIMES 50000

static struct ibv_qp *plain[QPS], *shared[QPS];
static struct ibv_qp_ex *built[QPS];
static struct ibv_send_wr wr;

static void post_and_poll(struct ibv_qp *qp)
{
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	must(!ibv_post_send(qp, &wr, &bad) && ibv_poll_cq(qp->send_cq, 1, &wc) == 1);
}

static void use_plain(int nth)
{
	post_and_poll(plain[nth]);
}

static void use_shared(int nth)
{
	post_and_poll(shared[nth]);
}

static void use_built(int nth)
{
	struct ibv_qp_ex *qp = built[nth];
	struct ibv_wc wc;

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, 0, 0);
	ibv_wr_set_sge(qp, 0, 0, 64);
	must(!ibv_wr_complete(qp) && ibv_poll_cq(qp->qp_base.send_cq, 1, &wc) == 1);
}

static void poll_empty(int nth)
{
	struct ibv_wc wc;

	must(!ibv_poll_cq(plain[nth]->send_cq, 1, &wc));
}

static void *touch_shared(void *unused)
{
	for (int i = 0; i < QPS; i++)
		use_shared(i);
	return NULL;
}

static void measure(const char *name, void (*step)(int nth))
{
	uint64_t best_ns = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t began_ns = rscope_clock(CLOCK_MONOTONIC);

		for (int i = 0; i < TIMES; i++)
			step(i % QPS);
		best_ns = rscope_min(best_ns, rscope_clock(CLOCK_MONOTONIC) - began_ns);
	}
	printf("%s %.2f\n", name, (double)best_ns / TIMES);
}

void do_cost(void)
{
	static struct ibv_sge data;
	struct ibv_cq *cq = new_cq(NULL);
	pthread_t other;

	data = data_of(64);
	wr = request(IBV_WR_RDMA_WRITE, &data, true);
	for (int i = 0; i < QPS; i++) {
		plain[i] = looped_qp((struct style){ .cq = cq });
		shared[i] = looped_qp((struct style){ .cq = cq });
		built[i] = ibv_qp_to_qp_ex(looped_qp((struct style){ .cq = cq, .builds = true }));
	}
	must(!pthread_create(&other, NULL, touch_shared, NULL) && !pthread_join(other, NULL));
	measure("plain", use_plain);
	measure("built", use_built);
	measure("shared", use_shared);
	measure("empty", poll_empty);
}
