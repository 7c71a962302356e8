/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a prober and a listener say over TCP. Each message has a fixed size, and is big-endian.
 *
 * The listener greets, the prober gives its proof, and the listener describes its host. After that
 * the prober asks and the listener replies, in turn. The prober puts the same requests to its own
 * end.
 */
#pragma once

#include "datapath/wire/net.h"

#define RSCOPE_PROBE_MAGIC 0x72647001 /* "rdp", and the version */
#define RSCOPE_PROBE_NONCE 32

/* A lane is an RC QP at each end, which carries one case at a time. */
#define RSCOPE_LANES 64
#define RSCOPE_LANE_PACKETS 160 /* in one volley */

#define RSCOPE_PROBE_PORTS 32
#define RSCOPE_PROBE_GIDS 12

/* The scratch buffer begins with a counter for each lane, which a packet of this size sets. */
#define RSCOPE_COUNTER_BYTES 8
#define RSCOPE_COUNTERS_BYTES ((size_t)RSCOPE_LANES * RSCOPE_COUNTER_BYTES)
#define RSCOPE_LARGEST_MTU 4096
#define RSCOPE_SCRATCH_BYTES 12288

enum rscope_welcome {
	RSCOPE_WELCOME,
	RSCOPE_WELCOME_WITH_KEY,
	RSCOPE_BUSY,
};

struct rscope_probe_greeting {
	__be32 magic;
	__be32 welcome;
	__u8 nonce[RSCOPE_PROBE_NONCE];
};

struct rscope_probe_proof {
	__be32 magic;
	__u8 mac[32]; /* HMAC-SHA-512-256 of the greeting */
};

struct rscope_described_gid {
	struct rscope_addr address;
	__be16 index;
	__u8 is_v2;
	__u8 unused;
};

struct rscope_described_port {
	char device[64];
	char driver[16];
	__u8 number;
	__u8 fabric;
	__u8 gid_count;
	__u8 unused;
	struct rscope_described_gid gids[RSCOPE_PROBE_GIDS];
};

struct rscope_probe_description {
	char host[64];
	__be64 host_id;
	__be32 port_count; /* those that are active */
	__be32 unused;
	struct rscope_described_port ports[RSCOPE_PROBE_PORTS];
};

enum rscope_probe_request_kind {
	RSCOPE_OPEN_LANES = 1, /* on one port, in place of any that were open */
	RSCOPE_CONNECT_LANES,
	RSCOPE_FIRE_LANES,   /* each sends until a packet is not acknowledged */
	RSCOPE_COUNT_LANES,  /* what has arrived on each since it was connected */
	RSCOPE_LISTEN_IWARP, /* at the address that the prober dialled */
	RSCOPE_ACCEPT_IWARP, /* one connection, in place of any before */
};

struct rscope_lane_order {
	__be32 peer_qpn;
	__be32 psn;
	__be32 flow_label;
	__be16 bytes; /* of each packet */
	__u8 traffic_class;
	__u8 packets;
};

struct rscope_probe_request {
	__be32 kind;
	__be32 port;  /* its place in the description */
	__be32 lanes; /* the first so many */
	__be32 mtu;
	__be64 scratch; /* the other end's */
	__be32 rkey;
	__be16 gid_index;
	__be16 unused;
	struct rscope_addr peer; /* a GID, or a LID */
	struct rscope_lane_order orders[RSCOPE_LANES];
};

struct rscope_lane_result {
	__be32 number; /* its QP's, or its counter */
	__be16 error;
	__u8 sent;
	__u8 acknowledged;
	__be32 least_ns;
	__be32 median_ns;
};

struct rscope_probe_reply {
	__be32 error; /* an errno, which the text words */
	__be32 mtu;
	__be64 scratch;
	__be32 rkey;
	__be16 lid;
	__be16 service_port;
	char text[240];
	struct rscope_lane_result results[RSCOPE_LANES];
};
