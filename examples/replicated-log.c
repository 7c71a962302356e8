// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A leader appends each line of its input to every follower's log, with one post and one
 * completion. The followers print what arrives. TCP carries only the setting up.
 *
 *   cc replicated-log.c $(pkg-config --cflags --libs librdmascope) -o replicated-log
 *   ./replicated-log DEVICE GID_INDEX PORT                       on each follower
 *   ./replicated-log DEVICE GID_INDEX PORT GROUP FOLLOWER...     on the leader
 *
 * GROUP is an unused address on the leader's network. Without an agent, the leader uses unicast.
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

/* Connects to @host, or with NULL waits to be connected to. */
static int meet(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM }, *found;
	int fd;

	CHECK(!getaddrinfo(host, port, &hints, &found));
	fd = socket(found->ai_family, SOCK_STREAM, 0);
	CHECK(fd >= 0);
	if (host)
		CHECK(!connect(fd, found->ai_addr, found->ai_addrlen));
	else
		CHECK(!bind(fd, found->ai_addr, found->ai_addrlen) && !listen(fd, 1));
	freeaddrinfo(found);
	return host ? fd : accept(fd, NULL, NULL);
}

/* A follower gives its connection to the @leader, which sends nothing more; the leader gives -1. */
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

static void follow(uint8_t gid_index, const char *port)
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
	struct rscope_invitation invitation;
	struct ibv_recv_wr receive = { 0 }, *bad;
	int leader = meet(NULL, port);
	char *end = entries;
	struct ibv_qp *qp;
	struct ibv_wc wc;

	CHECK(leader >= 0);
	CHECK(qp = ibv_create_qp(mr->pd, &wanted));
	CHECK(!rscope_describe_member(qp, &attr, &description));
	for (int i = 0; i < RECEIVES; i++)
		CHECK(!ibv_post_recv(qp, &receive, &bad));
	CHECK(write(leader, &description, sizeof(description)) == sizeof(description));
	CHECK(recv(leader, &invitation, sizeof(invitation), MSG_WAITALL) == sizeof(invitation));
	CHECK(!rscope_join_group(qp, &attr, &invitation));
	CHECK(write(leader, "", 1) == 1);

	/* An entry's immediate raises a completion, and an empty entry is the last. */
	do {
		wc = next_completion(leader);
		CHECK(wc.status == IBV_WC_SUCCESS && !ibv_post_recv(qp, &receive, &bad));
		end += fwrite(end, 1, wc.byte_len, stdout);
	} while (wc.byte_len);
	/* The QP stays until the leader has gone, in case the last ACK is lost. */
	CHECK(read(leader, entries, 1) == 0);
}

/* On return, every follower that has not been evicted has the entry. */
static void append(struct rscope_multicast_group *group, size_t offset, uint32_t length)
{
	struct ibv_sge entry = { (uintptr_t)entries + offset, length, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &entry,
					.num_sge = length > 0,
					.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma.remote_addr = offset };
	struct ibv_wc wc;

	CHECK(!rscope_post_group(group, &wr, &bad));
	do
		wc = next_completion(-1);
	while (rscope_group_takes(group, &wc));
	CHECK(wc.status == IBV_WC_SUCCESS);
}

static void lead(uint8_t gid_index, const char *port, const char *address, char **hosts, int count)
{
	struct rscope_member_description members[MAX_FOLLOWERS];
	struct rscope_invitation invitations[MAX_FOLLOWERS];
	struct rscope_group_attr attr = { .agent = rscope_open_agent(NULL),
					  .pd = mr->pd,
					  .send_cq = cq,
					  .cap = { .max_send_wr = 1, .max_send_sge = 1 },
					  .port_num = 1,
					  .gid_index = gid_index,
					  .flags = RSCOPE_GROUP_EVICT,
					  .address = address,
					  .member_count = count,
					  .members = members };
	struct rscope_multicast_group *group;
	struct rscope_member_status status;
	int followers[MAX_FOLLOWERS];
	size_t used = 0, room = 0;
	char joined, *line = NULL;
	ssize_t length;

	for (int i = 0; i < count; i++) {
		followers[i] = meet(hosts[i], port);
		CHECK(recv(followers[i], &members[i], sizeof(*members), MSG_WAITALL) ==
		      sizeof(*members));
	}
	CHECK(group = rscope_create_group(&attr, invitations));
	if (rscope_group_method(group) == RSCOPE_MULTICAST_UNICAST)
		fprintf(stderr, "using unicast: %s\n", rscope_last_error());
	for (int i = 0; i < count; i++) {
		CHECK(write(followers[i], &invitations[i], sizeof(*invitations)) ==
		      sizeof(*invitations));
		CHECK(read(followers[i], &joined, 1) == 1);
	}
	CHECK(!rscope_start_group(group, 5000));

	while ((length = getline(&line, &room, stdin)) > 0) {
		if ((size_t)length > sizeof(entries) - used)
			stop("the log is full");
		memcpy(entries + used, line, length);
		append(group, used, length);
		used += length;
	}
	CHECK(feof(stdin));
	free(line);
	append(group, used, 0);

	for (int i = 0; i < count; i++) {
		CHECK(!rscope_query_member(group, i, &status));
		if (status.state == RSCOPE_MEMBER_EVICTED)
			printf("%s was evicted after %llu entries\n", hosts[i],
			       (unsigned long long)status.messages);
	}
	CHECK(!rscope_destroy_group(group));
}

int main(int argc, char **argv)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;
	uint8_t gid_index;

	if (argc < 4 || argc == 5 || argc > 5 + MAX_FOLLOWERS) {
		fprintf(stderr, "Usage: %s DEVICE GID_INDEX PORT [GROUP FOLLOWER...]\n", argv[0]);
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
	if (argc == 4)
		follow(gid_index, argv[3]);
	else
		lead(gid_index, argv[3], argv[4], argv + 5, argc - 5);
	return 0;
}
