// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sharing the screen out between the header, the table, the detail pane and the key bar. */
#include <errno.h>

#include "top/cells.h"
#include "top/state.h"

/* The detail pane and the help are written on a page, of which the screen shows what it can. */
#define PAGE_LINES 512

#define FEWEST_ROWS_BESIDE_PANE 3
#define FEWEST_LINES_FOR_KEY_BAR 4

struct key_hint {
	const char *key;
	const char *action;
};

static void draw_hints(struct top_pen *pen, const struct key_hint *hints)
{
	for (; hints->key; hints++) {
		if (pen->x + top_text_width(hints->key) + top_text_width(hints->action) > pen->end)
			break;
		top_put(pen, TOP_STRONG, hints->key);
		top_put(pen, TOP_SELECTED, hints->action);
		pen->x++;
	}
}

static void draw_field(struct top_pen *pen, const char *label, const char *text, bool is_typed)
{
	top_put(pen, TOP_WARNING, label);
	top_put_tail(pen, TOP_STRONG, text);
	if (is_typed)
		top_put(pen, TOP_SELECTED, " ");
	pen->x += 2;
}

/* There is room for one more on 80 columns. */
static struct key_hint last_hint(const struct top_state *state)
{
	if (state->tables[state->view].view->scope_of)
		return (struct key_hint){ "d", " Detail " };
	if (state->shown.snapshot->recorded)
		return (struct key_hint){ "[ ]", " Seek " };
	return (struct key_hint){ "I", " Invert " };
}

static void draw_key_bar(const struct top_state *state)
{
	const struct top_table *table = &state->tables[state->view];
	const struct key_hint *hints[] = {
		[TOP_BROWSING] =
			(const struct key_hint[]){
				{ "F1", " Help " },
				{ "q", " Quit " },
				{ "Enter", table->view->scope_of ? " Flows " : " Detail " },
				{ "Tab", " View " },
				{ "F4", " Filter " },
				{ "F6", " Sort " },
				{ "p", state->paused ? " Resume " : " Pause " },
				last_hint(state),
				{ 0 },
			},
		[TOP_TYPING_FILTER] = (const struct key_hint[]){ { "Enter", " Keep " },
								 { "Esc", " Clear " },
								 { 0 } },
		[TOP_TYPING_TIME] = (const struct key_hint[]){ { "Enter", " Go " },
							       { "Esc", " Cancel " },
							       { 0 } },
		[TOP_CHOOSING_SORT] = (const struct key_hint[]){ { "Enter", " Sort " },
								 { "Esc", " Cancel " },
								 { 0 } },
		[TOP_READING_HELP] = (const struct key_hint[]){ { "Esc", " Back " },
								{ "Up/Down", " Scroll " },
								{ 0 } },
	};
	struct top_pen pen = top_pen_at(LINES - 1);

	if (state->notice) {
		top_put(&pen, TOP_ALARM, state->notice);
		return;
	}
	if (*table->scope.label.s && state->mode == TOP_BROWSING)
		draw_field(&pen, "Esc leaves the flows of ", table->scope.label.s, false);
	if (state->mode == TOP_TYPING_TIME)
		draw_field(&pen, "Go to: ", state->typed_time, true);
	else if (*state->filter || state->mode == TOP_TYPING_FILTER)
		draw_field(&pen, "Filter: ", state->filter, state->mode == TOP_TYPING_FILTER);
	draw_hints(&pen, hints[state->mode]);
}

static void draw_rule(int y, const char *note)
{
	struct top_pen pen = top_pen_at(y);

	while (pen.x < COLS)
		top_put(&pen, TOP_DIM, top_glyphs()->rule);
	pen.x = top_clamp(COLS - top_text_width(note) - 2, 0, COLS);
	top_put(&pen, TOP_LABEL, note);
}

static int page_length(struct top_pen *page)
{
	top_end_line(page);
	return top_clamp(page->y, 0, PAGE_LINES);
}

/* A rule, and below it the part of the page that has been scrolled to. */
static void show_page(struct top_state *state, struct top_pen *page, int y, int height,
		      const char *scroll_keys)
{
	int length = page_length(page), shown = top_clamp(length, 0, height - 1);
	int first = state->page_scroll = top_clamp(state->page_scroll, 0, length - shown);

	if (shown < 1)
		return;
	draw_rule(y, shown == length ? ""
				     : top_cell(" lines %d-%d of %d: %s ", first + 1, first + shown,
						length, scroll_keys)
					       .s);
	copywin(page->window, stdscr, first, 0, y + 1, 0, y + shown, COLS - 1, false);
}

static void draw_sort_menu(struct top_state *state, int y, int height)
{
	const struct top_view *view = top_current_table(state)->view;
	int first = top_clamp(state->sort_choice - (height - 2), 0, state->sort_choice);
	struct top_pen pen = top_pen_at(y);

	top_put(&pen, TOP_HEADING, "Sort by");
	top_pad(&pen, TOP_HEADING, COLS);
	for (int i = first; i < view->column_count && i - first < height - 1; i++) {
		enum top_style style = i == state->sort_choice ? TOP_SELECTED : TOP_PLAIN;

		top_end_line(&pen);
		top_print(&pen, style, "%-12s %s", view->columns[i].title, view->columns[i].help);
		top_pad(&pen, style, COLS);
	}
}

static void explain_empty_table(struct top_state *state, struct top_pen *page, int y, int height)
{
	const struct top_table *table = top_current_table(state);

	if (*table->scope.label.s && !*state->filter)
		top_wrap(page, TOP_PLAIN, "None of its flows or QPs is listed now. Esc goes back.");
	else if (table->unfiltered_count)
		top_wrap(page, TOP_PLAIN, "Nothing here matches the filter. Esc clears it.");
	else
		top_wrap(page, TOP_PLAIN, "%s", table->view->why_empty(state->shown.snapshot));
	show_page(state, page, y, height, "Left/Right");
}

static void draw_view(struct top_state *state, struct top_pen *page, int y, int height)
{
	struct top_table *table = top_current_table(state);
	const struct top_row *selection = top_table_selection(table);
	int pane = 0;

	if (!selection) {
		explain_empty_table(state, page, y, height);
		return;
	}
	if (table->shows_detail) {
		/* A pane that nobody asked for must leave more of the table in sight. */
		int share = table->view->opens_with_detail ? 3 : 4;
		int rows = top_clamp(height / share, FEWEST_ROWS_BESIDE_PANE, height);

		rows = top_clamp(rows, 1, top_table_count(table));
		table->view->detail(page, selection);
		pane = top_clamp(page_length(page) + 1, 0, height - rows - 1);
		show_page(state, page, y + height - pane, pane, "Left/Right");
	}
	top_table_draw(table, y, height - pane);
}

/* At the bottom of the view's @height lines. Returns how many it took. */
static int draw_footnote(struct top_state *state, struct top_pen *page, int y, int height)
{
	const struct top_view *view = top_current_table(state)->view;
	int lines;

	if (!view->footnote)
		return 0;
	view->footnote(page, state->shown.snapshot);
	lines = top_clamp(page_length(page), 0, height / 2);
	if (lines)
		copywin(page->window, stdscr, 0, 0, y + height - lines, 0, y + height - 1, COLS - 1,
			false);
	wattrset(page->window, A_NORMAL);
	werase(page->window);
	page->y = 0;
	return lines;
}

int top_draw(struct top_state *state)
{
	struct top_table *table = top_current_table(state);
	struct top_pen page = { .end = COLS };
	int bottom = LINES < FEWEST_LINES_FOR_KEY_BAR ? LINES : LINES - 1;
	int status = top_table_update(table, state->shown.snapshot, state->filter);
	int y;

	if (status)
		return status;
	page.window = newpad(PAGE_LINES, COLS);
	if (!page.window)
		return -ENOMEM;
	erase();
	y = top_draw_header(state, bottom / 2);
	if (state->mode == TOP_READING_HELP) {
		top_write_help(&page, table->view);
		show_page(state, &page, y, bottom - y, "Up/Down");
	} else if (state->mode == TOP_CHOOSING_SORT) {
		draw_sort_menu(state, y, bottom - y);
	} else {
		int footnote = draw_footnote(state, &page, y, bottom - y);

		draw_view(state, &page, y, bottom - y - footnote);
	}
	if (bottom < LINES)
		draw_key_bar(state);
	delwin(page.window);
	refresh();
	return 0;
}
