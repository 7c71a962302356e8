// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "control/rate/fq.h"
#include "net/netdev.h"
#include "net/route.h"
#include "util/clock.h"

#define ROUTE_LIFE_NS (2 * RSCOPE_SECOND)

static void detach(struct rscope_controlled_link *link)
{
	rscope_tc_detach(&link->tc);
	link->attached = false;
}

static void release(const struct rscope_links *links, struct rscope_controlled_link *link)
{
	detach(link);
	if (link->fan_link >= 0) {
		bpf_map_delete_elem(links->programs->fan_ports, &link->tc.ifindex);
		close(link->fan_link);
	}
	if (link->fq_claim < 0)
		return;
	close(link->fq_claim);
	rscope_fq_restore(link->tc.ifindex);
}

static void attach(struct rscope_links *links, struct rscope_controlled_link *link,
		   struct rscope_snapshot *snapshot)
{
	int err = rscope_tc_attach(&link->tc, &links->tc_programs, true);

	link->standing = RSCOPE_TC_IN_FRONT;
	link->attached = !err;
	if (!err)
		return;
	detach(link);
	rscope_fail(&link->fault, -err, "%s refuses the control programs (%s); see 'bpftool net'",
		    link->name, strerror(-err));
	rscope_snapshot_warn(snapshot, "%s", link->fault.text);
}

/* Only in the driver: generic XDP would slow all of the interface's traffic, and gain nothing. */
static void attach_fan_out(const struct rscope_programs *programs,
			   struct rscope_controlled_link *link, struct rscope_snapshot *snapshot)
{
	LIBBPF_OPTS(bpf_link_create_opts, in_driver, .flags = XDP_FLAGS_DRV_MODE);
	struct bpf_devmap_val port = { link->tc.ifindex, { programs->copy } };
	int fd = bpf_link_create(programs->fan, link->tc.ifindex, BPF_XDP, &in_driver);
	int err = fd < 0 ? fd
			 : bpf_map_update_elem(programs->fan_ports, &port.ifindex, &port, BPF_ANY);

	if (!err) {
		link->fan_link = fd;
		return;
	}
	if (fd >= 0)
		close(fd);
	rscope_snapshot_warn(snapshot, "%s refuses XDP (%s); groups that use it fan out at tc",
			     link->name, strerror(-err));
}

static int add_link(struct rscope_links *links, const struct rscope_interface *interface,
		    struct rscope_snapshot *snapshot)
{
	struct rscope_controlled_link *link = rscope_list_add(&links->all);
	struct rscope_egress egress;
	struct rscope_error error;

	if (!link)
		return -ENOMEM;
	*link = (struct rscope_controlled_link){ .tc = rscope_tc_unattached((int)interface->index),
						 .fq_claim = -EALREADY,
						 .fan_link = -1,
						 .wanted = true };
	snprintf(link->name, sizeof(link->name), "%.15s", interface->name);
	attach(links, link, snapshot);
	if (link->attached && links->xdp_fan_out)
		attach_fan_out(links->programs, link, snapshot);
	if (link->attached && links->manage_qdisc)
		link->fq_claim = rscope_fq_install(interface->index, link->name, &error);
	if (link->fq_claim < 0 && link->fq_claim != -EALREADY)
		rscope_snapshot_warn(snapshot, "%s", error.text);
	rscope_inspect_egress(interface->index, &egress);
	link->fq_drops = egress.drops;
	return 0;
}

static void keep_in_front(const struct rscope_links *links, struct rscope_controlled_link *link)
{
	if (!link->attached)
		return;
	link->standing = rscope_tc_keep_in_front(&link->tc, &links->tc_programs);
	link->overtaken |= link->standing == RSCOPE_TC_BACK_IN_FRONT;
}

void rscope_links_keep_in_front(struct rscope_links *links)
{
	rscope_list_for_each(link, &links->all)
		keep_in_front(links, link);
}

static int want(struct rscope_links *links, const struct rscope_interface *interface,
		struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(link, &links->all) {
		if (link->tc.ifindex != (int)interface->index)
			continue;
		link->wanted = true;
		keep_in_front(links, link);
		if (link->overtaken)
			rscope_snapshot_warn(
				snapshot,
				"%s had a tcx program put ahead of the control programs, so some packets may have escaped them; they are in front again",
				link->name);
		link->overtaken = false;
		if (link->standing == RSCOPE_TC_REMOVED) {
			detach(link);
			attach(links, link, snapshot);
		}
		return 0;
	}
	return add_link(links, interface, snapshot);
}

static void drop_unwanted(struct rscope_links *links)
{
	size_t kept = 0;

	rscope_list_for_each(link, &links->all) {
		if (link->wanted) {
			link->wanted = false;
			links->all.items[kept++] = *link;
		} else {
			release(links, link);
		}
	}
	links->all.count = kept;
}

static bool has_software_device(const struct rscope_host *host, const char *netdev)
{
	rscope_list_for_each(port, &host->ports)
		if (port->software && !strcmp(port->netdev, netdev))
			return true;
	return false;
}

static int note_offloaders(struct rscope_links *links, const struct rscope_host *host)
{
	links->offloaders.count = 0;
	rscope_list_for_each(port, &host->ports) {
		struct rscope_offloader *offloader;

		if (has_software_device(host, port->netdev))
			continue;
		offloader = rscope_list_add(&links->offloaders);
		if (!offloader)
			return -ENOMEM;
		memcpy(offloader->device, port->device, sizeof(port->device));
		memcpy(offloader->netdev, port->netdev, sizeof(port->netdev));
	}
	return 0;
}

static int load(struct rscope_links *links, int streams_fd, struct rscope_error *error)
{
	struct rscope_programs *programs;
	int err = rscope_programs_load(streams_fd, links->xdp_fan_out, &programs, error);

	if (err)
		return err;
	err = rscope_tc_claim_programs(&links->tc_programs, RSCOPE_TC_CONTROL, programs->ingress,
				       programs->egress);
	if (err) {
		rscope_programs_free(programs);
		return rscope_fail(error, -err, "cannot make a Unix socket: %s", strerror(-err));
	}
	programs->pacer->patience_ns = links->patience_ns;
	links->programs = programs;
	return 0;
}

int rscope_links_follow(struct rscope_links *links, struct rscope_snapshot *snapshot,
			int streams_fd, struct rscope_error *error)
{
	int err =
		snapshot->interfaces.count && !links->programs ? load(links, streams_fd, error) : 0;

	if (err)
		return err;
	err = note_offloaders(links, &snapshot->host);
	rscope_list_for_each(interface, &snapshot->interfaces)
		err = err ?: want(links, interface, snapshot);
	if (err)
		return rscope_out_of_memory(error);
	drop_unwanted(links);
	rscope_links_inspect(links);
	return 0;
}

void rscope_links_inspect(struct rscope_links *links)
{
	uint32_t limit = UINT32_MAX, flow_limit = UINT32_MAX;

	rscope_links_keep_in_front(links);
	rscope_list_for_each(link, &links->all) {
		struct rscope_egress egress;
		const char *fault;

		if (!link->attached || rscope_inspect_egress(link->tc.ifindex, &egress))
			continue;
		links->fq_drops += rscope_elapsed(link->fq_drops, egress.drops);
		link->fq_drops = egress.drops;
		limit = rscope_min(limit, egress.limit);
		flow_limit = rscope_min(flow_limit, egress.flow_limit);
		fault = rscope_egress_fault(&egress);
		*link->fault.text = '\0';
		if (fault)
			rscope_fail(&link->fault, EOPNOTSUPP, "%s %s; %srun: " RSCOPE_FQ_COMMAND,
				    link->name, fault,
				    links->manage_qdisc ? "" : "give the agent --manage-qdisc, or ",
				    link->name);
	}
	if (links->programs)
		rscope_pacer_set_room(links->programs, limit, flow_limit);
}

/* A VLAN's, a bond's or a bridge's packets pass the interfaces under it too. */
static bool carries(const char *candidate, const char *netdev, const struct rscope_netdevs *lowers)
{
	for (size_t i = 0; i < lowers->count; i++)
		if (!strcmp(candidate, lowers->names[i]))
			return true;
	return !strcmp(candidate, netdev);
}

static struct rscope_netdevs lowers_of(const char *netdev)
{
	struct rscope_netdevs lowers;

	rscope_netdev_physical("/sys", netdev, &lowers);
	return lowers;
}

static int check_offload(const struct rscope_links *links, const char *netdev,
			 const struct rscope_netdevs *lowers, struct rscope_error *why)
{
	rscope_list_for_each(offloader, &links->offloaders)
		if (carries(offloader->netdev, netdev, lowers))
			return rscope_fail(
				why, EOPNOTSUPP,
				"%s is a hardware NIC, whose RDMA traffic on %s bypasses tc; use the NIC's own rate limits, or 'rdmascope run --hold' under CARC",
				offloader->device, netdev);
	return 0;
}

static int check_standing(const struct rscope_controlled_link *link, struct rscope_error *why)
{
	if (link->standing == RSCOPE_TC_BEHIND)
		return rscope_fail(
			why, EOPNOTSUPP,
			"%s has tcx programs that run before ours, and can hide packets from them; " RSCOPE_TC_BEHIND_REMEDY,
			link->name);
	if (link->standing == RSCOPE_TC_REMOVED)
		return rscope_fail(
			why, EOPNOTSUPP,
			"%s has had our tc hooks removed; try again after the agent's next update",
			link->name);
	return 0;
}

bool rscope_links_see(const struct rscope_links *links, const char *netdev)
{
	struct rscope_netdevs lowers = lowers_of(netdev);
	struct rscope_error why;

	rscope_list_for_each(link, &links->all)
		if (link->attached && carries(link->name, netdev, &lowers))
			return !check_offload(links, netdev, &lowers, &why) &&
			       !check_standing(link, &why);
	return false;
}

bool rscope_links_fan_out_at(const struct rscope_links *links, unsigned int ifindex)
{
	rscope_list_for_each(link, &links->all)
		if (link->tc.ifindex == (int)ifindex)
			return link->fan_link >= 0;
	return false;
}

int rscope_links_can_pace(const struct rscope_links *links, const struct rscope_addr *dst,
			  struct rscope_error *why)
{
	struct rscope_netdevs lowers = { 0 };
	struct rscope_route route;
	/* A bridge with no address of its own has no routes, and may forward by any port. */
	bool routed = !rscope_route_to(dst, &route), found = false;

	if (routed && route.local)
		return rscope_fail(why, EOPNOTSUPP,
				   "%s is this host, and what it sends to itself passes no hook",
				   rscope_addr_text(dst).s);
	if (routed) {
		lowers = lowers_of(route.netdev);
		if (check_offload(links, route.netdev, &lowers, why))
			return -EOPNOTSUPP;
	}
	rscope_list_for_each(link, &links->all) {
		if (routed && !carries(link->name, route.netdev, &lowers))
			continue;
		if (check_standing(link, why))
			return -EOPNOTSUPP;
		if (*link->fault.text) {
			*why = link->fault;
			return -EOPNOTSUPP;
		}
		found = true;
	}
	if (found)
		return 0;
	if (!routed)
		return rscope_fail(why, ENETUNREACH, "there is no route to %s; check the address",
				   rscope_addr_text(dst).s);
	return rscope_fail(
		why, EOPNOTSUPP,
		"traffic to %s leaves by %s, which the agent does not hook; give it -i %s",
		rscope_addr_text(dst).s, route.netdev, route.netdev);
}

bool rscope_links_could_pace(const struct rscope_links *links, const struct rscope_addr *dst,
			     struct rscope_pacing_check *last, uint64_t now_ns)
{
	struct rscope_error why;

	if (!last->checked_ns || now_ns - last->checked_ns > ROUTE_LIFE_NS) {
		last->can_pace = !rscope_links_can_pace(links, dst, &why);
		last->checked_ns = now_ns;
	}
	return last->can_pace;
}

void rscope_links_leave_relief(struct rscope_links *links, uint64_t until_ns)
{
	rscope_programs_relieve(links->programs, until_ns);
	rscope_list_for_each(link, &links->all)
		if (link->attached)
			rscope_tc_leave_relief(link->tc.ifindex, links->programs->ingress,
					       links->programs->egress);
}

void rscope_links_dismiss_relief(struct rscope_links *links)
{
	rscope_list_for_each(link, &links->all)
		rscope_tc_remove_relief(link->tc.ifindex);
	links->keeps_relief = false;
}

void rscope_links_close(struct rscope_links *links)
{
	if (links->programs) {
		rscope_programs_drain(links->programs);
		rscope_list_for_each(link, &links->all)
			release(links, link);
		rscope_tc_release_programs(&links->tc_programs);
		rscope_programs_free(links->programs);
	}
	free(links->all.items);
	free(links->offloaders.items);
}
