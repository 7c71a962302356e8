/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The descriptor that a frame is parsed into, once. Tracking reads this and not the headers. */
#pragma once

#include "datapath/wire/net.h"

enum rscope_link {
	RSCOPE_LINK_ETHERNET,
	RSCOPE_LINK_IP,
	RSCOPE_LINK_ETHERTYPE, /* the link header is gone, and the arrival names the type */
	RSCOPE_LINK_INFINIBAND,
};

enum rscope_direction {
	RSCOPE_DIRECTION_UNKNOWN,
	RSCOPE_INGRESS,
	RSCOPE_EGRESS,
};

/*
 * Where and when a frame was seen. It has no padding, which clang would fill from unset registers.
 */
struct rscope_arrival {
	__u64 now;
	__u64 departure_ns; /* on egress, a time that the qdisc is to hold it until; or 0 */
	__u32 interface;
	__u32 wire_bytes;
	__u16 ethertype;
	__u16 vlan; /* a tag that the NIC or the kernel has already taken off */
	__u16 link;
	__u16 direction;
};

/* fq's default horizon. A time beyond it is on some other clock. */
#define RSCOPE_FURTHEST_DEPARTURE_NS (10 * RSCOPE_SECOND)

/* A round trip starts here, so that it leaves out the time for which this host held the packet. */
RSCOPE_INLINE __u64 rscope_sent_ns(const struct rscope_arrival *arrival)
{
	return arrival->departure_ns - arrival->now < RSCOPE_FURTHEST_DEPARTURE_NS
		       ? arrival->departure_ns
		       : arrival->now;
}

enum rscope_packet_kind {
	RSCOPE_NOT_RDMA,
	RSCOPE_ROCE_REQUEST,
	RSCOPE_ROCE_RESPONSE,
	RSCOPE_ROCE_CONGESTION,
	RSCOPE_ROCE_MANAGEMENT,
	RSCOPE_ROCE_MALFORMED,
	RSCOPE_ROCE_CUT, /* the capture ends before the headers that tracking needs */
	RSCOPE_TCP_SEGMENT,
	RSCOPE_IWARP_DATAGRAMS,
	RSCOPE_GROUP_REPORT,
	RSCOPE_PAUSE_FRAME,
	RSCOPE_NEIGHBOUR_REPLY,
	RSCOPE_SFLOW_DATAGRAM,
};

enum rscope_protocol {
	RSCOPE_ROCE_V2,
	RSCOPE_ROCE_V1,
	RSCOPE_IWARP,
	RSCOPE_DATAGRAM_IWARP,
	RSCOPE_INFINIBAND,
	RSCOPE_PROTOCOLS,
};

enum rscope_transport {
	RSCOPE_RC,
	RSCOPE_XRC,
	RSCOPE_UC,
	RSCOPE_UD,
	RSCOPE_VENDOR, /* includes RD, whose opcodes are in use only for Mellanox's DC */
	RSCOPE_TCP,
	RSCOPE_UDP,
	RSCOPE_TRANSPORTS,
};

RSCOPE_INLINE bool rscope_is_reliable(__u8 transport)
{
	return transport <= RSCOPE_XRC;
}

RSCOPE_INLINE bool rscope_is_connected(__u8 transport)
{
	return transport <= RSCOPE_UC;
}

enum rscope_operation {
	RSCOPE_OP_OTHER,
	RSCOPE_OP_SEND,
	RSCOPE_OP_WRITE,
	RSCOPE_OP_READ_REQUEST,
	RSCOPE_OP_READ_RESPONSE,
	RSCOPE_OP_ATOMIC,
	RSCOPE_OP_FLUSH,
	RSCOPE_OP_ACK,
	RSCOPE_OP_CNP,
	RSCOPE_OP_TERMINATE,
	RSCOPE_OPERATIONS,
};

/* Names an entry in any of the engine's tables. */
struct rscope_key {
	struct rscope_addr src;
	struct rscope_addr dst;
	__u32 id;    /* the destination QP, both ports, or a CM identifier */
	__u32 scope; /* what else tells entries apart; 0 for a connected QP */
} __attribute__((aligned(8)));

/* A scope's low 24 bits hold a datagram's source QP. */
#define RSCOPE_SCOPE(transport) ((__u32)(transport) << 24)

RSCOPE_INLINE struct rscope_key rscope_key_reversed(const struct rscope_key *key, __u32 id)
{
	struct rscope_key reversed;

	/* Word by word, or clang keeps a second copy, for which BPF's stack has no room. */
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(key->src.words); i++) {
		reversed.src.words[i] = key->dst.words[i];
		reversed.dst.words[i] = key->src.words[i];
	}
	reversed.id = id;
	reversed.scope = key->scope;
	return reversed;
}

/* The id in the key of a flow that has ports. */
RSCOPE_INLINE __u32 rscope_port_pair(__u16 src_port, __u16 dst_port)
{
	return (__u32)src_port << 16 | dst_port;
}

/* The key of the other direction of a TCP connection. */
RSCOPE_INLINE struct rscope_key rscope_key_tcp_peer(const struct rscope_key *key)
{
	return rscope_key_reversed(key, key->id << 16 | key->id >> 16);
}

struct rscope_roce_fields {
	__u32 psn;
	__u32 read_bytes;
	__u32 msn; /* of a response, plus one; 0 if it has none */
	__u8 operation;
	__u8 syndrome;
	bool first; /* packet of its message */
	bool last;
	bool ack_requested;
	bool immediate;
	bool read_bytes_known;
	bool becn; /* InfiniBand only, where an ACK can stand in for a CNP */
};

struct rscope_cm_fields {
	__u32 local_id;
	__u32 remote_id;
	__u32 qpn; /* 0 if the capture cut it off */
	__u16 attribute;
	__u16 mtu;
	__u16 port;
	__u16 reason;	    /* of a REJ, or a SIDR_REP's status */
	__u8 rnr_tries;	    /* the RNR NAKs that end the peer's QP; 0 if endless, or cut off */
	__u8 wait_exponent; /* of an MRA */
};

enum rscope_mpa_role {
	RSCOPE_MPA_NONE,
	RSCOPE_MPA_REQUEST,
	RSCOPE_MPA_REPLY,
};

struct rscope_tcp_fields {
	__u32 seq;
	__u32 ack;
	__u32 mpa_bytes; /* of the MPA frame, with its private data */
	__u8 flags;
	bool selective_ack;
	__u8 mpa_role;
	__u8 mpa_flags;
	__u8 mpa_revision;
};

struct rscope_report_fields {
	__u16 records; /* 0 in the older messages, which name one group at the payload's start */
	bool leaving;
};

/* A link-level pause is kept as a ninth priority. */
#define RSCOPE_LINK_PAUSE RSCOPE_PRIORITIES
#define RSCOPE_PAUSE_CLASSES (RSCOPE_PRIORITIES + 1)

struct rscope_pause_fields {
	__u16 classes;
	__u16 quanta[RSCOPE_PAUSE_CLASSES];
};

#define RSCOPE_NO_DSCP 64

struct rscope_packet {
	struct rscope_key key;
	struct rscope_arrival arrival;
	__u32 capture_point; /* differs between two sightings of one packet at different places */
	__u32 payload_offset;
	__u32 payload_bytes; /* on the wire, however many were captured */
	__u16 ip_id;
	__u16 src_port;
	__u16 vlan;			 /* the whole tag, with its priority */
	__u8 next_hop[RSCOPE_MAC_BYTES]; /* all zeroes without an Ethernet header */
	__u8 kind;
	__u8 protocol;
	__u8 transport;
	__u8 dscp;
	bool congested;
	bool multicast;
	union {
		struct rscope_roce_fields roce;
		struct rscope_cm_fields cm;
		struct rscope_tcp_fields tcp;
		struct rscope_report_fields report;
		struct rscope_pause_fields pause;
	};
};
