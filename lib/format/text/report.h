/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the report for a person are written with. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "format/format.h"

#define WIDTH 100
#define SHORT_FLOWS 40
#define SHORT_LIST 20
#define SHORT_ALIKE 3 /* of one kind, since every host tells the same of a dead peer */

struct report {
	FILE *out;
	const struct rscope_snapshot *snapshot;
	bool everything;
};

/* Text that is broken into lines between words. */
struct paragraph {
	FILE *out;
	int indent;
	int column;
};

static inline void add_word(struct paragraph *paragraph, const char *word, int length)
{
	if (paragraph->column && paragraph->column + 1 + length > WIDTH) {
		fputc('\n', paragraph->out);
		paragraph->column = 0;
	}
	paragraph->column += fprintf(paragraph->out, "%*s%.*s",
				     paragraph->column ? 1 : paragraph->indent, "", length, word);
}

static inline __attribute__((format(printf, 3, 4))) void wrap(FILE *out, int indent,
							      const char *format, ...)
{
	struct paragraph paragraph = { out, indent, 0 };
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const char *word = text; *word; word += strspn(word, " ")) {
		/* A command of ours stays on one line, so that it can be pasted. */
		size_t length = strncmp(word, "'rdmascope ", strlen("'rdmascope "))
					? 0
					: 1 + strcspn(word + 1, "'");

		length += strcspn(word + length, " ");
		add_word(&paragraph, word, (int)length);
		word += length;
	}
	fputc('\n', out);
}

static inline size_t shown_of(const struct report *report, size_t count, size_t limit)
{
	return report->everything ? count : rscope_min(count, limit);
}

static inline void note_cut(const struct report *report, size_t count, size_t shown)
{
	if (shown < count)
		fprintf(report->out, "  and %zu more; --all lists them\n", count - shown);
}

/* Lists never break inside an item. */
static inline __attribute__((format(printf, 2, 3))) void add_item(struct paragraph *list,
								  const char *format, ...)
{
	va_list arguments;
	char item[128];

	va_start(arguments, format);
	vsnprintf(item, sizeof(item), format, arguments);
	va_end(arguments);
	if (list->column)
		list->column += fprintf(list->out, ",");
	add_word(list, item, (int)strlen(item));
}

/* With the date too, if that is not the day on which the report starts. */
struct rscope_text rscope_time_of_day(const struct rscope_snapshot *snapshot, uint64_t ns);

static inline bool has_several_hosts(const struct report *report)
{
	return report->snapshot->chronicle.hosts.count > 1;
}

/* Ends a row with the other end's host and owner, where they are known. */
static inline void end_with_peer(FILE *out, const struct rscope_ends *ends)
{
	if (ends->peer_host)
		fprintf(out, ", with %s%s%s",
			ends->peer_owner ? rscope_owner_text(ends->peer_owner).s : "",
			ends->peer_owner ? " on " : "", ends->peer_host);
	fputc('\n', out);
}

void rscope_report_timeline(const struct report *report);
void rscope_report_findings(const struct report *report);
void rscope_report_segments(const struct report *report);
void rscope_report_probes(const struct report *report);
void rscope_report_control(const struct report *report);

/* Returns 0 or -ENOMEM. */
int rscope_report_qps(const struct report *report);
