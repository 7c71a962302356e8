// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/description.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/ports/ports.h"
#include "util/digest.h"
#include "util/sysfs.h"

enum rank {
	WANTED,
	ROUTABLE,
	OTHER,
	RANKS
};

static enum rank rank_of(const struct rscope_gid *gid, const struct rscope_addr *wanted)
{
	if (rscope_addr_equal(&gid->address, wanted))
		return WANTED;
	return rscope_is_routable(gid) ? ROUTABLE : OTHER;
}

static void describe_port(struct rscope_described_port *described, const struct rscope_port *port,
			  const struct rscope_addr *wanted)
{
	memcpy(described->device, port->device, sizeof(described->device));
	snprintf(described->driver, sizeof(described->driver), "%.15s", port->driver);
	described->number = port->number;
	described->fabric = port->fabric;
	for (enum rank rank = WANTED; rank < RANKS; rank++)
		rscope_list_for_each(gid, &port->gids)
			if (rank_of(gid, wanted) == rank &&
			    described->gid_count < RSCOPE_PROBE_GIDS)
				described->gids[described->gid_count++] =
					(struct rscope_described_gid){
						.address = gid->address,
						.index = htobe16(gid->index),
						.is_v2 = !strcmp(gid->type, "RoCE v2"),
					};
}

/* Hosts in one cluster can have the same name, as containers do. */
static uint64_t host_id(void)
{
	char boot[40];

	rscope_sysfs_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	return *boot ? rscope_digest(0, boot, strlen(boot)) : 0;
}

int rscope_describe_host(const struct rscope_addr *wanted,
			 struct rscope_probe_description *description)
{
	struct rscope_ports *ports = rscope_ports_new("/sys");
	struct rscope_snapshot snapshot = { .now_ns = 1 };
	int err = ports ? rscope_ports_refresh(ports, &snapshot) : -ENOMEM;
	uint32_t count = 0;

	memset(description, 0, sizeof(*description));
	gethostname(description->host, sizeof(description->host) - 1);
	description->host_id = htobe64(host_id());
	rscope_list_for_each(port, &snapshot.host.ports)
		if (rscope_port_is_active(port) && count < RSCOPE_PROBE_PORTS)
			describe_port(&description->ports[count++], port, wanted);
	description->port_count = htobe32(count);
	rscope_snapshot_free(&snapshot);
	if (ports)
		rscope_ports_free(ports);
	return err;
}

struct rscope_text rscope_described_port_text(const struct rscope_described_port *port)
{
	struct rscope_port named = { .number = port->number };

	memcpy(named.device, port->device, sizeof(named.device));
	return rscope_port_text(&named);
}

bool rscope_port_has_gid(const struct rscope_described_port *port,
			 const struct rscope_addr *address)
{
	for (int i = 0; i < port->gid_count; i++)
		if (rscope_addr_equal(&port->gids[i].address, address))
			return true;
	return false;
}
