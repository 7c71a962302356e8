// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Metric families, from the tables of fields. */
#include <string.h>

#include "format/prometheus/write.h"

/* The objects that lead from a subject to one of its fields. */
struct way {
	const struct rscope_field *field;
	const struct way *outer;
};

void rscope_write_label(FILE *out, const char *name, const char *value, bool last)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputs(last ? "\"" : "\",", out);
}

void rscope_write_owner_labels(FILE *out, const struct rscope_owner *owner)
{
	rscope_write_label(out, "command", owner->command, false);
	rscope_write_label(out, "slurm_job", owner->job, false);
	if (*owner->pod_name) {
		rscope_write_label(out, "pod_namespace", owner->pod_namespace, false);
		rscope_write_label(out, "pod_name", owner->pod_name, false);
	}
	rscope_write_label(out, "pod_uid", owner->pod, true);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */

/* The struct that has the way's last field, or NULL if that is not known. */
static const void *follow(const struct way *way, const void *item)
{
	if (way->outer) {
		item = follow(way->outer, item);
		item = item ? rscope_field_object(way->outer->field, item) : NULL;
	}
	return item && rscope_field_is_known(way->field, item) ? item : NULL;
}

static void write_sample(FILE *out, const struct rscope_field *field, const void *item)
{
	const struct rscope_reading *reading = rscope_field_place(field, item);
	uint64_t value = field->of ? reading->total : rscope_field_number(field, item);

	if (strstr(field->metric, "_seconds"))
		write_seconds(out, value);
	else
		fprintf(out, " %" PRIu64 "\n", value);
}

static void write_family(FILE *out, const struct rscope_subjects *subjects, const struct way *way)
{
	const struct rscope_field *field = way->field;
	bool counts = field->counts || field->of, declared = false;
	char name[128];

	snprintf(name, sizeof(name), "%s%s%s", subjects->prefix, field->metric,
		 counts ? "_total" : "");
	for (size_t i = 0; i < subjects->count; i++) {
		const void *subject =
			subjects->are_pointers
				? ((const void *const *)subjects->items)[i]
				: (const char *)subjects->items + i * subjects->schema->size;
		const void *item = follow(way, subject);

		if (!item || (field->of && !rscope_has_total(rscope_field_place(field, item))))
			continue;
		if (!declared)
			declare(out, name, counts ? "counter" : "gauge", field->help);
		declared = true;
		fprintf(out, "rdmascope_%s", name);
		if (subjects->write_labels) {
			fputc('{', out);
			subjects->write_labels(out, subject);
			fputc('}', out);
		}
		write_sample(out, field, item);
	}
}

static void write_within(FILE *out, const struct rscope_subjects *subjects,
			 const struct rscope_schema *schema, const struct way *outer)
{
	rscope_for_each_field(field, schema) {
		const struct way way = { field, outer };

		if (field->metric && (!subjects->headlines_only || field->headline))
			write_family(out, subjects, &way);
		/* Control has a prefix of its own. */
		else if (field->type == RSCOPE_FIELD_OBJECT && field->of != &rscope_control_schema)
			write_within(out, subjects, field->of, &way);
	}
}
/* NOLINTEND(misc-no-recursion) */

void rscope_write_families(FILE *out, const struct rscope_subjects *subjects)
{
	write_within(out, subjects, subjects->schema, NULL);
}
