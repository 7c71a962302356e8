/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Spans and times as people type them, in the forms that journalctl takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Seconds, or with units: "2.5", "100ms", "10 min", "1h 30m". */
bool rscope_span_parse(const char *text, uint64_t *ns);

/*
 * A date as rscope_time_parse() takes it; "now", "today", "yesterday" or "tomorrow", the last three
 * with or without a time; a time of today, "04:35"; or "-10m" or "10 min ago". A time is local,
 * unless it ends in "UTC" or a zone. All are in nanoseconds since the epoch.
 */
bool rscope_when_parse(const char *text, uint64_t now_ns, uint64_t *ns);
