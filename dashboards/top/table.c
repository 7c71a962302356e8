// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/table.h"

#include <endian.h>
#include <string.h>

#include "top/cells.h"

void top_table_init(struct top_table *table, const struct top_view *view)
{
	*table = (struct top_table){ .view = view, .shows_detail = view->opens_with_detail };
	top_trends_init(&table->trends);
	top_table_sort_by(table, 0);
	for (int i = 0; i < view->column_count; i++)
		if (strcmp(view->columns[i].title, view->sorted_by) == 0)
			top_table_sort_by(table, i);
	table->is_order_chosen = false;
}

void top_table_free(struct top_table *table)
{
	top_trends_free(&table->trends);
	free(table->rows.list.items);
}

void top_table_sort_by(struct top_table *table, int column)
{
	table->sort_column = column;
	table->is_order_chosen = true;
	table->descending = table->view->columns[column].number != NULL;
	table->stale = true;
}

void top_table_select(struct top_table *table, int index)
{
	if (!top_table_count(table))
		return;
	table->selected = top_clamp(index, 0, top_table_count(table) - 1);
	table->followed = table->rows.list.items[table->selected].identity;
	table->follows = true;
}

const struct top_row *top_table_selection(const struct top_table *table)
{
	return top_table_count(table) ? &table->rows.list.items[table->selected] : NULL;
}

void top_table_forget_widths(struct top_table *table)
{
	memset(table->widest, 0, sizeof(table->widest));
}

static bool row_contains(const struct top_view *view, const struct top_row *row, const char *word)
{
	for (int i = 0; i < view->column_count; i++) {
		const struct top_column *column = &view->columns[i];

		if ((column->words || column->host) && !column->pictorial && !column->format &&
		    strcasestr(top_column_cell(column, row).s, word))
			return true;
	}
	return top_row_has_owner(row) &&
	       (strcasestr(rscope_owner_text(row->owner).s, word) ||
		strcasestr(row->owner->pod, word) || strcasestr(row->owner->pod_name, word) ||
		strcasestr(row->owner->cgroup, word));
}

static void keep_rows_with(struct top_table *table, const char *word)
{
	struct top_row *rows = table->rows.list.items;
	size_t kept = 0;

	for (size_t i = 0; i < table->rows.list.count; i++)
		if (row_contains(table->view, &rows[i], word))
			rows[kept++] = rows[i];
	table->rows.list.count = kept;
}

static void apply_scope(struct top_table *table)
{
	size_t kept = 0;

	if (!*table->scope.label.s)
		return;
	rscope_list_for_each(row, &table->rows.list)
		if (top_scope_has(&table->scope, row))
			table->rows.list.items[kept++] = *row;
	table->rows.list.count = kept;
}

static void apply_filter(struct top_table *table, const char *filter)
{
	struct top_cell words = top_cell("%s", filter);
	char *rest = words.s;

	for (const char *word; (word = strsep(&rest, " "));)
		if (*word)
			keep_rows_with(table, word);
}

/* Doubles that are not negative are in the same order as their bits. */
static void store_number(unsigned char *key, double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	bits = htobe64(bits);
	memcpy(key, &bits, sizeof(bits));
}

/*
 * A cell is worked out once, into bytes that memcmp() puts in order, and not once for each
 * comparison. The first byte sends what was not measured to the end, and what is urgent to the
 * start.
 */
static void make_sort_key(const struct top_table *table, struct top_row *row)
{
	const struct top_column *column = &table->view->columns[table->sort_column];
	unsigned char *key = row->sort_key + 1;
	const size_t size = sizeof(row->sort_key) - 1;

	if (column->only && !column->only(row)) {
		row->sort_key[0] = 1;
	} else if (column->host) {
		memcpy(key, column->host(row, column->which), sizeof(struct rscope_addr));
	} else if (column->number) {
		double number = column->number(row, column->which);

		row->sort_key[0] = isnan(number) != 0;
		store_number(key, number);
	} else {
		struct top_cell cell = column->words(row, column->which);

		row->sort_key[0] = strcmp(cell.s, "-") == 0;
		memcpy(key, cell.s, strnlen(cell.s, size));
	}
	if (!row->urgent || table->is_order_chosen)
		row->sort_key[0] += 2;
	for (size_t i = 0; table->descending && i < size; i++)
		key[i] = ~key[i];
}

static int compare_rows(const void *a, const void *b)
{
	const struct top_row *left = a, *right = b;
	int order = memcmp(left->sort_key, right->sort_key, sizeof(left->sort_key));

	return order ? order : rscope_compare(left->position, right->position);
}

static void find_selection(struct top_table *table)
{
	if (!table->follows || !top_table_count(table)) {
		table->selected = 0;
		return;
	}
	for (int i = 0; i < top_table_count(table); i++) {
		if (table->rows.list.items[i].identity == table->followed) {
			table->selected = i;
			return;
		}
	}
	/* The row has gone, so the one that is now in its place takes over. */
	top_table_select(table, table->selected);
}

static int list_rows(struct top_table *table, const struct rscope_snapshot *snapshot)
{
	table->rows.list.count = 0;
	table->stale = true;
	return table->view->list(snapshot, &table->rows);
}

int top_table_record(struct top_table *table, const struct rscope_snapshot *snapshot)
{
	int status;

	if (!table->view->has_trends)
		return 0;
	status = list_rows(table, snapshot);
	if (status)
		return status;
	top_trends_record(&table->trends, &table->rows, snapshot->now_ns);
	table->just_listed = true;
	return 0;
}

static bool applies_to_a_row(const struct top_table *table, const struct top_column *column)
{
	bool (*applies)(const struct top_row *row) = column->only ?: column->applies;

	for (size_t i = 0; applies && i < table->rows.list.count; i++)
		if (applies(&table->rows.list.items[i]))
			return true;
	return !applies;
}

int top_table_update(struct top_table *table, const struct rscope_snapshot *snapshot,
		     const char *filter)
{
	int status;

	if (!table->stale)
		return 0;
	status = table->just_listed ? 0 : list_rows(table, snapshot);
	if (status)
		return status;
	table->just_listed = false;
	table->unfiltered_count = table->rows.list.count;
	for (size_t i = 0; i < table->rows.list.count; i++) {
		struct top_row *row = &table->rows.list.items[i];

		row->snapshot = snapshot;
		row->position = i;
		top_trends_apply(&table->trends, row);
		make_sort_key(table, row);
	}
	for (int i = 0; i < table->view->column_count; i++)
		table->applies[i] = applies_to_a_row(table, &table->view->columns[i]);
	apply_scope(table);
	apply_filter(table, filter);
	rscope_list_sort(&table->rows.list, compare_rows);
	find_selection(table);
	table->stale = false;
	return 0;
}
