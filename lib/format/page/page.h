/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A snapshot and its history as one HTML file, with no script and nothing to fetch. */
#pragma once

#include <stdio.h>

#include "model/history/history.h"

#define RSCOPE_PAGE_START "<!DOCTYPE html>"

/* Returns 0 or -ENOMEM; a write error is left on the stream. */
int rscope_write_page(FILE *out, const struct rscope_snapshot *snapshot,
		      const struct rscope_history *history);
