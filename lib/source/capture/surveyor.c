// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/surveyor.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

#include "datapath/wire/in_place.h"

#define FIRST_REGISTERED_PORT 1024

/* Protocols that are known to carry no RDMA. */
static const struct {
	uint8_t numbering;
	uint16_t number;
} everyday[] = {
	{ RSCOPE_ETHERTYPE, ETH_P_ARP },
	{ RSCOPE_ETHERTYPE, ETH_P_RARP },
	{ RSCOPE_ETHERTYPE, ETH_P_PAUSE },
	{ RSCOPE_ETHERTYPE, ETH_P_SLOW },
	{ RSCOPE_ETHERTYPE, ETH_P_PAE },
	{ RSCOPE_ETHERTYPE, ETH_P_LLDP },
	{ RSCOPE_ETHERTYPE, ETH_P_1588 },
	{ RSCOPE_ETHERTYPE, ETH_P_CFM },
	{ RSCOPE_ETHERTYPE, ETH_P_FCOE },
	{ RSCOPE_ETHERTYPE, ETH_P_LOOPBACK },
	/* The parser stops at these for a later fragment. */
	{ RSCOPE_ETHERTYPE, ETH_P_IP },
	{ RSCOPE_GRE_TYPE, ETH_P_IP },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_FRAGMENT },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_ICMP },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_IGMP },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_TCP },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_ICMPV6 },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_PIM },
	{ RSCOPE_IP_PROTOCOL, IPPROTO_SCTP },
	{ RSCOPE_IP_PROTOCOL, 89 },  /* OSPF */
	{ RSCOPE_IP_PROTOCOL, 112 }, /* VRRP */
	{ RSCOPE_UDP_PORT, 1900 },   /* SSDP */
	{ RSCOPE_UDP_PORT, 1985 },   /* HSRP */
	{ RSCOPE_UDP_PORT, 2049 },   /* NFS */
	{ RSCOPE_UDP_PORT, 3784 },   /* BFD */
	{ RSCOPE_UDP_PORT, 5353 },   /* mDNS */
	{ RSCOPE_UDP_PORT, 5355 },   /* LLMNR */
};

static bool is_everyday(uint8_t numbering, uint16_t number)
{
	/* A small EtherType is a length, as in spanning tree. */
	if ((numbering == RSCOPE_ETHERTYPE && number < ETH_P_802_3_MIN) ||
	    (numbering == RSCOPE_UDP_PORT && number < FIRST_REGISTERED_PORT))
		return true;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(everyday); i++)
		if (everyday[i].numbering == numbering && everyday[i].number == number)
			return true;
	return false;
}

/* A kind that finds no room takes the place of the rarest. */
static void count_kind(struct rscope_survey *survey, uint8_t numbering, uint16_t number)
{
	struct rscope_unknown *kind = survey->kinds, found = { 1, number, numbering };

	for (; kind->frames; kind++) {
		if (kind->numbering == numbering && kind->number == number) {
			found.frames += kind->frames;
			break;
		}
		if (kind == &survey->kinds[RSCOPE_SURVEYED_KINDS - 1])
			break;
	}
	for (; kind > survey->kinds && kind[-1].frames <= found.frames; kind--)
		kind[0] = kind[-1];
	*kind = found;
}

/* Spares nearly every frame a second parse. */
static bool is_plainly_known(const struct rscope_record *record)
{
	const uint8_t *end = record->bytes + record->captured;
	struct rscope_headers headers = rscope_locate_headers(record->bytes, end);
	rscope_placed_rc *start = (const void *)headers.transport;

	return headers.protocol == RSCOPE_IP_TCP ||
	       (headers.protocol == RSCOPE_IP_UDP && rscope_lies_within(start, end) &&
		start->udp.dst_port == rscope_be16(RSCOPE_PORT_ROCE) &&
		rscope_transport_of(start->bth.opcode) != RSCOPE_VENDOR);
}

/* Whether the header that the parser stopped at is one that it knows, and is not all there. */
static bool is_cut_early(const struct rscope_cursor *cursor, const struct rscope_record *record)
{
	bool known = cursor->numbering == RSCOPE_IP_PROTOCOL
			     ? cursor->next == IPPROTO_UDP || cursor->next == IPPROTO_GRE
			     : cursor->numbering != RSCOPE_UDP_PORT &&
				       (cursor->next == RSCOPE_ETH_BRIDGED ||
					cursor->next == ETH_P_IP || cursor->next == ETH_P_IPV6);

	return known && record->captured < record->arrival.wire_bytes &&
	       !rscope_peek(cursor, 0, sizeof(struct rscope_ipv6));
}

void rscope_survey_record(struct rscope_survey *survey, const struct rscope_record *record)
{
	struct rscope_cursor cursor = { .bytes = record->bytes, .captured = record->captured };
	struct rscope_packet packet;

	survey->frames++;
	if (record->arrival.link == RSCOPE_LINK_ETHERNET && is_plainly_known(record))
		return;
	rscope_parse(&cursor, &record->arrival, &packet);
	if (cursor.numbering == RSCOPE_BTH_OPCODE)
		count_kind(survey, cursor.numbering, cursor.next);
	if (packet.kind != RSCOPE_NOT_RDMA)
		return;
	if (is_cut_early(&cursor, record))
		rscope_expect(&cursor, RSCOPE_CUT_EARLY, 0);
	else if (is_everyday(cursor.numbering, cursor.next) ||
		 (cursor.numbering == RSCOPE_UDP_PORT &&
		  is_everyday(RSCOPE_UDP_PORT, packet.src_port)))
		return;
	survey->unknown_frames++;
	count_kind(survey, cursor.numbering, cursor.next);
}
