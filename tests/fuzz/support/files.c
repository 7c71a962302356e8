// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/format.h"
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

const char *as_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	require(!ftruncate(fd, 0) && pwrite(fd, data, size, 0) == (ssize_t)size);
	return path;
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
	require(!rscope_write_report(out, snapshot, true) && !rscope_write_csv(out, snapshot) &&
		!rscope_write_prometheus(out, snapshot,
					 &(struct rscope_prometheus_options){ 200, true }));
	require(!fclose(out) && !memchr(text, '\033', size));
	free(text);
}

void read_as_source(const uint8_t *data, size_t size)
{
	const char *path = as_file(data, size);
	const struct rscope_source_options options = {
		.files = &path, .file_count = 1, .line_by_line = size % 2, .engine.max_flows = 8
	};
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
