// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sums flows by their pair of hosts. A peer's counts outlast its flows, so they never go back. */
#include <errno.h>
#include <string.h>

#include "source/collect/parts.h"

struct retired {
	struct rscope_tally tally;
	struct rscope_slim_histogram rtt;
};

struct peer_state {
	struct rscope_peer peer;
	struct retired *retired; /* NULL until one of its flows has gone */
};

void rscope_peers_init(struct rscope_collector *collector)
{
	rscope_hash_init_pooled(&collector->peers, sizeof(struct peer_state));
}

static void release(struct peer_state *state)
{
	free(state->peer.rtt.buckets);
	if (state->retired)
		free(state->retired->rtt.buckets);
	free(state->retired);
}

void rscope_peers_free(struct rscope_collector *collector)
{
	struct peer_state *state;

	rscope_hash_for_each(state, &collector->peers)
		release(state);
	rscope_hash_clear(&collector->peers);
}

static struct peer_state *peer_of(struct rscope_collector *collector,
				  const struct rscope_flow *flow)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);
	struct peer_state *state = rscope_hash_find_or_add(&collector->peers, &hosts);

	if (!state)
		return NULL;
	state->peer.src = hosts.src;
	state->peer.dst = hosts.dst;
	state->peer.vantage = flow->vantage ?: state->peer.vantage;
	return state;
}

int rscope_peers_retire(struct rscope_collector *collector, const struct rscope_flow *flow)
{
	struct peer_state *state = peer_of(collector, flow);

	if (state && !state->retired)
		state->retired = calloc(1, sizeof(*state->retired));
	if (!state || !state->retired)
		return -ENOMEM;
	rscope_tally_add(&state->retired->tally, &flow->tally);
	return rscope_slim_add(&state->retired->rtt, &flow->rtt);
}

/* It keeps its buckets, which the next sum will need again. */
static void empty(struct rscope_slim_histogram *rtt)
{
	rtt->samples = rtt->sum_ns = rtt->min_ns = rtt->max_ns = 0;
	if (rtt->count)
		memset(rtt->buckets, 0, rtt->count * sizeof(*rtt->buckets));
}

static int by_hosts(const void *left, const void *right)
{
	const struct rscope_peer *a = *(const struct rscope_peer *const *)left;
	const struct rscope_peer *b = *(const struct rscope_peer *const *)right;

	return memcmp(&a->src, &b->src, sizeof(a->src)) ?: memcmp(&a->dst, &b->dst, sizeof(a->dst));
}

/* A peer with no flows goes after a long silence, or at once if peers would outnumber flows. */
static bool is_forgettable(const struct rscope_collector *collector, const struct rscope_peer *peer)
{
	return !peer->live_flows &&
	       (!peer->tally.counts[RSCOPE_FRAMES] ||
		collector->peers.count > collector->snapshot->max_flows ||
		rscope_is_idle(collector, peer->tally.last_ns, RSCOPE_LONG_IDLE_FACTOR));
}

int rscope_collect_peers(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	struct peer_state *state;

	snapshot->peers.count = 0;
	collector->live_totals = (struct rscope_tally){ 0 };
	rscope_hash_for_each(state, &collector->peers) {
		state->peer.live_flows = 0;
		state->peer.tally = (struct rscope_tally){ 0 };
		empty(&state->peer.rtt);
	}
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = rscope_flow_in_turn(snapshot, i, sizeof(*flow));

		if (flow->retired)
			continue;
		state = peer_of(collector, flow);
		if (!state || rscope_slim_add(&state->peer.rtt, &flow->rtt))
			return -ENOMEM;
		state->peer.live_flows++;
		rscope_tally_add(&state->peer.tally, &flow->tally);
	}
	rscope_hash_for_each(state, &collector->peers) {
		const struct rscope_peer **shown;

		rscope_tally_add(&collector->live_totals, &state->peer.tally);
		if (state->retired) {
			rscope_tally_add(&state->peer.tally, &state->retired->tally);
			if (rscope_slim_add(&state->peer.rtt, &state->retired->rtt))
				return -ENOMEM;
		}
		if (is_forgettable(collector, &state->peer)) {
			release(state);
			rscope_hash_remove(&collector->peers, state);
			continue;
		}
		shown = rscope_list_add(&snapshot->peers);
		if (!shown)
			return -ENOMEM;
		*shown = &state->peer;
	}
	rscope_list_sort(&snapshot->peers, by_hosts);
	return 0;
}
