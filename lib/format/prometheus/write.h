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

static inline void write_seconds(FILE *out, uint64_t ns)
{
	fprintf(out, " %" PRIu64 ".%09" PRIu64 "\n", (uint64_t)(ns / RSCOPE_SECOND),
		(uint64_t)(ns % RSCOPE_SECOND));
}

/* Things of one kind, and what their series are told apart by. */
struct rscope_subjects {
	const char *prefix;
	const struct rscope_schema *schema;
	const void *items;
	size_t count;
	bool are_pointers;
	bool headlines_only;
	void (*write_labels)(FILE *out, const void *item); /* NULL for a single one */
};

/* A family for each field that has a metric. What was not measured has no series. */
void rscope_write_families(FILE *out, const struct rscope_subjects *subjects);

/* The same for a thing that there is one of. */
static inline void write_fields(FILE *out, const char *prefix, const struct rscope_schema *schema,
				const void *item)
{
	rscope_write_families(out, &(struct rscope_subjects){ prefix, schema, item, .count = 1 });
}

/* Writes name="value" and a comma, unless it is the @last. The value may be any defused text. */
void rscope_write_label(FILE *out, const char *name, const char *value, bool last);
void rscope_write_owner_labels(FILE *out, const struct rscope_owner *owner);

void rscope_write_host_metrics(FILE *out, const struct rscope_host *host);

/* Takes the series that it writes off @options->max_series. Returns 0 or -ENOMEM. */
int rscope_write_control_metrics(FILE *out, const struct rscope_control *control,
				 struct rscope_prometheus_options *options);

/* From @options->ledger. In all else it is like that. */
int rscope_write_verbs_metrics(FILE *out, struct rscope_prometheus_options *options,
			       bool has_packets);
