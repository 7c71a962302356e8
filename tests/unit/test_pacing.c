// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Departure times and meters, as the tc programs work them out. */
#include "datapath/pace/departure.h"
#include "random.h"
#include "rig.h"

#define MTU 1000
#define PATIENCE_NS (30 * RSCOPE_MS)
#define START (100 * RSCOPE_SECOND)

static struct rscope_grant grant;
static struct rscope_bucket bucket;
static struct rscope_paced qps[4];
static enum rscope_rule_kind kind;
static uint64_t now, room;

/* A packet a millisecond. */
static int limit(void **state)
{
	grant = (struct rscope_grant){ .rate = 1000 * MTU };
	bucket = (struct rscope_bucket){ 0 };
	memset(qps, 0, sizeof(qps));
	kind = RSCOPE_RULE_LIMIT;
	now = START;
	room = 100000;
	return 0;
}

/* Of messages of @packets packets, the first of which starts at PSN 0. */
static struct rscope_packet packet_of(enum rscope_operation operation, uint32_t psn,
				      uint32_t packets)
{
	bool last = psn % packets == packets - 1;

	return (struct rscope_packet){ .kind = RSCOPE_ROCE_REQUEST,
				       .payload_bytes = MTU,
				       .roce = { .psn = psn & RSCOPE_24_BITS,
						 .operation = operation,
						 .first = psn % packets == 0,
						 .last = last,
						 .ack_requested = last } };
}

/* Returns the departure, in microseconds from the start. */
static uint64_t pace(struct rscope_paced *qp, struct rscope_packet packet)
{
	struct rscope_passage passage = { .now = now, .patience_ns = PATIENCE_NS };

	if (packet.kind == RSCOPE_TCP_SEGMENT)
		rscope_price_segment(qp, &packet, &passage);
	else
		rscope_price_roce(qp, &packet, &passage);
	rscope_consult(&bucket, &grant, kind, room, &passage);
	rscope_schedule(qp, &packet, room, &passage);
	rscope_settle(&bucket, &grant, kind, &passage);
	return (passage.departure_ns - START) / 1000;
}

static uint64_t write_at(uint32_t psn, uint32_t packets)
{
	return pace(qps, packet_of(RSCOPE_OP_WRITE, psn, packets));
}

static void packets_leave_at_the_rate_across_a_wrap(void **state)
{
	for (uint32_t i = 0; i < 100; i++)
		assert_int_equal(write_at(0xffffd0 + i, 4), i * 1000);
	assert_int_equal(bucket.pacing.bytes, 100 * MTU);
	assert_int_equal(bucket.pacing.delayed_packets, 99);
	assert_int_equal(bucket.pacing.throttled_ns, 99 * RSCOPE_MS);
	assert_int_equal(bucket.pacing.excess_bytes, 0);
}

static void resends_are_free_but_keep_their_place(void **state)
{
	for (uint32_t psn = 0; psn < 8; psn++)
		write_at(psn, 4);
	for (uint32_t psn = 0; psn < 8; psn++)
		assert_int_equal(write_at(psn, 4), 7000);
	assert_int_equal(write_at(8, 4), 8000);
	assert_int_equal(bucket.pacing.bytes, 9 * MTU);
}

static void a_new_connection_at_an_old_psn_pays(void **state)
{
	for (uint32_t psn = 0; psn < 8; psn++)
		write_at(psn, 4);
	now += 2 * RSCOPE_SECOND;
	write_at(0, 4);
	assert_int_equal(write_at(1, 4), 2001000);
}

static void a_rate_below_the_floor_is_exceeded_and_that_is_counted(void **state)
{
	/* A message would take 60 ms. */
	for (uint32_t psn = 0; psn < 600; psn++) {
		uint64_t departure = write_at(psn, 60);

		if (psn % 60 == 59)
			assert_int_equal(departure, (psn / 60 + 1) * 30000);
	}
	assert_in_range(bucket.pacing.excess_bytes, 265 * MTU, 275 * MTU);
}

static void uc_has_no_floor_but_the_longest_hold(void **state)
{
	for (uint32_t psn = 0; psn < 4000; psn++) {
		struct rscope_packet packet = packet_of(RSCOPE_OP_WRITE, psn, 100);

		packet.transport = RSCOPE_UC;
		assert_int_equal(pace(qps, packet), rscope_min(psn, 3000) * 1000);
	}
}

static void nothing_is_held_that_fq_would_drop(void **state)
{
	room = 50;
	for (uint32_t psn = 0; psn <= 50; psn++)
		assert_int_equal(write_at(psn, 1), psn * 1000);
	assert_int_equal(write_at(51, 1), 0);
	now += 10 * RSCOPE_MS;
	assert_int_equal(write_at(52, 1), 52000);
}

static void credit_goes_at_once_and_plain_writes_are_not_under_a_grant(void **state)
{
	kind = RSCOPE_RULE_GRANT;
	grant.credit = 3 * MTU;
	grant.serial = 1;
	for (uint32_t psn = 0; psn < 10; psn++)
		assert_int_equal(write_at(psn, 2), 0);
	for (uint32_t psn = 10; psn < 20; psn++)
		assert_int_equal(pace(qps, packet_of(RSCOPE_OP_SEND, psn, 2)),
				 rscope_elapsed(13, psn) * 1000);
	assert_int_equal(bucket.pacing.bytes, 10 * MTU);
}

static void tcp_pays_for_each_byte_once(void **state)
{
	struct rscope_packet segment = { .kind = RSCOPE_TCP_SEGMENT,
					 .transport = RSCOPE_TCP,
					 .payload_bytes = MTU,
					 .tcp.seq = -MTU };

	assert_int_equal(pace(qps, segment), 0);
	assert_int_equal(pace(qps, segment), 0);
	segment.tcp.seq += MTU / 2;
	assert_int_equal(pace(qps, segment), 1000);
	assert_int_equal(bucket.pacing.bytes, MTU * 3 / 2);
}

/* QPs share a bucket whose rate keeps changing, down to nothing. */
static void no_qp_is_reordered_or_left_without_an_ack_for_long(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		uint64_t random = seed, previous[4] = { 0 };
		uint32_t psns[4] = { 0 };

		limit(NULL);
		for (int burst = 0; burst < 100; burst++) {
			uint32_t qp = random_between(&random, 0, 3), packets = 1 << 2 * qp;
			uint64_t waiting_since = rscope_max(previous[qp], (now - START) / 1000);

			grant.rate = random_between(&random, 0, 4) * 500 * MTU;
			for (uint32_t i = 0; i < packets; i++) {
				uint64_t departure = pace(
					&qps[qp], packet_of(RSCOPE_OP_SEND, psns[qp]++, packets));

				assert_in_range(departure, previous[qp],
						waiting_since + PATIENCE_NS / 1000 + 1);
				previous[qp] = departure;
			}
			now += random_between(&random, 0, 20) * RSCOPE_MS;
		}
	}
}

static void meter(struct rscope_meter *meter, struct rscope_packet packet)
{
	rscope_meter_request(meter, &packet);
}

static void a_meter_counts_each_byte_once_through_losses(void **state)
{
	for (uint64_t seed = 1; seed <= 100; seed++) {
		struct rscope_meter counted = { 0 };
		uint32_t first = 0xffff00, expected = first + 1;
		uint64_t random = seed;

		meter(&counted, packet_of(RSCOPE_OP_SEND, first, 4));
		/* Go-back-N, from the gap or from before it. */
		while (expected < first + 1000) {
			uint32_t from = rscope_max(first, expected - random_between(&random, 0, 3));

			for (uint32_t psn = from; psn < rscope_min(from + 64, first + 1000);
			     psn++) {
				if (random_chance(&random, 5))
					continue;
				meter(&counted, packet_of(RSCOPE_OP_SEND, psn, 4));
				expected += psn == expected;
			}
		}
		assert_int_equal(counted.bytes, 1000 * MTU);
	}
}

static void a_meter_takes_writes_with_an_immediate_and_steps_over_reads(void **state)
{
	for (int covers_writes = 0; covers_writes <= 1; covers_writes++) {
		struct rscope_meter counted = { .covers_writes = covers_writes };
		struct rscope_packet read = packet_of(RSCOPE_OP_READ_REQUEST, 8, 1);

		for (uint32_t psn = 0; psn < 8; psn++) {
			struct rscope_packet packet = packet_of(RSCOPE_OP_WRITE, psn, 4);

			packet.roce.immediate = psn == 7;
			meter(&counted, packet);
		}
		meter(&counted, read);
		meter(&counted, packet_of(RSCOPE_OP_SEND, 72, 1));
		assert_int_equal(counted.bytes, (covers_writes ? 9 : 5) * MTU);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(packets_leave_at_the_rate_across_a_wrap, limit),
		cmocka_unit_test_setup(resends_are_free_but_keep_their_place, limit),
		cmocka_unit_test_setup(a_new_connection_at_an_old_psn_pays, limit),
		cmocka_unit_test_setup(a_rate_below_the_floor_is_exceeded_and_that_is_counted,
				       limit),
		cmocka_unit_test_setup(uc_has_no_floor_but_the_longest_hold, limit),
		cmocka_unit_test_setup(nothing_is_held_that_fq_would_drop, limit),
		cmocka_unit_test_setup(credit_goes_at_once_and_plain_writes_are_not_under_a_grant,
				       limit),
		cmocka_unit_test_setup(tcp_pays_for_each_byte_once, limit),
		cmocka_unit_test(no_qp_is_reordered_or_left_without_an_ack_for_long),
		cmocka_unit_test(a_meter_counts_each_byte_once_through_losses),
		cmocka_unit_test(a_meter_takes_writes_with_an_immediate_and_steps_over_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
