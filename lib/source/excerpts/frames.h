/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies of frames, in a queue. */
#pragma once

#include "source/capture/record.h"

struct rscope_kept_frame {
	struct rscope_kept_frame *next;
	uint64_t number;	     /* in its source's order */
	struct rscope_record record; /* its bytes are those below, after the link header */
	uint8_t bytes[];
};

struct rscope_frames {
	struct rscope_kept_frame *oldest;
	struct rscope_kept_frame *newest;
	size_t count;
	size_t bytes; /* of memory */
};

#define rscope_frames_for_each(frame, frames)                                     \
	for (const struct rscope_kept_frame *(frame) = (frames)->oldest; (frame); \
	     (frame) = (frame)->next)

/* Returns the copy, or NULL if there is no memory. */
const struct rscope_kept_frame *rscope_frames_add(struct rscope_frames *frames,
						  const struct rscope_record *record,
						  uint64_t number);

/* Drops the oldest until both limits hold. Returns whether it dropped any. */
bool rscope_frames_trim(struct rscope_frames *frames, size_t count, size_t bytes);

/* Returns the length of its headers, which is 0 if it can have no part in a finding. */
uint32_t rscope_parse_record(const struct rscope_record *record, struct rscope_packet *packet);
