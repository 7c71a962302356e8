/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which segments of one message have arrived. */
#pragma once

#include "datapath/wire/dgram.h"
#include "dgram/peers.h"

#define DGRAM_MAX_SEGMENTS (RSCOPE_DGRAM_MESSAGE_BYTES / RSCOPE_DGRAM_MIN_STRIDE)
#define DGRAM_MAX_RANGES (DGRAM_MAX_SEGMENTS / 2)

struct dgram_buffer {
	uint64_t wr_id;
	uint8_t *addr;
	uint32_t length;
};

struct dgram_assembly {
	TAILQ_ENTRY(dgram_assembly) link;
	struct rscope_dgram_ah *source;
	struct rscope_segment first; /* to arrive */
	struct dgram_buffer buffer;  /* a Send's */
	uint64_t expiry_ns;	     /* 0 if a segment has come since the QP last read the clock */
	uint64_t bytes_read;	     /* by the QP, at that time */
	uint32_t placed_bytes;
	uint64_t arrived[DGRAM_MAX_SEGMENTS / 64];
};

void dgram_assembly_start(struct dgram_assembly *assembly, const struct rscope_segment *first);

/* Whether the segment describes its message as the first one did. */
bool dgram_assembly_agrees(const struct dgram_assembly *assembly,
			   const struct rscope_segment *segment);

/* Returns false if the segment had arrived before. */
bool dgram_assembly_add(struct dgram_assembly *assembly, const struct rscope_segment *segment);

/* Returns how many it wrote, which is DGRAM_MAX_RANGES at most. */
uint32_t dgram_assembly_ranges(const struct dgram_assembly *assembly,
			       struct rscope_dgram_range *ranges);
