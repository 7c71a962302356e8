// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The route to a peer, and the device, GID and MTU that go with it. */
#include <fcntl.h>
#include <string.h>

#include "doctor/checks.h"
#include "net/route.h"
#include "util/sysfs.h"

static const struct rscope_gid *gid_for(const struct rscope_port *port,
					const struct rscope_route *route)
{
	for (size_t i = 0; i < port->gids.count; i++) {
		const struct rscope_gid *gid = &port->gids.items[i];

		if (!memcmp(&gid->address, &route->source, sizeof(gid->address)) &&
		    !strcmp(gid->type, "RoCE v2") &&
		    (route->local || !strcmp(gid->netdev, route->netdev)))
			return gid;
	}
	return NULL;
}

/* IPoIB's netdevs are in no GID table. They share a PCI device with the port, and count from 0. */
static bool is_ipoib_of(const struct rscope_exam *exam, const struct rscope_port *port,
			const char *netdev)
{
	int folder = rscope_sysfs_open(AT_FDCWD, "%s/class/net/%s", exam->sysfs, netdev);
	int device = rscope_sysfs_open(folder, "device/infiniband/%s", port->device);
	uint64_t number;
	bool same = device >= 0 && !rscope_sysfs_number(folder, "dev_port", &number) &&
		    number + 1 == port->number;

	rscope_sysfs_close(device);
	rscope_sysfs_close(folder);
	return same;
}

static bool carries(const struct rscope_exam *exam, const struct rscope_port *port,
		    const char *netdev)
{
	struct rscope_netdevs physical;

	rscope_netdev_physical(exam->sysfs, netdev, &physical);
	for (size_t i = 0; i < physical.count; i++)
		if (!strcmp(port->netdev, physical.names[i]) ||
		    is_ipoib_of(exam, port, physical.names[i]))
			return true;
	return !strcmp(port->netdev, netdev);
}

static void check_path_mtu(struct rscope_exam *exam, const struct rscope_port *port,
			   const struct rscope_route *route, const char *peer)
{
	uint32_t link_mtu = rscope_netdev_mtu(exam, route->netdev);
	uint32_t mtu = route->mtu && (!link_mtu || route->mtu < link_mtu) ? route->mtu : link_mtu;
	uint32_t fits = rscope_roce_mtu(port, mtu);
	uint32_t active = rscope_roce_mtu(port, rscope_netdev_mtu(exam, port->netdev));

	if (!mtu) {
		rscope_exam_say(exam, "peer-mtu", RSCOPE_UNAVAILABLE,
				"The MTU of %s cannot be read.", route->netdev);
		return;
	}
	if (fits < active)
		rscope_exam_say(
			exam, "peer-mtu", RSCOPE_PROBLEM,
			"The route's MTU is %u, which fits an RDMA MTU of %u, but the port's is %u. Raise the route's, or have applications use the smaller.",
			mtu, fits, active);
	else
		rscope_exam_say(
			exam, "peer-mtu", RSCOPE_FINE,
			"The route's MTU is %u, which fits an RDMA MTU of %u. To try the switches too: ping -M do -s %u %s",
			mtu, fits,
			(uint32_t)rscope_elapsed(
				rscope_addr_is_ipv4(&route->source) ? 20 + 8 : 40 + 8, mtu),
			peer);
	rscope_exam_value(exam, "%u", mtu);
}

static void check_way_out(struct rscope_exam *exam, const struct rscope_route *route,
			  const char *peer)
{
	const struct rscope_port *carrier = NULL;

	for (size_t i = 0; i < exam->host->ports.count; i++) {
		const struct rscope_port *port = &exam->host->ports.items[i];
		const struct rscope_gid *gid = gid_for(port, route);

		if (gid) {
			rscope_exam_say(exam, "peer-gid", RSCOPE_FINE,
					"Use device %s, port %u and GID index %u (%s, RoCE v2).",
					port->device, port->number, gid->index,
					rscope_addr_text(&gid->address).s);
			rscope_exam_value(exam, "%s %u", rscope_port_text(port).s, gid->index);
			if (!route->local)
				check_path_mtu(exam, port, route, peer);
			return;
		}
		if (!carrier && carries(exam, port, route->netdev))
			carrier = port;
	}
	if (!carrier) {
		rscope_exam_say(
			exam, "peer-gid", RSCOPE_PROBLEM,
			"The route leaves by %s, which has no RDMA device. Use the peer's address on the RDMA network, or route it through an RDMA netdev.",
			route->netdev);
		rscope_exam_fix(exam, "ip route add %s via GATEWAY dev NETDEV", peer);
	} else if (rscope_is_roce(exam, carrier)) {
		rscope_exam_say(exam, "peer-gid", RSCOPE_PROBLEM,
				"%s has no RoCE v2 GID for the source address, %s, on %s.",
				rscope_port_text(carrier).s, rscope_addr_text(&route->source).s,
				route->netdev);
	} else {
		rscope_exam_say(
			exam, "peer-gid", RSCOPE_FINE,
			"Use device %s and port %u through the RDMA CM, which needs no GID index.",
			carrier->device, carrier->number);
		rscope_exam_value(exam, "%s", rscope_port_text(carrier).s);
	}
}

void rscope_check_peer(struct rscope_exam *exam, const struct rscope_addr *address)
{
	struct rscope_text peer = rscope_addr_text(address);
	struct rscope_route route;
	int err;

	if (rscope_addr_is_link_local(address)) {
		rscope_exam_say(
			exam, "route", RSCOPE_PROBLEM,
			"%s is link-local: it does not say which link, and no router forwards it. Use a routable address of the peer.",
			peer.s);
		return;
	}
	err = rscope_route_to(address, &route);
	if (err) {
		rscope_exam_say(exam, "route", RSCOPE_PROBLEM, "No route to %s: %s.", peer.s,
				strerror(-err));
		rscope_exam_fix(exam, "ip route add %s via GATEWAY dev NETDEV", peer.s);
		return;
	}
	if (!route.has_source) {
		rscope_exam_say(exam, "route", RSCOPE_PROBLEM,
				"The route to %s leaves by %s, which has no address to send from.",
				peer.s, route.netdev);
		rscope_exam_fix(exam, "ip address add ADDRESS/PREFIX dev %s",
				rscope_quoted(route.netdev).s);
		return;
	}
	if (route.local)
		rscope_exam_say(exam, "route", RSCOPE_FINE, "%s is this host.", peer.s);
	else
		rscope_exam_say(exam, "route", RSCOPE_FINE, "To %s from %s on %s%s%s.", peer.s,
				rscope_addr_text(&route.source).s, route.netdev,
				route.has_gateway ? ", via " : "",
				route.has_gateway ? rscope_addr_text(&route.gateway).s : "");
	rscope_exam_value(exam, "%s", route.netdev);
	check_way_out(exam, &route, peer.s);
}
