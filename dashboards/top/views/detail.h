/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The detail pane's parts, for flows, sums of them, ports and owners. */
#pragma once

#include "top/view.h"

void top_write_flow(struct top_pen *pen, const struct top_row *row);
void top_write_port(struct top_pen *pen, const struct top_row *row);

/* Sections for all that is known of an owner, if anything is. */
void top_write_owner(struct top_pen *pen, const struct rscope_owner *owner);

/* As items of the current section. */
void top_write_qp(struct top_pen *pen, const struct rscope_snapshot *snapshot,
		  const struct rscope_local_qp *qp);

/* The rates, the operations, and the counters that are not 0. */
void top_write_traffic(struct top_pen *pen, const struct top_row *row);

/* The quantiles, what they cover, and the histogram. */
void top_write_rtt(struct top_pen *pen, const char *label, const struct rscope_histogram *rtt,
		   const char *meaning);

/* Bars over a logarithmic time axis. The histogram must have samples. */
void top_write_histogram(struct top_pen *pen, const struct rscope_histogram *histogram);
