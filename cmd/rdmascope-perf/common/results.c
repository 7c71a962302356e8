// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "results.h"

#include <math.h>
#include <string.h>

#include "perf.h"
#include "util/text.h"

#define LABEL "%-32s"
#define CELL " %16s"

void put(json_t *object, const char *key, json_t *value)
{
	allocated(json_object_set_new(object, key, value) ? NULL : object);
}

void append(json_t *array, json_t *value)
{
	allocated(json_array_append_new(array, value) ? NULL : array);
}

void put_whole(json_t *object, const char *key, double value)
{
	put(object, key, isfinite(value) ? json_integer(llround(value)) : json_null());
}

void put_real(json_t *object, const char *key, double value)
{
	put(object, key, isfinite(value) ? json_real(value) : json_null());
}

void print_json(const json_t *results)
{
	json_dumpf(results, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
	putchar('\n');
}

void print_heading(const char *title, const char *const *names, size_t count)
{
	printf("\n" LABEL, title);
	for (size_t i = 0; i < count; i++)
		printf(CELL, names[i]);
	puts(count == 2 ? "     ratio" : "");
}

static struct rscope_text percentages_text(const json_t *fractions)
{
	struct rscope_text text = { "" };

	for (size_t i = 0, at = 0; i < json_array_size(fractions); i++, at = strlen(text.s)) {
		if (at + sizeof(" 100.0% ...") > sizeof(text.s)) {
			snprintf(text.s + at, sizeof(text.s) - at, " ...");
			break;
		}
		snprintf(text.s + at, sizeof(text.s) - at, "%s%.1f%%", i ? " " : "",
			 100 * json_number_value(json_array_get(fractions, i)));
	}
	return text;
}

static struct rscope_text cell_text(const json_t *value, enum unit unit)
{
	double number = json_number_value(value);
	struct rscope_text text = { "-" };

	if (!value || json_is_null(value))
		return text;
	switch (unit) {
	case IN_BYTES:
		return rscope_bytes_text(number);
	case IN_NS:
		return rscope_duration_text((uint64_t)number);
	case AS_PERCENTAGES:
		return percentages_text(value);
	case IN_BYTES_A_SECOND:
		snprintf(text.s, sizeof(text.s), "%.32s/s", rscope_bytes_text(number).s);
		break;
	case IN_NS_A_BYTE:
		snprintf(text.s, sizeof(text.s), "%.4f ns/B", number);
		break;
	case AS_FRACTION:
		snprintf(text.s, sizeof(text.s), "%.3f", number);
		break;
	case AS_COUNT:
		snprintf(text.s, sizeof(text.s), "%.0f", number);
		break;
	case AS_YES_OR_NO:
		snprintf(text.s, sizeof(text.s), "%s", json_is_true(value) ? "yes" : "NO");
		break;
	}
	return text;
}

void print_rows(const struct row *rows, json_t *const *columns, size_t count)
{
	for (const struct row *row = rows; row->key; row++) {
		const json_t *first = json_object_get(columns[0], row->key);
		const json_t *last = json_object_get(columns[count - 1], row->key);

		if (!first)
			continue;
		printf("  %-30s", row->label);
		for (size_t i = 0; i < count; i++)
			printf(CELL, cell_text(json_object_get(columns[i], row->key), row->unit).s);
		if (count == 2 && json_number_value(first) > 0 && json_is_number(last))
			printf(" %9.3g", json_number_value(last) / json_number_value(first));
		putchar('\n');
	}
}
