/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An agent's JSON report, back as a snapshot. Anything missing or mistyped reads as not measured.
 */
#pragma once

#include <jansson.h>

#include "source/collect/collector.h"

/* What a snapshot that was read from JSON points to. */
struct rscope_import {
	RSCOPE_LIST(struct rscope_flow *) flows;
};

/* Whether it is a report at all, and not one of a later schema. */
bool rscope_import_accepts(const json_t *report);

/* The report's "time", in nanoseconds since the epoch, or 0. */
uint64_t rscope_import_time(const json_t *report);

/*
 * Replaces all of the collector's snapshot but its name, its warnings and whether it has ended.
 * Times are then on the wall clock. Returns 0 or -ENOMEM.
 */
int rscope_import(struct rscope_import *import, struct rscope_collector *collector,
		  const json_t *report);

/* Applies the collector's filter to its snapshot, and sums the flows into peers. Likewise. */
int rscope_import_conclude(struct rscope_collector *collector);

void rscope_import_free(struct rscope_import *import);
