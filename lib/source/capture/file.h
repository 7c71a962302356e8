/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One pcap or pcapng file, or pipe, read a record ahead. */
#pragma once

#include "source/capture/pcap.h"
#include "source/capture/pcapng.h"
#include "util/error.h"

/* Added to every timestamp, because 0 means "never" and generated captures often start at it. */
#define RSCOPE_CAPTURE_CLOCK_AHEAD_NS 1

struct rscope_capture_file {
	char name[256]; /* for messages */
	struct rscope_blocks *blocks;
	struct rscope_pcap pcap; /* it has no handle if the file is pcapng */
	struct rscope_pcapng pcapng;
	struct rscope_record record;
	uint64_t records;
	uint64_t foreign_records; /* skipped for their link type */
	int foreign_link_type;
	bool has_record;
	struct rscope_error damage; /* why it ended early; empty if it did not */
};

/* The path, or words for "-". */
const char *rscope_capture_name(const char *path);

/* Reads up to the first record. On failure there is nothing to close. */
int rscope_capture_file_open(struct rscope_capture_file *file, const char *path,
			     struct rscope_input_control *control, struct rscope_error *error);

/* Moves to the next record, and sets ->has_record. */
void rscope_capture_file_advance(struct rscope_capture_file *file);

const char *rscope_link_name(int link_type);

/* Adds what the capturing tool said it dropped. Returns false if it did not say. */
bool rscope_capture_file_drops(const struct rscope_capture_file *file, uint64_t *drops);

void rscope_capture_file_close(struct rscope_capture_file *file);
