/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A first look at the frames that nearly all traffic consists of: Ethernet, at most one tag, IP
 * with no options, and UDP or TCP. It reads them where they lie, and leaves all else to parse.h.
 */
#pragma once

#include "datapath/wire/parse.h"

struct rscope_headers {
	const __u8 *ip;
	const __u8 *transport; /* NULL if the frame is not that plain */
	__u32 offset;	       /* of the transport header */
	__u32 room;	       /* from there to the end of the IP packet */
	__u16 tag;
	__u8 protocol;
	bool tagged;
	bool ipv6;
};

/*
 * BPF would read a packed header a byte at a time. In a frame that the kernel holds, IP and what
 * follows can be read by words.
 */
#ifdef __bpf__
#define RSCOPE_IN_PLACE __attribute__((aligned(4)))
#define RSCOPE_HALF_ALIGNED __attribute__((aligned(2)))
#else
#define RSCOPE_IN_PLACE
#define RSCOPE_HALF_ALIGNED
#endif

/* Every RC packet has this much, if only as its ICRC. */
struct rscope_rc_start {
	struct rscope_udp udp;
	struct rscope_bth bth;
	struct rscope_aeth aeth;
} RSCOPE_PACKED;

typedef const struct rscope_ethernet RSCOPE_HALF_ALIGNED rscope_placed_ethernet;
typedef const struct rscope_vlan RSCOPE_HALF_ALIGNED rscope_placed_vlan;
typedef const struct rscope_ipv4 RSCOPE_IN_PLACE rscope_placed_ipv4;
typedef const struct rscope_ipv6 RSCOPE_IN_PLACE rscope_placed_ipv6;
typedef const struct rscope_udp RSCOPE_IN_PLACE rscope_placed_udp;
typedef const struct rscope_tcp RSCOPE_IN_PLACE rscope_placed_tcp;
typedef const struct rscope_rc_start RSCOPE_IN_PLACE rscope_placed_rc;

/* BPF's verifier must see this very comparison before each read. */
#define rscope_lies_within(header, end) ((const __u8 *)((header) + 1) <= (end))

RSCOPE_INLINE void rscope_locate_after_ipv4(struct rscope_headers *headers, const __u8 *end)
{
	rscope_placed_ipv4 *ip = (const void *)headers->ip;

	if (!rscope_lies_within(ip, end) || ip->version_words != (4 << 4 | sizeof(*ip) / 4) ||
	    ip->fragment & rscope_be16(RSCOPE_IPV4_MORE_FRAGMENTS | RSCOPE_IPV4_FRAGMENT_OFFSET) ||
	    rscope_be16(ip->length) < sizeof(*ip))
		return;
	headers->transport = headers->ip + sizeof(*ip);
	headers->offset += sizeof(*ip);
	headers->room = rscope_be16(ip->length) - sizeof(*ip);
	headers->protocol = ip->protocol;
}

RSCOPE_INLINE void rscope_locate_after_ipv6(struct rscope_headers *headers, const __u8 *end)
{
	rscope_placed_ipv6 *ip = (const void *)headers->ip;

	if (!rscope_lies_within(ip, end) || !ip->payload_length)
		return;
	headers->transport = headers->ip + sizeof(*ip);
	headers->offset += sizeof(*ip);
	headers->room = rscope_be16(ip->payload_length);
	headers->protocol = ip->next_header;
	headers->ipv6 = true;
}

RSCOPE_INLINE struct rscope_headers rscope_locate_headers(const __u8 *frame, const __u8 *end)
{
	rscope_placed_ethernet *ethernet = (const void *)frame;
	rscope_placed_vlan *tag = (const void *)(ethernet + 1);
	struct rscope_headers headers = { .ip = (const void *)tag, .offset = sizeof(*ethernet) };
	__be16 type;

	if (!rscope_lies_within(tag, end))
		return headers;
	type = ethernet->type;
	if (type == rscope_be16(RSCOPE_ETH_VLAN)) {
		type = tag->type;
		headers.tagged = true;
		headers.tag = rscope_be16(tag->control);
		headers.ip += sizeof(*tag);
		headers.offset += sizeof(*tag);
	}
	if (type == rscope_be16(RSCOPE_ETH_IPV4))
		rscope_locate_after_ipv4(&headers, end);
	else if (type == rscope_be16(RSCOPE_ETH_IPV6))
		rscope_locate_after_ipv6(&headers, end);
	return headers;
}

RSCOPE_INLINE void rscope_read_hosts(const struct rscope_headers *headers, struct rscope_addr *src,
				     struct rscope_addr *dst)
{
	rscope_placed_ipv4 *ipv4 = (const void *)headers->ip;
	rscope_placed_ipv6 *ipv6 = (const void *)headers->ip;

	if (!headers->ipv6) {
		rscope_addr_set_ipv4(src, ipv4->src);
		rscope_addr_set_ipv4(dst, ipv4->dst);
		return;
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(src->words); i++) {
		src->words[i] = ipv6->src.words[i];
		dst->words[i] = ipv6->dst.words[i];
	}
}

/*
 * For a packet that rscope_start_packet() has begun. It leaves the hosts to the caller. If the
 * packet is not plain RC, begin it again.
 */
RSCOPE_INLINE bool rscope_parse_plain_rc(const struct rscope_headers *headers, const __u8 *end,
					 struct rscope_packet *packet)
{
	rscope_placed_rc *start = (const void *)headers->transport;
	const struct rscope_reth *reth = (const void *)&start->aeth;
	rscope_placed_ipv4 *ipv4 = (const void *)headers->ip;
	rscope_placed_ipv6 *ipv6 = (const void *)headers->ip;
	struct rscope_opcode_traits traits;
	__u32 length;

	if (!rscope_lies_within(start, end) || start->bth.opcode & RSCOPE_SERVICE_MASK)
		return false;
	traits = rscope_opcodes[start->bth.opcode & ~RSCOPE_SERVICE_MASK];
	length = rscope_be16(start->udp.length);
	if (traits.operation == RSCOPE_OP_OTHER || length > headers->room ||
	    length < sizeof(*start) ||
	    !rscope_note_operation(packet, start->bth.flags, traits,
				   length - offsetof(struct rscope_rc_start, aeth)))
		return false;
	if (headers->ipv6)
		rscope_note_ip(packet, rscope_be32(ipv6->version_class_label) >> 20,
			       ipv6->hop_limit, 0);
	else
		rscope_note_ip(packet, ipv4->tos, ipv4->ttl, rscope_be16(ipv4->id));
	if (headers->tagged)
		packet->vlan = headers->tag;
	packet->src_port = rscope_be16(start->udp.src_port);
	packet->kind = traits.flags & RSCOPE_ANSWER ? RSCOPE_ROCE_RESPONSE : RSCOPE_ROCE_REQUEST;
	rscope_note_bth(packet, start->bth.qpn, start->bth.psn);
	if (traits.operation == RSCOPE_OP_ACK)
		packet->roce.syndrome = start->aeth.syndrome;
	if (rscope_has_aeth(traits))
		rscope_note_msn(packet, &start->aeth);
	if (traits.operation != RSCOPE_OP_READ_REQUEST)
		return true;
	if (!rscope_lies_within(reth, end))
		return false;
	packet->roce.read_bytes = rscope_be32(reth->length);
	packet->roce.read_bytes_known = true;
	return true;
}
