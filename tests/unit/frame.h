/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Builds frames from the inside out. The layouts are written out from the standards, and share
 * nothing with lib/datapath/wire, so that a mistake there cannot cancel itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_ROOM 66000

struct frame {
	uint32_t length;
	uint8_t room[FRAME_ROOM]; /* the frame is at the end of it */
};

enum opcode {
	SEND_FIRST = 0x00,
	SEND_MIDDLE = 0x01,
	SEND_LAST = 0x02,
	SEND_ONLY = 0x04,
	WRITE_FIRST = 0x06,
	WRITE_MIDDLE = 0x07,
	WRITE_LAST = 0x08,
	WRITE_ONLY = 0x0a,
	READ_REQUEST = 0x0c,
	READ_FIRST = 0x0d,
	READ_MIDDLE = 0x0e,
	READ_LAST = 0x0f,
	READ_ONLY = 0x10,
	ACKNOWLEDGE = 0x11,
	UC = 0x20,
	UD = 0x60,
	CNP = 0x81,
	XRC = 0xa0,
};

enum syndrome {
	ACK = 0x1f,
	NAK_RNR = 0x2c,
	NAK_SEQUENCE = 0x60,
	NAK_INVALID_REQUEST = 0x61,
	NAK_REMOTE_ACCESS = 0x62,
	NAK_REMOTE_OPERATION = 0x63,
};

/* The addresses choose between IPv4 and IPv6. */
struct ip {
	const char *src;
	const char *dst;
	uint16_t id;
	uint8_t dscp;
	bool ce;
};

struct roce {
	struct ip ip;
	uint32_t qpn;
	uint32_t psn;
	uint32_t payload_bytes;
	const uint8_t *payload; /* NULL for zeroes */
	uint32_t read_bytes;
	uint32_t msn;
	uint32_t src_qpn; /* of a datagram */
	uint16_t port;
	uint8_t opcode;
	uint8_t syndrome;
	bool ack_request;
};

enum tcp_flag {
	TCP_FIN = 0x01,
	TCP_SYN = 0x02,
	TCP_ACK = 0x10,
};

struct tcp {
	struct ip ip;
	uint16_t src_port;
	uint16_t dst_port;
	uint32_t seq;
	uint32_t ack;
	uint8_t flags;
	const uint8_t *payload;
	uint32_t payload_bytes;
};

static inline uint8_t *frame_bytes(struct frame *frame)
{
	return frame->room + FRAME_ROOM - frame->length;
}

void put_be(uint8_t *to, uint32_t value, int bytes);

/* Writes the address, and returns its size: 4 or 16. */
size_t put_address(uint8_t *to, const char *text);

/* Each of these puts bytes in front of what is there. NULL @bytes are zeroes. */
uint8_t *push(struct frame *frame, const void *bytes, size_t count);
void push_bth(struct frame *frame, const struct roce *roce); /* up to the ICRC */
void push_udp(struct frame *frame, uint16_t src_port, uint16_t dst_port);
uint16_t push_ip(struct frame *frame, const struct ip *ip, uint8_t protocol); /* its EtherType */
void push_ethernet(struct frame *frame, uint16_t type);
void push_vlan(struct frame *frame, uint16_t id, uint16_t type);

/* These start afresh, and give a whole Ethernet frame. */
void build_roce(struct frame *frame, const struct roce *roce);
void build_tcp(struct frame *frame, const struct tcp *tcp);

enum cm_attribute {
	CM_REQ = 0x10,
	CM_MRA = 0x11,
	CM_REJ = 0x12,
	CM_REP = 0x13,
	CM_RTU = 0x14,
	CM_DREQ = 0x15,
	CM_DREP = 0x16,
};

struct cm {
	struct ip ip;
	enum cm_attribute attribute;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qpn;
	uint16_t port;
	uint16_t reason;
	uint8_t mtu_code;  /* 1 for 256 bytes, up to 5 for 4096 */
	uint8_t rnr_tries; /* the retry count plus one; 0 for endless */
	uint8_t wait_exponent;
	bool xrc;
};

void build_cm(struct frame *frame, const struct cm *cm);

/* IGMP or MLD, by the addresses. A @record_type of 0 gives the older message, which has none. */
void build_membership(struct frame *frame, const char *host, const char *group, uint8_t type,
		      uint8_t record_type);

/* A @priority of -1 pauses the whole link. */
void build_pause(struct frame *frame, int priority, uint16_t quanta);
