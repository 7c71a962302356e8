// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Whether a port's counters could show a fault. */
#include <stdio.h>
#include <string.h>

#include "doctor/checks.h"
#include "model/port_signs.h"

#define MOST_NAMED 6

static void say_stuck(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;
	char names[MOST_NAMED * 48] = "";
	size_t count = 0, length = 0;

	for (const char *name; (name = rscope_stuck_counter(port, count)); count++)
		if (count < MOST_NAMED)
			length += snprintf(names + length, sizeof(names) - length, "%s%.40s",
					   count ? ", " : "", name);
	rscope_exam_say(
		exam, "counters", RSCOPE_UNAVAILABLE,
		"%s stuck at the maximum, and will show nothing new until reset: %s%s. What filled them may still be going on.",
		rscope_count_text(count, "counter").s, names,
		count > MOST_NAMED ? " and more" : "");
	if (port->fabric == RSCOPE_ON_INFINIBAND)
		rscope_exam_fix(exam, "perfquery -C %s -P %u -R", rscope_quoted(port->device).s,
				port->number);
}

static void say_missing(struct rscope_exam *exam)
{
	if (!strcmp(exam->port->driver, "siw"))
		rscope_exam_say(exam, "counters", RSCOPE_UNAVAILABLE,
				"The driver has no counters.");
	else
		rscope_exam_say(
			exam, "counters", RSCOPE_UNAVAILABLE,
			"No counter can be read, so this port's faults cannot be seen. The kernel hides them outside the device's own network namespace: in a container, use the host's, or give the host's sysfs with --sysfs. Otherwise this kernel's driver has none.");
}

void rscope_check_counters(struct rscope_exam *exam)
{
	const struct rscope_port *port = exam->port;
	size_t common = 0, others = 0;

	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		common += port->counters[i].state == RSCOPE_COUNTING ||
			  port->counters[i].state == RSCOPE_SATURATED;
	for (size_t i = 0; i < port->others.count; i++)
		others += port->others.items[i].reading.state == RSCOPE_COUNTING;
	if (rscope_stuck_counter(port, 0))
		say_stuck(exam);
	else if (!rscope_port_has_counters(port))
		say_missing(exam);
	else if (!rscope_driver_is_known(port->driver))
		rscope_exam_say(
			exam, "counters", RSCOPE_UNAVAILABLE,
			"rdmascope does not know the driver '%s', so it cannot tell what most of its %s mean.",
			port->driver, rscope_count_text(common + others, "counter").s);
	else if (rscope_name_matches(port->driver, "mlx[45]") &&
		 !rscope_port_counts(port, RSCOPE_PORT_OUT_OF_SEQUENCE))
		rscope_exam_say(
			exam, "counters", RSCOPE_UNAVAILABLE,
			"The port's hw_counters are missing, so its traffic and its link can be seen, but not loss or failed requests. An old driver or firmware, or a virtual function, may lack them.");
	else
		rscope_exam_say(exam, "counters", RSCOPE_FINE,
				"%s with common names can be read, and %zu of the driver's own.",
				rscope_count_text(common, "counter").s, others);
	rscope_exam_value(exam, "%zu", common);
}
