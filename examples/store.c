// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A key-value store in which a commit is one indirect write. The server prints each value that it
 * publishes. Writes are offloaded if 'rdmascope agent --control' runs on the server.
 *
 *   cc store.c $(pkg-config --cflags --libs librdmascope librdmacm) -o store
 *   ./store serve ADDRESS PORT
 *   ./store commit ADDRESS PORT      reads lines of KEY VALUE, where a key is 0 to 63
 *
 * A key's pointer leads to a buffer that nobody reads. When a commit lands there, the pointer moves
 * on. Later commits may be on their way to the same buffer, so it is published once it is retired.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <rdmascope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(succeeded) ((succeeded) ? (void)0 : fail(#succeeded))
#define KEYS 64
#define VALUE_BYTES 4096
#define DEPTH 8
#define RECEIVES 16
#define BUFFERS 512

static char buffers[BUFFERS][VALUE_BYTES];
static struct rscope_table_description description;
static struct ibv_cq *cq;

/* What each buffer holds. One with a ticket is being retired. */
static struct version {
	uint64_t ticket;
	uint32_t key, length, commit;
} versions[BUFFERS];

static int published[KEYS], spare[BUFFERS], spares;
static int retiring[BUFFERS]; /* a ring, oldest first */
static unsigned int oldest, newest;

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "%s: %s\n", what,
		strstr(what, "rscope_") ? rscope_last_error() : strerror(errno));
	exit(1);
}

static void make_qp(struct rdma_cm_id *id, struct ibv_comp_channel *channel)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC, .cap = { 8 * DEPTH, RECEIVES, 2, 1, sizeof(description) }
	};
	uint8_t ack_timeout = 15; /* 134 ms */

	CHECK(attr.send_cq = attr.recv_cq = cq = ibv_create_cq(id->verbs, 256, NULL, channel, 0));
	CHECK(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout, 1));
	CHECK(!rdma_create_qp(id, NULL, &attr));
}

static void check_completion(const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_SUCCESS)
		return;
	fprintf(stderr, "a request failed: %s\n", ibv_wc_status_str(wc->status));
	exit(1);
}

static void point_to_a_spare(struct rscope_pointer_table *table, uint32_t key)
{
	errno = ENOBUFS;
	CHECK(spares);
	CHECK(!rscope_set_pointer(table, key, buffers[spare[--spares]], VALUE_BYTES));
}

static void take_commit(struct rscope_pointer_table *table, struct rscope_table_offer *offer,
			const struct ibv_wc *wc)
{
	struct rscope_landing landing;
	struct version *version;

	CHECK(!rscope_last_landing(offer, &landing));
	version = &versions[((char *)landing.buffer.addr - *buffers) / VALUE_BYTES];
	*version = (struct version){ version->ticket, landing.slot, wc->byte_len,
				     ntohl(wc->imm_data) };
	if (version->ticket)
		return;
	point_to_a_spare(table, landing.slot);
	version->ticket = rscope_start_retiring(table);
	retiring[newest++ % BUFFERS] = (int)(version - versions);
}

static void publish(int buffer)
{
	struct version *version = &versions[buffer];

	printf("%u %u %.*s\n", version->commit, version->key, (int)version->length,
	       buffers[buffer]);
	version->ticket = 0;
	spare[spares++] = published[version->key];
	published[version->key] = buffer;
}

static void take_turn(struct rdma_cm_id *id, struct rscope_pointer_table *table,
		      struct rscope_table_offer *offer)
{
	static int receives; /* that are posted; rpc posts its own */
	struct ibv_wc wc;
	uint64_t retired;

	CHECK(!rscope_poll_retiring(table, 30000, 0, &retired));
	/* After that, so that the last commit to land in a retired buffer is known. */
	CHECK(!ibv_req_notify_cq(cq, 0));
	while (ibv_poll_cq(cq, 1, &wc) == 1) {
		if (rscope_offer_takes(offer, &wc))
			continue;
		check_completion(&wc);
		take_commit(table, offer, &wc);
		receives--;
	}
	for (; rscope_offer_method(offer) != RSCOPE_INDIRECT_RPC && receives < RECEIVES; receives++)
		CHECK(!rdma_post_recvv(id, NULL, NULL, 0));
	while (oldest != newest && versions[retiring[oldest % BUFFERS]].ticket <= retired)
		publish(retiring[oldest++ % BUFFERS]);
	fflush(stdout);
}

static void serve(struct rdma_cm_id *listener)
{
	struct pollfd waits[3] = { { .events = POLLIN },
				   { .events = POLLIN },
				   { .events = POLLIN } };
	struct rscope_agent *agent = rscope_open_agent(NULL);
	struct rscope_pointer_table *table;
	struct ibv_comp_channel *channel;
	struct rscope_table_offer *offer;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	void *context;

	CHECK(!rdma_listen(listener, 1) && !rdma_get_request(listener, &id));
	CHECK(channel = ibv_create_comp_channel(id->verbs));
	make_qp(id, channel);
	CHECK(!rdma_accept(id, NULL));
	CHECK(mr = rdma_reg_write(id, buffers, sizeof(buffers)));
	CHECK(table = rscope_create_table(agent, mr, KEYS));
	CHECK(!rscope_record_landings(table, RECEIVES));
	for (int i = KEYS; i < BUFFERS; i++)
		spare[spares++] = i;
	for (int key = 0; key < KEYS; key++) {
		published[key] = key;
		point_to_a_spare(table, key);
	}
	CHECK(offer = rscope_offer_table(table, id->qp, RSCOPE_INDIRECT_AUTO, &description));
	take_turn(id, table, offer);
	CHECK(!rdma_post_send(id, NULL, &description, sizeof(description), NULL, IBV_SEND_INLINE));

	waits[0].fd = channel->fd;
	waits[1].fd = rscope_retiring_fd(table);
	waits[2].fd = id->channel->fd; /* it tells when the client has gone */
	while (waits[2].fd >= 0 || oldest != newest) {
		CHECK(poll(waits, 3, -1) > 0);
		if (waits[0].revents && !ibv_get_cq_event(channel, &cq, &context))
			ibv_ack_cq_events(cq, 1);
		if (waits[2].revents)
			waits[2].fd = -1;
		take_turn(id, table, offer);
	}
}

static void await_commit(struct rscope_writer *writer)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1 || rscope_writer_takes(writer, &wc))
		;
	check_completion(&wc);
}

static void commit_lines(struct rdma_cm_id *id)
{
	struct rscope_writer *writer;
	uint32_t posted = 0, done = 0;
	char *line = NULL, *value;
	struct ibv_mr *mr;
	struct ibv_wc wc;
	size_t room = 0;

	make_qp(id, NULL);
	CHECK(mr = rdma_reg_msgs(id, &description, sizeof(description)));
	CHECK(!rdma_post_recv(id, NULL, &description, sizeof(description), mr));
	CHECK(!rdma_connect(id, NULL));
	while (!ibv_poll_cq(cq, 1, &wc))
		;
	check_completion(&wc);
	CHECK(writer = rscope_open_writer(id->qp, &description, DEPTH));
	CHECK(mr = rdma_reg_msgs(id, buffers, sizeof(buffers)));

	while (getline(&line, &room, stdin) > 0) {
		unsigned long key = strtoul(line, &value, 10);
		char *buffer = buffers[posted % DEPTH];
		struct ibv_sge data = { (uintptr_t)buffer, 0, mr->lkey };
		struct ibv_send_wr wr = { .sg_list = &data,
					  .num_sge = 1,
					  .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					  .send_flags = IBV_SEND_SIGNALED,
					  .imm_data = htonl(posted + 1) };

		errno = EINVAL;
		CHECK(value != line && key < KEYS && *value++ == ' ');
		data.length = strcspn(value, "\r\n");
		CHECK(data.length && data.length <= VALUE_BYTES);
		for (; posted - done == DEPTH; done++)
			await_commit(writer);
		memcpy(buffer, value, data.length);
		CHECK(!rscope_post_indirect(writer, &wr, key, 0));
		posted++;
	}
	for (; done < posted; done++)
		await_commit(writer);
	printf("%u commits by %s\n", done,
	       rscope_indirect_method_str(rscope_writer_method(writer)));
	free(line);
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP, .ai_qp_type = IBV_QPT_RC },
			     *address;
	bool serves = argc == 4 && !strcmp(argv[1], "serve");
	struct rdma_cm_id *id;

	if (!serves && (argc != 4 || strcmp(argv[1], "commit") != 0)) {
		fprintf(stderr, "Usage: %s serve|commit ADDRESS PORT\n", argv[0]);
		return 2;
	}
	hints.ai_flags = serves ? RAI_PASSIVE : 0;
	CHECK(!rdma_getaddrinfo(argv[2], argv[3], &hints, &address));
	CHECK(!rdma_create_ep(&id, address, NULL, NULL));
	if (serves)
		serve(id);
	else
		commit_lines(id);
	return 0;
}
