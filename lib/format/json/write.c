// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The JSON report. Its keys are a promise: add to them, and never rename or remove one. */
#include <errno.h>

#include "model/finding.h"
#include "format/format.h"
#include "format/json/build.h"
#include "model/metrics.h"
#include "model/names.h"

#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(6))

static json_t *rtt(const struct rscope_slim_histogram *histogram)
{
	if (!histogram->samples)
		return json_null();
	return json_pack(
		"{so so so so so so}", "samples", number(histogram->samples), "min",
		number(histogram->min_ns), "p50", number(rscope_slim_quantile(histogram, 0.5)),
		"p90", number(rscope_slim_quantile(histogram, 0.9)), "p99",
		number(rscope_slim_quantile(histogram, 0.99)), "max", number(histogram->max_ns));
}

static json_t *rtt_buckets(const struct rscope_slim_histogram *histogram)
{
	json_t *buckets;

	if (!histogram->samples)
		return json_null();
	buckets = json_array();
	for (int i = 0; i < histogram->count; i++)
		if (histogram->buckets[i])
			buckets = then(buckets,
				       json_pack("[o o]",
						 number(rscope_bucket_start(histogram->first + i)),
						 number(histogram->buckets[i])));
	return json_pack("{so so}", "sum_ns", number(histogram->sum_ns), "buckets", buckets);
}

static json_t *counts(const struct rscope_tally *tally, int counters)
{
	json_t *object = json_object(), *operations = json_object();

	for (int i = 0; i < counters; i++)
		object = with(object, rscope_metrics[i].name,
			      number_if(rscope_is_measured(tally, i), tally->counts[i]));
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		if (tally->operations[i].packets)
			operations = with(operations, rscope_operation_name(i),
					  json_pack("{so so}", "packets",
						    number(tally->operations[i].packets), "bytes",
						    number(tally->operations[i].bytes)));
	return with(object, "operations", operations);
}

static json_t *dscps(uint64_t bits)
{
	json_t *values = json_array();

	for (int dscp = 0; dscp < 64; dscp++)
		if (bits >> dscp & 1)
			values = then(values, number(dscp));
	return values;
}

static json_t *flow_name(const struct rscope_flow *flow)
{
	bool has_ports = flow->origin.protocol == RSCOPE_ROCE_V2 || rscope_flow_has_ports(flow);

	return json_pack("{so ss so so so so so so}", "owner",
			 rscope_json_owner(rscope_flow_owner(flow)), "protocol",
			 rscope_protocol_name(flow->origin.protocol), "src", address(&flow->src),
			 "dst", address(&flow->dst), "src_qpn",
			 number_if(flow->src_qpn != RSCOPE_NO_QPN, flow->src_qpn), "dst_qpn",
			 number_if(flow->dst_qpn != RSCOPE_NO_QPN, flow->dst_qpn), "src_port",
			 number_if(has_ports, flow->origin.src_port), "dst_port",
			 number_if(has_ports, rscope_flow_has_ports(flow) ? flow->dst_port
									  : RSCOPE_PORT_ROCE));
}

static json_t *iwarp(const struct rscope_flow *flow)
{
	const struct rscope_iwarp *state = flow->iwarp;
	json_t *object = json_object(), *terminate = json_null();
	bool negotiated = state->mpa_revision;

	if (flow->tally.operations[RSCOPE_OP_TERMINATE].packets)
		terminate = json_pack("{si ss}", "cause", state->terminate_cause, "reason",
				      rscope_terminate_reason(state->terminate_cause));
	object = with(object, "mpa_revision", number_if(negotiated, state->mpa_revision));
	object = with(object, "crc", negotiated ? json_boolean(state->crc) : json_null());
	object = with(object, "markers", negotiated ? json_boolean(state->markers) : json_null());
	object = with(object, "framed", json_boolean(state->framed));
	object = with(object, "read_rtt_ns", rtt(&state->read_rtt));
	object = with(object, "read_rtt_histogram", rtt_buckets(&state->read_rtt));
	return with(object, "terminate", terminate);
}

static json_t *recent(const struct rscope_recent *recent)
{
	return json_pack("{sf sf so so}", "packets_per_second", recent->packets_per_second,
			 "bytes_per_second", recent->bytes_per_second, "rtt_p50_ns",
			 number_if(recent->rtt_p50_ns, recent->rtt_p50_ns), "rtt_p99_ns",
			 number_if(recent->rtt_p99_ns, recent->rtt_p99_ns));
}

static json_t *interface_name(const struct rscope_snapshot *snapshot, uint32_t index)
{
	return json_string(rscope_interface_text(snapshot, index).s);
}

static json_t *flow_at(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_flow *flow = snapshot->flows.items[index];
	const struct rscope_tally *tally = &flow->tally;
	json_t *object = flow_name(flow);

	object = with(object, "transport",
		      json_string(rscope_transport_name(flow->origin.transport)));
	/* It depends on when the tables were read, which a capture's report must not. */
	object = with(object, "id", number_if(snapshot->run, flow->serial));
	object = with(object, "interface", interface_name(snapshot, flow->origin.interface));
	object = with(object, "paired_by", text_or_null(rscope_pairing_name(flow->pairing)));
	object = with(object, "responses_only", json_boolean(flow->responses_only));
	object = with(object, "retired", json_boolean(flow->retired));
	object = with(object, "first_seen", moment(snapshot, tally->first_ns));
	object = with(object, "last_seen", moment(snapshot, tally->last_ns));
	object = with(object, "vlan", number_if(flow->origin.vlan, flow->origin.vlan));
	object = with(object, "mtu", number_if(flow->mtu, flow->mtu));
	object = with(object, "dscp", dscps(tally->dscps[RSCOPE_REQUEST_SIDE]));
	object = with(object, "response_dscp", dscps(tally->dscps[RSCOPE_RESPONSE_SIDE]));
	object = joined(object, counts(tally, RSCOPE_FLOW_COUNTERS));
	object = with(object, "recent", recent(&flow->recent));
	object = with(object, "rtt_ns", rtt(&flow->rtt));
	object = with(object, "rtt_vantage", text_or_null(rscope_vantage_name(flow->vantage)));
	object = with(object, "rtt_histogram", rtt_buckets(&flow->rtt));
	return with(object, "iwarp", flow->iwarp ? iwarp(flow) : json_null());
}

static json_t *member(const struct rscope_snapshot *snapshot, const struct rscope_member *member)
{
	return json_pack("{so so sb so so so sb}", "address", address(&member->host), "interface",
			 interface_name(snapshot, member->interface), "joined", member->joined,
			 "copies", number_if(member->copies_known, member->copies), "missed",
			 number_if(member->copies_known, member->missed), "since",
			 moment(snapshot, member->since_ns), "stalled", member->stalled);
}

static json_t *group_at(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_group *group = &snapshot->groups.items[index];
	json_t *senders = json_array(), *members = json_array(), *ports = json_array();
	json_t *fan_out = json_null();

	for (size_t i = 0; i < group->senders.count; i++)
		senders = then(senders, address(&group->senders.items[i]));
	for (size_t i = 0; i < group->members.count; i++)
		members = then(members, member(snapshot, &group->members.items[i]));
	for (size_t i = 0; i < group->ports.count; i++) {
		const struct rscope_group_port *port = &group->ports.items[i];

		ports = then(ports, json_pack("{so so so}", "interface",
					      interface_name(snapshot, port->interface),
					      "packets_in", number(port->packets_in), "copies_out",
					      number_if(group->copies_known, port->copies_out)));
	}
	if (group->copies_known && group->packets_in)
		fan_out = json_real((double)group->copies_out / (double)group->packets_in);
	return json_pack("{so so so so so so so so}", "group", address(&group->address),
			 "last_seen", moment(snapshot, group->last_ns), "senders", senders,
			 "members", members, "packets_in", number(group->packets_in), "copies_out",
			 number_if(group->copies_known, group->copies_out), "fan_out", fan_out,
			 "interfaces", ports);
}

static json_t *pause_at(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_pause *pause = &snapshot->pauses.items[index];
	const struct rscope_pause_class *counts = &pause->counts;
	json_t *storm = json_null();

	if (counts->storm_ns)
		storm = json_pack("{so so so}", "began", moment(snapshot, counts->storm_ns),
				  "ended", moment(snapshot, counts->storm_end_ns), "stops",
				  number(counts->storm_stops));
	return json_pack("{ss so so so so so so}", "sender", rscope_mac_text(pause->sender).s,
			 "priority",
			 number_if(pause->priority != RSCOPE_LINK_PAUSE, pause->priority), "frames",
			 number(counts->frames), "stops", number(counts->stops), "quanta",
			 number(counts->quanta), "last_stop", moment(snapshot, counts->stop_ns),
			 "storm", storm);
}

static json_t *named_qps(const struct rscope_snapshot *snapshot, const struct rscope_named_qps *qps)
{
	json_t *all = json_array();

	for (size_t i = 0; i < rscope_named_count(qps); i++)
		all = then(all, rscope_json_local_qp(snapshot, &qps->first[i]));
	return all;
}

static json_t *finding_at(const struct rscope_snapshot *snapshot, size_t index)
{
	const struct rscope_finding *finding = &snapshot->findings.items[index];
	json_t *flows = json_array(), *figures = json_object(), *object;

	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		flows = then(flows, flow_name(finding->flows[i]));
	for (int i = 0; i < RSCOPE_FINDING_FIGURES && finding->figures[i].name; i++)
		figures =
			with(figures, finding->figures[i].name, number(finding->figures[i].value));
	object = json_pack("{ss ss}", "id", finding->id, "severity",
			   rscope_severity_name(finding->severity));
	object = with(object, "src", text_or_null(finding->src.s));
	object = with(object, "dst", text_or_null(finding->dst.s));
	object = with(object, "port", text_or_null(finding->port.s));
	object = with(object, "began", moment(snapshot, finding->began_ns));
	object = with(object, "ended", moment(snapshot, finding->ended_ns));
	object = with(object, "side", text_or_null(rscope_place_name(finding->place)));
	object = with(object, "lost", text_or_null(rscope_lost_name(finding->lost)));
	object = with(object, "evidence", json_string(finding->evidence));
	object = with(object, "advice", json_string(finding->advice));
	object = with(object, "figures", figures);
	object = with(object, "flow_count", number(finding->flow_count));
	object = with(object, "flows", flows);
	object = with(object, "qp_count", number(finding->qps.count));
	object = with(object, "qps", named_qps(snapshot, &finding->qps));
	object = with(object, "suspect_count", number(finding->suspects.count));
	return with(object, "suspects", named_qps(snapshot, &finding->suspects));
}

static json_t *warning_at(const struct rscope_snapshot *snapshot, size_t index)
{
	return json_string(snapshot->warnings.items[index].text);
}

static json_t *source(const struct rscope_snapshot *snapshot)
{
	json_t *interfaces = json_array();

	for (size_t i = 0; i < snapshot->interfaces.count; i++)
		interfaces = then(interfaces,
				  json_pack("{ss ss?}", "name", snapshot->interfaces.items[i].name,
					    "hook", snapshot->interfaces.items[i].hook));
	return json_pack("{ss sb sb sb so so so}", "name", snapshot->source, "live", snapshot->live,
			 "ended", snapshot->ended, "filtered", snapshot->filtered, "interfaces",
			 interfaces, "frames", number_if(!snapshot->live, snapshot->frames_read),
			 "capture_drops",
			 number_if(snapshot->capture_drops_known, snapshot->capture_drops));
}

static json_t *heading(const struct rscope_snapshot *snapshot)
{
	json_t *table = json_null(), *totals = json_null();

	if (!snapshot->counters_only) {
		table = json_pack("{so so so so}", "max_flows", number(snapshot->max_flows),
				  "live_flows", number(snapshot->live_flows), "retired_flows",
				  number(snapshot->retired_flows), "omitted_flows",
				  number(snapshot->omitted_flows));
		totals = counts(&snapshot->totals, RSCOPE_COUNTERS);
	}
	return json_pack("{si so so so so so so so so}", "schema", RSCOPE_SCHEMA, "run",
			 number_if(snapshot->run, snapshot->run), "start",
			 moment(snapshot, snapshot->start_ns), "time",
			 moment(snapshot, snapshot->now_ns), "source", source(snapshot), "table",
			 table, "totals", totals, "host", rscope_json_host(&snapshot->host),
			 "control", rscope_json_control(&snapshot->control));
}

struct writer {
	FILE *out;
	const struct rscope_snapshot *snapshot;
	bool one_line;
	int err;
};

static void start_line(const struct writer *writer, int depth)
{
	if (!writer->one_line)
		fprintf(writer->out, "\n%*s", 2 * depth, "");
}

static void dump(struct writer *writer, const json_t *value)
{
	if (value)
		json_dumpf(value, writer->out, DUMP_FLAGS | (writer->one_line ? JSON_COMPACT : 0));
	else
		writer->err = -ENOMEM;
}

static void start_member(const struct writer *writer, const char *key, bool first)
{
	fputc(first ? '{' : ',', writer->out);
	start_line(writer, 1);
	fprintf(writer->out, "\"%s\":%s", key, writer->one_line ? "" : " ");
}

static void write_list(struct writer *writer, const char *key, size_t count, builder *build)
{
	start_member(writer, key, false);
	fputc('[', writer->out);
	for (size_t i = 0; i < count && !writer->err && !ferror(writer->out); i++) {
		json_t *item = build(writer->snapshot, i);

		if (i)
			fputc(',', writer->out);
		start_line(writer, 2);
		dump(writer, item);
		json_decref(item);
	}
	if (count)
		start_line(writer, 1);
	fputc(']', writer->out);
}

int rscope_write_json(FILE *out, const struct rscope_snapshot *snapshot, bool one_line)
{
	struct writer writer = { out, snapshot, one_line, 0 };
	json_t *members = heading(snapshot), *value;
	bool first = true;
	const char *key;

	if (!members)
		return -ENOMEM;
	json_object_foreach(members, key, value) {
		start_member(&writer, key, first);
		dump(&writer, value);
		first = false;
	}
	json_decref(members);
	write_list(&writer, "findings", snapshot->findings.count, finding_at);
	write_list(&writer, "flows", snapshot->flows.count, flow_at);
	write_list(&writer, "groups", snapshot->groups.count, group_at);
	write_list(&writer, "pauses", snapshot->pauses.count, pause_at);
	write_list(&writer, "ports", snapshot->host.ports.count, rscope_json_port);
	write_list(&writer, "events", snapshot->host.events.count, rscope_json_event);
	write_list(&writer, "processes", snapshot->host.processes.count, rscope_json_process);
	write_list(&writer, "sockets", snapshot->host.sockets.count, rscope_json_socket);
	write_list(&writer, "warnings", snapshot->warnings.count, warning_at);
	start_line(&writer, 0);
	fputs("}\n", out);
	return writer.err;
}
