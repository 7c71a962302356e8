// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs captures through the BPF build of the engine, and prints for each the report that
 * 'read --json' gives for the native build, on one line.
 *
 *   replay [IWARP_PORT]
 *
 * Each line of input is "tc FILE" or "xdp FILE". The verifier takes far longer than a capture does,
 * so the programs are loaded once, and their maps are emptied after each file.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "format/format.h"
#include "source/capture/merge.h"
#include "source/capture/surveyor.h"
#include "source/collect/collector.h"
#include "source/live/kernel.h"

#define MAX_FLOWS 4096
#define MAX_MAPS 64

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
	err = rscope_collect(&collector) ?: rscope_write_json(stdout, snapshot, true);
	rscope_collector_free(&collector);
	return err ? rscope_fail(error, -err, "%s", strerror(-err)) : 0;
}

static int replay_file(struct rscope_kernel *kernel, enum rscope_program program, const char *path,
		       struct rscope_error *error)
{
	struct rscope_snapshot snapshot = { .ended = true,
					    .max_flows = MAX_FLOWS,
					    .wall_offset_ns = -RSCOPE_CAPTURE_CLOCK_AHEAD_NS };
	struct rscope_input_control control = { .stop_fd = -1 };
	struct rscope_capture *capture = NULL;
	int err = rscope_capture_open(&path, 1, &control, &snapshot, &capture, error);

	err = err ?: replay(capture, kernel, program, &snapshot, error);
	err = err ?: report(kernel, &snapshot, error);
	rscope_capture_close(capture);
	rscope_snapshot_free(&snapshot);
	return err;
}

static void must(bool succeeded, const char *what)
{
	if (!succeeded)
		err(EXIT_FAILURE, "cannot %s", what);
}

/* Makes a map as it was when it was loaded. */
static void empty_map(int fd)
{
	struct bpf_map_info map = { 0 };
	void *zeroes, *key;

	must(!bpf_obj_get_info_by_fd(fd, &map, &(__u32){ sizeof(map) }), "describe a map");
	if (map.map_flags & BPF_F_RDONLY_PROG)
		return;
	/* The kernel rounds each CPU's value up to 8 bytes. */
	zeroes = calloc(libbpf_num_possible_cpus(), map.value_size + 7);
	key = malloc(map.key_size);
	must(zeroes && key, "allocate");
	if (map.type == BPF_MAP_TYPE_ARRAY || map.type == BPF_MAP_TYPE_PERCPU_ARRAY) {
		for (__u32 index = 0; index < map.max_entries; index++)
			must(!bpf_map_update_elem(fd, &index, zeroes, BPF_ANY), "zero an array");
	} else {
		while (!bpf_map_get_next_key(fd, NULL, key))
			must(!bpf_map_delete_elem(fd, key), "empty a table");
	}
	free(zeroes);
	free(key);
}

/* The kernel says which maps a program has, so that none can be forgotten here. */
static void empty_maps(int program_fd)
{
	__u32 ids[MAX_MAPS] = { 0 };
	struct bpf_prog_info program = { .nr_map_ids = MAX_MAPS, .map_ids = (uintptr_t)ids };

	must(!bpf_obj_get_info_by_fd(program_fd, &program, &(__u32){ sizeof(program) }) &&
		     program.nr_map_ids <= MAX_MAPS,
	     "list a program's maps");
	for (__u32 i = 0; i < program.nr_map_ids; i++) {
		int fd = bpf_map_get_fd_by_id(ids[i]);

		must(fd >= 0, "open a map");
		empty_map(fd);
		close(fd);
	}
}

int main(int argc, char **argv)
{
	struct rscope_engine_options options = { .max_flows = MAX_FLOWS };
	struct rscope_kernel *kernel;
	struct rscope_error error;
	char hook[4], path[4096];

	if (argc > 1)
		options.iwarp_ports[options.iwarp_port_count++] = strtoul(argv[1], NULL, 10);
	if (rscope_kernel_load(&options, RSCOPE_LOAD_FOR_REPLAY | RSCOPE_LOAD_XDP, &kernel, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	while (scanf("%3s %4095[^\n]", hook, path) == 2) {
		enum rscope_program program =
			strcmp(hook, "xdp") ? RSCOPE_PROGRAM_TC_INGRESS : RSCOPE_PROGRAM_XDP;

		if (replay_file(kernel, program, path, &error))
			errx(EXIT_FAILURE, "%s: %s", path, error.text);
		must(!fflush(stdout), "write the report");
		empty_maps(rscope_kernel_program_fd(kernel, program));
	}
	rscope_kernel_free(kernel);
	return 0;
}
