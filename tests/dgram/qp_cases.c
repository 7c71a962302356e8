// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The public calls, on the loopback of a network namespace that is the test's own. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"
#include "dgram/qp.h"
#include "seal.h"
#include "util/pattern.h"

#define PATIENCE_MS 20000

struct end {
	struct rscope_dgram_qp_attr attr;
	struct rscope_dgram_qp *qp;
	struct rscope_dgram_ah *other;
};

static struct end near, far;
static uint8_t sent[RSCOPE_DGRAM_MAX_MESSAGE], got[RSCOPE_DGRAM_MAX_MESSAGE];

static void open_pair(sa_family_t family, struct rscope_dgram_qp_attr attr)
{
	attr.address.any.sa_family = family;
	if (family == AF_INET)
		attr.address.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		attr.address.ipv6.sin6_addr = in6addr_loopback;
	near.attr = far.attr = attr;
	assert_non_null(near.qp = rscope_dgram_create_qp(&near.attr));
	assert_non_null(far.qp = rscope_dgram_create_qp(&far.attr));
	assert_non_null(near.other = rscope_dgram_create_ah(near.qp, &far.attr.address.any));
}

static int close_pair(void **state)
{
	rscope_dgram_destroy_qp(near.qp);
	rscope_dgram_destroy_qp(far.qp);
	return 0;
}

static bool is_ready(struct rscope_dgram_qp *qp, int timeout_ms)
{
	struct pollfd wait = { rscope_dgram_arm(qp), POLLIN, 0 };

	assert_true(wait.fd >= 0);
	return poll(&wait, 1, timeout_ms) == 1;
}

/* It sleeps first, so a descriptor that is not readable when it should be fails the test. */
static struct rscope_dgram_wc await(struct rscope_dgram_qp *qp)
{
	struct rscope_dgram_wc wc;

	do
		assert_true(is_ready(qp, PATIENCE_MS));
	while (!rscope_dgram_poll(qp, 1, &wc));
	return wc;
}

static int post(struct rscope_dgram_send_wr wr)
{
	struct rscope_dgram_send_wr *bad = NULL;
	int err;

	wr.ah = near.other;
	wr.addr = sent;
	err = rscope_dgram_post_send(near.qp, &wr, &bad);
	assert_ptr_equal(bad, err ? &wr : NULL);
	return err;
}

static void post_receive(uint64_t id)
{
	struct rscope_dgram_recv_wr *bad, wr = { id, NULL, got, sizeof(got) };

	assert_int_equal(rscope_dgram_post_recv(far.qp, &wr, &bad), 0);
}

static void carry(uint32_t length)
{
	struct rscope_dgram_wc wc;

	rscope_pattern_fill(sent, length, length);
	post_receive(length);
	assert_int_equal(post((struct rscope_dgram_send_wr){ .wr_id = 7,
							     .send_flags = RSCOPE_DGRAM_SIGNALED,
							     .length = length }),
			 0);
	wc = await(near.qp);
	assert_true(wc.opcode == RSCOPE_DGRAM_SEND && wc.wr_id == 7 && !wc.status);
	wc = await(far.qp);
	assert_true(wc.opcode == RSCOPE_DGRAM_RECV && wc.wr_id == length && wc.byte_len == length);
	assert_true(rscope_pattern_matches(got, length, length));
	assert_memory_equal(&wc.peer, &near.attr.address,
			    dgram_address_bytes(wc.peer.any.sa_family));
}

/* Where net.core.rmem_max is small, a message that nobody is reading must be too. */
static uint32_t largest_unread(void)
{
	return rscope_min(RSCOPE_DGRAM_MAX_MESSAGE, far.attr.socket_buffer_bytes / 2);
}

static void every_size_arrives_by_either_family_at_any_mtu(void **state)
{
	const uint32_t mtus[] = { 576, 1500, 9000, 0 };

	for (size_t i = 0; i < 2 * RSCOPE_ARRAY_SIZE(mtus); i++) {
		if (i)
			close_pair(state);
		open_pair(i % 2 ? AF_INET6 : AF_INET,
			  (struct rscope_dgram_qp_attr){ .mtu = mtus[i / 2] });
		for (uint32_t length = 0; length < 3000; length++)
			carry(length);
		for (uint32_t length = 65400; length < 65600; length += 3)
			carry(length);
		carry(largest_unread());
		assert_false(is_ready(far.qp, 0) || is_ready(near.qp, 0));
	}
}

static void a_write_record_needs_no_receive(void **state)
{
	struct rscope_dgram_mr *mr;
	struct rscope_dgram_wc wc;
	struct rscope_dgram_send_wr wr = { .opcode = RSCOPE_DGRAM_WRITE_RECORD,
					   .length = 50000,
					   .offset = 333 };

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ .mtu = 1500 });
	far.other = rscope_dgram_create_ah(far.qp, &near.attr.address.any);
	mr = rscope_dgram_reg_mr(far.qp, got, sizeof(got));
	wr.stag = mr->stag;
	rscope_pattern_fill(sent, wr.length, 3);
	assert_int_equal(post(wr), 0);
	wc = await(far.qp);
	assert_true(wc.opcode == RSCOPE_DGRAM_RECORD && wc.record.stag == wr.stag);
	assert_true(wc.ah == far.other && wc.record.placed_count == 1);
	assert_true(wc.record.placed->offset == 333 && wc.record.placed->length == wr.length);
	assert_true(rscope_pattern_matches(got + 333, wr.length, 3));

	rscope_dgram_dereg_mr(far.qp, mr);
	wr.length = 1;
	assert_int_equal(post(wr), 0);
	carry(10);
	assert_int_equal(rscope_dgram_counter(far.qp, RSCOPE_DGRAM_BAD_STAG), 1);
}

static void send_by_hand(struct rscope_segment segment)
{
	uint8_t datagram[512];
	size_t length = make_datagram(datagram, segment, sent);

	assert_int_equal(sendto(near.qp->socket, datagram, length, 0, &far.attr.address.any,
				sizeof(far.attr.address)),
			 length);
}

static void a_broken_write_wakes_its_target_in_time(void **state)
{
	struct rscope_segment half = { .stream = 1, .message_bytes = 512, .stride = 256 };
	struct rscope_dgram_wc wc;

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ .assembly_timeout_ms = 5 });
	half.tagged = true;
	half.stag = rscope_dgram_reg_mr(far.qp, got, sizeof(got))->stag;
	send_by_hand(half);
	wc = await(far.qp);
	assert_true(wc.byte_len == 256 && wc.record.written.length == 512 && !wc.ah);
	assert_false(is_ready(far.qp, 0));
}

static void a_slow_poller_loses_no_message_to_the_timeout(void **state)
{
	struct rscope_segment half = { .stream = 1, .message_bytes = 512, .stride = 256 };
	struct rscope_dgram_wc wc;

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ .assembly_timeout_ms = 1, .batch = 1 });
	post_receive(1);
	post_receive(2);
	send_by_hand(half);
	send_by_hand((struct rscope_segment){ .stream = 1, .msn = 1, .stride = 256 });
	half.offset = 256;
	send_by_hand(half);
	assert_int_equal(await(far.qp).wr_id, 2);
	usleep(10000);
	wc = await(far.qp);
	assert_true(wc.wr_id == 1 && wc.byte_len == 512);
}

static void one_buffer_that_is_posted_again_takes_a_whole_burst(void **state)
{
	struct rscope_dgram_wc wc[4];

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ 0 });
	for (int i = 0; i < 40; i++)
		assert_int_equal(post((struct rscope_dgram_send_wr){
					 .send_flags = RSCOPE_DGRAM_MORE, .length = 100 }),
				 0);
	assert_int_equal(rscope_dgram_counter(near.qp, RSCOPE_DGRAM_DATAGRAMS_SENT), 0);
	assert_int_equal(rscope_dgram_poll(near.qp, 4, wc), 0);
	for (uint32_t msn = 1; msn <= 40; msn++) {
		post_receive(msn);
		assert_true(is_ready(far.qp, PATIENCE_MS));
		assert_int_equal(rscope_dgram_poll(far.qp, 4, wc), 1);
		assert_int_equal(wc->msn, msn);
		/* They came as one packet, by GSO and GRO. */
		assert_true(msn == 40 || far.qp->inbox.messages->msg_len == 40 * 138);
	}
}

static void run(const char *command)
{
	assert_int_equal(system(command), 0);
}

static void an_mtu_that_shrinks_loses_nothing(void **state)
{
	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ .mtu = 9000 });
	run("ip link set lo mtu 1400");
	carry(30000);
	assert_true(near.other->route.refuses_offload &&
		    near.other->route.largest_datagram == 1372);
	run("ip link set lo mtu 65536");
}

static void a_full_socket_holds_sends_until_there_is_room(void **state)
{
	struct rscope_dgram_send_wr wr = { .send_flags = RSCOPE_DGRAM_SIGNALED, .length = 1000 };

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ .socket_buffer_bytes = 4096 });
	run("tc qdisc add dev lo root tbf rate 1mbit burst 2k limit 1m");
	for (wr.wr_id = 0; !near.qp->sender.blocked; wr.wr_id++)
		assert_int_equal(post(wr), 0);
	for (uint64_t id = 0; id < wr.wr_id; id++)
		assert_int_equal(await(near.qp).wr_id, id);
	assert_int_equal(rscope_dgram_counter(near.qp, RSCOPE_DGRAM_DATAGRAMS_SENT), wr.wr_id);
	run("tc qdisc del dev lo root");
}

static void a_send_that_linux_refuses_completes_with_the_reason(void **state)
{
	struct sockaddr_in gone = { AF_INET, htons(9), .sin_addr = { inet_addr("192.0.2.9") } };
	struct rscope_dgram_ah *reachable;

	open_pair(AF_INET, (struct rscope_dgram_qp_attr){ 0 });
	reachable = near.other;
	assert_null(rscope_dgram_create_ah(near.qp, (void *)&gone));
	assert_int_equal(errno, ENETUNREACH);
	run("ip route add 192.0.2.9 dev lo");
	assert_non_null(near.other = rscope_dgram_create_ah(near.qp, (void *)&gone));
	run("ip route del 192.0.2.9");
	assert_int_equal(post((struct rscope_dgram_send_wr){ .length = 1 }), 0);
	assert_int_equal(await(near.qp).status, ENETUNREACH);
	near.other = reachable;
	carry(1);
}

static void misuse_is_refused(void **state)
{
	struct rscope_dgram_qp_attr attr = { .max_send_wr = 2, .max_recv_wr = 1 };
	struct rscope_dgram_send_wr wr = { .send_flags = RSCOPE_DGRAM_SIGNALED };
	struct rscope_dgram_recv_wr *bad, second = { 0 }, first = { .next = &second };

	assert_true(!rscope_dgram_create_qp(&attr) && errno == EAFNOSUPPORT);
	open_pair(AF_INET, attr);
	attr = near.attr;
	assert_true(!rscope_dgram_create_qp(&attr) && errno == EADDRINUSE);
	attr.mtu = 100;
	assert_true(!rscope_dgram_create_qp(&attr) && errno == EINVAL);
	assert_int_equal(post((struct rscope_dgram_send_wr){ .length = sizeof(sent) + 1 }),
			 EMSGSIZE);
	assert_int_equal(post((struct rscope_dgram_send_wr){ .opcode = RSCOPE_DGRAM_RECV }),
			 EINVAL);
	assert_int_equal(post(wr) | post(wr), 0);
	assert_int_equal(post(wr), ENOMEM);
	assert_int_equal(rscope_dgram_post_recv(far.qp, &first, &bad), ENOMEM);
	assert_ptr_equal(bad, &second);
	assert_ptr_equal(rscope_dgram_create_ah(near.qp, &far.attr.address.any), near.other);
}

#define CASE(name) cmocka_unit_test_teardown(name, close_pair)

int qp_cases(void)
{
	const struct CMUnitTest cases[] = {
		CASE(every_size_arrives_by_either_family_at_any_mtu),
		CASE(a_write_record_needs_no_receive),
		CASE(a_broken_write_wakes_its_target_in_time),
		CASE(a_slow_poller_loses_no_message_to_the_timeout),
		CASE(one_buffer_that_is_posted_again_takes_a_whole_burst),
		CASE(an_mtu_that_shrinks_loses_nothing),
		CASE(a_full_socket_holds_sends_until_there_is_room),
		CASE(a_send_that_linux_refuses_completes_with_the_reason),
		CASE(misuse_is_refused),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
