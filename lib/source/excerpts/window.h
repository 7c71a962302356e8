/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The inside of a selection, for the files of this folder. */
#pragma once

#include "source/excerpts/concern.h"
#include "source/excerpts/frames.h"
#include "source/excerpts/selection.h"

/* A finding's packets. They are a run with no gap, since a gap would read as loss. */
struct rscope_window {
	const struct rscope_finding *finding;
	struct rscope_concern concern;
	struct rscope_frames openings;
	struct rscope_frames frames;
	size_t after; /* frames since it began */
	uint64_t
		onset; /* the number of the frame that gets the comment; 0 if there are no frames */
	bool full;
	bool too_late; /* the ring had lost its beginning */
};

struct rscope_selection {
	const struct rscope_snapshot *snapshot;
	size_t window_bytes;
	uint64_t frames_seen;
	uint64_t first_ns; /* of any frame */
	size_t left_out;
	size_t open;	    /* windows that are not full */
	bool needs_no_more; /* atomic */
	bool whole;
	bool out_of_memory;
	size_t count;
	struct rscope_window windows[RSCOPE_MOST_SELECTED];
};
