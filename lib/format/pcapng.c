// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/pcapng.h"

#include <pcap/dlt.h>
#include <string.h>

#include "datapath/wire/base.h"

#define NANOSECOND_RESOLUTION 9

struct part {
	const void *bytes;
	size_t size;
	uint16_t option; /* 0 for the body's own parts */
};

static size_t padded(size_t size)
{
	return size + -size % sizeof(uint32_t);
}

static struct part text_option(enum pcapng_option option, const char *text)
{
	return (struct part){ text, strnlen(text, UINT16_MAX), option };
}

/* Empty parts are left out. */
static void write_block(FILE *out, uint32_t type, const struct part *parts, size_t count)
{
	static const uint32_t zeroes;
	uint32_t length = 3 * sizeof(uint32_t) + sizeof(zeroes);

	for (size_t i = 0; i < count; i++)
		if (parts[i].size)
			length += padded(parts[i].size) + (parts[i].option ? sizeof(uint32_t) : 0);
	fwrite((uint32_t[]){ type, length }, sizeof(uint32_t), 2, out);
	for (const struct part *part = parts; part < parts + count; part++) {
		if (!part->size)
			continue;
		if (part->option)
			fwrite((uint16_t[]){ part->option, part->size }, sizeof(uint16_t), 2, out);
		fwrite(part->bytes, 1, part->size, out);
		fwrite(&zeroes, 1, padded(part->size) - part->size, out);
	}
	/* The end of the options, and the length again. */
	fwrite((uint32_t[]){ 0, length }, sizeof(uint32_t), 2, out);
}

void rscope_write_pcapng_section(FILE *out, const char *comment)
{
	const struct {
		uint32_t magic;
		uint16_t major, minor;
		int64_t length;
	} head = { PCAPNG_BYTE_ORDER_MAGIC, 1, 0, -1 };
	const struct part parts[] = { { &head, sizeof(head), 0 },
				      text_option(PCAPNG_COMMENT, comment),
				      text_option(PCAPNG_SECTION_APPLICATION, "rdmascope") };

	write_block(out, PCAPNG_SECTION_HEADER, parts, RSCOPE_ARRAY_SIZE(parts));
}

void rscope_write_pcapng_interface(FILE *out, int link_type, const char *name)
{
	const struct {
		uint16_t link_type, reserved;
		uint32_t snapshot_length;
	} head = { .link_type = link_type == DLT_RAW ? PCAPNG_LINKTYPE_RAW : link_type };
	const struct part parts[] = {
		{ &head, sizeof(head), 0 },
		text_option(PCAPNG_INTERFACE_NAME, name),
		{ &(uint8_t){ NANOSECOND_RESOLUTION }, 1, PCAPNG_INTERFACE_RESOLUTION },
	};

	write_block(out, PCAPNG_INTERFACE_DESCRIPTION, parts, RSCOPE_ARRAY_SIZE(parts));
}

void rscope_write_pcapng_packet(FILE *out, const struct rscope_pcapng_packet *packet)
{
	const uint32_t head[] = { packet->interface, packet->ns >> 32, packet->ns, packet->captured,
				  packet->wire_bytes };
	struct part parts[3 + RSCOPE_PCAPNG_COMMENTS] = {
		{ head, sizeof(head), 0 },
		{ packet->bytes, packet->captured, 0 },
		{ &packet->direction, packet->direction ? sizeof(packet->direction) : 0,
		  PCAPNG_PACKET_FLAGS },
	};
	size_t count = RSCOPE_ARRAY_SIZE(parts) - RSCOPE_PCAPNG_COMMENTS;

	for (size_t i = 0; i < packet->comment_count; i++)
		parts[count++] = text_option(PCAPNG_COMMENT, packet->comments[i]);
	write_block(out, PCAPNG_ENHANCED_PACKET, parts, count);
}
