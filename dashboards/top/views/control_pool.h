/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What Control says below its table: the pool of credits, and which ports are within its reach. */
#pragma once

#include "top/view.h"

void top_write_pool(struct top_pen *pen, const struct rscope_snapshot *snapshot);

/* The long form for one port, as sections of its detail pane. */
void top_write_reach(struct top_pen *pen, const struct rscope_port *port);
