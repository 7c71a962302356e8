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

void rscope_write_label(FILE *out, const char *name, const char *value, bool last)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputs(last ? "\"" : "\",", out);
}

void rscope_write_owner_labels(FILE *out, const struct rscope_owner *owner)
{
	rscope_write_label(out, "command", owner->command, false);
	rscope_write_label(out, "slurm_job", owner->job, false);
	rscope_write_label(out, "pod_uid", owner->pod, true);
}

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

/* Writes a port's labels. More may follow, after a comma. */
static void start_port_sample(struct family *family, const struct rscope_port *port)
{
	start_sample(family);
	rscope_write_label(family->out, "device", port->device, false);
	fprintf(family->out, "port=\"%u\"", port->number);
}

static void write_port_value(struct family *family, const struct rscope_port *port,
			     const char *counter, uint64_t value)
{
	start_port_sample(family, port);
	if (counter) {
		fputc(',', family->out);
		rscope_write_label(family->out, "counter", counter, true);
	}
	end_sample(family, value);
}

#define for_each_port(port, host)                                    \
	for (const struct rscope_port *(port) = (host)->ports.items; \
	     (host)->ports.count && (port) < (host)->ports.items + (host)->ports.count; (port)++)

static void write_port_facts(FILE *out, const struct rscope_host *host)
{
	struct family info = { out, "port_info", "gauge", "What the port is.", false };
	struct family up = { out, "port_up", "gauge", "1 if the port is active.", false };
	struct family speed = { out, "port_speed_bytes", "gauge", "The link's bytes a second.",
				false };
	struct family watched = { out, "port_watched", "gauge", "1 if hooks see its packets.",
				  false };

	for_each_port(port, host) {
		start_port_sample(&info, port);
		fputc(',', out);
		rscope_write_label(out, "driver", port->driver, false);
		rscope_write_label(out, "netdev", port->netdev, false);
		rscope_write_label(out, "parent", port->parent, false);
		rscope_write_label(out, "link_layer", port->link_layer, true);
		end_sample(&info, 1);
	}
	for_each_port(port, host)
		if (*port->state)
			write_port_value(&up, port, NULL, !strcmp(port->state, "ACTIVE"));
	for_each_port(port, host)
		if (port->bits_per_second)
			write_port_value(&speed, port, NULL, port->bits_per_second / 8);
	for_each_port(port, host)
		write_port_value(&watched, port, NULL, port->watched);
}

static void write_port_counters(FILE *out, const struct rscope_host *host)
{
	struct family others = { out, "port_driver_counter_total", "counter",
				 "Counters that have no common name, under the driver's.", false };
	struct family saturated = { out, "port_counter_saturated", "gauge",
				    "1 for a counter that is stuck at its maximum.", false };

	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++) {
		struct rscope_text name;
		struct family family = { out, name.s, "counter", rscope_port_metrics[i].help,
					 false };

		snprintf(name.s, sizeof(name.s), "port_%s_total", rscope_port_metrics[i].name);
		for_each_port(port, host)
			if (rscope_has_total(&port->counters[i]))
				write_port_value(&family, port, NULL, port->counters[i].total);
	}
	for_each_port(port, host)
		for (size_t i = 0; i < port->others.count; i++)
			if (rscope_has_total(&port->others.items[i].reading))
				write_port_value(&others, port, port->others.items[i].name,
						 port->others.items[i].reading.total);
	for_each_port(port, host) {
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

	for_each_port(port, host)
		write_port_pause(&frames, port, false);
	for_each_port(port, host)
		write_port_pause(&time, port, true);
}

static void write_process_value(struct family *family, const struct rscope_process *process,
				uint64_t value)
{
	start_sample(family);
	fprintf(family->out, "pid=\"%u\",", process->owner.pid);
	rscope_write_owner_labels(family->out, &process->owner);
	end_sample(family, value);
}

static const struct rscope_reading *llc_reading(const struct rscope_llc *llc, bool misses)
{
	return misses ? &llc->misses : &llc->references;
}

static void write_llc(FILE *out, const struct rscope_host *host, bool misses)
{
	const char *help = misses ? "Last-level cache misses." : "Last-level cache references.";
	struct family sockets = { out, misses ? "llc_misses_total" : "llc_references_total",
				  "counter", help, false };
	struct family processes = { out,
				    misses ? "process_llc_misses_total"
					   : "process_llc_references_total",
				    "counter", help, false };

	for (size_t i = 0; i < host->sockets.count; i++) {
		const struct rscope_reading *reading =
			llc_reading(&host->sockets.items[i].llc, misses);

		if (!rscope_has_total(reading))
			continue;
		start_sample(&sockets);
		fprintf(out, "socket=\"%u\"", host->sockets.items[i].id);
		end_sample(&sockets, reading->total);
	}
	for (size_t i = 0; i < rscope_min(host->processes.count, MAX_PROCESSES); i++) {
		const struct rscope_process *process = &host->processes.items[i];

		if (rscope_has_total(llc_reading(&process->llc, misses)))
			write_process_value(&processes, process,
					    llc_reading(&process->llc, misses)->total);
	}
}

void rscope_write_host_metrics(FILE *out, const struct rscope_host *host)
{
	struct family qps = { out, "process_qps", "gauge", "QPs that a process or module has.",
			      false };

	write_port_facts(out, host);
	write_port_counters(out, host);
	write_pause(out, host);
	write_single(out, "events_total", "counter", "Changes of GIDs, links and devices.",
		     host->event_serial);
	for (size_t i = 0; i < rscope_min(host->processes.count, MAX_PROCESSES); i++)
		write_process_value(&qps, &host->processes.items[i], host->processes.items[i].qps);
	write_llc(out, host, false);
	write_llc(out, host, true);
}
