// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * One of a ring of single-threaded processes. Each posts all its messages to the next, and only
 * then polls for those of the one before. It prints the seconds that this took.
 *
 * Usage: ring NEXT_ADDRESS PORT MESSAGES SEND_DEPTH first|later [library]
 *
 * One of the ring is first, and is started once the others listen.
 */
#include <rdma/rdma_verbs.h>
#include <rdmascope.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/clock.h"

#define MESSAGE_BYTES 4096

static char buffer[MESSAGE_BYTES];
static struct ibv_qp_init_attr queues = { .qp_type = IBV_QPT_RC, .sq_sig_all = 1 };

static void check(bool failed, const char *what)
{
	if (!failed)
		return;
	fprintf(stderr, "ring: cannot %s: %m; %s\n", what, rscope_last_error());
	exit(1);
}

static struct rdma_cm_id *endpoint(const char *address, const char *port)
{
	struct rdma_addrinfo *found,
		hints = { .ai_port_space = RDMA_PS_TCP, .ai_flags = address ? 0 : RAI_PASSIVE };
	struct ibv_qp_init_attr attr = queues;
	struct rdma_cm_id *id;

	check(rdma_getaddrinfo(address, port, &hints, &found), "resolve the address");
	check(rdma_create_ep(&id, found, NULL, &attr), "make an endpoint");
	rdma_freeaddrinfo(found);
	return id;
}

static struct ibv_mr *register_buffer(struct rdma_cm_id *id)
{
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, sizeof(buffer));

	check(!mr, "register memory");
	return mr;
}

static struct rdma_cm_id *dial(const char *address, const char *port)
{
	struct rdma_cm_id *id = endpoint(address, port);

	check(rdma_connect(id, NULL), "connect");
	return id;
}

static struct rdma_cm_id *answer(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	check(rdma_get_request(listener, &id), "take a request");
	mr = register_buffer(id);
	for (unsigned int i = 0; i < queues.cap.max_recv_wr; i++)
		check(rdma_post_recv(id, NULL, buffer, sizeof(buffer), mr), "post a receive");
	check(rdma_accept(id, NULL), "accept");
	return id;
}

static void await_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		;
	check(count < 0 || wc.status != IBV_WC_SUCCESS, "complete a request");
}

/* The credits are NULL unless the library is used. */
static void send_all(struct rdma_cm_id *next, struct rscope_credits *credits, unsigned int messages)
{
	struct ibv_mr *mr = register_buffer(next);
	unsigned int completed = 0;

	for (unsigned int posted = 0; posted < messages; posted++) {
		for (; posted - completed >= queues.cap.max_send_wr; completed++)
			await_completion(next->send_cq);
		check(credits && rscope_take_credits(credits, IBV_WR_SEND, sizeof(buffer), 0),
		      "take credits");
		check(rdma_post_send(next, NULL, buffer, sizeof(buffer), mr, 0), "post a send");
	}
	for (; completed < messages; completed++)
		await_completion(next->send_cq);
}

int main(int argc, char **argv)
{
	struct rscope_credits *sending = NULL, *receiving = NULL;
	struct rdma_cm_id *listener, *next = NULL, *before;
	unsigned int messages;
	uint64_t began;

	check(argc < 6, "run with so few arguments");
	messages = strtoul(argv[3], NULL, 0);
	queues.cap = (struct ibv_qp_cap){ strtoul(argv[4], NULL, 0), messages, 1, 1, 0 };
	listener = endpoint(NULL, argv[2]);
	check(rdma_listen(listener, 1), "listen");
	puts("listening");
	fflush(stdout);
	if (!strcmp(argv[5], "first"))
		next = dial(argv[1], argv[2]);
	before = answer(listener);
	next = next ?: dial(argv[1], argv[2]);
	if (argc > 6) {
		struct rscope_agent *agent = rscope_open_agent(NULL);

		check(!agent, "open the agent");
		sending = rscope_open_credits(agent, next->qp, RSCOPE_CREDITS_SEND);
		receiving = rscope_open_credits(agent, before->qp, RSCOPE_CREDITS_RECEIVE);
		check(!sending || !receiving, "open credits");
	}

	began = rscope_clock(CLOCK_MONOTONIC);
	send_all(next, sending, messages);
	for (unsigned int i = 0; i < messages; i++) {
		await_completion(before->recv_cq);
		if (receiving)
			rscope_return_credits(receiving, sizeof(buffer));
	}
	printf("%.2f\n", (double)(rscope_clock(CLOCK_MONOTONIC) - began) / RSCOPE_SECOND);
	return 0;
}
