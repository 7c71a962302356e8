// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/log.h"
#include "datapath/wire/base.h"
#include "format/rotation.h"
#include "util/clock.h"

/* For updates that wait. A file that is replaced needs only the newest. */
#define ROOM (32 << 20)
#define STALL_NS (5 * RSCOPE_SECOND)

#define HOUR_S 3600.0
#define DAY_S (24 * HOUR_S)

/* A rate that is taken over less than this says little. */
#define LEAST_RATE_NS (2 * RSCOPE_SECOND)

struct agent_file {
	const struct file_kind *kind;
	struct rscope_spool *spool;
	struct rscope_record header;
	bool has_begun; /* standard output has had the header */

	/* For its thread alone. */
	bool has_appended;
	uint64_t rate_since_ns;
	uint64_t rate_bytes;
	double told_seconds; /* that the limits hold; 0 while that is enough */

	_Atomic bool no_compression;
	_Atomic uint64_t max_bytes;
	_Atomic unsigned int keep;
	_Atomic int error; /* of the latest try; -ETIME while it is stalled */
	_Atomic bool is_unread;
	_Atomic bool has_gap;
	char path[];
};

static bool is_standard_output(const char *path)
{
	return !strcmp(path, "-");
}

static int find_destination(const char *path, struct rscope_destination *to,
			    struct rscope_error *error)
{
	if (!is_standard_output(path))
		return rscope_find_destination(path, to, error);
	*to = (struct rscope_destination){ .folder = -1, .is_stream = true };
	fstat(STDOUT_FILENO, &to->file);
	return 0;
}

/* A full disk or a missing folder may well come right, and must not cost the counts. */
static void note_result(struct agent_file *file, int err, const char *cause)
{
	if (atomic_exchange(&file->error, err) == err)
		return;
	if (err)
		tell("cannot write %s: %s; will try again at each update", file->path, cause);
	else
		tell("%s can be written again", file->path);
}

/* Just after the oldest part has gone, the newest has only one file's worth in it. */
static void judge_history(struct agent_file *file, const struct rscope_journal_limits *limits,
			  double ratio)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC), ns = now_ns - file->rate_since_ns;
	double files = limits->keep ? (limits->keep - 1) * ratio + 1 : 1, seconds;

	if (ns < LEAST_RATE_NS || !file->rate_bytes)
		return;
	seconds = files * (double)limits->max_bytes / (double)file->rate_bytes * (double)ns / 1e9;
	file->rate_since_ns = now_ns;
	file->rate_bytes = 0;
	if (seconds >= 2 * DAY_S)
		file->told_seconds = 0;
	if (seconds >= (file->told_seconds ? file->told_seconds / 2 : DAY_S))
		return;
	file->told_seconds = seconds;
	tell("warning: at its present rate, %s and its parts hold %.2g hours, which is less than a day; raise --keep or --max-size, or lengthen --interval",
	     file->path, seconds / HOUR_S);
}

/* Returns how many times smaller the part became. */
static double pack(struct agent_file *file, const struct rscope_destination *to,
		   const struct rscope_journal_limits *limits, struct rscope_record *record)
{
	double ratio = 1;
	int err;

	if (to->is_stream || !limits->keep || limits->no_compression)
		return 1;
	err = rscope_pack_rotated(to, limits, &file->header, &ratio, &record->moved_ns);
	if (err && err != -ENOENT)
		tell("cannot compress %s.0: %s; it is kept as it is", file->path, strerror(-err));
	return err ? 1 : ratio;
}

static int append(struct agent_file *file, const struct rscope_destination *to,
		  struct rscope_record *record)
{
	struct rscope_journal_limits limits = { file->max_bytes, file->keep, file->no_compression };
	struct rscope_appended done = { 0 };
	int err = rscope_append_to_file(to, &limits, &file->header, record, &done);

	if (done.set_aside_as)
		tell("%s had other columns, so it is kept as %s" RSCOPE_SET_ASIDE_SUFFIX
		     "%u in its folder, and a new file is begun",
		     file->path, to->name, done.set_aside_as);
	if (file->has_appended)
		file->rate_bytes += record->size;
	else
		file->rate_since_ns = rscope_clock(CLOCK_MONOTONIC);
	if (done.rotated)
		judge_history(file, &limits, pack(file, to, &limits, record));
	else if (!file->has_appended)
		pack(file, to, &limits, record); /* what an agent that was killed has left */
	file->has_appended = true;
	return err;
}

static int store(struct agent_file *file, const struct rscope_destination *to,
		 struct rscope_record *record)
{
	int err;

	if (!file->kind->appends && !to->is_stream)
		return rscope_replace_file(to, record);
	if (!is_standard_output(file->path))
		return append(file, to, record);
	err = file->has_begun ? 0 : rscope_write_record(STDOUT_FILENO, &file->header);
	file->has_begun = !err;
	err = err ?: rscope_write_record(STDOUT_FILENO, record);
	file->is_unread = err == -EPIPE;
	return file->is_unread ? 0 : err;
}

static void deliver(void *context, struct rscope_record *record, uint64_t dropped)
{
	struct agent_file *file = context;
	struct rscope_destination to;
	struct rscope_error error;
	int err = find_destination(file->path, &to, &error);

	if (dropped && file->kind->appends) {
		tell("%s lacks %" PRIu64 " updates, since it took them too slowly", file->path,
		     dropped);
		file->has_gap = true;
	}
	if (err) {
		note_result(file, err, error.text);
	} else {
		pause_log_for(&to.file);
		err = store(file, &to, record);
		resume_log_for(&to.file);
		note_result(
			file, err,
			err == -RSCOPE_OTHER_HEADER
				? "it has other columns (give the file's own path, or an empty file)"
				: strerror(-err));
	}
	rscope_close_destination(&to);
}

static void release(void *context)
{
	struct agent_file *file = context;

	free(file->header.bytes);
	free(file);
}

struct agent_file *agent_file_open(const struct file_kind *kind, const char *path)
{
	static const struct rscope_spool_ops ops = { deliver, release };
	struct agent_file *file = calloc(1, sizeof(*file) + strlen(path) + 1);

	if (!file)
		return NULL;
	file->kind = kind;
	memcpy(file->path, path, strlen(path) + 1);
	if (!kind->header || !rscope_make_record(&file->header, kind->header, NULL))
		file->spool = rscope_spool_open(kind->appends ? ROOM : 0, &ops, file);
	if (file->spool)
		return file;
	release(file);
	return NULL;
}

void agent_file_close(struct agent_file *file)
{
	if (file)
		rscope_spool_close(file->spool);
}

const char *agent_file_path(const struct agent_file *file)
{
	return file->path;
}

void agent_file_update(struct agent_file *file, const struct rscope_journal_limits *limits,
		       const void *context)
{
	struct rscope_record record;
	uint64_t stalled_ns;
	int err;

	if (file->is_unread)
		return;
	if (rscope_spool_is_busy(file->spool, &stalled_ns) && stalled_ns > STALL_NS)
		note_result(file, -ETIME, "its reader or its disk has stalled");
	file->max_bytes = limits->max_bytes;
	file->keep = limits->keep;
	file->no_compression = limits->no_compression;
	err = rscope_make_record(&record, file->kind->write, context);
	if (err)
		free(record.bytes);
	err = err ?: rscope_spool_add(file->spool, &record);
	if (err)
		note_result(file, err, strerror(-err));
}

bool agent_file_is_unread(const struct agent_file *file)
{
	return file->is_unread;
}

bool agent_file_is_moving(struct agent_file *file)
{
	uint64_t stalled_ns;

	return rscope_spool_is_busy(file->spool, &stalled_ns) && stalled_ns <= STALL_NS;
}

bool agent_file_is_complete(struct agent_file *file)
{
	uint64_t stalled_ns;

	if (!rscope_spool_is_busy(file->spool, &stalled_ns))
		return !file->error && !file->has_gap;
	tell("%s lacks the last updates, since its reader or its disk has stalled", file->path);
	return false;
}

static bool is_own_suffix(const struct file_kind *kind, const char *suffix)
{
	size_t digits;

	if (!*suffix)
		return true;
	if (!kind->appends)
		return !strcmp(suffix, RSCOPE_UNFINISHED_SUFFIX);
	digits = *suffix++ == '.' ? strspn(suffix, "0123456789") : 0;
	return digits && (!suffix[digits] || !strcmp(suffix + digits, RSCOPE_PACKED_SUFFIX));
}

bool agent_file_touches(const struct file_kind *kind, const char *path, const char *other)
{
	struct rscope_destination ours, theirs;
	struct rscope_error ignored;
	const char *suffix;
	bool touches;

	find_destination(path, &ours, &ignored);
	find_destination(other, &theirs, &ignored);
	suffix = ours.is_stream ? NULL : rscope_name_suffix(&ours, &theirs);
	touches = !strcmp(path, other) || rscope_is_same_file(&ours.file, &theirs.file) ||
		  (suffix && is_own_suffix(kind, suffix));
	rscope_close_destination(&ours);
	rscope_close_destination(&theirs);
	return touches;
}
