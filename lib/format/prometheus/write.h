/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the Prometheus file are written with. */
#pragma once

#include <inttypes.h>

#include "format/format.h"

static inline void declare(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP rdmascope_%s %s\n# TYPE rdmascope_%s %s\n", name, help, name, type);
}

static inline void write_single(FILE *out, const char *name, const char *type, const char *help,
				uint64_t value)
{
	declare(out, name, type, help);
	fprintf(out, "rdmascope_%s %" PRIu64 "\n", name, value);
}

/* Writes name="value" and a comma, unless it is the @last. The value may be any defused text. */
void rscope_write_label(FILE *out, const char *name, const char *value, bool last);
void rscope_write_owner_labels(FILE *out, const struct rscope_owner *owner);

void rscope_write_host_metrics(FILE *out, const struct rscope_host *host);

/* Takes the series that it writes off @options->max_series. Returns 0 or -ENOMEM. */
int rscope_write_control_metrics(FILE *out, const struct rscope_control *control,
				 struct rscope_prometheus_options *options);
