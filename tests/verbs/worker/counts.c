// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Healthy work, whose counts the tests know. */
#include <stdlib.h>
#include <unistd.h>

#include "worker.h"

#define THREADS 4
#define WRITES_A_THREAD 20000

static void post_all_kinds(void)
{
	struct ibv_qp *qp = named("plain", looped_qp((struct style){ 0 }));
	struct ibv_sge data = data_of(50);
	struct ibv_send_wr list[3], *bad;

	for (int i = 0; i < 100; i++) {
		post(qp, IBV_WR_RDMA_WRITE, 1000, false, 0);
		post(qp, IBV_WR_RDMA_WRITE, 10, true, 0);
		post(qp, IBV_WR_RDMA_READ, 200, true, 0);
		post(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, true, 0);
		reap(qp->send_cq, 3);
	}
	for (int i = 0; i < 3; i++) {
		list[i] = request(IBV_WR_RDMA_WRITE, &data, true);
		list[i].next = i < 2 ? &list[i + 1] : NULL;
	}
	list[1].sg_list = (struct ibv_sge[64]){ data, data };
	list[1].num_sge = 64;
	must(ibv_post_send(qp, list, &bad) && bad == &list[1]);
	list[1].next = NULL;
	must(ibv_post_send(qp, &list[1], &bad));
	reap(qp->send_cq, 1);
	post(qp, IBV_WR_RDMA_WRITE, 1, false, 0);
}

static void share_a_receive_queue(void)
{
	struct ibv_srq *srq =
		ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { DEPTH, 1, 0 } });
	struct ibv_qp *sender = named("sender", new_qp((struct style){ .signals_all = true }));
	struct ibv_qp *receiver = named("receiver", new_qp((struct style){ .srq = srq }));
	struct ibv_sge room = data_of(4096);
	struct ibv_recv_wr wr = { .sg_list = &room, .num_sge = 1 }, *bad;

	must(srq && !connect_qp(sender, receiver) && !connect_qp(receiver, sender));
	for (int i = 0; i < 30; i++) {
		must(!ibv_post_srq_recv(srq, &wr, &bad));
		post(sender, IBV_WR_SEND, 300, false, 0);
		reap(sender->send_cq, 1);
		reap(receiver->recv_cq, 1);
	}
	must(!ibv_destroy_qp(sender) && !ibv_destroy_qp(receiver) && !ibv_destroy_srq(srq));
}

static void build(struct ibv_qp_ex *qp, bool reads, uint32_t bytes, bool is_signalled)
{
	struct ibv_sge data = data_of(bytes);

	qp->wr_id++;
	qp->wr_flags = is_signalled ? IBV_SEND_SIGNALED : 0;
	(reads ? ibv_wr_rdma_read : ibv_wr_rdma_write)(qp, mr->rkey, data.addr);
	ibv_wr_set_sge(qp, data.lkey, data.addr, data.length);
}

static void use_extended_verbs(void)
{
	struct ibv_cq_ex *cq =
		ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .cqe = DEPTH });
	struct ibv_qp_ex *qp;

	must(cq);
	qp = ibv_qp_to_qp_ex(named(
		"built", looped_qp((struct style){ .cq = ibv_cq_ex_to_cq(cq), .builds = true })));
	ibv_wr_start(qp);
	build(qp, false, 7000, true);
	ibv_wr_abort(qp);
	for (int i = 0; i < 20; i++) {
		ibv_wr_start(qp);
		build(qp, false, 500, false);
		build(qp, false, 40, true);
		build(qp, true, 60, true);
		must(!ibv_wr_complete(qp));
		for (int left = 2; left;) {
			if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }))
				continue;
			while (--left && !ibv_next_poll(cq))
				;
			ibv_end_poll(cq);
		}
	}
}

static void reuse_after_reset(void)
{
	struct ibv_qp *qp = named("reused", looped_qp((struct style){ 0 }));

	post(qp, IBV_WR_RDMA_WRITE, 111, true, 0);
	reap(qp->send_cq, 1);
	move_qp(qp, IBV_QPS_RESET);
	must(!connect_qp(qp, qp));
	post(qp, IBV_WR_RDMA_WRITE, 222, true, 0);
	reap(qp->send_cq, 1);
	move_qp(qp, IBV_QPS_RESET);
	must(!ibv_destroy_qp(qp));
}

void do_all_kinds(void)
{
	post_all_kinds();
	share_a_receive_queue();
	use_extended_verbs();
	reuse_after_reset();
}

/* Each takes one completion for each that it causes, whoever's that is. */
static void *write_and_reap(void *qp)
{
	for (int i = 0; i < WRITES_A_THREAD; i++) {
		post(qp, IBV_WR_RDMA_WRITE, 10, true, 0);
		reap(((struct ibv_qp *)qp)->send_cq, 1);
		if (i % 1000 == 0)
			must(!ibv_destroy_qp(
				looped_qp((struct style){ .cq = ((struct ibv_qp *)qp)->send_cq })));
	}
	return NULL;
}

void do_threads(void)
{
	struct ibv_qp *qp = named("shared", looped_qp((struct style){ 0 }));
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		must(!pthread_create(&threads[i], NULL, write_and_reap, qp));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void write_times(struct ibv_qp *qp, int count)
{
	while (count--) {
		post(qp, IBV_WR_RDMA_WRITE, 10, true, 0);
		reap(qp->send_cq, 1);
	}
}

/* The child goes on only when its parent has ended, as a daemon might. */
void do_forks(void)
{
	struct ibv_qp *qp = named("inherited", looped_qp((struct style){ 0 }));
	int parent_lives[2];

	write_times(qp, 1);
	must(!pipe(parent_lives));
	if (fork()) {
		write_times(qp, 2);
		return;
	}
	close(parent_lives[1]);
	must(!read(parent_lives[0], &(char){ 0 }, 1));
	write_times(qp, 5);
	write_times(named("child's", looped_qp((struct style){ 0 })), 7);
	_exit(0);
}

void do_many(void)
{
	struct ibv_cq *cq = new_cq(NULL);

	for (int i = 0; i < 3000; i++)
		write_times(looped_qp((struct style){ .cq = cq }), 2);
}

/* More than a sheet has slots. */
void do_churn(void)
{
	struct ibv_cq *cq = new_cq(NULL);

	for (int i = 0; i < 40000; i++) {
		struct ibv_qp *qp = looped_qp((struct style){ .cq = cq });

		write_times(qp, 1);
		must(!ibv_destroy_qp(qp));
	}
}
