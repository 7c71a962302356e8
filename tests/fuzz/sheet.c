// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A traced process's sheet, rewritten between readings. What is read goes to the rules and exports.
 */
#include "host/work/sheet.h"

#include <sys/mman.h>
#include <unistd.h>

#include "findings/diagnosis.h"
#include "host/owners/census.h"
#include "host/owners/join.h"
#include "support/fuzz.h"

#define SLOTS 3

static void write_run(struct input *input, int fd, size_t room, size_t offset)
{
	size_t length;
	uint8_t *bytes = take_run(input, &length);

	require(pwrite(fd, bytes, rscope_min(length, room), (off_t)offset) >= 0);
	free(bytes);
}

static void judge(const struct rscope_sheet_copy *copy, uint64_t now_ns)
{
	struct rscope_snapshot snapshot = { .live = true,
					    .counters_only = true,
					    .start_ns = 1,
					    .now_ns = now_ns,
					    .host.present = true };
	struct rscope_host *host = &snapshot.host;

	rscope_list_for_each(row, &copy->rows) {
		require(row->qp.work.error.ns <= now_ns && row->qp.work.stall.until_ns <= now_ns);
		if (row->life)
			*rscope_list_add(&host->qps) = row->qp;
	}
	rscope_list_for_each(verb, &copy->verbs)
		require(!rscope_join_failed_verb(host, verb));
	rscope_list_for_each(connect, &copy->connects)
		*rscope_list_add(&host->failed_connects) = *connect;
	require(!rscope_list_processes(host) && !rscope_diagnose(&snapshot));
	export_all(&snapshot);
	rscope_snapshot_free(&snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rscope_sheet_copy copy = { .owner = { .pid = 77, .command = "?" } };
	int fd = memfd_create("sheet", 0);
	struct input input = { data, size };

	require(!ftruncate(fd, sizeof(struct rscope_sheet)));
	for (uint64_t round = 1; input.size && round <= 3; round++) {
		const size_t tail = offsetof(struct rscope_sheet_head, lives);

		write_run(&input, fd, tail, 0);
		write_run(&input, fd, sizeof(struct rscope_sheet_head) - tail, tail);
		for (int i = 0; i < SLOTS; i++)
			write_run(&input, fd, sizeof(struct rscope_traced_qp),
				  offsetof(struct rscope_sheet, qps[i]));
		require(!rscope_read_sheet(&copy, fd, SLOTS, !input.size, round * RSCOPE_SECOND));
		require(copy.rows.count <= SLOTS);
		judge(&copy, round * RSCOPE_SECOND);
	}
	rscope_sheet_copy_free(&copy);
	close(fd);
	return 0;
}
