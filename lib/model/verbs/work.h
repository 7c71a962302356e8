/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a program posts to a QP, and what completes. Only a program that is traced tells of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum rscope_work_kind {
	RSCOPE_WORK_UNKNOWN,
	RSCOPE_WORK_SEND,
	RSCOPE_WORK_WRITE,
	RSCOPE_WORK_READ,
	RSCOPE_WORK_ATOMIC,
	RSCOPE_WORK_OTHER, /* binds, invalidations and the like */
	RSCOPE_WORK_RECEIVE,
	RSCOPE_WORK_KINDS,
};

/* "SEND", "WRITE" ...; NULL for RSCOPE_WORK_UNKNOWN. */
const char *rscope_work_kind_name(unsigned int kind);

/* For an enum ibv_wc_status: "IBV_WC_RETRY_EXC_ERR". */
const char *rscope_status_name(unsigned int status);

/* Each of these only grows. */
struct rscope_work_counts {
	uint64_t sends; /* posted, as are the next three */
	uint64_t writes;
	uint64_t reads;
	uint64_t atomics;
	uint64_t sent_bytes; /* of SENDs and WRITEs */
	uint64_t read_bytes;
	uint64_t receives; /* that completed */
	uint64_t received_bytes;
	uint64_t completions; /* from the send queue, with success */
	uint64_t errors;      /* completions with any other status but a flush */
	uint64_t flushes;
	uint64_t latency_samples;
	uint64_t latency_sum_ns;
};

/* The first completion that was neither a success nor a flush. */
struct rscope_failed_work {
	uint64_t ns; /* 0 if there was none */
	uint32_t status;
	uint32_t vendor_error;
	uint32_t bytes; /* that the request carried or asked for, if its kind is known */
	uint8_t kind;
};

/* The latest time that signalled work waited too long with nothing completing. */
struct rscope_stalled_work {
	uint64_t since_ns; /* 0 if there was none */
	uint64_t until_ns; /* the latest time that it was seen to last */
	uint64_t requests; /* that were outstanding */
	uint32_t bytes;	   /* of the oldest of them */
	uint8_t kind;	   /* likewise */
	bool polling;	   /* or waiting for a CQ event, so a completion would have been seen */
	bool lasts;
};

struct rscope_work {
	bool known;
	struct rscope_work_counts counts;
	double operations_per_second; /* over the latest interval; NAN if that was not measured */
	double bytes_per_second;
	uint64_t outstanding;	    /* signalled requests that have not completed */
	uint64_t oldest_ns;	    /* when the oldest of them was posted, at the latest; or 0 */
	uint64_t completed_ns;	    /* when a completion was last noticed, or 0 */
	uint64_t polled_ns;	    /* when a poll of its send CQ was last noticed, or 0 */
	uint32_t largest_completed; /* the most bytes in a request that succeeded */
	uint64_t latency_p50_ns;    /* from post to poll. These are 0 with no samples. */
	uint64_t latency_p99_ns;
	uint64_t latency_max_ns;
	struct rscope_failed_work error;
	struct rscope_stalled_work stall;
};
