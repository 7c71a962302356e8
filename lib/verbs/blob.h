/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Bytes that applications carry between hosts. In every version they start with a magic of four
 * bytes and a version of one, and end with a sum of four.
 */
#pragma once

#include <stddef.h>

#include "datapath/wire/base.h"

struct rscope_blob_kind {
	__u32 magic;
	__u8 version;
	size_t size;
	const char *name;  /* "description" */
	const char *whose; /* "a table's" */
	const char *maker; /* the call that gives it */
};

/* Fills in the magic, the version and the sum. */
void rscope_seal_blob(const struct rscope_blob_kind *kind, __u8 *bytes);

/* Returns 0, or a worded errno. */
int rscope_check_blob(const struct rscope_blob_kind *kind, const __u8 *bytes);
