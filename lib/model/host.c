// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/metrics.h"
#include "model/port_signs.h"

/* The pods of one job differ at the ends of their names. */
struct rscope_pod_text rscope_pod_text(const struct rscope_owner *owner)
{
	char whole[sizeof(owner->pod_namespace) + sizeof(owner->pod_name)];
	struct rscope_pod_text text;
	size_t length;

	if (*owner->pod_name)
		snprintf(whole, sizeof(whole), "%s/%s", owner->pod_namespace, owner->pod_name);
	else
		snprintf(whole, sizeof(whole), "%s", owner->pod);
	length = strlen(whole);
	if (length < sizeof(text.s)) {
		memcpy(text.s, whole, length + 1);
		return text;
	}
	snprintf(text.s, sizeof(text.s), "%.28s...%.28s", whole, whole + length - 28);
	/* A recording's names may have been cut inside a character. */
	rscope_defuse(text.s);
	return text;
}

struct rscope_owner_text rscope_owner_text(const struct rscope_owner *owner)
{
	struct rscope_owner_text text = { "-" };

	if (owner->pid)
		snprintf(text.s, sizeof(text.s), "%s[%u]%s%s%s%s", owner->command, owner->pid,
			 *owner->job ? " job " : "", owner->job, *owner->pod ? " pod " : "",
			 rscope_pod_text(owner).s);
	else if (*owner->command)
		snprintf(text.s, sizeof(text.s), "[%s]", owner->command);
	return text;
}

struct rscope_owner_text rscope_job_text(const struct rscope_owner *owner)
{
	struct rscope_owner_text text;

	/* A pod that is made again has the same name, and another UID. */
	if (!*owner->job && *owner->pod_name)
		snprintf(text.s, sizeof(text.s), "pod %s (%.8s)", rscope_pod_text(owner).s,
			 owner->pod);
	else if (*owner->job || *owner->pod)
		snprintf(text.s, sizeof(text.s), "%s %s", *owner->job ? "job" : "pod",
			 *owner->job ? owner->job : owner->pod);
	else if (owner->pid)
		snprintf(text.s, sizeof(text.s), "process %u", owner->pid);
	else
		text = rscope_owner_text(owner);
	return text;
}

bool rscope_is_same_job(const struct rscope_owner *one, const struct rscope_owner *other)
{
	return !strcmp(rscope_job_text(one).s, rscope_job_text(other).s);
}

struct rscope_text rscope_port_text(const struct rscope_port *port)
{
	struct rscope_text text;

	if (port->host)
		snprintf(text.s, sizeof(text.s), "%.32s:%.19s/%u", port->host, port->device,
			 port->number);
	else
		snprintf(text.s, sizeof(text.s), "%.52s/%u", port->device, port->number);
	/* A long name may have been cut inside a character. */
	if (port->host || strlen(port->device) > 52)
		rscope_defuse(text.s);
	return text;
}

bool rscope_port_is_active(const struct rscope_port *port)
{
	return !strcmp(port->state, "ACTIVE");
}

bool rscope_is_routable(const struct rscope_gid *gid)
{
	return !strcmp(gid->type, "RoCE v2") && !rscope_addr_is_link_local(&gid->address);
}

static bool has_been_used(const struct rscope_port *port)
{
	if (port->fabric != RSCOPE_ON_ROCE)
		return port->counters[RSCOPE_PORT_TX_PACKETS].total ||
		       port->counters[RSCOPE_PORT_RX_PACKETS].total;
	for (size_t i = 0; i < port->gids.count; i++)
		if (rscope_is_routable(&port->gids.items[i]))
			return true;
	/* Taking a netdev down takes its GIDs away. */
	return port->counters[RSCOPE_PORT_TX_PACKETS].total;
}

bool rscope_port_is_spare(const struct rscope_host *host, const struct rscope_port *port)
{
	if (strcmp(port->state, "DOWN") != 0 || has_been_used(port))
		return false;
	for (size_t i = 0; i < host->ports.count; i++)
		if (rscope_port_is_active(&host->ports.items[i]))
			return true;
	return false;
}

bool rscope_port_is_narrow(const struct rscope_port *port)
{
	return port->fabric == RSCOPE_ON_INFINIBAND && port->lanes == 1;
}

bool rscope_port_has_counters(const struct rscope_port *port)
{
	/* Link downs are also counted here, from the port's state. */
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		if (i != RSCOPE_PORT_LINK_DOWNS && port->counters[i].state == RSCOPE_COUNTING)
			return true;
	for (size_t i = 0; i < port->others.count; i++)
		if (port->others.items[i].reading.state == RSCOPE_COUNTING)
			return true;
	return false;
}

const char *rscope_stuck_counter(const struct rscope_port *port, size_t nth)
{
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		if (port->counters[i].state == RSCOPE_SATURATED && !nth--)
			return rscope_port_metrics[i].name;
	for (size_t i = 0; i < port->others.count; i++) {
		const struct rscope_other_reading *other = &port->others.items[i];

		if (other->reading.state == RSCOPE_SATURATED &&
		    other->meaning != RSCOPE_PORT_HARMLESS && !nth--)
			return other->name;
	}
	return NULL;
}

bool rscope_is_routine_event(const char *kind)
{
	return !strcmp(kind, "connect") || !strcmp(kind, "disconnect");
}

static void drop_an_event(struct rscope_host *host)
{
	struct rscope_event *events = host->events.items;
	size_t place = 0;

	while (place < host->events.count && !rscope_is_routine_event(events[place].kind))
		place++;
	if (place == host->events.count)
		place = 0;
	memmove(events + place, events + place + 1,
		(--host->events.count - place) * sizeof(*events));
}

void rscope_host_note_event(struct rscope_host *host, uint64_t ns, const struct rscope_port *port,
			    const char *kind, const char *format, ...)
{
	struct rscope_event *event;
	va_list arguments;

	if (host->events.count == RSCOPE_KEPT_EVENTS)
		drop_an_event(host);
	event = rscope_list_add(&host->events);
	if (!event)
		return;
	event->serial = ++host->event_serial;
	event->ns = ns;
	event->port = *port->device ? rscope_port_text(port) : (struct rscope_text){ "-" };
	snprintf(event->kind, sizeof(event->kind), "%s", kind);
	va_start(arguments, format);
	vsnprintf(event->text, sizeof(event->text), format, arguments);
	va_end(arguments);
	rscope_defuse(event->text);
}

void rscope_port_free(struct rscope_port *port)
{
	rscope_release(&rscope_port_schema, port);
}

void rscope_host_free(struct rscope_host *host)
{
	for (size_t i = 0; i < host->ports.count; i++)
		rscope_port_free(&host->ports.items[i]);
	free(host->ports.items);
	free(host->events.items);
	free(host->qps.items);
	free(host->failed_verbs.items);
	free(host->failed_connects.items);
	free(host->processes.items);
	free(host->sockets.items);
	*host = (struct rscope_host){ 0 };
}

const struct rscope_port *rscope_host_port(const struct rscope_host *host, const char *device,
					   uint32_t number)
{
	rscope_list_for_each(port, &host->ports)
		if (!strcmp(port->device, device) && (!number || port->number == number))
			return port;
	return NULL;
}
