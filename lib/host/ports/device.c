// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/device.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/owners/rdma_netlink.h"
#include "model/port_signs.h"
#include "util/sysfs.h"

#define FASTEST_GBPS 1e6

struct alias {
	const char *pattern;
	const char *driver;
};

/* The PCI function is bound to the Ethernet driver, of which the RDMA one is an auxiliary. */
static const struct alias by_bus_driver[] = {
	{ "mlx5_core*", "mlx5" }, { "mlx4_core", "mlx4" }, { "bnxt_en", "bnxt_re" },
	{ "ice", "irdma" },	  { "i40e", "irdma" },	   { "idpf", "irdma" },
	{ "hns3", "hns" },	  { NULL, NULL },
};

static const struct alias by_description[] = {
	{ "rxe", "rxe" },
	{ "Software iWARP*", "siw" },
	{ NULL, NULL },
};

/* The last resort, since udev and users rename devices. */
static const struct alias by_device_name[] = {
	{ "mlx5_*", "mlx5" }, { "bnxt_re*", "bnxt_re" }, { "irdma*", "irdma" },	 { "efa*", "efa" },
	{ "mlx4_*", "mlx4" }, { "ionic_*", "ionic" },	 { "erdma_*", "erdma" }, { "hns_*", "hns" },
	{ "mana_*", "mana" }, { "rxe*", "rxe" },	 { "siw*", "siw" },	 { "*", "other" },
	{ NULL, NULL },
};

static const char *look_up(const struct alias *aliases, const char *name)
{
	while (aliases->pattern && fnmatch(aliases->pattern, name, 0))
		aliases++;
	return aliases->driver;
}

static void find_driver(int device, struct rscope_port *port)
{
	char text[sizeof(port->driver)];
	const char *driver;

	rscope_sysfs_text(device, "node_desc", text, sizeof(text));
	driver = look_up(by_description, text);
	/* Only rxe has this file, and its description can be rewritten. */
	if (!driver && !faccessat(device, "parent", F_OK, 0))
		driver = "rxe";
	if (!driver && !rscope_sysfs_link(device, "device/driver", text, sizeof(text)))
		driver = look_up(by_bus_driver, text) ?: text;
	driver = driver ?: look_up(by_device_name, port->device);
	rscope_sysfs_copy_name(port->driver, sizeof(port->driver), driver ?: "other");
}

static void find_parent(int device, struct rscope_port *port)
{
	DIR *listing = rscope_sysfs_list(device, "device/physfn/infiniband");
	const char *name = rscope_sysfs_next(&listing);

	if (name)
		rscope_sysfs_copy_name(port->parent, sizeof(port->parent), name);
	else
		rscope_sysfs_link(device, "device/physfn", port->parent, sizeof(port->parent));
	rscope_sysfs_stop(&listing);
}

void rscope_describe_device(int device, struct rscope_port *port)
{
	find_driver(device, port);
	port->software = !strcmp(port->driver, "rxe") || !strcmp(port->driver, "siw");
	if (!port->software)
		find_parent(device, port);
}

/* For InfiniBand, and for a port that has no GIDs just now. IPoIB's children sort after it. */
static void find_netdev_on_bus(int device, struct rscope_port *port)
{
	DIR *listing = rscope_sysfs_list(device, "device/net");

	for (const char *name; (name = rscope_sysfs_next(&listing));) {
		int folder = rscope_sysfs_open(dirfd(listing), "%s", name);
		uint64_t from_zero = 0;

		rscope_sysfs_number(folder, "dev_port", &from_zero);
		rscope_sysfs_close(folder);
		if (from_zero + 1 == port->number &&
		    (!*port->netdev || strcmp(name, port->netdev) < 0))
			rscope_sysfs_copy_name(port->netdev, sizeof(port->netdev), name);
	}
}

static void find_netdev(int device, struct rscope_port *port)
{
	if (!rscope_sysfs_text(device, "parent", port->netdev, sizeof(port->netdev)))
		return;
	/* The lowest entries are the port's own. Those of VLANs over it come later. */
	for (size_t i = 0; i < port->gids.count && !*port->netdev; i++)
		memcpy(port->netdev, port->gids.items[i].netdev, sizeof(port->netdev));
	if (!*port->netdev)
		find_netdev_on_bus(device, port);
	/* On Linux 6.1, nothing in sysfs ties siw to its netdev. */
	if (!*port->netdev && port->software)
		rscope_ask_netdev(port);
}

static enum rscope_fabric find_fabric(int device, const struct rscope_port *port)
{
	char node_type[32];

	if (rscope_name_matches(port->driver, "efa|erdma|mana"))
		return RSCOPE_ON_CLOUD;
	if (!strcmp(port->link_layer, "InfiniBand"))
		return RSCOPE_ON_INFINIBAND;
	rscope_sysfs_text(device, "node_type", node_type, sizeof(node_type));
	return !strcmp(port->driver, "siw") || strstr(node_type, "RNIC") ? RSCOPE_ON_IWARP
									 : RSCOPE_ON_ROCE;
}

void rscope_describe_port(int device, int folder, struct rscope_port *port)
{
	const char *space, *width;
	char text[64];
	double gbps;

	/* "4: ACTIVE" */
	rscope_sysfs_text(folder, "state", text, sizeof(text));
	space = strchr(text, ' ');
	rscope_sysfs_copy_name(port->state, sizeof(port->state), space ? space + 1 : text);
	rscope_sysfs_text(folder, "link_layer", port->link_layer, sizeof(port->link_layer));
	/* "100 Gb/sec (4X EDR)" or "2.5 Gb/sec (1X SDR)". strtod() would follow the locale. */
	rscope_sysfs_text(folder, "rate", text, sizeof(text));
	gbps = (double)strtoul(text, NULL, 10) + (strstr(text, ".5 ") ? 0.5 : 0);
	port->bits_per_second = gbps < FASTEST_GBPS ? (uint64_t)(gbps * 1e9) : 0;
	width = strchr(text, '(');
	port->lanes = width ? strtoul(width + 1, NULL, 10) : 0;
	port->fabric = find_fabric(device, port);
	find_netdev(device, port);
}

bool rscope_device_is_restricted(int device)
{
	static const char mark[] = "SW_MNG";
	int file = openat(device, "device/vpd", O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char product_data[1024];
	ssize_t length;

	if (file < 0)
		return false;
	length = read(file, product_data, sizeof(product_data));
	close(file);
	return length > 0 && memmem(product_data, length, mark, strlen(mark));
}
