// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The head of a report on recordings: who failed first, and then what happened in order. */
#include "format/text/report.h"

struct kind {
	const char *name;
	size_t count;
};

/* Gives NULL once there are more kinds than lines to show them on. */
static struct kind *kind_of(struct kind kinds[SHORT_LIST], const char *name)
{
	for (size_t i = 0; i < SHORT_LIST; i++) {
		kinds[i].name = kinds[i].name ?: name;
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	}
	return NULL;
}

static void write_entries(const struct report *report)
{
	const struct rscope_chronicle *chronicle = &report->snapshot->chronicle;
	struct kind kinds[SHORT_LIST] = { 0 };
	size_t shown = 0;
	int width = 0;

	rscope_list_for_each(host, &chronicle->hosts)
		width = rscope_max(width, (int)strlen(host->name));
	fputs("Timeline, in UTC by each host's own clock\n", report->out);
	rscope_list_for_each(entry, &chronicle->entries) {
		struct kind *kind = kind_of(kinds, entry->kind);

		if (!report->everything && (!kind || kind->count++ >= SHORT_ALIKE))
			continue;
		fprintf(report->out, "  %s  %-*s  %s\n",
			rscope_time_of_day(report->snapshot, entry->ns).s, width, entry->host,
			entry->kind);
		wrap(report->out, 4, "%s", entry->text);
		shown++;
	}
	note_cut(report, chronicle->entries.count, shown);
	fputc('\n', report->out);
}

void rscope_report_timeline(const struct report *report)
{
	const struct rscope_chronicle *chronicle = &report->snapshot->chronicle;

	/* One host's findings say who it waited for, and are in order enough. */
	if (*chronicle->verdict && (*chronicle->first_host || has_several_hosts(report))) {
		wrap(report->out, 0, "%s", chronicle->verdict);
		fputc('\n', report->out);
	}
	if (has_several_hosts(report) && chronicle->entries.count)
		write_entries(report);
}
