// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/format.h"
#include "format/page/page.h"
#include "fuzz.h"
#include "source/source.h"

#define MOST_REFRESHES 8

uint8_t *take_run(struct input *input, size_t *length)
{
	uint16_t wanted;
	uint8_t *run;

	take(input, &wanted, sizeof(wanted));
	*length = rscope_min(wanted, input->size);
	run = malloc(*length ?: 1);
	require(run);
	take(input, run, *length);
	return run;
}

static const char *as_nth_file(int nth, const uint8_t *data, size_t size)
{
	static char paths[2][32];
	static int fds[2] = { -1, -1 };

	if (fds[nth] < 0)
		fds[nth] = memfd_create("input", 0);
	snprintf(paths[nth], sizeof(paths[nth]), "/proc/self/fd/%d", fds[nth]);
	require(!ftruncate(fds[nth], 0) && pwrite(fds[nth], data, size, 0) == (ssize_t)size);
	return paths[nth];
}

const char *as_file(const uint8_t *data, size_t size)
{
	return as_nth_file(0, data, size);
}

void export_all(const struct rscope_snapshot *snapshot)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	json_t *parsed;

	require(out && !rscope_write_json(out, snapshot, true) && !fflush(out));
	parsed = json_loadb(text, size, 0, NULL);
	require(parsed);
	json_decref(parsed);
	require(!rscope_write_page(out, snapshot, &(struct rscope_history){ 0 }));
	require(!rscope_write_report(out, snapshot, true) && !rscope_write_csv(out, snapshot) &&
		!rscope_write_prometheus(out, snapshot,
					 &(struct rscope_prometheus_options){ 200, true }));
	require(!fclose(out) && !memchr(text, '\033', size));
	free(text);
}

static void read_files(const char *const *paths, size_t count, bool line_by_line)
{
	const char *path = *paths;
	const struct rscope_source_options options = { .files = paths,
						       .file_count = count,
						       .line_by_line = line_by_line,
						       .engine.max_flows = 8 };
	struct rscope_source *source;
	struct rscope_error error;
	int err = 0;

	if (rscope_source_open(&options, &source, &error))
		return;
	for (int i = 0; i < MOST_REFRESHES && !err && rscope_is_recording(path) &&
			!rscope_source_is_done(source);
	     i++) {
		err = rscope_source_refresh(source, &error);
		if (!err)
			export_all(&source->snapshot);
	}
	if (!rscope_is_recording(path))
		poll(&(struct pollfd){ source->done_fd, POLLIN, 0 }, 1, -1);
	if (!err && !rscope_source_finish(source, &error))
		export_all(&source->snapshot);
	rscope_source_close(source);
}

void read_as_source(const uint8_t *data, size_t size)
{
	read_files(&(const char *){ as_file(data, size) }, 1, size % 2);
}

void read_as_two_files(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	size_t length;
	uint8_t *first = take_run(&input, &length);
	const char *paths[] = { as_nth_file(0, first, length),
				as_nth_file(1, input.data, input.size) };

	free(first);
	read_files(paths, 2, false);
}
