// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/trials.h"

#include "findings/probe/verdicts.h"
#include "model/flow.h"
#include "proto/probe.h"

/* A path that loses a fifth passes this many with a chance of one in 45,000. */
#define PORT_PACKETS 48
#define DSCP_PACKETS 32
#define SIZE_PACKETS 8

/* A loss ends a burst. A case that has lost gets several lanes, but must lose in several rounds. */
#define LANES_A_CASE 3
#define MOST_ROUNDS 16

static uint32_t packets_wanted(const struct rscope_probe_case *each, enum rscope_varied varied)
{
	static const uint32_t if_clean[] = { PORT_PACKETS, DSCP_PACKETS, SIZE_PACKETS };

	if (each->lost >= RSCOPE_TELLING_LOSSES)
		return 0;
	return rscope_elapsed(each->sent, each->lost ? RSCOPE_LANE_PACKETS : if_clean[varied]);
}

static struct rscope_burst burst_of(const struct rscope_trials *trials, enum rscope_probe_way way,
				    enum rscope_varied varied, uint16_t value)
{
	struct rscope_burst burst = { .heading = trials->base[way], .answers = trials->base[!way] };

	if (varied == RSCOPE_VARY_PORT)
		burst.heading.source_port = value;
	else if (varied == RSCOPE_VARY_DSCP)
		burst.heading.traffic_class = rscope_with_dscp(burst.heading.traffic_class, value);
	else
		burst.bytes = value;
	return burst;
}

static void add_burst(struct rscope_probe_case *each, const struct rscope_burst *burst)
{
	each->sent += burst->sent;
	each->lost += burst->sent - burst->arrived;
	if (!burst->acknowledged)
		return;
	/* Of several bursts, it is the mean of their medians. */
	each->median_ns =
		(each->median_ns * each->timed + (uint64_t)burst->median_ns * burst->acknowledged) /
		(each->timed + burst->acknowledged);
	each->least_ns = rscope_earlier(each->least_ns, burst->least_ns);
	each->timed += burst->acknowledged;
}

struct round {
	struct rscope_burst bursts[RSCOPE_LANES];
	struct rscope_probe_case *cases[RSCOPE_LANES];
	size_t count;
};

static void plan_round(struct round *round, const struct rscope_trials *trials,
		       enum rscope_probe_way way, enum rscope_varied varied,
		       struct rscope_probe_case *cases, size_t count)
{
	size_t open = 0;

	for (size_t i = 0; i < count; i++)
		open += !!packets_wanted(&cases[i], varied);
	round->count = 0;
	for (struct rscope_probe_case *each = cases; open && each < cases + count; each++) {
		uint32_t wanted = packets_wanted(each, varied);
		size_t lanes = each->lost ? rscope_min(RSCOPE_LANES / open, LANES_A_CASE) : 1;

		for (size_t i = 0; wanted && i < lanes; i++) {
			round->bursts[round->count] = burst_of(trials, way, varied, each->value);
			round->bursts[round->count].packets = (wanted + lanes - 1) / lanes;
			round->cases[round->count++] = each;
		}
	}
}

int rscope_try_series(const struct rscope_trials *trials, enum rscope_probe_way way,
		      enum rscope_varied varied, struct rscope_probe_series *series)
{
	const struct rscope_plan *plan = trials->plan;
	struct round round;
	int err = 0;

	for (size_t first = 0; first < series->cases.count && !err; first += RSCOPE_LANES) {
		for (int number = 0; number < MOST_ROUNDS && !err; number++) {
			plan_round(&round, trials, way, varied, series->cases.items + first,
				   rscope_min(series->cases.count - first, RSCOPE_LANES));
			if (!round.count)
				break;
			err = plan->send(plan->context, trials->pair, way, round.bursts,
					 round.count, trials->error);
			for (size_t i = 0; i < round.count && !err; i++)
				add_burst(round.cases[i], &round.bursts[i]);
		}
	}
	return err;
}
