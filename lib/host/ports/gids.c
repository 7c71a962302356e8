// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/gids.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/sysfs.h"

/* Each entry is a file to open, so a table of 256 is scanned about every 2.5 s. */
#define REST_PER_ENTRY_NS (RSCOPE_SECOND / 100)
#define ALWAYS_SCANNED_ENTRIES 32

/* An InfiniBand port shows its subnet prefix even in the entries that have no GUID. */
static bool is_unused(const struct rscope_addr *address)
{
	return !address->words[2] && !address->words[3] &&
	       (!address->words[0] || address->words[0] == htonl(0xfe800000)) && !address->words[1];
}

static void read_attribute(int folder, const char *attribute, uint32_t index, char *text,
			   size_t size)
{
	char path[48];

	snprintf(path, sizeof(path), "gid_attrs/%s/%u", attribute, index);
	rscope_sysfs_text(folder, path, text, size);
}

static const struct rscope_gid *find(const struct rscope_gid_table *table, uint32_t index)
{
	for (size_t i = 0; i < table->used.count; i++)
		if (table->used.items[i].index == index)
			return &table->used.items[i];
	return NULL;
}

/* False if the entry is not in use. One that cannot be read is taken to be as it was. */
static bool read_gid(const struct rscope_gid_table *old, int folder, uint32_t index,
		     struct rscope_gid *gid)
{
	char path[24], text[INET6_ADDRSTRLEN];

	*gid = (struct rscope_gid){ .index = index };
	snprintf(path, sizeof(path), "gids/%u", index);
	if (rscope_sysfs_text(folder, path, text, sizeof(text)) ||
	    inet_pton(AF_INET6, text, &gid->address) != 1) {
		const struct rscope_gid *before = find(old, index);

		if (before)
			*gid = *before;
		return before;
	}
	if (is_unused(&gid->address))
		return false;
	read_attribute(folder, "types", index, gid->type, sizeof(gid->type));
	read_attribute(folder, "ndevs", index, gid->netdev, sizeof(gid->netdev));
	return true;
}

bool rscope_read_gid(int folder, uint32_t index, struct rscope_gid *gid)
{
	return read_gid(&(struct rscope_gid_table){ 0 }, folder, index, gid);
}

static int by_index(const void *left, const void *right)
{
	const struct rscope_gid *a = left, *b = right;

	return rscope_compare(a->index, b->index);
}

static int add_gid(struct rscope_gid_table *table, const struct rscope_gid *gid)
{
	struct rscope_gid *added = rscope_list_add(&table->used);

	if (!added)
		return -ENOMEM;
	*added = *gid;
	return 0;
}

struct gid_text {
	char s[112];
};

static struct gid_text gid_text(const struct rscope_gid *gid)
{
	struct gid_text text;

	snprintf(text.s, sizeof(text.s), "%s%s%s%s%s%s", rscope_addr_text(&gid->address).s,
		 *gid->type ? " (" : "", gid->type, *gid->type ? ")" : "",
		 *gid->netdev ? " on " : "", gid->netdev);
	return text;
}

static void note_changes(const struct rscope_gid_table *old, const struct rscope_gid_table *fresh,
			 uint64_t now_ns, const struct rscope_port *port, struct rscope_host *host)
{
	for (size_t i = 0; i < old->used.count; i++) {
		const struct rscope_gid *was = &old->used.items[i], *is = find(fresh, was->index);

		if (!is)
			rscope_host_note_event(host, now_ns, port, "gid-removed",
					       "GID %u was removed; it was %s", was->index,
					       gid_text(was).s);
		else if (strcmp(gid_text(was).s, gid_text(is).s) != 0)
			rscope_host_note_event(host, now_ns, port, "gid-changed",
					       "GID %u changed from %s to %s", was->index,
					       gid_text(was).s, gid_text(is).s);
	}
	for (size_t i = 0; i < fresh->used.count; i++)
		if (!find(old, fresh->used.items[i].index))
			rscope_host_note_event(host, now_ns, port, "gid-added",
					       "GID %u was added: %s", fresh->used.items[i].index,
					       gid_text(&fresh->used.items[i]).s);
}

static int scan(struct rscope_gid_table *table, int folder, uint64_t now_ns,
		const struct rscope_port *port, struct rscope_host *host)
{
	struct rscope_gid_table fresh = { .known = true };
	DIR *listing = rscope_sysfs_list(folder, "gids");
	uint64_t entries = 0;
	int err = 0;

	if (!listing)
		return 0;
	for (const char *name; !err && (name = rscope_sysfs_next(&listing)); entries++) {
		struct rscope_gid gid;
		uint32_t index;

		if (rscope_sysfs_index(name, &index) && read_gid(table, folder, index, &gid))
			err = add_gid(&fresh, &gid);
	}
	rscope_sysfs_stop(&listing);
	if (err) {
		free(fresh.used.items);
		return err;
	}
	rscope_list_sort(&fresh.used, by_index);
	if (table->known)
		note_changes(table, &fresh, now_ns, port, host);
	if (entries > ALWAYS_SCANNED_ENTRIES)
		fresh.next_scan_ns = now_ns + entries * REST_PER_ENTRY_NS;
	free(table->used.items);
	*table = fresh;
	return 0;
}

/* Between scans, only the entries in use are read: losing one of those is what breaks a job. */
static bool used_entry_changed(const struct rscope_gid_table *table, int folder)
{
	for (size_t i = 0; i < table->used.count; i++) {
		const struct rscope_gid *was = &table->used.items[i];
		struct rscope_gid is;

		if (!read_gid(table, folder, was->index, &is) ||
		    strcmp(gid_text(was).s, gid_text(&is).s) != 0)
			return true;
	}
	return false;
}

int rscope_gid_table_read(struct rscope_gid_table *table, int folder, uint64_t now_ns,
			  struct rscope_port *port, struct rscope_host *host)
{
	int err = 0;

	if (!table->known || now_ns >= table->next_scan_ns || used_entry_changed(table, folder))
		err = scan(table, folder, now_ns, port, host);
	for (size_t i = 0; i < table->used.count && !err; i++) {
		struct rscope_gid *gid = rscope_list_add(&port->gids);

		if (!gid)
			return -ENOMEM;
		*gid = table->used.items[i];
	}
	return err;
}
