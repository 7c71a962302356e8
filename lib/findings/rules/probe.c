// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A probe finds that some source ports, DSCPs or sizes do not get through. */
#include <stdio.h>
#include <string.h>

#include "findings/probe/verdicts.h"
#include "findings/registry.h"

#define NAMED_VALUES 16

/* IP, UDP, BTH, RETH and the ICRC. */
#define IPV4_OVERHEAD 60
#define IPV6_OVERHEAD 80

static void say_values(struct rscope_finding *finding, const struct rscope_case_values *list)
{
	for (int i = 0; i < list->count && i < NAMED_VALUES; i++)
		rscope_say(finding, "%s%u", i ? ", " : "", list->values[i]);
	if (list->count > NAMED_VALUES)
		rscope_say(finding, " and %u more", list->count - NAMED_VALUES);
}

static void say_losses(struct rscope_finding *finding, const struct rscope_probe_series *series)
{
	struct rscope_probe_case dead =
		rscope_sum_cases(series, RSCOPE_CASE_DEAD, RSCOPE_CASE_DEAD);
	struct rscope_probe_case lossy =
		rscope_sum_cases(series, RSCOPE_CASE_LOSSY, RSCOPE_CASE_LOSSY);
	struct rscope_probe_case rest =
		rscope_sum_cases(series, RSCOPE_CASE_FINE, RSCOPE_CASE_SLOW);

	rscope_cite(finding, "sent", dead.sent + lossy.sent);
	rscope_cite(finding, "lost", dead.lost + lossy.lost);
	rscope_cite(finding, "dead", dead.value);
	rscope_say(finding, ": ");
	say_values(finding, &series->losing);
	rscope_say(finding, ".");
	if (dead.value)
		rscope_say(finding, " On %u of them, none of %u packets arrived.", dead.value,
			   dead.sent);
	if (lossy.value)
		rscope_say(finding, " On %u of them, %u of %u were lost, which is %s.", lossy.value,
			   lossy.lost, lossy.sent, rscope_loss_text(lossy.lost, lossy.sent).s);
	rscope_say(finding, " The others lost %u of %u.", rest.lost, rest.sent);
}

static void say_job(struct rscope_finding *finding, const struct rscope_probe_series *series,
		    enum rscope_case_verdict best, enum rscope_case_verdict worst)
{
	struct rscope_case_values hit = { 0 };
	bool has_job = false;

	rscope_list_for_each(each, &series->cases) {
		has_job |= each->of_job;
		if (each->of_job && each->verdict >= best && each->verdict <= worst)
			hit.values[hit.count++] = each->value;
	}
	if (has_job)
		rscope_say(finding, " The job uses %s", hit.count ? "" : "none of them");
	say_values(finding, &hit);
	rscope_say(finding, "%s", has_job ? "." : "");
}

static void say_flow(struct rscope_finding *finding, uint16_t source_port, unsigned int dscp)
{
	rscope_say(finding, " One such flow is UDP from %s port %u to %s port %u, with DSCP %u.",
		   finding->src.s, source_port, finding->dst.s, RSCOPE_PORT_ROCE, dscp);
}

static bool loses_on_ports(const struct rscope_probe *probe,
			   const struct rscope_probe_direction *direction)
{
	return direction->ports.losing.count;
}

static void explain_ports(struct rscope_finding *finding, const struct rscope_probe *probe,
			  const struct rscope_probe_direction *direction)
{
	const struct rscope_probe_series *ports = &direction->ports;

	rscope_cite_list(finding, "source_ports", &ports->losing);
	rscope_say(finding, "Packets are lost on %u of %zu UDP source ports", ports->losing.count,
		   ports->cases.count);
	say_losses(finding, ports);
	say_job(finding, ports, RSCOPE_CASE_LOSSY, RSCOPE_CASE_DEAD);
	say_flow(finding, ports->losing.values[0], direction->dscp);
}

static bool loses_on_dscps(const struct rscope_probe *probe,
			   const struct rscope_probe_direction *direction)
{
	return direction->dscps.losing.count;
}

static void explain_dscps(struct rscope_finding *finding, const struct rscope_probe *probe,
			  const struct rscope_probe_direction *direction)
{
	const struct rscope_probe_series *dscps = &direction->dscps;

	rscope_cite_list(finding, "dscps", &dscps->losing);
	rscope_say(finding, "Packets are lost on %u of %zu DSCPs", dscps->losing.count,
		   dscps->cases.count);
	say_losses(finding, dscps);
	say_job(finding, dscps, RSCOPE_CASE_LOSSY, RSCOPE_CASE_DEAD);
	say_flow(finding, direction->source_port, dscps->losing.values[0]);
}

static bool is_slow(const struct rscope_probe *probe,
		    const struct rscope_probe_direction *direction)
{
	return rscope_slow_series(direction);
}

static void explain_slowness(struct rscope_finding *finding, const struct rscope_probe *probe,
			     const struct rscope_probe_direction *direction)
{
	const struct rscope_probe_series *series = rscope_slow_series(direction);
	uint64_t slowest_ns =
		rscope_sum_cases(series, RSCOPE_CASE_SLOW, RSCOPE_CASE_SLOW).median_ns;
	bool by_port = series == &direction->ports;

	rscope_cite_list(finding, "source_ports", &direction->ports.slow);
	rscope_cite_list(finding, "dscps", &direction->dscps.slow);
	rscope_cite(finding, "latency_ns", slowest_ns);
	rscope_cite(finding, "usual_ns", series->usual_ns);
	rscope_say(finding, "A round trip takes up to %s, where %s is usual, on %u of %zu %s: ",
		   rscope_duration_text(slowest_ns).s, rscope_duration_text(series->usual_ns).s,
		   series->slow.count, series->cases.count, by_port ? "UDP source ports" : "DSCPs");
	say_values(finding, &series->slow);
	rscope_say(finding, ". All the ACKs came back by one path.");
	say_job(finding, series, RSCOPE_CASE_SLOW, RSCOPE_CASE_SLOW);
	say_flow(finding, by_port ? series->slow.values[0] : direction->source_port,
		 by_port ? direction->dscp : series->slow.values[0]);
}

static bool loses_large_packets(const struct rscope_probe *probe,
				const struct rscope_probe_direction *direction)
{
	return direction->sizes.cases.count && direction->largest_payload < probe->mtu &&
	       !*probe->trouble;
}

static void explain_size(struct rscope_finding *finding, const struct rscope_probe *probe,
			 const struct rscope_probe_direction *direction)
{
	uint32_t overhead = rscope_addr_is_ipv4(&direction->src) ? IPV4_OVERHEAD : IPV6_OVERHEAD;

	rscope_cite(finding, "largest_payload", direction->largest_payload);
	rscope_cite(finding, "mtu", probe->mtu);
	rscope_say(
		finding,
		"A payload of %u bytes arrives, and no larger one that was tried does, up to %u.",
		direction->largest_payload, probe->mtu);
	if (direction->source_port)
		rscope_say(finding, " So the path passes IP packets of %u bytes, and must pass %u.",
			   direction->largest_payload + overhead, probe->mtu + overhead);
	rscope_advise(
		finding,
		probe->fabric == RSCOPE_ON_INFINIBAND
			? "Compare NeighborMTU on each port of the path ('ibtracert', 'smpquery portinfo') with the ends' active MTU."
			: "Give the network team both addresses and these sizes, and have the MTU raised on every switch port and router interface in that direction. Until then, lower the MTU of both hosts' interfaces.");
}

static bool loses_everywhere(const struct rscope_probe *probe,
			     const struct rscope_probe_direction *direction)
{
	return rscope_loses_everywhere(direction);
}

static void explain_loss(struct rscope_finding *finding, const struct rscope_probe *probe,
			 const struct rscope_probe_direction *direction)
{
	struct rscope_probe_case all = rscope_background(direction);
	struct rscope_probe_case sizes =
		rscope_sum_cases(&direction->sizes, RSCOPE_CASE_FINE, RSCOPE_CASE_FINE);

	rscope_cite(finding, "sent", all.sent);
	rscope_cite(finding, "lost", all.lost);
	rscope_say(finding,
		   "%u of %u packets were lost, which is %s, and no path or class explains them.",
		   all.lost, all.sent, rscope_loss_text(all.lost, all.sent).s);
	if (!direction->loses_acks)
		rscope_say(finding, " Of those, %u were among the %u larger ones.", sizes.lost,
			   sizes.sent);
	rscope_advise(
		finding,
		"Look at what all paths share: each host's cable and its switch port. Give the network team both addresses, and ask for the CRC errors and discards there.");
}

static bool is_asked_pair_dead(const struct rscope_probe *probe,
			       const struct rscope_probe_direction *direction)
{
	return direction == probe->directions && probe->pairs.count && !probe->pairs.items->works &&
	       direction[0].reached && direction[1].reached;
}

static bool is_silent(const struct rscope_probe *probe,
		      const struct rscope_probe_direction *direction)
{
	return !*probe->trouble &&
	       ((direction->tried && !direction->reached) || is_asked_pair_dead(probe, direction));
}

static void explain_silence(struct rscope_finding *finding, const struct rscope_probe *probe,
			    const struct rscope_probe_direction *direction)
{
	const struct rscope_gid_pair *asked = probe->pairs.items;
	const struct rscope_probe_direction *other =
		&probe->directions[direction == probe->directions];

	rscope_advise(
		finding,
		probe->fabric == RSCOPE_ON_INFINIBAND
			? RSCOPE_CHECK_THE_IB_PEER
			: "TCP passes between the hosts, so both are up. Run 'rdmascope doctor --peer ADDR' for the route and the GID. Then give the network team both addresses, and ask what drops RDMA (UDP port 4791 for RoCEv2) in that direction.");
	if (direction->reached) {
		finding->src = rscope_addr_text(&asked->local.address);
		finding->dst = rscope_addr_text(&asked->remote.address);
		rscope_say(
			finding,
			"GID index %u here does not work with index %u there: %s. %s and %s do work.",
			asked->local.index, asked->remote.index, asked->trouble,
			rscope_addr_text(&direction->src).s, rscope_addr_text(&direction->dst).s);
		return;
	}
	rscope_say(finding, "Nothing arrives");
	if (asked)
		rscope_say(finding, " with any GID pair. With this one, %s", asked->trouble);
	rscope_say(finding, ".%s", other->reached ? " The other direction works." : "");
}

static bool was_not_done(const struct rscope_probe *probe,
			 const struct rscope_probe_direction *direction)
{
	return *probe->trouble && direction == probe->directions;
}

static void explain_trouble(struct rscope_finding *finding, const struct rscope_probe *probe,
			    const struct rscope_probe_direction *direction)
{
	rscope_say(finding, "%s was not tested in full: %s.", probe->target, probe->trouble);
}

const struct rscope_probe_rule rscope_probed_silence = { is_silent, explain_silence };
const struct rscope_probe_rule rscope_probed_loss = { loses_everywhere, explain_loss };
const struct rscope_probe_rule rscope_probed_size = { loses_large_packets, explain_size };

static const struct rscope_finding_kind kinds[] = {
	{
		.id = "path-loss",
		.severity = RSCOPE_ERROR,
		.probes = &(const struct rscope_probe_rule){ loses_on_ports, explain_ports },
		.advice = { "Give the network team that flow and the list of ports. Ask which ECMP or bond member those flows hash to at each hop: they share a link, which is down unnoticed or drops. Taking it out of its group mends the job." },
	},
	{
		.id = "class-loss",
		.severity = RSCOPE_ERROR,
		.probes = &(const struct rscope_probe_rule){ loses_on_dscps, explain_dscps },
		.advice = { "Give the network team that flow. Ask which queue the DSCP maps to at each hop, and whether that queue is paused, policed or without buffer, or an ACL drops it. This is harmless if no job uses that DSCP; a traffic class is four times its DSCP." },
	},
	{
		.id = "slow-path",
		.severity = RSCOPE_WARNING,
		.probes = &(const struct rscope_probe_rule){ is_slow, explain_slowness },
		.advice = { "Give the network team that flow and the list. The link or the class that they share has a standing queue, is paused, runs at a lower speed, or is a detour." },
	},
	{
		.id = "probe-failed",
		.severity = RSCOPE_ERROR,
		.probes = &(const struct rscope_probe_rule){ was_not_done, explain_trouble },
		.advice = { "Mend that, and probe again. A lack of other findings says nothing of that host." },
	},
};

const struct rscope_finding_kinds rscope_probe_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };
