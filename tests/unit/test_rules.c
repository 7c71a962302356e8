// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Enrolments and grants, through the real tc programs: whose packets they hold. A user chooses the
 * peer and the remote QP, and must reach nobody else by them. No program is attached to anything.
 */
#include <bpf/bpf.h>
#include <endian.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/rate/inflows.h"
#include "control/rate/limits.h"
#include "control/rate/outflows.h"
#include "control/socket/clients.h"
#include "rig.h"
#include "util/clock.h"

#define HERE "192.0.2.1"
#define THERE "192.0.2.2"
#define REMOTE_QPN 40
#define BUDGET (64 << 10)
#define PACKET_BYTES 1024

struct user {
	uint32_t uid;
	uint32_t qpn;
	uint32_t psn;
	bool destroyed_its_qp;
	struct rscope_account account;
};

static struct rscope_controlled_link nic = { .name = "nic", .attached = true };
static struct rscope_links links = { .all = { &nic, 1, 1 } };
static struct rscope_channel channel;
static struct rscope_inflows inflows;
static struct rscope_outflows outflows;
static struct rscope_control shown;
static struct user owner, other;
static uint64_t now_ns;
static bool privileged;

/* In place of the kernel, which has no RDMA device here. */
bool rscope_enrolment_holds(const struct rscope_enrolled *qp)
{
	return !(qp->uid == owner.uid ? &owner : &other)->destroyed_its_qp;
}

static struct rscope_addr address_of(const char *text)
{
	struct rscope_addr address;
	__be32 bytes;

	put_address((uint8_t *)&bytes, text);
	rscope_addr_set_ipv4(&address, bytes);
	return address;
}

static int release(void **state)
{
	rscope_inflows_free(&inflows);
	rscope_outflows_free(&outflows);
	rscope_channel_close(&channel);
	rscope_control_free(&shown);
	if (links.programs)
		rscope_programs_free(links.programs);
	links.programs = NULL;
	return 0;
}

static void start(void)
{
	struct rscope_error error;

	release(NULL);
	if (!privileged) {
		print_message("It needs root, for a network namespace and for BPF.\n");
		skip();
	}
	if (rscope_programs_load(-1, false, &links.programs, &error))
		fail_msg("%s", error.text);
	now_ns = rscope_clock(CLOCK_MONOTONIC);
	/* Ahead of the clock, so that nothing lapses on a slow machine. */
	now_ns += 600 * RSCOPE_SECOND;
	rscope_programs_renew(links.programs, now_ns);
	links.programs->pacer->patience_ns = RSCOPE_SECOND;
	rscope_pacer_set_room(links.programs, 10000, 10000);
	rscope_channel_open(&channel, NULL, 0, &error);
	rscope_inflows_init(&inflows, &links, &channel, BUDGET, false);
	rscope_outflows_init(&outflows, &links, &channel, false);
	owner = (struct user){ .uid = 1000, .qpn = 17, .psn = 1000 };
	other = (struct user){ .uid = 1001, .qpn = 18, .psn = 500000 };
}

/* Both users say that their QPs are connected to the same one. */
static struct rscope_enrolled enrolment_of(struct user *user)
{
	static const struct rscope_client client;

	return (struct rscope_enrolled){ .key = { address_of(THERE), address_of(HERE), user->qpn,
						  0 },
					 .claim.roles = RSCOPE_RECEIVES,
					 .client = &client,
					 .account = &user->account,
					 .owner.pid = user->uid,
					 .remote_qpn = REMOTE_QPN,
					 .uid = user->uid,
					 .netdev = "nic" };
}

static void step(void)
{
	now_ns += RSCOPE_SECOND / 2;
	rscope_inflows_step(&inflows, now_ns);
	assert_int_equal(rscope_inflows_report(&inflows, &shown), 0);
}

static void enrol(struct user *user)
{
	struct rscope_enrolled qp = enrolment_of(user);

	assert_int_equal(rscope_inflows_add(&inflows, &qp), 0);
}

static void withdraw(struct user *user)
{
	struct rscope_enrolled qp = enrolment_of(user);

	rscope_inflows_remove(&inflows, rscope_hash_find(&inflows.all, &qp.key));
}

/* Returns the time at which it is to leave, or 0 for at once. */
static uint64_t pass(int program, struct roce roce)
{
	static struct frame frame;
	struct __sk_buff skb = { 0 };

	build_roce(&frame, &roce);
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame_bytes(&frame),
		    .data_size_in = frame.length, .ctx_out = &skb, .ctx_size_out = sizeof(skb));
	assert_int_equal(bpf_prog_test_run_opts(program, &options), 0);
	return skb.tstamp;
}

static void receive(struct user *user, enum opcode opcode)
{
	pass(links.programs->ingress, (struct roce){ .ip = { THERE, HERE },
						     .opcode = opcode,
						     .qpn = user->qpn,
						     .psn = ++user->psn,
						     .payload_bytes = PACKET_BYTES });
}

static uint64_t send_packet(enum opcode opcode, uint32_t qpn, uint32_t psn)
{
	return pass(links.programs->egress,
		    (struct roce){ .ip = { HERE, THERE },
				   .opcode = opcode,
				   .syndrome = ACK,
				   .qpn = qpn,
				   .psn = psn,
				   .payload_bytes = opcode == ACKNOWLEDGE ? 0 : PACKET_BYTES });
}

static void overload(struct user *user)
{
	for (int i = 0; i < 2 * BUDGET / PACKET_BYTES; i++)
		receive(user, SEND_ONLY);
}

static bool acks_are_held(struct user *user)
{
	bool held = false;

	for (int i = 0; i < 8; i++) {
		receive(user, SEND_ONLY);
		held |= send_packet(ACKNOWLEDGE, REMOTE_QPN, user->psn) != 0;
	}
	return held;
}

static bool sends_are_held(uint32_t qpn)
{
	static uint32_t psn;
	bool held = false;

	for (int i = 0; i < 8; i++)
		held |= send_packet(SEND_ONLY, qpn, ++psn) != 0;
	return held;
}

static void enrol_both(bool owner_first)
{
	enrol(owner_first ? &owner : &other);
	enrol(owner_first ? &other : &owner);
}

static void another_users_enrolment_does_not_replace_a_rule(void **state)
{
	for (int owner_first = 0; owner_first <= 1; owner_first++) {
		start();
		enrol_both(owner_first);
		overload(&owner);
		step();
		assert_true(acks_are_held(&owner));
	}
}

static void another_users_withdrawal_does_not_remove_a_rule(void **state)
{
	start();
	enrol_both(false);
	overload(&owner);
	step();
	withdraw(&other);
	assert_true(acks_are_held(&owner));
}

static void another_users_backlog_holds_only_that_users_acks(void **state)
{
	for (int enrolled = 0; enrolled <= 1; enrolled++) {
		start();
		if (enrolled)
			enrol(&owner);
		enrol(&other);
		/* The owner keeps up with as much as it is about to be sent. */
		assert_false(acks_are_held(&owner));
		owner.account.processed = 8 * PACKET_BYTES;
		overload(&other);
		step();
		assert_true(acks_are_held(&other));
		assert_false(acks_are_held(&owner));
	}
}

static void hear_grant(uint32_t qpn, uint32_t sender_qpn, uint64_t rate)
{
	struct rscope_peer_message message = {
		htobe32(RSCOPE_PEER_GRANT), address_of(THERE), address_of(HERE),
		.grant = { htobe32(qpn), htobe32(sender_qpn), .rate = htobe64(rate) }
	};

	rscope_outflows_take_grant(&outflows, &message, now_ns);
}

static void a_grant_that_names_another_users_sender_does_not_reach_it(void **state)
{
	struct rscope_enrolled holder;

	start();
	holder = enrolment_of(&owner);
	assert_int_equal(rscope_outflows_add_holder(&outflows, &holder), 0);
	hear_grant(REMOTE_QPN, owner.qpn, 5000);
	hear_grant(REMOTE_QPN + 1, owner.qpn, 1);
	assert_int_equal(owner.account.grant.rate, 5000);
	assert_true(sends_are_held(REMOTE_QPN + 1));
	assert_false(sends_are_held(REMOTE_QPN));
}

static void an_enrolment_does_not_hold_the_next_owner_of_its_number(void **state)
{
	struct rscope_enrolled holder;

	start();
	enrol(&other);
	holder = enrolment_of(&other);
	assert_int_equal(rscope_outflows_add_holder(&outflows, &holder), 0);
	step();
	other.destroyed_its_qp = true;
	owner.qpn = other.qpn;
	overload(&owner);
	step();
	assert_false(acks_are_held(&owner));
	assert_int_equal(shown.inflows.count, 0);

	hear_grant(REMOTE_QPN, owner.qpn, 1);
	assert_int_equal(other.account.grant.serial, 0);
	assert_true(sends_are_held(REMOTE_QPN));
}

static void set_limit(uint32_t qpn)
{
	struct rscope_addr there = address_of(THERE);
	struct rscope_key key = rscope_rule_key(RSCOPE_RULE_LIMIT, &there, qpn);
	struct rscope_rule rule = { .grant = { .rate = PACKET_BYTES, .expires_ns = UINT64_MAX } };

	assert_int_equal(rscope_pacer_set(links.programs, &key, &rule), 0);
}

static void no_grant_lifts_an_operators_limit(void **state)
{
	for (uint32_t qpn = 0; qpn <= REMOTE_QPN; qpn += REMOTE_QPN) {
		start();
		set_limit(qpn);
		hear_grant(qpn, other.qpn, RSCOPE_MAX_RATE);
		assert_true(sends_are_held(REMOTE_QPN));
		rscope_outflows_sweep(&outflows, now_ns + 60 * RSCOPE_SECOND);
		assert_int_equal(links.programs->pacer->rules, 1);
	}
}

static void an_ack_does_not_overtake_responses_that_a_limit_holds(void **state)
{
	uint64_t response_ns = 0;

	start();
	set_limit(0);
	enrol(&owner);
	step();
	for (int i = 0; i < 4; i++)
		response_ns = send_packet(READ_ONLY, REMOTE_QPN, ++owner.psn);
	receive(&owner, SEND_ONLY);
	assert_true(response_ns);
	assert_true(send_packet(ACKNOWLEDGE, REMOTE_QPN, owner.psn) > response_ns);
}

static void grants_for_nothing_keep_no_other_out(void **state)
{
	start();
	hear_grant(REMOTE_QPN, owner.qpn, 1);
	assert_true(sends_are_held(REMOTE_QPN));
	for (uint32_t i = 0; i < RSCOPE_MAX_CREDITED + 8; i++)
		hear_grant(1000 + i, other.qpn, 1);
	hear_grant(REMOTE_QPN + 1, owner.qpn + 2, 1);
	assert_true(sends_are_held(REMOTE_QPN + 1));
	assert_int_equal(rscope_outflows_report(&outflows, &shown), 0);
	assert_int_equal(shown.outflows.count, RSCOPE_MAX_CREDITED);
	assert_int_equal(shown.outflows.items[0].qpn, REMOTE_QPN);
}

/* The namespace has no interface that is up, so nothing leaves it. */
static void peers_that_never_answer_keep_no_other_out(void **state)
{
	struct rscope_peer_message message = { htobe32(RSCOPE_PEER_GRANT), address_of(HERE),
					       .room = { 0 } };

	start();
	channel.fd = socket(AF_INET6, SOCK_DGRAM, 0);
	assert_true(channel.fd >= 0);
	for (uint32_t i = 0; i < 17000; i++) {
		rscope_addr_set_ipv4(&message.to, htobe32(0xc6120000 + i));
		rscope_channel_send(&channel, &message, 0);
	}
	message.to = address_of(THERE);
	rscope_channel_send(&channel, &message, 0);
	assert_in_range(channel.sessions.count, 1, 16384);
	assert_non_null(rscope_hash_find(&channel.sessions,
					 &(struct rscope_key){ message.from, message.to, 0, 0 }));
}

static void half_of_a_message_is_no_backlog(void **state)
{
	start();
	enrol(&owner);
	receive(&owner, SEND_FIRST);
	for (int i = 0; i < 198; i++)
		receive(&owner, SEND_MIDDLE);
	step();
	assert_int_equal(shown.backlog, 0);
	assert_true(shown.inflows.items[0].credit);
	receive(&owner, SEND_LAST);
	step();
	assert_int_equal(shown.backlog, 200 * PACKET_BYTES);
}

static void a_receiver_that_waits_for_more_is_let_go_and_shown_so(void **state)
{
	start();
	enrol_both(true);
	overload(&owner);
	for (int i = 0; i < 8; i++)
		step();
	assert_false(acks_are_held(&owner));
	assert_true(shown.inflows.items[0].let_go);
	assert_false(shown.inflows.items[1].let_go);
}

static void a_sender_is_shown_as_let_go(void **state)
{
	start();
	hear_grant(REMOTE_QPN, owner.qpn, RSCOPE_MAX_RATE);
	hear_grant(REMOTE_QPN + 1, other.qpn, 1);
	assert_int_equal(rscope_outflows_report(&outflows, &shown), 0);
	assert_true(shown.outflows.items[0].let_go);
	assert_false(shown.outflows.items[1].let_go);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_users_enrolment_does_not_replace_a_rule),
		cmocka_unit_test(another_users_withdrawal_does_not_remove_a_rule),
		cmocka_unit_test(another_users_backlog_holds_only_that_users_acks),
		cmocka_unit_test(a_grant_that_names_another_users_sender_does_not_reach_it),
		cmocka_unit_test(an_enrolment_does_not_hold_the_next_owner_of_its_number),
		cmocka_unit_test(no_grant_lifts_an_operators_limit),
		cmocka_unit_test(an_ack_does_not_overtake_responses_that_a_limit_holds),
		cmocka_unit_test(grants_for_nothing_keep_no_other_out),
		cmocka_unit_test(peers_that_never_answer_keep_no_other_out),
		cmocka_unit_test(half_of_a_message_is_no_backlog),
		cmocka_unit_test(a_receiver_that_waits_for_more_is_let_go_and_shown_so),
		cmocka_unit_test(a_sender_is_shown_as_let_go),
	};

	channel.fd = -1;
	privileged = !unshare(CLONE_NEWNET);
	return cmocka_run_group_tests(tests, NULL, release);
}
