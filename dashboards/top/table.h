/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One view's rows as they are now: filtered, sorted, and with one selected. */
#pragma once

#include "top/scope.h"
#include "top/trend.h"

struct top_table {
	const struct top_view *view;
	struct top_rows rows;
	struct top_trends trends;
	struct top_scope scope;
	size_t unfiltered_count;
	bool stale;	  /* the rows must be listed again before they are used */
	bool just_listed; /* for the trends, so the next update need only filter and sort them */
	int sort_column;
	bool descending;
	bool is_order_chosen; /* by the user */
	bool shows_detail;
	/* Until the user picks a row, the selection is the first, whichever that is. */
	bool follows;
	uint64_t followed;
	int selected;
	int first_shown;
	int page_rows;
	bool applies[TOP_MAX_COLUMNS];
	int widest[TOP_MAX_COLUMNS]; /* of the cells seen so far, so that columns hold still */
};

void top_table_init(struct top_table *table, const struct top_view *view);
void top_table_free(struct top_table *table);

/* Adds a new snapshot to the rows' trends, if the view has any. Returns 0 or -ENOMEM. */
int top_table_record(struct top_table *table, const struct rscope_snapshot *snapshot);

/* Lists, filters and sorts the rows if they are stale. Returns 0 or -ENOMEM. */
int top_table_update(struct top_table *table, const struct rscope_snapshot *snapshot,
		     const char *filter);

/* Numbers start with the largest, and words with the first. */
void top_table_sort_by(struct top_table *table, int column);

/* Selects the row nearest to @index, and follows it from now on. */
void top_table_select(struct top_table *table, int index);

/* NULL if there are no rows. */
const struct top_row *top_table_selection(const struct top_table *table);

void top_table_forget_widths(struct top_table *table);

/* Draws the titles and the rows on @height lines from @y. */
void top_table_draw(struct top_table *table, int y, int height);

/* The titles and every row, from the pen's line on, with no selection and no pictures. */
void top_table_print(struct top_table *table, struct top_pen *pen);

static inline int top_table_count(const struct top_table *table)
{
	return (int)table->rows.list.count;
}
