/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the fuzz targets share. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "model/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is left of an input. */
struct input {
	const uint8_t *data;
	size_t size;
};

/* What the input lacks is zeroes. */
static inline void take(struct input *input, void *to, size_t bytes)
{
	size_t there = rscope_min(bytes, input->size);

	memset(to, 0, bytes);
	memcpy(to, input->data, there);
	input->data += there;
	input->size -= there;
}

/* A run of bytes after its length, in memory of just that size, so that reading past it shows. */
uint8_t *take_run(struct input *input, size_t *length);

#define require(condition) ((condition) ? (void)0 : abort())

/* The path of a file that has just these bytes, until the next call. */
const char *as_file(const uint8_t *data, size_t size);

/* Writes every export. The JSON must parse, and no text may hold an escape sequence. */
void export_all(const struct rscope_snapshot *snapshot);

/* One small native engine. Ending it checks that the flows add up, and exports them. */
void engine_start(void);
void engine_feed(const uint8_t *frame, size_t length, uint8_t how);
void engine_end(void);

/* Opens the input as 'read' and 'top -r' would, and exports what comes of it. */
void read_as_source(const uint8_t *data, size_t size);

/* The same for two files: a run, and the rest. */
void read_as_two_files(const uint8_t *data, size_t size);

struct rscope_control_parts;

/* A controller with its programs on the namespace's interface "near". It needs root. */
struct rscope_control_parts *control_start(void);
void control_end(void);
