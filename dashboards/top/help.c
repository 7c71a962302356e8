// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The help page: the keys, and the columns of the view that is open. */
#include "top/state.h"

#define MARGIN 20

static const struct {
	const char *keys;
	const char *action;
} keys[] = {
	{ "Up Down k j", "select a row, and stay on it; also PgUp PgDn Home End" },
	{ "Enter", "go from a finding or a process to its flows; elsewhere, as d" },
	{ "d", "show or hide the selected row's detail" },
	{ "Left Right", "scroll the detail" },
	{ "Tab Shift-Tab 1-9", "switch view" },
	{ "< >", "sort by the column to the left or right" },
	{ "F6 s", "sort by a column from a list" },
	{ "I", "invert the order" },
	{ "F4 /", "keep the rows that contain every word typed" },
	{ "Esc", "clear the filter, close the detail, go back, or let go of the row" },
	{ "p Space", "pause the display; counting goes on" },
	{ "[ ] { } t", "in a replay, go back or on by 10 s or 10 min, or to a time" },
	{ "F1 ? h", "this help" },
	{ "F10 q", "quit" },
};

static void write_entry(struct top_pen *pen, const char *term, const char *meaning)
{
	top_print(pen, TOP_LABEL, "  %s ", term);
	if (pen->end >= 2 * MARGIN)
		pen->x = pen->indent = MARGIN;
	top_wrap(pen, TOP_PLAIN, "%s", meaning);
	top_end_line(pen);
}

void top_write_help(struct top_pen *pen, const struct top_view *view)
{
	top_put(pen, TOP_STRONG, "Keys");
	top_end_line(pen);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(keys); i++)
		write_entry(pen, keys[i].keys, keys[i].action);
	pen->y++;
	top_print(pen, TOP_STRONG, "Columns of %s", view->name);
	top_wrap(pen, TOP_PLAIN, " (a wider terminal shows more; - is not measured)");
	top_end_line(pen);
	for (int i = 0; i < view->column_count; i++)
		write_entry(pen, view->columns[i].title, view->columns[i].help);
	if (view->has_trends)
		write_entry(pen, "+ # in !",
			    "in place of ! and X: the trouble grew in the last 10 s");
}
