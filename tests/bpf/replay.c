// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs a capture through the BPF build of the engine, and prints the report that 'read --json'
 * gives for the native build.
 *
 *   replay tc|xdp FILE [IWARP_PORT]
 */
#include <string.h>

#include "format/format.h"
#include "source/capture/merge.h"
#include "source/capture/surveyor.h"
#include "source/collect/collector.h"
#include "source/live/kernel.h"

#define MAX_FLOWS 4096

/* BPF_PROG_RUN takes no larger skb on Linux 6.1. */
#define MAX_FRAME_BYTES 3500

static int replay(struct rscope_capture *capture, struct rscope_kernel *kernel,
		  enum rscope_program program, struct rscope_snapshot *snapshot,
		  struct rscope_error *error)
{
	const struct rscope_record *record;
	int result;

	rscope_kernel_set_observing(kernel, true);
	while ((result = rscope_capture_next(capture, &record, error)) > 0) {
		snapshot->frames_read++;
		rscope_survey_record(&snapshot->survey, record);
		snapshot->start_ns = rscope_earlier(snapshot->start_ns, record->arrival.now);
		snapshot->now_ns = rscope_max(snapshot->now_ns, record->arrival.now);
		result = rscope_kernel_replay(kernel, program, &record->arrival, record->bytes,
					      rscope_min(record->captured, MAX_FRAME_BYTES));
		if (result)
			return rscope_fail(error, -result, "frame %llu: %s",
					   (unsigned long long)snapshot->frames_read,
					   strerror(-result));
	}
	return result;
}

static int report(struct rscope_kernel *kernel, struct rscope_snapshot *snapshot,
		  struct rscope_error *error)
{
	struct rscope_collector collector;
	int err;

	rscope_collector_init(&collector, &(struct rscope_collector_options){ 0 },
			      rscope_kernel_tables(kernel), snapshot);
	err = rscope_collect(&collector) ?: rscope_write_json(stdout, snapshot, false);
	rscope_collector_free(&collector);
	return err ? rscope_fail(error, -err, "%s", strerror(-err)) : 0;
}

int main(int argc, char **argv)
{
	struct rscope_snapshot snapshot = { .ended = true,
					    .max_flows = MAX_FLOWS,
					    .wall_offset_ns = -RSCOPE_CAPTURE_CLOCK_AHEAD_NS };
	struct rscope_engine_options options = { .max_flows = MAX_FLOWS };
	struct rscope_input_control control = { .stop_fd = -1 };
	struct rscope_capture *capture = NULL;
	struct rscope_kernel *kernel = NULL;
	struct rscope_error error;
	bool xdp;
	int err;

	if (argc < 3) {
		fputs("usage: replay tc|xdp FILE [IWARP_PORT]\n", stderr);
		return 2;
	}
	xdp = !strcmp(argv[1], "xdp");
	if (argc > 3)
		options.iwarp_ports[options.iwarp_port_count++] = strtoul(argv[3], NULL, 10);
	err = rscope_capture_open((const char *const *)&argv[2], 1, &control, &snapshot, &capture,
				  &error);
	err = err
		      ?: rscope_kernel_load(&options,
					    RSCOPE_LOAD_FOR_REPLAY | (xdp ? RSCOPE_LOAD_XDP : 0),
					    &kernel, &error);
	err = err
		      ?: replay(capture, kernel,
				xdp ? RSCOPE_PROGRAM_XDP : RSCOPE_PROGRAM_TC_INGRESS, &snapshot,
				&error);
	err = err ?: report(kernel, &snapshot, &error);
	if (err)
		fprintf(stderr, "replay: %s\n", error.text);
	rscope_kernel_free(kernel);
	rscope_capture_close(capture);
	rscope_snapshot_free(&snapshot);
	return !!err;
}
