// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/pcapng.h"

#include <byteswap.h>
#include <errno.h>
#include <pcap/dlt.h>
#include <string.h>

#include "format/pcapng.h"

#define MAX_BLOCK_BYTES (16 * 1024 * 1024)
#define MAX_INTERFACES 4096

static const struct rscope_record_shape enhanced_packet = { .length_at = 4, .frame_at = 28 };

/* What is left of a block's body. Reading past its end gives zeroes, and is remembered. */
struct body {
	const uint8_t *bytes;
	size_t size;
	bool swapped;
	bool overrun;
};

static struct body take(struct body *body, size_t size)
{
	struct body part = { body->bytes, size, body->swapped, false };

	if (size > body->size) {
		body->overrun = true;
		part.size = size = body->size;
	}
	body->bytes += size;
	body->size -= size;
	return part;
}

static inline uint64_t take_number(struct body *body, size_t size)
{
	bool little_endian = (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) != body->swapped;
	struct body part = take(body, size);
	uint64_t number = 0;
	uint32_t word;

	if (size == sizeof(word) && part.size == size) {
		memcpy(&word, part.bytes, sizeof(word));
		return body->swapped ? bswap_32(word) : word;
	}
	for (size_t i = 0; i < part.size; i++)
		number = number << 8 | part.bytes[little_endian ? part.size - 1 - i : i];
	return number;
}

static struct body take_padded(struct body *body, size_t size)
{
	struct body part = take(body, size);

	take(body, rscope_min(-size % 4, body->size));
	return part;
}

/* The option's value, or an empty body. */
static struct body find_option(struct body options, enum pcapng_option wanted)
{
	while (options.size) {
		uint64_t code = take_number(&options, 2);
		struct body value = take_padded(&options, take_number(&options, 2));

		if (code == wanted && !options.overrun)
			return value;
	}
	return options;
}

/* A power of ten, or with the high bit a power of two. Returns 0 if it does not fit. */
static uint64_t ticks_per_second(struct body resolution)
{
	uint64_t exponent = resolution.size ? take_number(&resolution, 1) : 6, ticks = 1;

	for (uint64_t i = 0; i < (exponent & 0x7f); i++)
		if (__builtin_mul_overflow(ticks, exponent & 0x80 ? 2 : 10, &ticks))
			return 0;
	return ticks;
}

static int read_interface(struct rscope_pcapng *pcapng, struct body *body)
{
	struct rscope_pcapng_interface *interface;
	int link_type = (int)take_number(body, 2);
	struct body name, offset;

	take(body, sizeof(uint16_t) + sizeof(uint32_t)); /* reserved, and the snapshot length */
	if (body->overrun || pcapng->interfaces.count == MAX_INTERFACES)
		return -EBADMSG;
	interface = rscope_list_add(&pcapng->interfaces);
	if (!interface)
		return -ENOMEM;
	name = find_option(*body, PCAPNG_INTERFACE_NAME);
	offset = find_option(*body, PCAPNG_INTERFACE_OFFSET);
	memcpy(interface->name, name.bytes, rscope_min(name.size, sizeof(interface->name) - 1));
	interface->link_type = link_type == PCAPNG_LINKTYPE_RAW ? DLT_RAW : link_type;
	interface->offset_seconds = (int64_t)take_number(&offset, 8);
	interface->ticks_per_second =
		ticks_per_second(find_option(*body, PCAPNG_INTERFACE_RESOLUTION));
	if (!interface->ticks_per_second)
		return -EBADMSG;
	if (RSCOPE_SECOND % interface->ticks_per_second == 0)
		interface->tick_ns = RSCOPE_SECOND / interface->ticks_per_second;
	return 0;
}

static uint64_t ticks_to_ns(const struct rscope_pcapng_interface *interface, uint64_t ticks)
{
	return interface->tick_ns ? ticks * interface->tick_ns
				  : (uint64_t)((__uint128_t)ticks * RSCOPE_SECOND /
					       interface->ticks_per_second);
}

static int read_statistics(struct rscope_pcapng *pcapng, struct body *body)
{
	uint64_t index = take_number(body, 4);
	struct body by_interface, by_kernel;

	take(body, sizeof(uint64_t)); /* the time */
	if (body->overrun || index >= pcapng->interfaces.count)
		return -EBADMSG;
	by_interface = find_option(*body, PCAPNG_STATISTICS_INTERFACE_DROPS);
	by_kernel = find_option(*body, PCAPNG_STATISTICS_KERNEL_DROPS);
	if (!by_interface.size && !by_kernel.size)
		return 0;
	pcapng->interfaces.items[index].drops_known = true;
	pcapng->interfaces.items[index].drops =
		take_number(&by_interface, 8) + take_number(&by_kernel, 8);
	return 0;
}

static int read_packet(struct rscope_pcapng *pcapng, enum pcapng_block type, struct body *body,
		       struct rscope_record *record)
{
	const struct rscope_pcapng_interface *interface;
	uint64_t index = 0, ticks = 0, captured;
	struct body flags;

	*record = (struct rscope_record){ .ahead = pcapng->ahead };
	if (type == PCAPNG_SIMPLE_PACKET) {
		record->arrival.wire_bytes = take_number(body, 4);
		captured = rscope_min(record->arrival.wire_bytes, body->size);
	} else {
		index = take_number(body, type == PCAPNG_OBSOLETE_PACKET ? 2 : 4);
		take(body, type == PCAPNG_OBSOLETE_PACKET ? 2 : 0); /* a count of drops */
		ticks = take_number(body, 4) << 32;
		ticks |= take_number(body, 4);
		captured = take_number(body, 4);
		record->arrival.wire_bytes = take_number(body, 4);
	}
	record->bytes = take_padded(body, captured).bytes;
	if (body->overrun || index >= pcapng->interfaces.count)
		return -EBADMSG;
	interface = &pcapng->interfaces.items[index];
	/* A simple packet has no time of its own. */
	if (type != PCAPNG_SIMPLE_PACKET)
		pcapng->latest_ns =
			ticks_to_ns(interface, ticks) + interface->offset_seconds * RSCOPE_SECOND;
	flags = find_option(*body, PCAPNG_PACKET_FLAGS);
	/* The low two bits are 1 for inbound and 2 for outbound, as in enum rscope_direction. */
	record->arrival.direction = (take_number(&flags, 4) & 3) % 3;
	record->arrival.now = pcapng->latest_ns;
	record->arrival.interface = index;
	record->captured = captured;
	record->link_type = interface->link_type;
	return 1;
}

static void start_section(struct rscope_pcapng *pcapng, bool swapped)
{
	for (size_t i = 0; i < pcapng->interfaces.count; i++) {
		pcapng->earlier_drops += pcapng->interfaces.items[i].drops;
		pcapng->earlier_drops_known |= pcapng->interfaces.items[i].drops_known;
	}
	pcapng->interfaces.count = 0;
	pcapng->interfaces_named = 0;
	pcapng->swapped = swapped;
	pcapng->started = true;
}

/* Returns 1 with a block, 0 at the end, or a negative errno. */
static int read_block(struct rscope_pcapng *pcapng, uint32_t *type, struct body *body)
{
	/* The type, the length, and one word more, which every block has. */
	uint32_t head[3], length, rest;
	const uint8_t *bytes = rscope_blocks_peek(pcapng->blocks, sizeof(head));

	if (!bytes)
		return rscope_blocks_shortfall(pcapng->blocks);
	memcpy(head, bytes, sizeof(head));
	if (head[0] == PCAPNG_SECTION_HEADER) {
		if (head[2] != PCAPNG_BYTE_ORDER_MAGIC &&
		    head[2] != bswap_32(PCAPNG_BYTE_ORDER_MAGIC))
			return -EBADMSG;
		start_section(pcapng, head[2] != PCAPNG_BYTE_ORDER_MAGIC);
	}
	*type = pcapng->swapped ? bswap_32(head[0]) : head[0];
	length = pcapng->swapped ? bswap_32(head[1]) : head[1];
	if (!pcapng->started || length < sizeof(head) || length > MAX_BLOCK_BYTES || length % 4)
		return -EBADMSG;
	rest = length - sizeof(head);
	bytes = rscope_blocks_peek(pcapng->blocks, length);
	if (!bytes)
		return rscope_blocks_shortfall(pcapng->blocks);
	rscope_blocks_skip(pcapng->blocks, length);
	pcapng->ahead = pcapng->swapped
				? NULL
				: rscope_blocks_scout(pcapng->blocks, length, enhanced_packet);
	*body = (struct body){ bytes + 2 * sizeof(*head), rest, pcapng->swapped, false };
	return memcmp(body->bytes + rest, &head[1], sizeof(head[1])) ? -EBADMSG : 1;
}

int rscope_pcapng_next(struct rscope_pcapng *pcapng, struct rscope_record *record)
{
	int result;

	do {
		struct body body = { 0 };
		uint32_t type = 0;

		result = read_block(pcapng, &type, &body);
		if (result <= 0)
			return result;
		if (type == PCAPNG_ENHANCED_PACKET || type == PCAPNG_SIMPLE_PACKET ||
		    type == PCAPNG_OBSOLETE_PACKET)
			result = read_packet(pcapng, type, &body, record);
		else if (type == PCAPNG_INTERFACE_DESCRIPTION)
			result = read_interface(pcapng, &body);
		else if (type == PCAPNG_INTERFACE_STATISTICS)
			result = read_statistics(pcapng, &body);
		else
			result = 0;
	} while (!result);
	return result;
}

void rscope_pcapng_free(struct rscope_pcapng *pcapng)
{
	free(pcapng->interfaces.items);
}
