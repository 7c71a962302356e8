// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A leader appends each line of its input to every follower's log, with one post and one
 * completion. The followers print what arrives. One that is killed and started again catches up.
 *
 *   cc replicated-log.c $(pkg-config --cflags --libs librdmascope) -o replicated-log
 *   ./replicated-log DEVICE GID_INDEX LEADER PORT                      on each follower
 *   ./replicated-log DEVICE GID_INDEX LEADER PORT GROUP FOLLOWERS      on the leader
 *
 * LEADER is the leader's address, GROUP an unused one on its network, and FOLLOWERS how many there
 * are. For a switch to make the copies, GROUP is @ and its address. Without an agent, the leader
 * uses unicast.
 */
#include <netdb.h>
#include <poll.h>
#include <rdmascope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(succeeded) ((succeeded) ? (void)0 : fail(#succeeded))
#define MAX_FOLLOWERS 32
#define RECEIVES 16

static char entries[1 << 20];
static struct ibv_cq *cq;
static struct ibv_mr *mr;

static _Noreturn void stop(const char *why)
{
	fprintf(stderr, "%s\n", why);
	exit(1);
}

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "%s: %s\n", what,
		strstr(what, "rscope_") ? rscope_last_error() : strerror(errno));
	exit(1);
}

/* A follower gives its membership's descriptor, and the leader gives -1. */
static struct ibv_wc next_completion(int leader)
{
	struct pollfd hang_up = { leader, POLLIN, 0 };
	struct ibv_wc wc;
	bool gone = false;
	int polled;

	while (!(polled = ibv_poll_cq(cq, 1, &wc))) {
		if (gone)
			stop("the leader has gone before the end of the log");
		gone = leader >= 0 && poll(&hang_up, 1, 0) > 0;
	}
	CHECK(polled == 1);
	return wc;
}

static void follow(uint8_t gid_index, const struct sockaddr *leader)
{
	struct ibv_qp_init_attr wanted = {
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = { 1, RECEIVES, 1, 1, 0 }
	};
	struct rscope_member_attr attr = { .port_num = 1,
					   .gid_index = gid_index,
					   .mr = mr,
					   .addr = entries,
					   .length = mr->length };
	struct rscope_member_description description;
	struct ibv_recv_wr receive = { 0 }, *bad;
	struct rscope_group_membership *membership;
	struct pollfd hang_up = { .events = POLLIN };
	size_t printed = 0;
	struct ibv_qp *qp;
	struct ibv_wc wc;

	CHECK(qp = ibv_create_qp(mr->pd, &wanted));
	CHECK(!rscope_describe_member(qp, &attr, &description));
	for (int i = 0; i < RECEIVES; i++)
		CHECK(!ibv_post_recv(qp, &receive, &bad));
	CHECK(membership = rscope_join_group_at(qp, &attr, &description, leader, -1));
	hang_up.fd = rscope_membership_fd(membership);

	/* A write's immediate says where the log now ends, and an empty write is the last. */
	do {
		wc = next_completion(hang_up.fd);
		CHECK(wc.status == IBV_WC_SUCCESS && !ibv_post_recv(qp, &receive, &bad));
		printed += fwrite(entries + printed, 1, ntohl(wc.imm_data) - printed, stdout);
		fflush(stdout);
	} while (wc.byte_len);
	/* The QP stays until the leader has gone, in case the last ACK is lost. */
	poll(&hang_up, 1, -1);
}

/* On return, every follower that has not been evicted has the entry. */
static void append(struct rscope_multicast_group *group, size_t offset, uint32_t length)
{
	struct ibv_sge entry = { (uintptr_t)entries + offset, length, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &entry,
					.num_sge = length > 0,
					.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					.send_flags = IBV_SEND_SIGNALED,
					.imm_data = htonl(offset + length),
					.wr.rdma.remote_addr = offset };
	struct ibv_wc wc;

	CHECK(!rscope_post_group(group, &wr, &bad));
	do
		wc = next_completion(-1);
	while (rscope_group_takes(group, &wc));
	CHECK(wc.status == IBV_WC_SUCCESS);
}

/* A follower that comes back has nothing, so all are sent the log again. The others see no change.
 */
static void admit(struct rscope_group_listener *listener, struct rscope_multicast_group *group,
		  size_t used)
{
	uint64_t first_message;
	uint32_t index;
	int err = rscope_admit_member(listener, group, &index, &first_message);

	if (err && err != EAGAIN)
		fprintf(stderr, "%s\n", rscope_last_error());
	if (err)
		return;
	printf("follower %u is back from message %llu\n", index, (unsigned long long)first_message);
	fflush(stdout);
	if (used)
		append(group, 0, used);
}

static void lead(uint8_t gid_index, const struct sockaddr *own, const char *address, uint32_t count)
{
	struct rscope_group_attr attr = { .agent = rscope_open_agent(NULL),
					  .pd = mr->pd,
					  .send_cq = cq,
					  .cap = { .max_send_wr = 1, .max_send_sge = 1 },
					  .port_num = 1,
					  .gid_index = gid_index,
					  .flags = RSCOPE_GROUP_EVICT,
					  .address = *address == '@' ? NULL : address,
					  .replicator = *address == '@' ? address + 1 : NULL,
					  .member_count = count };
	struct pollfd waits[] = { { STDIN_FILENO, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct rscope_group_listener *listener;
	struct rscope_multicast_group *group;
	struct rscope_member_status status;
	size_t used = 0, room = 0;
	char *line = NULL;
	ssize_t length;

	CHECK(listener = rscope_listen_for_members(own));
	CHECK(group = rscope_gather_group(listener, &attr, -1));
	if (rscope_group_method(group) == RSCOPE_MULTICAST_UNICAST)
		fprintf(stderr, "using unicast: %s\n", rscope_last_error());

	/* With no buffer, poll() knows of every line that is waiting. */
	setvbuf(stdin, NULL, _IONBF, 0);
	waits[1].fd = rscope_group_listener_fd(listener);
	for (;;) {
		admit(listener, group, used);
		CHECK(poll(waits, 2, -1) > 0);
		if (!waits[0].revents)
			continue;
		length = getline(&line, &room, stdin);
		if (length <= 0)
			break;
		if ((size_t)length > sizeof(entries) - used)
			stop("the log is full");
		memcpy(entries + used, line, length);
		append(group, used, length);
		used += length;
	}
	CHECK(feof(stdin));
	free(line);
	append(group, used, 0);

	for (uint32_t i = 0; i < count; i++) {
		CHECK(!rscope_query_member(group, i, &status));
		if (status.state == RSCOPE_MEMBER_EVICTED)
			printf("follower %u was evicted after %llu messages\n", i,
			       (unsigned long long)status.messages);
	}
	CHECK(!rscope_destroy_group(group));
	rscope_close_group_listener(listener);
}

int main(int argc, char **argv)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct addrinfo *leader;
	struct ibv_pd *pd;
	uint8_t gid_index;

	if ((argc != 5 && argc != 7) || getaddrinfo(argv[3], argv[4], NULL, &leader)) {
		fprintf(stderr, "Usage: %s DEVICE GID_INDEX LEADER PORT [GROUP FOLLOWERS]\n",
			argv[0]);
		return 2;
	}
	while (device && *device && strcmp(ibv_get_device_name(*device), argv[1]) != 0)
		device++;
	errno = ENODEV;
	CHECK(device && *device);
	CHECK(context = ibv_open_device(*device));
	CHECK(pd = ibv_alloc_pd(context));
	/* Unicast needs room for max_send_wr completions and one more, for each member. */
	CHECK(cq = ibv_create_cq(context, 2 * MAX_FOLLOWERS, NULL, NULL, 0));
	CHECK(mr = ibv_reg_mr(pd, entries, sizeof(entries),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	gid_index = strtoul(argv[2], NULL, 10);
	if (argc == 5)
		follow(gid_index, leader->ai_addr);
	else
		lead(gid_index, leader->ai_addr, argv[5], strtoul(argv[6], NULL, 10));
	freeaddrinfo(leader);
	return 0;
}
