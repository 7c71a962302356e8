/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An operator's limit, and what pacing has done under it. Bytes are RDMA payload, or TCP's. */
#pragma once

#include "datapath/wire/net.h"

/* In bytes a second: 8 Tbit/s. */
#define RSCOPE_MAX_RATE 1000000000000ULL

struct rscope_pacing {
	__u64 bytes; /* each once, however often it was resent */
	__u64 delayed_packets;
	__u64 throttled_ns; /* during which some packet was being held */
	__u64 excess_bytes; /* let through beyond the rate, so that no QP would time out */
};

struct rscope_limit {
	struct rscope_addr dst;
	__u32 qpn;	    /* at the destination; 0 for all of its traffic */
	__u64 rate;	    /* bytes a second */
	__u64 remaining_ns; /* 0 if it has no end */
	struct rscope_pacing pacing;
	char not_met[256]; /* why not, with the remedy; empty if it is being met */
};
