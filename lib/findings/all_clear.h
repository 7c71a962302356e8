/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What "no findings" rests on, and what it cannot speak for. */
#pragma once

#include "model/snapshot.h"

struct rscope_all_clear {
	bool is_empty;	 /* nothing at all was judged, and there is no text */
	bool has_doubts; /* something that could be wrong cannot be seen */
	char text[1024];
};

struct rscope_all_clear rscope_all_clear(const struct rscope_snapshot *snapshot);
