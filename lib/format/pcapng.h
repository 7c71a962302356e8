/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* pcapng's numbers, and a writer. Errors are left in the stream. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define PCAPNG_BYTE_ORDER_MAGIC 0x1a2b3c4d
#define PCAPNG_LINKTYPE_RAW 101

enum pcapng_block {
	PCAPNG_INTERFACE_DESCRIPTION = 1,
	PCAPNG_OBSOLETE_PACKET = 2,
	PCAPNG_SIMPLE_PACKET = 3,
	PCAPNG_INTERFACE_STATISTICS = 5,
	PCAPNG_ENHANCED_PACKET = 6,
	PCAPNG_SECTION_HEADER = 0x0a0d0d0a,
};

enum pcapng_option {
	PCAPNG_COMMENT = 1,
	PCAPNG_SECTION_APPLICATION = 4,
	PCAPNG_INTERFACE_NAME = 2,
	PCAPNG_INTERFACE_RESOLUTION = 9,
	PCAPNG_INTERFACE_OFFSET = 14,
	PCAPNG_PACKET_FLAGS = 2,
	PCAPNG_STATISTICS_INTERFACE_DROPS = 5,
	PCAPNG_STATISTICS_KERNEL_DROPS = 7,
};

#define RSCOPE_PCAPNG_COMMENTS 32

struct rscope_pcapng_packet {
	uint64_t ns;	    /* since the epoch */
	uint32_t interface; /* counted from 0, in the order of their descriptions */
	uint32_t direction; /* an enum rscope_direction */
	uint32_t wire_bytes;
	uint32_t captured;
	const uint8_t *bytes;
	size_t comment_count;
	const char *comments[RSCOPE_PCAPNG_COMMENTS];
};

void rscope_write_pcapng_section(FILE *out, const char *comment);

/* @link_type is libpcap's DLT_ number. @name may be empty. */
void rscope_write_pcapng_interface(FILE *out, int link_type, const char *name);

void rscope_write_pcapng_packet(FILE *out, const struct rscope_pcapng_packet *packet);
