// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Usage: worker GID-INDEX SCENARIO... */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "worker.h"

struct ibv_context *context;
struct ibv_pd *pd;
struct ibv_mr *mr;
int gid_index;

static _Alignas(8) char buffer[8192];

struct ibv_cq *new_cq(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq = ibv_create_cq(context, 4 * DEPTH, NULL, channel, 0);

	must(cq);
	return cq;
}

struct ibv_qp *new_qp(struct style style)
{
	struct ibv_cq *cq = style.cq ?: new_cq(NULL);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = style.srq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = style.signals_all,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | (style.builds ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pd,
		.send_ops_flags =
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

	must(qp);
	return qp;
}

int connect_qp(struct ibv_qp *qp, struct ibv_qp *peer)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
	};
	struct ibv_gid_entry own = { 0 };
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 1,
		.timeout = 18,
		.retry_cnt = 6,
		.rnr_retry = 5,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = gid_index,
				      .hop_limit = 64,
				      .traffic_class = 104 } },
	};
	int failed = 0;

	ibv_query_gid_ex(context, 1, gid_index, &own, 0);
	attr.ah_attr.grh.dgid = own.gid;
	for (attr.qp_state = IBV_QPS_INIT; !failed && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		failed = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return failed;
}

struct ibv_qp *looped_qp(struct style style)
{
	struct ibv_qp *qp = new_qp(style);

	must(!connect_qp(qp, qp));
	return qp;
}

void move_qp(struct ibv_qp *qp, enum ibv_qp_state state)
{
	must(!ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

struct ibv_sge data_of(uint32_t bytes)
{
	return (struct ibv_sge){ (uintptr_t)buffer, bytes, mr->lkey };
}

struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *data, bool is_signalled)
{
	static __thread uint64_t id;
	struct ibv_send_wr wr = { .wr_id = ++id,
				  .sg_list = data,
				  .num_sge = 1,
				  .opcode = opcode,
				  .send_flags = is_signalled ? IBV_SEND_SIGNALED : 0,
				  .wr.rdma = { (uintptr_t)buffer, mr->rkey } };

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.rkey = mr->rkey;
	return wr;
}

void post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t bytes, bool is_signalled,
	  uint32_t rkey)
{
	struct ibv_sge data = data_of(bytes);
	struct ibv_send_wr wr = request(opcode, &data, is_signalled), *bad;

	if (rkey)
		wr.wr.rdma.rkey = rkey;
	must(!ibv_post_send(qp, &wr, &bad));
}

void reap(struct ibv_cq *cq, int count)
{
	struct ibv_wc completions[4];

	while (count > 0) {
		int got = ibv_poll_cq(cq, count < 4 ? count : 4, completions);

		must(got >= 0);
		count -= got;
	}
}

struct ibv_qp *named(const char *role, struct ibv_qp *qp)
{
	printf("%s %u\n", role, qp->qp_num);
	return qp;
}

static void await_input(void)
{
	puts("waiting");
	getchar();
}

static void await_signal(void)
{
	puts("paused");
	pause();
}

static void run(const char *name)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "kinds", do_all_kinds },   { "threads", do_threads }, { "forks", do_forks },
		{ "many", do_many },	     { "churn", do_churn },	{ "errors", do_errors },
		{ "failures", do_failures }, { "stalls", do_stalls },	{ "manners", do_manners },
		{ "cost", do_cost },	     { "wait", await_input },	{ "pause", await_signal },
	};
	size_t i = 0;

	while (strcmp(scenarios[i].name, name) != 0)
		must(++i < sizeof(scenarios) / sizeof(*scenarios));
	scenarios[i].run();
}

/* It leaves its objects to the kernel, as many programs do. */
int __lsan_is_turned_off(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return true;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	setlinebuf(stdout);
	must(argc > 1 && devices && devices[0]);
	gid_index = (int)strtol(argv[1], NULL, 10);
	context = ibv_open_device(devices[0]);
	must(context);
	pd = ibv_alloc_pd(context);
	must(pd);
	mr = ibv_reg_mr(pd, buffer, sizeof(buffer),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
				IBV_ACCESS_REMOTE_ATOMIC);
	must(mr);
	for (int i = 2; i < argc; i++)
		run(argv[i]);
	return 0;
}
