// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counters that wrap, reset, stick or cannot be read. */
#include <math.h>

#include "ports_tree.h"

#define PORT "infiniband/nic/ports/1/"
#define WRAP (1ULL << 32)
#define COUNTER(name) (&ports_tree_port("nic")->counters[RSCOPE_PORT_##name])

static void read_as(uint64_t value, const char *file)
{
	ports_tree_count(value, PORT "%s", file);
	ports_tree_refresh();
}

/* Reading a folder fails as a refused query does, even for root. */
static void make_unreadable(const char *file)
{
	ports_tree_write("", PORT "%s/inside", file);
}

static void test_a_rise_is_timed_and_old_counts_are_no_gain(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(1000, "counters/port_xmit_data");
	assert_int_equal(COUNTER(TX_BYTES)->gained, 0);
	assert_true(isnan(COUNTER(TX_BYTES)->per_second));
	ports_tree_refresh();
	read_as(1250, "counters/port_xmit_data");
	assert_int_equal(COUNTER(TX_BYTES)->total, 5000);
	assert_int_equal(COUNTER(TX_BYTES)->gained, 1000);
	assert_float_equal(COUNTER(TX_BYTES)->per_second, 1000, 0);
}

static void test_a_queue_counter_wraps(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(WRAP - 10, "hw_counters/out_of_sequence");
	read_as(5, "hw_counters/out_of_sequence");
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->total, WRAP + 5);
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->gained, 15);
}

static void test_a_long_step_is_a_wrap_only_at_that_pace(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	ports_tree_count(WRAP - 50000000, PORT "hw_counters/out_of_sequence");
	read_as(WRAP - 150000000, "hw_counters/rx_write_requests");
	read_as(WRAP - 50000000, "hw_counters/rx_write_requests");
	ports_tree_count(7, PORT "hw_counters/out_of_sequence");
	read_as(50000000, "hw_counters/rx_write_requests");
	assert_int_equal(ports_tree_other("nic", "rx_write_requests")->gained, 200000000);
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->gained, 7);
}

/* The kernel adds what QP-bound counters have counted to the port's own 32 bits. */
static void test_a_wrap_is_seen_under_an_offset(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(3 * WRAP - 10, "hw_counters/out_of_sequence");
	read_as(2 * WRAP + 5, "hw_counters/out_of_sequence");
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->gained, 15);
}

static void test_a_wide_counter_never_wraps(void **state)
{
	ports_tree_device("nic", "bnxt_en", "eth0");
	read_as(WRAP - 10, "hw_counters/oos_drop_count");
	read_as(5, "hw_counters/oos_drop_count");
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->gained, 5);
}

static void test_narrow_counters_saturate_until_cleared(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	ports_tree_count(15, PORT "counters/local_link_integrity_errors");
	ports_tree_count(255, PORT "counters/link_downed");
	read_as(255, "counters/port_rcv_errors");
	assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_COUNTING);
	assert_int_equal(COUNTER(LINK_DOWNS)->state, RSCOPE_SATURATED);
	assert_int_equal(ports_tree_other("nic", "local_link_integrity_errors")->state,
			 RSCOPE_SATURATED);
	read_as(65535, "counters/port_rcv_errors");
	ports_tree_refresh();
	assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_SATURATED);
	assert_true(isnan(COUNTER(RX_ERRORS)->per_second));
	read_as(2, "counters/port_rcv_errors");
	assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_COUNTING);
	assert_int_equal(COUNTER(RX_ERRORS)->total, 65537);
}

static void test_a_total_sticks_rather_than_overflow(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(UINT64_MAX - 1, "counters/port_rcv_data");
	read_as(9, "counters/port_rcv_data");
	assert_int_equal(COUNTER(RX_BYTES)->total, UINT64_MAX);
}

static void test_what_is_no_number_is_unreadable(void **state)
{
	static const char *const texts[] = { "N/A (no PMA)", "", "-1", "12 monkeys",
					     "99999999999999999999" };

	ports_tree_device("nic", "mlx5_core", "eth0");
	ports_tree_count(3, PORT "counters/port_rcv_errors");
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(texts); i++) {
		read_as(40 + 10 * i, "counters/port_rcv_packets");
		assert_int_equal(COUNTER(RX_PACKETS)->gained, 10 * i);
		ports_tree_write(texts[i], PORT "counters/port_rcv_packets");
		ports_tree_refresh();
		assert_int_equal(COUNTER(RX_PACKETS)->state, RSCOPE_UNREADABLE);
		assert_int_equal(COUNTER(RX_PACKETS)->total, 40 + 10 * i);
		assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_COUNTING);
	}
}

static void test_a_counter_that_keeps_failing_is_left_alone_for_a_while(void **state)
{
	int waited = 0;

	ports_tree_device("nic", "mlx5_core", "eth0");
	ports_tree_write("N/A (no PMA)", PORT "counters/port_rcv_packets");
	for (int i = 0; i < 20; i++)
		ports_tree_refresh();
	assert_false(rscope_has_total(COUNTER(RX_PACKETS)));
	for (; waited < 60 && COUNTER(RX_PACKETS)->state == RSCOPE_UNREADABLE; waited++)
		read_as(500, "counters/port_rcv_packets");
	assert_in_range(waited, 5, 20);
	assert_int_equal(COUNTER(RX_PACKETS)->total, 500);
	assert_int_equal(COUNTER(RX_PACKETS)->gained, 0);
}

static void test_one_refusal_spares_the_other_link_counters(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	make_unreadable("counters/symbol_error");
	read_as(9, "counters/port_rcv_packets");
	read_as(3, "counters/port_rcv_errors");
	assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_UNREADABLE);
	assert_int_equal(COUNTER(RX_PACKETS)->total, 9);
}

static void test_a_switch_management_port_is_not_asked(void **state)
{
	ports_tree_device("nic", "mlx5_core", NULL);
	ports_tree_write("\x82 ConnectX7 mezz VA MLX:MN=MLNX:SMDL=SW_MNG",
			 "infiniband/nic/device/vpd");
	ports_tree_count(3, PORT "counters/port_rcv_errors");
	read_as(9, "counters/port_rcv_packets");
	assert_int_equal(COUNTER(RX_ERRORS)->state, RSCOPE_UNREADABLE);
	assert_int_equal(COUNTER(RX_PACKETS)->total, 9);
}

static void test_totals_carry_on_when_a_device_returns(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(WRAP - 10, "hw_counters/out_of_sequence");
	ports_tree_remove("infiniband/nic");
	ports_tree_refresh();
	assert_int_equal(ports_tree.snapshot.host.ports.count, 0);
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(3, "hw_counters/out_of_sequence");
	assert_int_equal(COUNTER(OUT_OF_SEQUENCE)->total, WRAP - 7);
	assert_int_equal(ports_tree.snapshot.host.events.count, 2);
	ports_tree_expect_event(0, "device", "The port went away");
	ports_tree_expect_event(1, "device", "The port appeared (mlx5)");
}

static void test_counters_of_the_whole_device_are_shown_once(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	ports_tree_write("4: ACTIVE", "infiniband/nic/ports/2/state");
	ports_tree_count(8, "infiniband/nic/hw_counters/np_cnp_sent");
	ports_tree_count(70, "infiniband/nic/hw_counters/out_of_buffer");
	read_as(5, "hw_counters/out_of_buffer");
	assert_int_equal(COUNTER(CNPS_SENT)->total, 8);
	assert_int_equal(COUNTER(OUT_OF_BUFFER)->total, 5);
	assert_int_equal(ports_tree_port("nic")[1].number, 2);
	assert_int_equal(ports_tree_port("nic")[1].counters[RSCOPE_PORT_CNPS_SENT].state,
			 RSCOPE_ABSENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PORTS_TEST(test_a_rise_is_timed_and_old_counts_are_no_gain),
		PORTS_TEST(test_a_queue_counter_wraps),
		PORTS_TEST(test_a_long_step_is_a_wrap_only_at_that_pace),
		PORTS_TEST(test_a_wrap_is_seen_under_an_offset),
		PORTS_TEST(test_a_wide_counter_never_wraps),
		PORTS_TEST(test_narrow_counters_saturate_until_cleared),
		PORTS_TEST(test_a_total_sticks_rather_than_overflow),
		PORTS_TEST(test_what_is_no_number_is_unreadable),
		PORTS_TEST(test_a_counter_that_keeps_failing_is_left_alone_for_a_while),
		PORTS_TEST(test_one_refusal_spares_the_other_link_counters),
		PORTS_TEST(test_a_switch_management_port_is_not_asked),
		PORTS_TEST(test_totals_carry_on_when_a_device_returns),
		PORTS_TEST(test_counters_of_the_whole_device_are_shown_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
