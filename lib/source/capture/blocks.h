/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An input whose records are walked in place. A thread reads and decompresses a large file ahead.
 * Mapping it would spare that thread a copy, but raises SIGBUS when tcpdump's ring cuts the file.
 */
#pragma once

#include <string.h>

#include "source/capture/record.h"
#include "source/decoder.h"
#include "source/input.h"

struct rscope_blocks {
	struct rscope_span ready; /* the next bytes */
	int err;		  /* why no more come, as a negative errno; 0 at the plain end */
	size_t scouted_records;
	size_t scouted_bytes; /* which those take up */
};

/* As rscope_input_new(). */
struct rscope_blocks *rscope_blocks_open(const char *path, struct rscope_input_control *control);
void rscope_blocks_close(struct rscope_blocks *blocks);

const uint8_t *rscope_blocks_gather(struct rscope_blocks *blocks, size_t size);

/*
 * The next @size bytes, which stay where they are until the next peek. Returns NULL if there are
 * not that many, and ->ready then has those that there are.
 */
static inline const uint8_t *rscope_blocks_peek(struct rscope_blocks *blocks, size_t size)
{
	return size <= blocks->ready.size ? blocks->ready.bytes
					  : rscope_blocks_gather(blocks, size);
}

/* After a peek that failed: a negative errno, which is -ENODATA for a cut, or 0 at the end. */
int rscope_blocks_shortfall(const struct rscope_blocks *blocks);

/* Moves past bytes that have been peeked at. */
static inline void rscope_blocks_skip(struct rscope_blocks *blocks, size_t size)
{
	/* Another core wrote them, and each record's place depends on the one before. */
	enum {
		CACHE_LINE = 64,
		AHEAD = 2048
	};

	blocks->ready.bytes += size;
	blocks->ready.size -= size;
	if (blocks->ready.size > AHEAD + CACHE_LINE) {
		__builtin_prefetch(blocks->ready.bytes + AHEAD);
		__builtin_prefetch(blocks->ready.bytes + AHEAD + CACHE_LINE);
	}
}

/* Where a format has a record's length and its frame, and what the length leaves out. */
struct rscope_record_shape {
	size_t length_at;
	size_t frame_at;
	size_t uncounted_bytes;
};

/* Gives a record's ->ahead. Call it after each record, of @size bytes, has been skipped. */
static inline const uint8_t *rscope_blocks_scout(struct rscope_blocks *blocks, size_t size,
						 struct rscope_record_shape shape)
{
	const uint8_t *record = NULL;

	if (blocks->scouted_records) {
		blocks->scouted_records--;
		blocks->scouted_bytes -= size;
	}
	for (; blocks->scouted_records < RSCOPE_RECORDS_AHEAD; blocks->scouted_records++) {
		uint32_t length;

		if (rscope_elapsed(blocks->scouted_bytes, blocks->ready.size) <
		    shape.frame_at + RSCOPE_BYTES_AHEAD)
			return NULL;
		record = blocks->ready.bytes + blocks->scouted_bytes;
		memcpy(&length, record + shape.length_at, sizeof(length));
		blocks->scouted_bytes += length + shape.uncounted_bytes;
	}
	return record + shape.frame_at;
}

/* The rest as a stream, or NULL. Closing that leaves @blocks open. */
FILE *rscope_blocks_stream(struct rscope_blocks *blocks);
