// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of warnings about the source, of which the header has room for only one line. */
#include <errno.h>

#include "top/cells.h"

static struct top_cell text(const struct top_row *row, int unused)
{
	const struct rscope_warning *warning = row->item;

	return top_cell("%s", warning->text);
}

static const struct top_column columns[] = {
	{ "WARNING", "a problem with the source, not with the traffic", TOP_ESSENTIAL,
	  .words = text, .fills = true },
};

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < snapshot->warnings.count; i++)
		if (!top_add_row(rows, &snapshot->warnings.items[i], i))
			return -ENOMEM;
	return 0;
}

static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	return snapshot->warnings.count ? TOP_WARNING : TOP_PLAIN;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	return "The source has given no warnings.";
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_warning *warning = row->item;

	top_wrap(pen, TOP_PLAIN, "%s", warning->text);
}

const struct top_view top_warnings_view = {
	.name = "Warnings",
	.short_name = "Warn",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "WARNING",
	.opens_with_detail = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.urgency = urgency,
};
