// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Gives QPs short or unhappy lives with known attributes, for the tests of tracing. It sends
 * nothing.
 *
 *   qp-lives hold|brief|fail|overrun|flood GID_INDEX PEER_GID
 *
 * It prints the number of each QP that it makes.
 */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define BRIEF_QPS 50
#define FLOOD_CALLS 4000 /* more than the ring holds records of */
#define RECEIVES 64
#define EMPTY_GID_INDEX 9
#define LINK_LOCAL_GID_INDEX 0
#define MEMLOCK_BYTES (64 << 10)
#define REGION_BYTES (1 << 20)

static struct ibv_pd *pd;
static struct ibv_cq *cq;

static void *made(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
}

static void expect(bool happened, const char *what)
{
	if (!happened)
		errx(1, "expected %s", what);
}

static struct ibv_qp *new_qp(void)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = { 1, RECEIVES, 1, 1, 0 }
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = made(ibv_create_qp(pd, &wanted), "a QP");

	expect(!ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	       "INIT");
	printf("%u\n", qp->qp_num);
	return qp;
}

static int to_rtr(struct ibv_qp *qp, int gid_index, const char *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_512,
		.dest_qp_num = 0x123456,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = gid_index,
				      .hop_limit = 64,
				      .traffic_class = 104,
				      .flow_label = 0x54321 } },
	};

	expect(inet_pton(AF_INET6, peer, &attr.ah_attr.grh.dgid) == 1, "a GID");
	return ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER);
}

static struct ibv_qp *connected_qp(int gid_index, const char *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS, .timeout = 19, .retry_cnt = 3, .rnr_retry = 5
	};
	struct ibv_qp *qp = new_qp();

	expect(!to_rtr(qp, gid_index, peer), "RTR");
	expect(!ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	       "RTS");
	return qp;
}

static void fail(int gid_index, const char *absent_peer)
{
	char *region = mmap(NULL, REGION_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_qp *qp = new_qp();

	expect(to_rtr(qp, EMPTY_GID_INDEX, absent_peer), "an empty GID");
	expect(to_rtr(qp, LINK_LOCAL_GID_INDEX, absent_peer), "a GID of the wrong family");
	expect(to_rtr(qp, gid_index, absent_peer), "no neighbour");
	for (int i = 0; i < 3; i++)
		expect(ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS },
				     IBV_QP_STATE),
		       "a bad mask");
	expect(!ibv_reg_mr(pd, region, 4096, IBV_ACCESS_LOCAL_WRITE), "a bad address");
	expect(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MEMLOCK_BYTES, MEMLOCK_BYTES }) &&
		       !mprotect(region, REGION_BYTES, PROT_READ | PROT_WRITE),
	       "a limit");
	expect(ibv_reg_mr(pd, region, 8192, 0), "room for two pages");
	expect(!ibv_reg_mr(pd, region, REGION_BYTES, 0), "no room for more");
}

/* The flush of its receives is more than the CQ holds. */
static void overrun(struct ibv_qp *qp)
{
	struct ibv_recv_wr receive = { 0 }, *bad;
	struct ibv_async_event event;

	for (int i = 0; i < RECEIVES; i++)
		expect(!ibv_post_recv(qp, &receive, &bad), "a receive");
	expect(!ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE),
	       "ERR");
	expect(!ibv_get_async_event(qp->context, &event) && event.event_type == IBV_EVENT_CQ_ERR,
	       "an overrun");
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "a list of devices");
	struct ibv_context *context;
	int gid_index;

	expect(argc == 4 && *devices, "a mode, a GID index, a peer's GID and a device");
	gid_index = (int)strtol(argv[2], NULL, 10);
	context = made(ibv_open_device(*devices), "a context");
	pd = made(ibv_alloc_pd(context), "a PD");
	cq = made(ibv_create_cq(context, 1, NULL, NULL, 0), "a CQ");
	if (!strcmp(argv[1], "fail")) {
		fail(gid_index, argv[3]);
	} else if (!strcmp(argv[1], "overrun")) {
		overrun(connected_qp(gid_index, argv[3]));
	} else if (!strcmp(argv[1], "flood")) {
		struct ibv_qp *qp = new_qp();

		for (int i = 0; i < FLOOD_CALLS; i++)
			expect(!ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
					      IBV_QP_STATE),
			       "ERR");
	} else if (!strcmp(argv[1], "brief")) {
		for (int i = 0; i < BRIEF_QPS; i++)
			ibv_destroy_qp(connected_qp(gid_index, argv[3]));
	} else {
		connected_qp(gid_index, argv[3]);
		fflush(stdout);
		pause();
	}
	return 0;
}
