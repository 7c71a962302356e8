// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/counter_files.h"

#include <errno.h>
#include <string.h>

#include "util/sysfs.h"

#define MOST_FILES 512
#define FAILURES_FORGIVEN 2
#define LONGEST_BACKOFF_DOUBLINGS 12 /* a little over an hour */

static void back_off(struct rscope_backoff *backoff, uint64_t now_ns)
{
	uint32_t doublings = backoff->failures++ - FAILURES_FORGIVEN;

	if (backoff->failures > FAILURES_FORGIVEN)
		backoff->until_ns = now_ns + (RSCOPE_SECOND
					      << rscope_min(doublings, LONGEST_BACKOFF_DOUBLINGS));
}

/* Two names that differ only in what defusing replaces would be one series in an export. */
static bool looks_the_same(const char *a, const char *b)
{
	struct rscope_other_reading shown_a, shown_b;

	rscope_sysfs_copy_name(shown_a.name, sizeof(shown_a.name), a);
	rscope_sysfs_copy_name(shown_b.name, sizeof(shown_b.name), b);
	return !strcmp(shown_a.name, shown_b.name);
}

/* A common name stays with the folder that had it first, or its total could go back. */
static int add_file(struct rscope_counter_files *files, const char *driver,
		    enum rscope_counter_folder folder, const char *name)
{
	struct rscope_counter_file *file;
	struct rscope_counter_kind kind;

	if (strlen(name) >= sizeof(file->name) || files->files.count == MOST_FILES ||
	    !rscope_identify_counter(driver, folder, name, &kind))
		return 0;
	for (size_t i = 0; i < files->files.count; i++) {
		file = &files->files.items[i];
		if (looks_the_same(file->name, name))
			return 0;
		if (kind.common != RSCOPE_NO_COMMON_NAME && file->kind.common == kind.common &&
		    file->folder != folder) {
			kind.meaning = RSCOPE_PORT_HARMLESS;
			kind.common = RSCOPE_NO_COMMON_NAME;
			kind.shape.scale = 1;
		}
	}
	file = rscope_list_add(&files->files);
	if (!file)
		return -ENOMEM;
	memcpy(file->name, name, strlen(name) + 1);
	file->folder = folder;
	file->kind = kind;
	file->listed = true;
	return 0;
}

static struct rscope_counter_file *find_file(struct rscope_counter_files *files, const char *name)
{
	for (size_t i = 0; i < files->files.count; i++)
		if (!strcmp(files->files.items[i].name, name))
			return &files->files.items[i];
	return NULL;
}

static int list_folder(struct rscope_counter_files *files, const char *driver,
		       enum rscope_counter_folder folder, int opened)
{
	DIR *listing = rscope_sysfs_list(opened, ".");
	int err = 0;

	for (const char *name; !err && (name = rscope_sysfs_next(&listing));) {
		struct rscope_counter_file *file = find_file(files, name);

		if (!file)
			err = add_file(files, driver, folder, name);
		else if (file->folder == folder)
			file->listed = true;
	}
	rscope_sysfs_stop(&listing);
	return err;
}

/*
 * Firmware that refuses the link query does so for each of a dozen files, with a line in the kernel
 * log every time. So until one of them has been read, the first refusal speaks for all.
 */
static void read_file(struct rscope_counter_files *files, struct rscope_counter_file *file,
		      int folder, bool *link_refused, uint64_t now_ns)
{
	uint64_t raw;
	int err;

	if (!file->listed || now_ns < file->backoff.until_ns ||
	    (file->kind.link_query && *link_refused)) {
		rscope_meter_fail(&file->meter);
		return;
	}
	err = rscope_sysfs_number(folder, file->name, &raw);
	if (!err) {
		rscope_meter_feed(&file->meter, &file->kind.shape, raw, now_ns);
		file->backoff = (struct rscope_backoff){ 0 };
		files->link_query_works |= file->kind.link_query;
		return;
	}
	rscope_meter_fail(&file->meter);
	if (file->kind.link_query && !files->link_query_works && err != -ENODATA) {
		back_off(&files->link_backoff, now_ns);
		*link_refused = true;
	} else {
		back_off(&file->backoff, now_ns);
	}
}

static bool counts_any_error(const struct rscope_counter_file *file)
{
	return file->kind.meaning == RSCOPE_PORT_SEND_ERRORS ||
	       file->kind.meaning == RSCOPE_PORT_RECEIVE_ERRORS ||
	       file->kind.meaning == RSCOPE_PORT_ANY_FATAL_ERRORS;
}

static int by_name(const void *left, const void *right)
{
	const struct rscope_other_reading *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static int publish(const struct rscope_counter_files *files, struct rscope_port *port)
{
	for (size_t i = 0; i < files->files.count; i++) {
		const struct rscope_counter_file *file = &files->files.items[i];
		struct rscope_other_reading *other;

		if (file->kind.common != RSCOPE_NO_COMMON_NAME) {
			rscope_reading_add(&port->counters[file->kind.common],
					   &file->meter.reading);
			continue;
		}
		other = rscope_list_add(&port->others);
		if (!other)
			return -ENOMEM;
		rscope_sysfs_copy_name(other->name, sizeof(other->name), file->name);
		other->meaning = file->kind.meaning;
		other->reading = file->meter.reading;
	}
	rscope_list_sort(&port->others, by_name);
	return 0;
}

int rscope_counter_files_read(struct rscope_counter_files *files,
			      const struct rscope_port_folders *folders, uint64_t now_ns,
			      struct rscope_port *port)
{
	bool link_refused = folders->restricted || now_ns < files->link_backoff.until_ns;
	const int opened[RSCOPE_COUNTER_FOLDERS] = {
		[RSCOPE_PORT_HW_FOLDER] = rscope_sysfs_open(folders->port, "hw_counters"),
		[RSCOPE_EXTENDED_FOLDER] = rscope_sysfs_open(folders->port, "counters_ext"),
		[RSCOPE_PMA_FOLDER] = rscope_sysfs_open(folders->port, "counters"),
		[RSCOPE_DEVICE_HW_FOLDER] =
			folders->first_port ? rscope_sysfs_open(folders->device, "hw_counters")
					    : -1,
	};
	int err = 0;

	for (size_t i = 0; i < files->files.count; i++)
		files->files.items[i].listed = false;
	for (int folder = 0; folder < RSCOPE_COUNTER_FOLDERS && !err; folder++)
		err = list_folder(files, port->driver, folder, opened[folder]);
	/* An error that was read after its cause would seem to have none. */
	rscope_list_for_each(file, &files->files)
		if (counts_any_error(file))
			read_file(files, file, opened[file->folder], &link_refused, now_ns);
	rscope_list_for_each(file, &files->files)
		if (!counts_any_error(file))
			read_file(files, file, opened[file->folder], &link_refused, now_ns);
	for (int folder = 0; folder < RSCOPE_COUNTER_FOLDERS; folder++)
		rscope_sysfs_close(opened[folder]);
	return err ?: publish(files, port);
}

void rscope_counter_files_interrupt(struct rscope_counter_files *files)
{
	files->link_backoff = (struct rscope_backoff){ 0 };
	files->link_query_works = false;
	for (size_t i = 0; i < files->files.count; i++) {
		files->files.items[i].meter.interrupted = true;
		files->files.items[i].backoff = (struct rscope_backoff){ 0 };
	}
}
