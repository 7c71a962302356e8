// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What goes wrong, and what only looks as if it did. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../fake_verbs.h"
#include "worker.h"

void do_errors(void)
{
	struct ibv_qp *qp = named("refused", looped_qp((struct style){ 0 }));
	struct ibv_async_event event;

	post(qp, IBV_WR_RDMA_WRITE, 64, true, 0);
	post(qp, IBV_WR_RDMA_READ, 4000, true, FAKE_BAD_RKEY);
	post(qp, IBV_WR_RDMA_WRITE, 1, false, 0);
	post(qp, IBV_WR_RDMA_WRITE, 1, true, 0);
	reap(qp->send_cq, 4);
	must(!ibv_destroy_qp(qp));

	qp = named("unsignalled", looped_qp((struct style){ 0 }));
	post(qp, IBV_WR_RDMA_WRITE, 3000, false, FAKE_BAD_RKEY);
	post(qp, IBV_WR_SEND, 1, true, 0);
	reap(qp->send_cq, 2);

	qp = named("closed", looped_qp((struct style){ 0 }));
	move_qp(qp, IBV_QPS_ERR);
	post(qp, IBV_WR_RDMA_WRITE, 1, true, 0);
	reap(qp->send_cq, 1);

	named("violated", looped_qp((struct style){ 0 }));
	must(!ibv_get_async_event(context, &event));
}

void do_failures(void)
{
	struct ibv_cq *cq = new_cq(NULL);
	struct ibv_qp_init_attr probe = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC };
	struct ibv_qp *qp;

	for (probe.cap.max_inline_data = 4 * FAKE_MOST_INLINE; !(qp = ibv_create_qp(pd, &probe));)
		probe.cap.max_inline_data /= 2;
	must(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 1 << 16, 1 << 16 }));
	for (int i = 0; i < 3; i++)
		must(!ibv_reg_mr(pd, &probe, 1 << 20, 0) && errno == ENOMEM);
	gid_index = FAKE_EMPTY_GID;
	must(connect_qp(named("pathless", qp), qp) == ENODATA && errno == ENODATA);
}

static void *await_event(void *channel)
{
	struct ibv_cq *cq;
	void *unused;

	ibv_get_cq_event(channel, &cq, &unused);
	return NULL;
}

static struct ibv_qp *armed_qp(const char *role, uint32_t rkey)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
	struct ibv_qp *qp = named(role, looped_qp((struct style){ .cq = new_cq(channel) }));

	must(!ibv_req_notify_cq(qp->send_cq, 0));
	post(qp, IBV_WR_RDMA_WRITE, 100, true, rkey);
	return qp;
}

static struct ibv_qp *posted_qp(const char *role, uint32_t bytes, bool is_signalled, uint32_t rkey)
{
	struct ibv_qp *qp = named(role, looped_qp((struct style){ 0 }));

	post(qp, IBV_WR_RDMA_WRITE, bytes, is_signalled, rkey);
	return qp;
}

/* All wait side by side until there is input. Then one goes on, and it waits for more. */
void do_stalls(void)
{
	struct ibv_qp *polled[] = {
		posted_qp("hung", 4096, false, FAKE_HELD_RKEY),
		posted_qp("resumed", 100, true, FAKE_HELD_RKEY),
		posted_qp("huge", 1 << 30, true, FAKE_HELD_RKEY),
		posted_qp("silent", 100, false, FAKE_HELD_RKEY),
		posted_qp("busy", 100, true, 0),
		posted_qp("crowded", 512 << 10, true, FAKE_HELD_RKEY),
	};
	struct ibv_qp *late =
		named("armed-late",
		      looped_qp((struct style){ .cq = new_cq(ibv_create_comp_channel(context)) }));
	struct ibv_wc wc;
	pthread_t waiter;

	post(polled[0], IBV_WR_RDMA_WRITE_WITH_IMM, 0, true, 0);
	post(polled[0], IBV_WR_SEND, 8, true, 0);
	posted_qp("lazy", 100, true, 0);
	post(late, IBV_WR_RDMA_WRITE, 100, true, 0);
	must(!ibv_req_notify_cq(late->send_cq, 0));
	armed_qp("event-unread", 0);
	armed_qp("event-selected", FAKE_HELD_RKEY);
	must(!pthread_create(&waiter, NULL, await_event,
			     armed_qp("event-awaited", FAKE_HELD_RKEY)->send_cq->channel));
	puts("waiting");
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 10)) {
		for (size_t i = 0; i < sizeof(polled) / sizeof(struct ibv_qp *); i++)
			ibv_poll_cq(polled[i]->send_cq, 1, &wc);
		post(polled[4], IBV_WR_RDMA_WRITE, 100, true, 0);
	}
	getchar();
	move_qp(polled[1], IBV_QPS_RTS);
	reap(polled[1]->send_cq, 1);
	reap(polled[4]->send_cq, 1);
	puts("resumed");
	getchar();
}

/* It must be left its descriptors, its signals and its way of ending. */
void do_manners(void)
{
	struct ibv_qp *qp = named("mannered", looped_qp((struct style){ 0 }));
	sigset_t only;

	printf("descriptor %d\n", dup(STDIN_FILENO));
	closefrom(STDERR_FILENO + 1);
	sigemptyset(&only);
	sigaddset(&only, SIGUSR1);
	must(!sigprocmask(SIG_BLOCK, &only, NULL) && !kill(getpid(), SIGUSR1));
	must(sigwaitinfo(&only, NULL) == SIGUSR1);
	post(qp, IBV_WR_RDMA_WRITE, 10, true, 0);
	reap(qp->send_cq, 1);
	printf("flushed at exit");
	pthread_exit(NULL);
}
