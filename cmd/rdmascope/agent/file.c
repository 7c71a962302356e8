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

/* For updates that wait. A file that is replaced needs only the newest. */
#define ROOM (32 << 20)
#define STALL_NS (5 * RSCOPE_SECOND)

struct agent_file {
	const struct file_kind *kind;
	struct rscope_spool *spool;
	struct rscope_record header;
	bool has_begun; /* standard output has had the header */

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

static int append(struct agent_file *file, const struct rscope_destination *to,
		  struct rscope_record *record)
{
	struct rscope_journal_limits limits = { file->max_bytes, file->keep };
	unsigned int set_aside_as = 0;
	int err = rscope_append_to_file(to, &limits, &file->header, record, &set_aside_as);

	if (set_aside_as)
		tell("%s had other columns, so it is kept as %s" RSCOPE_SET_ASIDE_SUFFIX
		     "%u in its folder, and a new file is begun",
		     file->path, to->name, set_aside_as);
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
	if (!*suffix)
		return true;
	if (!kind->appends)
		return !strcmp(suffix, RSCOPE_UNFINISHED_SUFFIX);
	return *suffix++ == '.' && *suffix && !suffix[strspn(suffix, "0123456789")];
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
