// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/page/html.h"

#include <stdarg.h>
#include <string.h>

#include "format/text/report.h"

static void write_text(FILE *out, const char *text, size_t length)
{
	char *copy = strndup(text, length);

	if (!copy)
		return;
	rscope_defuse(copy);
	for (const char *at = copy; *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc(*at, out);
	}
	free(copy);
}

/* NOLINTBEGIN(bugprone-branch-clone): the types differ. */
static void write_conversion(FILE *out, const char *spec, va_list *arguments)
{
	char kind = spec[strlen(spec) - 1];
	const char *text;

	if (kind == 's') {
		text = va_arg(*arguments, const char *);
		write_text(out, text, spec[1] == '.' ? strtoul(spec + 2, NULL, 10) : strlen(text));
	} else if (kind == '%') {
		fputc('%', out);
	} else if (kind == 'f' || kind == 'g') {
		fprintf(out, spec, va_arg(*arguments, double));
	} else if (strstr(spec, "ll")) {
		fprintf(out, spec, va_arg(*arguments, long long));
	} else if (strpbrk(spec, "lz")) {
		fprintf(out, spec, va_arg(*arguments, long));
	} else {
		fprintf(out, spec, va_arg(*arguments, int));
	}
}
/* NOLINTEND(bugprone-branch-clone) */

void rscope_html(const struct page *page, const char *format, ...)
{
	va_list arguments;
	char spec[16];

	va_start(arguments, format);
	while (*format) {
		size_t length = strcspn(format, "%");

		if (length) {
			fwrite(format, 1, length, page->out);
		} else {
			length = 2 + strspn(format + 1, "0123456789.+lz");
			snprintf(spec, sizeof(spec), "%.*s", (int)length, format);
			write_conversion(page->out, spec, &arguments);
		}
		format += length;
	}
	va_end(arguments);
}

struct rscope_text rscope_page_time(const struct page *page, uint64_t ns)
{
	return rscope_time_of_day(page->snapshot, ns);
}

void rscope_page_begin_table(const struct page *page, const char *id, const char *columns)
{
	rscope_html(page, "<div class=wide><table id=\"%s\" class=list><thead><tr>", id);
	for (; *columns; columns += *columns == '|') {
		bool numbers = *columns == '>';
		size_t length = strcspn(columns += numbers, "|");

		fputs(numbers ? "<th class=n>" : "<th>", page->out);
		write_text(page->out, columns, length);
		columns += length;
	}
	fputs("<tbody>\n", page->out);
}

void rscope_page_end_table(const struct page *page, size_t count, size_t shown)
{
	fputs("</table></div>\n", page->out);
	if (shown < count)
		rscope_html(page,
			    "<p class=note>And %zu more, which <code>--json</code> lists.</p>\n",
			    count - shown);
}

void rscope_page_count(const struct page *page, uint64_t count, bool bad)
{
	rscope_html(page, "<td class=\"n%s\">%" PRIu64, bad && count ? " bad" : "", count);
}

void rscope_page_duration(const struct page *page, uint64_t ns)
{
	rscope_html(page, "<td class=n>%s", ns ? rscope_duration_text(ns).s : "–");
}
