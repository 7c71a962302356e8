// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Every way that a packet is wrapped: whole, cut at every length, and damaged at random. */
#include "iwarp_model.h"
#include "random.h"

#define SEEDS 200
#define PAYLOAD 40
#define AFTER_BTH (16 + PAYLOAD + 4)

enum wrapping {
	PLAIN,
	IPV6,
	VLAN,
	QINQ,
	ROCE_V1,
	RAW_IP,
	COOKED,
	GRE_IP,
	GRE_ETHERNET,
	ERSPAN_1,
	ERSPAN_2,
	ERSPAN_3,
	ERSPAN_3_SUBHEADER,
	VXLAN,
	MIRRORED_VXLAN,
	WRAPPINGS,
};

static const struct ip outer = { .src = "2001:db8:1::1", .dst = "2001:db8:1::2" };

#define PUSH(literal) push(&rig.frame, literal, sizeof(literal) - 1)

static void wrap_in_ip(uint8_t protocol)
{
	push_ethernet(&rig.frame, push_ip(&rig.frame, &outer, protocol));
}

static void wrap_in_tunnels(enum wrapping wrapping)
{
	if (wrapping >= VXLAN) {
		PUSH("\x08\0\0\0\0\0\x2a\0");
		push_udp(&rig.frame, 1234, 4789);
		wrap_in_ip(17);
	}
	if (wrapping == GRE_IP)
		PUSH("\0\0\x08\0");
	else if (wrapping == GRE_ETHERNET)
		PUSH("\xa0\0\x65\x58"
		     "csum"
		     "key.");
	else if (wrapping == ERSPAN_1)
		PUSH("\0\0\x88\xbe");
	else if (wrapping == ERSPAN_2 || wrapping == MIRRORED_VXLAN)
		PUSH("\x10\0\x88\xbe"
		     "seq."
		     "\x10\0\0\x01\0\0\0\0");
	else if (wrapping == ERSPAN_3)
		PUSH("\x10\0\x22\xeb"
		     "seq."
		     "\x20\0\0\x01"
		     "time"
		     "\0\0\0\0");
	else if (wrapping == ERSPAN_3_SUBHEADER)
		PUSH("\x10\0\x22\xeb"
		     "seq."
		     "\x20\0\0\x01"
		     "time"
		     "\0\0\0\x01"
		     "platform");
	else
		return;
	wrap_in_ip(47);
}

static void build_wrapped(enum wrapping wrapping, struct roce roce)
{
	uint16_t type;

	if (wrapping == IPV6 || wrapping == ROCE_V1) {
		roce.ip.src = strcmp(roce.ip.src, HOST_A) ? "2001:db8::2" : "2001:db8::1";
		roce.ip.dst = strcmp(roce.ip.dst, HOST_A) ? "2001:db8::2" : "2001:db8::1";
	}
	rig.frame.length = 0;
	push_bth(&rig.frame, &roce);
	if (wrapping == ROCE_V1) {
		push_ip(&rig.frame, &roce.ip, 0x1b);
		type = 0x8915;
	} else {
		push_udp(&rig.frame, roce.port, 4791);
		type = push_ip(&rig.frame, &roce.ip, 17);
	}
	if (wrapping == VLAN || wrapping == QINQ) {
		push_vlan(&rig.frame, 100, type);
		type = 0x8100;
	}
	if (wrapping == QINQ) {
		push_vlan(&rig.frame, 7, type);
		type = 0x88a8;
	}
	rig.arrival.ethertype = type;
	rig.arrival.link = wrapping == RAW_IP	? RSCOPE_LINK_IP
			   : wrapping == COOKED ? RSCOPE_LINK_ETHERTYPE
						: RSCOPE_LINK_ETHERNET;
	if (wrapping != RAW_IP && wrapping != COOKED && wrapping != GRE_IP)
		push_ethernet(&rig.frame, type);
	wrap_in_tunnels(wrapping);
}

static void every_wrapping_gives_the_inner_flow(void **state)
{
	for (int wrapping = 0; wrapping < WRAPPINGS; wrapping++) {
		struct roce roce = request_of(&a_to_b, WRITE_ONLY, 7, PAYLOAD);
		bool ipv6 = wrapping == IPV6 || wrapping == ROCE_V1;
		const struct rscope_flow *flow;

		rig_restart(NULL);
		roce.ip.dscp = 26;
		roce.ip.ce = true;
		build_wrapped(wrapping, roce);
		feed();
		build_wrapped(wrapping, response_of(&a_to_b, ACKNOWLEDGE, 7, 0));
		feed();
		finish();
		flow = flow_to(34);
		assert_string_equal(rscope_flow_src_text(flow).s,
				    ipv6 ? "2001:db8::1 qp 17" : HOST_A " qp 17");
		assert_int_equal(flow->origin.vlan, wrapping == VLAN || wrapping == QINQ ? 100 : 0);
		assert_int_equal(flow->origin.protocol,
				 wrapping == ROCE_V1 ? RSCOPE_ROCE_V1 : RSCOPE_ROCE_V2);
		assert_int_equal(flow->tally.dscps[RSCOPE_REQUEST_SIDE], 1 << 26);
		assert_total(ECN_MARKED, 1);
		assert_total(PAYLOAD_BYTES, PAYLOAD);
	}
}

static void feed_wrapped(enum wrapping wrapping, struct roce roce, bool marked)
{
	roce.ip.ce = marked;
	build_wrapped(wrapping, roce);
	feed();
}

/* After the first round these take the quick ways, which the twin engine then checks. */
static void steady_reads_and_marks_count_in_every_wrapping(void **state)
{
	enum {
		ROUNDS = 100,
		MTU = 1024
	};

	for (int wrapping = 0; wrapping < WRAPPINGS; wrapping++) {
		rig_restart(NULL);
		for (uint32_t psn = 0; psn < 4 * ROUNDS; psn += 4) {
			feed_wrapped(wrapping, request_of(&a_to_b, WRITE_ONLY, psn, PAYLOAD), true);
			feed_wrapped(wrapping, response_of(&a_to_b, ACKNOWLEDGE, psn, 0), false);
			feed_wrapped(wrapping, request_of(&a_to_b, READ_REQUEST, psn + 1, 3 * MTU),
				     false);
			for (int i = 0; i < 3; i++)
				feed_wrapped(wrapping,
					     response_of(&a_to_b, READ_FIRST + i, psn + 1 + i, MTU),
					     i == 1);
		}
		finish();
		assert_total(REQUESTS, 2 * ROUNDS);
		assert_total(RESPONSES, 4 * ROUNDS);
		assert_total(ECN_MARKED, 2 * ROUNDS);
		assert_total(PAYLOAD_BYTES, ROUNDS * (PAYLOAD + 3 * MTU));
		assert_total(PSN_GAPS, 0);
	}
}

static uint32_t feed_every_length(void)
{
	for (rig.snap_length = 0; rig.snap_length <= rig.frame.length; rig.snap_length++)
		feed();
	finish();
	return rig.frame.length;
}

static void a_cut_frame_is_never_malformed_and_counts_once_its_bth_is_whole(void **state)
{
	for (int wrapping = 0; wrapping < WRAPPINGS; wrapping++) {
		rig_restart(NULL);
		build_wrapped(wrapping, request_of(&a_to_b, WRITE_ONLY, 7, PAYLOAD));
		feed_every_length();
		assert_total(MALFORMED, 0);
		assert_total(REQUESTS, AFTER_BTH + 1);
		assert_total(PAYLOAD_BYTES, (AFTER_BTH + 1) * PAYLOAD);
		/* RoCEv1 is known by its EtherType, before the GRH. */
		assert_total(TRUNCATED, wrapping == ROCE_V1 ? 40 + 12 : 12);
	}
}

static void no_cut_of_any_opcode_is_malformed(void **state)
{
	for (int opcode = 0; opcode < 256; opcode++) {
		build_wrapped(opcode % WRAPPINGS, request_of(&a_to_b, opcode, 7, 8));
		feed_every_length();
	}
	assert_total(MALFORMED, 0);
	assert_true(total(RSCOPE_FRAMES) > 256ULL * 12);
}

static void a_cut_cm_request_is_still_management(void **state)
{
	uint32_t length;

	build_cm(&rig.frame,
		 &(struct cm){ { .src = HOST_A, .dst = HOST_B }, CM_REQ, 1, .qpn = 17 });
	length = feed_every_length();
	assert_total(MANAGEMENT, length - (14 + 20 + 8 + 12) + 1);
	assert_int_equal(rig.snapshot.flows.count, 0);
}

static void build_something(uint64_t *random)
{
	struct ip ip = { .src = HOST_A, .dst = HOST_B };
	uint32_t index = random_between(random, 0, client.fpdus - 1);
	struct tcp tcp = client.tcp;

	rig.arrival.link = RSCOPE_LINK_ETHERNET;
	switch (random_between(random, 0, 7)) {
	case 0:
		build_cm(&rig.frame, &(struct cm){ ip, CM_REQ + index % 5, 1, 1, .qpn = 17,
						   .mtu_code = index });
		break;
	case 1:
		build_membership(&rig.frame, index % 2 ? HOST_A : "fe80::1",
				 index % 2 ? "239.1.1.1" : "ff0e::1", index % 2 ? 0x22 : 143, 4);
		break;
	case 2:
		build_pause(&rig.frame, (int)index % 9 - 1, 100);
		break;
	case 3:
	case 4:
		tcp.seq += client.starts[index];
		tcp.payload = client.bytes + client.starts[index];
		tcp.payload_bytes = client.length - client.starts[index];
		build_tcp(&rig.frame, &tcp);
		break;
	default:
		build_wrapped(random_between(random, 0, WRAPPINGS - 1),
			      (index % 2 ? request_of
					 : response_of)(&a_to_b, random_between(random, 0, 0x14),
							random_between(random, 0, 20), 256));
	}
}

/* The sanitizers are the main check. Besides, no frame is counted twice. */
static void damaged_frames_do_no_harm(uint64_t *random)
{
	enum {
		FRAMES = 300
	};

	streams_init(random_next(random), 0, random_chance(random, 50) ? MPA_MARKERS : 0, 7);
	exchange_mpa_frames();
	while (client.fpdus < 16)
		add_fpdu(&client, random_between(random, RDMAP_WRITE, RDMAP_SEND),
			 random_between(random, 0, 60));
	for (int i = 0; i < FRAMES; i++) {
		build_something(random);
		for (uint32_t left = random_between(random, 0, 4); left; left--)
			frame_bytes(&rig.frame)[random_between(
				random, 0, rscope_min(rig.frame.length, 200) - 1)] =
				random_chance(random, 30) ? 0xff : random_next(random);
		rig.snap_length =
			random_chance(random, 30) ? random_between(random, 0, 200) : FRAME_ROOM;
		feed();
	}
	finish();
	assert_in_range(total(RSCOPE_FRAMES), 2, FRAMES + 2);
	assert_in_range(total(RSCOPE_RETRANSMITTED), 0, total(RSCOPE_REQUESTS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(every_wrapping_gives_the_inner_flow),
		RIG_TEST(steady_reads_and_marks_count_in_every_wrapping),
		RIG_TEST(a_cut_frame_is_never_malformed_and_counts_once_its_bth_is_whole),
		RIG_TEST(no_cut_of_any_opcode_is_malformed),
		RIG_TEST(a_cut_cm_request_is_still_management),
		PROPERTY(damaged_frames_do_no_harm, SEEDS),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
