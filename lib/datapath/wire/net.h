/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Link, IP and transport headers, as they are on the wire. */
#pragma once

#include "datapath/wire/base.h"

enum rscope_ethertype {
	RSCOPE_ETH_IPV4 = 0x0800,
	RSCOPE_ETH_ARP = 0x0806,
	RSCOPE_ETH_ERSPAN_3 = 0x22eb,
	RSCOPE_ETH_BRIDGED = 0x6558,
	RSCOPE_ETH_VLAN = 0x8100,
	RSCOPE_ETH_IPV6 = 0x86dd,
	RSCOPE_ETH_MAC_CONTROL = 0x8808,
	RSCOPE_ETH_MPLS = 0x8847,
	RSCOPE_ETH_MPLS_MULTICAST = 0x8848,
	RSCOPE_ETH_QINQ = 0x88a8,
	RSCOPE_ETH_ERSPAN = 0x88be,
	RSCOPE_ETH_ROCE_V1 = 0x8915,
	RSCOPE_ETH_VN_TAG = 0x8926,
	RSCOPE_ETH_MELLANOX_MIRROR = 0x8949,
	RSCOPE_ETH_QINQ_LEGACY = 0x9100,
	RSCOPE_ETH_ARISTA = 0xd28b,
};

enum rscope_ip_protocol {
	RSCOPE_IP_HOP_BY_HOP = 0,
	RSCOPE_IP_IGMP = 2,
	RSCOPE_IP_IPV4 = 4,
	RSCOPE_IP_TCP = 6,
	RSCOPE_IP_UDP = 17,
	RSCOPE_IP_BTH = 0x1b, /* the next header of a GRH */
	RSCOPE_IP_IPV6 = 41,
	RSCOPE_IP_ROUTING = 43,
	RSCOPE_IP_GRE = 47,
	RSCOPE_IP_ICMPV6 = 58,
	RSCOPE_IP_DESTINATION_OPTIONS = 60,
	RSCOPE_IP_MPLS = 137,
	RSCOPE_IP_ETHERNET = 143,
};

enum rscope_udp_port {
	RSCOPE_PORT_VXLAN = 4789,
	RSCOPE_PORT_VXLAN_GPE = 4790,
	RSCOPE_PORT_ROCE = 4791,
	RSCOPE_PORT_GENEVE = 6081,
	RSCOPE_PORT_SFLOW = 6343,
	RSCOPE_PORT_MPLS = 6635,
	RSCOPE_PORT_VXLAN_LINUX = 8472,
	RSCOPE_PORT_TZSP = 37008,
};

/* An IPv6 address or GID. IPv4 addresses are mapped (::ffff:a.b.c.d), as in RoCE's GID table. */
struct rscope_addr {
	__be32 words[4];
};

RSCOPE_INLINE void rscope_addr_set_ipv4(struct rscope_addr *addr, __be32 ipv4)
{
	*addr = (struct rscope_addr){ { 0, 0, rscope_be32(0xffff), ipv4 } };
}

RSCOPE_INLINE bool rscope_addr_is_ipv4(const struct rscope_addr *addr)
{
	return !(addr->words[0] | addr->words[1] | (addr->words[2] ^ rscope_be32(0xffff)));
}

/* An InfiniBand LID is kept behind a prefix of ours, in IPv6's reserved ::/8. */
#define RSCOPE_LID_PREFIX 0x004c4944
#define RSCOPE_FIRST_MULTICAST_LID 0xc000
#define RSCOPE_PERMISSIVE_LID 0xffff

RSCOPE_INLINE void rscope_addr_set_lid(struct rscope_addr *addr, __u16 lid)
{
	*addr = (struct rscope_addr){ { rscope_be32(RSCOPE_LID_PREFIX), 0, 0, rscope_be32(lid) } };
}

RSCOPE_INLINE __u32 rscope_addr_lid(const struct rscope_addr *addr)
{
	return rscope_be32(addr->words[3]);
}

RSCOPE_INLINE bool rscope_addr_is_lid(const struct rscope_addr *addr)
{
	return !((addr->words[0] ^ rscope_be32(RSCOPE_LID_PREFIX)) | addr->words[1] |
		 addr->words[2] | rscope_addr_lid(addr) >> 16);
}

RSCOPE_INLINE bool rscope_addr_equal(const struct rscope_addr *a, const struct rscope_addr *b)
{
	return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) |
		 (a->words[2] ^ b->words[2]) | (a->words[3] ^ b->words[3]));
}

/* :: or 0.0.0.0. */
RSCOPE_INLINE bool rscope_addr_is_unspecified(const struct rscope_addr *addr)
{
	return !addr->words[3] &&
	       (rscope_addr_is_ipv4(addr) || !(addr->words[0] | addr->words[1] | addr->words[2]));
}

RSCOPE_INLINE bool rscope_addr_is_multicast(const struct rscope_addr *addr)
{
	if (rscope_addr_is_ipv4(addr))
		return rscope_be32(addr->words[3]) >> 28 == 0xe;
	if (rscope_addr_is_lid(addr))
		return rscope_addr_lid(addr) >= RSCOPE_FIRST_MULTICAST_LID &&
		       rscope_addr_lid(addr) != RSCOPE_PERMISSIVE_LID;
	return rscope_be32(addr->words[0]) >> 24 == 0xff;
}

RSCOPE_INLINE bool rscope_addr_is_link_local(const struct rscope_addr *addr)
{
	if (rscope_addr_is_ipv4(addr))
		return rscope_be32(addr->words[3]) >> 16 == (169 << 8 | 254);
	return rscope_be32(addr->words[0]) >> 22 == 0xfe80 >> 6;
}

RSCOPE_INLINE __u32 rscope_addr_mix(__u32 hash, const struct rscope_addr *addr)
{
	for (int i = 0; i < 4; i++)
		hash = rscope_mix(hash, addr->words[i]);
	return hash;
}

#define RSCOPE_MAC_BYTES 6

struct rscope_ethernet {
	__u8 dst[RSCOPE_MAC_BYTES];
	__u8 src[RSCOPE_MAC_BYTES];
	__be16 type;
} RSCOPE_PACKED;

#define RSCOPE_ARP_REPLY 2

/* As far as its sender, for IPv4 over Ethernet. */
struct rscope_arp {
	__be16 hardware;
	__be16 protocol;
	__u8 lengths[2];
	__be16 operation;
	__u8 sender_mac[RSCOPE_MAC_BYTES];
	__be32 sender;
} RSCOPE_PACKED;

#define RSCOPE_VLAN_ID_MASK 0xfff
#define RSCOPE_VLAN_PRIORITY_SHIFT 13

struct rscope_vlan {
	__be16 control;
	__be16 type;
} RSCOPE_PACKED;

#define RSCOPE_ECN_CE 3
#define RSCOPE_IPV4_MORE_FRAGMENTS 0x2000
#define RSCOPE_IPV4_FRAGMENT_OFFSET 0x1fff

struct rscope_ipv4 {
	__u8 version_words;
	__u8 tos;
	__be16 length;
	__be16 id;
	__be16 fragment;
	__u8 ttl;
	__u8 protocol;
	__be16 checksum;
	__be32 src;
	__be32 dst;
} RSCOPE_PACKED;

/* RoCEv1's GRH has the same layout. */
struct rscope_ipv6 {
	__be32 version_class_label;
	__be16 payload_length;
	__u8 next_header;
	__u8 hop_limit;
	struct rscope_addr src;
	struct rscope_addr dst;
} RSCOPE_PACKED;

struct rscope_ipv6_options {
	__u8 next_header;
	__u8 further_eights;
} RSCOPE_PACKED;

struct rscope_udp {
	__be16 src_port;
	__be16 dst_port;
	__be16 length;
	__be16 checksum;
} RSCOPE_PACKED;

#define RSCOPE_TCP_SYN 0x02
#define RSCOPE_TCP_ACK 0x10
#define RSCOPE_TCP_CONTROL 0x07 /* FIN, SYN or RST */
#define RSCOPE_TCP_OPTION_SACK 5
#define RSCOPE_TCP_TIMESTAMP_BYTES 12

struct rscope_tcp {
	__be16 src_port;
	__be16 dst_port;
	__be32 seq;
	__be32 ack;
	__u8 words; /* in the high four bits */
	__u8 flags;
	__be16 window;
	__be16 checksum;
	__be16 urgent;
} RSCOPE_PACKED;

/* An option behind the two no-ops that align it. */
struct rscope_tcp_option {
	__u8 padding[2];
	__u8 kind;
	__u8 length;
} RSCOPE_PACKED;

#define RSCOPE_MAC_PAUSE 0x0001
#define RSCOPE_MAC_PFC 0x0101
#define RSCOPE_PRIORITIES 8

/* IEEE 802.3 annexes 31B and 31D. A link-level pause has its quanta where PFC has the mask. */
struct rscope_mac_control {
	__be16 opcode;
	__be16 priorities;
	__be16 quanta[RSCOPE_PRIORITIES];
} RSCOPE_PACKED;

/* IGMP (RFC 2236, 3376) and MLD (RFC 2710, 3810) messages that change membership. */
enum rscope_membership_message {
	RSCOPE_IGMP_V1_REPORT = 0x12,
	RSCOPE_IGMP_V2_REPORT = 0x16,
	RSCOPE_IGMP_LEAVE = 0x17,
	RSCOPE_IGMP_V3_REPORT = 0x22,
	RSCOPE_MLD_V1_REPORT = 131,
	RSCOPE_MLD_DONE = 132,
	RSCOPE_MLD_V2_REPORT = 143,
};

struct rscope_membership {
	__u8 type;
	__u8 code;
	__be16 checksum;
	__be16 reserved; /* IGMPv1 and v2 have the group here */
	__be16 records;
} RSCOPE_PACKED;

enum rscope_group_record_type {
	RSCOPE_RECORD_IS_INCLUDE = 1,
	RSCOPE_RECORD_TO_INCLUDE = 3,
	RSCOPE_RECORD_BLOCK = 6,
};

/* The group's address follows, then the sources. */
struct rscope_group_record {
	__u8 type;
	__u8 auxiliary_words;
	__be16 sources;
} RSCOPE_PACKED;
