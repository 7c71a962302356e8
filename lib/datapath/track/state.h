/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine's tables: what is kept between packets, and what user space reads. */
#pragma once

#include "datapath/track/iwarp/state.h"
#include "datapath/track/link/state.h"
#include "datapath/track/roce/state.h"
#include "datapath/track/setup/state.h"

enum rscope_table {
	RSCOPE_TABLE_QPS,	   /* struct rscope_qp, by its requests' key */
	RSCOPE_TABLE_OUTLIERS,	   /* struct rscope_outliers, by the same */
	RSCOPE_TABLE_RETURN_PATHS, /* struct rscope_return_path, by the responses' key */
	RSCOPE_TABLE_UNMATCHED,	   /* struct rscope_unmatched, by the same */
	RSCOPE_TABLE_STREAMS,	   /* struct rscope_stream, by one TCP direction's key */
	RSCOPE_TABLE_DATAGRAMS,	   /* struct rscope_datagrams, by addresses and UDP ports */
	RSCOPE_TABLE_HANDSHAKES,   /* struct rscope_handshake, by the request's key */
	RSCOPE_TABLE_GROUP_LINKS,  /* struct rscope_group_link, by group, interface and direction */
	RSCOPE_TABLE_MEMBERSHIPS,  /* struct rscope_membership_state, by host and group */
	RSCOPE_TABLE_PAUSES,	   /* struct rscope_pauses, by the sender's MAC address */
	RSCOPE_TABLE_HOPS, /* struct rscope_next_hop, by two hosts; from ARP, by the second alone */
	RSCOPE_TABLES,
};

#define RSCOPE_MAX_IWARP_PORTS 8

struct rscope_engine_config {
	__u32 psn_buckets;
	__u32 shortcuts; /* a power of two */
	__u32 iwarp_port_count;
	__u16 iwarp_ports[RSCOPE_MAX_IWARP_PORTS];
	bool thorough;
};

/* Room for the value of any table. */
union rscope_entry {
	struct rscope_qp qp;
	struct rscope_outliers outliers;
	struct rscope_return_path return_path;
	struct rscope_unmatched unmatched;
	struct rscope_stream stream;
	struct rscope_datagrams datagrams;
	struct rscope_handshake handshake;
	struct rscope_group_link group_link;
	struct rscope_membership_state membership;
	struct rscope_pauses pauses;
	struct rscope_next_hop hop;
};
