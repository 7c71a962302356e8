// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/port_signs.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/*
 * The names are those of Linux 6.1 to 6.18, and for ionic of its firmware. On mlx4, sq is the
 * requester and rq the responder. Drivers copy each other's names, so a name has one meaning.
 */
static const char *const names[RSCOPE_PORT_SIGNS] = {
	[RSCOPE_PORT_RNR_RETRIES_EXCEEDED] =
		"req_rnr_retries_exceeded|sq_num_rree|requester_rnr_nak_retries_exceeded|"
		"retry_rnr_exceeded_err",
	[RSCOPE_PORT_PEER_ACCESS_ERRORS] =
		"req_remote_access_errors|sq_num_rae|remote_access_err|req_rx_rmt_acc_err|"
		"nak_access_error",
	[RSCOPE_PORT_OWN_ACCESS_ERRORS] =
		"resp_remote_access_errors|rq_num_rae|res_[rt]x_invalid_rkey|res_[rt]x_domain_err|"
		"res_[rt]x_no_perm|res_[rt]x_range_err|res_invalid_dup_rkey|res_rem_inv_err|"
		"resp_tx_rmt_acc_err|responder_rem_access_error",
	[RSCOPE_PORT_PEER_INVALID_REQUESTS] =
		"req_remote_invalid_request|sq_num_rire|remote_invalid_req_err|req_rx_rmt_req_err|"
		"nak_inv_req|nak_inv_read",
	[RSCOPE_PORT_OWN_INVALID_REQUESTS] =
		"rq_num_rire|res_opcode_err|res_unsup_opcode|res_unaligned_atomic|res_irrq_oflow|"
		"resp_rx_inval_request|resp_tx_rmt_inval_req_err",
	[RSCOPE_PORT_OWN_LENGTH_ERRORS] =
		"resp_local_length_error|rq_num_lle|res_exceed_max|res_length_mismatch|"
		"res_exceeds_wqe|resp_rx_loc_len_err|responder_local_len_error",
	[RSCOPE_PORT_PEER_OPERATION_ERRORS] =
		"sq_num_roe|remote_op_err|req_rx_oper_err|nak_opp_error",
	[RSCOPE_PORT_LOCAL_SEND_ERRORS] =
		"sq_num_lle|sq_num_lqpoe|sq_num_lpe|sq_num_mwbe|sq_num_bre|local_qp_op_err|"
		"local_protection_err|mem_mgmt_op_err|bad_resp_err|req_tx_loc_*_err|"
		"req_tx_mem_mgmt_err|requestor_local_prot_error",
	[RSCOPE_PORT_LOCAL_RECEIVE_ERRORS] =
		"rq_num_lqpoe|rq_num_lpe|res_mem_err|res_srq_err|res_cmp_err|res_wqe_format_err|"
		"resp_rx_loc_oper_err|resp_tx_rmt_oper_err|resp_tx_loc_*_err|"
		"responder_local_qp_error|responder_malformed_wqe",
	[RSCOPE_PORT_DEVICE_ERRORS] =
		"num_cqovf|res_cq_load_err|res_srq_load_err|res_[rt]x_pci_err|no_completion_cmds",
	[RSCOPE_PORT_ANY_FATAL_ERRORS] = "total_fatal_error|general_hw_error|unrecoverable_err",

	[RSCOPE_PORT_SEND_ERRORS] =
		"req_cqe_error|req_rx_cqe_err|rdma_read_wr_err|rdma_write_wr_err",
	[RSCOPE_PORT_SEND_FLUSHES] = "req_cqe_flush_error|req_rx_cqe_flush",
	[RSCOPE_PORT_RECEIVE_ERRORS] = "resp_cqe_error|resp_rx_cqe_err",
	[RSCOPE_PORT_RECEIVE_FLUSHES] = "resp_cqe_flush_error|resp_rx_cqe_flush",
	[RSCOPE_PORT_FAILED_VERBS] = "alloc_*_err|create_*_err|reg_mr_err|mmap_err",

	[RSCOPE_PORT_ADAPTIVE_RESENDS] = "roce_adp_retrans",
	[RSCOPE_PORT_READ_GAPS] =
		"implied_nak_seq_err|missing_resp|req_rx_impl_nak_seq_err|requester_implicit_nak|"
		"requester_readresp_psn_mismatch",
	[RSCOPE_PORT_UNRESPONSIVE_PEERS] = "unresponsive_remote_events",
	[RSCOPE_PORT_IMPAIRED_PEERS] = "impaired_remote_conn_events",
	[RSCOPE_PORT_BAD_ICRCS] = "rx_icrc_encapsulated",
	[RSCOPE_PORT_RX_DISCARDS] =
		"rx_drops|rx_roce_discards|ip[46]InDiscards|ip[46]InTruncatedPkts|tcpIn*Errors|"
		"rxVlanErrors|rx_rdma_mtu_discard_pkts|req_rx_inval_pkts|rq_num_udsdprd|"
		"rx_disable_drop_cnt|hw_rx_disable_drop_cnt|trp_get_*_err_pkt",
	[RSCOPE_PORT_TX_DROPS] = "tx_roce_errors|ip[46]OutNoRoutes|tx_err_pkt|send_err|"
				 "tx_disable_drop_cnt|hw_disable_drop_cnt",
	[RSCOPE_PORT_PARTITION_DISCARDS] = "port_*_constraint_errors",
	[RSCOPE_PORT_LIMIT_DROPS] = "*_[bp]ps_limit_drop_cnt",
	[RSCOPE_PORT_CREDIT_WAITS] = "port_xmit_wait",

	[RSCOPE_PORT_SYMBOL_ERRORS] = "symbol_error",
	[RSCOPE_PORT_LINK_RECOVERIES] = "link_error_recovery",
	[RSCOPE_PORT_LINK_FAULTS] = "local_link_integrity_errors|excessive_buffer_overrun_errors",
	[RSCOPE_PORT_DAMAGED_UPSTREAM] = "port_rcv_remote_physical_errors",

	[RSCOPE_PORT_HARMLESS] =
		/* InfiniBand's standard set, also where another folder has the same count. */
	"port_xmit_*|port_rcv_*|port_*cast_*|*cast_xmit_packets|*cast_rcv_packets|"
	"link_downed|VL15_dropped|"
	/* mlx5 and mlx4 */
	"rx_*_requests|rx_dct_connect|roce_adp_retrans_to|roce_slow_restart*|"
	"rp_cnp_ignored|[rs]q_num_wrfe|"
	/* bnxt_re */
	"recoverable_errors|resize_cq_cnt|[rt]x_*_req|[rt]x_read_resp|[rt]x_roce_only_*|"
	"rx_roce_good_*|pacing_*|"
	/* irdma */
	"ip[46]*Mcast*|ip[46]*Rqd|tcpInSegs|tcpOutSegs|iw*Rdma*|cnpIgnored|[RT]xUDP|"
	/* efa */
	"submitted_cmds|completed_cmds|cmds_err|keep_alive_rcvd|send_bytes|recv_bytes|"
	"*_wrs|rdma_*_bytes|retrans_bytes|retrans_timeout_events|"
	/* ionic */
	"tx_rdma_retx_*|req_rx_dup_response|resp_tx_pkt_seq_err|resp_tx_rnr_retry_err|"
	"[rt]x_rdma_ccl_cts_*|"
	/* erdma and hns */
	"*tx_reqs_cnt|[rt]x_[ru][cd]_pkt|[rt]x_xrc_pkt|ecn_doorbell|rx_buffer|trp_rx_sof|"
	"cq_cqe|cq_poe|cq_notify|"
	/* mana */
	"num_qps_*|qp_*_events|rate_inc_events|received_cnp_count|dup_rx_requests|"
	/* rxe */
	"ack_deferred|rdma_sends|rdma_recvs",
};

bool rscope_name_matches(const char *name, const char *patterns)
{
	char pattern[64];

	for (size_t length; patterns && *patterns; patterns += length + !!patterns[length]) {
		length = strcspn(patterns, "|");
		snprintf(pattern, sizeof(pattern), "%.*s", (int)length, patterns);
		if (!fnmatch(pattern, name, 0))
			return true;
	}
	return false;
}

enum rscope_port_sign rscope_counter_meaning(const char *name)
{
	/* Downwards, so that the broad patterns of the harmless come last. */
	for (int sign = RSCOPE_PORT_SIGNS - 1; sign > RSCOPE_PORT_UNKNOWN; sign--)
		if (rscope_name_matches(name, names[sign]))
			return sign;
	return RSCOPE_PORT_UNKNOWN;
}

bool rscope_driver_is_known(const char *driver)
{
	return rscope_name_matches(driver,
				   "mlx5|mlx4|bnxt_re|irdma|efa|ionic|erdma|hns|mana|rxe|siw");
}

bool rscope_port_counts(const struct rscope_port *port, int sign)
{
	if (sign < RSCOPE_PORT_COUNTERS)
		return port->counters[sign].state == RSCOPE_COUNTING;
	for (size_t i = 0; i < port->others.count; i++)
		if (port->others.items[i].meaning == sign &&
		    port->others.items[i].reading.state == RSCOPE_COUNTING)
			return true;
	return false;
}
