/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A first look at the frames that nearly all traffic consists of: Ethernet, at most one tag, IP
 * with no options, and UDP or TCP, perhaps inside a mirror's GRE. It reads them where they lie, and
 * leaves all else to parse.h.
 */
#pragma once

#include "datapath/wire/parse.h"

struct rscope_headers {
	const __u8 *ip;
	const __u8 *transport; /* NULL if the frame is not that plain */
	__u32 offset;	       /* of the transport header */
	__u32 room;	       /* from there to the end of the IP packet */
	__u32 mirror;	       /* its rscope_tunnel_name() */
	__u16 tag;
	__u8 mirror_hops;
	__u8 protocol;
	bool tagged;
	bool ipv6;
	bool mirrored;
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

RSCOPE_INLINE bool rscope_is_plain_ipv4(rscope_placed_ipv4 *ip)
{
	return ip->version_words == (4 << 4 | sizeof(*ip) / 4) &&
	       !(ip->fragment &
		 rscope_be16(RSCOPE_IPV4_MORE_FRAGMENTS | RSCOPE_IPV4_FRAGMENT_OFFSET)) &&
	       rscope_be16(ip->length) >= sizeof(*ip);
}

RSCOPE_INLINE void rscope_step_over_ipv4(struct rscope_headers *headers)
{
	rscope_placed_ipv4 *ip = (const void *)headers->ip;

	headers->transport = headers->ip + sizeof(*ip);
	headers->offset += sizeof(*ip);
	headers->room = rscope_be16(ip->length) - sizeof(*ip);
	headers->protocol = ip->protocol;
}

RSCOPE_INLINE void rscope_locate_after_ipv4(struct rscope_headers *headers, const __u8 *end)
{
	rscope_placed_ipv4 *ip = (const void *)headers->ip;

	if (rscope_lies_within(ip, end) && rscope_is_plain_ipv4(ip))
		rscope_step_over_ipv4(headers);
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

/* @ethernet is at headers->offset. */
RSCOPE_INLINE void rscope_locate_after_ethernet(struct rscope_headers *headers,
						rscope_placed_ethernet *ethernet, const __u8 *end)
{
	rscope_placed_vlan *tag = (const void *)(ethernet + 1);
	__be16 type;

	headers->ip = (const void *)tag;
	headers->offset += sizeof(*ethernet);
	if (!rscope_lies_within(tag, end))
		return;
	type = ethernet->type;
	if (type == rscope_be16(RSCOPE_ETH_VLAN)) {
		type = tag->type;
		headers->tagged = true;
		headers->tag = rscope_be16(tag->control);
		headers->ip += sizeof(*tag);
		headers->offset += sizeof(*tag);
	}
	if (type == rscope_be16(RSCOPE_ETH_IPV4))
		rscope_locate_after_ipv4(headers, end);
	else if (type == rscope_be16(RSCOPE_ETH_IPV6))
		rscope_locate_after_ipv6(headers, end);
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

/* The longest of the headers that rscope_mirror_bytes() reads. Every mirrored frame is longer. */
struct rscope_mirror_start {
	struct rscope_gre gre;
	__be32 sequence;
	struct rscope_erspan_3 erspan;
} RSCOPE_PACKED;

typedef const struct rscope_mirror_start RSCOPE_IN_PLACE rscope_placed_mirror;

/* From the GRE header to the mirrored Ethernet frame. 0 leaves it to rscope_parse_gre(). */
RSCOPE_INLINE __u32 rscope_mirror_bytes(rscope_placed_mirror *start, __u32 *session)
{
	__u16 flags = rscope_be16(start->erspan.flags);
	__be16 type = start->gre.type;

	*session = 0;
	if (!start->gre.flags) {
		if (type == rscope_be16(RSCOPE_ETH_ERSPAN) ||
		    type == rscope_be16(RSCOPE_ETH_BRIDGED))
			return sizeof(start->gre);
		return type == rscope_be16(RSCOPE_ETH_MELLANOX_MIRROR)
			       ? sizeof(start->gre) + RSCOPE_MELLANOX_MIRROR_BYTES
			       : 0;
	}
	if (start->gre.flags != rscope_be16(RSCOPE_GRE_SEQUENCE))
		return 0;
	if (type == rscope_be16(RSCOPE_ETH_ERSPAN)) {
		/* Types II and III have their session in the same place. */
		*session = rscope_be16(start->erspan.session) & RSCOPE_ERSPAN_SESSION;
		return offsetof(struct rscope_mirror_start, erspan) +
		       sizeof(struct rscope_erspan_2);
	}
	if (type != rscope_be16(RSCOPE_ETH_ERSPAN_3) || flags & RSCOPE_ERSPAN_3_FRAME_TYPE)
		return 0;
	*session = rscope_erspan_3_session(start->erspan.session, flags);
	return sizeof(*start) +
	       (flags & RSCOPE_ERSPAN_3_SUBHEADER) * RSCOPE_ERSPAN_3_SUBHEADER_BYTES;
}

/*
 * The same number, of which BPF's verifier then knows only that it is a byte. So it checks what
 * follows once, and not once for each value.
 */
RSCOPE_INLINE __u64 rscope_blurred(__u64 byte, __u8 unknown)
{
	byte ^= unknown;
	rscope_opaque(byte);
	byte ^= unknown;
	/* Linux 6.1 forgets the bounds of an XOR, so the mask must come last. */
	rscope_opaque(byte);
	return byte & 0xff;
}

RSCOPE_INLINE void rscope_locate_in_mirror(struct rscope_headers *headers, const __u8 *frame,
					   const __u8 *end)
{
	rscope_placed_mirror *start = (const void *)headers->transport;
	rscope_placed_ipv4 *ipv4 = (const void *)headers->ip;
	rscope_placed_ipv6 *ipv6 = (const void *)headers->ip;
	struct rscope_addr sender, collector;
	__u32 session, bytes;
	__u64 offset;

	if (!rscope_lies_within(start, end))
		return;
	bytes = rscope_mirror_bytes(start, &session);
	if (!bytes)
		return;
	rscope_read_hosts(headers, &sender, &collector);
	headers->mirror = rscope_tunnel_name(&sender, session);
	headers->mirror_hops = headers->ipv6 ? ipv6->hop_limit : ipv4->ttl;
	headers->mirrored = true;
	offset = rscope_blurred(headers->offset + bytes, headers->mirror_hops);
	headers->offset = offset;
	headers->transport = NULL;
	headers->protocol = 0;
	headers->ipv6 = false;
	rscope_locate_after_ethernet(headers, (const void *)(frame + offset), end);
}

RSCOPE_INLINE struct rscope_headers rscope_locate_outer_headers(const __u8 *frame, const __u8 *end)
{
	struct rscope_headers headers = { 0 };

	rscope_locate_after_ethernet(&headers, (const void *)frame, end);
	return headers;
}

/* Those of the mirrored frame, if there is one. */
RSCOPE_INLINE struct rscope_headers rscope_locate_headers(const __u8 *frame, const __u8 *end)
{
	struct rscope_headers headers = rscope_locate_outer_headers(frame, end);

	if (rscope_unlikely(headers.protocol == RSCOPE_IP_GRE))
		rscope_locate_in_mirror(&headers, frame, end);
	return headers;
}

/* The commonest frame of all: RoCEv2 over IPv4, with no tag. Fills in @headers only for that. */
RSCOPE_INLINE bool rscope_locate_bare_roce(const __u8 *frame, const __u8 *end,
					   struct rscope_headers *headers)
{
	rscope_placed_ethernet *ethernet = (const void *)frame;
	rscope_placed_ipv4 *ip = (const void *)(ethernet + 1);
	rscope_placed_rc *start = (const void *)(ip + 1);

	if (!rscope_lies_within(start, end) ||
	    start->udp.dst_port != rscope_be16(RSCOPE_PORT_ROCE) ||
	    ethernet->type != rscope_be16(RSCOPE_ETH_IPV4) || ip->protocol != RSCOPE_IP_UDP ||
	    !rscope_is_plain_ipv4(ip))
		return false;
	*headers = (struct rscope_headers){ .ip = (const void *)ip, .offset = sizeof(*ethernet) };
	rscope_step_over_ipv4(headers);
	return true;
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
	if (headers->mirrored)
		packet->capture_point = rscope_mix(
			rscope_mix(packet->capture_point, headers->mirror_hops), headers->mirror);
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
