// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A router or a switch does not pass the packets on. */
#include <errno.h>
#include <string.h>

#include "findings/registry.h"
#include "model/metrics.h"

/* For the dead ends of one sender. */
static int report_dead_ends(struct rscope_snapshot *snapshot,
			    const struct rscope_finding_kind *kind,
			    const struct rscope_dead_end *ends, size_t count)
{
	struct rscope_finding *finding = rscope_add_finding(snapshot, kind);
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

static int find_dead_ends(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	const struct rscope_dead_end *ends = snapshot->dead_ends.items;
	int err = 0;

	for (size_t start = 0, end = 1; end <= snapshot->dead_ends.count && !err; end++) {
		if (end < snapshot->dead_ends.count &&
		    rscope_addr_equal(&ends[end].src, &ends[start].src))
			continue;
		err = report_dead_ends(snapshot, kind, ends + start, end - start);
		start = end;
	}
	return err;
}

static int judge_members(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
			 const struct rscope_group *group)
{
	struct rscope_finding *finding = NULL;
	uint64_t stalled = 0, most_missed = 0;

	for (size_t i = 0; i < group->members.count; i++) {
		const struct rscope_member *member = &group->members.items[i];

		if (!member->stalled)
			continue;
		finding = finding ?: rscope_add_finding(snapshot, kind);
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

static int find_stalled_members(struct rscope_snapshot *snapshot,
				const struct rscope_finding_kind *kind)
{
	int err = 0;

	for (size_t i = 0; i < snapshot->groups.count && !err; i++)
		err = judge_members(snapshot, kind, &snapshot->groups.items[i]);
	return err;
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "unroutable-rocev1",
		.severity = RSCOPE_ERROR,
		.find = find_dead_ends,
		.advice = { "Use RoCEv2, which is routed. Find the RoCE v2 GID of this address with 'ibv_devinfo -v', and give its index to the application (NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x). For the RDMA CM, set default_roce_mode." },
	},
	{
		.id = "multicast-member-stalled",
		.severity = RSCOPE_WARNING,
		.find = find_stalled_members,
		.advice = { "Check the switch's IGMP or MLD snooping table for that port ('bridge mdb show' on Linux). With snooping on and no querier, memberships expire." },
	},
};

const struct rscope_finding_kinds rscope_forwarding_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
