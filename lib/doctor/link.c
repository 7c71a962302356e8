// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Whether a port's link is up, and as fast as it should be. */
#include <string.h>

#include "doctor/checks.h"

static bool have_same(const struct rscope_exam *exam, const struct rscope_port *other,
		      const char *file)
{
	struct rscope_text ours = rscope_device_text(exam, exam->port, "%s", file);

	return *ours.s && !strcmp(ours.s, rscope_device_text(exam, other, "%s", file).s);
}

static struct rscope_text subnet_of(const struct rscope_exam *exam, const struct rscope_port *port)
{
	return rscope_device_text(exam, port, "ports/%u/sm_lid", port->number);
}

/* Nothing says how fast a link could be, so it is compared with like cards on the same fabric. */
static bool is_alike(const struct rscope_exam *exam, const struct rscope_port *other)
{
	const struct rscope_port *port = exam->port;

	return rscope_port_is_active(other) && other->fabric == port->fabric &&
	       !*other->parent == !*port->parent && have_same(exam, other, "board_id") &&
	       !strcmp(subnet_of(exam, port).s, subnet_of(exam, other).s);
}

static void check_speed(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port, *fastest = port;
	double gigabits = (double)port->bits_per_second / 1e9;
	size_t alike = 0, faster = 0;

	for (size_t i = 0; i < exam->host->ports.count; i++) {
		const struct rscope_port *other = &exam->host->ports.items[i];

		if (!is_alike(exam, other))
			continue;
		alike++;
		faster += other->bits_per_second > port->bits_per_second;
		if (other->bits_per_second > fastest->bits_per_second)
			fastest = other;
	}
	if (rscope_port_is_narrow(port))
		rscope_exam_say(
			exam, "link", RSCOPE_PROBLEM,
			"Active, but it has trained to one lane, at %g Gb/s. Reseat or replace the cable, and reset the port.",
			gigabits);
	else if (faster)
		rscope_exam_say(
			exam, "link",
			port->fabric == RSCOPE_ON_INFINIBAND && 2 * faster > alike
				? RSCOPE_PROBLEM
				: RSCOPE_UNAVAILABLE,
			"Active at %g Gb/s, where %s, a card of the same model, runs at %g. Unless that is meant, check the cable and the switch's port.",
			gigabits, rscope_port_text(fastest).s,
			(double)fastest->bits_per_second / 1e9);
	else
		rscope_exam_say(exam, "link", RSCOPE_FINE, "Active: %s, %s, %g Gb/s.", port->driver,
				port->link_layer, gigabits);
	rscope_exam_value(exam, "ACTIVE %g Gb/s", gigabits);
}

void rscope_check_link(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;
	const char *state = *port->state ? port->state : "unknown";

	if (rscope_port_is_active(port) && port->bits_per_second) {
		check_speed(exam);
		return;
	}
	if (rscope_port_is_active(port))
		rscope_exam_say(exam, "link", RSCOPE_FINE, "Active: %s, %s.", port->driver,
				port->link_layer);
	else if (rscope_port_is_spare(exam->host, port))
		rscope_exam_say(
			exam, "link", RSCOPE_UNAVAILABLE,
			"Down, with no address and no traffic ever, so it seems not to be in use.");
	else if (!strcmp(state, "INIT"))
		rscope_exam_say(
			exam, "link", RSCOPE_PROBLEM,
			"The link is up, but no subnet manager has configured it. One must run on the fabric.");
	else
		rscope_exam_say(
			exam, "link", RSCOPE_PROBLEM,
			"The port's state is %s. If it has been set up, check the cable and the switch's port.",
			state);
	rscope_exam_value(exam, "%s", state);
	if (!strcmp(state, "DOWN") && !strcmp(port->link_layer, "Ethernet") && *port->netdev)
		rscope_exam_fix(exam, "ip link set dev %s up", rscope_quoted(port->netdev).s);
}
