// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The host's part of the JSON report. Its keys are a promise too. */
#include "format/json/build.h"
#include "model/metrics.h"
#include "model/names.h"

json_t *rscope_json_owner(const struct rscope_owner *owner)
{
	if (!rscope_owner_is_known(owner))
		return json_null();
	return json_pack("{so ss so so so}", "pid", number_if(owner->pid, owner->pid), "command",
			 owner->command, "cgroup", text_or_null(owner->cgroup), "job",
			 text_or_null(owner->job), "pod", text_or_null(owner->pod));
}

static json_t *with_peer(json_t *object, const struct rscope_qp_peer *peer)
{
	object = with(object, "peer", peer->service_port ? address(&peer->address) : json_null());
	return with(object, "service_port", number_if(peer->service_port, peer->service_port));
}

json_t *rscope_json_local_qp(const struct rscope_snapshot *snapshot,
			     const struct rscope_local_qp *qp)
{
	json_t *object =
		json_pack("{ss so so so ss ss so so so}", "device", qp->device, "port",
			  number_if(qp->port, qp->port), "qpn", number(qp->qpn), "remote_qpn",
			  number_if(qp->remote_qpn, qp->remote_qpn), "type", qp->type, "state",
			  qp->state, "failed", moment(snapshot, qp->failed_ns), "gone",
			  moment(snapshot, qp->gone_ns), "owner", rscope_json_owner(&qp->owner));

	return with_peer(object, &qp->peer);
}

static json_t *reading(const struct rscope_reading *reading)
{
	bool known = rscope_has_total(reading);

	if (reading->state == RSCOPE_ABSENT)
		return json_null();
	return json_pack("{so so so ss}", "total", number_if(known, reading->total), "gained",
			 number_if(known, reading->gained), "per_second",
			 real_or_null(reading->per_second), "state",
			 rscope_reading_state_name(reading->state));
}

static json_t *port_pause(const struct rscope_port *port)
{
	json_t *all = json_array();

	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		for (int way = 0; way < RSCOPE_PAUSE_WAYS; way++) {
			const struct rscope_port_pause *pause = &port->pause[priority][way];
			double share = pause->microseconds.state
					       ? pause->microseconds.per_second / 1e6
					       : NAN;

			if (!pause->frames.state && !pause->microseconds.state)
				continue;
			all = then(all,
				   json_pack("{so ss so so so}", "priority",
					     number_if(priority != RSCOPE_LINK_PAUSE, priority),
					     "direction", rscope_pause_way_name(way), "frames",
					     reading(&pause->frames), "microseconds",
					     reading(&pause->microseconds), "share",
					     real_or_null(share)));
		}
	}
	return all;
}

static json_t *gids(const struct rscope_port *port)
{
	json_t *all = json_array();

	for (size_t i = 0; i < port->gids.count; i++) {
		const struct rscope_gid *gid = &port->gids.items[i];

		all = then(all, json_pack("{so so so so}", "index", number(gid->index), "address",
					  address(&gid->address), "type", text_or_null(gid->type),
					  "netdev", text_or_null(gid->netdev)));
	}
	return all;
}

json_t *rscope_json_port(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_port *port = &snapshot->host.ports.items[index];
	json_t *counters = json_object(), *others = json_object(), *object;

	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		counters = with(counters, rscope_port_metrics[i].name, reading(&port->counters[i]));
	for (size_t i = 0; i < port->others.count; i++)
		others = with(others, port->others.items[i].name,
			      reading(&port->others.items[i].reading));
	object = json_pack("{ss so sb sb}", "device", port->device, "port", number(port->number),
			   "software", port->software, "watched", port->watched);
	object = with(object, "driver", text_or_null(port->driver));
	object = with(object, "netdev", text_or_null(port->netdev));
	object = with(object, "parent", text_or_null(port->parent));
	object = with(object, "link_layer", text_or_null(port->link_layer));
	object = with(object, "state", text_or_null(port->state));
	object = with(object, "bits_per_second",
		      number_if(port->bits_per_second, port->bits_per_second));
	object = with(object, "lanes", number_if(port->lanes, port->lanes));
	object = with(object, "fabric", json_string(rscope_fabric_name(port->fabric)));
	object = with(object, "counters", counters);
	object = with(object, "other_counters", others);
	object = with(object, "pause", port_pause(port));
	return with(object, "gids", gids(port));
}

json_t *rscope_json_event(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_event *event = &snapshot->host.events.items[index];

	return json_pack("{so so ss ss ss}", "serial", number(event->serial), "time",
			 moment(snapshot, event->ns), "port", event->port.s, "kind", event->kind,
			 "text", event->text);
}

static json_t *llc(const struct rscope_llc *llc)
{
	if (!llc->references.state && !llc->misses.state)
		return json_null();
	return json_pack("{so so}", "references", reading(&llc->references), "misses",
			 reading(&llc->misses));
}

json_t *rscope_json_process(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_process *process = &snapshot->host.processes.items[index];
	json_t *object =
		json_pack("{so so so so sb}", "owner", rscope_json_owner(&process->owner), "qps",
			  number(process->qps), "failed_qps", number(process->failed_qps), "llc",
			  llc(&process->llc), "has_other_peers", process->has_other_peers);

	return with_peer(object, &process->peer);
}

json_t *rscope_json_socket(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_socket *socket = &snapshot->host.sockets.items[index];

	return json_pack("{so so}", "id", number(socket->id), "llc", llc(&socket->llc));
}

json_t *rscope_json_host(const struct rscope_host *host)
{
	if (!host->present)
		return json_null();
	return json_pack("{so so so so}", "owners_missing", text_or_null(host->owners_missing),
			 "llc_missing", text_or_null(host->llc_missing), "llc_references",
			 text_or_null(host->llc_events[0]), "llc_misses",
			 text_or_null(host->llc_events[1]));
}
