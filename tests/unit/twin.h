/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A second engine that takes no quick way, to hold the first one to. */
#pragma once

#include "source/collect/collector.h"

void twin_start(struct rscope_engine_options engine,
		const struct rscope_collector_options *collector);
void twin_stop(void);
void twin_feed(const struct rscope_arrival *arrival, const uint8_t *bytes, uint32_t captured);

/* Whether every entry is the same to the byte. Then it retires what a collector would at @now_ns.
 */
bool twin_agrees(struct rscope_tables *tables, uint64_t now_ns);
