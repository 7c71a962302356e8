// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prometheus's text format. Names and labels are a promise: add to them, and never change one. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "model/finding.h"
#include "format/prometheus/write.h"
#include "model/metrics.h"
#include "model/names.h"
#include "util/hash.h"

/* One bucket to each doubling, from 128 ns to 8.6 s. They are edges of the engine's buckets. */
#define FIRST_EDGE RSCOPE_RTT_STEPS
#define HISTOGRAM_SERIES (RSCOPE_RTT_BUCKETS / RSCOPE_RTT_STEPS + 2)

#define DETAILED_FINDINGS 100

/* A peer or a QP. Every label value here is an address, a number or a word of our own. */
struct subject {
	char labels[256];
	const struct rscope_tally *tally;
	struct rscope_slim_histogram rtt;
	uint8_t vantage;
};

typedef RSCOPE_LIST(struct subject) subject_list;

static struct rscope_text counter_name(const char *scope, enum rscope_counter counter)
{
	struct rscope_text name;

	snprintf(name.s, sizeof(name.s), "%s%s_total", scope, rscope_metrics[counter].name);
	return name;
}

static void write_totals(FILE *out, const struct rscope_snapshot *snapshot)
{
	const struct rscope_volume *operations = snapshot->totals.operations;

	for (int i = 0; i < RSCOPE_COUNTERS; i++)
		if (rscope_is_measured(&snapshot->totals, i))
			write_single(out, counter_name("", i).s, "counter", rscope_metrics[i].help,
				     snapshot->totals.counts[i]);
	declare(out, "operation_packets_total", "counter", "Packets, or FPDUs, by operation.");
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		fprintf(out, "rdmascope_operation_packets_total{operation=\"%s\"} %llu\n",
			rscope_operation_name(i), operations[i].packets);
	declare(out, "operation_bytes_total", "counter", "Payload bytes by operation.");
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		fprintf(out, "rdmascope_operation_bytes_total{operation=\"%s\"} %llu\n",
			rscope_operation_name(i), operations[i].bytes);
	write_single(out, "flows", "gauge", "Flows being tracked.", snapshot->live_flows);
	write_single(out, "max_flows", "gauge", "The size of the flow table.", snapshot->max_flows);
	write_single(out, "retired_flows_total", "counter", "Flows retired for being idle.",
		     snapshot->retired_flows);
}

static void write_histogram(FILE *out, const char *name, const struct subject *subject)
{
	const char *vantage = rscope_vantage_name(subject->vantage) ?: "unknown";
	char labels[sizeof(subject->labels) + sizeof(",vantage=\"responder\"")];
	const struct rscope_histogram whole = rscope_widen(&subject->rtt), *rtt = &whole;
	uint64_t below = 0;

	snprintf(labels, sizeof(labels), "%s,vantage=\"%s\"", subject->labels, vantage);
	for (int i = 0; i < RSCOPE_RTT_BUCKETS; below += rtt->buckets[i++])
		if (i >= FIRST_EDGE && i % RSCOPE_RTT_STEPS == 0)
			fprintf(out, "rdmascope_%s_bucket{%s,le=\"%.10g\"} %" PRIu64 "\n", name,
				labels, (double)rscope_bucket_start(i) / 1e9, below);
	fprintf(out, "rdmascope_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels,
		rtt->samples);
	fprintf(out, "rdmascope_%s_sum{%s} %.9f\n", name, labels, (double)rtt->sum_ns / 1e9);
	fprintf(out, "rdmascope_%s_count{%s} %" PRIu64 "\n", name, labels, rtt->samples);
}

static void write_subjects(FILE *out, const char *scope, const subject_list *subjects)
{
	struct rscope_text name;

	if (!subjects->count)
		return;
	for (int counter = 0; counter < RSCOPE_FLOW_COUNTERS; counter++) {
		if (!rscope_metrics[counter].headline)
			continue;
		name = counter_name(scope, counter);
		declare(out, name.s, "counter", rscope_metrics[counter].help);
		for (size_t i = 0; i < subjects->count; i++)
			if (rscope_is_measured(subjects->items[i].tally, counter))
				fprintf(out, "rdmascope_%s{%s} %llu\n", name.s,
					subjects->items[i].labels,
					subjects->items[i].tally->counts[counter]);
	}
	snprintf(name.s, sizeof(name.s), "%srtt_seconds", scope);
	declare(out, name.s, "histogram",
		"From a request passing the observation point to its response passing it.");
	for (size_t i = 0; i < subjects->count; i++)
		if (subjects->items[i].rtt.samples)
			write_histogram(out, name.s, &subjects->items[i]);
}

static size_t series_per_subject(void)
{
	size_t series = HISTOGRAM_SERIES;

	for (int counter = 0; counter < RSCOPE_FLOW_COUNTERS; counter++)
		series += rscope_metrics[counter].headline;
	return series;
}

static int add_peer(subject_list *subjects, const struct rscope_peer *peer)
{
	struct subject *subject = rscope_list_add(subjects);

	if (!subject)
		return -ENOMEM;
	*subject =
		(struct subject){ "", &peer->tally, rscope_slim_view(&peer->rtt), peer->vantage };
	snprintf(subject->labels, sizeof(subject->labels), "src=\"%s\",dst=\"%s\"",
		 rscope_addr_text(&peer->src).s, rscope_addr_text(&peer->dst).s);
	return 0;
}

/* For iWARP, the port stands in for the QP number. */
static struct rscope_text qp_label(const struct rscope_flow *flow, uint32_t qpn, uint16_t port)
{
	struct rscope_text label = { "" };

	if (rscope_flow_has_ports(flow) || qpn != RSCOPE_NO_QPN)
		snprintf(label.s, sizeof(label.s), "%u", rscope_flow_has_ports(flow) ? port : qpn);
	return label;
}

static int add_flow(subject_list *subjects, const struct rscope_flow *flow)
{
	struct subject *subject = rscope_list_add(subjects);

	if (!subject)
		return -ENOMEM;
	*subject = (struct subject){ "", &flow->tally, flow->rtt, flow->vantage };
	snprintf(subject->labels, sizeof(subject->labels),
		 "src=\"%s\",dst=\"%s\",src_qp=\"%.8s\",dst_qp=\"%.8s\",transport=\"%s\"",
		 rscope_addr_text(&flow->src).s, rscope_addr_text(&flow->dst).s,
		 qp_label(flow, flow->src_qpn, flow->origin.src_port).s,
		 qp_label(flow, flow->dst_qpn, flow->dst_port).s,
		 rscope_transport_name(flow->origin.transport));
	return 0;
}

static int write_peers_and_qps(FILE *out, const struct rscope_snapshot *snapshot,
			       const struct rscope_prometheus_options *options)
{
	size_t room = options->max_series / series_per_subject(), wanted = 0;
	subject_list peers = { 0 }, qps = { 0 };
	int err = 0;

	for (size_t i = 0; i < snapshot->peers.count && !err; i++)
		if (wanted++ < room)
			err = add_peer(&peers, snapshot->peers.items[i]);
	for (size_t i = 0; i < snapshot->flows.count && options->per_qp && !err; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (!flow->retired && !flow->responses_only && wanted++ < room)
			err = add_flow(&qps, flow);
	}
	write_subjects(out, "peer_", &peers);
	write_subjects(out, "qp_", &qps);
	write_single(out, "unexported", "gauge", "Peers and QPs left out by --max-series.",
		     wanted - peers.count - qps.count);
	free(peers.items);
	free(qps.items);
	return err;
}

static void write_groups(FILE *out, const struct rscope_snapshot *snapshot)
{
	static const struct {
		const char *name, *type, *help;
	} columns[] = {
		{ "group_packets_total", "counter", "A multicast group's packets, each once." },
		{ "group_copies_total", "counter", "Copies of them seen leaving." },
		{ "group_members", "gauge", "Hosts that have joined the group." },
		{ "group_stalled_members", "gauge", "Members that have stopped getting copies." },
	};

	for (size_t column = 0; column < RSCOPE_ARRAY_SIZE(columns) && snapshot->groups.count;
	     column++) {
		declare(out, columns[column].name, columns[column].type, columns[column].help);
		for (size_t i = 0; i < snapshot->groups.count; i++) {
			const struct rscope_group *group = &snapshot->groups.items[i];
			uint64_t values[] = { group->packets_in, group->copies_out, 0, 0 };
			bool known[] = { true, group->copies_known, true, true };

			for (size_t m = 0; m < group->members.count; m++) {
				values[2] += group->members.items[m].joined;
				values[3] += group->members.items[m].stalled;
			}
			if (known[column])
				fprintf(out, "rdmascope_%s{group=\"%s\"} %" PRIu64 "\n",
					columns[column].name, rscope_addr_text(&group->address).s,
					values[column]);
		}
	}
}

static void write_pauses(FILE *out, const struct rscope_snapshot *snapshot)
{
	if (snapshot->pauses.count)
		declare(out, "pause_frames_total", "counter", "Pause and PFC frames seen.");
	for (size_t i = 0; i < snapshot->pauses.count; i++) {
		const struct rscope_pause *pause = &snapshot->pauses.items[i];

		fprintf(out, "rdmascope_pause_frames_total{sender=\"%s\",priority=\"%s\"} %llu\n",
			rscope_mac_text(pause->sender).s, rscope_priority_name(pause->priority),
			pause->counts.frames);
	}
}

struct id_count {
	const struct rscope_finding *first;
	size_t count;
};

static int write_finding_counts(FILE *out, const struct rscope_snapshot *snapshot)
{
	struct rscope_hash ids;
	struct id_count *id;
	int err = 0;

	rscope_hash_init(&ids, sizeof(*id));
	for (size_t i = 0; i < snapshot->findings.count && !err; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];
		struct rscope_key key = rscope_text_key("%s %d", finding->id, finding->severity);

		if (finding->ended_ns)
			continue;
		id = rscope_hash_find_or_add(&ids, &key);
		if (id)
			*id = (struct id_count){ finding, id->count + 1 };
		else
			err = -ENOMEM;
	}
	declare(out, "findings", "gauge", "Findings that have begun and not ended.");
	rscope_hash_for_each(id, &ids)
		fprintf(out, "rdmascope_findings{id=\"%s\",severity=\"%s\"} %zu\n", id->first->id,
			rscope_severity_name(id->first->severity), id->count);
	rscope_hash_clear(&ids);
	return err;
}

static int write_finding_details(FILE *out, const struct rscope_snapshot *snapshot)
{
	static const struct rscope_owner nobody;
	struct rscope_hash written;
	int err = 0;

	rscope_hash_init(&written, 0);
	declare(out, "finding_info", "gauge",
		"The worst of those, with their subjects and owners.");
	for (size_t i = 0; i < snapshot->findings.count && written.count < DETAILED_FINDINGS; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];
		struct rscope_key key = rscope_finding_key(finding);

		/* A series must not come twice. */
		if (finding->ended_ns || rscope_hash_find(&written, &key))
			continue;
		if (!rscope_hash_find_or_add(&written, &key))
			err = -ENOMEM;
		fputs("rdmascope_finding_info{", out);
		rscope_write_label(out, "id", finding->id, false);
		rscope_write_label(out, "severity", rscope_severity_name(finding->severity), false);
		rscope_write_label(out, "src", finding->src.s, false);
		rscope_write_label(out, "dst", finding->dst.s, false);
		rscope_write_label(out, "port", finding->port.s, false);
		rscope_write_owner_labels(out, rscope_finding_owner(finding) ?: &nobody);
		fputs("} 1\n", out);
	}
	rscope_hash_clear(&written);
	return err;
}

int rscope_write_prometheus(FILE *out, const struct rscope_snapshot *snapshot,
			    const struct rscope_prometheus_options *options)
{
	int err = write_finding_counts(out, snapshot) ?: write_finding_details(out, snapshot);
	struct rscope_prometheus_options left = *options;

	write_single(out, "last_update_timestamp_seconds", "gauge", "When this file was written.",
		     time(NULL));
	if (snapshot->host.present)
		rscope_write_host_metrics(out, &snapshot->host);
	if (snapshot->control.present && !err)
		err = rscope_write_control_metrics(out, &snapshot->control, &left);
	if (err || snapshot->counters_only)
		return err;
	write_totals(out, snapshot);
	write_groups(out, snapshot);
	write_pauses(out, snapshot);
	return write_peers_and_qps(out, snapshot, &left);
}

void rscope_write_metric_reference(FILE *out)
{
	for (int i = 0; i < RSCOPE_COUNTERS; i++) {
		const char *scope = i < RSCOPE_FLOW_COUNTERS ? "flow" : "total";

		fprintf(out, "| `%s` | %s | %s |\n", rscope_metrics[i].name,
			rscope_metrics[i].headline ? "peer" : scope, rscope_metrics[i].help);
	}
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		fprintf(out, "| `%s` | control | %s |\n", rscope_control_metrics[i].name,
			rscope_control_metrics[i].help);
}
