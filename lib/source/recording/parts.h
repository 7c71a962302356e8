/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files of a recording: which lines they hold, and any of those lines on request. */
#pragma once

#include <jansson.h>

#include "source/input.h"
#include "source/source.h"

/* Where a line is, and as much of it as tells its place among the others. */
struct rscope_line {
	uint64_t offset; /* after decompression */
	uint64_t length;
	uint64_t start_ns; /* of its agent */
	uint64_t time_ns;
	uint64_t frames;	/* that its agent had read, if from a capture */
	const char *name;	/* of its source; equal names are at one address */
	const char *host;	/* likewise; empty in older recordings */
	struct rscope_addr gid; /* its first port's first, or all zeroes */
	uint32_t part;
	uint32_t run;
	bool live;
	bool ended;
	enum __attribute__((packed)) {
		RSCOPE_LINE_UNUSED,
		RSCOPE_LINE_BASELINE,
		RSCOPE_LINE_INSIDE
	} use;
};

typedef RSCOPE_LIST(struct rscope_line) rscope_line_list;

struct rscope_recording_part {
	const char *path;
	FILE *plain;   /* held open, since the agent may rotate it; NULL while it is compressed */
	bool streamed; /* it has been decompressed for its lines before */
};

struct rscope_recording_parts {
	RSCOPE_LIST(struct rscope_recording_part) files;
	rscope_line_list lines;
	struct rscope_snapshot *notes; /* takes the warnings */
	char *text;
	size_t text_room;

	/* The one compressed file that is open. */
	struct rscope_input_control control;
	FILE *stream;
	const struct rscope_recording_part *stream_part;
	uint64_t stream_offset;
};

/* Lists the whole lines of the files, as they come. Close @parts either way. */
int rscope_open_recording_parts(struct rscope_recording_parts *parts, const char *const *paths,
				size_t count, struct rscope_snapshot *notes,
				struct rscope_error *error);

/* Gives NULL, and warns, if the line turns out to be damaged. */
int rscope_read_recorded_line(struct rscope_recording_parts *parts, const struct rscope_line *line,
			      json_t **report, struct rscope_error *error);

void rscope_close_recording_parts(struct rscope_recording_parts *parts);
