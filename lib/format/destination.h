/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a path leads, found so that another user cannot send what is written somewhere else. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "util/error.h"

struct rscope_destination {
	int folder;
	char name[PATH_MAX]; /* after a failure, all of the path that is left */
	struct stat file;    /* zeroes if there is none yet */
	bool is_stream;	     /* a pipe, a device or a descriptor: it can only be added to */
};

/* Returns 0, or a negative errno with its cause worded. Close it either way. */
int rscope_find_destination(const char *path, struct rscope_destination *to,
			    struct rscope_error *error);
void rscope_close_destination(struct rscope_destination *to);

bool rscope_is_same_file(const struct stat *a, const struct stat *b);

/* If @b is in @a's folder and its name begins with @a's, returns the rest of it; or else NULL. */
const char *rscope_name_suffix(const struct rscope_destination *a,
			       const struct rscope_destination *b);
