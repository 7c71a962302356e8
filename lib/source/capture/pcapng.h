/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A pcapng reader. libpcap's does not say which interface a frame came from or which way it went,
 * and refuses a file whose interfaces differ in link type or snapshot length.
 */
#pragma once

#include "source/capture/blocks.h"
#include "source/capture/record.h"
#include "util/list.h"

#define RSCOPE_PCAPNG_FIRST_BYTE 0x0a

struct rscope_pcapng_interface {
	char name[64];
	int link_type;
	uint64_t ticks_per_second;
	uint64_t tick_ns; /* 0 unless it is a whole number */
	int64_t offset_seconds;
	uint64_t drops;
	bool drops_known;
};

struct rscope_pcapng {
	struct rscope_blocks *blocks;
	RSCOPE_LIST(struct rscope_pcapng_interface) interfaces; /* of the current section */
	uint64_t earlier_drops;					/* of the sections before it */
	bool earlier_drops_known;
	size_t interfaces_named; /* the caller's count, which each section sets back to 0 */
	uint64_t latest_ns;
	const uint8_t *ahead; /* for the latest block's record */
	bool started;
	bool swapped;
};

/*
 * Start with all zeroes and the blocks. Returns 1 with a record, 0 at the end, -ENODATA if the
 * input ends inside a block, or another negative errno. Not being pcapng at all leaves ->started
 * false.
 */
int rscope_pcapng_next(struct rscope_pcapng *pcapng, struct rscope_record *record);

/* Leaves the blocks open. */
void rscope_pcapng_free(struct rscope_pcapng *pcapng);
