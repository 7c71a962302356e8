/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the link header to the transport, through mirror and overlay encapsulations. */
#pragma once

#include "datapath/wire/parse_infiniband.h"
#include "datapath/wire/parse_tunnels.h"
#include "datapath/wire/reliable.h"

#define RSCOPE_MAX_VLAN_TAGS 3

/* Steps over an Ethernet header, if one is next, and any tags. The innermost VLAN is kept. */
RSCOPE_INLINE bool rscope_parse_link(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	if (cursor->next == RSCOPE_ETH_BRIDGED) {
		const struct rscope_ethernet *ethernet = rscope_pull(cursor, sizeof(*ethernet));

		if (!ethernet)
			return false;
		rscope_expect(cursor, RSCOPE_ETHERTYPE, rscope_be16(ethernet->type));
		__builtin_memcpy(packet->next_hop, ethernet->dst, sizeof(ethernet->dst));
		/* A pause frame has no other name for its sender, and a tap may have stamped it. */
		if (cursor->next == RSCOPE_ETH_MAC_CONTROL || cursor->next == RSCOPE_ETH_ARISTA) {
			packet->key = (struct rscope_key){ 0 };
			__builtin_memcpy(&packet->key.src, ethernet->src, sizeof(ethernet->src));
		}
	}
	for (int i = 0; i < RSCOPE_MAX_VLAN_TAGS; i++) {
		const struct rscope_vlan *tag;

		if (cursor->next != RSCOPE_ETH_VLAN && cursor->next != RSCOPE_ETH_QINQ &&
		    cursor->next != RSCOPE_ETH_QINQ_LEGACY)
			break;
		tag = rscope_pull(cursor, sizeof(*tag));
		if (!tag)
			return false;
		packet->vlan = rscope_be16(tag->control);
		rscope_expect(cursor, RSCOPE_ETHERTYPE, rscope_be16(tag->type));
	}
	return true;
}

RSCOPE_INLINE void rscope_note_ip(struct rscope_packet *packet, __u8 class, __u8 hops, __u16 id)
{
	packet->dscp = class >> 2;
	/* Switches mark an overlay's outer header, and its far end copies that inwards. */
	packet->congested |= (class & RSCOPE_ECN_CE) == RSCOPE_ECN_CE;
	packet->ip_id = id;
	/* A routed packet can cross one mirrored trunk twice. */
	packet->capture_point = rscope_mix(packet->capture_point, hops);
}

/*
 * The IP length is trusted over the frame's, which a mirror may have cut with no sign of it. Only
 * segmentation offload leaves it 0.
 */
RSCOPE_INLINE bool rscope_parse_ipv4(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_ipv4 *ip = rscope_peek(cursor, 0, sizeof(*ip));
	__u32 header_bytes;

	if (!ip || ip->version_words >> 4 != 4)
		return false;
	header_bytes = (ip->version_words & 0xf) * 4;
	if (header_bytes < sizeof(*ip) || rscope_be16(ip->fragment) & RSCOPE_IPV4_FRAGMENT_OFFSET)
		return false;
	rscope_addr_set_ipv4(&packet->key.src, ip->src);
	rscope_addr_set_ipv4(&packet->key.dst, ip->dst);
	rscope_note_ip(packet, ip->tos, ip->ttl, rscope_be16(ip->id));
	if (ip->length)
		cursor->end = cursor->offset + rscope_be16(ip->length);
	cursor->fragment = rscope_be16(ip->fragment) & RSCOPE_IPV4_MORE_FRAGMENTS;
	rscope_expect(cursor, RSCOPE_IP_PROTOCOL, ip->protocol);
	cursor->offset += header_bytes;
	return true;
}

RSCOPE_INLINE bool rscope_parse_ipv6(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_ipv6 *ip = rscope_pull(cursor, sizeof(*ip));

	if (!ip)
		return false;
	packet->key.src = ip->src;
	packet->key.dst = ip->dst;
	rscope_note_ip(packet, rscope_be32(ip->version_class_label) >> 20, ip->hop_limit, 0);
	if (ip->payload_length)
		cursor->end = cursor->offset + rscope_be16(ip->payload_length);
	cursor->fragment = false;
	rscope_expect(cursor, RSCOPE_IP_PROTOCOL, ip->next_header);
	for (int i = 0; i < 2; i++) {
		const struct rscope_ipv6_options *options;

		if (cursor->next != RSCOPE_IP_HOP_BY_HOP && cursor->next != RSCOPE_IP_ROUTING &&
		    cursor->next != RSCOPE_IP_DESTINATION_OPTIONS)
			break;
		options = rscope_peek(cursor, 0, sizeof(*options));
		if (!options)
			return false;
		cursor->next = options->next_header;
		cursor->offset += (options->further_eights + 1) * 8;
	}
	return true;
}

/* Datagram-iWARP has no port of its own. */
RSCOPE_INLINE int rscope_parse_other_udp(const struct rscope_cursor *cursor,
					 const struct rscope_udp *udp, struct rscope_packet *packet)
{
	const struct rscope_dgram_header *header = rscope_peek(cursor, 0, sizeof(header->magic));
	__u32 length = rscope_be16(udp->length);

	if (!header || !rscope_is_dgram_magic(header->magic) ||
	    length < sizeof(*udp) + sizeof(header->magic))
		return RSCOPE_NOT_RDMA;
	packet->protocol = RSCOPE_DATAGRAM_IWARP;
	packet->transport = RSCOPE_UDP;
	packet->key.id = rscope_port_pair(packet->src_port, rscope_be16(udp->dst_port));
	packet->key.scope = RSCOPE_SCOPE(RSCOPE_UDP);
	packet->payload_offset = cursor->offset;
	packet->payload_bytes = length - sizeof(*udp);
	return RSCOPE_IWARP_DATAGRAMS;
}

/* The ports, beside RoCE's own, that rscope_parse_udp() looks into. */
RSCOPE_INLINE bool rscope_port_wraps_frames(__u16 port)
{
	return port == RSCOPE_PORT_VXLAN || port == RSCOPE_PORT_VXLAN_LINUX ||
	       port == RSCOPE_PORT_VXLAN_GPE || port == RSCOPE_PORT_GENEVE ||
	       port == RSCOPE_PORT_MPLS || port == RSCOPE_PORT_TZSP || port == RSCOPE_PORT_SFLOW;
}

RSCOPE_INLINE int rscope_parse_udp(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	__u32 start = cursor->offset, room = rscope_remaining(cursor);
	const struct rscope_udp *udp = rscope_pull(cursor, sizeof(*udp));
	int kind;

	if (!udp)
		return RSCOPE_NOT_RDMA;
	packet->src_port = rscope_be16(udp->src_port);
	rscope_expect(cursor, RSCOPE_UDP_PORT, rscope_be16(udp->dst_port));
	switch (cursor->next) {
	case RSCOPE_PORT_ROCE:
		if (rscope_be16(udp->length) > room && !cursor->fragment)
			return RSCOPE_ROCE_MALFORMED;
		cursor->end = start + rscope_be16(udp->length);
		packet->protocol = RSCOPE_ROCE_V2;
		return rscope_parse_bth(cursor, packet);
	case RSCOPE_PORT_VXLAN:
	case RSCOPE_PORT_VXLAN_LINUX:
		cursor->offset += sizeof(struct rscope_vxlan);
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_BRIDGED, 0);
	case RSCOPE_PORT_VXLAN_GPE:
		return rscope_parse_vxlan_gpe(cursor, packet);
	case RSCOPE_PORT_GENEVE:
		return rscope_parse_geneve(cursor, packet);
	case RSCOPE_PORT_MPLS:
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_MPLS, 0);
	case RSCOPE_PORT_TZSP:
		/* This port is an ephemeral one too. */
		kind = rscope_parse_other_udp(cursor, udp, packet);
		return kind == RSCOPE_NOT_RDMA ? rscope_parse_tzsp(cursor, packet) : kind;
	case RSCOPE_PORT_SFLOW:
		packet->payload_offset = cursor->offset;
		packet->payload_bytes = rscope_remaining(cursor);
		return RSCOPE_SFLOW_DATAGRAM;
	default:
		return rscope_parse_other_udp(cursor, udp, packet);
	}
}

RSCOPE_INLINE void rscope_parse_mpa(const struct rscope_cursor *cursor,
				    struct rscope_tcp_fields *tcp)
{
	const struct rscope_mpa_frame *mpa = rscope_peek(cursor, 0, sizeof(*mpa));

	if (!mpa || rscope_remaining(cursor) < sizeof(*mpa) ||
	    mpa->key[0] != rscope_be32(RSCOPE_MPA_KEY_0) ||
	    mpa->key[1] != rscope_be32(RSCOPE_MPA_KEY_1) ||
	    mpa->key[3] != rscope_be32(RSCOPE_MPA_KEY_3))
		return;
	if (mpa->key[2] == rscope_be32(RSCOPE_MPA_KEY_2_REQUEST))
		tcp->mpa_role = RSCOPE_MPA_REQUEST;
	else if (mpa->key[2] == rscope_be32(RSCOPE_MPA_KEY_2_REPLY))
		tcp->mpa_role = RSCOPE_MPA_REPLY;
	tcp->mpa_flags = mpa->flags;
	tcp->mpa_revision = mpa->revision;
	tcp->mpa_bytes = sizeof(*mpa) + rscope_be16(mpa->private_bytes);
}

RSCOPE_INLINE bool rscope_has_sack_at(const struct rscope_cursor *cursor, __u32 skip, __u32 limit)
{
	const struct rscope_tcp_option *option = rscope_peek(cursor, skip, sizeof(*option));

	return option && skip < limit && option->kind == RSCOPE_TCP_OPTION_SACK;
}

RSCOPE_INLINE int rscope_parse_tcp(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_tcp *tcp = rscope_peek(cursor, 0, sizeof(*tcp));
	__u32 header_bytes;

	if (!tcp)
		return RSCOPE_NOT_RDMA;
	header_bytes = (tcp->words >> 4) * 4;
	if (header_bytes < sizeof(*tcp) || header_bytes > rscope_remaining(cursor))
		return RSCOPE_NOT_RDMA;
	packet->protocol = RSCOPE_IWARP;
	packet->transport = RSCOPE_TCP;
	packet->src_port = rscope_be16(tcp->src_port);
	packet->key.id = rscope_port_pair(packet->src_port, rscope_be16(tcp->dst_port));
	packet->key.scope = RSCOPE_SCOPE(RSCOPE_TCP);
	packet->tcp.seq = rscope_be32(tcp->seq);
	packet->tcp.ack = rscope_be32(tcp->ack);
	packet->tcp.flags = tcp->flags;
	/* Stacks put it first, or after the timestamp. It is only a hint beside repeated ACKs. */
	packet->tcp.selective_ack =
		rscope_has_sack_at(cursor, sizeof(*tcp), header_bytes) ||
		rscope_has_sack_at(cursor, sizeof(*tcp) + RSCOPE_TCP_TIMESTAMP_BYTES, header_bytes);
	cursor->offset += header_bytes;
	packet->payload_offset = cursor->offset;
	packet->payload_bytes = rscope_remaining(cursor);
	rscope_parse_mpa(cursor, &packet->tcp);
	return RSCOPE_TCP_SEGMENT;
}

/* IGMP's and MLD's message types do not overlap, so one parser serves both. */
RSCOPE_INLINE int rscope_parse_membership(struct rscope_cursor *cursor,
					  struct rscope_packet *packet)
{
	const struct rscope_membership *message = rscope_peek(cursor, 0, sizeof(*message));
	bool mld = cursor->next == RSCOPE_IP_ICMPV6;

	if (!message || mld != (message->type >= RSCOPE_MLD_V1_REPORT))
		return RSCOPE_NOT_RDMA;
	switch (message->type) {
	case RSCOPE_IGMP_V3_REPORT:
	case RSCOPE_MLD_V2_REPORT:
		packet->report.records = rscope_be16(message->records);
		if (!packet->report.records)
			return RSCOPE_NOT_RDMA;
		cursor->offset += sizeof(*message);
		break;
	case RSCOPE_IGMP_LEAVE:
	case RSCOPE_MLD_DONE:
	case RSCOPE_IGMP_V1_REPORT:
	case RSCOPE_IGMP_V2_REPORT:
	case RSCOPE_MLD_V1_REPORT:
		packet->report.leaving =
			message->type == RSCOPE_IGMP_LEAVE || message->type == RSCOPE_MLD_DONE;
		cursor->offset +=
			mld ? sizeof(*message) : offsetof(struct rscope_membership, reserved);
		break;
	default:
		return RSCOPE_NOT_RDMA;
	}
	packet->payload_offset = cursor->offset;
	packet->payload_bytes = rscope_remaining(cursor);
	return RSCOPE_GROUP_REPORT;
}

RSCOPE_INLINE int rscope_parse_pause(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_mac_control *control = rscope_peek(cursor, 0, sizeof(*control));

	if (!control)
		return RSCOPE_NOT_RDMA;
	switch (rscope_be16(control->opcode)) {
	case RSCOPE_MAC_PAUSE:
		packet->pause.classes = 1 << RSCOPE_LINK_PAUSE;
		packet->pause.quanta[RSCOPE_LINK_PAUSE] = rscope_be16(control->priorities);
		return RSCOPE_PAUSE_FRAME;
	case RSCOPE_MAC_PFC:
		packet->pause.classes = rscope_be16(control->priorities) & 0xff;
		for (int i = 0; i < RSCOPE_PRIORITIES; i++)
			packet->pause.quanta[i] = rscope_be16(control->quanta[i]);
		return RSCOPE_PAUSE_FRAME;
	default:
		return RSCOPE_NOT_RDMA;
	}
}

/* An ARP reply gives the next hop to its sender. */
RSCOPE_INLINE int rscope_parse_arp(const struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_arp *arp = rscope_peek(cursor, 0, sizeof(*arp));

	if (!arp || arp->protocol != rscope_be16(RSCOPE_ETH_IPV4) ||
	    arp->operation != rscope_be16(RSCOPE_ARP_REPLY))
		return RSCOPE_NOT_RDMA;
	packet->key = (struct rscope_key){ 0 };
	rscope_addr_set_ipv4(&packet->key.dst, arp->sender);
	__builtin_memcpy(packet->next_hop, arp->sender_mac, sizeof(arp->sender_mac));
	return RSCOPE_NEIGHBOUR_REPLY;
}

RSCOPE_STAGE int rscope_parse_transport(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	if (!cursor || !packet)
		return RSCOPE_NOT_RDMA;
	switch (cursor->next) {
	case RSCOPE_IP_UDP:
		return rscope_parse_udp(cursor, packet);
	case RSCOPE_IP_TCP:
		return rscope_parse_tcp(cursor, packet);
	case RSCOPE_IP_GRE:
		return rscope_parse_gre(cursor, packet);
	case RSCOPE_IP_IPV4:
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_IPV4, 0);
	case RSCOPE_IP_IPV6:
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_IPV6, 0);
	case RSCOPE_IP_MPLS:
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_MPLS, 0);
	case RSCOPE_IP_ETHERNET:
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_BRIDGED, 0);
	case RSCOPE_IP_IGMP:
	case RSCOPE_IP_ICMPV6:
		return rscope_parse_membership(cursor, packet);
	default:
		return RSCOPE_NOT_RDMA;
	}
}

/* Parses the frame or packet that cursor->next names. Returns its kind, or RSCOPE_TUNNELLED. */
RSCOPE_STAGE int rscope_parse_layer(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	if (!cursor || !packet || !rscope_parse_link(cursor, packet))
		return RSCOPE_NOT_RDMA;
	switch (cursor->next) {
	case RSCOPE_ETH_IPV4:
		if (!rscope_parse_ipv4(cursor, packet))
			return RSCOPE_NOT_RDMA;
		return rscope_parse_transport(cursor, packet);
	case RSCOPE_ETH_IPV6:
		if (!rscope_parse_ipv6(cursor, packet))
			return RSCOPE_NOT_RDMA;
		return rscope_parse_transport(cursor, packet);
	case RSCOPE_ETH_ROCE_V1:
		packet->protocol = RSCOPE_ROCE_V1;
		if (!rscope_parse_ipv6(cursor, packet))
			return RSCOPE_ROCE_CUT;
		if (cursor->next != RSCOPE_IP_BTH)
			return RSCOPE_ROCE_MALFORMED;
		return rscope_parse_bth(cursor, packet);
	case RSCOPE_ETH_MAC_CONTROL:
		return rscope_parse_pause(cursor, packet);
	case RSCOPE_ETH_MPLS:
	case RSCOPE_ETH_MPLS_MULTICAST:
		return rscope_parse_mpls(cursor, packet);
	case RSCOPE_ETH_VN_TAG:
		return rscope_parse_vn_tag(cursor, packet);
	case RSCOPE_ETH_ARISTA:
		return rscope_parse_arista(cursor);
	case RSCOPE_ETH_ARP:
		return rscope_parse_arp(cursor, packet);
	default:
		return RSCOPE_NOT_RDMA;
	}
}

/* A mirror of an overlay is two wrappers deep, and labels and a tap's tag may come on top. */
#define RSCOPE_MAX_LAYERS 5

RSCOPE_INLINE void rscope_note_arrival(struct rscope_packet *packet,
				       const struct rscope_arrival *arrival)
{
	packet->arrival = *arrival;
	packet->vlan = arrival->vlan;
	packet->capture_point = rscope_mix(0, arrival->interface << 2 | arrival->direction);
}

RSCOPE_INLINE void rscope_start_packet(struct rscope_packet *packet,
				       const struct rscope_arrival *arrival)
{
	__builtin_memset(packet, 0, sizeof(*packet));
	rscope_note_arrival(packet, arrival);
}

/* Fills in @packet from the cursor's bytes, of which cursor->captured are there. */
RSCOPE_INLINE void rscope_parse(struct rscope_cursor *cursor, const struct rscope_arrival *arrival,
				struct rscope_packet *packet)
{
	int kind = RSCOPE_TUNNELLED;

	rscope_start_packet(packet, arrival);
	cursor->offset = 0;
	cursor->end = arrival->wire_bytes;
	cursor->numbering = RSCOPE_ETHERTYPE;
	if (arrival->link == RSCOPE_LINK_INFINIBAND)
		kind = rscope_parse_infiniband(cursor, packet);
	else if (arrival->link == RSCOPE_LINK_ETHERNET)
		cursor->next = RSCOPE_ETH_BRIDGED;
	else if (arrival->link == RSCOPE_LINK_IP)
		cursor->next = rscope_ethertype_of_ip(cursor);
	else
		cursor->next = arrival->ethertype;
	for (int i = 0; i < RSCOPE_MAX_LAYERS && kind == RSCOPE_TUNNELLED; i++)
		kind = rscope_parse_layer(cursor, packet);
	packet->kind = kind == RSCOPE_TUNNELLED ? RSCOPE_NOT_RDMA : kind;
}
