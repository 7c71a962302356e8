// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/counter_names.h"

#include <stdio.h>
#include <string.h>

#define WORD_BYTES 4

/* Drivers have come to copy mlx5's names, so a name means the same whoever uses it. */
static const char *const hw_names[RSCOPE_PORT_COUNTERS] = {
	[RSCOPE_PORT_TX_BYTES] = "tx_bytes|sent_bytes|ip[46]OutOctets|tx_rdma_[um]cast_bytes|"
				 "tx_bytes_cnt|hw_tx_bytes_cnt",
	[RSCOPE_PORT_RX_BYTES] = "rx_bytes|rcvd_bytes|ip[46]InOctets|rx_rdma_[um]cast_bytes|"
				 "rx_bytes_cnt|hw_rx_bytes_cnt",
	[RSCOPE_PORT_TX_PACKETS] = "tx_pkts|sent_pkts|ip[46]OutPkts|tx_rdma_[um]cast_pkts|"
				   "tx_packets_cnt|hw_tx_packets_cnt|tx_pkt|tx_packets",
	[RSCOPE_PORT_RX_PACKETS] = "rx_pkts|rcvd_pkts|ip[46]InPkts|rx_rdma_[um]cast_pkts|"
				   "rx_packets_cnt|hw_rx_packets_cnt|rx_pkt|rx_packets",
	[RSCOPE_PORT_OUT_OF_SEQUENCE] =
		"out_of_sequence|oos_drop_count|out_of_seq_request|Rcvd Out of order packets|"
		"rq_num_oos|resp_rx_outouf_seq|resp_rx_outof_seq|responder_oos",
	[RSCOPE_PORT_SEQUENCE_NAKS] =
		"packet_seq_err|seq_err_naks_rcvd|rcvd_seq_err|Nak Sequence Error|sq_num_oos|"
		"req_rx_pkt_seq_err|requester_oos_nak",
	[RSCOPE_PORT_RESENDS] =
		"local_ack_timeout_err|to_retransmits|completer_retry_err|*RetransSegs|retrans_pkts|"
		"sq_num_to|tx_rdma_ack_timeout|requester_timeout",
	[RSCOPE_PORT_RETRIES_EXCEEDED] =
		"req_transport_retries_exceeded|max_retry_exceeded|retry_exceeded_err|sq_num_tree|"
		"req_tx_retry_excd_err|requester_retries_exceeded",
	[RSCOPE_PORT_RNR_NAKS] = "rnr_nak_retry_err|rnr_naks_rcvd|rcvd_rnr_err|RNR received|"
				 "sq_num_rnr|req_rx_rnr_retry_err|requester_rnr_nak",
	[RSCOPE_PORT_OUT_OF_BUFFER] = "out_of_buffer|rx_out_of_buffer|send_rnr_err|RNR sent|"
				      "rq_num_rnr|resp_rx_outof_buf|responder_rnr_nak",
	[RSCOPE_PORT_DUPLICATES] =
		"duplicate_request|dup_req|rq_num_dup|resp_rx_dup_request|responder_dup_request",
	[RSCOPE_PORT_ECN_MARKED] = "np_ecn_marked_roce_packets|rx_ecn_marked_pkts|RxECNMrkd|"
				   "rx_rdma_ecn_pkts|received_ecns",
	[RSCOPE_PORT_CNPS_SENT] =
		"np_cnp_sent|tx_cnp_pkts|np_cnp_pkts|cnpSent|tx_rdma_cnp_pkts|tx_cnp_pkt|sent_cnps",
	[RSCOPE_PORT_CNPS_HANDLED] =
		"rp_cnp_handled|rx_cnp_pkts|cnpHandled|rx_rdma_cnp_pkts|rx_cnp_pkt|received_cnps",
	[RSCOPE_PORT_LINK_DOWNS] = "link_downed",
	[RSCOPE_PORT_RX_ERRORS] = "rx_roce_errors|rx_err_pkt",
	[RSCOPE_PORT_TX_DISCARDS] = "tx_roce_discards",
};

/* The traffic counters have 64 bits on most devices, which then pass their ceiling unharmed. */
static const struct pma_counter {
	const char *name;
	enum rscope_port_counter common;
	uint8_t bits;
	uint8_t scale;
	bool link_query;
} pma_counters[] = {
	{ "port_xmit_data", RSCOPE_PORT_TX_BYTES, 32, WORD_BYTES, false },
	{ "port_rcv_data", RSCOPE_PORT_RX_BYTES, 32, WORD_BYTES, false },
	{ "port_xmit_packets", RSCOPE_PORT_TX_PACKETS, 32, 1, false },
	{ "port_rcv_packets", RSCOPE_PORT_RX_PACKETS, 32, 1, false },
	{ "link_downed", RSCOPE_PORT_LINK_DOWNS, 8, 1, true },
	{ "port_rcv_errors", RSCOPE_PORT_RX_ERRORS, 16, 1, true },
	{ "port_xmit_discards", RSCOPE_PORT_TX_DISCARDS, 16, 1, true },
	{ "symbol_error", RSCOPE_NO_COMMON_NAME, 16, 1, true },
	{ "link_error_recovery", RSCOPE_NO_COMMON_NAME, 8, 1, true },
	{ "port_rcv_remote_physical_errors", RSCOPE_NO_COMMON_NAME, 16, 1, true },
	{ "port_rcv_switch_relay_errors", RSCOPE_NO_COMMON_NAME, 16, 1, true },
	{ "port_xmit_constraint_errors", RSCOPE_NO_COMMON_NAME, 8, 1, true },
	{ "port_rcv_constraint_errors", RSCOPE_NO_COMMON_NAME, 8, 1, true },
	{ "local_link_integrity_errors", RSCOPE_NO_COMMON_NAME, 4, 1, true },
	{ "excessive_buffer_overrun_errors", RSCOPE_NO_COMMON_NAME, 4, 1, true },
	{ "VL15_dropped", RSCOPE_NO_COMMON_NAME, 16, 1, true },
	{ "port_xmit_wait", RSCOPE_NO_COMMON_NAME, 32, 1, true },
};

static const char not_counters[] = "lifespan|active_*|watermark_*|db_fifo_register|current_rate";

/* These hand the kernel 64 bits for everything. irdma widens its narrow ones itself. */
static const char wide_drivers[] = "bnxt_re|irdma|efa|rxe|ionic|erdma|hns|mana";

/* Those of mlx5 that are not queue counters. */
static const char wide_counters[] = "np_*|rp_*|rx_icrc_encapsulated";

/* The same names as in the standard set, with "_64" after them and no ceiling. */
static void identify_extended(const char *name, struct rscope_counter_kind *kind)
{
	char extended[64];

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(pma_counters); i++) {
		snprintf(extended, sizeof(extended), "%s_64", pma_counters[i].name);
		if (strcmp(name, extended) != 0)
			continue;
		kind->common = pma_counters[i].common;
		kind->shape.scale = pma_counters[i].scale;
	}
}

static void identify_pma(const char *name, struct rscope_counter_kind *kind)
{
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(pma_counters); i++) {
		const struct pma_counter *known = &pma_counters[i];

		if (strcmp(name, known->name) != 0)
			continue;
		kind->common = known->common;
		kind->shape.ceiling = (1ULL << known->bits) - 1;
		kind->shape.scale = known->scale;
		kind->link_query = known->link_query;
	}
}

bool rscope_identify_counter(const char *driver, enum rscope_counter_folder folder,
			     const char *name, struct rscope_counter_kind *kind)
{
	*kind = (struct rscope_counter_kind){ .common = RSCOPE_NO_COMMON_NAME,
					      .meaning = rscope_counter_meaning(name) };
	if (rscope_name_matches(name, not_counters))
		return false;
	if (folder == RSCOPE_EXTENDED_FOLDER) {
		identify_extended(name, kind);
	} else if (folder == RSCOPE_PMA_FOLDER) {
		identify_pma(name, kind);
	} else {
		kind->shape.wraps = !rscope_name_matches(driver, wide_drivers) &&
				    !rscope_name_matches(name, wide_counters);
		for (int common = 0; common < RSCOPE_PORT_COUNTERS; common++)
			if (rscope_name_matches(name, hw_names[common]))
				kind->common = common;
	}
	return true;
}
