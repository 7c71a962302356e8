/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A snapshot as text. Each returns 0 or -ENOMEM; a write error is left on the stream. */
#pragma once

#include <stdio.h>

#include "model/snapshot.h"

/* Long lists are cut to what a person can read, unless @everything. */
int rscope_write_report(FILE *out, const struct rscope_snapshot *snapshot, bool everything);

/* One JSON document and a newline. With @one_line that is the only newline. */
int rscope_write_json(FILE *out, const struct rscope_snapshot *snapshot, bool one_line);

/* A JSON document of @count of control's lists, starting with the one whose key is @first. */
int rscope_write_control_lists(FILE *out, const struct rscope_control *control, const char *first,
			       size_t count);

/* A row for each flow, port and finding, and for each part of rate control, under one header. */
int rscope_write_csv_header(FILE *out);
int rscope_write_csv(FILE *out, const struct rscope_snapshot *snapshot);

struct rscope_prometheus_options {
	size_t max_series; /* of peers and QPs; the totals are always there */
	bool per_qp;
	const struct rscope_ledger *ledger; /* that has taken the snapshot; or NULL */
};

int rscope_write_prometheus(FILE *out, const struct rscope_snapshot *snapshot,
			    const struct rscope_prometheus_options *options);
