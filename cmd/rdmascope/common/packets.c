// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "packets.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "source/excerpts/selection.h"

#define PIPE_RING_BYTES (128UL << 20)

static bool is_input(const struct settings *settings, const struct stat *file)
{
	rscope_list_for_each(path, &settings->files) {
		struct stat input;

		if (!(strcmp(*path, "-") != 0 ? stat(*path, &input)
					      : fstat(STDIN_FILENO, &input)) &&
		    rscope_is_same_file(&input, file))
			return true;
	}
	return false;
}

/* A file is written under a second name first. */
static bool would_harm_input(const struct settings *settings, const struct rscope_destination *to)
{
	char unfinished[sizeof(to->name) + sizeof(RSCOPE_UNFINISHED_SUFFIX)];
	struct stat file;

	snprintf(unfinished, sizeof(unfinished), "%s" RSCOPE_UNFINISHED_SUFFIX, to->name);
	return (!fstatat(to->folder, to->name, &file, 0) && is_input(settings, &file)) ||
	       (!fstatat(to->folder, unfinished, &file, 0) && is_input(settings, &file));
}

int packets_check(const struct settings *settings, struct rscope_error *error)
{
	const char *path = settings->write_path;
	struct rscope_destination to;
	struct rscope_error cause;
	int err;

	if (!path)
		return 0;
	rscope_list_for_each(input, &settings->files)
		if (rscope_is_recording(*input))
			return rscope_fail(
				error, EINVAL,
				"%s is a recording, which has no packets to write; the agent saves them with --packets DIR",
				*input);
	if (!strcmp(path, "-"))
		return rscope_fail(
			error, EINVAL,
			"the report goes to standard output; give --write a file's name");
	if (settings->html_path && !strcmp(path, settings->html_path))
		return rscope_fail(error, EINVAL,
				   "--write and --html would both write %s; give them a file each",
				   path);
	err = rscope_find_destination(path, &to, &cause);
	if (err)
		rscope_fail(error, -err, "cannot write %s: %s", path, cause.text);
	else if (would_harm_input(settings, &to))
		err = rscope_fail(
			error, EINVAL,
			"--write %s would replace a capture that is being read; give it another file",
			path);
	rscope_close_destination(&to);
	return err;
}

static bool has_pipe(const struct settings *settings)
{
	struct stat file;

	rscope_list_for_each(path, &settings->files)
		if (!strcmp(*path, "-") || (!stat(*path, &file) && !S_ISREG(file.st_mode)))
			return true;
	return false;
}

int packets_prepare(struct session *session, struct settings *settings, struct rscope_error *error)
{
	if (settings->files.count && settings->packets.folder)
		session->ring = rscope_ring_new(settings->packets.ring_bytes, false);
	else if (wants_excerpts(settings) && has_pipe(settings))
		session->ring = rscope_ring_new(PIPE_RING_BYTES, settings->write_path);
	else
		return 0;
	if (!session->ring)
		return rscope_out_of_memory(error);
	settings->source.tap = rscope_ring_tap(session->ring);
	return 0;
}

static int put(const struct rscope_destination *to, struct rscope_record *record)
{
	int fd, err;

	if (!to->is_stream)
		return rscope_replace_private_file(to, record);
	fd = openat(to->folder, to->name, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	err = rscope_write_record(fd, record);
	close(fd);
	return err;
}

static bool has_finding(const struct rscope_snapshot *snapshot, const char *id)
{
	rscope_list_for_each(finding, &snapshot->findings)
		if (!strcmp(finding->id, id))
			return true;
	return false;
}

/* Some findings rest on other flows, or on a long silence. Whoever gets the file should know. */
static void read_back(const struct settings *settings, const struct rscope_selection *selection)
{
	struct rscope_source_options options = { .files = &settings->write_path,
						 .file_count = 1,
						 .engine = settings->source.engine,
						 .collector = settings->source.collector };
	struct rscope_selected each;
	struct rscope_source *source;
	struct rscope_error error;

	if (rscope_source_open(&options, &source, &error))
		return;
	poll(&(struct pollfd){ source->done_fd, POLLIN, 0 }, 1, -1);
	if (!rscope_source_finish(source, &error))
		for (size_t i = 0; (each = rscope_selected(selection, i)).finding; i++)
			if (each.frames && !has_finding(&source->snapshot, each.finding->id))
				tell("note: %s rests on more than these packets, so only its comment shows it in %s",
				     each.finding->id, settings->write_path);
	rscope_source_close(source);
}

static int save(const struct settings *settings, const struct rscope_snapshot *snapshot,
		const struct rscope_selection *selection, struct rscope_error *error)
{
	struct rscope_selection_part all = { .selection = selection };
	const char *path = settings->write_path;
	struct rscope_record record = { 0 };
	struct rscope_destination to;
	struct rscope_selected each;
	struct rscope_error cause;
	size_t shown = 0;
	int err;

	for (; (each = rscope_selected(selection, all.count)).finding; all.count++) {
		shown += each.frames > 0;
		if (each.too_late)
			tell("warning: %s began before the last %lu MiB of the pipe, which is all that is kept; save the capture, and read the file",
			     each.finding->id, PIPE_RING_BYTES >> 20);
	}
	if (!shown) {
		tell("%s, so %s was not written",
		     snapshot->findings.count ? "no finding has packets to show"
					      : "there are no findings",
		     path);
		return 0;
	}
	err = rscope_find_destination(path, &to, &cause);
	if (!err) {
		err = rscope_make_record(&record, rscope_write_selection, &all)
			      ?: put(&to, &record);
		snprintf(cause.text, sizeof(cause.text),
			 "%s; check the folder's permissions and free space", strerror(-err));
	}
	rscope_close_destination(&to);
	free(record.bytes);
	if (err)
		return rscope_fail(error, -err, "cannot write %s: %s", path, cause.text);
	tell("wrote the packets around %zu of %s to %s (%s)", shown,
	     rscope_count_text(snapshot->findings.count, "finding").s, path,
	     rscope_bytes_text((double)record.size).s);
	if (rscope_selection_left_out(selection))
		tell("note: a file takes the worst %d findings; choose others with --host or --qp",
		     RSCOPE_MOST_SELECTED);
	if (!to.is_stream)
		read_back(settings, selection);
	return 0;
}

/* The signal that ended the first reading must not end the second. */
static void forget_signals(int stop_fd)
{
	struct signalfd_siginfo signal;

	while (poll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, 0) > 0 &&
	       read(stop_fd, &signal, sizeof(signal)) > 0)
		;
}

int packets_collect(struct session *session, const struct settings *settings,
		    struct rscope_error *error)
{
	struct rscope_snapshot *snapshot = &session->source->snapshot;
	struct rscope_selection *selection;
	int err;

	if (!wants_excerpts(settings) || snapshot->recorded)
		return 0;
	selection = rscope_selection_new(snapshot, settings->write_path);
	if (!selection)
		return rscope_out_of_memory(error);
	rscope_list_for_each(finding, &snapshot->findings)
		rscope_selection_add(selection, finding);
	forget_signals(session->stop_fd);
	if (session->ring || !settings->files.count)
		err = rscope_select_from_ring(selection, session->source, session->ring, error);
	else
		err = rscope_select_from_files(selection, &settings->source, session->stop_fd,
					       error);
	if (!err && rscope_mark_selection(selection, snapshot))
		err = rscope_out_of_memory(error);
	if (!err && settings->write_path)
		err = save(settings, snapshot, selection, error);
	rscope_selection_free(selection);
	return err;
}
