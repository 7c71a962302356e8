// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each driver's counters, named as in its source, come out under the common names. */
#include <string.h>

#include "ports_tree.h"

#define OTHER RSCOPE_PORT_COUNTERS
#define IGNORED (OTHER + 1)

struct file {
	const char *path; /* from the port's folder */
	int counter;
	uint64_t scale;
};

#define HW(name, counter)                                     \
	{                                                     \
		"hw_counters/" name, RSCOPE_PORT_##counter, 1 \
	}
#define PMA(name, counter, scale)                              \
	{                                                      \
		"counters/" name, RSCOPE_PORT_##counter, scale \
	}
#define PASSED(path)           \
	{                      \
		path, OTHER, 1 \
	}
#define LEFT_OUT(name)                          \
	{                                       \
		"hw_counters/" name, IGNORED, 1 \
	}

static const struct file mlx5[] = {
	PMA("port_xmit_data", TX_BYTES, 4),
	PMA("port_rcv_data", RX_BYTES, 4),
	PMA("port_xmit_packets", TX_PACKETS, 1),
	PMA("port_rcv_packets", RX_PACKETS, 1),
	PMA("link_downed", LINK_DOWNS, 1),
	PMA("port_rcv_errors", RX_ERRORS, 1),
	PMA("port_xmit_discards", TX_DISCARDS, 1),
	HW("out_of_sequence", OUT_OF_SEQUENCE),
	HW("packet_seq_err", SEQUENCE_NAKS),
	HW("local_ack_timeout_err", RESENDS),
	HW("req_transport_retries_exceeded", RETRIES_EXCEEDED),
	HW("rnr_nak_retry_err", RNR_NAKS),
	HW("out_of_buffer", OUT_OF_BUFFER),
	HW("duplicate_request", DUPLICATES),
	HW("np_ecn_marked_roce_packets", ECN_MARKED),
	HW("np_cnp_sent", CNPS_SENT),
	HW("rp_cnp_handled", CNPS_HANDLED),
	PASSED("counters/symbol_error"),
	PASSED("counters/unicast_rcv_packets"),
	PASSED("hw_counters/rp_cnp_ignored"),
	PASSED("hw_counters/req_rnr_retries_exceeded"),
	LEFT_OUT("lifespan"),
};

static const struct file bnxt_re_older[] = {
	HW("tx_bytes", TX_BYTES),
	HW("rx_bytes", RX_BYTES),
	HW("tx_pkts", TX_PACKETS),
	HW("rx_pkts", RX_PACKETS),
	HW("oos_drop_count", OUT_OF_SEQUENCE),
	HW("seq_err_naks_rcvd", SEQUENCE_NAKS),
	HW("to_retransmits", RESENDS),
	HW("max_retry_exceeded", RETRIES_EXCEEDED),
	HW("rnr_naks_rcvd", RNR_NAKS),
	HW("rx_out_of_buffer", OUT_OF_BUFFER),
	HW("dup_req", DUPLICATES),
	HW("rx_ecn_marked_pkts", ECN_MARKED),
	HW("tx_cnp_pkts", CNPS_SENT),
	HW("rx_cnp_pkts", CNPS_HANDLED),
	HW("rx_roce_errors", RX_ERRORS),
	PASSED("hw_counters/rx_roce_good_pkts"),
	LEFT_OUT("active_qps"),
	LEFT_OUT("watermark_qps"),
	LEFT_OUT("db_fifo_register"),
};

static const struct file bnxt_re_newer[] = {
	HW("tx_bytes", TX_BYTES),
	HW("out_of_sequence", OUT_OF_SEQUENCE),
	HW("packet_seq_err", SEQUENCE_NAKS),
	HW("local_ack_timeout_err", RESENDS),
	HW("max_retry_exceeded", RETRIES_EXCEEDED),
	HW("rnr_nak_retry_err", RNR_NAKS),
	HW("out_of_buffer", OUT_OF_BUFFER),
	HW("duplicate_request", DUPLICATES),
	HW("np_ecn_marked_roce_packets", ECN_MARKED),
	HW("np_cnp_pkts", CNPS_SENT),
	HW("rp_cnp_handled", CNPS_HANDLED),
	HW("tx_roce_discards", TX_DISCARDS),
	PMA("port_rcv_data", RX_BYTES, 4),
	/* The driver's own count of the same thing is used, and not both. */
	PASSED("counters/port_xmit_data"),
	PASSED("counters/port_xmit_discards"),
};

static const struct file irdma_older[] = {
	HW("ip4OutOctets", TX_BYTES),
	HW("ip6OutOctets", TX_BYTES),
	HW("ip4InOctets", RX_BYTES),
	HW("ip6InOctets", RX_BYTES),
	HW("ip4OutPkts", TX_PACKETS),
	HW("ip6OutPkts", TX_PACKETS),
	HW("ip4InPkts", RX_PACKETS),
	HW("ip6InPkts", RX_PACKETS),
	HW("tcpRetransSegs", RESENDS),
	HW("RxECNMrkd", ECN_MARKED),
	HW("cnpSent", CNPS_SENT),
	HW("cnpHandled", CNPS_HANDLED),
	PASSED("hw_counters/ip4InMcastOctets"),
	PASSED("hw_counters/cnpIgnored"),
};

static const struct file irdma_newer[] = {
	HW("RetransSegs", RESENDS),
	HW("RNR sent", OUT_OF_BUFFER),
	HW("RNR received", RNR_NAKS),
	HW("Nak Sequence Error", SEQUENCE_NAKS),
	HW("Rcvd Out of order packets", OUT_OF_SEQUENCE),
	PASSED("hw_counters/Nak Sequence Error Implied"),
	PASSED("hw_counters/RTO"),
};

static const struct file efa[] = {
	HW("tx_bytes", TX_BYTES),
	HW("rx_bytes", RX_BYTES),
	HW("tx_pkts", TX_PACKETS),
	HW("rx_pkts", RX_PACKETS),
	HW("retrans_pkts", RESENDS),
	PASSED("hw_counters/rx_drops"),
	PASSED("hw_counters/send_bytes"),
	PASSED("../../hw_counters/keep_alive_rcvd"),
	{ "../../hw_counters/lifespan", IGNORED, 1 },
};

static const struct file rxe[] = {
	HW("sent_pkts", TX_PACKETS),
	HW("rcvd_pkts", RX_PACKETS),
	HW("out_of_seq_request", OUT_OF_SEQUENCE),
	HW("rcvd_seq_err", SEQUENCE_NAKS),
	HW("completer_retry_err", RESENDS),
	HW("retry_exceeded_err", RETRIES_EXCEEDED),
	HW("rcvd_rnr_err", RNR_NAKS),
	HW("send_rnr_err", OUT_OF_BUFFER),
	HW("duplicate_request", DUPLICATES),
	HW("link_downed", LINK_DOWNS),
	PASSED("hw_counters/retry_rnr_exceeded_err"),
};

/* Every file gets a value of its own, and @totals what the common counters should then gain. */
static size_t write_files(const struct file *files, size_t count, uint64_t base, uint64_t gain,
			  uint64_t *totals)
{
	size_t others = 0;

	for (size_t i = 0; i < count; i++) {
		ports_tree_count(base + i, "infiniband/nic/ports/1/%s", files[i].path);
		if (files[i].counter < OTHER)
			totals[files[i].counter] += (gain ?: base + i) * files[i].scale;
		others += files[i].counter == OTHER;
	}
	return others;
}

static void expect_totals(const uint64_t *totals)
{
	const struct rscope_port *port = ports_tree_port("nic");

	for (int counter = 0; counter < RSCOPE_PORT_COUNTERS; counter++) {
		bool known = totals[counter] || counter == RSCOPE_PORT_LINK_DOWNS;

		assert_int_equal(port->counters[counter].total, totals[counter]);
		assert_int_equal(port->counters[counter].state,
				 known ? RSCOPE_COUNTING : RSCOPE_ABSENT);
	}
}

/* A first reading, a rise, and a reset. */
static void check_driver(const char *bus_driver, const char *driver, const struct file *files,
			 size_t count)
{
	uint64_t totals[RSCOPE_PORT_COUNTERS] = { 0 };
	size_t others;

	ports_tree_device("nic", bus_driver, "eth0");
	others = write_files(files, count, 100, 0, totals);
	ports_tree_refresh();
	assert_string_equal(ports_tree_port("nic")->driver, driver);
	assert_int_equal(ports_tree_port("nic")->software, !bus_driver);
	assert_int_equal(ports_tree_port("nic")->others.count, others);
	expect_totals(totals);

	write_files(files, count, 150, 50, totals);
	ports_tree_refresh();
	expect_totals(totals);

	write_files(files, count, 1, 0, totals);
	ports_tree_refresh();
	expect_totals(totals);
	for (size_t i = 0; i < count; i++)
		if (files[i].counter == OTHER)
			assert_int_equal(
				ports_tree_other("nic", strrchr(files[i].path, '/') + 1)->total,
				150 + i + 1 + i);
}

static void test_mlx5(void **state)
{
	check_driver("mlx5_core", "mlx5", mlx5, RSCOPE_ARRAY_SIZE(mlx5));
}

static void test_bnxt_re_with_older_names(void **state)
{
	check_driver("bnxt_en", "bnxt_re", bnxt_re_older, RSCOPE_ARRAY_SIZE(bnxt_re_older));
}

static void test_bnxt_re_with_newer_names(void **state)
{
	check_driver("bnxt_en", "bnxt_re", bnxt_re_newer, RSCOPE_ARRAY_SIZE(bnxt_re_newer));
}

static void test_irdma_with_older_names(void **state)
{
	check_driver("ice", "irdma", irdma_older, RSCOPE_ARRAY_SIZE(irdma_older));
}

static void test_irdma_with_newer_names(void **state)
{
	check_driver("idpf", "irdma", irdma_newer, RSCOPE_ARRAY_SIZE(irdma_newer));
}

static void test_efa(void **state)
{
	check_driver("efa", "efa", efa, RSCOPE_ARRAY_SIZE(efa));
}

static void test_rxe(void **state)
{
	ports_tree_write("eth0", "infiniband/nic/parent");
	check_driver(NULL, "rxe", rxe, RSCOPE_ARRAY_SIZE(rxe));
}

static void test_siw_has_no_counters(void **state)
{
	ports_tree_write("Software iWARP stack", "infiniband/nic/node_desc");
	check_driver(NULL, "siw", NULL, 0);
}

static void test_an_unknown_driver_keeps_its_name(void **state)
{
	check_driver("novel", "novel", efa, RSCOPE_ARRAY_SIZE(efa));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PORTS_TEST(test_mlx5),
		PORTS_TEST(test_bnxt_re_with_older_names),
		PORTS_TEST(test_bnxt_re_with_newer_names),
		PORTS_TEST(test_irdma_with_older_names),
		PORTS_TEST(test_irdma_with_newer_names),
		PORTS_TEST(test_efa),
		PORTS_TEST(test_rxe),
		PORTS_TEST(test_siw_has_no_counters),
		PORTS_TEST(test_an_unknown_driver_keeps_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
