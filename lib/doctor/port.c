// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A port's GIDs, and what can be seen and controlled on it. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "doctor/checks.h"
#include "net/qdisc.h"
#include "util/sysfs.h"

struct rscope_text rscope_device_text(const struct rscope_exam *exam,
				      const struct rscope_port *port, const char *format, ...)
{
	int device =
		rscope_sysfs_open(AT_FDCWD, "%s/class/infiniband/%s", exam->sysfs, port->device);
	struct rscope_text path, text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.s, sizeof(path.s), format, arguments);
	va_end(arguments);
	rscope_sysfs_text(device, path.s, text.s, sizeof(text.s));
	rscope_sysfs_close(device);
	return text;
}

static bool is_ethernet(const struct rscope_port *port)
{
	return !strcmp(port->link_layer, "Ethernet");
}

bool rscope_is_roce(const struct rscope_exam *exam, const struct rscope_port *port)
{
	return is_ethernet(port) && strcmp(port->driver, "siw") != 0 &&
	       !strstr(rscope_device_text(exam, port, "node_type").s, "RNIC");
}

/* IPv4 for choice, as it is what most fabrics route. */
static const struct rscope_gid *best_gid(const struct rscope_port *port)
{
	const struct rscope_gid *best = NULL;

	rscope_list_for_each(gid, &port->gids) {
		if (rscope_is_routable(gid) && rscope_addr_is_ipv4(&gid->address))
			return gid;
		if (rscope_is_routable(gid) && !best)
			best = gid;
	}
	return best;
}

static void check_gids(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;
	const struct rscope_gid *gid = best_gid(port);
	bool addressed = false;

	if (gid) {
		rscope_exam_say(exam, "gid", RSCOPE_FINE,
				"GID index %u is RoCE v2 and routable: %s on %s.", gid->index,
				rscope_addr_text(&gid->address).s, gid->netdev);
		rscope_exam_value(exam, "%u", gid->index);
		return;
	}
	rscope_list_for_each(each, &port->gids)
		addressed |= !rscope_addr_is_link_local(&each->address);
	if (addressed) {
		rscope_exam_say(
			exam, "gid", RSCOPE_PROBLEM,
			"Its addresses have no RoCE v2 GID, and RoCE v1 cannot cross a router. Enable RoCE v2 in the NIC's firmware or driver.");
		rscope_exam_value(exam, "v1 only");
		return;
	}
	rscope_exam_say(
		exam, "gid", RSCOPE_PROBLEM,
		"It has %s, so connections across a router end in 'retry exceeded'. Give its netdev an address.",
		port->gids.count ? "only link-local GIDs" : "no GID");
	rscope_exam_value(exam, "%s", port->gids.count ? "link-local only" : "none");
	if (*port->netdev)
		rscope_exam_fix(exam, "ip address add ADDRESS/PREFIX dev %s",
				rscope_quoted(port->netdev).s);
}

static void check_packets(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;

	if (port->software && exam->can_hook) {
		rscope_exam_say(exam, "packets", RSCOPE_FINE,
				"Hooks on %s see its packets: flows, RTTs and losses by QP.",
				port->netdev);
		rscope_exam_value(exam, "hooks");
	} else if (port->software) {
		rscope_exam_say(exam, "packets", RSCOPE_UNAVAILABLE,
				"Hooks on %s would see its packets, but cannot be attached.",
				port->netdev);
		rscope_exam_value(exam, "hooks");
		rscope_exam_fix(exam, "sudo rdmascope top");
	} else if (is_ethernet(port)) {
		rscope_exam_say(
			exam, "packets", RSCOPE_UNAVAILABLE,
			"The NIC bypasses the kernel, so hooks see none of its RDMA packets. For flows and RTTs, watch a switch's mirror port or read a sniffer's capture, which needs a libpcap built with RDMA support.");
		rscope_exam_value(exam, "mirror");
		if (!strncmp(port->driver, "mlx", 3))
			rscope_exam_fix(exam, "tcpdump -i %s -s 256 -w - | rdmascope read -",
					rscope_quoted(port->device).s);
	} else {
		rscope_exam_say(
			exam, "packets", RSCOPE_UNAVAILABLE,
			port->fabric == RSCOPE_ON_INFINIBAND
				? "Hooks cannot see InfiniBand's packets. For flows and RTTs, capture with ibdump, and give its file to 'rdmascope read'."
				: "Its packets are neither RoCE, iWARP nor InfiniBand, and cannot be followed.");
		rscope_exam_value(exam, "none");
	}
}

static void check_control(struct rscope_exam *exam)
{
	const char *netdev = exam->port->netdev;
	struct rscope_egress egress;
	bool known;

	if (!exam->port->software) {
		rscope_exam_say(exam, "control", RSCOPE_UNAVAILABLE,
				"Hooks cannot shape traffic that bypasses the kernel.%s",
				exam->port->fabric == RSCOPE_ON_ROCE
					? " CARC can still hold its senders' posts."
					: "");
		rscope_exam_value(exam, "no");
		return;
	}
	known = rscope_netdev_is_ours(exam->sysfs, netdev) &&
		!rscope_inspect_egress(if_nametoindex(netdev), &egress);
	if (known && !rscope_egress_fault(&egress)) {
		rscope_exam_say(exam, "control", RSCOPE_FINE,
				"'agent --control' can pace its traffic: %s has fq.", netdev);
		rscope_exam_value(exam, "fq");
	} else if (known) {
		rscope_exam_say(
			exam, "control", RSCOPE_UNAVAILABLE,
			"Its traffic cannot be paced: %s %s. 'agent --control --manage-qdisc' sees to that, and watching does not need it.",
			netdev, rscope_egress_fault(&egress));
		rscope_exam_value(exam, "no fq");
		rscope_exam_fix(exam, RSCOPE_FQ_COMMAND, rscope_quoted(netdev).s);
	} else {
		rscope_exam_say(
			exam, "control", RSCOPE_UNAVAILABLE,
			"Shaping would need the fq qdisc on %s, whose qdiscs cannot be read from this network namespace.",
			netdev);
		rscope_exam_value(exam, "unknown");
	}
}

void rscope_check_port(struct rscope_exam *exam)
{
	rscope_check_link(exam);
	if (rscope_port_is_spare(exam->host, exam->port))
		return;
	if (rscope_is_roce(exam, exam->port))
		check_gids(exam);
	if (is_ethernet(exam->port) && *exam->port->netdev) {
		rscope_check_mtu(exam);
		rscope_check_pfc(exam);
	}
	rscope_check_counters(exam);
	check_packets(exam);
	check_control(exam);
}
