// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The page that a group shares with the agent, and falling back. */
#include <unistd.h>

#include "scene.h"
#include "util/clock.h"

static struct rscope_agent *agent;

static int set_up_agent(void **state)
{
	set_up(state);
	mock_start();
	scene.attr.agent = agent = rscope_open_agent(mock.path);
	scene.attr.address = "192.0.2.200";
	return !agent;
}

static int tear_down_agent(void **state)
{
	tear_down(state);
	assert_int_equal(rscope_close_agent(agent), 0);
	mock_stop();
	return 0;
}

static void the_agent_gets_the_plan_and_the_qps_follow_its_answer(void **state)
{
	const struct ibv_qp_attr *sender = &scene.senders->attr, *member = &nic.qps[2].attr;
	const struct rscope_group_plan *plan;

	scene.attr.flags = RSCOPE_GROUP_EVICT;
	scene.attr.via = (const char *[]){ NULL, NULL, "192.0.2.99" };
	assert_int_equal(create(), 0);
	assert_int_equal(rscope_group_method(scene.group), RSCOPE_MULTICAST_REPLICATE);
	assert_string_equal(mock.sender.device, "nic0");
	assert_int_equal(mock.sender.qpn, rscope_group_qp(scene.group)->qp_num);

	plan = &mock.page->plan;
	assert_int_equal(plan->flags, RSCOPE_PLAN_EVICTS);
	assert_int_equal(plan->length, LENGTH);
	assert_int_equal(plan->members[2].base, (uintptr_t)scene.members[2].addr);
	assert_int_equal(plan->members[2].rkey, scene.regions[2].rkey);
	assert_int_equal(rscope_be32(plan->members[2].via.words[3]), 0xc0000263);

	assert_int_equal(sender->dest_qp_num, RSCOPE_VIRTUAL_QPNS);
	assert_int_equal(sender->ah_attr.grh.dgid.raw[15], 200);
	assert_int_equal(sender->sq_psn, plan->psn);
	assert_int_equal(sender->timeout, 16);
	assert_int_equal(sender->retry_cnt, RSCOPE_GROUP_RETRIES);
	assert_int_equal(sender->max_rd_atomic, 1);

	assert_int_equal(join(2, 2), 0);
	assert_int_equal(member->dest_qp_num, mock.page->members[2].peer_qpn);
	assert_int_equal(member->ah_attr.grh.dgid.raw[15], scene.attr.gid_index);
	assert_int_equal(member->rq_psn, plan->members[2].psn);

	assert_int_equal(rscope_close_agent(agent), EBUSY);
	assert_int_equal(rscope_destroy_group(scene.group), 0);
	scene.group = NULL;
	assert_int_equal(mock.deleted_id, MOCK_GROUP_ID);
}

static void posts_wait_for_the_group_to_open(void **state)
{
	struct ibv_send_wr *bad, read = { .opcode = IBV_WR_RDMA_READ };
	struct ibv_send_wr write = { .wr_id = 5, .next = &read, .wr.rdma.remote_addr = LENGTH };

	assert_int_equal(create(), 0);
	assert_refused(rscope_start_group(scene.group, 10), ETIMEDOUT, "the page's cause");
	assert_int_equal(rscope_post_group(scene.group, &write, &bad), ENOTCONN);
	mock.page->stage = RSCOPE_GROUP_OPEN;
	assert_int_equal(rscope_start_group(scene.group, -1), 0);
	assert_int_equal(rscope_post_group(scene.group, &write, &bad), EINVAL);
	assert_ptr_equal(bad, &read);
	assert_int_equal(scene.senders->posted, 1);
	assert_int_equal(scene.senders->sends->wr_id, 5);
	assert_int_equal(scene.senders->sends->wr.rdma.remote_addr, LENGTH);
}

static void a_write_is_given_the_groups_key(void **state)
{
	struct ibv_send_wr second = { .opcode = IBV_WR_RDMA_WRITE_WITH_IMM };
	struct ibv_send_wr *bad, first = { .next = &second, .wr.rdma.rkey = 0xdeadbeef };

	mock.stage = RSCOPE_GROUP_OPEN;
	create_and_start();
	assert_int_equal(rscope_group_rkey(scene.group), MOCK_RKEY);
	assert_int_equal(rscope_post_group(scene.group, &first, &bad), 0);
	assert_int_equal(scene.senders->sends[0].wr.rdma.rkey, MOCK_RKEY);
	assert_int_equal(scene.senders->sends[1].wr.rdma.rkey, MOCK_RKEY);
	assert_int_equal(first.wr.rdma.rkey, 0xdeadbeef);
}

static void expect_fallback(int code, const char *reason)
{
	scene.attr.method = RSCOPE_MULTICAST_REPLICATE;
	assert_refused(create(), code, reason);
	scene.attr.method = RSCOPE_MULTICAST_AUTO;
	assert_refused(create(), 0, reason);
	assert_int_equal(rscope_group_method(scene.group), RSCOPE_MULTICAST_UNICAST);
	assert_int_equal(join(0, 0), 0);
	assert_int_equal(nic.qps[0].attr.dest_qp_num, nic.qps[nic.made - MEMBERS].verbs.qp_num);
}

static void every_qp_has_the_callers_priority(void **state)
{
	assert_priority(RSCOPE_GROUP_PRIORITY, 106, 3);
	assert_int_equal(rscope_group_method(scene.group), RSCOPE_MULTICAST_REPLICATE);
}

static void auto_falls_back_with_no_agent(void **state)
{
	scene.attr.agent = NULL;
	expect_fallback(EOPNOTSUPP, "takes an agent");
}

static void auto_falls_back_with_no_address(void **state)
{
	scene.attr.address = NULL;
	expect_fallback(EDESTADDRREQ, "neither an address");
}

static void auto_falls_back_when_refused(void **state)
{
	mock.refusal = EPERM;
	expect_fallback(EPERM, "the agent's refusal");
}

static void auto_falls_back_when_the_group_breaks(void **state)
{
	mock.stage = RSCOPE_GROUP_BROKEN;
	expect_fallback(ECONNABORTED, "the page's cause");
	assert_int_equal(mock.deleted_id, MOCK_GROUP_ID);
}

static void auto_falls_back_when_the_agent_dies(void **state)
{
	mock.stage = RSCOPE_GROUP_FORMING;
	mock.dies = true;
	expect_fallback(EPIPE, "rdmascope agent --control");
}

static void a_new_agent_is_asked_for_the_group(void **state)
{
	struct rscope_member_status status;

	assert_int_equal(create(), 0);
	mock.page->members[1] = (struct rscope_member_news){ 0, RSCOPE_EVICTED, 9 };
	mock.refusal = ENOENT;
	mock_hang_up();
	assert_refused(rscope_start_group(scene.group, 5000), EPIPE, "the agent has gone");
	for (int i = 0; i < 1000 && __atomic_load_n(&mock.creations, __ATOMIC_ACQUIRE) < 2; i++)
		usleep(10000);
	assert_int_equal(mock.creations, 2);
	assert_int_equal(rscope_query_member(scene.group, 1, &status), EPIPE);
	assert_int_equal(status.state, RSCOPE_MEMBER_EVICTED);
	assert_int_equal(status.messages, 9);
	assert_int_equal(rscope_close_agent(agent), EBUSY);

	/* Had the agent stopped cleanly, the group would have stood until its relief ended. */
	mock.page->relieved_until_ns = UINT64_MAX;
	assert_int_equal(rscope_query_member(scene.group, 1, &status), 0);
	assert_refused(
		rscope_invite_again(scene.group, 1, &scene.descriptions[1], scene.invitations),
		EAGAIN, "restarting");
	mock.page->relieved_until_ns = rscope_clock(CLOCK_MONOTONIC);
	assert_int_equal(rscope_query_member(scene.group, 1, &status), EPIPE);
}

static void *blame_later(void *unused)
{
	usleep(50000);
	__atomic_store_n(&mock.page->members[2].standing, RSCOPE_NOT_ANSWERING, __ATOMIC_RELEASE);
	return NULL;
}

static void after_a_failure_a_query_waits_for_the_blame(void **state)
{
	struct rscope_member_status status;
	pthread_t thread;

	assert_int_equal(create(), 0);
	mock.page->members[0].standing = RSCOPE_EVICTED;
	scene.senders->attr.qp_state = IBV_QPS_ERR;
	assert_int_equal(pthread_create(&thread, NULL, blame_later, NULL), 0);
	assert_int_equal(status_of(2).state, RSCOPE_MEMBER_SILENT);
	pthread_join(thread, NULL);

	assert_int_equal(rscope_query_member(scene.group, MEMBERS, &status), EINVAL);
	mock.page->stage = RSCOPE_GROUP_BROKEN;
	assert_refused(rscope_query_member(scene.group, 2, &status), ECONNABORTED, "page's cause");
	assert_int_equal(status.state, RSCOPE_MEMBER_SILENT);
}

static void with_nobody_to_blame_it_waits_only_once(void **state)
{
	uint64_t since_ns = rscope_clock(CLOCK_MONOTONIC);

	assert_int_equal(create(), 0);
	scene.senders->attr.qp_state = IBV_QPS_ERR;
	for (unsigned int i = 0; i < 20; i++)
		assert_int_equal(status_of(0).state, RSCOPE_MEMBER_ANSWERING);
	assert_in_range(rscope_clock(CLOCK_MONOTONIC) - since_ns, RSCOPE_SECOND / 2,
			6 * RSCOPE_SECOND);
}

#define WITH_AGENT(name) cmocka_unit_test_setup_teardown(name, set_up_agent, tear_down_agent)

int run_replicated_cases(void)
{
	const struct CMUnitTest replicated[] = {
		WITH_AGENT(the_agent_gets_the_plan_and_the_qps_follow_its_answer),
		WITH_AGENT(posts_wait_for_the_group_to_open),
		WITH_AGENT(a_write_is_given_the_groups_key),
		WITH_AGENT(every_qp_has_the_callers_priority),
		WITH_AGENT(auto_falls_back_with_no_agent),
		WITH_AGENT(auto_falls_back_with_no_address),
		WITH_AGENT(auto_falls_back_when_refused),
		WITH_AGENT(auto_falls_back_when_the_group_breaks),
		WITH_AGENT(auto_falls_back_when_the_agent_dies),
		WITH_AGENT(a_new_agent_is_asked_for_the_group),
		WITH_AGENT(after_a_failure_a_query_waits_for_the_blame),
		WITH_AGENT(with_nobody_to_blame_it_waits_only_once),
	};

	return cmocka_run_group_tests(replicated, NULL, NULL);
}
