// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/record.h"

#include <arpa/inet.h>
#include <endian.h>
#include <pcap/dlt.h>
#include <pcap/sll.h>
#include <string.h>

#define LOOPBACK_HEADER_BYTES 4

/* Endace's Extensible Record Format, which ibdump writes too. */
struct erf_header {
	uint64_t time; /* little-endian seconds, with 32 bits of fraction */
	uint8_t type;
	uint8_t flags;
	__be16 record_bytes;
	__be16 losses_or_colour;
	__be16 wire_bytes;
};

#define ERF_EXTENSION_FOLLOWS 0x80
#define ERF_EXTENSION_BYTES 8
#define ERF_ETHERNET_PAD_BYTES 2
#define ERF_PORT 0x03

enum erf_type {
	ERF_ETHERNET = 2,
	ERF_COLOUR_ETHERNET = 11,
	ERF_DSM_COLOUR_ETHERNET = 16,
	ERF_COLOUR_HASH_ETHERNET = 20,
	ERF_INFINIBAND = 21,
	ERF_IPV4 = 22,
	ERF_IPV6 = 23,
	ERF_INFINIBAND_LINK = 25,
	ERF_METADATA = 27,
	ERF_PADDING = 48,
};

bool rscope_link_is_cooked(int link_type)
{
	return link_type == DLT_LINUX_SLL || link_type == DLT_LINUX_SLL2;
}

bool rscope_link_is_supported(int link_type)
{
	switch (link_type) {
	case DLT_EN10MB:
	case DLT_INFINIBAND:
	case DLT_RAW:
	case DLT_IPV4:
	case DLT_IPV6:
	case DLT_NULL:
	case DLT_LOOP:
		return true;
	default:
		return rscope_link_is_cooked(link_type);
	}
}

/* A frame too short for its header is left empty, and @header all zeroes. */
static void take_header(struct rscope_record *record, void *header, uint32_t size)
{
	if (record->captured < size) {
		memset(header, 0, size);
		record->captured = 0;
		return;
	}
	memcpy(header, record->bytes, size);
	record->bytes += size;
	record->captured -= size;
	record->arrival.wire_bytes -= size;
}

bool rscope_record_open_erf(struct rscope_record *record)
{
	struct rscope_arrival *arrival = &record->arrival;
	uint8_t skipped[ERF_EXTENSION_BYTES];
	struct erf_header erf;
	uint64_t time;

	take_header(record, &erf, sizeof(erf));
	for (skipped[0] = erf.type; skipped[0] & ERF_EXTENSION_FOLLOWS;)
		take_header(record, skipped, ERF_EXTENSION_BYTES);
	switch (erf.type & ~ERF_EXTENSION_FOLLOWS) {
	case ERF_ETHERNET:
	case ERF_COLOUR_ETHERNET:
	case ERF_DSM_COLOUR_ETHERNET:
	case ERF_COLOUR_HASH_ETHERNET:
		take_header(record, skipped, ERF_ETHERNET_PAD_BYTES);
		record->link_type = DLT_EN10MB;
		break;
	case ERF_INFINIBAND:
		record->link_type = DLT_INFINIBAND;
		break;
	case ERF_IPV4:
	case ERF_IPV6:
		record->link_type = DLT_RAW;
		break;
	case ERF_INFINIBAND_LINK:
	case ERF_METADATA:
	case ERF_PADDING:
		return false;
	default:
		return true;
	}
	time = le64toh(erf.time);
	if (time)
		arrival->now = (time >> 32) * RSCOPE_SECOND +
			       (((time & UINT32_MAX) * RSCOPE_SECOND + (1U << 31)) >> 32);
	/* A record is padded. */
	arrival->wire_bytes = ntohs(erf.wire_bytes);
	record->captured = rscope_min(record->captured, arrival->wire_bytes);
	arrival->interface = arrival->interface ?: erf.flags & ERF_PORT;
	return true;
}

static void take_link_header(struct rscope_record *record, void *header, uint32_t size)
{
	_Static_assert(sizeof(record->link_header) >= sizeof(struct sll2_header), "the longest");

	take_header(record, header, size);
	memcpy(record->link_header, header, size);
	record->link_header_bytes = size;
}

static void note_cooked(struct rscope_arrival *arrival, uint16_t protocol, uint16_t packet_type)
{
	arrival->link = RSCOPE_LINK_ETHERTYPE;
	arrival->ethertype = ntohs(protocol);
	arrival->direction = packet_type == LINUX_SLL_OUTGOING ? RSCOPE_EGRESS : RSCOPE_INGRESS;
}

void rscope_record_unwrap(struct rscope_record *record)
{
	struct rscope_arrival *arrival = &record->arrival;
	uint8_t family[LOOPBACK_HEADER_BYTES];
	struct sll2_header sll2;
	struct sll_header sll;

	arrival->wire_bytes = rscope_max(arrival->wire_bytes, record->captured);
	record->link_header_bytes = 0;
	switch (record->link_type) {
	case DLT_EN10MB:
		arrival->link = RSCOPE_LINK_ETHERNET;
		break;
	case DLT_INFINIBAND:
		arrival->link = RSCOPE_LINK_INFINIBAND;
		break;
	case DLT_LINUX_SLL:
		take_link_header(record, &sll, sizeof(sll));
		note_cooked(arrival, sll.sll_protocol, ntohs(sll.sll_pkttype));
		break;
	case DLT_LINUX_SLL2:
		take_link_header(record, &sll2, sizeof(sll2));
		note_cooked(arrival, sll2.sll2_protocol, sll2.sll2_pkttype);
		arrival->interface = ntohl(sll2.sll2_if_index);
		break;
	case DLT_NULL:
	case DLT_LOOP:
		take_link_header(record, family, sizeof(family));
		arrival->link = RSCOPE_LINK_IP;
		break;
	default:
		arrival->link = RSCOPE_LINK_IP;
		break;
	}
}
