// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/views/control_pool.h"

#include <inttypes.h>
#include <string.h>

#include "model/metrics.h"
#include "top/cells.h"

/* A host with virtual functions has dozens, and Ports has them all. */
#define MOST_PORTS 4

static bool is_hooked(const struct rscope_port *port)
{
	return port->software && port->watched;
}

static struct top_cell observed_by(const struct rscope_snapshot *snapshot,
				   const struct rscope_port *port)
{
	/* Hooks on a hardware port's netdev see none of its RDMA traffic. */
	if (!is_hooked(port))
		return top_cell("counters");
	for (size_t i = 0; i < snapshot->interfaces.count; i++) {
		const struct rscope_interface *interface = &snapshot->interfaces.items[i];

		if (interface->hook && strcmp(interface->name, port->netdev) == 0)
			return top_cell("hook:%s", interface->hook);
	}
	return top_cell("hook");
}

static void write_ports(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	size_t count = snapshot->host.ports.count;

	top_section(pen, "Ports");
	for (size_t i = 0; i < count && i < MOST_PORTS; i++) {
		const struct rscope_port *port = &snapshot->host.ports.items[i];

		top_item(pen, TOP_PLAIN, "%s (%s, %sshapeable)", rscope_port_text(port).s,
			 observed_by(snapshot, port).s, port->software ? "" : "not ");
	}
	if (count > MOST_PORTS)
		top_item(pen, TOP_DIM, "and %zu more", count - MOST_PORTS);
}

static void write_budget(struct top_pen *pen, const struct rscope_control *control)
{
	top_section(pen, "Pool");
	if (control->dry_run)
		top_item(pen, TOP_WARNING, "DRY RUN");
	top_item(pen, TOP_STRONG, "budget %s of %s", rscope_bytes_text((double)control->budget).s,
		 rscope_bytes_text((double)control->full_budget).s);
	top_item(pen, TOP_STRONG, "backlog %s", rscope_bytes_text((double)control->backlog).s);
	if (*control->llc_missing) {
		top_section(pen, "LLC");
		top_wrap(pen, TOP_PLAIN, "on credits alone: %s", control->llc_missing);
	} else {
		top_item(pen, TOP_PLAIN, "LLC misses %s",
			 top_quantity((double)control->llc_misses).s);
	}
}

static void write_counts(struct top_pen *pen, const struct rscope_control *control)
{
	top_section(pen, "Agent");
	top_item(pen, TOP_PLAIN, "channel %s", control->channel ? "on" : "off");
	top_item(pen, TOP_PLAIN, "ACK timeout %s", rscope_duration_text(control->ack_timeout_ns).s);
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		if (control->counts[i])
			top_item(pen,
				 i == RSCOPE_MESSAGES_FORGED || i == RSCOPE_WRITES_REFUSED
					 ? TOP_WARNING
					 : TOP_PLAIN,
				 "%s %" PRIu64, rscope_control_metrics[i].label,
				 control->counts[i]);
}

void top_write_pool(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	if (snapshot->control.present) {
		write_budget(pen, &snapshot->control);
		write_counts(pen, &snapshot->control);
	}
	if (snapshot->host.ports.count)
		write_ports(pen, snapshot);
}

static const char *observation(const struct rscope_port *port)
{
	if (is_hooked(port))
		return "By hooks on its interface, which give flows, RTT and losses for each QP, and by its counters.";
	if (port->software)
		return "By its counters alone. Its packets pass the kernel, so hooks can see them: run as root.";
	return "By its counters alone. To see each flow, watch a switch's mirror port with -i, or pipe a sniffer into -r.";
}

void top_write_reach(struct top_pen *pen, const struct rscope_port *port)
{
	top_section(pen, "Observed");
	top_wrap(pen, TOP_PLAIN, "%s", observation(port));
	top_section(pen, "Shaping");
	top_wrap(
		pen, TOP_PLAIN, "%s",
		port->software
			? "Its packets leave through tc, so limits and grants can pace them."
			: "Its packets bypass the kernel, so no hook can shape them. Grants bind only a sender whose posts the library holds.");
}
