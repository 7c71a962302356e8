/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Opens mirrors, overlays and tags. Each adds to a packet's capture point what differs between two
 * places on its path, and nothing that differs from packet to packet, such as a time or an entropy
 * label.
 */
#pragma once

#include "datapath/wire/cursor.h"
#include "datapath/wire/packet.h"
#include "datapath/wire/tunnels.h"

/* In place of a packet's kind: a tunnel was opened, and cursor->next is what it carries. */
#define RSCOPE_TUNNELLED (-1)
#define RSCOPE_MAX_MPLS_LABELS 8
#define RSCOPE_MAX_TZSP_TAGS 16

RSCOPE_INLINE __u16 rscope_ethertype_of_ip(const struct rscope_cursor *cursor)
{
	const __u8 *version = rscope_peek(cursor, 0, 1);

	if (!version)
		return 0;
	return *version >> 4 == 6 ? RSCOPE_ETH_IPV6 : RSCOPE_ETH_IPV4;
}

/* Two switches, or two sessions of one, may mirror the same packet to us. */
RSCOPE_INLINE __u32 rscope_tunnel_name(const struct rscope_addr *sender, __u32 session)
{
	return rscope_addr_mix(rscope_mix(0, session), sender);
}

RSCOPE_INLINE int rscope_enter_tunnel(struct rscope_cursor *cursor, struct rscope_packet *packet,
				      __u16 inner, __u32 session)
{
	packet->capture_point =
		rscope_mix(packet->capture_point, rscope_tunnel_name(&packet->key.src, session));
	rscope_expect(cursor, RSCOPE_ETHERTYPE, inner);
	return RSCOPE_TUNNELLED;
}

/* A mark on the way from the mirror to us says nothing of the packet's own path. */
RSCOPE_INLINE int rscope_enter_mirror(struct rscope_cursor *cursor, struct rscope_packet *packet,
				      __u16 inner, __u32 session)
{
	packet->congested = false;
	return rscope_enter_tunnel(cursor, packet, inner, session);
}

RSCOPE_INLINE __u32 rscope_erspan_3_session(__be16 session, __u16 flags)
{
	return (rscope_be16(session) & RSCOPE_ERSPAN_SESSION) | (flags & RSCOPE_ERSPAN_3_EGRESS)
									<< 16;
}

RSCOPE_INLINE int rscope_parse_erspan_3(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_erspan_3 *erspan = rscope_pull(cursor, sizeof(*erspan));
	__u16 flags, inner = RSCOPE_ETH_BRIDGED;

	if (!erspan)
		return RSCOPE_NOT_RDMA;
	flags = rscope_be16(erspan->flags);
	if (flags & RSCOPE_ERSPAN_3_SUBHEADER)
		cursor->offset += RSCOPE_ERSPAN_3_SUBHEADER_BYTES;
	if (flags & RSCOPE_ERSPAN_3_FRAME_TYPE)
		inner = rscope_ethertype_of_ip(cursor);
	return rscope_enter_mirror(cursor, packet, inner,
				   rscope_erspan_3_session(erspan->session, flags));
}

RSCOPE_INLINE int rscope_parse_gre(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_gre *gre = rscope_pull(cursor, sizeof(*gre));
	const struct rscope_erspan_2 *erspan;
	__u16 flags, type;

	if (!gre)
		return RSCOPE_NOT_RDMA;
	flags = rscope_be16(gre->flags);
	type = rscope_be16(gre->type);
	if (flags & RSCOPE_GRE_VERSION)
		return RSCOPE_NOT_RDMA;
	cursor->offset +=
		sizeof(__be32) * (!!(flags & RSCOPE_GRE_CHECKSUM) + !!(flags & RSCOPE_GRE_KEY) +
				  !!(flags & RSCOPE_GRE_SEQUENCE));
	switch (type) {
	case RSCOPE_ETH_ERSPAN_3:
		return rscope_parse_erspan_3(cursor, packet);
	case RSCOPE_ETH_ERSPAN:
		/* Type I has no header of its own, and shows it by having no sequence number. */
		if (!(flags & RSCOPE_GRE_SEQUENCE))
			return rscope_enter_mirror(cursor, packet, RSCOPE_ETH_BRIDGED, 0);
		erspan = rscope_pull(cursor, sizeof(*erspan));
		if (!erspan)
			return RSCOPE_NOT_RDMA;
		return rscope_enter_mirror(cursor, packet, RSCOPE_ETH_BRIDGED,
					   rscope_be16(erspan->session) & RSCOPE_ERSPAN_SESSION);
	case RSCOPE_ETH_MELLANOX_MIRROR:
		cursor->offset += RSCOPE_MELLANOX_MIRROR_BYTES;
		return rscope_enter_mirror(cursor, packet, RSCOPE_ETH_BRIDGED, 0);
	case RSCOPE_ETH_BRIDGED: /* which is how Linux-based switches mirror */
		return rscope_enter_mirror(cursor, packet, type, 0);
	default:
		rscope_enter_tunnel(cursor, packet, type, 0);
		cursor->numbering = RSCOPE_GRE_TYPE;
		return RSCOPE_TUNNELLED;
	}
}

RSCOPE_INLINE int rscope_parse_vxlan_gpe(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_vxlan *vxlan = rscope_pull(cursor, sizeof(*vxlan));

	if (!vxlan)
		return RSCOPE_NOT_RDMA;
	if (!(vxlan->flags & RSCOPE_GPE_HAS_NEXT) || vxlan->next == RSCOPE_GPE_ETHERNET)
		return rscope_enter_tunnel(cursor, packet, RSCOPE_ETH_BRIDGED, 0);
	if (vxlan->next == RSCOPE_GPE_IPV4 || vxlan->next == RSCOPE_GPE_IPV6)
		return rscope_enter_tunnel(cursor, packet, rscope_ethertype_of_ip(cursor), 0);
	return RSCOPE_NOT_RDMA;
}

RSCOPE_INLINE int rscope_parse_geneve(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_geneve *geneve = rscope_pull(cursor, sizeof(*geneve));

	if (!geneve || geneve->version_words & RSCOPE_GENEVE_VERSION)
		return RSCOPE_NOT_RDMA;
	cursor->offset += sizeof(__be32) * (geneve->version_words & RSCOPE_GENEVE_OPTION_WORDS);
	return rscope_enter_tunnel(cursor, packet, rscope_be16(geneve->type), 0);
}

RSCOPE_STAGE int rscope_parse_tzsp(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_tzsp *tzsp;

	if (!cursor || !packet)
		return RSCOPE_NOT_RDMA;
	tzsp = rscope_pull(cursor, sizeof(*tzsp));
	if (!tzsp || tzsp->version != RSCOPE_TZSP_VERSION || tzsp->type > RSCOPE_TZSP_TRANSMITTED ||
	    tzsp->encapsulation != rscope_be16(RSCOPE_TZSP_ETHERNET))
		return RSCOPE_NOT_RDMA;
	for (int i = 0; i < RSCOPE_MAX_TZSP_TAGS; i++) {
		const __u8 *tag = rscope_peek(cursor, 0, 2);

		if (!tag)
			break;
		cursor->offset += tag[0] > RSCOPE_TZSP_TAG_END ? 2 + tag[1] : 1;
		if (tag[0] == RSCOPE_TZSP_TAG_END)
			return rscope_enter_mirror(cursor, packet, RSCOPE_ETH_BRIDGED, tzsp->type);
	}
	return RSCOPE_NOT_RDMA;
}

/* Nothing names what the labels carry, so its first four bits have to tell. */
RSCOPE_STAGE int rscope_parse_mpls(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_mpls *entry;
	const __u8 *first;

	if (!cursor || !packet)
		return RSCOPE_NOT_RDMA;
	entry = rscope_pull(cursor, sizeof(*entry));
	if (!entry)
		return RSCOPE_NOT_RDMA;
	/* A hop counts down the top label's TTL, and leaves IP's alone. */
	packet->capture_point = rscope_mix(packet->capture_point, entry->ttl);
	for (int i = 1; !(entry->label_class_bottom & RSCOPE_MPLS_BOTTOM); i++) {
		entry = rscope_pull(cursor, sizeof(*entry));
		if (!entry || i == RSCOPE_MAX_MPLS_LABELS)
			return RSCOPE_NOT_RDMA;
	}
	first = rscope_peek(cursor, 0, 1);
	if (!first)
		return RSCOPE_NOT_RDMA;
	if (*first >> 4 == 4 || *first >> 4 == 6) {
		rscope_expect(cursor, RSCOPE_ETHERTYPE, rscope_ethertype_of_ip(cursor));
	} else if (!(*first >> 4)) {
		cursor->offset += RSCOPE_PSEUDOWIRE_CONTROL_BYTES;
		rscope_expect(cursor, RSCOPE_ETHERTYPE, RSCOPE_ETH_BRIDGED);
	} else {
		return RSCOPE_NOT_RDMA;
	}
	return RSCOPE_TUNNELLED;
}

/* A frame between two ports of one fabric extender goes up its link, and down it again. */
RSCOPE_INLINE int rscope_parse_vn_tag(struct rscope_cursor *cursor, struct rscope_packet *packet)
{
	const struct rscope_vn_tag *tag = rscope_pull(cursor, sizeof(*tag));

	if (!tag)
		return RSCOPE_NOT_RDMA;
	packet->capture_point = rscope_mix(
		packet->capture_point, tag->direction_and_destination[0] & RSCOPE_VN_TAG_DOWNWARDS);
	rscope_expect(cursor, RSCOPE_ETHERTYPE, rscope_be16(tag->type));
	return RSCOPE_TUNNELLED;
}

RSCOPE_INLINE int rscope_parse_arista(struct rscope_cursor *cursor)
{
	const struct rscope_arista *arista = rscope_pull(cursor, sizeof(*arista));
	const __u8 *type;

	if (!arista || arista->subtype != rscope_be16(RSCOPE_ARISTA_TIMESTAMP))
		return RSCOPE_NOT_RDMA;
	if (arista->format >> 4 == RSCOPE_ARISTA_64_BITS)
		cursor->offset += 64 / 8;
	else if (arista->format >> 4 == RSCOPE_ARISTA_48_BITS)
		cursor->offset += 48 / 8;
	else
		return RSCOPE_NOT_RDMA;
	type = rscope_pull(cursor, sizeof(__be16));
	if (!type)
		return RSCOPE_NOT_RDMA;
	rscope_expect(cursor, RSCOPE_ETHERTYPE, type[0] << 8 | type[1]);
	return RSCOPE_TUNNELLED;
}
