/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A JSON report, back as a snapshot. Anything missing or mistyped reads as not measured. */
#pragma once

#include <jansson.h>

#include "model/snapshot.h"

/* Whether it is a report at all, and not one of a later schema. */
bool rscope_json_is_report(const json_t *report);

/*
 * Replaces all of the snapshot but its name, its warnings and whether it has ended. Its times are
 * then on the wall clock, and its flows are in @pool, which is cleared first. Returns 0 or -ENOMEM.
 */
int rscope_read_json(struct rscope_snapshot *snapshot, struct rscope_pool *pool,
		     const json_t *report);

/* One member of an object, or 0. A time is in nanoseconds since the epoch. */
uint64_t rscope_json_number(const json_t *object, const char *key);
uint64_t rscope_json_time(const json_t *object, const char *key);

/* A defused copy that lasts as long as the program. Past a few thousand, it is "?". */
const char *rscope_lasting_text(const char *text);
