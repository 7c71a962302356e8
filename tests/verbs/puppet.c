// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A verbs program that does as it is told, so a test can look at the accounts between any two
 * calls. It reads a command and its numbers from each line, and answers with a number and, if a
 * call of librdmascope failed, its text. Its QPs connect to each other, on the first device.
 *
 * Usage: puppet GID_INDEX [extended] [srq]
 */
#include <pthread.h>
#include <rdmascope.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "datapath/wire/base.h"

#define SLOTS 1100
#define DEPTH 16
#define MAX_NUMBERS 16
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static char buffer[1 << 16];
static bool extended, stop_polling;
static int gid_index, number_count;
static long numbers[MAX_NUMBERS], worker_answer;
static const char *complaint;

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *send_cq, *recv_cq;
static struct ibv_srq *srq;
static struct ibv_qp *qps[SLOTS];
static struct ibv_ah_attr path; /* the same for every QP */
static struct rscope_agent *agent;
static struct rscope_credits *credits[SLOTS];
static pthread_t poller;

#define must(condition) ((condition) ? (void)0 : die(#condition))

static _Noreturn void die(const char *what)
{
	perror(what);
	exit(1);
}

/* SLOT TYPE: answers with the QP's number. */
static long create(void)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.srq = srq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = numbers[1],
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

	must(qp);
	qps[numbers[0]] = qp;
	return qp->qp_num;
}

static int step(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	return ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
}

/* SLOT PEER */
static long connect_to(void)
{
	struct ibv_qp *qp = qps[numbers[0]];
	struct ibv_gid_entry own;
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qps[numbers[1]]->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 20,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = gid_index, .hop_limit = 64 } },
	};

	must(!ibv_query_gid_ex(context, 1, gid_index, &own, 0));
	attr.ah_attr.grh.dgid = own.gid;
	path = attr.ah_attr;
	must(!step(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	must(!step(qp, &attr, IBV_QPS_RTR,
		   IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	return step(qp, &attr, IBV_QPS_RTS,
		    IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC);
}

/* SLOT STATE */
static long modify(void)
{
	return step(qps[numbers[0]], &(struct ibv_qp_attr){ 0 }, numbers[1], 0);
}

/* SLOT */
static long destroy(void)
{
	struct ibv_qp *qp = qps[numbers[0]];

	qps[numbers[0]] = NULL;
	return ibv_destroy_qp(qp);
}

/* SLOT SGES...: posts a list, in which more than one SGE is an error. Answers with how many went.
 */
static long receive(void)
{
	struct ibv_sge data[2] = { { (uintptr_t)buffer, sizeof(buffer), mr->lkey } };
	struct ibv_recv_wr list[MAX_NUMBERS] = { 0 }, *bad;
	int err, count = number_count - 1;

	for (int i = 0; i < count; i++)
		list[i] = (struct ibv_recv_wr){ .next = i + 1 < count ? &list[i + 1] : NULL,
						.sg_list = data,
						.num_sge = numbers[1 + i] };
	err = srq ? ibv_post_srq_recv(srq, list, &bad) : ibv_post_recv(qps[numbers[0]], list, &bad);
	return err ? bad - list : count;
}

static void *work(void *command)
{
	worker_answer = ((long (*)(void))command)();
	return NULL;
}

static long in_worker(long (*command)(void))
{
	pthread_t worker;

	must(!pthread_create(&worker, NULL, work, command) && !pthread_join(worker, NULL));
	return worker_answer;
}

/* The same, from a thread that never polls. */
static long receive_in_worker(void)
{
	return in_worker(receive);
}

/* Answers as send() does. A request that is meant to fail aborts the whole batch. */
static int build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	int count = 0;

	ibv_wr_start(qp);
	for (; wr; wr = wr->next, count++) {
		if (wr->num_sge > 1) {
			ibv_wr_abort(qp);
			return 0;
		}
		qp->wr_flags = IBV_SEND_SIGNALED;
		if (wr->opcode == IBV_WR_SEND)
			ibv_wr_send(qp);
		else if (wr->opcode == IBV_WR_RDMA_WRITE)
			ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)buffer);
		else if (wr->opcode == IBV_WR_RDMA_READ)
			ibv_wr_rdma_read(qp, mr->rkey, (uintptr_t)buffer);
		else
			ibv_wr_rdma_write_imm(qp, mr->rkey, (uintptr_t)buffer, 0);
		ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)buffer, wr->sg_list->length);
	}
	must(!ibv_wr_complete(qp));
	return count;
}

/* SLOT OPCODE BYTES...: a negative size is an error. Answers with how many went, once they have. */
static long send(void)
{
	struct ibv_send_wr list[MAX_NUMBERS] = { 0 }, *bad;
	struct ibv_sge data[MAX_NUMBERS];
	struct ibv_qp *qp = qps[numbers[0]];
	int count = number_count - 2;
	struct ibv_wc wc;

	must(count > 0);
	for (int i = 0; i < count; i++) {
		data[i] = data[i + 1] =
			(struct ibv_sge){ (uintptr_t)buffer, labs(numbers[2 + i]), mr->lkey };
		list[i] = (struct ibv_send_wr){ .next = i + 1 < count ? &list[i + 1] : NULL,
						.sg_list = &data[i],
						.num_sge = numbers[2 + i] < 0 ? 2 : 1,
						.opcode = numbers[1],
						.wr.rdma = { (uintptr_t)buffer, mr->rkey } };
	}
	if (extended)
		count = build(ibv_qp_to_qp_ex(qp), list);
	else if (ibv_post_send(qp, list, &bad))
		count = bad - list;
	for (int done = 0; done < count; done++) {
		while (!ibv_poll_cq(send_cq, 1, &wc))
			sched_yield();
		must(wc.status == IBV_WC_SUCCESS);
	}
	return count;
}

/* Soft-RoCE's extended CQs go wrong if asked for more than they have, unless that is none. */
static int poll_for(int count)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)recv_cq;
	struct ibv_wc completions[4 * DEPTH];

	if (!extended)
		return ibv_poll_cq(recv_cq, count, completions);
	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }))
		return 0;
	for (int i = 1; i < count; i++)
		must(!ibv_next_poll(cq));
	ibv_end_poll(cq);
	return count;
}

/* COUNT: polls once, and answers with the number of receives. */
static long poll_once(void)
{
	return poll_for(numbers[0]);
}

/* COUNT: polls that often for a send's completion, of which there is none. */
static long await_send(void)
{
	for (long i = 0; i < numbers[0]; i++)
		must(!ibv_poll_cq(send_cq, 1, &(struct ibv_wc){ 0 }));
	return 0;
}

static void *keep_polling(void *unused)
{
	while (!__atomic_load_n(&stop_polling, __ATOMIC_RELAXED))
		poll_for(1);
	return NULL;
}

static long start_poller(void)
{
	return pthread_create(&poller, NULL, keep_polling, NULL);
}

static long stop_poller(void)
{
	__atomic_store_n(&stop_polling, true, __ATOMIC_RELAXED);
	return pthread_join(poller, NULL);
}

static long outcome(int err)
{
	complaint = err ? rscope_last_error() : "";
	return err;
}

static long open_agent(void)
{
	agent = rscope_open_agent(NULL);
	return outcome(agent ? 0 : errno);
}

static long close_agent(void)
{
	return outcome(rscope_close_agent(agent));
}

/* SLOT FLAGS */
static long open_credits(void)
{
	credits[numbers[0]] = rscope_open_credits(agent, qps[numbers[0]], numbers[1]);
	return outcome(credits[numbers[0]] ? 0 : errno);
}

static long open_credits_on(void)
{
	credits[numbers[0]] = rscope_open_credits_on(agent, qps[numbers[0]], &path, numbers[1]);
	return outcome(credits[numbers[0]] ? 0 : errno);
}

/* SLOT */
static long close_credits(void)
{
	return outcome(rscope_close_credits(credits[numbers[0]]));
}

/* SLOT BYTES */
static long return_credits(void)
{
	rscope_return_credits(credits[numbers[0]], numbers[1]);
	return 0;
}

/* SLOT OPCODE BYTES FLAGS TIMES: stops at the first failure. */
static long take_credits(void)
{
	int err = 0;

	for (long i = 0; i < numbers[4] && !err; i++)
		err = rscope_take_credits(credits[numbers[0]], numbers[1], numbers[2], numbers[3]);
	return outcome(err);
}

static long take_credits_in_worker(void)
{
	return in_worker(take_credits);
}

/* SLOT: a child closes what it inherited. Answers with the errno of its try at opening more. */
static long close_in_child(void)
{
	int status;

	if (!fork()) {
		status = rscope_open_credits(agent, qps[numbers[0]], RSCOPE_CREDITS_SEND) ? 0
											  : errno;
		must(!close_credits() && !close_agent());
		_exit(status);
	}
	must(wait(&status) > 0 && WIFEXITED(status));
	return WEXITSTATUS(status);
}

/* A child takes over, and the parent ends when that has. */
static long go_on_in_child(void)
{
	int status;

	if (!fork())
		return 0;
	must(wait(&status) > 0 && !status);
	exit(0);
}

static const struct {
	const char *name;
	long (*run)(void);
} commands[] = {
	{ "create", create },
	{ "connect", connect_to },
	{ "modify", modify },
	{ "destroy", destroy },
	{ "receive", receive },
	{ "receive_in_worker", receive_in_worker },
	{ "send", send },
	{ "await_send", await_send },
	{ "poll", poll_once },
	{ "start_poller", start_poller },
	{ "stop_poller", stop_poller },
	{ "open_agent", open_agent },
	{ "close_agent", close_agent },
	{ "open_credits", open_credits },
	{ "open_credits_on", open_credits_on },
	{ "close_credits", close_credits },
	{ "return_credits", return_credits },
	{ "take_credits", take_credits },
	{ "take_credits_in_worker", take_credits_in_worker },
	{ "close_in_child", close_in_child },
	{ "go_on_in_child", go_on_in_child },
};

static long obey(char *line)
{
	const char *name = strtok(line, " \n"), *word;

	for (number_count = 0; number_count < MAX_NUMBERS && (word = strtok(NULL, " \n"));)
		numbers[number_count++] = strtol(word, NULL, 0);
	for (size_t i = 0; name && i < RSCOPE_ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].run();
	die("no such command");
}

static void set_up(bool shares_queue)
{
	static struct ibv_device **devices;

	devices = ibv_get_device_list(NULL);
	must(devices && devices[0]);
	must(context = ibv_open_device(devices[0]));
	must(pd = ibv_alloc_pd(context));
	must(mr = (ibv_reg_mr)(pd, buffer, sizeof(buffer), ACCESS));
	must(send_cq = ibv_create_cq(context, 4 * DEPTH, NULL, NULL, 0));
	/* With no wc_flags, so the shim has to add those that it needs. */
	if (extended)
		recv_cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(
			context, &(struct ibv_cq_init_attr_ex){ .cqe = 4 * DEPTH }));
	else
		recv_cq = ibv_create_cq(context, 4 * DEPTH, NULL, NULL, 0);
	must(recv_cq);
	if (shares_queue)
		must(srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { DEPTH, 1 } }));
}

static void tear_down(void)
{
	for (int slot = 0; slot < SLOTS; slot++)
		must(!qps[slot] || !ibv_destroy_qp(qps[slot]));
	must(!srq || !ibv_destroy_srq(srq));
	must(!ibv_destroy_cq(recv_cq) && !ibv_destroy_cq(send_cq) && !ibv_close_device(context));
}

int main(int argc, char **argv)
{
	char line[256];

	must(argc > 1);
	gid_index = strtol(argv[1], NULL, 0);
	extended = argc > 2 && !strcmp(argv[2], "extended");
	set_up(!strcmp(argv[argc - 1], "srq"));
	while (fgets(line, sizeof(line), stdin)) {
		long answer;

		complaint = "";
		answer = obey(line);
		printf("%ld %s\n", answer, complaint);
		fflush(stdout);
	}
	tear_down();
	return 0;
}
