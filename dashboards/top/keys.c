// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What each key does. */
#include <limits.h>
#include <string.h>

#include "top/state.h"
#include "util/when.h"

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter)&0x1f)

/* Further than any table is long, yet safe to add to. */
#define ALL_THE_WAY (INT_MAX / 2)

#define SHORT_JUMP_NS (10 * RSCOPE_SECOND)
#define LONG_JUMP_NS (600 * RSCOPE_SECOND)

/* One name for keys that terminals send in several ways. */
static int canonical(int key)
{
	switch (key) {
	case '\r':
	case '\n':
		return KEY_ENTER;
	case DELETE:
	case CONTROL('H'):
		return KEY_BACKSPACE;
	case KEY_FIND:
		return KEY_HOME;
	case KEY_SELECT:
		return KEY_END;
	default:
		return key;
	}
}

/* How many lines down a key goes. 0 if it is not that kind of key. */
static int movement(int key, int page)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -page;
	case KEY_NPAGE:
		return page;
	case KEY_HOME:
	case 'g':
		return -ALL_THE_WAY;
	case KEY_END:
	case 'G':
		return ALL_THE_WAY;
	default:
		return 0;
	}
}

static void scroll_page(struct top_state *state, int distance)
{
	state->page_scroll = top_clamp(state->page_scroll + distance, 0, ALL_THE_WAY);
}

static int move_selection(struct top_state *state, int distance)
{
	struct top_table *table = top_current_table(state);
	int status = top_table_update(table, state->shown.snapshot, state->filter);

	if (!status)
		top_table_select(table, table->selected + distance);
	state->page_scroll = 0;
	return status;
}

static void cut_filter(struct top_state *state, size_t length)
{
	state->filter[length] = '\0';
	top_mark_stale(state);
	for (int i = 0; i < top_view_count; i++)
		top_table_forget_widths(&state->tables[i]);
}

static size_t without_last_character(const char *text)
{
	size_t length = strlen(text);

	/* UTF-8's continuation bytes go with the one that leads them. */
	while (length && (text[--length] & 0xc0) == 0x80)
		;
	return length;
}

/* Returns whether the key changed the text. */
static bool edit(char *text, size_t size, int key)
{
	size_t length = strlen(text);

	if (key == ESCAPE || key == CONTROL('U'))
		length = 0;
	else if (key == KEY_BACKSPACE)
		length = without_last_character(text);
	else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < size)
		text[length++] = (char)key;
	else
		return false;
	text[length] = '\0';
	return true;
}

static void type_filter(struct top_state *state, int key)
{
	if (key == KEY_ENTER || key == ESCAPE)
		state->mode = TOP_BROWSING;
	if (edit(state->filter, sizeof(state->filter), key))
		cut_filter(state, strlen(state->filter));
}

static uint64_t time_shown(const struct top_state *state)
{
	return state->seek_ns
		       ?: rscope_wall_time(state->shown.snapshot, state->shown.snapshot->now_ns);
}

/* Today, and now, are those of the replay. */
static void type_time(struct top_state *state, int key)
{
	uint64_t ns;

	edit(state->typed_time, sizeof(state->typed_time), key);
	if (key == KEY_ENTER || key == ESCAPE)
		state->mode = TOP_BROWSING;
	if (key != KEY_ENTER)
		return;
	if (rscope_when_parse(state->typed_time, time_shown(state), &ns))
		state->seek_ns = ns ?: 1;
	else
		state->notice = "That is no time. Type 04:35, -10m, or 2026-01-31 04:35.";
}

static void seek(struct top_state *state, int key)
{
	uint64_t jump_ns = key == '[' || key == ']' ? SHORT_JUMP_NS : LONG_JUMP_NS;

	if (!state->shown.snapshot->recorded) {
		state->notice = "Only the replay of a recording can seek.";
	} else if (key == 't') {
		state->mode = TOP_TYPING_TIME;
		*state->typed_time = '\0';
	} else if (key == ']' || key == '}') {
		state->seek_ns = time_shown(state) + jump_ns;
	} else {
		state->seek_ns = rscope_elapsed(jump_ns, time_shown(state)) ?: 1;
	}
}

static void choose_sort(struct top_state *state, int key)
{
	struct top_table *table = top_current_table(state);

	state->sort_choice = top_clamp(state->sort_choice + movement(key, LINES / 2), 0,
				       table->view->column_count - 1);
	if (key == KEY_ENTER)
		top_table_sort_by(table, state->sort_choice);
	if (key == KEY_ENTER || key == ESCAPE || key == 'q' || key == KEY_F(6))
		state->mode = TOP_BROWSING;
}

static void read_help(struct top_state *state, int key)
{
	int distance = movement(key, LINES / 2 + 1);

	scroll_page(state, distance);
	if (!distance) {
		state->mode = TOP_BROWSING;
		state->page_scroll = 0;
	}
}

static void show_view(struct top_state *state, int view)
{
	state->view = (view + top_view_count) % top_view_count;
	state->page_scroll = 0;
}

/* Passes over columns that have nothing in them, such as OWNER in a capture. */
static int shift_sort(struct top_state *state, int distance)
{
	struct top_table *table = top_current_table(state);
	int status = top_table_update(table, state->shown.snapshot, state->filter);
	int count = table->view->column_count, column = table->sort_column;

	do
		column = (column + distance + count) % count;
	while (!table->applies[column] && column != table->sort_column);
	top_table_sort_by(table, column);
	return status;
}

static int toggle_detail(struct top_state *state)
{
	top_current_table(state)->shows_detail ^= true;
	return move_selection(state, 0);
}

static void rescope(struct top_table *flows, const struct top_scope *scope)
{
	flows->scope = *scope;
	flows->stale = true;
	flows->follows = false;
}

static int enter(struct top_state *state)
{
	struct top_table *table = top_current_table(state);
	int flows = top_view_index(&top_flows_view);
	int status = table->view->scope_of ? move_selection(state, 0) : toggle_detail(state);
	struct top_scope scope;

	if (status || !table->view->scope_of || !top_table_selection(table))
		return status;
	if (!table->view->scope_of(top_table_selection(table), &scope)) {
		state->notice = "This finding names no flow or QP.";
		return 0;
	}
	scope.view = state->view;
	rescope(&state->tables[flows], &scope);
	cut_filter(state, 0);
	show_view(state, flows);
	return 0;
}

/* One step at a time: the filter, the pane, the way that Enter came, and then the hold on a row. */
static void back_out(struct top_state *state)
{
	struct top_table *table = top_current_table(state);

	if (*state->filter) {
		cut_filter(state, 0);
	} else if (table->shows_detail && !table->view->opens_with_detail) {
		table->shows_detail = false;
	} else if (*table->scope.label.s) {
		show_view(state, table->scope.view);
		rescope(table, &(struct top_scope){ 0 });
	} else {
		table->follows = false;
		table->selected = 0;
	}
}

static int browse(struct top_state *state, int key)
{
	struct top_table *table = top_current_table(state);
	int distance = movement(key, table->page_rows);

	if (distance)
		return move_selection(state, distance);
	switch (key) {
	case KEY_ENTER:
		return enter(state);
	case 'd':
		return toggle_detail(state);
	case '[':
	case ']':
	case '{':
	case '}':
	case 't':
		seek(state, key);
		break;
	case KEY_LEFT:
	case KEY_RIGHT:
		scroll_page(state, key == KEY_LEFT ? -1 : 1);
		break;
	case '\t':
	case KEY_BTAB:
		show_view(state, state->view + (key == KEY_BTAB ? -1 : 1));
		break;
	case '1' ... '9':
		if (key - '1' < top_view_count)
			show_view(state, key - '1');
		break;
	case '<':
	case ',':
		return shift_sort(state, -1);
	case '>':
	case '.':
		return shift_sort(state, 1);
	case 'I':
		table->descending = !table->descending;
		table->is_order_chosen = true;
		table->stale = true;
		break;
	case KEY_F(6):
	case 's':
		state->mode = TOP_CHOOSING_SORT;
		state->sort_choice = table->sort_column;
		break;
	case KEY_F(4):
	case '/':
	case '\\':
		state->mode = TOP_TYPING_FILTER;
		break;
	case 'p':
	case ' ':
	case 'Z':
		top_toggle_pause(state);
		break;
	case KEY_F(1):
	case '?':
	case 'h':
		state->mode = TOP_READING_HELP;
		state->page_scroll = 0;
		break;
	case ESCAPE:
		back_out(state);
		break;
	case 'q':
		state->quitting = true;
		break;
	default:
		break;
	}
	return 0;
}

int top_press(struct top_state *state, int key)
{
	key = canonical(key);
	state->notice = NULL;
	if (key == KEY_F(10)) {
		state->quitting = true;
	} else if (key == KEY_RESIZE || key == CONTROL('L')) {
		top_table_forget_widths(top_current_table(state));
		clearok(curscr, true);
	} else if (state->mode == TOP_TYPING_FILTER) {
		type_filter(state, key);
	} else if (state->mode == TOP_TYPING_TIME) {
		type_time(state, key);
	} else if (state->mode == TOP_CHOOSING_SORT) {
		choose_sort(state, key);
	} else if (state->mode == TOP_READING_HELP) {
		read_help(state, key);
	} else {
		return browse(state, key);
	}
	return 0;
}
