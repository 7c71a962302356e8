// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/recording/window.h"

#include <errno.h>
#include <string.h>

#include "findings/diagnosis.h"
#include "model/history/listing.h"

struct rtt_sum {
	struct rscope_histogram previous;
	struct rscope_histogram sum;
};

struct flow_sum {
	struct rscope_flow flow; /* as it last was, but with the window's counts */
	struct rscope_iwarp iwarp;
	struct rscope_flow previous; /* good for its counts only */
	struct rscope_owner owner;
	struct rtt_sum rtts;
	struct rtt_sum read_rtts;
	uint64_t seen_in; /* the latest snapshot that had it */
	bool began_late;  /* it was summed as the window began */
	bool is_summed;	  /* by the latest line of its run */
};

void rscope_window_init(struct rscope_window *window)
{
	*window = (struct rscope_window){ 0 };
	rscope_hash_init(&window->flows, sizeof(struct flow_sum));
	rscope_hash_init(&window->findings, sizeof(struct rscope_kept_finding));
	rscope_hash_init(&window->events, sizeof(struct rscope_event));
	rscope_qp_window_init(&window->qps);
	rscope_count_window_init(&window->counts);
}

void rscope_window_free(struct rscope_window *window)
{
	struct rscope_kept_finding *kept;

	rscope_hash_for_each(kept, &window->findings)
		free(kept->flows);
	rscope_hash_clear(&window->flows);
	rscope_hash_clear(&window->findings);
	rscope_hash_clear(&window->events);
	rscope_qp_window_free(&window->qps);
	rscope_count_window_free(&window->counts);
}

/* For a tally that has the window's counts, and all else from the latest snapshot. */
static void date_tally(struct rscope_tally *tally, const struct rscope_tally *was,
		       uint64_t before_ns)
{
	bool gained = tally->counts[RSCOPE_FRAMES] > was->counts[RSCOPE_FRAMES];
	uint64_t first_ns = rscope_min(rscope_max(tally->first_ns, before_ns), tally->last_ns);

	tally->first_ns = was->first_ns ?: gained ? first_ns : 0;
	tally->last_ns = gained ? tally->last_ns : was->last_ns;
}

/* The least and the greatest of the new samples are known only to their buckets. */
static void add_rtt_gain(struct rscope_histogram *sum, const struct rscope_histogram *now,
			 const struct rscope_histogram *before)
{
	struct rscope_histogram gain = { .sum_ns = rscope_elapsed(before->sum_ns, now->sum_ns) };

	for (int i = 0; i < RSCOPE_RTT_BUCKETS; i++) {
		gain.buckets[i] = rscope_elapsed(before->buckets[i], now->buckets[i]);
		if (!gain.buckets[i])
			continue;
		if (!gain.samples)
			gain.min_ns = rscope_max(now->min_ns, rscope_bucket_start(i));
		gain.max_ns = rscope_min(now->max_ns, rscope_bucket_start(i + 1));
		gain.samples += gain.buckets[i];
	}
	rscope_histogram_add(sum, &gain);
}

/* Gives a view of the sum. */
static struct rscope_slim_histogram add_rtts(struct rtt_sum *rtts,
					     const struct rscope_slim_histogram *slim, bool inside)
{
	struct rscope_histogram now = rscope_widen(slim);

	if (inside)
		add_rtt_gain(&rtts->sum, &now, &rtts->previous);
	rtts->previous = now;
	return rscope_slim_view(&rtts->sum);
}

static void add_flow(struct flow_sum *sum, const struct rscope_flow *flow, uint64_t before_ns,
		     bool inside)
{
	struct rscope_flow was = sum->flow;

	sum->flow = *flow;
	rscope_add_gains(&rscope_flow_schema, &sum->flow, &was, inside ? &sum->previous : flow,
			 flow);
	date_tally(&sum->flow.tally, &was.tally, before_ns);
	sum->previous = *flow;
	sum->flow.rtt = add_rtts(&sum->rtts, &flow->rtt, inside);
	sum->owner = *rscope_flow_owner(flow);
	sum->flow.owner = flow->owner ? &sum->owner : NULL;
	if (!flow->iwarp)
		return;
	sum->iwarp = *flow->iwarp;
	sum->iwarp.read_rtt = add_rtts(&sum->read_rtts, &flow->iwarp->read_rtt, inside);
	sum->iwarp.terminated = sum->flow.tally.operations[RSCOPE_OP_TERMINATE].packets;
	sum->flow.iwarp = &sum->iwarp;
}

/*
 * A flow that was summed as the window began has no counts of that time. It is counted from the
 * line before the one that lists it, which has @before; or failing that, from this one.
 */
static void start_late(struct flow_sum *sum, const struct rscope_flow *flow,
		       const struct rscope_tally *before, uint64_t before_ns)
{
	add_flow(sum, flow, before_ns, false);
	if (before)
		sum->previous.tally = *before;
	sum->began_late = true;
}

static void judge_absent(struct rscope_window *window, struct flow_sum *sum,
			 const struct rscope_snapshot *snapshot)
{
	const struct rscope_flow *flow = &sum->flow;
	bool same_run = rscope_hash_key(sum)->scope == snapshot->run;
	bool is_troubled =
		rscope_trouble_count(&flow->tally) || rscope_congestion_signs(&flow->tally);
	bool absorbed;

	/* Whatever was once listed is listed again as it retires. */
	if (same_run)
		sum->is_summed = snapshot->omitted_flows && !flow->retired;
	/* A row of responses that goes without retiring has been paired into its flow. */
	absorbed = flow->responses_only && !flow->retired && same_run &&
		   !(sum->is_summed && is_troubled);
	/* One that the window began with is kept for its baseline. */
	if (absorbed || (!rscope_flow_count(flow, RSCOPE_FRAMES) &&
			 !(same_run && sum->is_summed && sum->seen_in >= window->summing_line)))
		rscope_hash_remove(&window->flows, sum);
}

static int add_flows(struct rscope_window *window, const struct rscope_snapshot *snapshot,
		     uint64_t before_ns, bool inside)
{
	struct flow_sum *sum;
	size_t joined = 0;

	if (!inside) {
		window->summing_line = snapshot->omitted_flows ? window->snapshots : 0;
		window->summing_ns = snapshot->now_ns;
	} else if (snapshot->omitted_flows) {
		window->most_flows = rscope_max(window->most_flows,
						snapshot->flows.count + snapshot->omitted_flows);
	}
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		const struct rscope_tally *before =
			rscope_counts_on_joining(snapshot, flow, &joined);
		struct rscope_key key = { flow->src, flow->dst, flow->serial, snapshot->run };

		sum = rscope_hash_find_or_add(&window->flows, &key);
		if (!sum)
			return -ENOMEM;
		if (inside && sum->seen_in < window->summing_line &&
		    flow->tally.first_ns <= window->summing_ns)
			start_late(sum, flow, before, before_ns);
		/* The counts may reach back over lines that summed it. */
		add_flow(sum, flow, before && !sum->began_late ? window->start_ns : before_ns,
			 inside);
		sum->seen_in = window->snapshots;
		sum->is_summed = false;
	}
	rscope_hash_for_each(sum, &window->flows)
		if (sum->seen_in != window->snapshots)
			judge_absent(window, sum, snapshot);
	return 0;
}

static int add_findings(struct rscope_window *window, const struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->findings.count; i++) {
		const struct rscope_finding *finding = &snapshot->findings.items[i];
		struct rscope_key key = rscope_finding_key(finding);
		struct rscope_kept_finding *kept;

		key.id = finding->began_ns / RSCOPE_MS;
		key.scope = snapshot->run;
		kept = rscope_hash_find(&window->findings, &key);
		if (!kept && finding->ended_ns && finding->ended_ns <= window->start_ns)
			continue;
		kept = rscope_hash_find_or_add(&window->findings, &key);
		if (!kept || rscope_keep_finding(kept, finding))
			return -ENOMEM;
	}
	return 0;
}

static int add_events(struct rscope_window *window, const struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->host.events.count; i++) {
		const struct rscope_event *event = &snapshot->host.events.items[i];
		struct rscope_key key = { .id = event->serial, .scope = snapshot->run };
		struct rscope_event *kept;

		if (event->ns <= window->start_ns)
			continue;
		kept = rscope_hash_find_or_add(&window->events, &key);
		if (!kept)
			return -ENOMEM;
		*kept = *event;
	}
	return 0;
}

static void keep_control(struct rscope_control *kept, const struct rscope_control *control)
{
	*kept = *control;
	rscope_for_each_field(field, &rscope_control_schema)
		if (field->type == RSCOPE_FIELD_LIST)
			memset(rscope_field_place(field, kept), 0, field->size);
}

int rscope_window_add(struct rscope_window *window, struct rscope_snapshot *snapshot, bool inside)
{
	bool same_run = window->snapshots++ && window->previous_run == snapshot->run;
	uint64_t before_ns = (same_run ? window->previous_ns : 0) ?: snapshot->start_ns;
	int err;

	if (inside) {
		window->start_ns = window->start_ns ?: before_ns;
		window->has_packets |= !snapshot->counters_only;
		if (snapshot->control.present)
			keep_control(&window->control, &snapshot->control);
	}
	if (!same_run)
		window->summing_line = 0;
	window->previous_ns = snapshot->now_ns;
	window->previous_run = snapshot->run;
	err = add_flows(window, snapshot, before_ns, inside);
	err = err ?: rscope_count_window_add(&window->counts, snapshot, inside);
	err = err ?: rscope_qp_window_add(&window->qps, snapshot, inside ? window->start_ns : 0);
	if (err || !inside)
		return err;
	return add_findings(window, snapshot) ?: add_events(window, snapshot);
}

static int show_flows(struct rscope_window *window, struct rscope_snapshot *snapshot)
{
	struct flow_sum *sum;
	uint64_t partial = 0;

	snapshot->joined.count = 0;
	snapshot->flows.count = snapshot->live_flows = snapshot->retired_flows = 0;
	rscope_hash_for_each(sum, &window->flows) {
		const struct rscope_flow **shown;

		if (!rscope_flow_count(&sum->flow, RSCOPE_FRAMES))
			continue;
		shown = rscope_list_add(&snapshot->flows);
		if (!shown)
			return -ENOMEM;
		*shown = &sum->flow;
		/* Each run of the agent has counted its serials from 1. */
		sum->flow.serial = snapshot->flows.count;
		sum->flow.retired |=
			sum->seen_in != window->snapshots &&
			!(sum->is_summed && rscope_hash_key(sum)->scope == window->previous_run);
		sum->flow.partial = sum->began_late || sum->is_summed;
		partial += sum->flow.partial;
		++*(sum->flow.retired ? &snapshot->retired_flows : &snapshot->live_flows);
		rscope_flow_average(&sum->flow);
		rscope_date_signs(&sum->flow, window->start_ns);
	}
	snapshot->omitted_flows = rscope_elapsed(snapshot->flows.count, window->most_flows);
	if (partial)
		rscope_snapshot_warn(
			snapshot,
			"for %s, the recording has all of the window's trouble but only part of its traffic, since healthy flows were summed; --json marks which as partial",
			rscope_count_text(partial, "listed flow").s);
	return 0;
}

static void restate(struct rscope_finding *finding, const struct rscope_finding *within)
{
	memcpy(finding->evidence, within->evidence, sizeof(finding->evidence));
	memcpy(finding->figures, within->figures, sizeof(finding->figures));
	memcpy(finding->flows, within->flows, sizeof(finding->flows));
	finding->flow_count = within->flow_count;
	finding->place = within->place;
	finding->lost = within->lost;
}

static bool is_same_finding(const struct rscope_finding *a, const struct rscope_finding *b)
{
	struct rscope_key one = rscope_finding_key(a), other = rscope_finding_key(b);

	return !memcmp(&one, &other, sizeof(one));
}

/* An episode that began before the window is judged again, on the window's own counts. */
static int show_findings(struct rscope_window *window, struct rscope_snapshot *snapshot)
{
	const struct rscope_kept_finding *kept;
	__typeof__(snapshot->findings) within;
	int err = rscope_diagnose(snapshot);

	within = snapshot->findings;
	snapshot->findings = (__typeof__(within)){ 0 };
	rscope_hash_for_each(kept, &window->findings) {
		struct rscope_finding *shown = err ? NULL : rscope_list_add(&snapshot->findings);

		if (!shown) {
			err = -ENOMEM;
			break;
		}
		*shown = kept->finding;
		if (shown->began_ns >= window->start_ns || shown->qps.count)
			continue;
		rscope_list_for_each(again, &within)
			if (is_same_finding(again, shown))
				restate(shown, again);
	}
	free(within.items);
	rscope_sort_findings(snapshot);
	return err;
}

int rscope_window_show(struct rscope_window *window, struct rscope_snapshot *snapshot)
{
	const struct rscope_event *event;
	int err;

	snapshot->run = 0;
	snapshot->start_ns = window->start_ns;
	snapshot->counters_only = !window->has_packets;
	snapshot->totals.first_ns = window->start_ns;
	rscope_control_free(&snapshot->control);
	snapshot->control = window->control;
	snapshot->host.events.count = 0;
	rscope_hash_for_each(event, &window->events) {
		struct rscope_event *shown = rscope_list_add(&snapshot->host.events);

		if (!shown)
			return -ENOMEM;
		*shown = *event;
	}
	err = rscope_count_window_show(&window->counts, snapshot,
				       rscope_elapsed(window->start_ns, window->previous_ns));
	err = err ?: rscope_qp_window_show(&window->qps, snapshot);
	return err ?: show_flows(window, snapshot) ?: show_findings(window, snapshot);
}
