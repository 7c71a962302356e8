// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prometheus's text format. Names and labels are a promise: add to them, and never change one. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "format/prometheus/ledger.h"
#include "format/prometheus/roster.h"
#include "format/prometheus/write.h"
#include "model/finding.h"
#include "model/metrics.h"
#include "model/names.h"
#include "util/hash.h"

/* One bucket to each doubling, from 128 ns to 8.6 s. They are edges of the engine's buckets. */
#define FIRST_EDGE RSCOPE_RTT_STEPS
#define HISTOGRAM_SERIES (RSCOPE_EXPORTED_BUCKETS + 2)

#define DETAILED_FINDINGS 100

static void write_operations(FILE *out, const struct rscope_snapshot *snapshot)
{
	const struct rscope_volume *operations = snapshot->totals.operations;

	declare(out, "operation_packets_total", "counter", "Packets, or FPDUs, by operation.");
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		fprintf(out, "rdmascope_operation_packets_total{operation=\"%s\"} %llu\n",
			rscope_operation_name(i), operations[i].packets);
	declare(out, "operation_bytes_total", "counter", "Payload bytes by operation.");
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		fprintf(out, "rdmascope_operation_bytes_total{operation=\"%s\"} %llu\n",
			rscope_operation_name(i), operations[i].bytes);
}

/* Every label value of a peer or a QP is an address, a number or a word of our own. */
static void write_peer_labels(FILE *out, const void *item)
{
	const struct rscope_peer *peer = item;

	if (peer->live_flows == RSCOPE_THE_REST)
		fputs("src=\"other\",dst=\"other\"", out);
	else
		fprintf(out, "src=\"%s\",dst=\"%s\"", rscope_addr_text(&peer->src).s,
			rscope_addr_text(&peer->dst).s);
}

/* For iWARP, the port stands in for the QP number. */
static struct rscope_text qp_label(const struct rscope_flow *flow, uint32_t qpn, uint16_t port)
{
	struct rscope_text label = { "" };

	if (rscope_flow_has_ports(flow) || qpn != RSCOPE_NO_QPN)
		snprintf(label.s, sizeof(label.s), "%u", rscope_flow_has_ports(flow) ? port : qpn);
	return label;
}

static void write_flow_labels(FILE *out, const void *item)
{
	const struct rscope_flow *flow = item;

	fprintf(out, "src=\"%s\",dst=\"%s\",src_qp=\"%s\",dst_qp=\"%s\",transport=\"%s\"",
		rscope_addr_text(&flow->src).s, rscope_addr_text(&flow->dst).s,
		qp_label(flow, flow->src_qpn, flow->origin.src_port).s,
		qp_label(flow, flow->dst_qpn, flow->dst_port).s,
		rscope_transport_name(flow->origin.transport));
}

/* Leaves the braces open. */
static void start_rtt_sample(FILE *out, const struct rscope_subjects *subjects, const void *item,
			     const char *suffix, uint8_t vantage)
{
	fprintf(out, "rdmascope_%srtt_seconds_%s{", subjects->prefix, suffix);
	subjects->write_labels(out, item);
	fprintf(out, ",vantage=\"%s\"", rscope_vantage_name(vantage) ?: "unknown");
}

static void write_histogram(FILE *out, const struct rscope_subjects *subjects, const void *item,
			    struct rscope_histogram rtt, uint8_t vantage)
{
	uint64_t below = 0;

	if (!rtt.samples)
		return;
	for (int i = 0; i < RSCOPE_RTT_BUCKETS; below += rtt.buckets[i++]) {
		if (i < FIRST_EDGE || i % RSCOPE_RTT_STEPS)
			continue;
		start_rtt_sample(out, subjects, item, "bucket", vantage);
		fprintf(out, ",le=\"%.10g\"} %" PRIu64 "\n", (double)rscope_bucket_start(i) / 1e9,
			below);
	}
	start_rtt_sample(out, subjects, item, "bucket", vantage);
	fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", rtt.samples);
	start_rtt_sample(out, subjects, item, "sum", vantage);
	fputc('}', out);
	write_seconds(out, rtt.sum_ns);
	start_rtt_sample(out, subjects, item, "count", vantage);
	fprintf(out, "} %" PRIu64 "\n", rtt.samples);
}

static void start_subjects(FILE *out, const struct rscope_subjects *subjects, const char *rtt_name)
{
	rscope_write_families(out, subjects);
	if (subjects->count)
		declare(out, rtt_name, "histogram",
			"From a request passing the observation point to its response passing it.");
}

static size_t series_per_subject(void)
{
	size_t series = HISTOGRAM_SERIES;

	for (int counter = 0; counter < RSCOPE_FLOW_COUNTERS; counter++)
		series += rscope_metrics[counter].headline;
	return series;
}

/* Beside a responder an RTT means something else, so the rest have a histogram for each vantage. */
static size_t series_of_the_rest(const struct rscope_roster *roster,
				 const struct rscope_snapshot *snapshot)
{
	unsigned int vantages = 0;

	for (int vantage = 0; vantage < RSCOPE_VANTAGES; vantage++)
		vantages |= (roster->rest_rtts[vantage].samples != 0) << vantage;
	rscope_list_for_each(peer, &snapshot->peers)
		vantages |= 1U << (*peer)->vantage % RSCOPE_VANTAGES;
	return series_per_subject() - HISTOGRAM_SERIES +
	       (size_t)__builtin_popcount(vantages) * HISTOGRAM_SERIES;
}

/* Takes the series that it writes off *@series. */
static int write_peers(FILE *out, const struct rscope_snapshot *snapshot,
		       struct rscope_roster *roster, size_t *series)
{
	struct rscope_subjects peers = { "peer_", &rscope_peer_schema, .are_pointers = true,
					 .headlines_only = true,
					 .write_labels = write_peer_labels };
	size_t rest_series = series_of_the_rest(roster, snapshot), each = series_per_subject();
	bool with_rest = (roster->has_rest || snapshot->peers.count > *series / each) &&
			 rest_series <= *series;
	const struct rscope_peer **last;

	*series -= with_rest ? rest_series : 0;
	if (rscope_roster_update(roster, snapshot, *series / each))
		return -ENOMEM;
	*series -= roster->listed.count * each;
	/* It is there only while the families are written. */
	last = rscope_list_add(&roster->listed);
	if (!last)
		return -ENOMEM;
	*last = &roster->rest;
	peers.items = roster->listed.items;
	peers.count = --roster->listed.count + with_rest;
	start_subjects(out, &peers, "peer_rtt_seconds");
	rscope_list_for_each(peer, &roster->listed)
		write_histogram(out, &peers, *peer, rscope_widen(&(*peer)->rtt), (*peer)->vantage);
	for (int vantage = 0; vantage < RSCOPE_VANTAGES && with_rest; vantage++)
		write_histogram(out, &peers, &roster->rest, roster->rest_rtts[vantage], vantage);
	return 0;
}

/* Those that have had faults come first. Adds those that it has no @room for to *@left_out. */
static int write_qps(FILE *out, const struct rscope_snapshot *snapshot, size_t room,
		     size_t *left_out)
{
	const struct rscope_flow **flows = calloc(snapshot->flows.count + 1, sizeof(void *));
	struct rscope_subjects qps = { "qp_", &rscope_flow_schema, flows, 0, true,
				       true,  write_flow_labels };

	if (!flows)
		return -ENOMEM;
	for (int healthy = 0; healthy <= 1; healthy++) {
		rscope_list_for_each(flow, &snapshot->flows) {
			if ((*flow)->retired || (*flow)->responses_only ||
			    healthy != !rscope_faults(&(*flow)->tally))
				continue;
			if (qps.count < room)
				flows[qps.count++] = *flow;
			else
				++*left_out;
		}
	}
	start_subjects(out, &qps, "qp_rtt_seconds");
	for (size_t i = 0; i < qps.count; i++)
		write_histogram(out, &qps, flows[i], rscope_widen(&flows[i]->rtt),
				flows[i]->vantage);
	free(flows);
	return 0;
}

static int write_peers_and_qps(FILE *out, const struct rscope_snapshot *snapshot,
			       const struct rscope_prometheus_options *options)
{
	struct rscope_roster fresh, *roster = options->ledger ? options->ledger->roster : &fresh;
	size_t series = options->max_series, left_out;
	int err;

	rscope_roster_init(&fresh);
	err = write_peers(out, snapshot, roster, &series);
	left_out = snapshot->peers.count - roster->listed.count;
	if (!err && options->per_qp)
		err = write_qps(out, snapshot, series / series_per_subject(), &left_out);
	write_single(out, "unexported", "gauge", "Peers and QPs left out by --max-series.",
		     left_out);
	rscope_roster_free(&fresh);
	return err;
}

static void write_group_labels(FILE *out, const void *item)
{
	fprintf(out, "group=\"%s\"",
		rscope_addr_text(&((const struct rscope_group *)item)->address).s);
}

static void write_pause_labels(FILE *out, const void *item)
{
	const struct rscope_pause *pause = item;

	fprintf(out, "sender=\"%s\",priority=\"%s\"", rscope_mac_text(pause->sender).s,
		rscope_priority_name(pause->priority));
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
	write_fields(out, "", &rscope_snapshot_schema, snapshot);
	if (snapshot->host.present)
		rscope_write_host_metrics(out, &snapshot->host);
	if (snapshot->control.present && !err)
		err = rscope_write_control_metrics(out, &snapshot->control, &left);
	if (left.ledger && !err)
		err = rscope_write_verbs_metrics(out, &left, !snapshot->counters_only);
	if (err || snapshot->counters_only)
		return err;
	write_operations(out, snapshot);
	rscope_write_families(out, &(struct rscope_subjects){ "group_", &rscope_group_schema,
							      snapshot->groups.items,
							      snapshot->groups.count,
							      .write_labels = write_group_labels });
	rscope_write_families(out, &(struct rscope_subjects){ "pause_", &rscope_pause_schema,
							      snapshot->pauses.items,
							      snapshot->pauses.count,
							      .write_labels = write_pause_labels });
	return write_peers_and_qps(out, snapshot, &left);
}
