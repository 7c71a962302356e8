/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Results are built as JSON, and the text is read from that, so the two cannot disagree. */
#pragma once

#include <jansson.h>

enum unit {
	IN_BYTES,
	IN_BYTES_A_SECOND,
	IN_NS,
	IN_NS_A_BYTE,
	AS_PERCENTAGES, /* an array of fractions */
	AS_FRACTION,
	AS_COUNT,
	AS_YES_OR_NO,
};

/* A table's rows end with one that has no key. */
struct row {
	const char *key;
	const char *label;
	enum unit unit;
};

/* Takes over @value. */
void put(json_t *object, const char *key, json_t *value);
void append(json_t *array, json_t *value);

/* These two put null for what was not measured, which is NAN. */
void put_whole(json_t *object, const char *key, double value);
void put_real(json_t *object, const char *key, double value);

void print_json(const json_t *results);

/* With two columns there is a third: the second's values divided by the first's. */
void print_heading(const char *title, const char *const *names, size_t count);

/* A row that the first column lacks is left out. */
void print_rows(const struct row *rows, json_t *const *columns, size_t count);
