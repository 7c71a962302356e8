// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "host/ports/counter_files.h"
#include "host/ports/device.h"
#include "host/ports/elsewhere.h"
#include "host/ports/gids.h"
#include "host/ports/links.h"
#include "host/ports/pause.h"
#include "host/ports/priorities.h"
#include "host/ports/seam.h"
#include "util/sysfs.h"

/* Containers make and destroy devices without end. Past this many, the longest gone is forgotten.
 */
#define MOST_ABSENT_PORTS 256

/* It outlives its device, so that totals carry on if that returns. */
struct followed_port {
	char device[RSCOPE_DEVICE_NAME];
	uint32_t number;
	bool present;
	bool restricted;
	uint64_t scan; /* the latest that found it */
	struct rscope_counter_files counters;
	struct rscope_gid_table gids;
	struct rscope_link_history link;
	struct rscope_link_claims claims;
	struct rscope_pause_links pause;
	struct rscope_priorities priorities;
};

struct rscope_ports {
	const char *sysfs;
	rscope_pause_sampler *sampler;
	uint64_t scan;
	RSCOPE_LIST(struct followed_port) followed;
};

struct rscope_ports *rscope_ports_new(const char *sysfs)
{
	struct rscope_ports *ports = calloc(1, sizeof(*ports));

	if (ports) {
		ports->sysfs = sysfs;
		ports->sampler = rscope_sample_pause;
	}
	return ports;
}

void rscope_ports_sample_pause_with(struct rscope_ports *ports, rscope_pause_sampler *sampler)
{
	ports->sampler = sampler;
}

static void free_followed(struct followed_port *followed)
{
	free(followed->counters.files.items);
	free(followed->gids.used.items);
	free(followed->pause.links.items);
}

void rscope_ports_free(struct rscope_ports *ports)
{
	if (!ports)
		return;
	for (size_t i = 0; i < ports->followed.count; i++)
		free_followed(&ports->followed.items[i]);
	free(ports->followed.items);
	free(ports);
}

static struct followed_port *find_followed(struct rscope_ports *ports,
					   const struct rscope_port *port)
{
	for (size_t i = 0; i < ports->followed.count; i++) {
		struct followed_port *followed = &ports->followed.items[i];

		if (followed->number == port->number && !strcmp(followed->device, port->device))
			return followed;
	}
	return NULL;
}

static void welcome(struct rscope_ports *ports, struct followed_port *followed, int device,
		    const struct rscope_port *port, struct rscope_snapshot *snapshot)
{
	memcpy(followed->device, port->device, sizeof(followed->device));
	followed->number = port->number;
	followed->present = true;
	followed->restricted = !strcmp(port->driver, "mlx5") && rscope_device_is_restricted(device);
	if (ports->scan > 1)
		rscope_host_note_event(&snapshot->host, snapshot->now_ns, port, "device",
				       "The port appeared (%s)", port->driver);
}

/* @identity has the port's number, and all that describes its device. */
static int read_port(struct rscope_ports *ports, const struct rscope_port *identity,
		     struct rscope_port_folders *folders, struct rscope_snapshot *snapshot)
{
	struct followed_port *followed =
		find_followed(ports, identity) ?: rscope_list_add(&ports->followed);
	struct rscope_host *host = &snapshot->host;
	struct rscope_port *port;
	int err;

	if (!followed)
		return -ENOMEM;
	/* Another device has the same name, once both are defused. */
	if (followed->scan == ports->scan)
		return 0;
	followed->scan = ports->scan;
	if (!followed->present)
		welcome(ports, followed, folders->device, identity, snapshot);
	port = rscope_list_add(&host->ports);
	if (!port)
		return -ENOMEM;
	*port = *identity;
	folders->restricted = followed->restricted;
	err = rscope_gid_table_read(&followed->gids, folders->port, snapshot->now_ns, port, host);
	err = err
		      ?: rscope_counter_files_read(&followed->counters, folders, snapshot->now_ns,
						   port);
	if (err)
		return err;
	rscope_describe_port(folders->device, folders->port, port);
	rscope_follow_link(&followed->link, ports->sysfs, snapshot->now_ns, port, host);
	rscope_claim_links(ports->sysfs, folders->device, port, &followed->claims);
	rscope_read_priorities(&followed->priorities, ports->sysfs, folders->device,
			       snapshot->now_ns, port);
	return 0;
}

static int read_device(struct rscope_ports *ports, int class, const char *name,
		       struct rscope_snapshot *snapshot)
{
	struct rscope_port_folders folders = { .device = rscope_sysfs_open(class, "%s", name) };
	DIR *listing = rscope_sysfs_list(folders.device, "ports");
	struct rscope_port identity = { 0 };
	int err = 0;

	rscope_sysfs_copy_name(identity.device, sizeof(identity.device), name);
	rscope_describe_device(folders.device, &identity);
	for (const char *number; !err && (number = rscope_sysfs_next(&listing));) {
		if (!rscope_sysfs_index(number, &identity.number))
			continue;
		folders.port = rscope_sysfs_open(dirfd(listing), "%s", number);
		/* A switch has only port 0, and everything else starts at 1. */
		folders.first_port = identity.number <= 1;
		if (folders.port >= 0)
			err = read_port(ports, &identity, &folders, snapshot);
		rscope_sysfs_close(folders.port);
	}
	rscope_sysfs_stop(&listing);
	rscope_sysfs_close(folders.device);
	return err;
}

static void note_departure(struct followed_port *followed, struct rscope_snapshot *snapshot)
{
	struct rscope_port port = { .number = followed->number };

	memcpy(port.device, followed->device, sizeof(port.device));
	rscope_host_note_event(&snapshot->host, snapshot->now_ns, &port, "device",
			       "The port went away");
	followed->present = false;
	followed->gids.known = false;
	rscope_counter_files_interrupt(&followed->counters);
	rscope_pause_links_suspend(&followed->pause);
}

static int latest_found_first(const void *left, const void *right)
{
	const struct followed_port *a = left, *b = right;

	return rscope_compare(b->scan, a->scan) ?:
	       strverscmp(a->device, b->device) ?:
						  rscope_compare(a->number, b->number);
}

static int by_device_and_number(const void *left, const void *right)
{
	const struct rscope_port *a = left, *b = right;

	return strverscmp(a->device, b->device) ?: rscope_compare(a->number, b->number);
}

/* Afterwards, the snapshot's ports and those followed have the same indexes. */
static void line_up(struct rscope_ports *ports, struct rscope_snapshot *snapshot)
{
	size_t present = snapshot->host.ports.count;

	rscope_list_sort(&snapshot->host.ports, by_device_and_number);
	rscope_list_sort(&ports->followed, latest_found_first);
	for (size_t i = present; i < ports->followed.count; i++)
		if (ports->followed.items[i].present)
			note_departure(&ports->followed.items[i], snapshot);
	while (ports->followed.count > present + MOST_ABSENT_PORTS)
		free_followed(&ports->followed.items[--ports->followed.count]);
}

static int read_pause(struct rscope_ports *ports, struct rscope_snapshot *snapshot)
{
	struct followed_port *followed = ports->followed.items;
	size_t count = snapshot->host.ports.count;
	int err = 0;

	for (size_t later = 1; later < count; later++)
		for (size_t earlier = 0; earlier < later; earlier++)
			rscope_settle_claims(&followed[earlier].claims, &followed[later].claims);
	for (size_t i = 0; i < count && !err; i++)
		err = rscope_pause_links_read(&followed[i].pause, &followed[i].claims.netdevs,
					      ports->sampler, ports->sysfs, snapshot->now_ns,
					      &snapshot->host.ports.items[i]);
	return err;
}

int rscope_ports_refresh(struct rscope_ports *ports, struct rscope_snapshot *snapshot)
{
	int class = rscope_sysfs_open(AT_FDCWD, "%s/class/infiniband", ports->sysfs);
	DIR *listing = rscope_sysfs_list(class, ".");
	struct rscope_host *host = &snapshot->host;
	int err = 0;

	while (host->ports.count)
		rscope_port_free(&host->ports.items[--host->ports.count]);
	host->present = true;
	ports->scan++;
	for (const char *name; !err && (name = rscope_sysfs_next(&listing));)
		err = read_device(ports, class, name, snapshot);
	rscope_sysfs_stop(&listing);
	rscope_sysfs_close(class);
	if (err)
		return err;
	line_up(ports, snapshot);
	rscope_note_devices_elsewhere(ports->sysfs, host);
	return read_pause(ports, snapshot);
}
