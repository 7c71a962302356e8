// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/window.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "findings/diagnosis.h"

struct rtt_sum {
	struct rscope_histogram previous;
	struct rscope_histogram sum;
};

struct flow_sum {
	struct rscope_flow flow; /* as it last was, but with the window's counts */
	struct rscope_iwarp iwarp;
	struct rscope_tally previous;
	struct rscope_owner owner;
	struct rtt_sum rtts;
	struct rtt_sum read_rtts;
	uint64_t seen_in; /* the latest snapshot that had it */
};

struct count_sum {
	uint64_t previous;
	uint64_t sum;
	uint32_t run;
};

void rscope_window_init(struct rscope_window *window)
{
	*window = (struct rscope_window){ 0 };
	rscope_hash_init(&window->flows, sizeof(struct flow_sum));
	rscope_hash_init(&window->findings, sizeof(struct rscope_kept_finding));
	rscope_hash_init(&window->counts, sizeof(struct count_sum));
	rscope_hash_init(&window->events, sizeof(struct rscope_event));
	rscope_control_window_init(&window->control);
}

void rscope_window_free(struct rscope_window *window)
{
	struct rscope_kept_finding *kept;

	rscope_hash_for_each(kept, &window->findings)
		free(kept->flows);
	rscope_hash_clear(&window->flows);
	rscope_hash_clear(&window->findings);
	rscope_hash_clear(&window->counts);
	rscope_hash_clear(&window->events);
	rscope_control_window_free(&window->control);
}

static void add_tally_gain(struct rscope_tally *sum, const struct rscope_tally *now,
			   const struct rscope_tally *before, uint64_t before_ns)
{
	struct rscope_tally gain = *now;

	for (int i = 0; i < RSCOPE_COUNTERS; i++)
		gain.counts[i] = rscope_elapsed(before->counts[i], now->counts[i]);
	for (int i = 0; i < RSCOPE_OPERATIONS; i++)
		gain.operations[i] = (struct rscope_volume){
			rscope_elapsed(before->operations[i].packets, now->operations[i].packets),
			rscope_elapsed(before->operations[i].bytes, now->operations[i].bytes)
		};
	gain.first_ns = rscope_min(rscope_max(now->first_ns, before_ns), now->last_ns);
	if (gain.counts[RSCOPE_FRAMES] || gain.counts[RSCOPE_UNTRACKED])
		rscope_tally_add(sum, &gain);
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
	struct rscope_tally tally = sum->flow.tally;

	if (inside)
		add_tally_gain(&tally, &flow->tally, &sum->previous, before_ns);
	sum->previous = flow->tally;
	sum->flow = *flow;
	sum->flow.tally = tally;
	sum->flow.rtt = add_rtts(&sum->rtts, &flow->rtt, inside);
	sum->owner = *rscope_flow_owner(flow);
	sum->flow.owner = flow->owner ? &sum->owner : NULL;
	if (!flow->iwarp)
		return;
	sum->iwarp = *flow->iwarp;
	sum->iwarp.read_rtt = add_rtts(&sum->read_rtts, &flow->iwarp->read_rtt, inside);
	sum->flow.iwarp = &sum->iwarp;
}

static int add_flows(struct rscope_window *window, const struct rscope_snapshot *snapshot,
		     uint64_t before_ns, bool inside)
{
	struct flow_sum *sum;

	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct rscope_key key = { flow->src, flow->dst, flow->serial, snapshot->run };

		sum = rscope_hash_find_or_add(&window->flows, &key);
		if (!sum)
			return -ENOMEM;
		add_flow(sum, flow, before_ns, inside);
		sum->seen_in = window->snapshots;
	}
	rscope_hash_for_each(sum, &window->flows) {
		/* A row of responses that goes without retiring has been paired into its flow. */
		bool absorbed = sum->flow.responses_only && !sum->flow.retired &&
				rscope_hash_key(sum)->scope == snapshot->run;

		if (sum->seen_in != window->snapshots &&
		    (absorbed || !rscope_flow_count(&sum->flow, RSCOPE_FRAMES)))
			rscope_hash_remove(&window->flows, sum);
	}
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

/* A pass over every plain count of a snapshot, to take it in or to put the window's in its place.
 */
struct pass {
	struct rscope_window *window;
	enum {
		BASELINE,
		INSIDE,
		SHOW
	} purpose;
	uint32_t run;
	int err;
};

static uint64_t pass_count(struct pass *pass, const char *owner, const char *name, size_t index,
			   uint64_t value)
{
	struct rscope_key key = rscope_text_key("%s %s %zu", owner, name, index);
	struct count_sum *count = rscope_hash_find_or_add(&pass->window->counts, &key);

	if (!count) {
		pass->err = -ENOMEM;
		return value;
	}
	if (pass->purpose == SHOW)
		return count->sum;
	/* It starts again with the agent, and with a group that was forgotten. */
	if (count->run != pass->run || value < count->previous)
		count->previous = 0;
	if (pass->purpose == INSIDE)
		count->sum += value - count->previous;
	count->previous = value;
	count->run = pass->run;
	return value;
}

static void pass_reading(struct pass *pass, const char *owner, const char *name, size_t index,
			 struct rscope_reading *reading)
{
	uint64_t ns = rscope_elapsed(pass->window->start_ns, pass->window->previous_ns);

	if (!rscope_has_total(reading))
		return;
	reading->gained = pass_count(pass, owner, name, index, reading->gained);
	if (pass->purpose == SHOW)
		reading->per_second = ns ? (double)reading->gained * 1e9 / (double)ns : NAN;
}

static void pass_port(struct pass *pass, struct rscope_port *port)
{
	struct rscope_text name = rscope_port_text(port);

	for (int i = 0; i < RSCOPE_PORT_COUNTERS; i++)
		pass_reading(pass, name.s, "common", i, &port->counters[i]);
	for (size_t i = 0; i < port->others.count; i++)
		pass_reading(pass, name.s, port->others.items[i].name, SIZE_MAX,
			     &port->others.items[i].reading);
	for (int i = 0; i < RSCOPE_PAUSE_CLASSES * RSCOPE_PAUSE_WAYS; i++) {
		struct rscope_port_pause *pause =
			&port->pause[i / RSCOPE_PAUSE_WAYS][i % RSCOPE_PAUSE_WAYS];

		pass_reading(pass, name.s, "pause frames", i, &pause->frames);
		pass_reading(pass, name.s, "pause time", i, &pause->microseconds);
	}
}

static void pass_group(struct pass *pass, struct rscope_group *group)
{
	struct rscope_text name = rscope_addr_text(&group->address);

	group->packets_in = pass_count(pass, name.s, "in", 0, group->packets_in);
	group->copies_out = pass_count(pass, name.s, "out", 0, group->copies_out);
	for (size_t i = 0; i < group->members.count; i++) {
		struct rscope_member *member = &group->members.items[i];

		member->copies = pass_count(pass, name.s, rscope_addr_text(&member->host).s, 0,
					    member->copies);
	}
	for (size_t i = 0; i < group->ports.count; i++) {
		struct rscope_group_port *port = &group->ports.items[i];

		port->packets_in =
			pass_count(pass, name.s, "port in", port->interface, port->packets_in);
		port->copies_out =
			pass_count(pass, name.s, "port out", port->interface, port->copies_out);
	}
}

static void pass_llc(struct pass *pass, const char *kind, uint32_t id, struct rscope_llc *llc)
{
	pass_reading(pass, kind, "references", id, &llc->references);
	pass_reading(pass, kind, "misses", id, &llc->misses);
}

static int pass_counts(struct pass *pass, struct rscope_snapshot *snapshot)
{
	struct rscope_host *host = &snapshot->host;

	for (size_t i = 0; i < host->ports.count; i++)
		pass_port(pass, &host->ports.items[i]);
	for (size_t i = 0; i < host->sockets.count; i++)
		pass_llc(pass, "socket", host->sockets.items[i].id, &host->sockets.items[i].llc);
	for (size_t i = 0; i < host->processes.count; i++)
		pass_llc(pass, "process", host->processes.items[i].owner.pid,
			 &host->processes.items[i].llc);
	for (size_t i = 0; i < snapshot->groups.count; i++)
		pass_group(pass, &snapshot->groups.items[i]);
	for (size_t i = 0; i < snapshot->pauses.count; i++) {
		struct rscope_pause *pause = &snapshot->pauses.items[i];
		struct rscope_text name = rscope_mac_text(pause->sender);
		struct rscope_pause_class *counts = &pause->counts;

		counts->frames =
			pass_count(pass, name.s, "frames", pause->priority, counts->frames);
		counts->stops = pass_count(pass, name.s, "stops", pause->priority, counts->stops);
		counts->quanta =
			pass_count(pass, name.s, "quanta", pause->priority, counts->quanta);
	}
	return pass->err;
}

int rscope_window_add(struct rscope_window *window, struct rscope_snapshot *snapshot, bool inside)
{
	struct pass pass = { window, inside ? INSIDE : BASELINE, snapshot->run, 0 };
	bool same_run = window->snapshots++ && window->previous_run == snapshot->run;
	uint64_t before_ns = (same_run ? window->previous_ns : 0) ?: snapshot->start_ns;
	int err;

	if (!same_run)
		window->previous_totals = (struct rscope_tally){ 0 };
	if (inside) {
		window->start_ns = window->start_ns ?: before_ns;
		window->has_packets |= !snapshot->counters_only;
		add_tally_gain(&window->totals, &snapshot->totals, &window->previous_totals,
			       before_ns);
	}
	window->previous_totals = snapshot->totals;
	window->previous_ns = snapshot->now_ns;
	window->previous_run = snapshot->run;
	err = add_flows(window, snapshot, before_ns, inside) ?: pass_counts(&pass, snapshot);
	err = err
		      ?: rscope_control_window_add(&window->control, &snapshot->control, same_run,
						   inside);
	if (err || !inside)
		return err;
	return add_findings(window, snapshot) ?: add_events(window, snapshot);
}

static int show_flows(struct rscope_window *window, struct rscope_snapshot *snapshot)
{
	struct flow_sum *sum;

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
		sum->flow.retired |= sum->seen_in != window->snapshots;
		++*(sum->flow.retired ? &snapshot->retired_flows : &snapshot->live_flows);
		rscope_flow_average(&sum->flow);
		rscope_date_signs(&sum->flow, window->start_ns);
	}
	return 0;
}

static void restate(struct rscope_finding *finding, const struct rscope_finding *within)
{
	memcpy(finding->evidence, within->evidence, sizeof(finding->evidence));
	memcpy(finding->figures, within->figures, sizeof(finding->figures));
	memcpy(finding->flows, within->flows, sizeof(finding->flows));
	finding->flow_count = within->flow_count;
	finding->place = within->place;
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
	struct pass pass = { window, SHOW, 0, 0 };
	const struct rscope_event *event;
	int err;

	snapshot->run = 0;
	snapshot->start_ns = window->start_ns;
	snapshot->counters_only = !window->has_packets;
	snapshot->totals = window->totals;
	snapshot->host.events.count = 0;
	rscope_hash_for_each(event, &window->events) {
		struct rscope_event *shown = rscope_list_add(&snapshot->host.events);

		if (!shown)
			return -ENOMEM;
		*shown = *event;
	}
	err = show_flows(window, snapshot) ?: pass_counts(&pass, snapshot);
	err = err ?: show_findings(window, snapshot);
	return err ?: rscope_control_window_show(&window->control, &snapshot->control);
}
