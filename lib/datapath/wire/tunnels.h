/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The headers that mirrors, overlays and taps put around a frame, as they are on the wire. */
#pragma once

#include "datapath/wire/base.h"

#define RSCOPE_GRE_CHECKSUM 0x8000
#define RSCOPE_GRE_KEY 0x2000
#define RSCOPE_GRE_SEQUENCE 0x1000
#define RSCOPE_GRE_VERSION 0x0007

struct rscope_gre {
	__be16 flags;
	__be16 type;
} RSCOPE_PACKED;

#define RSCOPE_ERSPAN_SESSION 0x3ff
#define RSCOPE_ERSPAN_3_SUBHEADER 0x0001
#define RSCOPE_ERSPAN_3_SUBHEADER_BYTES 8
#define RSCOPE_ERSPAN_3_EGRESS 0x0008
#define RSCOPE_ERSPAN_3_FRAME_TYPE 0x7c00 /* 0 is Ethernet; otherwise IP follows */

struct rscope_erspan_2 {
	__be16 version_vlan;
	__be16 session;
	__be32 port_index;
} RSCOPE_PACKED;

struct rscope_erspan_3 {
	__be16 version_vlan;
	__be16 session;
	__be32 timestamp;
	__be16 security_group;
	__be16 flags;
} RSCOPE_PACKED;

#define RSCOPE_GPE_HAS_NEXT 0x04

enum rscope_gpe_next {
	RSCOPE_GPE_IPV4 = 1,
	RSCOPE_GPE_IPV6,
	RSCOPE_GPE_ETHERNET,
};

struct rscope_vxlan {
	__u8 flags;
	__u8 reserved[2];
	__u8 next; /* in VXLAN-GPE */
	__be32 network;
} RSCOPE_PACKED;

/* Between GRE and the frame, in a mirror from a Spectrum switch. */
#define RSCOPE_MELLANOX_MIRROR_BYTES 22

/* RFC 8926. */
#define RSCOPE_GENEVE_VERSION 0xc0
#define RSCOPE_GENEVE_OPTION_WORDS 0x3f

struct rscope_geneve {
	__u8 version_words;
	__u8 flags;
	__be16 type;
	__be32 network;
} RSCOPE_PACKED;

/* RFC 3032. */
#define RSCOPE_MPLS_BOTTOM 0x01

struct rscope_mpls {
	__u8 label[2];
	__u8 label_class_bottom;
	__u8 ttl;
} RSCOPE_PACKED;

/* RFC 4385: it starts with four zero bits, where IP has its version. */
#define RSCOPE_PSEUDOWIRE_CONTROL_BYTES 4

#define RSCOPE_TZSP_VERSION 1
#define RSCOPE_TZSP_TRANSMITTED 1 /* 0 is received; the higher types hold no frame */
#define RSCOPE_TZSP_ETHERNET 1

/* Tags follow. All but these two have a length and a value. */
#define RSCOPE_TZSP_TAG_PADDING 0
#define RSCOPE_TZSP_TAG_END 1

struct rscope_tzsp {
	__u8 version;
	__u8 type;
	__be16 encapsulation;
} RSCOPE_PACKED;

#define RSCOPE_VN_TAG_DOWNWARDS 0x80

struct rscope_vn_tag {
	__u8 direction_and_destination[2];
	__be16 source;
	__be16 type;
} RSCOPE_PACKED;

#define RSCOPE_ARISTA_TIMESTAMP 1
#define RSCOPE_ARISTA_64_BITS 1
#define RSCOPE_ARISTA_48_BITS 2

/* The time follows, and then the frame's own EtherType. */
struct rscope_arista {
	__be16 subtype;
	__u8 timescale;
	__u8 format; /* in the high four bits */
} RSCOPE_PACKED;
