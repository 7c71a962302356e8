/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The full-screen view. */
#pragma once

#include "model/snapshot.h"
#include "util/error.h"

struct rscope_top_feed {
	/* Takes a new snapshot. The one before, and every flow in it, is no longer valid. */
	int (*refresh)(void *context, const struct rscope_snapshot **snapshot,
		       struct rscope_error *error);
	void *context;
	uint64_t interval_ns;
	int stop_fd; /* readable when a signal has asked the program to end */
	int done_fd; /* readable once the source has ended: one more refresh is then the last */
	/* For a recording: the next refresh is of this time on the wall clock. It may change
	 * done_fd. */
	int (*seek)(struct rscope_top_feed *feed, uint64_t ns, struct rscope_error *error);
};

/*
 * Returns 0 when the user quits or a signal asks, with the terminal restored. Keys are read from
 * the terminal itself, since standard input may be a capture.
 */
int rscope_top(struct rscope_top_feed *feed, struct rscope_error *error);

/*
 * Prints the header and the tables as plain text at each refresh, @count times (0 for no limit) or
 * to the end. A capture file is printed once, when it has been read.
 */
int rscope_top_batch(const struct rscope_top_feed *feed, uint64_t count,
		     struct rscope_error *error);
