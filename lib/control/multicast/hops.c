// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/multicast/hops.h"

#include <errno.h>

#include "net/neighbour.h"
#include "net/route.h"

int rscope_find_hop(const struct rscope_addr *address, struct rscope_hop *hop,
		    struct rscope_error *why)
{
	struct rscope_route route;
	int err = rscope_route_to(address, &route);

	if (err)
		return rscope_fail(why, -err,
				   "it has no route to %s; give it an address on that network",
				   rscope_addr_text(address).s);
	if (route.local)
		return rscope_fail(why, EINVAL, "%s is its own address, and no copy can go there",
				   rscope_addr_text(address).s);
	hop->ifindex = if_nametoindex(route.netdev);
	err = rscope_own_mac(route.netdev, hop->macs + ETH_ALEN)
		      ?: rscope_find_neighbour(hop->ifindex,
					       route.has_gateway ? &route.gateway : address,
					       hop->macs);
	return err ? rscope_fail(why, -err, "it cannot find %s on %s; check that it is up",
				 rscope_addr_text(address).s, route.netdev)
		   : 0;
}

/* A broadcast makes one copy for each port. */
bool rscope_find_ports(const struct rscope_links *links, struct rscope_route_entry *route,
		       uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct rscope_branch *branch = &route->branches[i];

		branch->port = rscope_find_port(branch->hop.ifindex, branch->hop.macs);
		if (!rscope_links_fan_out_at(links, branch->port))
			return false;
		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (route->branches[earlier].port == branch->port)
				return false;
	}
	return true;
}
