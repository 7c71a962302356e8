// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A client writes TEXT to wherever the server's pointer points, and the server prints it. The
 * write is offloaded if 'rdmascope agent --control' runs on the server.
 *
 *   cc indirect.c $(pkg-config --cflags --libs librdmascope librdmacm) -o indirect
 *   ./indirect ADDRESS PORT          on the server
 *   ./indirect ADDRESS PORT TEXT     on the client
 */
#include <rdma/rdma_verbs.h>
#include <rdmascope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(succeeded) ((succeeded) ? (void)0 : fail(#succeeded))

static struct rscope_table_description description;
static char buffers[2][4096];

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "%s: %s\n", what,
		strstr(what, "rscope_") ? rscope_last_error() : strerror(errno));
	exit(1);
}

static void serve(struct rdma_cm_id *listener)
{
	struct rscope_agent *agent = rscope_open_agent(NULL);
	struct rscope_pointer_table *table;
	struct rscope_table_offer *offer;
	struct rscope_buffer old;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_wc wc;

	CHECK(!rdma_listen(listener, 1) && !rdma_get_request(listener, &id));
	CHECK(!rdma_accept(id, NULL));
	CHECK(mr = rdma_reg_write(id, buffers, sizeof(buffers)));
	CHECK(table = rscope_create_table(agent, mr, 1));
	CHECK(!rscope_set_pointer(table, 0, buffers[0], sizeof(buffers[0])));
	CHECK(offer = rscope_offer_table(table, id->qp, RSCOPE_INDIRECT_AUTO, &description));

	/* The immediate needs a receive, except with rpc, which posts its own. */
	if (rscope_offer_method(offer) != RSCOPE_INDIRECT_RPC)
		CHECK(!rdma_post_recvv(id, NULL, NULL, 0));
	CHECK(!rdma_post_send(id, NULL, &description, sizeof(description), NULL, IBV_SEND_INLINE));
	do
		CHECK(rdma_get_recv_comp(id, &wc) == 1);
	while (rscope_offer_takes(offer, &wc) && wc.status == IBV_WC_SUCCESS);
	CHECK(wc.status == IBV_WC_SUCCESS);

	/* Later writes go to the other buffer, and after retiring this one is ours alone. */
	CHECK(!rscope_swap_pointer(table, 0, buffers[1], sizeof(buffers[1]), &old));
	CHECK(!rscope_retire_buffers(table, 5000, RSCOPE_RETIRE_DISCONNECT));
	if (rscope_next_disconnected(table))
		fprintf(stderr, "the client was in the middle of a write, and is disconnected\n");
	printf("%.*s\n", (int)wc.byte_len, (char *)old.addr);

	CHECK(!rscope_revoke_offer(offer, 5000, RSCOPE_RETIRE_DISCONNECT));
	CHECK(!rscope_destroy_table(table));
}

static void write_text(struct rdma_cm_id *id, char *text)
{
	struct ibv_sge data = { .addr = (uintptr_t)text, .length = strlen(text) };
	struct ibv_send_wr wr = { .sg_list = &data,
				  .num_sge = 1,
				  .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
				  .send_flags = IBV_SEND_SIGNALED };
	struct rscope_writer *writer;
	struct ibv_mr *mr;
	struct ibv_wc wc;
	int polled;

	CHECK(mr = rdma_reg_msgs(id, &description, sizeof(description)));
	CHECK(!rdma_post_recv(id, NULL, &description, sizeof(description), mr));
	CHECK(!rdma_connect(id, NULL) && rdma_get_recv_comp(id, &wc) == 1);
	CHECK(writer = rscope_open_writer(id->qp, &description, 1));

	CHECK(mr = rdma_reg_msgs(id, text, data.length));
	data.lkey = mr->lkey;
	CHECK(!rscope_post_indirect(writer, &wr, 0, 0));
	do {
		polled = ibv_poll_cq(id->send_cq, 1, &wc);
		if (!polled)
			polled = ibv_poll_cq(id->recv_cq, 1, &wc);
		CHECK(polled >= 0);
	} while (!polled || rscope_writer_takes(writer, &wc));
	printf("%s: %s\n", rscope_indirect_method_str(rscope_writer_method(writer)),
	       ibv_wc_status_str(wc.status));
	CHECK(wc.status == IBV_WC_SUCCESS);
	CHECK(!rscope_close_writer(writer));
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_flags = argc == 3 ? RAI_PASSIVE : 0,
				       .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 8, 8, 2, 1, sizeof(description) } };
	struct rdma_addrinfo *address;
	struct rdma_cm_id *id;

	if (argc != 3 && argc != 4) {
		fprintf(stderr, "Usage: %s ADDRESS PORT [TEXT]\n", argv[0]);
		return 2;
	}
	CHECK(!rdma_getaddrinfo(argv[1], argv[2], &hints, &address));
	CHECK(!rdma_create_ep(&id, address, NULL, &attr));
	if (argc == 3)
		serve(id);
	else
		write_text(id, argv[3]);
	return 0;
}
