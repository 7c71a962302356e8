/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes datagrams without the library's sender. */
#pragma once

#include <string.h>

#include "datapath/wire/dgram.h"
#include "dgram/crc.h"

static inline void seal(uint8_t *datagram, size_t length)
{
	size_t covered = length - RSCOPE_DGRAM_CRC_BYTES;
	uint32_t crc = dgram_crc_on_wire(dgram_crc_add(DGRAM_CRC_START, datagram, covered));

	memcpy(datagram + covered, &crc, sizeof(crc));
}

/* The segment's lengths follow from its offset, which is into @message. Returns its size. */
static inline size_t make_datagram(uint8_t *datagram, struct rscope_segment segment,
				   const uint8_t *message)
{
	size_t header_bytes = rscope_segment_header_bytes(segment.tagged);

	segment.payload_bytes = rscope_min(segment.stride, segment.message_bytes - segment.offset);
	segment.datagram_bytes = header_bytes + segment.payload_bytes + RSCOPE_DGRAM_CRC_BYTES;
	rscope_segment_encode(&segment, (void *)datagram);
	memcpy(datagram + header_bytes, message + segment.offset, segment.payload_bytes);
	seal(datagram, segment.datagram_bytes);
	return segment.datagram_bytes;
}
