// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The loop: wait for a key, a signal or the next refresh, then draw. */
#include "top/top.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "top/state.h"
#include "util/clock.h"

/* SIGWINCH may land on another thread, or just before poll(), and then it wakes nobody. */
#define LONGEST_WAIT_MS 250

/* Keys that were read with no redraw between them, at most: a flood must not stop refreshes. */
#define KEYS_AT_ONCE 256

/* A keyboard that is readable this many times running, yet gives no key, is at its end. */
#define EMPTY_READS_AT_END 16

struct loop {
	struct rscope_top_feed *feed;
	struct rscope_error *error;
	struct top_terminal terminal;
	struct top_state state;
	uint64_t refresh_due_ns;
	int empty_reads;
	bool source_ended;
	bool must_draw;
};

static int take_snapshot(struct loop *loop)
{
	int status = top_state_refresh(&loop->state, loop->feed, loop->error);

	loop->refresh_due_ns = rscope_clock(CLOCK_MONOTONIC) + loop->feed->interval_ns;
	loop->must_draw = true;
	return status;
}

static int read_keys(struct loop *loop, bool readable)
{
	int count = 0;

	for (int key; count < KEYS_AT_ONCE && !loop->state.quitting && (key = getch()) != ERR;
	     count++)
		if (top_press(&loop->state, key))
			return rscope_out_of_memory(loop->error);
	loop->must_draw |= count > 0;
	loop->empty_reads = readable && !count ? loop->empty_reads + 1 : 0;
	loop->state.quitting |= loop->empty_reads >= EMPTY_READS_AT_END;
	return 0;
}

static int seek(struct loop *loop)
{
	int status = top_state_seek(&loop->state, loop->feed, loop->error);

	if (status > 0) {
		loop->source_ended = false;
		loop->refresh_due_ns = rscope_clock(CLOCK_MONOTONIC) + loop->feed->interval_ns;
	}
	return rscope_min(status, 0);
}

/* A replay loses nothing by waiting, so a pause holds it too. */
static bool is_at_rest(const struct loop *loop)
{
	return loop->source_ended || (loop->state.paused && loop->state.shown.snapshot->recorded);
}

static int wait_ms(const struct loop *loop)
{
	uint64_t ns = rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), loop->refresh_due_ns);

	if (is_at_rest(loop))
		return LONGEST_WAIT_MS;
	return (int)rscope_min((ns + RSCOPE_MS - 1) / RSCOPE_MS, LONGEST_WAIT_MS);
}

static int wait_and_act(struct loop *loop)
{
	enum {
		KEYBOARD,
		STOP,
		DONE
	};
	struct pollfd waits[] = {
		[KEYBOARD] = { .fd = fileno(loop->terminal.keyboard), .events = POLLIN },
		[STOP] = { .fd = loop->feed->stop_fd, .events = POLLIN },
		[DONE] = { .fd = is_at_rest(loop) ? -1 : loop->feed->done_fd, .events = POLLIN },
	};
	int status;

	if (poll(waits, RSCOPE_ARRAY_SIZE(waits), wait_ms(loop)) < 0 && errno != EINTR)
		return rscope_fail(loop->error, errno, "cannot wait for keys: %s", strerror(errno));
	if (waits[STOP].revents || waits[KEYBOARD].revents & ~POLLIN) {
		loop->state.quitting = true;
		return 0;
	}
	status = read_keys(loop, waits[KEYBOARD].revents);
	if (!status && loop->state.seek_ns)
		return seek(loop);
	if (status || loop->state.quitting || is_at_rest(loop))
		return status;
	loop->source_ended = waits[DONE].revents;
	return loop->source_ended || !wait_ms(loop) ? take_snapshot(loop) : 0;
}

static int run(struct loop *loop)
{
	int status = take_snapshot(loop);

	while (!status && !loop->state.quitting) {
		if (loop->must_draw && top_draw(&loop->state))
			return rscope_out_of_memory(loop->error);
		loop->must_draw = false;
		status = wait_and_act(loop);
	}
	return status;
}

int rscope_top(struct rscope_top_feed *feed, struct rscope_error *error)
{
	struct loop loop = { .feed = feed, .error = error };
	int status = top_terminal_open(&loop.terminal, error);

	if (status)
		return status;
	top_state_init(&loop.state);
	status = run(&loop);
	top_state_free(&loop.state);
	top_terminal_close(&loop.terminal);
	return status;
}
