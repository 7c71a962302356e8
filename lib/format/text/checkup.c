// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/text/checkup.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#define SCHEMA 1
#define TEXT_COLUMN 26
#define LINE_WIDTH 80

static const char *const verdicts[] = {
	[RSCOPE_FINE] = "fine",
	[RSCOPE_UNAVAILABLE] = "unavailable",
	[RSCOPE_PROBLEM] = "problem",
};

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

static int write_json(FILE *out, const struct rscope_checkup *checkup)
{
	json_t *document = json_pack("{si s[]}", "schema", SCHEMA, "checks");
	int err = document ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < checkup->checks.count; i++) {
		const struct rscope_check *check = &checkup->checks.items[i];
		json_t *object = json_pack("{ss? ss ss ss? ss ss?}", "port", or_null(check->port.s),
					   "id", check->id, "verdict", verdicts[check->verdict],
					   "value", or_null(check->value), "text", check->text,
					   "fix", or_null(check->fix));

		if (json_array_append_new(json_object_get(document, "checks"), object))
			err = -ENOMEM;
	}
	if (!err && json_dumpf(document, out, JSON_INDENT(2)) && !ferror(out))
		err = -ENOMEM;
	if (!err)
		fputc('\n', out);
	json_decref(document);
	return err;
}

static void write_wrapped(FILE *out, const char *text)
{
	for (size_t column = TEXT_COLUMN; *text; text += strspn(text, " ")) {
		size_t length = strcspn(text, " ");

		if (column > TEXT_COLUMN && column + 1 + length > LINE_WIDTH) {
			fprintf(out, "\n%*s", TEXT_COLUMN, "");
			column = TEXT_COLUMN;
		}
		column +=
			fprintf(out, "%s%.*s", column > TEXT_COLUMN ? " " : "", (int)length, text);
		text += length;
	}
	fputc('\n', out);
}

static void write_text(FILE *out, const struct rscope_checkup *checkup)
{
	size_t problems = 0;

	for (size_t i = 0; i < checkup->checks.count; i++) {
		const struct rscope_check *check = &checkup->checks.items[i];
		bool problem = check->verdict == RSCOPE_PROBLEM;

		if (!i || strcmp(check->port.s, check[-1].port.s) != 0)
			fprintf(out, "%s%s\n", i ? "\n" : "",
				or_null(check->port.s) ?: "This host");
		fprintf(out, "  %-12s%-12s", problem ? "PROBLEM" : verdicts[check->verdict],
			check->id);
		write_wrapped(out, check->text);
		/* Never wrapped, so that it can be pasted. */
		if (*check->fix)
			fprintf(out, "%*sfix: %s\n", TEXT_COLUMN, "", check->fix);
		problems += problem;
	}
	fprintf(out, "\n%s.\n",
		problems ? rscope_count_text(problems, "problem").s : "No problems");
}

int rscope_write_checkup(FILE *out, const struct rscope_checkup *checkup, bool json)
{
	if (json)
		return write_json(out, checkup);
	write_text(out, checkup);
	return 0;
}
