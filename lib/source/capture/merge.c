// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/merge.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/dlt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files open at once. Each is a vantage of its own, in the high bits of its interface numbers. */
#define MAX_LANES 64
#define LANE_SHIFT 24

struct entry {
	const char *path;
	uint64_t first_ns; /* 0 for a pipe, which is opened first */
	size_t order;
};

struct lane {
	struct rscope_capture_file file;
};

struct rscope_capture {
	struct rscope_input_control control;
	struct rscope_snapshot *notes;
	RSCOPE_LIST(struct entry) entries;
	size_t opened;
	uint64_t total_bytes;
	bool has_pipe;
	struct lane lanes[MAX_LANES];
	size_t lanes_used;
	struct lane *current; /* its record has been handed out */
};

static int by_first_packet(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return rscope_compare(a->first_ns, b->first_ns) ?: rscope_compare(a->order, b->order);
}

/* Names do not give the order: tcpdump's ring wraps, and "10" sorts before "2". */
static int survey(struct rscope_capture *capture, const char *path, bool alone,
		  struct rscope_error *error)
{
	struct rscope_input_control uncounted = { .stop_fd = -1 };
	bool standard_input = !strcmp(path, "-");
	struct rscope_capture_file file;
	struct entry entry = { path, 0, capture->entries.count }, *added;
	struct stat status;
	int err;

	if (standard_input && isatty(STDIN_FILENO))
		return rscope_fail(
			error, EINVAL,
			"standard input is a terminal; pipe a capture in: tcpdump -i IFACE -U -w - | rdmascope ...");
	if (standard_input ||
	    (!stat(path, &status) && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)))) {
		capture->has_pipe = true;
	} else {
		err = rscope_capture_file_open(&file, path, &uncounted, error);
		/* The file that a running tcpdump has just rotated to has nothing in it yet. */
		if (err == -ENODATA && !alone) {
			rscope_snapshot_warn(capture->notes, "%s is empty", path);
			return 0;
		}
		if (err)
			return err;
		entry.first_ns = file.has_record ? file.record.arrival.now : UINT64_MAX;
		capture->total_bytes += status.st_size;
		rscope_capture_file_close(&file);
	}
	added = rscope_list_add(&capture->entries);
	if (!added)
		return rscope_out_of_memory(error);
	*added = entry;
	return 0;
}

int rscope_capture_open(const char *const *paths, size_t count,
			const struct rscope_input_control *control, struct rscope_snapshot *notes,
			struct rscope_capture **opened, struct rscope_error *error)
{
	struct rscope_capture *capture = calloc(1, sizeof(*capture));

	if (!capture)
		return rscope_out_of_memory(error);
	capture->control = *control;
	capture->notes = notes;
	for (size_t i = 0; i < count; i++) {
		int err = survey(capture, paths[i], count == 1, error);

		if (err) {
			rscope_capture_close(capture);
			return err;
		}
	}
	rscope_list_sort(&capture->entries, by_first_packet);
	*opened = capture;
	return 0;
}

static void close_if_ended(struct rscope_capture *capture, struct rscope_capture_file *file)
{
	struct rscope_snapshot *notes = capture->notes;

	if (file->has_record)
		return;
	if (*file->damage.text && !capture->control.stopped)
		rscope_snapshot_warn(notes, "%s", file->damage.text);
	if (file->foreign_records)
		rscope_snapshot_warn(notes, "%s: skipped %s of link type %s", file->name,
				     rscope_count_text(file->foreign_records, "packet").s,
				     rscope_link_name(file->foreign_link_type));
	notes->capture_drops_known |= rscope_capture_file_drops(file, &notes->capture_drops);
	rscope_capture_file_close(file);
}

static int open_next(struct rscope_capture *capture, struct rscope_error *error)
{
	const char *path = capture->entries.items[capture->opened++].path;
	struct lane *lane = capture->lanes;
	int err;

	while (lane->file.has_record)
		if (++lane == capture->lanes + MAX_LANES)
			return rscope_fail(
				error, E2BIG,
				"more than %d files overlap in time; join them with mergecap",
				MAX_LANES);
	err = rscope_capture_file_open(&lane->file, path, &capture->control, error);
	if (err)
		return capture->control.stopped ? 0 : err;
	capture->lanes_used = rscope_max(capture->lanes_used, lane - capture->lanes + 1);
	close_if_ended(capture, &lane->file);
	return 0;
}

static struct lane *earliest_lane(struct rscope_capture *capture)
{
	struct lane *earliest = NULL;

	for (struct lane *lane = capture->lanes; lane < capture->lanes + capture->lanes_used;
	     lane++)
		if (lane->file.has_record &&
		    (!earliest ||
		     lane->file.record.arrival.now < earliest->file.record.arrival.now))
			earliest = lane;
	return earliest;
}

static void name_interfaces(struct rscope_capture *capture, struct lane *lane, uint32_t base)
{
	struct rscope_pcapng *pcapng = &lane->file.pcapng;

	for (; pcapng->interfaces_named < pcapng->interfaces.count; pcapng->interfaces_named++) {
		const struct rscope_pcapng_interface *interface =
			&pcapng->interfaces.items[pcapng->interfaces_named];

		/* SLL2 frames carry the kernel's own interface numbers. */
		if (*interface->name && interface->link_type != DLT_LINUX_SLL2)
			rscope_snapshot_name_interface(capture->notes,
						       base + pcapng->interfaces_named,
						       interface->name, NULL);
	}
}

int rscope_capture_next(struct rscope_capture *capture, const struct rscope_record **record,
			struct rscope_error *error)
{
	struct lane *lane = capture->current;
	uint32_t base;

	if (lane) {
		rscope_capture_file_advance(&lane->file);
		close_if_ended(capture, &lane->file);
	}
	for (;;) {
		int err;

		lane = capture->current = earliest_lane(capture);
		if (capture->opened == capture->entries.count ||
		    (lane && lane->file.record.arrival.now <=
				     capture->entries.items[capture->opened].first_ns))
			break;
		err = open_next(capture, error);
		if (err)
			return err;
	}
	if (!lane)
		return 0;
	base = (uint32_t)(lane - capture->lanes) << LANE_SHIFT;
	name_interfaces(capture, lane, base);
	rscope_record_unwrap(&lane->file.record);
	lane->file.record.arrival.interface += base;
	*record = &lane->file.record;
	return 1;
}

bool rscope_capture_has_pipe(const struct rscope_capture *capture)
{
	return capture->has_pipe;
}

double rscope_capture_progress(const struct rscope_capture *capture)
{
	uint64_t bytes = __atomic_load_n(&capture->control.bytes_read, __ATOMIC_RELAXED);

	if (capture->has_pipe || !capture->total_bytes)
		return -1;
	return (double)rscope_min(bytes, capture->total_bytes) / (double)capture->total_bytes;
}

void rscope_capture_close(struct rscope_capture *capture)
{
	if (!capture)
		return;
	for (size_t i = 0; i < capture->lanes_used; i++)
		if (capture->lanes[i].file.has_record)
			rscope_capture_file_close(&capture->lanes[i].file);
	free(capture->entries.items);
	free(capture);
}
