// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <poll.h>

#include "source/excerpts/window.h"

#define FRAMES_BEFORE 1000
#define FRAMES_AFTER 3000
#define MOST_OPENINGS 128

/* For all windows, and for one. A quarter is for the frames before a finding began. */
#define SELECTION_BYTES (64UL << 20)
#define WINDOW_BYTES (20UL << 20)
#define BEFORE_SHARE 4
#define OPENINGS_BYTES (64UL << 10)

#define LOOK_EVERY_MS 20

struct rscope_selection *rscope_selection_new(const struct rscope_snapshot *snapshot, bool whole)
{
	struct rscope_selection *selection = calloc(1, sizeof(*selection));

	if (selection) {
		selection->snapshot = snapshot;
		selection->whole = whole;
	}
	return selection;
}

void rscope_selection_free(struct rscope_selection *selection)
{
	for (size_t i = 0; selection && i < selection->count; i++) {
		rscope_frames_trim(&selection->windows[i].openings, 0, 0);
		rscope_frames_trim(&selection->windows[i].frames, 0, 0);
	}
	free(selection);
}

void rscope_selection_add(struct rscope_selection *selection, const struct rscope_finding *finding)
{
	struct rscope_window window = { .finding = finding };

	if (!rscope_concern_of(selection->snapshot, finding, &window.concern))
		return;
	if (selection->count == RSCOPE_MOST_SELECTED) {
		selection->left_out++;
		return;
	}
	selection->windows[selection->count++] = window;
	selection->open++;
	selection->window_bytes = rscope_min(WINDOW_BYTES, SELECTION_BYTES / selection->count);
}

static void take(struct rscope_selection *selection, struct rscope_window *window,
		 const struct rscope_record *record, enum rscope_relevance relevance)
{
	bool begun = window->after || record->arrival.now >= window->finding->began_ns;
	bool opening = !begun && relevance == RSCOPE_OPENS_FLOW;

	if (!rscope_frames_add(opening ? &window->openings : &window->frames, record,
			       selection->frames_seen)) {
		selection->out_of_memory = true;
		return;
	}
	if (opening) {
		rscope_frames_trim(&window->openings, MOST_OPENINGS, OPENINGS_BYTES);
		return;
	}
	/* Where a finding begins with no packet, the last before that stands for it. */
	if (!window->after)
		window->onset = selection->frames_seen;
	if (!begun) {
		rscope_frames_trim(&window->frames, FRAMES_BEFORE,
				   selection->window_bytes / BEFORE_SHARE);
		return;
	}
	window->full =
		++window->after == FRAMES_AFTER || window->frames.bytes >= selection->window_bytes;
	selection->open -= window->full;
}

static void see(void *context, const struct rscope_record *record)
{
	struct rscope_selection *selection = context;
	struct rscope_record kept = *record;
	struct rscope_packet packet;
	uint32_t header_bytes = selection->open ? rscope_parse_record(record, &packet) : 0;

	if (!selection->frames_seen++)
		selection->first_ns = record->arrival.now;
	if (!selection->whole)
		kept.captured = header_bytes;
	for (size_t i = 0; header_bytes && i < selection->count; i++) {
		struct rscope_window *window = &selection->windows[i];
		enum rscope_relevance relevance =
			window->full ? RSCOPE_UNRELATED
				     : rscope_relevance(&window->concern, &packet);

		if (relevance)
			take(selection, window, &kept, relevance);
	}
}

int rscope_select_from_ring(struct rscope_selection *selection, const struct rscope_source *source,
			    struct rscope_ring *ring, struct rscope_error *error)
{
	struct rscope_tap tap = { see, selection };
	bool dropped;

	if (!selection->count || (!ring && !source->kernel))
		return 0;
	dropped = ring ? rscope_ring_replay(ring, tap)
		       : rscope_ring_replay_hooks(source->kernel, tap);
	for (size_t i = 0; i < selection->count; i++)
		selection->windows[i].too_late =
			dropped && selection->first_ns > selection->windows[i].finding->began_ns;
	return selection->out_of_memory ? rscope_out_of_memory(error) : 0;
}

/* The first reading may have been cut short, and a file may have grown since. */
static void see_again(void *context, const struct rscope_record *record)
{
	struct rscope_selection *selection = context;

	if (selection->open && selection->frames_seen < selection->snapshot->frames_read)
		see(selection, record);
	else
		__atomic_store_n(&selection->needs_no_more, true, __ATOMIC_RELAXED);
}

int rscope_select_from_files(struct rscope_selection *selection,
			     const struct rscope_source_options *options, int stop_fd,
			     struct rscope_error *error)
{
	struct rscope_source_options again = *options;
	struct pollfd waits[] = { { stop_fd, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct rscope_source *source;
	int err;

	if (!selection->count)
		return 0;
	again.tap = (struct rscope_tap){ see_again, selection };
	err = rscope_source_open(&again, &source, error);
	if (err)
		return err;
	waits[1].fd = source->done_fd;
	while (poll(waits, RSCOPE_ARRAY_SIZE(waits), LOOK_EVERY_MS) <= 0 &&
	       !__atomic_load_n(&selection->needs_no_more, __ATOMIC_RELAXED))
		;
	err = rscope_source_finish(source, error);
	rscope_source_close(source);
	if (waits[0].revents)
		return rscope_fail(error, EINTR,
				   "interrupted while collecting the findings' packets");
	return selection->out_of_memory ? rscope_out_of_memory(error) : err;
}

struct rscope_selected rscope_selected(const struct rscope_selection *selection, size_t index)
{
	const struct rscope_window *window;

	if (index >= selection->count)
		return (struct rscope_selected){ 0 };
	window = &selection->windows[index];
	return (struct rscope_selected){ window->finding,
					 window->frames.count
						 ? window->frames.count + window->openings.count
						 : 0,
					 window->too_late };
}

size_t rscope_selection_left_out(const struct rscope_selection *selection)
{
	return selection->left_out;
}
