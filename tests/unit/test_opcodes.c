// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Every opcode, and frames that are malformed or only cut. */
#include "rig.h"

#define PAYLOAD 101

static const struct {
	uint8_t first, last;
	enum rscope_operation operation;
	uint32_t bytes;
} standard[] = {
	{ 0x00, 0x05, RSCOPE_OP_SEND, PAYLOAD },   { 0x06, 0x0b, RSCOPE_OP_WRITE, PAYLOAD },
	{ 0x0c, 0x0c, RSCOPE_OP_READ_REQUEST, 0 }, { 0x0d, 0x10, RSCOPE_OP_READ_RESPONSE, PAYLOAD },
	{ 0x11, 0x12, RSCOPE_OP_ACK, 0 },	   { 0x13, 0x14, RSCOPE_OP_ATOMIC, 0 },
	{ 0x16, 0x17, RSCOPE_OP_SEND, PAYLOAD },   { 0x1c, 0x1c, RSCOPE_OP_FLUSH, 0 },
	{ 0x1d, 0x1d, RSCOPE_OP_ATOMIC, 8 },
};

static void check_service(uint8_t service, enum rscope_transport transport, uint8_t first,
			  uint8_t last)
{
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(standard); i++) {
		for (uint64_t opcode = rscope_max(standard[i].first, first);
		     opcode <= rscope_min(standard[i].last, last); opcode++) {
			const struct rscope_flow *flow;

			rig_restart(NULL);
			request(&a_to_b, service | opcode, 5, standard[i].bytes);
			assert_int_equal(finish()->flows.count, 1);
			flow = rig.snapshot.flows.items[0];
			assert_int_equal(flow->origin.transport, transport);
			assert_int_equal(flow->responses_only, opcode >= 0x0d && opcode <= 0x12);
			assert_int_equal(flow->tally.operations[standard[i].operation].packets, 1);
			assert_int_equal(flow->tally.operations[standard[i].operation].bytes,
					 standard[i].bytes);
		}
	}
}

static void rc_opcodes(void **state)
{
	check_service(0, RSCOPE_RC, 0x00, 0x1f);
}

static void xrc_opcodes(void **state)
{
	check_service(XRC, RSCOPE_XRC, 0x00, 0x17);
}

static void uc_opcodes(void **state)
{
	check_service(UC, RSCOPE_UC, 0x00, 0x0b);
}

static void ud_opcodes(void **state)
{
	check_service(UD, RSCOPE_UD, 0x04, 0x05);
}

static void an_xrc_read_has_its_length_behind_the_xrceth(void **state)
{
	request(&a_to_b, XRC | SEND_FIRST, 0, 1024);
	request(&a_to_b, XRC | SEND_LAST, 1, 10);
	request(&a_to_b, XRC | READ_REQUEST, 2, 3000);
	request(&a_to_b, XRC | SEND_ONLY, 5, 10);
	finish();
	assert_total(PSN_GAPS, 0);
}

static void a_datagram_names_its_source_qp_and_has_no_sequence(void **state)
{
	request(&a_to_b, UD | SEND_ONLY, 9, 10);
	request(&a_to_b, UD | SEND_ONLY, 900, 10);
	request(&a_to_b, UD | SEND_ONLY, 9, 10);
	finish();
	assert_int_equal(flow_to(34)->src_qpn, 17);
	assert_total(REQUESTS, 3);
	assert_total(PSN_GAPS, 0);
	assert_total(RETRANSMITTED, 0);
}

static void vendor_opcodes_get_a_row_and_no_gaps(void **state)
{
	static const uint8_t opcodes[] = { 0x15, 0x1f, 0x2c, 0x40, 0x4a, 0x51, 0x60, 0xc0, 0xff };

	for (size_t i = 0; i < sizeof(opcodes); i++)
		request(&a_to_b, opcodes[i], i % 3 * 1000, 64);
	assert_int_equal(finish()->flows.count, 1);
	assert_int_equal(flow_to(34)->origin.transport, RSCOPE_VENDOR);
	assert_total(REQUESTS, sizeof(opcodes));
	assert_total(MALFORMED, 0);
	assert_total(PSN_GAPS, 0);
	assert_findings("partly-understood");
}

static void syndromes_below_0x20_are_credits(void **state)
{
	for (uint8_t syndrome = 0; syndrome < 0x40; syndrome++)
		answer(&a_to_b, syndrome, syndrome);
	finish();
	assert_total(RESPONSES, 64);
	assert_total(NAKS_RNR, 32);
	assert_total(NAKS_SEQUENCE, 0);
	assert_total(NAKS_FATAL, 0);
}

enum {
	UDP_LENGTH_AT = 14 + 20 + 4,
	BTH_AT = 14 + 20 + 8,
};

static void feed_altered(uint32_t offset, uint32_t value, int bytes)
{
	struct roce roce = request_of(&a_to_b, SEND_ONLY, 0, 8);

	build_roce(&rig.frame, &roce);
	put_be(frame_bytes(&rig.frame) + offset, value, bytes);
	feed();
	finish();
}

static void assert_one_malformed(void)
{
	assert_total(FRAMES, 1);
	assert_total(MALFORMED, 1);
	assert_int_equal(rig.snapshot.flows.count, 0);
}

static void a_udp_length_past_the_ip_packet_is_malformed(void **state)
{
	feed_altered(UDP_LENGTH_AT, 500, 2);
	assert_one_malformed();
}

static void a_datagram_too_short_for_a_bth_is_malformed(void **state)
{
	feed_altered(UDP_LENGTH_AT, 8 + 15, 2);
	assert_one_malformed();
}

static void a_packet_too_short_for_its_extension_header_is_malformed(void **state)
{
	feed_altered(BTH_AT, WRITE_ONLY, 1);
	assert_one_malformed();
}

static void another_transport_version_is_malformed(void **state)
{
	feed_altered(BTH_AT + 1, 0x01, 1);
	assert_one_malformed();
}

static void a_frame_that_a_mirror_cut_keeps_its_ip_length(void **state)
{
	struct roce roce = request_of(&a_to_b, WRITE_ONLY, 0, 1024);
	uint8_t start[80];

	build_roce(&rig.frame, &roce);
	memcpy(start, frame_bytes(&rig.frame), sizeof(start));
	rig.frame.length = 0;
	push(&rig.frame, start, sizeof(start));
	feed();
	finish();
	assert_total(MALFORMED, 0);
	assert_total(PAYLOAD_BYTES, 1024);
}

static void an_ack_cut_before_its_syndrome_acknowledges_nothing(void **state)
{
	writes(&a_to_b, 0, 0);
	rig.snap_length = BTH_AT + 12;
	answer(&a_to_b, NAK_SEQUENCE, 0);
	finish();
	assert_total(TRUNCATED, 1);
	assert_total(RESPONSES, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(rc_opcodes),
		RIG_TEST(xrc_opcodes),
		RIG_TEST(uc_opcodes),
		RIG_TEST(ud_opcodes),
		RIG_TEST(an_xrc_read_has_its_length_behind_the_xrceth),
		RIG_TEST(a_datagram_names_its_source_qp_and_has_no_sequence),
		RIG_TEST(vendor_opcodes_get_a_row_and_no_gaps),
		RIG_TEST(syndromes_below_0x20_are_credits),
		RIG_TEST(a_udp_length_past_the_ip_packet_is_malformed),
		RIG_TEST(a_datagram_too_short_for_a_bth_is_malformed),
		RIG_TEST(a_packet_too_short_for_its_extension_header_is_malformed),
		RIG_TEST(another_transport_version_is_malformed),
		RIG_TEST(a_frame_that_a_mirror_cut_keeps_its_ip_length),
		RIG_TEST(an_ack_cut_before_its_syndrome_acknowledges_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
