// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The host's part of the Prometheus file. What was not measured has no series. */
#include <string.h>

#include "format/prometheus/write.h"
#include "model/metrics.h"
#include "model/names.h"

/* Each has three series, and a new label set whenever a job starts. */
#define MAX_PROCESSES 256

/* A metric is declared when its first sample is written, and so not at all if it has none. */
struct family {
	FILE *out;
	const char *name;
	const char *type;
	const char *help;
	bool declared;
};

static void start_sample(struct family *family)
{
	if (!family->declared)
		declare(family->out, family->name, family->type, family->help);
	family->declared = true;
	fprintf(family->out, "rdmascope_%s{", family->name);
}

static void end_sample(const struct family *family, uint64_t value)
{
	fprintf(family->out, "} %" PRIu64 "\n", value);
}

static void write_port_labels(FILE *out, const void *item)
{
	const struct rscope_port *port = item;

	rscope_write_label(out, "device", port->device, false);
	fprintf(out, "port=\"%u\"", port->number);
}

/* More labels may follow, after a comma. */
static void start_port_sample(struct family *family, const struct rscope_port *port)
{
	start_sample(family);
	write_port_labels(family->out, port);
}

static void write_port_value(struct family *family, const struct rscope_port *port,
			     const char *counter, uint64_t value)
{
	start_port_sample(family, port);
	fputc(',', family->out);
	rscope_write_label(family->out, "counter", counter, true);
	end_sample(family, value);
}

static void write_port_facts(FILE *out, const struct rscope_host *host)
{
	struct family info = { out, "port_info", "gauge", "What the port is.", false };

	rscope_list_for_each(port, &host->ports) {
		start_port_sample(&info, port);
		fputc(',', out);
		rscope_write_label(out, "driver", port->driver, false);
		rscope_write_label(out, "netdev", port->netdev, false);
		rscope_write_label(out, "parent", port->parent, false);
		rscope_write_label(out, "link_layer", port->link_layer, true);
		end_sample(&info, 1);
	}
}

static void write_port_counters(FILE *out, const struct rscope_host *host)
{
	struct family others = { out, "port_driver_counter_total", "counter",
				 "Counters that have no common name, under the driver's.", false };
	struct family saturated = { out, "port_counter_saturated", "gauge",
				    "1 for a counter that is stuck at its maximum.", false };

	rscope_list_for_each(port, &host->ports)
		for (size_t i = 0; i < port->others.count; i++)
			if (rscope_has_total(&port->others.items[i].reading))
				write_port_value(&others, port, port->others.items[i].name,
						 port->others.items[i].reading.total);
	rscope_list_for_each(port, &host->ports) {
		for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
			if (port->counters[i].state == RSCOPE_SATURATED)
				write_port_value(&saturated, port, rscope_port_metrics[i].name, 1);
		for (size_t i = 0; i < port->others.count; i++)
			if (port->others.items[i].reading.state == RSCOPE_SATURATED)
				write_port_value(&saturated, port, port->others.items[i].name, 1);
	}
}

static void write_port_pause(struct family *family, const struct rscope_port *port, bool time)
{
	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			const struct rscope_port_pause *pause = &port->pause[priority][way];

			if (!rscope_has_total(time ? &pause->microseconds : &pause->frames))
				continue;
			start_port_sample(family, port);
			fprintf(family->out, ",priority=\"%s\",direction=\"%s\"",
				rscope_priority_name(priority), rscope_pause_way_name(way));
			if (time)
				fprintf(family->out, "} %.6f\n",
					(double)pause->microseconds.total / 1e6);
			else
				end_sample(family, pause->frames.total);
		}
	}
}

static void write_pause(FILE *out, const struct rscope_host *host)
{
	struct family frames = { out, "port_pause_frames_total", "counter",
				 "Pause frames. Received ones stop this port; sent ones, its peer.",
				 false };
	struct family time = { out, "port_pause_seconds_total", "counter", "Time spent paused.",
			       false };

	rscope_list_for_each(port, &host->ports)
		write_port_pause(&frames, port, false);
	rscope_list_for_each(port, &host->ports)
		write_port_pause(&time, port, true);
}

static void write_process_labels(FILE *out, const void *item)
{
	const struct rscope_process *process = item;

	fprintf(out, "pid=\"%u\",", process->owner.pid);
	rscope_write_owner_labels(out, &process->owner);
}

static void write_socket_labels(FILE *out, const void *item)
{
	fprintf(out, "socket=\"%u\"", ((const struct rscope_socket *)item)->id);
}

void rscope_write_host_metrics(FILE *out, const struct rscope_host *host)
{
	const struct rscope_subjects subjects[] = {
		{ "port_", &rscope_port_schema, host->ports.items, host->ports.count,
		  .write_labels = write_port_labels },
		{ "process_", &rscope_process_schema, host->processes.items,
		  rscope_min(host->processes.count, MAX_PROCESSES),
		  .write_labels = write_process_labels },
		{ "", &rscope_socket_schema, host->sockets.items, host->sockets.count,
		  .write_labels = write_socket_labels },
	};

	write_port_facts(out, host);
	write_port_counters(out, host);
	write_pause(out, host);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(subjects); i++)
		rscope_write_families(out, &subjects[i]);
}
