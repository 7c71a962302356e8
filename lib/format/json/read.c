// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/json/read.h"

#include <errno.h>
#include <math.h>
#include <netinet/ether.h>
#include <string.h>

#include "model/finding.h"
#include "format/json/read_values.h"
#include "model/metrics.h"
#include "model/names.h"
#include "source/collect/parts.h"

bool rscope_import_accepts(const json_t *report)
{
	return rscope_get_number(report, "schema") == RSCOPE_SCHEMA;
}

uint64_t rscope_import_time(const json_t *report)
{
	return rscope_get_time(report, "time");
}

static void get_counts(struct rscope_tally *tally, const json_t *object)
{
	const json_t *operations = json_object_get(object, "operations");

	for (int i = 0; i < RSCOPE_COUNTERS; i++)
		tally->counts[i] = rscope_get_number(object, rscope_metrics[i].name);
	for (int i = 0; i < RSCOPE_OPERATIONS; i++) {
		const json_t *volume = json_object_get(operations, rscope_operation_name(i));

		tally->operations[i] = (struct rscope_volume){ rscope_get_number(volume, "packets"),
							       rscope_get_number(volume, "bytes") };
	}
}

static uint64_t get_dscps(const json_t *object, const char *key)
{
	const json_t *dscp;
	uint64_t bits = 0;
	size_t i;

	json_array_foreach(json_object_get(object, key), i, dscp)
		bits |= 1ULL << (json_integer_value(dscp) & 63);
	return bits;
}

static int get_rtt(struct rscope_slim_histogram *slim, const json_t *summary,
		   const json_t *histogram)
{
	struct rscope_histogram whole = { 0 };
	const json_t *bucket;
	size_t i;

	whole.min_ns = rscope_get_number(summary, "min");
	whole.max_ns = rscope_get_number(summary, "max");
	whole.sum_ns = rscope_get_number(histogram, "sum_ns");
	json_array_foreach(json_object_get(histogram, "buckets"), i, bucket) {
		uint64_t samples =
			json_integer_value(json_array_get(bucket, 1)) & ((1ULL << 52) - 1);

		whole.buckets[rscope_rtt_bucket(json_integer_value(json_array_get(bucket, 0)))] +=
			samples;
		whole.samples += samples;
	}
	return rscope_slim_copy(slim, &whole);
}

/* Interfaces have only names in JSON, so they get numbers as they turn up. */
static uint32_t get_interface(struct rscope_snapshot *snapshot, const json_t *object,
			      const char *key, const char *hook)
{
	struct rscope_text name;
	size_t i = 0;

	rscope_get_text(name.s, object, key);
	while (i < snapshot->interfaces.count &&
	       strcmp(snapshot->interfaces.items[i].name, name.s) != 0)
		i++;
	if (i == snapshot->interfaces.count)
		rscope_snapshot_name_interface(snapshot, i, name.s, hook);
	return i;
}

static uint32_t get_qpn(const json_t *object, const char *key)
{
	const json_t *qpn = json_object_get(object, key);

	return json_is_integer(qpn) ? json_integer_value(qpn) & RSCOPE_24_BITS : RSCOPE_NO_QPN;
}

/* A flow with only what a finding says of it. Returns NULL if there is no memory. */
static struct rscope_flow *new_flow(struct rscope_import *import, const json_t *object)
{
	struct rscope_flow **slot = rscope_list_add(&import->flows), *flow;
	struct rscope_owner owner = rscope_get_owner(object);

	if (!slot)
		return NULL;
	flow = *slot = calloc(1, sizeof(*flow));
	if (!flow)
		return NULL;
	rscope_get_named(flow->origin.protocol, object, "protocol", rscope_protocol_name,
			 RSCOPE_PROTOCOLS);
	flow->src = rscope_to_address(json_object_get(object, "src"));
	flow->dst = rscope_to_address(json_object_get(object, "dst"));
	flow->src_qpn = get_qpn(object, "src_qpn");
	flow->dst_qpn = get_qpn(object, "dst_qpn");
	flow->origin.src_port = rscope_get_number(object, "src_port");
	if (rscope_flow_set_owner(flow, &owner))
		return NULL;
	if (rscope_flow_has_ports(flow))
		flow->dst_port = rscope_get_number(object, "dst_port");
	if (flow->origin.protocol != RSCOPE_IWARP)
		return flow;
	flow->iwarp = calloc(1, sizeof(*flow->iwarp));
	return flow->iwarp ? flow : NULL;
}

static int get_iwarp(struct rscope_iwarp *iwarp, const json_t *object)
{
	iwarp->mpa_revision = rscope_get_number(object, "mpa_revision");
	iwarp->crc = rscope_get_flag(object, "crc");
	iwarp->markers = rscope_get_flag(object, "markers");
	iwarp->framed = rscope_get_flag(object, "framed");
	iwarp->terminate_cause = rscope_get_number(json_object_get(object, "terminate"), "cause");
	return get_rtt(&iwarp->read_rtt, json_object_get(object, "read_rtt_ns"),
		       json_object_get(object, "read_rtt_histogram"));
}

static int import_flow(struct rscope_import *import, struct rscope_snapshot *snapshot,
		       const json_t *object)
{
	const json_t *recent = json_object_get(object, "recent");
	struct rscope_flow *flow = new_flow(import, object);
	const struct rscope_flow **shown = flow ? rscope_list_add(&snapshot->flows) : NULL;

	if (!shown)
		return -ENOMEM;
	*shown = flow;
	rscope_get_named(flow->origin.transport, object, "transport", rscope_transport_name,
			 RSCOPE_TRANSPORTS);
	rscope_get_named(flow->pairing, object, "paired_by", rscope_pairing_name, RSCOPE_PAIRINGS);
	rscope_get_named(flow->vantage, object, "rtt_vantage", rscope_vantage_name,
			 RSCOPE_AT_RESPONDER + 1);
	flow->serial = rscope_get_number(object, "id");
	flow->responses_only = rscope_get_flag(object, "responses_only");
	flow->retired = rscope_get_flag(object, "retired");
	flow->mtu = rscope_get_number(object, "mtu");
	flow->origin.vlan = rscope_get_number(object, "vlan");
	flow->origin.interface = get_interface(snapshot, object, "interface", NULL);
	flow->recent =
		(struct rscope_recent){ fmax(rscope_get_real(recent, "packets_per_second"), 0),
					fmax(rscope_get_real(recent, "bytes_per_second"), 0),
					rscope_get_number(recent, "rtt_p50_ns"),
					rscope_get_number(recent, "rtt_p99_ns") };
	flow->tally.first_ns = rscope_get_time(object, "first_seen");
	flow->tally.last_ns = rscope_get_time(object, "last_seen");
	flow->tally.dscps[RSCOPE_REQUEST_SIDE] = get_dscps(object, "dscp");
	flow->tally.dscps[RSCOPE_RESPONSE_SIDE] = get_dscps(object, "response_dscp");
	get_counts(&flow->tally, object);
	if (flow->iwarp && get_iwarp(flow->iwarp, json_object_get(object, "iwarp")))
		return -ENOMEM;
	return get_rtt(&flow->rtt, json_object_get(object, "rtt_ns"),
		       json_object_get(object, "rtt_histogram"));
}

static void get_figures(struct rscope_finding *finding, json_t *figures)
{
	const char *name;
	json_t *value;
	int count = 0;

	json_object_foreach(figures, name, value)
		if (count < RSCOPE_FINDING_FIGURES)
			finding->figures[count++] =
				(struct rscope_figure){ rscope_lasting_text(name),
							rscope_get_number(figures, name) };
}

static void get_qps(struct rscope_named_qps *qps, const json_t *object, const char *count_key,
		    const char *list_key)
{
	qps->count = rscope_get_number(object, count_key);
	for (size_t i = 0; i < RSCOPE_FINDING_QPS; i++)
		rscope_import_local_qp(&qps->first[i],
				       json_array_get(json_object_get(object, list_key), i));
}

static int import_finding(struct rscope_import *import, struct rscope_snapshot *snapshot,
			  const json_t *object)
{
	const json_t *flows = json_object_get(object, "flows");
	size_t named = rscope_min(json_array_size(flows), RSCOPE_FINDING_FLOWS);
	struct rscope_finding *finding = rscope_list_add(&snapshot->findings);

	if (!finding)
		return -ENOMEM;
	finding->id = rscope_lasting_text(json_string_value(json_object_get(object, "id")));
	finding->advice = rscope_lasting_text(json_string_value(json_object_get(object, "advice")));
	rscope_get_named(finding->severity, object, "severity", rscope_severity_name,
			 RSCOPE_ERROR + 1);
	rscope_get_named(finding->place, object, "side", rscope_place_name, RSCOPE_BOTH_SIDES + 1);
	rscope_get_named(finding->lost, object, "lost", rscope_lost_name, RSCOPE_LOST_WAYS);
	rscope_get_text(finding->src.s, object, "src");
	rscope_get_text(finding->dst.s, object, "dst");
	rscope_get_text(finding->port.s, object, "port");
	rscope_get_text(finding->evidence, object, "evidence");
	finding->began_ns = rscope_get_time(object, "began");
	finding->ended_ns = rscope_get_time(object, "ended");
	get_figures(finding, json_object_get(object, "figures"));
	/* Readers take a count to mean that the first few are there. */
	finding->flow_count = named < RSCOPE_FINDING_FLOWS
				      ? named
				      : rscope_max(named, rscope_get_number(object, "flow_count"));
	get_qps(&finding->qps, object, "qp_count", "qps");
	get_qps(&finding->suspects, object, "suspect_count", "suspects");
	for (size_t i = 0; i < named; i++) {
		finding->flows[i] = new_flow(import, json_array_get(flows, i));
		if (!finding->flows[i])
			return -ENOMEM;
	}
	return 0;
}

static int import_members(struct rscope_snapshot *snapshot, struct rscope_group *group,
			  const json_t *members)
{
	const json_t *item;
	size_t i;

	json_array_foreach(members, i, item) {
		struct rscope_member *member = rscope_list_add(&group->members);
		const json_t *copies = json_object_get(item, "copies");

		if (!member)
			return -ENOMEM;
		member->host = rscope_to_address(json_object_get(item, "address"));
		member->interface = get_interface(snapshot, item, "interface", NULL);
		member->joined = rscope_get_flag(item, "joined");
		member->stalled = rscope_get_flag(item, "stalled");
		member->copies_known = json_is_integer(copies);
		member->copies = rscope_get_number(item, "copies");
		member->missed = rscope_get_number(item, "missed");
		member->since_ns = rscope_get_time(item, "since");
	}
	return 0;
}

static int import_group(struct rscope_import *import, struct rscope_snapshot *snapshot,
			const json_t *object)
{
	const json_t *copies = json_object_get(object, "copies_out"), *item;
	struct rscope_group *group = rscope_list_add(&snapshot->groups);
	size_t i;

	if (!group)
		return -ENOMEM;
	group->address = rscope_to_address(json_object_get(object, "group"));
	group->packets_in = rscope_get_number(object, "packets_in");
	group->copies_out = rscope_get_number(object, "copies_out");
	group->copies_known = json_is_integer(copies);
	group->last_ns = rscope_get_time(object, "last_seen");
	json_array_foreach(json_object_get(object, "senders"), i, item) {
		struct rscope_addr *sender = rscope_list_add(&group->senders);

		if (!sender)
			return -ENOMEM;
		*sender = rscope_to_address(item);
	}
	json_array_foreach(json_object_get(object, "interfaces"), i, item) {
		struct rscope_group_port *port = rscope_list_add(&group->ports);

		if (!port)
			return -ENOMEM;
		*port = (struct rscope_group_port){
			get_interface(snapshot, item, "interface", NULL),
			rscope_get_number(item, "packets_in"), rscope_get_number(item, "copies_out")
		};
	}
	return import_members(snapshot, group, json_object_get(object, "members"));
}

static int import_pause(struct rscope_import *import, struct rscope_snapshot *snapshot,
			const json_t *object)
{
	struct rscope_pause *pause = rscope_list_add(&snapshot->pauses);
	const json_t *storm = json_object_get(object, "storm");
	struct ether_addr sender = { 0 };

	if (!pause)
		return -ENOMEM;
	ether_aton_r(json_string_value(json_object_get(object, "sender")) ?: "", &sender);
	memcpy(pause->sender, &sender, sizeof(pause->sender));
	pause->priority = rscope_get_priority(object);
	pause->counts = (struct rscope_pause_class){
		.frames = rscope_get_number(object, "frames"),
		.stops = rscope_get_number(object, "stops"),
		.quanta = rscope_get_number(object, "quanta"),
		.stop_ns = rscope_get_time(object, "last_stop"),
		.storm_ns = rscope_get_time(storm, "began"),
		.storm_end_ns = rscope_get_time(storm, "ended"),
		.storm_stops = rscope_get_number(storm, "stops"),
	};
	return 0;
}

static void import_heading(struct rscope_snapshot *snapshot, const json_t *report)
{
	const json_t *source = json_object_get(report, "source"), *item;
	const json_t *totals = json_object_get(report, "totals");
	const json_t *table = json_object_get(report, "table");
	size_t i;

	snapshot->run = rscope_get_number(report, "run");
	snapshot->start_ns = rscope_get_time(report, "start");
	snapshot->now_ns = rscope_import_time(report);
	snapshot->live = rscope_get_flag(source, "live");
	snapshot->filtered = rscope_get_flag(source, "filtered");
	snapshot->frames_read = rscope_get_number(source, "frames");
	snapshot->counters_only = !json_is_object(totals);
	snapshot->max_flows = rscope_get_number(table, "max_flows");
	snapshot->live_flows = rscope_get_number(table, "live_flows");
	snapshot->retired_flows = rscope_get_number(table, "retired_flows");
	snapshot->omitted_flows = rscope_get_number(table, "omitted_flows");
	snapshot->totals = (struct rscope_tally){ .first_ns = snapshot->start_ns,
						  .last_ns = snapshot->now_ns };
	get_counts(&snapshot->totals, totals);
	json_array_foreach(json_object_get(source, "interfaces"), i, item) {
		const char *hook = json_string_value(json_object_get(item, "hook"));

		get_interface(snapshot, item, "name", hook ? rscope_lasting_text(hook) : NULL);
	}
}

static void free_flows(struct rscope_import *import)
{
	for (size_t i = 0; i < import->flows.count; i++)
		if (import->flows.items[i])
			rscope_flow_free(import->flows.items[i]);
	import->flows.count = 0;
}

int rscope_import(struct rscope_import *import, struct rscope_collector *collector,
		  const json_t *report)
{
	static const struct {
		const char *key;
		int (*import)(struct rscope_import *import, struct rscope_snapshot *snapshot,
			      const json_t *object);
	} lists[] = { { "flows", import_flow },
		      { "findings", import_finding },
		      { "groups", import_group },
		      { "pauses", import_pause } };
	struct rscope_snapshot *snapshot = collector->snapshot;
	const json_t *item;
	size_t i;

	snapshot->flows.count = snapshot->peers.count = 0;
	snapshot->findings.count = snapshot->pauses.count = 0;
	rscope_snapshot_clear_groups(snapshot);
	free_flows(import);
	import_heading(snapshot, report);
	for (size_t list = 0; list < RSCOPE_ARRAY_SIZE(lists); list++)
		json_array_foreach(json_object_get(report, lists[list].key), i, item)
			if (lists[list].import(import, snapshot, item))
				return -ENOMEM;
	return rscope_import_host(&snapshot->host, report)
		       ?: rscope_import_control(&snapshot->control, report);
}

/* A finding that names no flow is about the host, and no filter hides it. */
static bool finding_passes(const struct rscope_filter *filter, const struct rscope_finding *finding)
{
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (rscope_filter_passes(filter, finding->flows[i]))
			return true;
	return !finding->flows[0];
}

static void apply_filter(struct rscope_snapshot *snapshot, const struct rscope_filter *filter)
{
	size_t flows = 0, findings = 0;

	snapshot->filtered = true;
	snapshot->totals = (struct rscope_tally){ 0 };
	snapshot->live_flows = 0;
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (!rscope_filter_passes(filter, flow))
			continue;
		snapshot->flows.items[flows++] = flow;
		snapshot->live_flows += !flow->retired;
		rscope_tally_add(&snapshot->totals, &flow->tally);
	}
	for (size_t i = 0; i < snapshot->findings.count; i++)
		if (finding_passes(filter, &snapshot->findings.items[i]))
			snapshot->findings.items[findings++] = snapshot->findings.items[i];
	snapshot->flows.count = flows;
	snapshot->findings.count = findings;
}

int rscope_import_conclude(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	int err = 0;

	if (rscope_filter_is_set(&collector->options.filter))
		apply_filter(snapshot, &collector->options.filter);
	collector->options.idle_ns = 0;
	rscope_hash_clear(&collector->peers);
	for (size_t i = 0; i < snapshot->flows.count && !err; i++)
		if (snapshot->flows.items[i]->retired)
			err = rscope_peers_retire(collector, snapshot->flows.items[i]);
	return err ?: rscope_collect_peers(collector);
}

void rscope_import_free(struct rscope_import *import)
{
	free_flows(import);
	free(import->flows.items);
}
