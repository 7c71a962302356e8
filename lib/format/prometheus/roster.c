// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/prometheus/roster.h"

#include <errno.h>
#include <math.h>

#include "format/prometheus/ledger.h"
#include "model/metrics.h"

/* A rival must be this much worse to take a place, since a series that comes and goes has no rate.
 */
#define INCUMBENT_FACTOR 4

enum claim {
	IDLE,
	HEALTHY,
	CONGESTED,
	FAULTY,
	WARNED_OF,
	FAILING,
};

/* A peer, and its counts at the previous update. */
struct member {
	uint64_t round;
	uint64_t faulty_ns;
	uint64_t congested_ns;
	float recent_faults; /* they fade over RSCOPE_TROUBLE_NS */
	uint8_t claim;
	bool listed;
	uint64_t faults;
	uint64_t congestion_signs;
	uint64_t rtt_sum_ns;
	uint32_t buckets[RSCOPE_EXPORTED_BUCKETS]; /* their low bits */
	uint64_t counts[];			   /* of roster->counters */
};

struct candidate {
	struct member *member;
	size_t index; /* in the snapshot */
	enum claim claim;
	float weight;
};

void rscope_roster_init(struct rscope_roster *roster)
{
	*roster = (struct rscope_roster){ .rest.live_flows = RSCOPE_THE_REST };
	/* Samples tell which of the others are measured. */
	for (int i = 0; i < RSCOPE_FLOW_COUNTERS; i++)
		if (rscope_metrics[i].headline || i == RSCOPE_SAMPLED)
			roster->counters[roster->counter_count++] = i;
	rscope_hash_init(&roster->peers,
			 sizeof(struct member) + roster->counter_count * sizeof(uint64_t));
}

void rscope_roster_free(struct rscope_roster *roster)
{
	rscope_hash_clear(&roster->peers);
	free(roster->listed.items);
}

static bool is_recent(uint64_t ns, uint64_t now_ns)
{
	return ns && rscope_elapsed(ns, now_ns) <= RSCOPE_TROUBLE_NS;
}

static void assess(struct member *member, const struct rscope_peer *peer, uint64_t now_ns,
		   float fading)
{
	uint64_t faults = rscope_faults(&peer->tally),
		 signs = rscope_congestion_signs(&peer->tally);

	if (faults > member->faults)
		member->faulty_ns = now_ns;
	if (signs > member->congestion_signs)
		member->congested_ns = now_ns;
	member->recent_faults =
		member->recent_faults * fading + (float)rscope_elapsed(member->faults, faults);
	member->faults = faults;
	member->congestion_signs = signs;
	if (is_recent(member->faulty_ns, now_ns))
		member->claim = FAULTY;
	else if (is_recent(member->congested_ns, now_ns))
		member->claim = CONGESTED;
	else
		member->claim = peer->live_flows ? HEALTHY : IDLE;
}

/* A peer that is slow or has fallen silent may have no count that shows it. */
static void heed_findings(struct rscope_roster *roster, const struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(finding, &snapshot->findings) {
		enum claim claim = finding->severity == RSCOPE_ERROR ? FAILING : WARNED_OF;

		if (finding->ended_ns || finding->severity == RSCOPE_INFO)
			continue;
		for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++) {
			struct rscope_key hosts = rscope_flow_hosts(finding->flows[i]);
			struct member *member = rscope_hash_find(&roster->peers, &hosts);

			if (member && member->claim < claim)
				member->claim = claim;
		}
	}
}

/* Among peers with no faults, those that are listed stay, and the busiest come next. */
static float weight_of(const struct member *member, const struct rscope_peer *peer)
{
	if (member->claim >= FAULTY)
		return (member->recent_faults + 1) * (member->listed ? INCUMBENT_FACTOR : 1);
	return member->listed ? INFINITY : (float)peer->tally.counts[RSCOPE_FRAMES];
}

static int strongest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return rscope_compare(b->claim, a->claim) ?: rscope_compare(b->weight, a->weight) ?: rscope_compare(a->index, b->index);
}

static bool is_contender(const struct candidate *candidate)
{
	return candidate->claim > HEALTHY ||
	       (candidate->claim == HEALTHY && candidate->member->listed);
}

/* Most peers are healthy and off the list, and need no sorting while others fill it. */
static void choose(struct candidate *all, size_t count, size_t room)
{
	size_t contenders = 0;

	for (size_t i = 0; i < count; i++) {
		struct candidate candidate = all[i];

		if (!is_contender(&candidate))
			continue;
		all[i] = all[contenders];
		all[contenders++] = candidate;
	}
	if (count > room)
		qsort(all, contenders < room ? count : contenders, sizeof(*all), strongest_first);
	for (size_t i = 0; i < count; i++)
		all[i].member->listed = i < room;
}

static void follow_rtts(struct member *member, struct rscope_slim_histogram rtt,
			struct rscope_histogram *rest)
{
	uint32_t buckets[RSCOPE_EXPORTED_BUCKETS] = { 0 };

	for (int i = 0; i < rtt.count; i++)
		buckets[(rtt.first + i) / RSCOPE_RTT_STEPS] += rtt.buckets[i];
	for (size_t i = 0; i < RSCOPE_EXPORTED_BUCKETS; i++) {
		int32_t gain = (int32_t)(buckets[i] - member->buckets[i]);

		member->buckets[i] = buckets[i];
		if (gain <= 0 || member->listed)
			continue;
		rest->buckets[i * RSCOPE_RTT_STEPS] += gain;
		rest->samples += gain;
	}
	rest->sum_ns += member->listed ? 0 : rscope_elapsed(member->rtt_sum_ns, rtt.sum_ns);
	member->rtt_sum_ns = rtt.sum_ns;
}

static void follow(struct rscope_roster *roster, struct member *member,
		   const struct rscope_peer *peer)
{
	roster->has_rest |= !member->listed;
	for (size_t i = 0; i < roster->counter_count; i++) {
		uint64_t count = peer->tally.counts[roster->counters[i]];

		if (!member->listed)
			roster->rest.tally.counts[roster->counters[i]] +=
				rscope_elapsed(member->counts[i], count);
		member->counts[i] = count;
	}
	if (peer->rtt.sum_ns != member->rtt_sum_ns)
		follow_rtts(member, peer->rtt, &roster->rest_rtts[peer->vantage % RSCOPE_VANTAGES]);
}

/* Gives each of the snapshot's peers its member, and forgets the others. */
static int call_roll(struct rscope_roster *roster, const struct rscope_snapshot *snapshot,
		     struct member **members)
{
	uint64_t now_ns = rscope_max(snapshot->now_ns, 1);
	float fading = expf(-(float)rscope_elapsed(roster->previous_ns, now_ns) /
			    (float)RSCOPE_TROUBLE_NS);
	struct member *member;

	roster->round++;
	roster->previous_ns = now_ns;
	for (size_t i = 0; i < snapshot->peers.count; i++) {
		const struct rscope_peer *peer = snapshot->peers.items[i];

		members[i] = rscope_hash_find_or_add(
			&roster->peers, &(struct rscope_key){ peer->src, peer->dst, 0, 0 });
		if (!members[i])
			return -ENOMEM;
		members[i]->round = roster->round;
		assess(members[i], peer, now_ns, fading);
	}
	if (roster->peers.count == snapshot->peers.count)
		return 0;
	rscope_hash_for_each(member, &roster->peers)
		if (member->round != roster->round)
			rscope_hash_remove(&roster->peers, member);
	return 0;
}

static int list(struct rscope_roster *roster, const struct rscope_snapshot *snapshot,
		struct member **members)
{
	for (size_t i = 0; i < snapshot->peers.count; i++) {
		const struct rscope_peer **place;

		follow(roster, members[i], snapshot->peers.items[i]);
		if (!members[i]->listed)
			continue;
		place = rscope_list_add(&roster->listed);
		if (!place)
			return -ENOMEM;
		*place = snapshot->peers.items[i];
	}
	return 0;
}

int rscope_roster_update(struct rscope_roster *roster, const struct rscope_snapshot *snapshot,
			 size_t room)
{
	size_t count = snapshot->peers.count;
	struct member **members = calloc(count + 1, sizeof(struct member *));
	struct candidate *candidates = calloc(count + 1, sizeof(*candidates));
	int err = members && candidates ? call_roll(roster, snapshot, members) : -ENOMEM;

	roster->listed.count = 0;
	if (!err) {
		heed_findings(roster, snapshot);
		for (size_t i = 0; i < count; i++)
			candidates[i] = (struct candidate){ members[i], i, members[i]->claim,
							    weight_of(members[i],
								      snapshot->peers.items[i]) };
		choose(candidates, count, room);
		err = list(roster, snapshot, members);
	}
	free(candidates);
	free(members);
	return err;
}
