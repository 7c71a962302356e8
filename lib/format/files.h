/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Files that others read while we write. None is ever left with half a record in it. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>

#include "format/destination.h"
#include "util/spool.h"

/* node_exporter reads *.prom, so it does not see a file that is still being written. */
#define RSCOPE_UNFINISHED_SUFFIX ".new"

/* Writes the content. Returns 0 or a negative errno, as do the functions below. */
typedef int rscope_content(FILE *out, const void *context);

/* Writes through a stream of its own, and leaves @fd open. */
int rscope_write_to_fd(int fd, rscope_content *write, const void *context);

/* Puts the content into a new record, which the caller frees either way. */
int rscope_make_record(struct rscope_record *record, rscope_content *write, const void *context);

/* Waits for as long as the reader of @fd takes. */
int rscope_write_record(int fd, struct rscope_record *record);

/* Returns a descriptor, or a negative errno. The file takes the place of @old, if there was one. */
int rscope_create_file(int folder, const char *name, const struct stat *old, mode_t new_mode);

/* Readers see the old file or the new one, whole, and with the same owner and mode. */
int rscope_replace_file(const struct rscope_destination *to, struct rscope_record *record);

/* The same, but a file that is new is for its owner alone. */
int rscope_replace_private_file(const struct rscope_destination *to, struct rscope_record *record);

struct rscope_journal_limits {
	uint64_t max_bytes; /* 0 for none. Only a file with one record in it can be larger. */
	unsigned int keep;  /* rotated files */
	bool no_compression;
};

struct rscope_appended {
	unsigned int set_aside_as;
	bool rotated;
};

#define RSCOPE_SET_ASIDE_SUFFIX ".old"
#define RSCOPE_OTHER_HEADER EMEDIUMTYPE

/*
 * Adds to a file that is rotated by size, as format/rotation.h describes. Each part
 * starts with @header. It is opened anew each time, so others can rotate it too.
 *
 * A file that starts with anything else becomes FILE.old1, or the first such name that is free,
 * and @done->set_aside_as is set to that number. Behind a descriptor it cannot be renamed, and the
 * result is -RSCOPE_OTHER_HEADER.
 */
int rscope_append_to_file(const struct rscope_destination *to,
			  const struct rscope_journal_limits *limits, struct rscope_record *header,
			  struct rscope_record *record, struct rscope_appended *done);
