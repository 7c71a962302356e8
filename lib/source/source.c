// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/source.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "source/capture/file.h"

#define NAMES_IN_FULL 4

static void name_source(struct rscope_snapshot *snapshot, const char *const *names, size_t count)
{
	size_t shown = count <= NAMES_IN_FULL ? count : 1;
	FILE *text = fmemopen(snapshot->source, sizeof(snapshot->source) - 1, "w");

	if (!text)
		return;
	for (size_t i = 0; i < shown; i++)
		fprintf(text, "%s%s", i ? ", " : "",
			snapshot->live ? names[i] : rscope_capture_name(names[i]));
	if (shown < count)
		fprintf(text, " and %zu more", count - shown);
	fclose(text);
	rscope_defuse(snapshot->source);
}

static int open_kind(const struct rscope_source_options *options, struct rscope_source **source,
		     struct rscope_error *error)
{
	for (size_t i = 0; i < options->file_count; i++)
		if (rscope_is_recording(options->files[i]))
			return rscope_open_recording(options, source, error);
	if (options->file_count && rscope_filter_names_owners(&options->collector.filter)) {
		rscope_fail(
			error, EINVAL,
			"--job, --pid and --pod cannot apply to a capture, since packets do not say whose they are; select by --host or --qp, or read an agent's recording");
		return -EINVAL;
	}
	if (options->file_count)
		return rscope_open_playback(options, source, error);
	if (options->agent_socket)
		return rscope_open_remote(options, source, error);
	return rscope_open_live(options, source, error);
}

int rscope_source_open(const struct rscope_source_options *options, struct rscope_source **opened,
		       struct rscope_error *error)
{
	const struct rscope_hook_options *hooks = &options->hooks;
	struct rscope_source *source = NULL;
	struct rscope_snapshot *snapshot;
	int err = open_kind(options, &source, error);

	if (err) {
		rscope_source_close(source);
		return err;
	}
	snapshot = &source->snapshot;
	snapshot->max_flows = snapshot->max_flows ?: options->engine.max_flows;
	if (options->file_count)
		name_source(snapshot, options->files, options->file_count);
	else if (options->agent_socket)
		name_source(snapshot, &(const char *){ "the agent" }, 1);
	else if (hooks->interface_count)
		name_source(snapshot, hooks->interfaces, hooks->interface_count);
	else if (!gethostname(snapshot->source, sizeof(snapshot->source) - 1))
		rscope_defuse(snapshot->source);
	if (!options->file_count && !options->agent_socket &&
	    !gethostname(snapshot->host_name, sizeof(snapshot->host_name) - 1))
		rscope_defuse(snapshot->host_name);
	*opened = source;
	return 0;
}

static int refresh(struct rscope_source *source, struct rscope_error *error)
{
	int err = source->ops->refresh(source, error);

	source->snapshot.progress = rscope_source_progress(source);
	return err;
}

int rscope_source_collect(struct rscope_source *source, struct rscope_error *error)
{
	const struct rscope_filter *filter = &source->collector.options.filter;
	int err = rscope_collect(&source->collector);

	if (err == -ENOMEM)
		return rscope_out_of_memory(error);
	if (err)
		return rscope_fail(error, -err, "cannot read the flow table: %s", strerror(-err));
	/* Only now, since flows' owners and the findings rest on all of the QPs. */
	rscope_note_filter_limits(filter, &source->snapshot);
	rscope_filter_host(filter, &source->snapshot.host);
	rscope_filter_findings(filter, &source->snapshot);
	return 0;
}

int rscope_source_finish(struct rscope_source *source, struct rscope_error *error)
{
	if (source->snapshot.ended)
		return 0;
	if (source->ops->stop)
		source->ops->stop(source);
	source->snapshot.ended = true;
	return refresh(source, error);
}

bool rscope_source_is_done(const struct rscope_source *source)
{
	struct pollfd done = { source->done_fd, POLLIN, 0 };

	return source->snapshot.ended || poll(&done, 1, 0) > 0;
}

int rscope_source_refresh(struct rscope_source *source, struct rscope_error *error)
{
	if (rscope_source_is_done(source))
		return rscope_source_finish(source, error);
	return refresh(source, error);
}

double rscope_source_progress(const struct rscope_source *source)
{
	return source->ops->progress ? source->ops->progress(source) : -1;
}

void rscope_source_close(struct rscope_source *source)
{
	if (!source)
		return;
	source->ops->release(source);
	rscope_collector_free(&source->collector);
	rscope_snapshot_free(&source->snapshot);
	if (source->done_fd >= 0)
		close(source->done_fd);
	free(source);
}
