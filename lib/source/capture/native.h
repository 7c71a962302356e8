/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine built natively, for frames from files and pipes. One thread at a time may use it. */
#pragma once

#include "source/collect/tables.h"

struct rscope_native;

/* Returns NULL if there is no memory. */
struct rscope_native *rscope_native_new(const struct rscope_engine_options *options);
void rscope_native_free(struct rscope_native *engine);

void rscope_native_observe(struct rscope_native *engine, const struct rscope_arrival *arrival,
			   const __u8 *bytes, __u32 captured);

/* Optional, before each of those: the record's ->ahead, whose entry is then fetched early. */
void rscope_native_expect(struct rscope_native *engine, const __u8 *ahead);

/* No frame follows, and its QPs are read only once more. The report can then have their memory. */
void rscope_native_finish(struct rscope_native *engine);

struct rscope_tables *rscope_native_tables(struct rscope_native *engine);

/* @take gets each entry that a frame may be about to change. NULL ends that. */
typedef void rscope_touch_taker(void *context, enum rscope_table table, const void *value);
void rscope_native_tell_touches(struct rscope_native *engine, rscope_touch_taker *take,
				void *context);
