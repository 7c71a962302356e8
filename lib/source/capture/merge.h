/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Any number of files as one capture: rotated ones in turn, overlapping ones merged by time. */
#pragma once

#include "model/snapshot.h"
#include "source/capture/file.h"

struct rscope_capture;

/*
 * Checks the files that can be read twice, without waiting on pipes. @notes gets interface names,
 * warnings and counts of drops while reading.
 */
int rscope_capture_open(const char *const *paths, size_t count,
			const struct rscope_input_control *control, struct rscope_snapshot *notes,
			struct rscope_capture **capture, struct rscope_error *error);

/* Returns 1 with a record that is ready for the engine, 0 at the end, or a negative errno. */
int rscope_capture_next(struct rscope_capture *capture, const struct rscope_record **record,
			struct rscope_error *error);

bool rscope_capture_has_pipe(const struct rscope_capture *capture);

/* From 0 to 1, or negative if the size is not known. Any thread may ask. */
double rscope_capture_progress(const struct rscope_capture *capture);

void rscope_capture_close(struct rscope_capture *capture);
