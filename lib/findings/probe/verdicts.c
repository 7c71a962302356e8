// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/probe/verdicts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Two rates of loss must explain the counts better than one by this much log-likelihood. */
#define CONVINCING 10

/* Fewer may be a host that was busy for a moment. */
#define LEAST_LOSSES 3

/* A slow case's quickest packet, and its median, both take this much longer than is usual. */
#define SLOW_FACTOR 3
#define SLOW_MARGIN_NS 20000
#define LEAST_TIMED 8

typedef struct rscope_probe_case *case_pointer;

static int by_loss(const void *left, const void *right)
{
	const struct rscope_probe_case *a = *(const case_pointer *)left,
				       *b = *(const case_pointer *)right;

	return rscope_compare((uint64_t)a->lost * b->sent, (uint64_t)b->lost * a->sent);
}

/* The log-likelihood of @part in @whole, at the rate that fits them best. */
static double fit(double part, double whole)
{
	if (part <= 0 || part >= whole)
		return 0;
	return part * log(part / whole) + (whole - part) * log(1 - part / whole);
}

/*
 * Where the cases, least lossy first, fall into two groups; or @count. Saying which case is in
 * which group has its price too, so loss that falls on all alike does not single out the unlucky.
 */
static size_t best_split(const case_pointer *cases, size_t count)
{
	double lost = 0, sent = 0, lost_below = 0, sent_below = 0, best = CONVINCING;
	size_t split = count;

	for (size_t i = 0; i < count; i++) {
		lost += cases[i]->lost;
		sent += cases[i]->sent;
	}
	for (size_t below = 1; below < count; below++) {
		double gain;

		lost_below += cases[below - 1]->lost;
		sent_below += cases[below - 1]->sent;
		gain = fit(lost_below, sent_below) + fit(lost - lost_below, sent - sent_below) +
		       fit((double)below, (double)count) - fit(lost, sent);
		if (gain > best && cases[below]->lost >= LEAST_LOSSES) {
			best = gain;
			split = below;
		}
	}
	return split;
}

static void judge_loss(case_pointer *cases, size_t count)
{
	qsort(cases, count, sizeof(case_pointer), by_loss);
	/* Dead cases can hide lossy ones, so the rest are looked at again. */
	for (size_t split; (split = best_split(cases, count)) < count; count = split)
		for (size_t i = split; i < count; i++)
			cases[i]->verdict = cases[i]->lost == cases[i]->sent ? RSCOPE_CASE_DEAD
									     : RSCOPE_CASE_LOSSY;
}

static int by_median(const void *left, const void *right)
{
	return rscope_compare((*(const case_pointer *)left)->median_ns,
			      (*(const case_pointer *)right)->median_ns);
}

static bool is_far_over(uint64_t ns, uint64_t usual_ns)
{
	return ns > SLOW_FACTOR * usual_ns && ns > usual_ns + SLOW_MARGIN_NS;
}

/* Half of all paths may pass one slow link, so what is usual is taken from the quicker ones. */
static uint64_t judge_latency(case_pointer *cases, size_t count)
{
	const struct rscope_probe_case *usual;
	size_t timed = 0;

	for (size_t i = 0; i < count; i++)
		if (cases[i]->timed >= LEAST_TIMED && cases[i]->verdict == RSCOPE_CASE_FINE)
			cases[timed++] = cases[i];
	if (!timed)
		return 0;
	qsort(cases, timed, sizeof(case_pointer), by_median);
	usual = cases[timed / 4];
	for (size_t i = 0; i < timed; i++)
		if (is_far_over(cases[i]->median_ns, usual->median_ns) &&
		    is_far_over(cases[i]->least_ns, usual->least_ns))
			cases[i]->verdict = RSCOPE_CASE_SLOW;
	return usual->median_ns;
}

void rscope_judge_series(struct rscope_probe_series *series)
{
	case_pointer cases[RSCOPE_MOST_CASES];
	size_t count = 0;

	rscope_list_for_each(each, &series->cases) {
		each->verdict = RSCOPE_CASE_FINE;
		if (each->sent && count < RSCOPE_MOST_CASES)
			cases[count++] = each;
	}
	judge_loss(cases, count);
	series->usual_ns = judge_latency(cases, count);
	series->losing.count = series->slow.count = 0;
	rscope_list_for_each(each, &series->cases) {
		struct rscope_case_values *list =
			each->verdict == RSCOPE_CASE_SLOW ? &series->slow : &series->losing;

		if (each->verdict)
			list->values[list->count++] = each->value;
	}
}

void rscope_judge_sizes(struct rscope_probe_direction *direction)
{
	direction->largest_payload = 0;
	rscope_list_for_each(each, &direction->sizes.cases)
		if (each->lost < each->sent)
			direction->largest_payload =
				rscope_max(direction->largest_payload, each->value);
	rscope_list_for_each(each, &direction->sizes.cases)
		each->verdict = each->value > direction->largest_payload ? RSCOPE_CASE_DEAD
									 : RSCOPE_CASE_FINE;
}

bool rscope_loses_everywhere(const struct rscope_probe_direction *direction)
{
	return rscope_background(direction).lost >= LEAST_LOSSES;
}

const struct rscope_probe_series *rscope_slow_series(const struct rscope_probe_direction *direction)
{
	if (direction->ports.slow.count)
		return &direction->ports;
	return direction->dscps.slow.count ? &direction->dscps : NULL;
}

const char *rscope_probe_fault(const struct rscope_probe *probe)
{
	const struct rscope_probe_direction *out = probe->directions, *home = out + 1;

	if (*probe->trouble)
		return "untested";
	if (!out->reached || !home->reached)
		return "dead";
	if (probe->pairs.count && !probe->pairs.items->works)
		return "GID";
	if (out->ports.losing.count || home->ports.losing.count)
		return "paths";
	if (out->dscps.losing.count || home->dscps.losing.count)
		return "class";
	if (rscope_min(out->largest_payload, home->largest_payload) < probe->mtu)
		return "MTU";
	if (rscope_loses_everywhere(out) || rscope_loses_everywhere(home))
		return "loss";
	return rscope_slow_series(out) || rscope_slow_series(home) ? "slow" : NULL;
}

/* How the probes that failed, and those that did not, relate to the first that failed. */
struct spread {
	size_t failed;
	bool one_host;
	bool one_rail;
	bool rail_works_elsewhere;
	bool has_other_hosts;
	bool has_other_rails;
};

static struct spread spread_of(const struct rscope_probing *probing,
			       const struct rscope_probe *first)
{
	struct spread spread = { .one_host = true, .one_rail = *first->rail.s };

	rscope_list_for_each(probe, &probing->probes) {
		bool same_host = rscope_is_same_host(first, probe);
		bool same_rail = !strcmp(first->rail.s, probe->rail.s);

		spread.has_other_hosts |= !same_host;
		spread.has_other_rails |= !same_rail && *probe->rail.s;
		if (rscope_probe_fault(probe)) {
			spread.failed++;
			spread.one_host &= same_host;
			spread.one_rail &= same_rail;
		} else {
			spread.rail_works_elsewhere |= same_rail;
		}
	}
	return spread;
}

#define SUMMARISE(...) snprintf(probing->summary, sizeof(probing->summary), __VA_ARGS__)

void rscope_find_shared_fault(struct rscope_probing *probing)
{
	const struct rscope_probe *first = NULL;
	struct spread spread;

	rscope_list_for_each(probe, &probing->probes)
		if (!first && rscope_probe_fault(probe))
			first = probe;
	if (!first || probing->probes.count < 2)
		return;
	spread = spread_of(probing, first);
	if (spread.one_host && (spread.has_other_hosts || spread.failed < probing->probes.count))
		memcpy(probing->shared_host, first->target, sizeof(first->target));
	if (spread.one_rail && spread.has_other_rails)
		probing->shared_rail = first->rail;
	if (*probing->shared_host && *probing->shared_rail.s)
		SUMMARISE(
			"Only %s on rail %s fails. Look at its port %s, that cable and that switch port%s.",
			first->target, first->rail.s, first->remote_port.s,
			spread.rail_works_elsewhere ? "" : ", and at this host's");
	else if (*probing->shared_host && spread.has_other_hosts)
		SUMMARISE(
			"Every failure is with the host %s, and the others work. Look at that host, its links and its switch.",
			first->target);
	else if (*probing->shared_rail.s && !spread.rail_works_elsewhere)
		SUMMARISE(
			"Every host fails on rail %s, and none on another. Look at this host's port, its cable and that rail's switch.",
			first->rail.s);
	else if (*probing->shared_rail.s)
		SUMMARISE(
			"Every failure is on rail %s, where other hosts work. Look for a switch or an uplink of that rail that those hosts share.",
			first->rail.s);
	else if (spread.failed == probing->probes.count)
		SUMMARISE(
			"Every probe fails, so look first at this host, its links and its switch. A probe between two other hosts would tell.");
	else
		SUMMARISE(
			"%zu of %zu probes fail, and they share no one host or rail. Look for a switch that those hosts share.",
			spread.failed, probing->probes.count);
}
