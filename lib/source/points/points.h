/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Captures of the same packets at several points, as one capture that has each packet once. */
#pragma once

#include "model/filter.h"
#include "source/capture/merge.h"
#include "source/collect/tables.h"

struct rscope_points;

/* Reads the files through once. Gives NULL in @points if no two hold the same packets. */
int rscope_points_open(const char *const *paths, size_t count,
		       const struct rscope_input_control *control, struct rscope_snapshot *notes,
		       struct rscope_points **points, struct rscope_error *error);

/* As rscope_capture_next(). */
int rscope_points_next(struct rscope_points *points, const struct rscope_record **record,
		       struct rscope_error *error);

/* Counts the latest record into the segments, if the engine's @tables take it for RDMA. */
int rscope_points_count(struct rscope_points *points, struct rscope_tables *tables,
			struct rscope_error *error);

/* Gives the points and the segments, after the last record. */
int rscope_points_conclude(struct rscope_points *points, const struct rscope_filter *filter,
			   struct rscope_path *path, struct rscope_error *error);

double rscope_points_progress(const struct rscope_points *points);
void rscope_points_close(struct rscope_points *points);
