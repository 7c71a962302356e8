/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is on the screen. Keys change it, and drawing shows it. */
#pragma once

#include "top/moment.h"
#include "top/table.h"
#include "top/top.h"

enum top_mode {
	TOP_BROWSING,
	TOP_TYPING_FILTER,
	TOP_TYPING_TIME,
	TOP_CHOOSING_SORT,
	TOP_READING_HELP,
};

struct top_state {
	struct top_moment latest;
	struct top_moment shown; /* the latest, unless paused */
	/* A pause browses a copy, since the source must go on being refreshed to retire flows. */
	bool paused;
	struct rscope_snapshot frozen;
	struct rscope_pool frozen_flows;
	struct top_table tables[TOP_MAX_VIEWS];
	struct top_trend throughput;
	int view;
	enum top_mode mode;
	int sort_choice;
	int page_scroll; /* of the detail pane or the help */
	char filter[96];
	char typed_time[48];
	uint64_t seek_ns; /* on the wall clock: where a replay is to go next, or 0 */
	struct rscope_error seek_error;
	const char *notice; /* takes the key bar's place until the next key */
	bool quitting;
};

static inline struct top_table *top_current_table(struct top_state *state)
{
	return &state->tables[state->view];
}

static inline void top_mark_stale(struct top_state *state)
{
	for (int i = 0; i < top_view_count; i++) {
		state->tables[i].stale = true;
		state->tables[i].just_listed = false;
	}
}

/* Starts from zeroes. */
void top_state_init(struct top_state *state);
void top_state_free(struct top_state *state);

/* Takes the feed's next snapshot, and shows it unless the display is paused. */
int top_state_refresh(struct top_state *state, const struct rscope_top_feed *feed,
		      struct rscope_error *error);

/* Goes to ->seek_ns. Returns 1; or 0 with a notice, if the feed cannot; or a negative errno. */
int top_state_seek(struct top_state *state, struct rscope_top_feed *feed,
		   struct rscope_error *error);

/* Both return 0 or -ENOMEM. */
int top_press(struct top_state *state, int key);
int top_draw(struct top_state *state);

/* Returns the number of lines that it took, which is at most @height. */
int top_draw_header(struct top_state *state, int height);

/* For batch mode: the same lines, without the tabs. */
void top_print_header(struct top_pen *pen, struct top_state *state);

void top_draw_totals(struct top_pen *pen, struct top_state *state);
void top_draw_port_totals(struct top_pen *pen, struct top_state *state);
void top_draw_tabs(struct top_pen *pen, struct top_state *state);

void top_write_help(struct top_pen *pen, const struct top_view *view);

void top_toggle_pause(struct top_state *state);

/* Ends a pause, if there is one. */
void top_thaw(struct top_state *state);
