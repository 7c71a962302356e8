// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints docs/reference/keys.md from the tables of fields. */
#include <ctype.h>
#include <stdio.h>

#include "model/metrics.h"

/* The schemas that have a heading, in the order in which they are first named. */
static const struct rscope_schema *sections[64] = { &rscope_snapshot_schema };
static size_t section_count = 1;

static void link_to(const struct rscope_schema *schema)
{
	size_t i = 0;

	while (i < section_count && sections[i] != schema)
		i++;
	if (i == section_count && i < RSCOPE_ARRAY_SIZE(sections))
		sections[section_count++] = schema;
	printf("[%c%s](#", tolower(*schema->name), schema->name + 1);
	for (const char *letter = schema->name; *letter; letter++)
		putchar(*letter == ' ' ? '-' : tolower(*letter));
	putchar(')');
}

static void list_names(const struct rscope_field *field)
{
	const char *previous = NULL;

	for (unsigned int value = 0; value <= field->most; value++) {
		const char *name = field->name_of(value);

		if (name && name != previous)
			printf("%s`%s`", previous ? ", " : "", name);
		previous = name ?: previous;
	}
}

static void print_value(const struct rscope_field *field)
{
	static const char *const types[RSCOPE_FIELD_ARRAY + 1] = {
		[RSCOPE_FIELD_NUMBER] = "integer", [RSCOPE_FIELD_FLAG] = "boolean",
		[RSCOPE_FIELD_REAL] = "number",	   [RSCOPE_FIELD_TIME] = "time",
		[RSCOPE_FIELD_BITS] = "integers",  [RSCOPE_FIELD_TEXT] = "text",
		[RSCOPE_FIELD_CONSTANT] = "text",  [RSCOPE_FIELD_ADDRESS] = "address",
		[RSCOPE_FIELD_MAC] = "address",	   [RSCOPE_FIELD_INTERFACE] = "text",
		[RSCOPE_FIELD_BUCKETS] = "pairs",
	};
	const struct rscope_schema *of = field->of ? field->of->whole ?: field->of : NULL;

	if (field->type == RSCOPE_FIELD_NAME)
		list_names(field);
	else if (field->counts)
		fputs("count", stdout);
	else if (of && of->name)
		link_to(of);
	else
		fputs(types[of && field->bare ? of->fields->type : field->type] ?: "object",
		      stdout);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables nest. */
static void print_rows(const struct rscope_schema *schema, const char *prefix)
{
	rscope_for_each_field(field, schema) {
		bool listed = field->type >= RSCOPE_FIELD_LIST && !field->by_name;
		char key[96], inner[sizeof(key) + 1];

		if (field->internal)
			continue;
		if (!field->name && field->help) {
			printf("| `%sNAME` | count | %s |\n", prefix, field->help);
			continue;
		}
		if (!field->name) {
			print_rows(field->of, prefix);
			continue;
		}
		snprintf(key, sizeof(key), "%s%s%s", prefix, field->name, listed ? "[]" : "");
		printf("| `%s` | ", key);
		print_value(field);
		printf(" | %s |\n", field->help ?: "");
		snprintf(inner, sizeof(inner), "%s.", key);
		if (field->of && !field->of->name && !field->of->whole && !field->by_name &&
		    !field->bare)
			print_rows(field->of, inner);
	}
}

int main(void)
{
	puts("# JSON keys\n\n"
	     "Every key of [the JSON report](output.md#the-json-report). What was not measured is `null`. A count\n"
	     "only grows; when a recording is read, it is what the window added.\n\n"
	     "`make reference` writes this page from the tables in `lib/model`.");
	for (size_t i = 0; i < section_count; i++) {
		printf("\n## %s\n\n| Key | Value | Meaning |\n|---|---|---|\n", sections[i]->name);
		print_rows(sections[i], "");
	}
	puts("\n## Counters\n\n"
	     "Scope `total` is in the totals alone, and `flow` is in each flow too. `peer` is also exported to\n"
	     "Prometheus for each peer and QP. `control` is in `control` alone. Only `rdma_packets` and\n"
	     "`multicast_packets` count the capture's own copies of a flow's packets.\n\n"
	     "| Name | Scope | Meaning |\n|---|---|---|");
	for (int i = 0; i < RSCOPE_COUNTERS; i++) {
		const char *scope = i < RSCOPE_FLOW_COUNTERS ? "flow" : "total";

		printf("| `%s` | %s | %s |\n", rscope_metrics[i].name,
		       rscope_metrics[i].headline ? "peer" : scope, rscope_metrics[i].help);
	}
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		printf("| `%s` | control | %s |\n", rscope_control_metrics[i].name,
		       rscope_control_metrics[i].help);
	return 0;
}
