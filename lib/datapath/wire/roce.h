/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* InfiniBand transport headers and opcodes (IBA volume 1, chapters 9 and 12; annex A17). */
#pragma once

#include "datapath/wire/base.h"

#define RSCOPE_24_BITS 0xffffffU
#define RSCOPE_ICRC_BYTES 4
#define RSCOPE_MIN_MTU 256
#define RSCOPE_MAX_MTU 4096
#define RSCOPE_SUBNET_QPN 0
#define RSCOPE_CM_QPN 1

/* A QP's timeout attribute is an exponent (IBA 9.7.6.1.3). */
#define RSCOPE_ACK_TIMEOUT_NS(exponent) (4096ULL << (exponent))

#define RSCOPE_LRH_NEXT 0x03
#define RSCOPE_LRH_WORDS 0x07ff

/* The two lower values are raw packets, which have no BTH. */
enum rscope_lrh_next {
	RSCOPE_LRH_BTH = 2,
	RSCOPE_LRH_GRH = 3,
};

/* Native InfiniBand's local route header (chapter 7). */
struct rscope_lrh {
	__u8 lane_version;
	__u8 level_next;
	__be16 dlid;
	__be16 words; /* from here to the end of the ICRC */
	__be16 slid;
} RSCOPE_PACKED;

#define RSCOPE_BTH_FECN 0x80000000U /* these two are in the QP number's word */
#define RSCOPE_BTH_BECN 0x40000000U
#define RSCOPE_BTH_VERSION 0x0f
#define RSCOPE_BTH_PAD_SHIFT 4
#define RSCOPE_BTH_ACK_REQUEST 0x80000000U

struct rscope_bth {
	__u8 opcode;
	__u8 flags;
	__be16 pkey;
	__be32 qpn;
	__be32 psn;
} RSCOPE_PACKED;

struct rscope_reth {
	__be64 address;
	__be32 rkey;
	__be32 length;
} RSCOPE_PACKED;

struct rscope_aeth {
	__u8 syndrome;
	__u8 msn[3];
} RSCOPE_PACKED;

struct rscope_deth {
	__be32 qkey;
	__be32 src_qpn;
} RSCOPE_PACKED;

/* Extension headers that are only stepped over. */
enum {
	RSCOPE_IMMEDIATE_BYTES = 4,
	RSCOPE_IETH_BYTES = 4,
	RSCOPE_XRCETH_BYTES = 4,
	RSCOPE_FETH_BYTES = 4,
	RSCOPE_ATOMIC_ACK_BYTES = 8,
	RSCOPE_ATOMIC_BYTES = 28,
};

/* An opcode is a service in its top three bits and an operation in the rest. */
#define RSCOPE_SERVICE_MASK 0xe0

enum rscope_service {
	RSCOPE_SERVICE_RC = 0x00,
	RSCOPE_SERVICE_UC = 0x20,
	RSCOPE_SERVICE_UD = 0x60,
	RSCOPE_SERVICE_XRC = 0xa0,
};

enum rscope_opcode {
	RSCOPE_SEND_FIRST = 0x00,
	RSCOPE_SEND_MIDDLE = 0x01,
	RSCOPE_SEND_LAST = 0x02,
	RSCOPE_SEND_LAST_IMMEDIATE = 0x03,
	RSCOPE_SEND_ONLY = 0x04,
	RSCOPE_SEND_ONLY_IMMEDIATE = 0x05,
	RSCOPE_WRITE_FIRST = 0x06,
	RSCOPE_WRITE_MIDDLE = 0x07,
	RSCOPE_WRITE_LAST = 0x08,
	RSCOPE_WRITE_LAST_IMMEDIATE = 0x09,
	RSCOPE_WRITE_ONLY = 0x0a,
	RSCOPE_WRITE_ONLY_IMMEDIATE = 0x0b,
	RSCOPE_READ_REQUEST = 0x0c,
	RSCOPE_READ_RESPONSE_FIRST = 0x0d,
	RSCOPE_READ_RESPONSE_MIDDLE = 0x0e,
	RSCOPE_READ_RESPONSE_LAST = 0x0f,
	RSCOPE_READ_RESPONSE_ONLY = 0x10,
	RSCOPE_ACKNOWLEDGE = 0x11,
	RSCOPE_ATOMIC_ACKNOWLEDGE = 0x12,
	RSCOPE_COMPARE_SWAP = 0x13,
	RSCOPE_FETCH_ADD = 0x14,
	RSCOPE_SEND_LAST_INVALIDATE = 0x16,
	RSCOPE_SEND_ONLY_INVALIDATE = 0x17,
	RSCOPE_FLUSH = 0x1c,
	RSCOPE_ATOMIC_WRITE = 0x1d,
	RSCOPE_OPCODES_PER_SERVICE = 0x20,
	RSCOPE_IB_CNP = 0x80,
	RSCOPE_ROCE_CNP = 0x81,
};

/* Below RSCOPE_RNR_NAK a syndrome is an ACK with a credit count. */
enum rscope_syndrome {
	RSCOPE_RNR_NAK = 0x20, /* the low five bits are a timer (IBA 9.7.5.2.8) */
	RSCOPE_NAK_SEQUENCE = 0x60,
	RSCOPE_NAK_INVALID_REQUEST = 0x61,
	RSCOPE_NAK_REMOTE_ACCESS = 0x62,
	RSCOPE_NAK_REMOTE_OPERATION = 0x63,
};

RSCOPE_INLINE bool rscope_is_ack(__u8 syndrome)
{
	return syndrome < RSCOPE_RNR_NAK;
}

RSCOPE_INLINE bool rscope_is_rnr_nak(__u8 syndrome)
{
	return (syndrome & 0xe0) == RSCOPE_RNR_NAK;
}

RSCOPE_INLINE bool rscope_is_fatal_nak(__u8 syndrome)
{
	return syndrome >= RSCOPE_NAK_INVALID_REQUEST && syndrome <= RSCOPE_NAK_REMOTE_OPERATION;
}

/* How far @psn is ahead of @base, the short way round the 24-bit circle. */
RSCOPE_INLINE __s32 rscope_psn_distance(__u32 psn, __u32 base)
{
	return (__s32)((psn - base) << 8) >> 8;
}

/* The UDP source port that Linux gives a flow label. */
RSCOPE_INLINE __u16 rscope_label_port(__u32 label)
{
	return 0xc000 | ((label ^ label >> 14) & 0x3fff);
}

/*
 * The UDP source port that drivers following Linux's rdma_get_udp_sport() give both directions of
 * a connection that has no flow label.
 */
RSCOPE_INLINE __u16 rscope_derived_port(__u32 qpn, __u32 peer_qpn)
{
	__u64 label = (__u64)qpn * peer_qpn;

	label ^= label >> 20;
	label ^= label >> 40;
	return rscope_label_port(label & 0xfffff);
}

/* Soft-RoCE's port is Linux's hash_32() of the sender's own QP number. */
RSCOPE_INLINE __u16 rscope_soft_port(__u32 qpn)
{
	return 0xc000 | qpn * 0x61c88647U >> 18;
}

#define RSCOPE_MAD_CLASS_CM 0x07

enum rscope_cm_attribute {
	RSCOPE_CM_REQ = 0x10,
	RSCOPE_CM_MRA = 0x11,
	RSCOPE_CM_REJ = 0x12,
	RSCOPE_CM_REP = 0x13,
	RSCOPE_CM_RTU = 0x14,
	RSCOPE_CM_DREQ = 0x15,
	RSCOPE_CM_DREP = 0x16,
	RSCOPE_CM_SIDR_REQ = 0x17,
	RSCOPE_CM_SIDR_REP = 0x18,
};

/* A management datagram's header, and the two identifiers that every CM message starts with. */
struct rscope_cm_header {
	__u8 base_version;
	__u8 class;
	__u8 class_version;
	__u8 method;
	__be32 status;
	__be64 transaction;
	__be16 attribute;
	__be16 reserved;
	__be32 modifier;
	__be32 local_id;
	__be32 remote_id;
} RSCOPE_PACKED;

/* A SIDR_REP has its status at the top of the second identifier's place. */
#define RSCOPE_SIDR_STATUS_SHIFT 24
#define RSCOPE_SIDR_REDIRECT 4

/* A SIDR_REQ has this too. */
struct rscope_cm_service {
	__u8 prefix[6];
	__be16 port;
} RSCOPE_PACKED;

/* An RNR retry count that never runs out. */
#define RSCOPE_RNR_FOR_EVER 7

/*
 * The REQ, REP, MRA and REJ (IBA tables 106, 110, 107 and 108), after their identifiers. A QP
 * number is in the high 24 bits of its word. The RNR count is for the peer's QP.
 */
struct rscope_cm_req {
	struct rscope_cm_service service;
	__u8 guid_and_qkey[16];
	__be32 qpn;
	__u8 contexts_and_psn[14];
	__u8 mtu_and_rnr; /* the high four bits, from 1 for 256 bytes; the low three */
} RSCOPE_PACKED;

struct rscope_cm_rep {
	__be32 qkey;
	__be32 qpn;
	__be32 xrc_qpn; /* in the EE context's place; then the other is 0 */
	__u8 psn_and_depths[7];
	__u8 rnr; /* the high three bits */
} RSCOPE_PACKED;

struct rscope_cm_mra {
	__u8 message;
	__u8 timeout; /* the high five bits, as a QP's */
} RSCOPE_PACKED;

struct rscope_cm_rej {
	__u8 message;
	__u8 info_length;
	__be16 reason;
} RSCOPE_PACKED;
