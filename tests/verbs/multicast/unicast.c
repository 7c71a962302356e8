// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Posting to a QP for each member, and merging what comes back. */
#include <stdlib.h>

#include "scene.h"

#define SCHEDULES 4000
#define MESSAGES 60

/* A request's wr_id is its place in the stream. */
static struct ibv_send_wr list[MESSAGES], *bad;
static struct ibv_sge data;
static struct ibv_wc shown[MESSAGES];
static unsigned int shown_count;

static void begin(void)
{
	create_and_start();
	shown_count = 0;
	data.length = 10;
	for (unsigned int i = 0; i < MESSAGES; i++)
		list[i] = (struct ibv_send_wr){ .wr_id = i,
						.sg_list = &data,
						.num_sge = 1,
						.opcode = IBV_WR_RDMA_WRITE,
						.send_flags = IBV_SEND_SIGNALED,
						.wr.rdma.remote_addr = i };
}

static int post(unsigned int first, unsigned int count)
{
	for (unsigned int i = first; i < first + count; i++)
		list[i].next = i + 1 < first + count ? &list[i + 1] : NULL;
	return rscope_post_group(scene.group, &list[first], &bad);
}

static bool poll_one(void)
{
	struct ibv_wc wc;

	if (!nic_poll(&wc))
		return false;
	if (!rscope_group_takes(scene.group, &wc)) {
		assert_in_range(shown_count, 0, MESSAGES - 1);
		shown[shown_count++] = wc;
	}
	return true;
}

static void finish(void)
{
	bool busy;

	do {
		busy = poll_one();
		for (unsigned int i = 0; i < scene.attr.member_count; i++)
			busy |= nic_end(&scene.senders[i], IBV_WC_SUCCESS);
	} while (busy);
}

static void each_member_gets_its_own_connection_and_address(void **state)
{
	begin();
	assert_int_equal(rscope_group_method(scene.group), RSCOPE_MULTICAST_UNICAST);
	assert_null(rscope_group_qp(scene.group));
	assert_int_equal(post(0, 8), 0);
	assert_int_equal(nic.doorbells, MEMBERS);
	for (unsigned int i = 0; i < MEMBERS; i++) {
		const struct nic_qp *sender = &scene.senders[i], *member = &nic.qps[i];

		assert_int_equal(join(i, i), 0);
		assert_int_equal(member->attr.dest_qp_num, sender->verbs.qp_num);
		assert_int_equal(sender->attr.dest_qp_num, member->verbs.qp_num);
		assert_int_equal(sender->attr.ah_attr.grh.dgid.raw[15], scene.members[i].gid_index);
		assert_int_equal(sender->attr.sq_psn, member->attr.rq_psn);
		assert_int_equal(sender->attr.path_mtu, IBV_MTU_1024);
		assert_int_equal(member->attr.path_mtu, IBV_MTU_1024);
		assert_int_equal(sender->sends[7].wr.rdma.rkey, scene.regions[i].rkey);
		assert_int_equal(sender->sends[7].wr.rdma.remote_addr,
				 (uintptr_t)scene.members[i].addr + 7);
	}
	assert_int_equal(list[7].wr.rdma.remote_addr, 7);
}

static void a_list_is_taken_up_to_its_first_fault(void **state)
{
	struct ibv_sge large = { .length = NIC_INLINE + 1 };

	begin();
	list[0].wr.rdma.remote_addr = LENGTH - data.length;
	list[1].wr.rdma.remote_addr = LENGTH - data.length + 1;
	assert_refused(post(0, 3), EINVAL, "smallest member's buffer");
	assert_ptr_equal(bad, &list[1]);
	list[1].wr.rdma.remote_addr = UINT64_MAX;
	assert_int_equal(post(1, 1), EINVAL);
	list[1].opcode = IBV_WR_RDMA_READ;
	assert_refused(post(1, 1), EINVAL, "opcode 4");
	list[1].opcode = IBV_WR_SEND;
	list[2].send_flags |= IBV_SEND_INLINE;
	list[2].sg_list = &large;
	assert_refused(post(1, 2), EINVAL, "capacities");
	assert_ptr_equal(bad, &list[2]);
	large.length--;
	assert_refused(post(2, DEPTH), ENOMEM, "max_send_wr");
	assert_ptr_equal(bad, &list[DEPTH]);

	finish();
	assert_int_equal(shown_count, DEPTH);
	assert_int_equal(shown[0].opcode, IBV_WC_RDMA_WRITE);
	assert_int_equal(shown[1].opcode, IBV_WC_SEND);
	assert_true(scene.senders[2].sends[2].send_flags & IBV_SEND_INLINE);
}

static void the_completions_of_others_are_left_alone(void **state)
{
	struct ibv_wc wc = { .wr_id = RSCOPE_WR_ID_BASE, .qp_num = 5 };

	begin();
	assert_false(rscope_group_takes(scene.group, &wc));
	assert_int_equal(wc.wr_id, RSCOPE_WR_ID_BASE);
}

static void a_refusal_fails_that_send_and_flushes_the_rest(void **state)
{
	begin();
	assert_int_equal(post(0, 3), 0);
	for (unsigned int i = 0; i < MEMBERS; i++)
		nic_end(&scene.senders[i], IBV_WC_SUCCESS);
	nic_end(&scene.senders[1], IBV_WC_REM_ACCESS_ERR);
	finish();
	assert_int_equal(post(3, 1), 0);
	finish();
	assert_int_equal(shown_count, 4);
	assert_int_equal(shown[0].status, IBV_WC_SUCCESS);
	assert_int_equal(shown[1].status, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(shown[3].status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(status_of(0).state, RSCOPE_MEMBER_ANSWERING);
	assert_int_equal(status_of(1).state, RSCOPE_MEMBER_FAILED);
	assert_int_equal(status_of(1).messages, 1);
}

static void the_last_member_is_not_evicted(void **state)
{
	scene.attr.flags = RSCOPE_GROUP_EVICT;
	begin();
	for (unsigned int i = 0; i < MEMBERS; i++) {
		assert_int_equal(post(i, 1), 0);
		nic_end(&scene.senders[i], IBV_WC_RETRY_EXC_ERR);
		finish();
		assert_int_equal(shown[i].status, i < 2 ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
		assert_int_equal(status_of(i).state,
				 i < 2 ? RSCOPE_MEMBER_EVICTED : RSCOPE_MEMBER_SILENT);
		assert_int_equal(status_of(i).messages, i);
	}
}

static void an_evicted_member_comes_back_at_the_next_message(void **state)
{
	struct nic_qp *successor = &scene.senders[MEMBERS];
	struct rscope_invitation invitation;
	uint64_t first;

	scene.attr.flags = RSCOPE_GROUP_EVICT;
	begin();
	assert_refused(rscope_invite_again(scene.group, 2, &scene.descriptions[2], &invitation),
		       EINVAL, "not been evicted");
	assert_int_equal(post(0, 3), 0);
	nic_end(&scene.senders[2], IBV_WC_RETRY_EXC_ERR);
	poll_one();
	assert_refused(rscope_invite_again(scene.group, 2, &scene.descriptions[2], &invitation),
		       EAGAIN, "under way");
	finish();
	assert_refused(rscope_readmit_member(scene.group, 2, &first), EINVAL, "no invitation");
	assert_refused(rscope_invite_again(scene.group, 2, &scene.descriptions[0], &invitation),
		       EINVAL, "same QP");
	assert_int_equal(rscope_invite_again(scene.group, 2, &scene.descriptions[2], &invitation),
			 0);

	assert_int_equal(post(3, 1), 0);
	finish();
	assert_int_equal(rscope_readmit_member(scene.group, 2, &first), 0);
	assert_int_equal(first, 4);
	assert_int_equal(post(4, 1), 0);
	finish();
	assert_int_equal(shown_count, 4);
	assert_int_equal(successor->posted, 1);
	nic_end(successor, IBV_WC_SUCCESS);
	finish();
	assert_int_equal(shown_count, 5);
	assert_int_equal(status_of(2).state, RSCOPE_MEMBER_ANSWERING);
	assert_int_equal(status_of(2).messages, 5);
}

static void the_senders_own_fault_evicts_nobody(void **state)
{
	scene.attr.flags = RSCOPE_GROUP_EVICT;
	begin();
	assert_int_equal(post(0, 1), 0);
	nic_end(scene.senders, IBV_WC_LOC_PROT_ERR);
	finish();
	assert_int_equal(shown[0].status, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(status_of(0).state, RSCOPE_MEMBER_ANSWERING);
}

static void a_post_that_only_some_qps_take_fails(void **state)
{
	begin();
	scene.senders[1].refusal = EIO;
	assert_int_equal(post(0, 1), 0);
	finish();
	assert_int_equal(shown_count, 1);
	assert_int_equal(shown[0].status, IBV_WC_LOC_QP_OP_ERR);
}

/* @received is how many messages each member really has. */
static void check_latest(const unsigned int *received)
{
	const struct ibv_wc *wc = &shown[shown_count - 1];

	for (unsigned int i = 0; i < scene.attr.member_count; i++) {
		assert_true(status_of(i).messages <= received[i]);
		if (!wc->status && status_of(i).state != RSCOPE_MEMBER_EVICTED)
			assert_true(wc->wr_id < received[i]);
	}
}

/* As from one QP: the signalled requests up to a failure, and then every one. Says if it failed. */
static bool check_stream(void)
{
	unsigned int next = 0, failed_at = 0;

	while (failed_at < shown_count && !shown[failed_at].status)
		failed_at++;
	for (unsigned int i = 0; i < MESSAGES; i++) {
		if (!list[i].send_flags && (failed_at == shown_count || i < shown[failed_at].wr_id))
			continue;
		assert_true(next < shown_count);
		assert_int_equal(shown[next].wr_id, i);
		assert_int_equal(shown[next].status == IBV_WC_WR_FLUSH_ERR, next > failed_at);
		next++;
	}
	assert_int_equal(next, shown_count);
	return failed_at < shown_count;
}

static void run_schedule(unsigned int seed)
{
	unsigned int received[RSCOPE_MAX_MEMBERS] = { 0 }, posted = 0, steps = 0;
	unsigned int members = scene.attr.member_count;

	for (unsigned int i = 0; i < MESSAGES - 1; i++)
		if (i % (DEPTH / 2) && rand_r(&seed) % 3)
			list[i].send_flags = 0;
	while (!shown_count || shown[shown_count - 1].wr_id != MESSAGES - 1) {
		unsigned int member = rand_r(&seed) % members, count = 1 + rand_r(&seed) % DEPTH;
		struct nic_qp *qp = &scene.senders[member];
		unsigned int before = shown_count;

		assert_true(++steps < 1000000);
		if (rand_r(&seed) % 2) {
			bool fails = !(rand_r(&seed) % (MESSAGES * members / 2));

			received[member] += nic_end(qp, fails ? IBV_WC_RETRY_EXC_ERR : 0) &&
					    qp->attr.qp_state == IBV_QPS_RTS;
		} else if (rand_r(&seed) % 4) {
			poll_one();
		} else if (posted + count <= MESSAGES) {
			posted = post(posted, count) ? bad - list : posted + count;
		}
		if (shown_count != before)
			check_latest(received);
		assert_true(nic.completed - nic.polled <= members * (DEPTH + 1));
	}
	finish();
}

static void no_schedule_loses_repeats_or_fakes_a_completion(void **state)
{
	unsigned int failures = 0;

	for (unsigned int seed = 0; seed < SCHEDULES; seed++) {
		tear_down(NULL);
		set_scene(seed % 50 ? 1 + seed / 2 % 4 : RSCOPE_MAX_MEMBERS);
		scene.attr.flags = seed % 3 ? RSCOPE_GROUP_EVICT : 0;
		begin();
		run_schedule(seed);
		failures += check_stream();
	}
	assert_in_range(failures, SCHEDULES / 4, SCHEDULES * 3 / 4);
}

int run_unicast_cases(void)
{
	const struct CMUnitTest unicast[] = {
		CASE(each_member_gets_its_own_connection_and_address),
		CASE(a_list_is_taken_up_to_its_first_fault),
		CASE(the_completions_of_others_are_left_alone),
		CASE(a_refusal_fails_that_send_and_flushes_the_rest),
		CASE(the_last_member_is_not_evicted),
		CASE(an_evicted_member_comes_back_at_the_next_message),
		CASE(the_senders_own_fault_evicts_nobody),
		CASE(a_post_that_only_some_qps_take_fails),
		CASE(no_schedule_loses_repeats_or_fakes_a_completion),
	};

	return cmocka_run_group_tests(unicast, NULL, NULL);
}
