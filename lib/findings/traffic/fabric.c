// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings that come from comparing flows or peers, and from frames that belong to no flow. */
#include <errno.h>
#include <string.h>

#include "findings/rules.h"
#include "model/metrics.h"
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

static int report_slow_peer(struct rscope_snapshot *snapshot, struct rscope_hash *slow,
			    const struct timed_peer *timed, uint64_t usual_ns, size_t others)
{
	const struct rscope_peer *peer = timed->peer;
	size_t *index =
		rscope_hash_find_or_add(slow, &(struct rscope_key){ peer->src, peer->dst, 0, 0 });
	struct rscope_finding *finding = rscope_add_finding(
		snapshot, "slow-peer", RSCOPE_WARNING,
		"Unless the peer is simply further away, look for a queue or pause on the path to it, a link that came up at a lower speed, or a responder that is short of PCIe bandwidth or CPU.");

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
static int judge_peers(struct rscope_snapshot *snapshot, struct rscope_hash *slow,
		       struct timed_peer *peers, size_t count)
{
	int err = 0;

	if (count <= SLOW_PEER_OTHERS)
		return 0;
	qsort(peers, count, sizeof(*peers), fastest_first);
	/* For any peer in the slower half, this is the median of the others. */
	for (size_t usual = (count - 1) / 2, i = usual + 1; i < count && !err; i++)
		if (peers[i].median_ns > peers[usual].median_ns * SLOW_PEER_FACTOR &&
		    peers[i].median_ns > peers[usual].median_ns + SLOW_PEER_MARGIN_NS)
			err = report_slow_peer(snapshot, slow, &peers[i], peers[usual].median_ns,
					       count - 1);
	return err;
}

static int find_slow_peers(struct rscope_snapshot *snapshot)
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
				(struct timed_peer){ peer, rscope_quantile(&peer->rtt, 0.5) };
		if (i + 1 < snapshot->peers.count &&
		    !memcmp(&peer->src, &snapshot->peers.items[i + 1]->src, sizeof(peer->src)))
			continue;
		err = judge_peers(snapshot, &slow, timed, count);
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

static int find_pause_storms(struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->pauses.count; i++) {
		const struct rscope_pause *pause = &snapshot->pauses.items[i];
		const struct rscope_pause_class *counts = &pause->counts;
		struct rscope_finding *finding;

		if (!counts->storm_ns)
			continue;
		finding = rscope_add_finding(
			snapshot, "pfc-storm", RSCOPE_WARNING,
			"The sender of these frames is not draining. If it is a host, look at its PCIe link and its NIC's firmware; if a switch, follow the pause to the next hop. Turn on the PFC watchdog.");
		if (!finding)
			return -ENOMEM;
		finding->began_ns = counts->storm_ns;
		finding->src = rscope_mac_text(pause->sender);
		rscope_cite(finding, "frames", counts->storm_stops);
		rscope_cite(finding, "duration_ns", counts->storm_end_ns - counts->storm_ns);
		rscope_say(finding, "%s sent %s in a row over %s, stopping ", finding->src.s,
			   PLURAL(counts->storm_stops, "pause frame"),
			   rscope_duration_text(counts->storm_end_ns - counts->storm_ns).s);
		if (pause->priority == RSCOPE_LINK_PAUSE) {
			rscope_say(finding, "the whole link.");
		} else {
			rscope_cite(finding, "priority", pause->priority);
			rscope_say(finding, "priority %u.", pause->priority);
		}
	}
	return 0;
}

/* For the dead ends of one sender. */
static int report_dead_ends(struct rscope_snapshot *snapshot, const struct rscope_dead_end *ends,
			    size_t count)
{
	struct rscope_finding *finding = rscope_add_finding(
		snapshot, "unroutable-rocev1", RSCOPE_ERROR,
		"Use RoCEv2, which is routed. Find the RoCE v2 GID of this address with 'ibv_devinfo -v', and give its index to the application (NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x). For the RDMA CM, set default_roce_mode.");
	uint64_t packets = 0;

	if (!finding)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		finding->began_ns = rscope_earlier(finding->began_ns, ends[i].hop.first_ns);
		rscope_name_hosts(finding, &ends[i].src, &ends[i].dst, i);
		packets += ends[i].hop.packets;
	}
	rscope_cite(finding, rscope_metrics[RSCOPE_FRAMES].name, packets);
	rscope_say(finding, "%s for %s went to the router ", PLURAL(packets, "RoCEv1 packet"),
		   count > 1 ? PLURAL(count, "host") : finding->dst.s);
	if (rscope_addr_is_ipv4(&ends->router))
		rscope_say(finding, "%s ", rscope_addr_text(&ends->router).s);
	rscope_say(finding,
		   "at %s, and nothing came back. RoCEv1 has no IP header, so routers drop it.",
		   rscope_mac_text(ends->hop.mac).s);
	return 0;
}

static int find_dead_ends(struct rscope_snapshot *snapshot)
{
	const struct rscope_dead_end *ends = snapshot->dead_ends.items;
	int err = 0;

	for (size_t start = 0, end = 1; end <= snapshot->dead_ends.count && !err; end++) {
		if (end < snapshot->dead_ends.count &&
		    rscope_addr_equal(&ends[end].src, &ends[start].src))
			continue;
		err = report_dead_ends(snapshot, ends + start, end - start);
		start = end;
	}
	return err;
}

static int judge_members(struct rscope_snapshot *snapshot, const struct rscope_group *group)
{
	struct rscope_finding *finding = NULL;
	uint64_t stalled = 0, most_missed = 0;

	for (size_t i = 0; i < group->members.count; i++) {
		const struct rscope_member *member = &group->members.items[i];

		if (!member->stalled)
			continue;
		finding =
			finding
				?: rscope_add_finding(
					   snapshot, "multicast-member-stalled", RSCOPE_WARNING,
					   "Check the switch's IGMP or MLD snooping table for that port ('bridge mdb show' on Linux). With snooping on and no querier, memberships expire.");
		if (!finding)
			return -ENOMEM;
		finding->began_ns = rscope_earlier(finding->began_ns, member->since_ns);
		most_missed = rscope_max(most_missed, member->missed);
		if (stalled++ < RSCOPE_FINDING_FLOWS)
			rscope_say(finding, "%s on %s is a member, but had none of the last %s. ",
				   rscope_addr_text(&member->host).s,
				   rscope_interface_text(snapshot, member->interface).s,
				   PLURAL(member->missed, "packet"));
	}
	if (!finding)
		return 0;
	finding->dst = rscope_addr_text(&group->address);
	rscope_cite(finding, "members", stalled);
	rscope_cite(finding, "missed", most_missed);
	rscope_say(finding, "In all, %" PRIu64 " of %s.", stalled,
		   PLURAL(group->members.count, "member"));
	for (size_t i = 0; i < snapshot->flows.count; i++)
		if (!memcmp(&snapshot->flows.items[i]->dst, &group->address,
			    sizeof(group->address)))
			rscope_name_flow(finding, snapshot->flows.items[i]);
	return 0;
}

static int find_full_table(struct rscope_snapshot *snapshot)
{
	uint64_t untracked = snapshot->totals.counts[RSCOPE_UNTRACKED];
	struct rscope_finding *finding;

	if (!untracked)
		return 0;
	finding = rscope_add_finding(snapshot, "table-full", RSCOPE_WARNING,
				     "Raise --max-flows, or when live, lower --idle-timeout.");
	if (!finding)
		return -ENOMEM;
	finding->began_ns = snapshot->totals.began_ns[RSCOPE_SIGN_TABLE_FULL];
	rscope_cite(finding, rscope_metrics[RSCOPE_UNTRACKED].name, untracked);
	rscope_cite(finding, "max_flows", snapshot->max_flows);
	rscope_say(
		finding,
		"The flow table was full at --max-flows %u, and %s went untracked: in the totals, but with no gaps, resends or RTT.",
		snapshot->max_flows, PLURAL(untracked, "packet"));
	return 0;
}

int rscope_apply_fabric_rules(struct rscope_snapshot *snapshot)
{
	int err = rscope_find_shared_ports(snapshot);

	err = err ?: find_slow_peers(snapshot);
	err = err ?: find_pause_storms(snapshot);
	err = err ?: find_dead_ends(snapshot);
	for (size_t i = 0; i < snapshot->groups.count && !err; i++)
		err = judge_members(snapshot, &snapshot->groups.items[i]);
	return err ?: find_full_table(snapshot);
}
