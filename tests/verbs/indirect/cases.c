// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Indirect writes with no RDMA: refusals, and the orders of events that a fabric rarely gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <unistd.h>

#include "rig.h"
#include "verbs/agent.h"
#include "verbs/indirect/table.h"

#define SLOTS 4
#define DEPTH 4
#define SIZE 200000 /* four of rpc's pieces */

static struct rscope_agent agent;
static char buffers[2][SIZE], data[SIZE];
static struct ibv_mr region = { .pd = &rig.pd, .addr = buffers, .length = 2 * SIZE, .rkey = 7 };
static struct rscope_table_description description;
static struct rscope_pointer_table *table;
static struct rscope_table_offer *offer;
static struct rscope_writer *writer;
static struct ibv_wc shown[16];
static int shown_count;
static struct ibv_wc served; /* the last that the server's application got */

static int set_up(void **state)
{
	reset_rig();
	memset(buffers, 0, sizeof(buffers));
	for (int i = 0; i < SIZE; i++)
		data[i] = 1 + i % 251;
	shown_count = 0;
	served = (struct ibv_wc){ 0 };
	region.rkey = 7;
	table = rscope_create_table(&agent, &region, SLOTS);
	return rscope_set_pointer(table, 0, buffers[0], SIZE);
}

static void hang_up(void)
{
	rig.client.attr.qp_state = IBV_QPS_ERR;
	assert_false(writer && rscope_close_writer(writer));
	assert_false(offer && rscope_revoke_offer(offer, 0, RSCOPE_RETIRE_DISCONNECT));
	writer = NULL;
	offer = NULL;
}

static int tear_down(void **state)
{
	rig.server.attr.qp_state = IBV_QPS_ERR;
	hang_up();
	return rscope_destroy_table(table);
}

static void connect_by(enum rscope_indirect_method method)
{
	offer = rscope_offer_table(table, &rig.server.qp, method, &description);
	assert_non_null(offer);
	writer = rscope_open_writer(&rig.client.qp, &description, DEPTH);
	assert_non_null(writer);
}

static int post(uint64_t id, uint32_t slot, uint32_t offset, uint32_t length)
{
	struct ibv_sge list[] = { { (uintptr_t)data, length / 2, 0 },
				  { (uintptr_t)data + length / 2, length - length / 2, 0 } };
	struct ibv_send_wr wr = { .wr_id = id,
				  .sg_list = list,
				  .num_sge = 2,
				  .opcode = IBV_WR_RDMA_WRITE,
				  .send_flags = IBV_SEND_SIGNALED };

	return rscope_post_indirect(writer, &wr, slot, offset);
}

static void poll_client(void)
{
	struct ibv_wc wc;

	while (poll_one(&rig.client, &wc)) {
		if (!rscope_writer_takes(writer, &wc))
			shown[shown_count++] = wc;
	}
}

/* One request at each end, and all that completes. */
static bool step(void)
{
	int ran = run_one(&rig.client) + run_one(&rig.server);
	struct ibv_wc wc;

	while (poll_one(&rig.server, &wc)) {
		if (!rscope_offer_takes(offer, &wc))
			served = wc;
	}
	poll_client();
	return ran;
}

static void settle(void)
{
	while (step())
		;
}

static int retire(void)
{
	return rscope_retire_buffers(table, 0, 0);
}

static void move(int buffer)
{
	assert_int_equal(rscope_set_pointer(table, 0, buffers[buffer], SIZE), 0);
}

static void expect_refusal(const void *made, int code, const char *words)
{
	assert_int_equal(errno, code);
	assert_null(made);
	assert_non_null(strstr(rscope_last_error(), words));
}

static void expect_no_writer(const struct rscope_table_description *from, int code,
			     const char *words)
{
	expect_refusal(rscope_open_writer(&rig.client.qp, from, DEPTH), code, words);
}

static __u64 *word(enum rscope_offer_word which)
{
	return &rig.words[rscope_offer_word(SLOTS, rig.offered.place, which)];
}

static void a_description_is_big_endian_and_checked(void **state)
{
	struct rscope_table_description bad;
	struct rscope_terms terms;

	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_memory_equal(description.bytes, "RSIT\1\3\23\0\0\0\0\22\0\0\0\21\0\0\0\4", 20);
	for (size_t i = 0; i < sizeof(bad); i++) {
		bad = description;
		bad.bytes[i] ^= 0x10;
		assert_int_equal(rscope_decode_terms(&bad, &terms),
				 i == 4 ? EPROTONOSUPPORT : EINVAL);
	}
	bad = description;
	memset(bad.bytes + 64, 0, 64);
	expect_no_writer(&bad, EINVAL, "cut short");
	bad.bytes[4] = 2;
	expect_no_writer(&bad, EPROTONOSUPPORT, "version 2");
	memset(&bad, 'x', sizeof(bad));
	expect_no_writer(&bad, EINVAL, "not a table's description");
	expect_refusal(rscope_open_writer(&rig.server.qp, &description, 1), EINVAL, "is for QP 17");

	rscope_encode_terms(&(struct rscope_terms){ .method = 9, .slots = 1 }, &bad);
	expect_no_writer(&bad, EPROTONOSUPPORT, "method 9");
	terms = (struct rscope_terms){ .method = RSCOPE_INDIRECT_WINDOW, .slots = 17 };
	rscope_encode_terms(&terms, &bad);
	expect_no_writer(&bad, EINVAL, "17 slots");
}

static void a_pointer_must_fit_the_region_and_its_word(void **state)
{
	struct ibv_mr huge = { .addr = buffers, .length = 1ULL << 40 };
	struct rscope_pointer_table *wide = rscope_create_table(NULL, &huge, 1);
	struct rscope_buffer old;

	assert_int_equal(rscope_set_pointer(wide, 0, buffers, 1 << 24), ERANGE);
	assert_int_equal(rscope_set_pointer(wide, 0, buffers, (1 << 24) - 1), 0);
	assert_int_equal(rscope_destroy_table(wide), 0);
	expect_refusal(rscope_create_table(NULL, &region, 0), EINVAL, "0 slots");

	assert_int_equal(rscope_set_pointer(table, SLOTS, buffers, 1), EINVAL);
	assert_int_equal(rscope_set_pointer(table, 0, buffers, 0), EINVAL);
	assert_int_equal(rscope_set_pointer(table, 0, buffers[1], SIZE + 1), EINVAL);
	assert_int_equal(rscope_set_pointer(table, 0, buffers[1], SIZE_MAX), EINVAL);
	assert_int_equal(rscope_set_pointer(table, 0, data, 1), EINVAL);
	assert_int_equal(rscope_swap_pointer(table, 0, NULL, 0, &old), 0);
	assert_true(old.addr == buffers[0] && old.length == SIZE);
}

static void calls_out_of_place_are_refused(void **state)
{
	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_int_equal(post(0, 0, 0, 0), EINVAL);
	assert_int_equal(post(0, SLOTS, 0, 1), EINVAL);
	assert_int_equal(rscope_address_indirect(writer, &(struct ibv_send_wr){ 0 }, 0, 0),
			 EOPNOTSUPP);
	assert_int_equal(rscope_retire_buffers(table, 0, 2), EINVAL);
	assert_int_equal(rscope_destroy_table(table), EBUSY);
	expect_refusal(rscope_open_writer(&rig.client.qp, &description, 5), EINVAL, "9 or more");
	for (int i = 0; i <= DEPTH; i++)
		assert_int_equal(post(i, 0, 0, 1), i < DEPTH ? 0 : ENOMEM);
	assert_int_equal(rscope_close_writer(writer), EBUSY);
}

static void expect_auto(enum rscope_indirect_method method)
{
	rig.client.attr.qp_state = rig.server.attr.qp_state = IBV_QPS_RTS;
	connect_by(RSCOPE_INDIRECT_AUTO);
	assert_int_equal(rscope_offer_method(offer), method);
	assert_int_equal(rscope_writer_method(writer), method);
	hang_up();
}

static void auto_takes_only_methods_that_keep_the_bounds(void **state)
{
	expect_auto(RSCOPE_INDIRECT_OFFLOAD);
	rig.refusal = EOPNOTSUPP;
	expect_auto(RSCOPE_INDIRECT_RPC);
	rig.server.qp.srq = &(struct ibv_srq){ 0 };
	expect_refusal(
		rscope_offer_table(table, &rig.server.qp, RSCOPE_INDIRECT_AUTO, &description),
		EOPNOTSUPP, "For offload: refused. For rpc: rpc takes over the receive queue");
}

static void an_rkey_of_0_is_an_rkey(void **state)
{
	region.rkey = 0;
	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_int_equal(post(0, 0, 0, 1), 0);
	settle();
	assert_int_equal(buffers[0][0], 1);
}

static void a_window_needs_a_device_that_claims_type_2(void **state)
{
	rig.device.device_cap_flags = IBV_DEVICE_MEM_WINDOW;
	expect_refusal(
		rscope_offer_table(table, &rig.server.qp, RSCOPE_INDIRECT_WINDOW, &description),
		EOPNOTSUPP, "rig0 has no type 2");
}

static void offload_waits_for_its_mark_and_no_later_write(void **state)
{
	connect_by(RSCOPE_INDIRECT_OFFLOAD);
	assert_int_equal(rig.words[0], rscope_pack_pointer(0, SIZE, rig.offered.offset_bits));
	*word(RSCOPE_BEGUN) = 5;
	*word(RSCOPE_LANDED) = 4;
	move(1);
	assert_int_equal(rig.words[0], rscope_pack_pointer(SIZE, SIZE, rig.offered.offset_bits));
	assert_int_equal(rscope_retire_buffers(table, 5, 0), ETIMEDOUT);
	*word(RSCOPE_BEGUN) = 9;
	*word(RSCOPE_LANDED) = 5;
	assert_int_equal(retire(), 0);

	assert_int_equal(rscope_revoke_offer(offer, 0, 0), ETIMEDOUT);
	assert_true(*word(RSCOPE_CLOSED) && rig.offered.tag);
	move(0);
	assert_int_equal(retire(), ETIMEDOUT);
	*word(RSCOPE_LANDED) = 9;
	assert_int_equal(rscope_revoke_offer(offer, 0, 0), 0);
	offer = NULL;
	assert_int_equal(rig.offered.tag, 0);
}

static void only_a_reset_ends_the_wait_for_a_dead_client(void **state)
{
	connect_by(RSCOPE_INDIRECT_OFFLOAD);
	*word(RSCOPE_BEGUN) = 1;
	move(1);
	rig.server.attr.qp_state = IBV_QPS_ERR;
	assert_int_equal(retire(), ETIMEDOUT);
	assert_int_equal(rscope_retire_buffers(table, 1, RSCOPE_RETIRE_DISCONNECT), 0);
	assert_int_equal(rig.server.attr.qp_state, IBV_QPS_RESET);
	assert_true(*word(RSCOPE_CLOSED));
}

static void a_disconnected_client_is_named_and_told(void **state)
{
	rig.client.attr.retry_cnt = 7;
	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_int_equal(post(0, 0, 0, 1), 0);
	settle();
	move(1);
	assert_int_equal(retire(), ETIMEDOUT);
	assert_null(rscope_next_disconnected(table));
	assert_int_equal(rscope_retire_buffers(table, 0, RSCOPE_RETIRE_DISCONNECT), 0);
	assert_int_equal(post(1, 0, 0, 1), 0);
	settle();
	assert_int_equal(shown_count, 2);
	assert_int_equal(shown[1].status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(served.wr_id, 0);
	assert_ptr_equal(rscope_next_disconnected(table), &rig.server.qp);
	assert_null(rscope_next_disconnected(table));
}

static void a_window_has_moved_once_its_bind_completes(void **state)
{
	rig.server.attr.cap.max_send_wr = 1;
	connect_by(RSCOPE_INDIRECT_WINDOW);
	assert_int_equal(retire(), ETIMEDOUT);
	move(1);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(retire(), ETIMEDOUT);
		assert_true(step());
	}
	assert_int_equal(retire(), 0);
	assert_int_equal(rig.server.sends[1].wr.opcode, IBV_WR_LOCAL_INV);
	assert_ptr_equal(bytes_at(rig.server.sends[2].wr.bind_mw.bind_info.addr), buffers[1]);
}

/* The second READ gets the old pointer with the new epoch, as one that is not atomic can. */
static void an_epoch_vouches_only_for_later_reads(void **state)
{
	__u64 *entry, before;
	struct ibv_wc wc;

	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_false(post(0, 0, 0, 1) || post(1, 0, 1, 1));
	assert_true(run_one(&rig.client));
	entry = bytes_at(rig.client.sends[1].wr.wr.rdma.remote_addr);
	before = entry[0];
	move(1);
	assert_int_equal(retire(), ETIMEDOUT);
	assert_true(run_one(&rig.client) && run_one(&rig.client));
	*(__u64 *)bytes_at(rig.client.sends[2].list->addr) = before;
	while (poll_one(&rig.client, &wc))
		assert_true(rscope_writer_takes(writer, &wc));
	while (!buffers[0][1]) {
		assert_int_equal(retire(), ETIMEDOUT);
		assert_true(step());
	}
	settle();
	assert_int_equal(retire(), 0);

	move(0);
	assert_int_equal(retire(), ETIMEDOUT);
	assert_int_equal(rscope_pause_writer(writer), 0);
	settle();
	assert_int_equal(retire(), 0);
}

static void a_torn_pointer_is_read_again(void **state)
{
	connect_by(RSCOPE_INDIRECT_READ_WRITE);
	assert_false(post(0, 0, 0, 1) || post(1, 0, 1, 1));
	assert_true(run_one(&rig.client) && run_one(&rig.client));
	((char *)bytes_at(rig.client.sends[1].list->addr))[7] ^= 8;
	settle();
	assert_memory_equal(buffers[0], "\1\1\0\0\0\0\0\0\0\0", 10);
	assert_true(shown_count == 2 && shown[0].wr_id == 0 && shown[1].wr_id == 1);
}

static void an_rpc_in_pieces_lands_whole(void **state)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	assert_int_equal(post(0, 0, 0, SIZE), 0);
	step();
	move(1);
	while (!buffers[0][SIZE - 1]) {
		assert_int_equal(retire(), ETIMEDOUT);
		assert_true(step());
	}
	assert_int_equal(retire(), 0);
	assert_memory_equal(buffers[0], data, SIZE);
}

static void an_rpc_longer_than_it_says_is_not_copied(void **state)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	assert_int_equal(post(0, 0, 0, 2), 0);
	rig.client.sends[0].list[2].length++;
	settle();
	assert_int_equal(buffers[0][0], 0);
	assert_int_equal(served.status, IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(rig.server.attr.qp_state, IBV_QPS_ERR);
}

#define SPARE 99

static void post_spare_receive(struct end *end)
{
	static char room[64];
	struct ibv_sge into = { (uintptr_t)room, sizeof(room), 0 };
	struct ibv_recv_wr *bad, wr = { .wr_id = SPARE, .sg_list = &into, .num_sge = 1 };

	assert_int_equal(ibv_post_recv(&end->qp, &wr, &bad), 0);
}

static void send_empty(struct end *end, __be32 immediate)
{
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = immediate };

	assert_int_equal(ibv_post_send(&end->qp, &wr, &bad), 0);
	assert_true(run_one(end));
}

static void expect_shown(int index, uint64_t id, enum ibv_wc_status status)
{
	assert_true(index < shown_count);
	assert_int_equal(shown[index].wr_id, id);
	assert_int_equal(shown[index].status, status);
}

static void a_reply_in_a_spare_receive_is_an_error_and_no_success(void **state)
{
	rig.client.attr.cap.max_recv_wr = rig.server.attr.cap.max_recv_wr = 8;
	connect_by(RSCOPE_INDIRECT_RPC);
	post_spare_receive(&rig.client);
	assert_false(post(0, 1, 0, 1) || post(1, 0, 0, 1) || post(2, 0, 1, 1));
	settle();
	expect_shown(0, SPARE, IBV_WC_BAD_RESP_ERR);
	expect_shown(1, 0, IBV_WC_BAD_RESP_ERR);
	expect_shown(2, 1, IBV_WC_WR_FLUSH_ERR);
	expect_shown(3, 2, IBV_WC_WR_FLUSH_ERR);
	assert_non_null(strstr(rscope_last_error(), "a receive that the application posted"));
}

static void a_message_of_the_servers_is_not_taken_for_a_reply(void **state)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	assert_int_equal(post(0, 1, 0, 1), 0);
	send_empty(&rig.server, 0);
	assert_true(run_one(&rig.client));
	poll_client();
	assert_true(run_one(&rig.client));
	poll_client();
	expect_shown(0, 0, IBV_WC_BAD_RESP_ERR);
	assert_non_null(strstr(rscope_last_error(), "not the one it expected"));
}

static void a_message_for_a_receive_of_the_applications_stays_its_own(void **state)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	post_spare_receive(&rig.client);
	assert_int_equal(post(0, 1, 0, 1), 0);
	send_empty(&rig.server, 0);
	settle();
	expect_shown(0, SPARE, IBV_WC_SUCCESS);
	expect_shown(1, 0, IBV_WC_REM_ACCESS_ERR);
}

static void a_call_in_a_spare_receive_is_an_error_at_the_server(void **state)
{
	post_spare_receive(&rig.server);
	connect_by(RSCOPE_INDIRECT_RPC);
	assert_int_equal(post(0, 0, 0, 1), 0);
	settle();
	assert_true(served.wr_id == SPARE && served.status == IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(rig.server.attr.qp_state, IBV_QPS_ERR);
}

static void a_message_of_the_clients_is_an_error_at_the_server(void **state)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	send_empty(&rig.client, 0);
	settle();
	assert_true(served.wr_id == 0 && served.status == IBV_WC_REM_INV_REQ_ERR);
}

/* The server's NIC has acknowledged a write, and its process has yet to see it. */
static void begin_unanswered_write(void)
{
	connect_by(RSCOPE_INDIRECT_RPC);
	assert_int_equal(post(0, 0, 0, 1), 0);
	assert_true(run_one(&rig.client));
	poll_client();
}

#define WAIT_UNTIL(condition)                      \
	for (int naps = 0; !(condition); naps++) { \
		assert_true(naps < 3000);          \
		usleep(10000);                     \
	}

static bool has_completed(void)
{
	run_one(&rig.client);
	poll_client();
	return shown_count;
}

static void a_write_to_a_dead_server_fails(void **state)
{
	rig.server.attr.qp_access_flags = *(unsigned int *)*state;
	begin_unanswered_write();
	rig.server.is_dead = true;
	WAIT_UNTIL(has_completed());
	expect_shown(0, 0, IBV_WC_RETRY_EXC_ERR);
}

static void a_write_to_a_slow_server_outlasts_its_probe(void **state)
{
	struct ibv_wc wc;

	rig.server.attr.qp_access_flags = *(unsigned int *)*state;
	begin_unanswered_write();
	WAIT_UNTIL(rig.client.posted == 2);
	assert_true(poll_one(&rig.server, &wc) && rscope_offer_takes(offer, &wc));
	assert_true(run_one(&rig.server));
	poll_client();
	assert_int_equal(shown_count, 0);
	settle();
	expect_shown(0, 0, IBV_WC_SUCCESS);
	assert_int_equal(served.status, IBV_WC_SUCCESS);
}

static void refusals_and_flushes_come_once_and_in_order(void **state)
{
	static const enum ibv_wc_status expected[] = {
		IBV_WC_SUCCESS,	     IBV_WC_REM_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR,
		IBV_WC_SUCCESS,	     IBV_WC_WR_FLUSH_ERR,   IBV_WC_WR_FLUSH_ERR,
		IBV_WC_WR_FLUSH_ERR, IBV_WC_WR_FLUSH_ERR,
	};

	connect_by(*(enum rscope_indirect_method *)*state);
	assert_false(post(0, 0, 0, 1) || post(1, 1, 0, 1) || post(2, 0, SIZE - 1, 2) ||
		     post(3, 0, 1, 1));
	settle();
	assert_false(buffers[0][SIZE - 1] || buffers[1][0]);
	assert_false(post(4, 0, 0, SIZE) || post(5, 0, 0, 1) || post(6, 0, 0, 1));
	step();
	rig.client.attr.qp_state = IBV_QPS_ERR;
	settle();
	assert_int_equal(post(7, 0, 0, 1), 0);
	settle();
	assert_int_equal(shown_count, RSCOPE_ARRAY_SIZE(expected));
	for (int i = 0; i < shown_count; i++) {
		assert_int_equal(shown[i].wr_id, i);
		assert_int_equal(shown[i].status, expected[i]);
	}
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define CASE_BY(name, method)                                             \
	cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, \
						 &(enum rscope_indirect_method){ method })

#define CASE_WITH_ACCESS(name, access) \
	cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, &(unsigned int){ access })

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_description_is_big_endian_and_checked),
		CASE(a_pointer_must_fit_the_region_and_its_word),
		CASE(calls_out_of_place_are_refused),
		CASE(auto_takes_only_methods_that_keep_the_bounds),
		CASE(an_rkey_of_0_is_an_rkey),
		CASE(a_window_needs_a_device_that_claims_type_2),
		CASE(a_disconnected_client_is_named_and_told),
		CASE(offload_waits_for_its_mark_and_no_later_write),
		CASE(only_a_reset_ends_the_wait_for_a_dead_client),
		CASE(a_window_has_moved_once_its_bind_completes),
		CASE(an_epoch_vouches_only_for_later_reads),
		CASE(a_torn_pointer_is_read_again),
		CASE(an_rpc_in_pieces_lands_whole),
		CASE(an_rpc_longer_than_it_says_is_not_copied),
		CASE(a_reply_in_a_spare_receive_is_an_error_and_no_success),
		CASE(a_message_of_the_servers_is_not_taken_for_a_reply),
		CASE(a_message_for_a_receive_of_the_applications_stays_its_own),
		CASE(a_call_in_a_spare_receive_is_an_error_at_the_server),
		CASE(a_message_of_the_clients_is_an_error_at_the_server),
		CASE_WITH_ACCESS(a_write_to_a_dead_server_fails, IBV_ACCESS_REMOTE_READ),
		CASE_WITH_ACCESS(a_write_to_a_dead_server_fails, IBV_ACCESS_REMOTE_WRITE),
		CASE_WITH_ACCESS(a_write_to_a_dead_server_fails, 0),
		CASE_WITH_ACCESS(a_write_to_a_slow_server_outlasts_its_probe,
				 IBV_ACCESS_REMOTE_READ),
		CASE_WITH_ACCESS(a_write_to_a_slow_server_outlasts_its_probe, 0),
		CASE_BY(refusals_and_flushes_come_once_and_in_order, RSCOPE_INDIRECT_READ_WRITE),
		CASE_BY(refusals_and_flushes_come_once_and_in_order, RSCOPE_INDIRECT_RPC),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
