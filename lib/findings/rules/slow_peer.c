// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One peer answers far more slowly than the others. */
#include <errno.h>
#include <string.h>

#include "findings/registry.h"
#include "util/hash.h"

#define SLOW_PEER_FACTOR 5
#define SLOW_PEER_MARGIN_NS 20000 /* more than a few switch hops explain */
#define SLOW_PEER_SAMPLES 10
#define SLOW_PEER_OTHERS 2

struct timed_peer {
	const struct rscope_peer *peer;
	uint64_t median_ns;
};

static int fastest_first(const void *left, const void *right)
{
	const struct timed_peer *a = left, *b = right;

	return rscope_compare(a->median_ns, b->median_ns);
}

static int report_slow_peer(struct rscope_snapshot *snapshot,
			    const struct rscope_finding_kind *kind, struct rscope_hash *slow,
			    const struct timed_peer *timed, uint64_t usual_ns, size_t others)
{
	const struct rscope_peer *peer = timed->peer;
	size_t *index =
		rscope_hash_find_or_add(slow, &(struct rscope_key){ peer->src, peer->dst, 0, 0 });
	struct rscope_finding *finding = rscope_add_finding(snapshot, kind);

	if (!index || !finding)
		return -ENOMEM;
	*index = snapshot->findings.count - 1;
	finding->began_ns = peer->tally.first_ns;
	rscope_name_hosts(finding, &peer->src, &peer->dst, false);
	rscope_cite(finding, "rtt_p50_ns", timed->median_ns);
	rscope_cite(finding, "usual_rtt_p50_ns", usual_ns);
	rscope_cite(finding, "samples", peer->rtt.samples);
	rscope_say(finding,
		   "The median RTT is %s, over %s: %.0f times the %s that is usual among %s.",
		   rscope_duration_text(timed->median_ns).s, PLURAL(peer->rtt.samples, "sample"),
		   (double)timed->median_ns / (double)usual_ns, rscope_duration_text(usual_ns).s,
		   PLURAL(others, "other peer"));
	return 0;
}

/* Compares the peers of one requester. */
static int judge_peers(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		       struct rscope_hash *slow, struct timed_peer *peers, size_t count)
{
	int err = 0;

	if (count <= SLOW_PEER_OTHERS)
		return 0;
	qsort(peers, count, sizeof(*peers), fastest_first);
	/* For any peer in the slower half, this is the median of the others. */
	for (size_t usual = (count - 1) / 2, i = usual + 1; i < count && !err; i++)
		if (peers[i].median_ns > peers[usual].median_ns * SLOW_PEER_FACTOR &&
		    peers[i].median_ns > peers[usual].median_ns + SLOW_PEER_MARGIN_NS)
			err = report_slow_peer(snapshot, kind, slow, &peers[i],
					       peers[usual].median_ns, count - 1);
	return err;
}

static int find_slow_peers(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	struct timed_peer *timed = calloc(snapshot->peers.count + 1, sizeof(*timed));
	struct rscope_hash slow;
	size_t count = 0;
	int err = 0;

	if (!timed)
		return -ENOMEM;
	rscope_hash_init(&slow, sizeof(size_t));
	/* The snapshot has one requester's peers together. */
	for (size_t i = 0; i < snapshot->peers.count && !err; i++) {
		const struct rscope_peer *peer = snapshot->peers.items[i];

		if (peer->rtt.samples >= SLOW_PEER_SAMPLES && peer->vantage != RSCOPE_AT_RESPONDER)
			timed[count++] =
				(struct timed_peer){ peer, rscope_slim_quantile(&peer->rtt, 0.5) };
		if (i + 1 < snapshot->peers.count &&
		    !memcmp(&peer->src, &snapshot->peers.items[i + 1]->src, sizeof(peer->src)))
			continue;
		err = judge_peers(snapshot, kind, &slow, timed, count);
		count = 0;
	}
	for (size_t i = 0; i < snapshot->flows.count && slow.count && !err; i++) {
		struct rscope_key hosts = rscope_flow_hosts(snapshot->flows.items[i]);
		const size_t *index = rscope_hash_find(&slow, &hosts);

		if (index)
			rscope_name_flow(&snapshot->findings.items[*index],
					 snapshot->flows.items[i]);
	}
	rscope_hash_clear(&slow);
	free(timed);
	return err;
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "slow-peer",
		.severity = RSCOPE_WARNING,
		.suspects_path = true,
		.find = find_slow_peers,
		.advice = {
			[RSCOPE_ON_ROCE] = "Unless the peer is simply further away, look for a queue or pause on the path to it, a link that came up at a lower speed, or a responder that is short of PCIe bandwidth or CPU.",
			[RSCOPE_ON_INFINIBAND] = "Unless the peer is simply further away, look for a rising PortXmitWait on the path to it, a link that came up slow or narrow ('iblinkinfo'), or a responder that is short of PCIe bandwidth.",
		},
	},
};

const struct rscope_finding_kinds rscope_slow_peer_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
