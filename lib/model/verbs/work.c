// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/verbs/work.h"

#include <infiniband/verbs.h>

#include "datapath/wire/base.h"

const char *rscope_work_kind_name(unsigned int kind)
{
	static const char *const names[RSCOPE_WORK_KINDS] = {
		[RSCOPE_WORK_SEND] = "SEND",   [RSCOPE_WORK_WRITE] = "WRITE",
		[RSCOPE_WORK_READ] = "READ",   [RSCOPE_WORK_ATOMIC] = "atomic",
		[RSCOPE_WORK_OTHER] = "other", [RSCOPE_WORK_RECEIVE] = "receive",
	};

	return kind < RSCOPE_WORK_KINDS ? names[kind] : NULL;
}

#define STATUS(name) [name] = #name

/* The constants, and not ibv_wc_status_str(): they are what a search for the error finds. */
const char *rscope_status_name(unsigned int status)
{
	static const char *const names[] = {
		STATUS(IBV_WC_SUCCESS),
		STATUS(IBV_WC_LOC_LEN_ERR),
		STATUS(IBV_WC_LOC_QP_OP_ERR),
		STATUS(IBV_WC_LOC_EEC_OP_ERR),
		STATUS(IBV_WC_LOC_PROT_ERR),
		STATUS(IBV_WC_WR_FLUSH_ERR),
		STATUS(IBV_WC_MW_BIND_ERR),
		STATUS(IBV_WC_BAD_RESP_ERR),
		STATUS(IBV_WC_LOC_ACCESS_ERR),
		STATUS(IBV_WC_REM_INV_REQ_ERR),
		STATUS(IBV_WC_REM_ACCESS_ERR),
		STATUS(IBV_WC_REM_OP_ERR),
		STATUS(IBV_WC_RETRY_EXC_ERR),
		STATUS(IBV_WC_RNR_RETRY_EXC_ERR),
		STATUS(IBV_WC_LOC_RDD_VIOL_ERR),
		STATUS(IBV_WC_REM_INV_RD_REQ_ERR),
		STATUS(IBV_WC_REM_ABORT_ERR),
		STATUS(IBV_WC_INV_EECN_ERR),
		STATUS(IBV_WC_INV_EEC_STATE_ERR),
		STATUS(IBV_WC_FATAL_ERR),
		STATUS(IBV_WC_RESP_TIMEOUT_ERR),
		STATUS(IBV_WC_GENERAL_ERR),
		STATUS(IBV_WC_TM_ERR),
		STATUS(IBV_WC_TM_RNDV_INCOMPLETE),
	};

	return status < RSCOPE_ARRAY_SIZE(names) ? names[status] : "unknown";
}
