// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that end a connection, or keep it from being made; each beside its healthy twin. */
#include "rig.h"

static const struct connection *const qp = &a_to_b;
static const struct connection link_local = { "fe80::1", "2001:db8::2", 17, 34, 50000 };
static const struct ip out = { .src = HOST_A, .dst = HOST_B },
		       back = { .src = HOST_B, .dst = HOST_A };

static void send_rounds(const struct connection *over, uint32_t psn, int rounds)
{
	while (rounds--) {
		writes(over, psn, psn);
		pass_time(70 * MS);
	}
}

static void a_request_resent_into_silence_is_no_response(void **state)
{
	send_rounds(qp, 0, 8);
	finish();
	assert_findings("no-response");
	assert_int_equal(finding("no-response")->place, RSCOPE_RESPONDERS_SIDE);
	assert_int_equal(figure("no-response", "resend_rounds"), 7);
}

static void one_direction_with_no_resends_is_healthy(void **state)
{
	writes(qp, 0, 1000);
	finish();
	assert_findings("");
}

static void a_peer_that_dies_mid_job_is_no_response(void **state)
{
	exchanges(qp, 0, 99);
	send_rounds(qp, 100, 8);
	finish();
	assert_findings("no-response");
	assert_evidence("no-response", "had answered before");
}

static void a_peer_that_comes_back_was_only_a_timeout(void **state)
{
	exchanges(qp, 0, 99);
	send_rounds(qp, 100, 6);
	answer(qp, ACK, 100);
	finish();
	assert_findings("timeout-retransmit");
}

static void a_thousand_qps_to_one_dead_peer_make_one_finding(void **state)
{
	for (uint32_t i = 0; i < 4000; i++) {
		uint32_t n = i % 1000;

		writes(&(struct connection){ n % 2 ? HOST_A : HOST_C, HOST_B, 100 + n, 100 + n,
					     50000 + n },
		       0, 0);
	}
	finish();
	assert_findings("no-response");
	assert_int_equal(finding("no-response")->flow_count, 1000);
	assert_string_equal(finding("no-response")->dst.s, HOST_B);
	assert_string_equal(finding("no-response")->src.s, "");
}

static void silence_from_a_link_local_gid_names_the_gid(void **state)
{
	send_rounds(&link_local, 0, 8);
	finish();
	assert_findings("link-local-gid no-response");
}

static void a_link_local_gid_that_is_answered_is_healthy(void **state)
{
	exchanges(&link_local, 0, 8);
	finish();
	assert_findings("");
}

/* The responder gets only the short end of the message, and NAKs once. */
static void send_large_rounds(bool large_passes_here)
{
	exchanges(qp, 0, 0);
	for (int round = 0; round < 8; round++) {
		if (large_passes_here)
			request(qp, WRITE_FIRST, 1, 4096);
		request(qp, WRITE_LAST, 2, 100);
		if (!round)
			answer(qp, NAK_SEQUENCE, 1);
		pass_time(70 * MS);
	}
	finish();
}

static void a_small_mtu_after_here_is_found(void **state)
{
	send_large_rounds(true);
	assert_findings("large-packets-lost packet-loss");
	assert_int_equal(finding("large-packets-lost")->place, RSCOPE_RESPONDERS_SIDE);
	assert_int_equal(figure("large-packets-lost", "packet_bytes"), 4096);
}

static void a_small_mtu_before_here_is_found(void **state)
{
	send_large_rounds(false);
	assert_findings("large-packets-lost packet-loss");
	assert_int_equal(finding("large-packets-lost")->place, RSCOPE_REQUESTERS_SIDE);
}

static void a_large_packet_that_gets_through_at_last_clears_the_mtu(void **state)
{
	send_large_rounds(true);
	answer(qp, ACK, 2);
	finish();
	assert_findings("packet-loss timeout-retransmit");
}

static void read_rounds(uint32_t bytes, uint8_t opcode, uint32_t psn)
{
	connect_by_cm(qp, 1);
	for (int round = 0; round < 5; round++) {
		request(qp, READ_REQUEST, 0, bytes);
		respond(qp, opcode, psn, 100);
		pass_time(70 * MS);
	}
	finish();
}

static void a_read_of_which_only_the_short_end_arrives_suggests_an_mtu(void **state)
{
	read_rounds(2148, READ_LAST, 2);
	assert_evidence("large-packets-lost", "A READ");
}

static void a_short_read_that_is_answered_whole_does_not(void **state)
{
	read_rounds(100, READ_ONLY, 0);
	assert_findings("timeout-retransmit");
}

static void check_fatal_nak(uint8_t syndrome, const char *id)
{
	writes(qp, 0, 0);
	answer(qp, syndrome, 0);
	finish();
	assert_findings(id);
	assert_int_equal(finding(id)->severity, RSCOPE_ERROR);
	assert_total(NAKS_FATAL, 1);
}

static void an_invalid_request_nak_is_found(void **state)
{
	check_fatal_nak(NAK_INVALID_REQUEST, "invalid-request");
}

static void a_remote_access_nak_is_found(void **state)
{
	check_fatal_nak(NAK_REMOTE_ACCESS, "remote-access-error");
}

static void a_remote_operation_nak_is_found(void **state)
{
	check_fatal_nak(NAK_REMOTE_OPERATION, "remote-operation-error");
}

static void ask(struct ip ip, int times)
{
	while (times--) {
		feed_cm(&(struct cm){ ip, CM_REQ, 1, .qpn = 17, .port = 7471, .mtu_code = 3 });
		pass_time(SECOND);
	}
}

static void a_cm_reject_gives_its_reason(void **state)
{
	ask(out, 1);
	feed_cm(&(struct cm){ back, CM_REJ, 0, 1, .reason = 8 });
	finish();
	assert_findings("connection-rejected");
	assert_evidence("connection-rejected", "port 7471");
	assert_evidence("connection-rejected", "nothing listens");
}

static void an_unanswered_cm_request_is_a_failed_connection(void **state)
{
	ask(out, 3);
	finish();
	assert_findings("connection-failed");
	assert_int_equal(figure("connection-failed", "requests"), 3);
}

static void an_unanswered_cm_request_from_a_link_local_gid_names_the_gid(void **state)
{
	ask((struct ip){ .src = "fe80::1", .dst = "2001:db8::2" }, 3);
	finish();
	assert_findings("connection-failed link-local-gid");
}

static void a_cm_request_that_is_answered_late_is_only_a_resend(void **state)
{
	ask(out, 2);
	collect();
	connect_by_cm(qp, 1);
	pass_time(60 * SECOND);
	assert_int_equal(finish()->flows.count, 0);
	assert_findings("timeout-retransmit");
}

/* 4.096 us times 2 to the 25 is 137 s, which is longer than an idle entry is kept. */
static void an_mra_buys_its_time_and_no_more(void **state)
{
	ask(out, 2);
	feed_cm(&(struct cm){ back, CM_MRA, 9, 1, .wait_exponent = 25 });
	pass_time(136 * SECOND);
	exchanges(qp, 0, 0);
	collect();
	assert_findings("");
	pass_time(2 * SECOND);
	exchanges(qp, 1, 1);
	finish();
	assert_findings("connection-failed");
	assert_evidence("connection-failed", "MRA");
}

static void a_slow_accept_after_an_mra_is_healthy(void **state)
{
	ask(out, 2);
	feed_cm(&(struct cm){ back, CM_MRA, 9, 1, .wait_exponent = 24 });
	pass_time(20 * SECOND);
	connect_by_cm(qp, 1);
	finish();
	assert_findings("");
}

static void disconnect(int times)
{
	while (times--) {
		feed_cm(&(struct cm){ out, CM_DREQ, 1, .remote_id = 2 });
		pass_time(4 * SECOND);
	}
}

static void a_disconnection_that_is_answered_is_healthy(void **state)
{
	connect_by_cm(qp, 1);
	disconnect(1);
	feed_cm(&(struct cm){ back, CM_DREP, 2, .remote_id = 1 });
	finish();
	assert_findings("");
}

static void dreqs_to_a_peer_that_is_known_dead_add_no_finding(void **state)
{
	exchanges(qp, 0, 9);
	send_rounds(qp, 10, 8);
	disconnect(16);
	finish();
	assert_findings("no-response");
	assert_int_equal(finding("no-response")->flow_count, 1);
}

static void an_xrc_reply_has_its_qp_in_another_field(void **state)
{
	feed_cm(&(struct cm){ out, CM_REQ, 1, .qpn = qp->requester_qpn });
	feed_cm(&(struct cm){ back, CM_REP, 2, 1, .qpn = qp->responder_qpn, .xrc = true });
	request(qp, XRC | SEND_ONLY, 0, 64);
	finish();
	assert_int_equal(flow_to(qp->responder_qpn)->pairing, RSCOPE_PAIRED_BY_CM);
}

static void refuse(const struct connection *over, int times)
{
	while (times--) {
		request(over, SEND_ONLY, 0, 64);
		answer(over, NAK_RNR, 0);
		pass_time(MS);
	}
}

static void each_end_gives_the_rnr_count_of_the_other(void **state)
{
	const struct connection reverse = { HOST_B, HOST_A, qp->responder_qpn, qp->requester_qpn,
					    1 };

	feed_cm(&(struct cm){ out, CM_REQ, 1, .qpn = qp->requester_qpn, .rnr_tries = 2 });
	feed_cm(&(struct cm){ back, CM_REP, 2, 1, .qpn = qp->responder_qpn, .rnr_tries = 5 });
	refuse(qp, 2);
	collect();
	assert_findings("receiver-not-ready");
	refuse(&reverse, 2);
	finish();
	assert_findings("receiver-not-ready rnr-retries-exceeded");
	assert_string_equal(finding("rnr-retries-exceeded")->src.s, HOST_B);
}

static void without_the_cm_a_sender_that_never_tries_again_has_given_up(void **state)
{
	const struct connection other = { HOST_A, HOST_C, 18, 35, 50001 };

	refuse(qp, 4);
	collect();
	assert_findings("receiver-not-ready");
	pass_time(3 * SECOND);
	exchanges(&other, 0, 0);
	finish();
	assert_findings("rnr-retries-exceeded");
}

static void a_live_flow_gets_time_for_its_first_answer(void **state)
{
	for (int round = 0; round < 5; round++) {
		writes(qp, 0, 0);
		pass_time(2 * MS << round);
	}
	collect();
	assert_findings("timeout-retransmit");
}

/* Earlier answers took 40 ms, so silence for less says nothing. */
static void a_long_path_still_shows_a_peer_that_dies(void **state)
{
	writes(qp, 0, 0);
	writes(qp, 0, 0);
	pass_time(40 * MS);
	answer(qp, ACK, 0);
	answer(qp, ACK, 0);
	for (int round = 0; round < 8; round++) {
		writes(qp, 1, 1);
		collect();
		assert_findings(round < 6 ? "timeout-retransmit" : "no-response");
		pass_time(MS << round);
	}
}

static void send_v1(const char *src, const char *dst, const char *mac)
{
	struct roce roce = request_of(qp, WRITE_ONLY, 0, 64);

	rig.frame.length = 0;
	push_bth(&rig.frame, &roce);
	push_ip(&rig.frame, &(struct ip){ .src = src, .dst = dst }, 0x1b);
	push_ethernet(&rig.frame, 0x8915);
	memcpy(frame_bytes(&rig.frame), mac, 6);
	feed();
	pass_time(500 * MS);
}

static void reply_to_arp(const char *address, const char *mac)
{
	uint8_t *arp;

	rig.frame.length = 0;
	arp = push(&rig.frame, NULL, 46);
	memcpy(arp, (uint8_t[]){ 0, 1, 8, 0, 6, 4, 0, 2 }, 8);
	memcpy(arp + 8, mac, 6);
	put_address(arp + 14, address);
	push_ethernet(&rig.frame, 0x0806);
	feed();
}

static void arp_tells_a_gateway_from_a_host_with_two_addresses(void **state)
{
	reply_to_arp("192.0.2.2", "\2host2");
	reply_to_arp("192.0.2.254", "\2route");
	for (int round = 0; round < 3; round++)
		send_v1("::ffff:192.0.2.1", "::ffff:192.0.2.200", "\2host2");
	collect();
	assert_findings("no-response");
	for (int round = 0; round < 3; round++)
		send_v1("::ffff:192.0.2.1", "::ffff:198.51.100.7", "\2route");
	finish();
	assert_findings("no-response no-response unroutable-rocev1");
	assert_evidence("unroutable-rocev1", "for 198.51.100.7 went to the router 192.0.2.254");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_request_resent_into_silence_is_no_response),
		RIG_TEST(one_direction_with_no_resends_is_healthy),
		RIG_TEST(a_peer_that_dies_mid_job_is_no_response),
		RIG_TEST(a_peer_that_comes_back_was_only_a_timeout),
		RIG_TEST(a_thousand_qps_to_one_dead_peer_make_one_finding),
		RIG_TEST(silence_from_a_link_local_gid_names_the_gid),
		RIG_TEST(a_link_local_gid_that_is_answered_is_healthy),
		RIG_TEST(a_small_mtu_after_here_is_found),
		RIG_TEST(a_small_mtu_before_here_is_found),
		RIG_TEST(a_large_packet_that_gets_through_at_last_clears_the_mtu),
		RIG_TEST(a_read_of_which_only_the_short_end_arrives_suggests_an_mtu),
		RIG_TEST(a_short_read_that_is_answered_whole_does_not),
		RIG_TEST(an_invalid_request_nak_is_found),
		RIG_TEST(a_remote_access_nak_is_found),
		RIG_TEST(a_remote_operation_nak_is_found),
		RIG_TEST(a_cm_reject_gives_its_reason),
		RIG_TEST(an_unanswered_cm_request_is_a_failed_connection),
		RIG_TEST(an_unanswered_cm_request_from_a_link_local_gid_names_the_gid),
		RIG_TEST(a_cm_request_that_is_answered_late_is_only_a_resend),
		RIG_TEST(an_mra_buys_its_time_and_no_more),
		RIG_TEST(a_slow_accept_after_an_mra_is_healthy),
		RIG_TEST(a_disconnection_that_is_answered_is_healthy),
		RIG_TEST(dreqs_to_a_peer_that_is_known_dead_add_no_finding),
		RIG_TEST(an_xrc_reply_has_its_qp_in_another_field),
		RIG_TEST(each_end_gives_the_rnr_count_of_the_other),
		RIG_TEST(without_the_cm_a_sender_that_never_tries_again_has_given_up),
		RIG_TEST(a_live_flow_gets_time_for_its_first_answer),
		RIG_TEST(a_long_path_still_shows_a_peer_that_dies),
		RIG_TEST(arp_tells_a_gateway_from_a_host_with_two_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
