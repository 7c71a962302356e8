// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The host's part of an agent's JSON report. */
#include <errno.h>
#include <string.h>

#include "format/json/read_values.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/port_signs.h"

struct rscope_owner rscope_get_owner(const json_t *object)
{
	const json_t *from = json_object_get(object, "owner");
	struct rscope_owner owner = { .pid = rscope_get_number(from, "pid") };

	rscope_get_text(owner.command, from, "command");
	rscope_get_text(owner.cgroup, from, "cgroup");
	rscope_get_text(owner.job, from, "job");
	rscope_get_text(owner.pod, from, "pod");
	return owner;
}

static struct rscope_qp_peer get_peer(const json_t *object)
{
	return (struct rscope_qp_peer){ rscope_to_address(json_object_get(object, "peer")),
					rscope_get_number(object, "service_port") };
}

void rscope_import_local_qp(struct rscope_local_qp *qp, const json_t *object)
{
	rscope_get_text(qp->device, object, "device");
	rscope_get_text(qp->type, object, "type");
	rscope_get_text(qp->state, object, "state");
	qp->port = rscope_get_number(object, "port");
	qp->qpn = rscope_get_number(object, "qpn");
	qp->remote_qpn = rscope_get_number(object, "remote_qpn");
	qp->peer = get_peer(object);
	qp->failed_ns = rscope_get_time(object, "failed");
	qp->gone_ns = rscope_get_time(object, "gone");
	qp->owner = rscope_get_owner(object);
}

static struct rscope_reading get_reading(const json_t *object, const char *key)
{
	const json_t *from = json_object_get(object, key);
	struct rscope_reading reading = { .total = rscope_get_number(from, "total"),
					  .gained = rscope_get_number(from, "gained"),
					  .per_second = rscope_get_real(from, "per_second") };

	rscope_get_named(reading.state, from, "state", rscope_reading_state_name,
			 RSCOPE_READING_STATES);
	return reading;
}

static struct rscope_llc get_llc(const json_t *object)
{
	const json_t *from = json_object_get(object, "llc");

	return (struct rscope_llc){ get_reading(from, "references"), get_reading(from, "misses") };
}

static void import_pause(struct rscope_port *port, const json_t *pause)
{
	uint64_t priority = rscope_get_priority(pause);
	int way;

	rscope_get_named(way, pause, "direction", rscope_pause_way_name, RSCOPE_PAUSE_WAYS);
	port->pause[priority][way] =
		(struct rscope_port_pause){ get_reading(pause, "frames"),
					    get_reading(pause, "microseconds") };
}

static int import_port_lists(struct rscope_port *port, const json_t *object)
{
	json_t *others = json_object_get(object, "other_counters"), *item;
	const char *name;
	size_t i;

	json_object_foreach(others, name, item) {
		struct rscope_other_reading *other = rscope_list_add(&port->others);

		if (!other)
			return -ENOMEM;
		rscope_copy_text(other->name, sizeof(other->name), name);
		other->meaning = rscope_counter_meaning(other->name);
		other->reading = get_reading(others, name);
	}
	json_array_foreach(json_object_get(object, "gids"), i, item) {
		struct rscope_gid *gid = rscope_list_add(&port->gids);

		if (!gid)
			return -ENOMEM;
		gid->index = rscope_get_number(item, "index");
		gid->address = rscope_to_address(json_object_get(item, "address"));
		rscope_get_text(gid->type, item, "type");
		rscope_get_text(gid->netdev, item, "netdev");
	}
	json_array_foreach(json_object_get(object, "pause"), i, item)
		import_pause(port, item);
	return 0;
}

static int import_port(struct rscope_host *host, const json_t *object)
{
	struct rscope_port *port = rscope_list_add(&host->ports);

	if (!port)
		return -ENOMEM;
	rscope_get_text(port->device, object, "device");
	rscope_get_text(port->driver, object, "driver");
	rscope_get_text(port->netdev, object, "netdev");
	rscope_get_text(port->parent, object, "parent");
	rscope_get_text(port->link_layer, object, "link_layer");
	rscope_get_text(port->state, object, "state");
	port->number = rscope_get_number(object, "port");
	port->bits_per_second = rscope_get_number(object, "bits_per_second");
	port->lanes = rscope_get_number(object, "lanes");
	rscope_get_named(port->fabric, object, "fabric", rscope_fabric_name, RSCOPE_FABRICS);
	port->software = rscope_get_flag(object, "software");
	port->watched = rscope_get_flag(object, "watched");
	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		port->counters[i] = get_reading(json_object_get(object, "counters"),
						rscope_port_metrics[i].name);
	return import_port_lists(port, object);
}

static int import_event(struct rscope_host *host, const json_t *object)
{
	struct rscope_event *event = rscope_list_add(&host->events);

	if (!event)
		return -ENOMEM;
	host->event_serial = event->serial = rscope_get_number(object, "serial");
	event->ns = rscope_get_time(object, "time");
	rscope_get_text(event->port.s, object, "port");
	rscope_get_text(event->kind, object, "kind");
	rscope_get_text(event->text, object, "text");
	return 0;
}

static int import_process(struct rscope_host *host, const json_t *object)
{
	struct rscope_process *process = rscope_list_add(&host->processes);

	if (!process)
		return -ENOMEM;
	*process = (struct rscope_process){ rscope_get_owner(object),
					    rscope_get_number(object, "qps"),
					    rscope_get_number(object, "failed_qps"),
					    get_peer(object),
					    rscope_get_flag(object, "has_other_peers"),
					    get_llc(object) };
	return 0;
}

static int import_socket(struct rscope_host *host, const json_t *object)
{
	struct rscope_socket *socket = rscope_list_add(&host->sockets);

	if (!socket)
		return -ENOMEM;
	*socket = (struct rscope_socket){ rscope_get_number(object, "id"), get_llc(object) };
	return 0;
}

int rscope_import_host(struct rscope_host *host, const json_t *report)
{
	static const struct {
		const char *key;
		int (*import)(struct rscope_host *host, const json_t *object);
	} lists[] = { { "ports", import_port },
		      { "events", import_event },
		      { "processes", import_process },
		      { "sockets", import_socket } };
	const json_t *facts = json_object_get(report, "host"), *item;
	size_t i;

	rscope_host_free(host);
	*host = (struct rscope_host){ .present = json_is_object(facts) };
	rscope_get_text(host->owners_missing, facts, "owners_missing");
	rscope_get_text(host->llc_missing, facts, "llc_missing");
	rscope_get_text(host->llc_events[0], facts, "llc_references");
	rscope_get_text(host->llc_events[1], facts, "llc_misses");
	for (size_t list = 0; list < RSCOPE_ARRAY_SIZE(lists); list++)
		json_array_foreach(json_object_get(report, lists[list].key), i, item)
			if (lists[list].import(host, item))
				return -ENOMEM;
	return 0;
}
