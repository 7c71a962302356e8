// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A source that is an agent's JSON Lines. */
#include <errno.h>
#include <sys/eventfd.h>

#include "format/json/read.h"
#include "model/history/history.h"
#include "source/recording/plan.h"
#include "source/recording/window.h"

/* Few enough to leave room for the warnings about the recording itself. */
#define MOST_AGENT_WARNINGS 100

struct recording {
	struct rscope_source source;
	struct rscope_recording_parts parts;
	size_t lines_taken;
	uint32_t baseline_run; /* the latest that has lines before the window */
	struct rscope_pool flows;
	struct rscope_window window;
	struct rscope_hash agent_warnings; /* that have been passed on */
	struct rscope_history *history;	   /* or NULL */
	bool exhausted;
};

/* They tell what the agent could not see. Each of its lines repeats them all. */
static int pass_on_warnings(struct recording *recording, const json_t *report)
{
	struct rscope_snapshot *snapshot = &recording->source.snapshot;
	struct rscope_hash *seen = &recording->agent_warnings;
	const json_t *warning;
	size_t i;

	json_array_foreach(json_object_get(report, "warnings"), i, warning) {
		const char *text = json_string_value(warning);
		struct rscope_key key = rscope_text_key("%s", text ?: "");

		if (!text || seen->count > MOST_AGENT_WARNINGS || rscope_hash_find(seen, &key))
			continue;
		if (!rscope_hash_find_or_add(seen, &key))
			return -ENOMEM;
		if (seen->count > MOST_AGENT_WARNINGS)
			rscope_snapshot_warn(snapshot, "the agent gave more warnings; see its log");
		else
			rscope_snapshot_warn(snapshot, "by %s the agent had warned: %s",
					     rscope_time_text(snapshot->now_ns).s, text);
	}
	return 0;
}

/* Returns 1 if the line is inside the window, 0 if it is not, or a negative errno. */
static int take_line(struct recording *recording, struct rscope_error *error)
{
	const struct rscope_line *line = &recording->parts.lines.items[recording->lines_taken++];
	struct rscope_source *source = &recording->source;
	bool inside = line->use == RSCOPE_LINE_INSIDE;
	json_t *report;
	int err = rscope_read_recorded_line(&recording->parts, line, &report, error);

	if (!inside)
		recording->baseline_run = line->run;
	if (err || !report)
		return err;
	/* If every line before the window was damaged, this one has their counts too. */
	if (recording->baseline_run == line->run && recording->window.previous_run != line->run)
		inside = false;
	err = rscope_read_json(&source->snapshot, &recording->flows, report);
	err = err ?: rscope_window_add(&recording->window, &source->snapshot, inside);
	if (!err && recording->history)
		rscope_history_take(recording->history, "", &source->snapshot, inside);
	if (!err && inside)
		err = pass_on_warnings(recording, report);
	json_decref(report);
	return err ? rscope_out_of_memory(error) : inside;
}

/* Reads on to the next line that is inside the window. */
static int advance(struct recording *recording, struct rscope_error *error)
{
	int result = 0;

	while (!result && recording->lines_taken < recording->parts.lines.count)
		result = take_line(recording, error);
	if (result)
		return result < 0 ? result : 0;
	recording->exhausted = true;
	eventfd_write(recording->source.done_fd, 1);
	return 0;
}

static int refresh(struct rscope_source *source, struct rscope_error *error)
{
	struct recording *recording = (struct recording *)source;
	int err;

	do
		err = advance(recording, error);
	while (!err && source->snapshot.ended && !recording->exhausted);
	if (err)
		return err;
	if (recording->exhausted && !recording->window.start_ns)
		return rscope_fail(
			error, EBADMSG,
			"the lines of that window are damaged; copy the recording again");
	if (source->snapshot.ended)
		err = rscope_window_show(&recording->window, &source->snapshot);
	source->snapshot.recorded = true;
	if (err || rscope_collect_imported(&source->collector))
		return rscope_out_of_memory(error);
	return 0;
}

static double progress(const struct rscope_source *source)
{
	const struct recording *recording = (const struct recording *)source;

	return (double)recording->lines_taken / (double)recording->parts.lines.count;
}

static void release(struct rscope_source *source)
{
	struct recording *recording = (struct recording *)source;

	rscope_close_recording_parts(&recording->parts);
	rscope_hash_clear(&recording->agent_warnings);
	rscope_window_free(&recording->window);
	rscope_pool_clear(&recording->flows);
}

int rscope_open_recording(const struct rscope_source_options *options,
			  struct rscope_source **opened, struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { .refresh = refresh,
						      .progress = progress,
						      .release = release };
	struct recording *recording = calloc(1, sizeof(*recording));
	struct rscope_source *source;
	int err;

	if (!recording)
		return rscope_out_of_memory(error);
	source = *opened = &recording->source;
	source->ops = &ops;
	recording->history = options->history;
	source->done_fd = eventfd(!options->line_by_line, EFD_CLOEXEC);
	if (source->done_fd < 0)
		return rscope_fail(error, errno, "cannot make an eventfd: %m");
	rscope_hash_init(&recording->agent_warnings, sizeof(bool));
	rscope_window_init(&recording->window);
	rscope_collector_init(&source->collector, &options->collector, NULL, &source->snapshot);
	err = rscope_open_recording_parts(&recording->parts, options->files, options->file_count,
					  &source->snapshot, error);
	return err
		       ?: rscope_plan_recording(&recording->parts, options->since, options->until,
						error);
}
