// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A source that is captures, fed to the native engine by a thread of their own. */
#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "source/capture/merge.h"
#include "source/capture/native.h"
#include "source/capture/sampler.h"
#include "source/capture/surveyor.h"
#include "source/points/points.h"
#include "source/source.h"
#include "util/clock.h"

struct playback {
	struct rscope_source source;
	struct rscope_moment since;
	struct rscope_moment until;
	struct rscope_tap tap;
	struct rscope_capture *capture;
	struct rscope_points *points; /* read in its place, if the files hold the same packets */
	RSCOPE_LIST(const char *) files;
	struct rscope_input_control control;
	struct rscope_filter filter;
	pthread_t reader;
	bool reading;
	int stop_fd;
	uint64_t refreshed_at; /* on the monotonic clock */

	/* The reader holds this except while it waits for bytes. It guards the rest. */
	pthread_mutex_t lock;
	struct rscope_native *engine;
	struct rscope_sampler *sampler; /* or NULL */
	struct rscope_snapshot notes;
	bool whole_host;
	int err;
	struct rscope_error error;
};

static int next_record(struct playback *playback, const struct rscope_record **record)
{
	return playback->points ? rscope_points_next(playback->points, record, &playback->error)
				: rscope_capture_next(playback->capture, record, &playback->error);
}

/* It reads the files through, so a pipe rules it out. */
static int look_for_points(struct playback *playback)
{
	struct rscope_points *points = NULL;
	int err = 0;

	if (!rscope_capture_has_pipe(playback->capture))
		err = rscope_points_open(playback->files.items, playback->files.count,
					 &playback->control, &playback->notes, &points,
					 &playback->error);
	else if (playback->files.count > 1)
		rscope_snapshot_warn(
			&playback->notes,
			"with a pipe among them, the captures are taken to be from one point; save it to a file to compare points");
	__atomic_store_n(&playback->points, points, __ATOMIC_RELEASE);
	return err;
}

static void feed(struct playback *playback)
{
	struct rscope_snapshot *notes = &playback->notes;
	uint64_t since_ns = 0, until_ns = 0;
	const struct rscope_record *record;
	bool started = false;
	int result;

	while ((result = next_record(playback, &record)) > 0) {
		uint64_t now = record->arrival.now, wall_ns = now - RSCOPE_CAPTURE_CLOCK_AHEAD_NS;

		if (!started) {
			started = true;
			since_ns = rscope_moment_ns(playback->since, wall_ns, 0);
			until_ns = rscope_moment_ns(playback->until, wall_ns, UINT64_MAX);
		}
		/* A file may be out of order, but a pipe has no other end than this. */
		if (wall_ns > until_ns && rscope_capture_has_pipe(playback->capture))
			return;
		if (wall_ns < since_ns || wall_ns > until_ns)
			continue;
		notes->frames_read++;
		rscope_survey_record(&notes->survey, record);
		notes->start_ns = rscope_earlier(notes->start_ns, now);
		notes->now_ns = rscope_max(notes->now_ns, now);
		playback->whole_host = rscope_link_is_cooked(record->link_type);
		if (playback->tap.see)
			playback->tap.see(playback->tap.context, record);
		if (playback->sampler)
			rscope_sampler_advance(playback->sampler, wall_ns);
		rscope_native_expect(playback->engine, record->ahead);
		rscope_native_observe(playback->engine, &record->arrival, record->bytes,
				      record->captured);
		if (playback->points) {
			result = rscope_points_count(playback->points,
						     rscope_native_tables(playback->engine),
						     &playback->error);
			if (result)
				break;
		}
	}
	if (!result && playback->points)
		result = rscope_points_conclude(playback->points, &playback->filter, &notes->path,
						&playback->error);
	playback->err = result;
}

static void *run_reader(void *context)
{
	struct playback *playback = context;

	pthread_mutex_lock(&playback->lock);
	playback->err = look_for_points(playback);
	if (!playback->err)
		feed(playback);
	rscope_sampler_finish(playback->sampler);
	playback->sampler = NULL;
	pthread_mutex_unlock(&playback->lock);
	eventfd_write(playback->source.done_fd, 1);
	return NULL;
}

static void copy_notes(struct rscope_snapshot *snapshot, struct rscope_snapshot *notes)
{
	for (size_t i = 0; i < notes->warnings.count; i++)
		rscope_snapshot_warn(snapshot, "%s", notes->warnings.items[i].text);
	notes->warnings.count = 0;
	for (size_t i = 0; i < notes->interfaces.count; i++)
		rscope_snapshot_name_interface(snapshot, notes->interfaces.items[i].index,
					       notes->interfaces.items[i].name, NULL);
	if (notes->path.segments.count) {
		snapshot->path = notes->path;
		notes->path = (struct rscope_path){ 0 };
	}
	snapshot->frames_read = notes->frames_read;
	snapshot->survey = notes->survey;
	snapshot->capture_drops = notes->capture_drops;
	snapshot->capture_drops_known = notes->capture_drops_known;
	snapshot->start_ns = notes->start_ns;
}

static int refresh(struct rscope_source *source, struct rscope_error *error)
{
	struct playback *playback = (struct playback *)source;
	struct rscope_snapshot *snapshot = &source->snapshot;
	uint64_t clock_ns = rscope_clock(CLOCK_MONOTONIC);
	int err;

	pthread_mutex_lock(&playback->lock);
	/* Time is the capture's own, but it goes on while a pipe is quiet. */
	if (!snapshot->ended && snapshot->now_ns &&
	    snapshot->frames_read == playback->notes.frames_read)
		snapshot->now_ns += clock_ns - playback->refreshed_at;
	else
		snapshot->now_ns = playback->notes.now_ns;
	playback->refreshed_at = clock_ns;
	copy_notes(snapshot, &playback->notes);
	source->collector.standpoint.whole_host = playback->whole_host;
	if (snapshot->ended)
		rscope_native_finish(playback->engine);
	err = playback->err;
	if (err)
		*error = playback->error;
	else
		err = rscope_source_collect(source, error);
	pthread_mutex_unlock(&playback->lock);
	return err;
}

static void stop(struct rscope_source *source)
{
	struct playback *playback = (struct playback *)source;

	if (!playback->reading)
		return;
	eventfd_write(playback->stop_fd, 1);
	pthread_join(playback->reader, NULL);
	playback->reading = false;
}

static double progress(const struct rscope_source *source)
{
	const struct playback *playback = (const struct playback *)source;
	const struct rscope_points *points = __atomic_load_n(&playback->points, __ATOMIC_ACQUIRE);

	return points ? rscope_points_progress(points) : rscope_capture_progress(playback->capture);
}

static void release(struct rscope_source *source)
{
	struct playback *playback = (struct playback *)source;

	stop(source);
	rscope_points_close(playback->points);
	rscope_capture_close(playback->capture);
	free(playback->files.items);
	rscope_sampler_finish(playback->sampler);
	rscope_native_free(playback->engine);
	rscope_snapshot_free(&playback->notes);
	if (playback->stop_fd >= 0)
		close(playback->stop_fd);
}

int rscope_open_playback(const struct rscope_source_options *options, struct rscope_source **opened,
			 struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { refresh, stop, progress, release };
	struct playback *playback = calloc(1, sizeof(*playback));
	struct rscope_source *source;
	int err;

	if (!playback)
		return rscope_out_of_memory(error);
	source = *opened = &playback->source;
	source->ops = &ops;
	source->snapshot.wall_offset_ns = -RSCOPE_CAPTURE_CLOCK_AHEAD_NS;
	playback->since = options->since;
	playback->until = options->until;
	playback->tap = options->tap;
	playback->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	source->done_fd = eventfd(0, EFD_CLOEXEC);
	playback->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (source->done_fd < 0 || playback->stop_fd < 0)
		return rscope_fail(error, errno, "cannot make an eventfd: %m");
	playback->engine = rscope_native_new(&options->engine);
	if (playback->engine && options->history)
		playback->sampler = rscope_sampler_new(options->history, playback->engine);
	if (!playback->engine || (options->history && !playback->sampler))
		return rscope_out_of_memory(error);
	for (size_t i = 0; i < options->file_count; i++) {
		const char **file = rscope_list_add(&playback->files);

		if (!file)
			return rscope_out_of_memory(error);
		*file = options->files[i];
	}
	playback->filter = options->collector.filter;
	playback->control = (struct rscope_input_control){ .stop_fd = playback->stop_fd,
							   .held = &playback->lock };
	err = rscope_capture_open(options->files, options->file_count, &playback->control,
				  &playback->notes, &playback->capture, error);
	if (err)
		return err;
	rscope_collector_init(&source->collector, &options->collector,
			      rscope_native_tables(playback->engine), &source->snapshot);
	/* A file's report must not depend on how often it was looked at while being read. */
	if (!rscope_capture_has_pipe(playback->capture))
		source->collector.options.idle_ns = 0;
	err = pthread_create(&playback->reader, NULL, run_reader, playback);
	playback->reading = !err;
	return err ? rscope_fail(error, err, "cannot start a thread: %s", strerror(err)) : 0;
}
