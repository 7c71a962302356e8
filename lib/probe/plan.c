// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/plan.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "findings/probe/verdicts.h"
#include "net/netdev.h"
#include "probe/trials.h"
#include "proto/probe.h"

#define FIRST_PORT (RSCOPE_FIRST_SOURCE_PORT + 1)

#define SCOUTS 16
#define SCOUT_PACKETS 24
#define SEARCH_PACKETS 8
#define OTHER_PAIR_PACKETS 2

#define SIZE_STEPS 16
#define PAYLOAD_ALIGNMENT 4

static const char *const way_names[RSCOPE_PROBE_WAYS] = { "there", "back" };

static bool has_ports(const struct rscope_trials *trials)
{
	return trials->pair && !strcmp(trials->pair->local.type, "RoCE v2");
}

static void announce(const struct rscope_plan *plan, const char *what, enum rscope_probe_way way)
{
	char step[64];

	snprintf(step, sizeof(step), "%s on the way %s", what, way_names[way]);
	plan->progress(plan->context, step);
}

static int send_bursts(const struct rscope_trials *trials, enum rscope_probe_way way,
		       struct rscope_burst *bursts, size_t count)
{
	return trials->plan->send(trials->plan->context, trials->pair, way, bursts, count,
				  trials->error);
}

/* The one that got most through, and of those the quickest. */
static const struct rscope_burst *best_of(const struct rscope_burst *bursts, size_t count)
{
	const struct rscope_burst *best = bursts;

	for (const struct rscope_burst *each = bursts; each < bursts + count; each++)
		if ((rscope_compare(each->acknowledged, best->acknowledged) ?:
		     rscope_compare(each->arrived, best->arrived) ?:
		     rscope_compare(best->median_ns, each->median_ns)) > 0)
			best = each;
	return best;
}

/* An ACK tests the way back, so a burst that passes whole gives a base for both ways. */
static int scout(struct rscope_trials *trials, uint8_t packets, bool *found)
{
	struct rscope_burst bursts[SCOUTS];
	const struct rscope_burst *best;
	int err;

	for (int i = 0; i < SCOUTS; i++) {
		bursts[i] = (struct rscope_burst){ .heading = trials->base[RSCOPE_OUTWARD],
						   .answers = trials->base[RSCOPE_HOMEWARD],
						   .packets = packets };
		bursts[i].heading.source_port = bursts[i].answers.source_port = FIRST_PORT + i;
	}
	err = send_bursts(trials, RSCOPE_OUTWARD, bursts, SCOUTS);
	best = best_of(bursts, SCOUTS);
	*found = !err && best->acknowledged == packets;
	if (*found) {
		trials->base[RSCOPE_OUTWARD] = best->heading;
		trials->base[RSCOPE_HOMEWARD] = best->answers;
	}
	return err;
}

/* Ports and classes both vary, and the receiver says what arrived. */
static int search(struct rscope_trials *trials, enum rscope_probe_way way, bool *found)
{
	struct rscope_burst bursts[RSCOPE_LANES];
	const struct rscope_burst *best;
	int err = 0;

	*found = false;
	for (int any_class = 0; any_class <= 1 && !err && !*found; any_class++) {
		for (int i = 0; i < RSCOPE_LANES; i++) {
			struct rscope_heading heading = { FIRST_PORT + i,
							  trials->base[way].traffic_class };

			if (any_class)
				heading.traffic_class = rscope_with_dscp(heading.traffic_class, i);
			bursts[i] = (struct rscope_burst){ .heading = heading,
							   .packets = SEARCH_PACKETS,
							   .answers = way ? trials->base[!way]
									  : heading };
		}
		err = send_bursts(trials, way, bursts, RSCOPE_LANES);
		best = best_of(bursts, RSCOPE_LANES);
		*found = !err && best->arrived;
		if (*found)
			trials->base[way] = best->heading;
	}
	return err;
}

static void aim(struct rscope_probe *probe, const struct rscope_gid_pair *pair)
{
	struct rscope_probe_direction *out = probe->directions, *home = out + 1;

	if (pair) {
		out->src = home->dst = pair->local.address;
		out->dst = home->src = pair->remote.address;
	}
	out->tried = home->tried = true;
}

/* Sets whether each direction is reached. Returns as plan->send. */
static int find_base(struct rscope_trials *trials, struct rscope_probe *probe)
{
	struct rscope_probe_direction *out = probe->directions, *home = out + 1;
	int err;

	trials->base[RSCOPE_OUTWARD] = trials->base[RSCOPE_HOMEWARD] =
		(struct rscope_heading){ FIRST_PORT, trials->plan->traffic_class };
	aim(probe, trials->pair);
	err = scout(trials, SCOUT_PACKETS, &out->reached);
	home->reached = out->reached;
	if (!err && !out->reached)
		err = search(trials, RSCOPE_OUTWARD, &out->reached);
	if (!err && !home->reached)
		err = search(trials, RSCOPE_HOMEWARD, &home->reached);
	home->tried = err <= 0;
	if (err || !trials->pair)
		return err;
	trials->pair->works = out->reached && home->reached;
	if (!trials->pair->works)
		snprintf(trials->pair->trouble, sizeof(trials->pair->trouble),
			 "nothing got through %s%s, on 64 source ports and every DSCP",
			 out->reached || home->reached ? "on the way " : "either way",
			 out->reached || home->reached ? way_names[out->reached] : "");
	return 0;
}

static int try_other_pair(struct rscope_trials trials, struct rscope_gid_pair *pair)
{
	int err;

	trials.pair = pair;
	err = scout(&trials, OTHER_PAIR_PACKETS, &pair->works);
	if (!err && !pair->works)
		snprintf(pair->trouble, sizeof(pair->trouble), "no packet was acknowledged");
	return rscope_min(err, 0);
}

/* If no pair works, the directions are left as the first pair has them. */
static int choose_pair(struct rscope_trials *trials, struct rscope_probe *probe)
{
	struct rscope_gid_pair *pair = probe->pairs.items, *end = pair + probe->pairs.count;
	struct rscope_probe_direction first[RSCOPE_PROBE_WAYS];
	int err = 0;

	if (!pair)
		return rscope_min(find_base(trials, probe), 0);
	for (; pair < end && !err && !(trials->pair && trials->pair->works); pair++) {
		trials->pair = pair;
		err = rscope_min(find_base(trials, probe), 0);
		if (pair == probe->pairs.items)
			memcpy(first, probe->directions, sizeof(first));
	}
	for (; pair < end && !err; pair++)
		err = try_other_pair(*trials, pair);
	if (trials->pair && !trials->pair->works)
		memcpy(probe->directions, first, sizeof(first));
	return err;
}

static int add_case(struct rscope_probe_series *series, uint16_t value, bool of_job,
		    struct rscope_error *error)
{
	struct rscope_probe_case *added;

	rscope_list_for_each(each, &series->cases)
		if (each->value == value)
			return 0;
	added = rscope_list_add(&series->cases);
	if (!added)
		return rscope_out_of_memory(error);
	*added = (struct rscope_probe_case){ .value = value, .of_job = of_job };
	return 0;
}

static int by_value(const void *left, const void *right)
{
	return rscope_compare(((const struct rscope_probe_case *)left)->value,
			      ((const struct rscope_probe_case *)right)->value);
}

/* @held, if it does not stand out; or else the cleanest. */
static uint16_t cleanest(const struct rscope_probe_series *series, uint16_t held)
{
	const struct rscope_probe_case *best = NULL;

	rscope_list_for_each(each, &series->cases) {
		if (each->verdict || !each->sent)
			continue;
		if (each->value == held)
			return held;
		if (!best || (uint64_t)each->lost * best->sent < (uint64_t)best->lost * each->sent)
			best = each;
	}
	return best ? best->value : held;
}

static int vary_ports(struct rscope_trials *trials, enum rscope_probe_way way,
		      struct rscope_probe_series *ports)
{
	const struct rscope_plan *plan = trials->plan;
	int err = 0;

	announce(plan, has_ports(trials) ? "source ports" : "small packets", way);
	ports->cases.count = 0;
	if (!has_ports(trials))
		err = add_case(ports, 0, false, trials->error);
	for (int i = 0; has_ports(trials) && i < plan->job_ports.count && !err; i++)
		err = add_case(ports, plan->job_ports.values[i], true, trials->error);
	for (int port = FIRST_PORT;
	     has_ports(trials) && ports->cases.count < plan->port_count && !err; port++)
		err = add_case(ports, port, false, trials->error);
	rscope_list_sort(&ports->cases, by_value);
	err = err ?: rscope_try_series(trials, way, RSCOPE_VARY_PORT, ports);
	rscope_judge_series(ports);
	trials->base[way].source_port = cleanest(ports, trials->base[way].source_port);
	return err;
}

static int vary_dscps(struct rscope_trials *trials, enum rscope_probe_way way,
		      struct rscope_probe_direction *direction)
{
	const struct rscope_plan *plan = trials->plan;
	struct rscope_heading *base = &trials->base[way];
	unsigned int held = base->traffic_class >> RSCOPE_DSCP_SHIFT;
	int err = 0;

	announce(plan, "DSCPs", way);
	for (int dscp = 0; dscp < RSCOPE_DSCPS && !err; dscp++)
		err = add_case(&direction->dscps, dscp,
			       plan->has_job_class &&
				       dscp == plan->traffic_class >> RSCOPE_DSCP_SHIFT,
			       trials->error);
	err = err ?: rscope_try_series(trials, way, RSCOPE_VARY_DSCP, &direction->dscps);
	rscope_judge_series(&direction->dscps);
	direction->dscp = cleanest(&direction->dscps, held);
	base->traffic_class = rscope_with_dscp(base->traffic_class, direction->dscp);
	/* The ports were tried in a class that is itself at fault. */
	if (!err && direction->dscp != held)
		err = vary_ports(trials, way, &direction->ports);
	direction->source_port = base->source_port;
	return err;
}

static int try_sizes(const struct rscope_trials *trials, enum rscope_probe_way way,
		     struct rscope_probe_direction *direction, uint32_t first, uint32_t last,
		     uint32_t step)
{
	int err = 0;

	for (uint32_t size = first; size <= last && !err; size += step)
		if (size > RSCOPE_COUNTER_BYTES)
			err = add_case(&direction->sizes, size, false, trials->error);
	err = err ?: rscope_try_series(trials, way, RSCOPE_VARY_SIZE, &direction->sizes);
	rscope_judge_sizes(direction);
	return err;
}

/* After the coarse steps, each finer pass looks only between the last that arrived and the next. */
static int vary_sizes(const struct rscope_trials *trials, enum rscope_probe_way way,
		      struct rscope_probe *probe)
{
	struct rscope_probe_direction *direction = &probe->directions[way];
	uint32_t step = probe->mtu / SIZE_STEPS;
	int err;

	announce(trials->plan, "sizes", way);
	direction->loses_acks = rscope_background(&probe->directions[!way]).lost;
	err = try_sizes(trials, way, direction, step, probe->mtu, step);
	while (!err && direction->largest_payload < probe->mtu && step > PAYLOAD_ALIGNMENT) {
		uint32_t next = direction->largest_payload + step;

		step = rscope_max(step / SIZE_STEPS, PAYLOAD_ALIGNMENT);
		err = try_sizes(trials, way, direction, direction->largest_payload + step,
				next - step, step);
	}
	direction->largest_payload = direction->largest_payload ?: RSCOPE_COUNTER_BYTES;
	rscope_list_sort(&direction->sizes.cases, by_value);
	return err;
}

int rscope_follow_plan(const struct rscope_plan *plan, struct rscope_probe *probe,
		       struct rscope_error *error)
{
	struct rscope_trials trials = { .plan = plan, .error = error };
	int err;

	plan->progress(plan->context, probe->pairs.count ? "GID pairs" : "the path");
	err = choose_pair(&trials, probe);
	if (err || !probe->directions[RSCOPE_OUTWARD].reached ||
	    !probe->directions[RSCOPE_HOMEWARD].reached)
		return err;
	if (!has_ports(&trials))
		rscope_probe_note(
			probe,
			"Source ports and DSCPs were skipped, since %s has none. So only one path was tried.",
			trials.pair ? "RoCE v1" : "InfiniBand");
	for (int way = 0; way < RSCOPE_PROBE_WAYS && !err; way++) {
		err = vary_ports(&trials, way, &probe->directions[way].ports);
		if (!err && has_ports(&trials))
			err = vary_dscps(&trials, way, &probe->directions[way]);
	}
	/* Last, since only an ACK shows that a large packet arrived, and both ways must be clean
	 * for that. */
	for (int way = 0; way < RSCOPE_PROBE_WAYS && !err; way++)
		err = vary_sizes(&trials, way, probe);
	if (err > 0)
		return rscope_fail(error, err, "a QP could no longer be used (%s); probe again",
				   strerror(err));
	return err;
}
