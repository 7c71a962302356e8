/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The older parts of a file that is rotated: FILE.1 or FILE.1.zst is the newest, and so on. */
#pragma once

#include "format/files.h"

#define RSCOPE_PACKED_SUFFIX ".zst"

/* Frees the file's name. If parts are compressed, it becomes FILE.0, and waits there for that. */
int rscope_rotate(const struct rscope_destination *to, const struct rscope_journal_limits *limits);

/*
 * Compresses FILE.0 onto the end of FILE.1.zst, or into a new part if that one is full. FILE.0
 * stays until all of it is written. *@ratio is set to how many times smaller it became, and
 * *@moved_ns follows the work. Returns 0, -ENOENT if there is no FILE.0, or another negative errno.
 */
int rscope_pack_rotated(const struct rscope_destination *to,
			const struct rscope_journal_limits *limits,
			const struct rscope_record *header, double *ratio, uint64_t *moved_ns);
