/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One frame of a capture, in either file format. */
#pragma once

#include <stdint.h>

#include "datapath/wire/packet.h"

#define RSCOPE_RECORDS_AHEAD 8
#define RSCOPE_BYTES_AHEAD 96

struct rscope_record {
	struct rscope_arrival arrival;
	const uint8_t *bytes; /* valid until the next record is read */
	/* NULL, or RSCOPE_BYTES_AHEAD from where a frame RSCOPE_RECORDS_AHEAD later may start. */
	const uint8_t *ahead;
	uint32_t captured;
	int link_type; /* libpcap's DLT_ number */
	uint8_t link_header_bytes;
	uint8_t link_header[20]; /* what unwrapping took off, for writing the frame out again */
};

bool rscope_link_is_supported(int link_type);

/* Linux's "any" device: it sees the whole host, so a frame's direction tells whose it is. */
bool rscope_link_is_cooked(int link_type);

/*
 * Makes an ERF record into the frame that it holds, with ERF's finer time. One of an unknown type
 * keeps its link type. Returns false if it is of a type that holds no traffic.
 */
bool rscope_record_open_erf(struct rscope_record *record);

/* Sets the arrival's link, and moves any header that the engine does not parse into the arrival. */
void rscope_record_unwrap(struct rscope_record *record);
