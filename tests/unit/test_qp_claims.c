// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Consents and claims to QPs, against a stand-in for RDMA netlink that counts what it queries. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include "control/multicast/groups.h"
#include "net/nl_query.h"

/* Each device has QPs from 100 on, all on its last port. Only the second's are in a group. */
#define DEVICES 2
#define PORTS 2
#define FIRST_QPN 100
#define QPS 50
#define PEER_OF(device, qpn) ((device)*RSCOPE_VIRTUAL_QPNS + (qpn))

static _Alignas(struct nlmsghdr) char replies[16384];
static size_t reply_bytes;
static unsigned int queries;

static struct nlmsghdr *begin_reply(uint16_t type)
{
	struct nlmsghdr *reply = mnl_nlmsg_put_header(replies + reply_bytes);

	reply->nlmsg_type = type;
	return reply;
}

static void end_replies(int status)
{
	struct nlmsghdr *reply = begin_reply(status ? NLMSG_ERROR : NLMSG_DONE);

	memcpy(mnl_nlmsg_put_extra_header(reply, sizeof(struct nlmsgerr)), &status, sizeof(status));
	reply_bytes += reply->nlmsg_len;
}

static void put_qp(struct nlmsghdr *reply, uint32_t device, uint32_t qpn)
{
	queries++;
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_RES_RQPN, PEER_OF(device, qpn));
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_RES_PID, getpid());
}

static void dump_devices(uint16_t type)
{
	for (uint32_t device = 0; device < DEVICES; device++) {
		struct nlmsghdr *reply = begin_reply(type);

		mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, device);
		mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, PORTS);
		mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_DEV_NAME, device ? "nic1" : "nic0");
		reply_bytes += reply->nlmsg_len;
	}
}

static void dump_qps(uint16_t type, uint32_t device)
{
	struct nlmsghdr *reply = begin_reply(type);
	struct nlattr *table = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP);

	for (uint32_t qpn = FIRST_QPN; qpn < FIRST_QPN + QPS; qpn++) {
		struct nlattr *entry = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

		put_qp(reply, device, qpn);
		mnl_attr_nest_end(reply, entry);
	}
	mnl_attr_nest_end(reply, table);
	reply_bytes += reply->nlmsg_len;
}

static int get_qp(uint16_t type, uint32_t device, uint32_t port, uint32_t qpn)
{
	struct nlmsghdr *reply = begin_reply(type);

	if (qpn - FIRST_QPN >= QPS)
		return -ENOENT;
	if (port != PORTS)
		return -EAGAIN;
	put_qp(reply, device, qpn);
	reply_bytes += reply->nlmsg_len;
	return 0;
}

/* These four take the place of libmnl's. */
struct mnl_socket *mnl_socket_open2(int bus, int flags)
{
	return (struct mnl_socket *)replies;
}

int mnl_socket_close(struct mnl_socket *nl)
{
	return 0;
}

ssize_t mnl_socket_sendto(const struct mnl_socket *nl, const void *req, size_t siz)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];
	const struct nlmsghdr *request = req;
	uint16_t type = request->nlmsg_type;
	uint32_t device;
	int status = 0;

	rscope_nl_sort_after(request, 0, attrs, RDMA_NLDEV_ATTR_MAX);
	device = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]);
	reply_bytes = 0;
	if (RDMA_NL_GET_OP(type) == RDMA_NLDEV_CMD_GET)
		dump_devices(type);
	else if (!(request->nlmsg_flags & NLM_F_DUMP))
		status = get_qp(type, device, rscope_nl_number(attrs[RDMA_NLDEV_ATTR_PORT_INDEX]),
				rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_LQPN]));
	else if (RDMA_NL_GET_OP(type) == RDMA_NLDEV_CMD_RES_QP_GET)
		dump_qps(type, device);
	end_replies(status);
	return (ssize_t)siz;
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
	memcpy(buf, replies, reply_bytes);
	return (ssize_t)reply_bytes;
}

/* The channel makes a session only for something to send, and that goes nowhere. */
static bool consents(uint32_t qpn, uint32_t peer_qpn)
{
	struct rscope_peer_message question = { .consent = { 0, htobe32(qpn), htobe32(peer_qpn) } };
	struct rscope_channel channel;
	struct rscope_error error;
	bool answered;

	assert_int_equal(rscope_channel_open(&channel, NULL, 0, &error), 0);
	channel.fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	queries = 0;
	rscope_give_consent(&channel, &question);
	answered = channel.sessions.count;
	rscope_channel_close(&channel);
	return answered;
}

static void only_a_qp_that_is_connected_as_asked_consents(void **state)
{
	assert_true(consents(120, PEER_OF(1, 120)));
	assert_false(consents(120, PEER_OF(1, 121)));
	assert_false(consents(99, PEER_OF(1, 99)));
}

static void a_consent_queries_one_qp_of_each_device_at_most(void **state)
{
	consents(120, PEER_OF(1, 120));
	assert_in_range(queries, 1, DEVICES);
	consents(99, PEER_OF(1, 99));
	assert_int_equal(queries, 0);
}

static int claim_as(uid_t uid)
{
	struct rscope_enrolled qp = { .claim = { "nic1", PORTS, .qpn = 120 }, .uid = uid };
	struct rscope_error error;

	return rscope_verify_owner(&qp, getpid(), &error);
}

/* A claim that passes as the owner's fails next, since these are not RC QPs. */
static void a_process_number_that_has_gone_to_another_user_claims_nothing(void **state)
{
	assert_int_equal(claim_as(geteuid()), -EINVAL);
	assert_int_equal(claim_as(geteuid() + 1), -EPERM);
}

static void a_qp_number_that_has_gone_to_another_port_no_longer_holds(void **state)
{
	struct rscope_enrolled qp = { .claim = { "nic1", PORTS, .qpn = 120 },
				      .owner.pid = getpid() };

	assert_true(rscope_enrolment_holds(&qp));
	qp.claim.port = 1;
	assert_false(rscope_enrolment_holds(&qp));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_qp_that_is_connected_as_asked_consents),
		cmocka_unit_test(a_consent_queries_one_qp_of_each_device_at_most),
		cmocka_unit_test(a_process_number_that_has_gone_to_another_user_claims_nothing),
		cmocka_unit_test(a_qp_number_that_has_gone_to_another_port_no_longer_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
