// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/history/history.h"

#include <stdio.h>
#include <string.h>

#include "model/history/listing.h"
#include "model/verbs/shown.h"

/* What a key's scope is for. A capture's flows have the engine's own keys. */
enum {
	OF_FLOW = 1,
	OF_TOTALS,
	OF_PORT,
	OF_PAUSE,
	OF_QP,
};

struct baseline {
	uint64_t counts[RSCOPE_FLOW_MEASURES];
	struct rscope_slim_histogram rtt;
	uint64_t seen_in; /* the latest take that had it */
	bool is_ending;	  /* so once it is missing, it will not be back */
};

/* One snapshot on its way in. */
struct take {
	struct rscope_history *history;
	struct rscope_host_history *host;
	struct rscope_gain gain;
};

struct rscope_host_history *rscope_history_host(struct rscope_history *history, const char *name)
{
	struct rscope_key key = rscope_text_key("%s", name);
	struct rscope_host_history *host;

	if (!history->hosts.value_size)
		rscope_hash_init(&history->hosts, sizeof(*host));
	host = rscope_hash_find_or_add(&history->hosts, &key);
	history->is_incomplete |= !host;
	if (host && !host->baselines.value_size) {
		snprintf(host->name, sizeof(host->name), "%s", name);
		rscope_hash_init(&host->baselines, sizeof(struct baseline));
	}
	return host;
}

static struct baseline *baseline_of(struct rscope_history *history,
				    struct rscope_host_history *host, const struct rscope_key *key)
{
	struct baseline *baseline = rscope_hash_find_or_add(&host->baselines, key);

	if (baseline)
		baseline->seen_in = host->takes;
	history->is_incomplete |= !baseline;
	return baseline;
}

static void forget(struct rscope_host_history *host, bool everything)
{
	struct baseline *baseline;

	rscope_hash_for_each(baseline, &host->baselines) {
		if (!everything && (!baseline->is_ending || baseline->seen_in == host->takes))
			continue;
		free(baseline->rtt.buckets);
		rscope_hash_remove(&host->baselines, baseline);
	}
}

/* A count that has gone back has started again. */
static void follow(struct rscope_gain *gain, enum rscope_measure measure, uint64_t *before,
		   uint64_t now)
{
	gain->amounts[measure] += now >= *before ? now - *before : now;
	gain->measured[measure] = true;
	*before = now;
}

static void follow_tally(struct rscope_gain *gain, struct baseline *baseline,
			 const struct rscope_tally *tally)
{
	const uint64_t counts[RSCOPE_FLOW_MEASURES] = {
		[RSCOPE_SEEN_FRAMES] = tally->counts[RSCOPE_FRAMES],
		[RSCOPE_SEEN_BYTES] = tally->counts[RSCOPE_PAYLOAD_BYTES],
		[RSCOPE_SEEN_RESENDS] = tally->counts[RSCOPE_RETRANSMITTED],
		[RSCOPE_SEEN_GAPS] = rscope_all_gaps(tally),
		[RSCOPE_SEEN_SEQUENCE_NAKS] = tally->counts[RSCOPE_NAKS_SEQUENCE],
		[RSCOPE_SEEN_RNR_NAKS] = tally->counts[RSCOPE_NAKS_RNR],
		[RSCOPE_SEEN_CE_MARKS] = tally->counts[RSCOPE_ECN_MARKED],
		[RSCOPE_SEEN_CNPS] = tally->counts[RSCOPE_CNPS],
	};

	for (int i = 0; i < RSCOPE_FLOW_MEASURES; i++)
		follow(gain, i, &baseline->counts[i], rscope_max(counts[i], baseline->counts[i]));
}

/* Returns false if there is no memory. */
static bool follow_rtts(struct rscope_gain *gain, struct baseline *baseline,
			const struct rscope_slim_histogram *rtt)
{
	struct rscope_histogram before, now;

	if (rtt->samples <= baseline->rtt.samples)
		return true;
	before = rscope_widen(&baseline->rtt);
	now = rscope_widen(rtt);
	for (int i = rtt->first; i < rtt->first + rtt->count; i++)
		gain->rtt.buckets[i] += rscope_elapsed(before.buckets[i], now.buckets[i]);
	gain->rtt.samples += now.samples - before.samples;
	free(baseline->rtt.buckets);
	baseline->rtt = (struct rscope_slim_histogram){ 0 };
	return !rscope_slim_copy(&baseline->rtt, &now);
}

void rscope_history_take_flow(struct rscope_history *history, struct rscope_host_history *host,
			      const struct rscope_key *key, const struct rscope_flow *flow,
			      struct rscope_gain *gain)
{
	struct baseline *baseline;

	if (!rscope_filter_passes(&history->filter, flow))
		return;
	baseline = baseline_of(history, host, key);
	if (!baseline)
		return;
	baseline->is_ending = flow->retired || flow->responses_only;
	follow_tally(gain, baseline, &flow->tally);
	history->is_incomplete |= !follow_rtts(gain, baseline, &flow->rtt);
}

static void take_count(struct take *take, struct rscope_key key, enum rscope_measure measure,
		       uint64_t count)
{
	struct baseline *baseline = baseline_of(take->history, take->host, &key);

	if (baseline)
		follow(&take->gain, measure, baseline->counts, count);
}

/* What a flow gained while it was summed is of no one moment. */
static void catch_up(struct take *take, const struct rscope_key *key,
		     const struct rscope_flow *flow, const struct rscope_tally *before)
{
	struct rscope_gain unplaced = { 0 };
	struct rscope_flow earlier = *flow;

	earlier.tally = *before;
	rscope_history_take_flow(take->history, take->host, key, &earlier, &unplaced);
}

static void take_packets(struct take *take, const struct rscope_snapshot *snapshot)
{
	struct rscope_key key = { .scope = OF_TOTALS };
	struct baseline *totals = baseline_of(take->history, take->host, &key);
	size_t joined = 0;

	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		const struct rscope_tally *before =
			rscope_counts_on_joining(snapshot, flow, &joined);

		key = (struct rscope_key){ flow->src, flow->dst, flow->serial, OF_FLOW };
		if (before)
			catch_up(take, &key, flow, before);
		rscope_history_take_flow(take->history, take->host, &key, flow, &take->gain);
	}
	/* The totals have the flows that are not listed too, but may not be filtered. */
	if (totals && !rscope_filter_is_set(&take->history->filter)) {
		memset(take->gain.amounts, 0, RSCOPE_FLOW_MEASURES * sizeof(*take->gain.amounts));
		follow_tally(&take->gain, totals, &snapshot->totals);
	}
	for (int i = 0; i <= RSCOPE_SEEN_PAUSES; i++)
		take->gain.measured[i] = true;
	rscope_list_for_each(pause, &snapshot->pauses) {
		key = (struct rscope_key){ .id = pause->priority, .scope = OF_PAUSE };
		memcpy(&key.src, pause->sender, sizeof(pause->sender));
		take_count(take, key, RSCOPE_SEEN_PAUSES, pause->counts.stops);
	}
}

static void take_reading(struct take *take, struct rscope_key *key, enum rscope_measure measure,
			 const struct rscope_reading *reading)
{
	key->id++;
	if (reading->state == RSCOPE_COUNTING)
		take_count(take, *key, measure, reading->gained);
}

static void take_port(struct take *take, const struct rscope_port *port)
{
	static const struct {
		enum rscope_measure measure;
		enum rscope_port_counter counter;
	} counters[] = {
		{ RSCOPE_COUNTED_TX_BYTES, RSCOPE_PORT_TX_BYTES },
		{ RSCOPE_COUNTED_RX_BYTES, RSCOPE_PORT_RX_BYTES },
		{ RSCOPE_COUNTED_RESENDS, RSCOPE_PORT_RESENDS },
		{ RSCOPE_COUNTED_GAPS, RSCOPE_PORT_OUT_OF_SEQUENCE },
		{ RSCOPE_COUNTED_SEQUENCE_NAKS, RSCOPE_PORT_SEQUENCE_NAKS },
		{ RSCOPE_COUNTED_RNR_NAKS, RSCOPE_PORT_RNR_NAKS },
		{ RSCOPE_COUNTED_CE_MARKS, RSCOPE_PORT_ECN_MARKED },
		{ RSCOPE_COUNTED_CNPS, RSCOPE_PORT_CNPS_HANDLED },
	};
	struct rscope_key key = rscope_text_key("%s/%u", port->device, port->number);

	key.scope = OF_PORT;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(counters); i++)
		take_reading(take, &key, counters[i].measure, &port->counters[counters[i].counter]);
	for (int i = 0; i < RSCOPE_PAUSE_CLASSES; i++) {
		take_reading(take, &key, RSCOPE_COUNTED_PAUSES_RECEIVED,
			     &port->pause[i][RSCOPE_PAUSE_RECEIVED].frames);
		take_reading(take, &key, RSCOPE_COUNTED_PAUSES_SENT,
			     &port->pause[i][RSCOPE_PAUSE_SENT].frames);
	}
}

static void take_work(struct take *take, const struct rscope_local_qp *qp)
{
	const struct rscope_work_counts *counts = &qp->work.counts;
	struct rscope_key key = rscope_text_key("%s %u %u %llu", qp->device, qp->qpn, qp->owner.pid,
						(unsigned long long)qp->times.created_ns);
	struct baseline *baseline;

	key.scope = OF_QP;
	baseline = baseline_of(take->history, take->host, &key);
	if (!baseline)
		return;
	baseline->is_ending = qp->gone_ns;
	follow(&take->gain, RSCOPE_TRACED_BYTES, &baseline->counts[0], rscope_work_bytes(counts));
	follow(&take->gain, RSCOPE_TRACED_LATENCY_NS, &baseline->counts[1], counts->latency_sum_ns);
	follow(&take->gain, RSCOPE_TRACED_LATENCY_SAMPLES, &baseline->counts[2],
	       counts->latency_samples);
}

static void take_qps(struct take *take, const struct rscope_host *host)
{
	rscope_list_for_each(qp, &host->qps)
		if (qp->work.known && rscope_filter_passes_qp(&take->history->filter, host, qp))
			take_work(take, qp);
}

void rscope_history_take(struct rscope_history *history, const char *name,
			 const struct rscope_snapshot *snapshot, bool inside)
{
	struct take take = { .history = history, .host = rscope_history_host(history, name) };
	struct rscope_host_history *host = take.host;
	uint64_t from_ns;

	if (!host)
		return;
	/* Each run of an agent counts from nothing. */
	if (!host->takes++ || host->run != snapshot->run) {
		forget(host, true);
		host->run = snapshot->run;
		host->previous_ns = 0;
	}
	from_ns = host->previous_ns ?: snapshot->start_ns;
	host->previous_ns = snapshot->now_ns;
	if (!snapshot->counters_only)
		take_packets(&take, snapshot);
	rscope_list_for_each(port, &snapshot->host.ports)
		take_port(&take, port);
	take_qps(&take, &snapshot->host);
	forget(host, false);
	if (inside && from_ns &&
	    rscope_series_add(&host->series, rscope_wall_time(snapshot, from_ns),
			      rscope_wall_time(snapshot, snapshot->now_ns), &take.gain))
		history->is_incomplete = true;
}

void rscope_history_free(struct rscope_history *history)
{
	struct rscope_host_history *host;

	rscope_hash_for_each(host, &history->hosts) {
		forget(host, true);
		rscope_hash_clear(&host->baselines);
		rscope_series_free(&host->series);
	}
	rscope_hash_clear(&history->hosts);
}
