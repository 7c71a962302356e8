// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/ports/priorities.h"

#include <stdio.h>

#include "net/netdev.h"
#include "util/sysfs.h"

/* A look takes the kernel's RTNL lock, and these settings seldom change. */
#define READ_EVERY_NS (10 * RSCOPE_SECOND)

/* NVIDIA's own driver can replace the class that a QP asks for, by rules in this file. */
static bool overrides_classes(int device, const struct rscope_port *port)
{
	char path[64], rule[8];

	snprintf(path, sizeof(path), "tc/%u/traffic_class", port->number);
	return !rscope_sysfs_text(device, path, rule, sizeof(rule)) && *rule;
}

/* On a bond, a DSCP is protected only if it is on every link. */
static uint64_t ask_links(const char *sysfs, const char *netdev)
{
	struct rscope_netdevs physical;
	uint64_t dscps = UINT64_MAX;

	rscope_netdev_physical(sysfs, netdev, &physical);
	for (size_t i = 0; i < physical.count; i++) {
		struct rscope_dcb dcb = { 0 };

		if (!rscope_netdev_is_ours(sysfs, physical.names[i]) ||
		    rscope_netdev_dcb(physical.names[i], &dcb))
			return 0;
		dscps &= rscope_protected_dscps(&dcb);
	}
	return physical.count ? dscps : 0;
}

void rscope_read_priorities(struct rscope_priorities *priorities, const char *sysfs, int device,
			    uint64_t now_ns, struct rscope_port *port)
{
	if (now_ns >= priorities->due_ns) {
		bool applies = port->fabric == RSCOPE_ON_ROCE && *port->netdev &&
			       !overrides_classes(device, port);

		priorities->protected_dscps = applies ? ask_links(sysfs, port->netdev) : 0;
		priorities->due_ns = now_ns + READ_EVERY_NS;
	}
	port->protected_dscps = priorities->protected_dscps;
}
