/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CRC32c as MPA has it (RFC 5044, section 4.4): inverted at both ends, and low byte first. */
#pragma once

#include <endian.h>
#include <isa-l/crc.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define DGRAM_CRC_START UINT32_MAX

static inline uint32_t dgram_crc_add(uint32_t crc, const void *bytes, size_t length)
{
	return length ? crc32_iscsi((unsigned char *)bytes, (int)length, crc) : crc;
}

static inline uint32_t dgram_crc_on_wire(uint32_t crc)
{
	return htole32(~crc);
}

/* For a datagram that is long enough to have one. */
static inline bool dgram_crc_is_right(const uint8_t *bytes, size_t length)
{
	size_t covered = length - sizeof(uint32_t);
	uint32_t crc = dgram_crc_on_wire(dgram_crc_add(DGRAM_CRC_START, bytes, covered));

	return !memcmp(&crc, bytes + covered, sizeof(crc));
}
