/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* sFlow version 5, as far as the headers of sampled packets. Every part is whole words. */
#pragma once

#include "datapath/wire/base.h"

#define RSCOPE_SFLOW_VERSION 5

enum rscope_sflow_address {
	RSCOPE_SFLOW_AGENT_IPV4 = 1,
	RSCOPE_SFLOW_AGENT_IPV6,
};

/* The agent's address follows, then its sub-agent, a sequence number, its uptime and a count. */
struct rscope_sflow_start {
	__be32 version;
	__be32 address_type;
};

#define RSCOPE_SFLOW_AFTER_ADDRESS_BYTES 16

/* Starts each sample, and each record in a sample. */
struct rscope_sflow_item {
	__be32 format;
	__be32 bytes; /* that follow */
};

#define RSCOPE_SFLOW_FLOW_SAMPLE 1
#define RSCOPE_SFLOW_EXPANDED_FLOW_SAMPLE 3
#define RSCOPE_SFLOW_RAW_HEADER 1

struct rscope_sflow_sample {
	__be32 sequence;
	__be32 source;
	__be32 rate;
	__be32 pool_and_drops[2];
	__be32 interfaces[2];
	__be32 records;
};

struct rscope_sflow_expanded_sample {
	__be32 sequence;
	__be32 source[2];
	__be32 rate;
	__be32 pool_and_drops[2];
	__be32 interfaces[4];
	__be32 records;
};

enum rscope_sflow_protocol {
	RSCOPE_SFLOW_ETHERNET = 1,
	RSCOPE_SFLOW_IPV4 = 11,
	RSCOPE_SFLOW_IPV6 = 12,
};

struct rscope_sflow_header {
	__be32 protocol;
	__be32 frame_bytes;
	__be32 stripped_bytes;
	__be32 header_bytes; /* that follow */
};
