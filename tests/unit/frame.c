// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "frame.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#define OPCODES(opcode) (1U << (opcode))

/* Which opcodes have which extension header: IBA volume 1, table 38, and annex A19. */
static const uint32_t with_reth = OPCODES(0x06) | OPCODES(0x0a) | OPCODES(0x0b) | OPCODES(0x0c) |
				  OPCODES(0x1c) | OPCODES(0x1d);
static const uint32_t with_aeth =
	OPCODES(0x0d) | OPCODES(0x0f) | OPCODES(0x10) | OPCODES(0x11) | OPCODES(0x12);
static const uint32_t with_immediate_or_ieth = OPCODES(0x03) | OPCODES(0x05) | OPCODES(0x09) |
					       OPCODES(0x0b) | OPCODES(0x16) | OPCODES(0x17);

void put_be(uint8_t *to, uint32_t value, int bytes)
{
	for (; bytes--; value >>= 8)
		to[bytes] = value;
}

size_t put_address(uint8_t *to, const char *text)
{
	bool ipv6 = strchr(text, ':');
	int parsed = inet_pton(ipv6 ? AF_INET6 : AF_INET, text, to);

	assert(parsed == 1);
	return ipv6 ? 16 : 4;
}

uint8_t *push(struct frame *frame, const void *bytes, size_t count)
{
	assert(frame->length + count <= FRAME_ROOM);
	frame->length += count;
	return bytes ? memcpy(frame_bytes(frame), bytes, count)
		     : memset(frame_bytes(frame), 0, count);
}

static void push_extensions(struct frame *frame, const struct roce *roce)
{
	uint8_t service = roce->opcode & 0xe0, operation = roce->opcode & 0x1f;
	bool response = operation >= 0x0d && operation <= 0x12;

	if (with_immediate_or_ieth & OPCODES(operation))
		push(frame, "\xde\xad\xbe\xef", 4);
	if (operation == 0x12)
		push(frame, NULL, 8); /* AtomicAckETH */
	if (operation == 0x13 || operation == 0x14)
		push(frame, NULL, 28); /* AtomicETH */
	if (with_aeth & OPCODES(operation))
		put_be(push(frame, NULL, 4), (uint32_t)roce->syndrome << 24 | roce->msn, 4);
	if (with_reth & OPCODES(operation))
		put_be(push(frame, NULL, 16) + 12, roce->read_bytes, 4);
	if (operation == 0x1c)
		push(frame, NULL, 4); /* FETH */
	if (service == XRC && !response)
		push(frame, "\x00\x00\x12\x34", 4);
	if (service == UD)
		put_be(push(frame, NULL, 8) + 5, roce->src_qpn, 3);
}

void push_bth(struct frame *frame, const struct roce *roce)
{
	uint8_t service = roce->opcode & 0xe0, pad = -roce->payload_bytes & 3, *bth;

	push(frame, NULL, pad + 4);
	push(frame, roce->payload, roce->payload_bytes);
	if (roce->opcode == CNP)
		push(frame, NULL, 16);
	else if (!service || service == UC || service == UD || service == XRC)
		push_extensions(frame, roce);
	bth = push(frame, NULL, 12);
	bth[0] = roce->opcode;
	bth[1] = 0x40 | pad << 4;
	put_be(bth + 2, 0xffff, 2);
	put_be(bth + 5, roce->qpn, 3);
	bth[8] = roce->ack_request ? 0x80 : 0;
	put_be(bth + 9, roce->psn, 3);
}

void push_udp(struct frame *frame, uint16_t src_port, uint16_t dst_port)
{
	uint8_t *udp = push(frame, NULL, 8);

	put_be(udp, src_port, 2);
	put_be(udp + 2, dst_port, 2);
	put_be(udp + 4, frame->length, 2);
}

uint16_t push_ip(struct frame *frame, const struct ip *ip, uint8_t protocol)
{
	uint8_t class = ip->dscp << 2 | (ip->ce ? 3 : 2), *header;

	if (strchr(ip->src, ':')) {
		header = push(frame, NULL, 40);
		put_be(header, 6U << 28 | class << 20, 4);
		put_be(header + 4, frame->length - 40, 2);
		header[6] = protocol;
		header[7] = 64;
		put_address(header + 8, ip->src);
		put_address(header + 24, ip->dst);
		return 0x86dd;
	}
	header = push(frame, NULL, 20);
	header[0] = 0x45;
	header[1] = class;
	put_be(header + 2, frame->length, 2);
	put_be(header + 4, ip->id, 2);
	header[6] = 0x40;
	header[8] = 64;
	header[9] = protocol;
	put_address(header + 12, ip->src);
	put_address(header + 16, ip->dst);
	return 0x0800;
}

void push_ethernet(struct frame *frame, uint16_t type)
{
	static const uint8_t ethernet[14] = { 2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1 };

	put_be(push(frame, ethernet, sizeof(ethernet)) + 12, type, 2);
}

void push_vlan(struct frame *frame, uint16_t id, uint16_t type)
{
	put_be(push(frame, NULL, 4), (0x6000U | id) << 16 | type, 4);
}

void build_roce(struct frame *frame, const struct roce *roce)
{
	frame->length = 0;
	push_bth(frame, roce);
	push_udp(frame, roce->port, 4791);
	push_ethernet(frame, push_ip(frame, &roce->ip, 17));
}

void build_tcp(struct frame *frame, const struct tcp *tcp)
{
	uint8_t *header;

	frame->length = 0;
	push(frame, tcp->payload, tcp->payload_bytes);
	/* Two no-ops and a timestamp. */
	put_be(push(frame, NULL, 12), 0x0101080a, 4);
	header = push(frame, NULL, 20);
	put_be(header, tcp->src_port, 2);
	put_be(header + 2, tcp->dst_port, 2);
	put_be(header + 4, tcp->seq, 4);
	put_be(header + 8, tcp->ack, 4);
	header[12] = 8 << 4;
	header[13] = tcp->flags;
	push_ethernet(frame, push_ip(frame, &tcp->ip, 6));
}

/* IBA volume 1, 12.6.5 to 12.6.9. */
void build_cm(struct frame *frame, const struct cm *cm)
{
	uint8_t mad[256] = { 1, 7, 2, 3 }, *message = mad + 24;
	uint8_t rnr_retries = (cm->rnr_tries - 1) & 7;

	put_be(mad + 16, cm->attribute, 2);
	put_be(message, cm->local_id, 4);
	put_be(message + 4, cm->remote_id, 4);
	if (cm->attribute == CM_REQ) {
		put_be(message + 12, 0x01060000 | cm->port, 4);
		put_be(message + 32, cm->qpn, 3);
		message[50] = cm->mtu_code << 4 | rnr_retries;
	} else if (cm->attribute == CM_REP) {
		put_be(message + (cm->xrc ? 16 : 12), cm->qpn, 3);
		message[27] = rnr_retries << 5;
	} else if (cm->attribute == CM_MRA) {
		message[9] = cm->wait_exponent << 3;
	} else if (cm->attribute == CM_REJ) {
		put_be(message + 10, cm->reason, 2);
	}
	build_roce(frame, &(struct roce){ .ip = cm->ip,
					  .opcode = UD | SEND_ONLY,
					  .qpn = 1,
					  .src_qpn = 1,
					  .port = 0xd000,
					  .payload = mad,
					  .payload_bytes = sizeof(mad) });
}

void build_membership(struct frame *frame, const char *host, const char *group, uint8_t type,
		      uint8_t record_type)
{
	static const uint8_t router_alert[8] = { 58, 0, 5, 2, 0, 0, 1, 0 };
	struct ip ip = { .src = host, .dst = group };
	bool mld = strchr(host, ':');
	uint8_t address[16], *header;

	frame->length = 0;
	push(frame, address, put_address(address, group));
	if (record_type)
		*push(frame, NULL, 4) = record_type;
	header = push(frame, NULL, mld || record_type ? 8 : 4);
	header[0] = type;
	if (record_type)
		header[7] = 1;
	if (mld)
		push(frame, router_alert, sizeof(router_alert));
	push_ethernet(frame, push_ip(frame, &ip, mld ? 0 : 2));
}

void build_pause(struct frame *frame, int priority, uint16_t quanta)
{
	uint8_t *control;

	frame->length = 0;
	control = push(frame, NULL, 46);
	if (priority < 0) {
		put_be(control, 0x00010000 | quanta, 4);
	} else {
		put_be(control, 0x01010000 | 1 << priority, 4);
		put_be(control + 4 + 2 * priority, quanta, 2);
	}
	push_ethernet(frame, 0x8808);
}
