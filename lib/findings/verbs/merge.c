// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/verbs/merge.h"

#include <string.h>

#include "findings/verbs/qps.h"

static bool is_of_job(const struct rscope_finding *finding)
{
	return rscope_owner_is_known(&finding->owner);
}

static bool is_of_port(const struct rscope_finding *finding)
{
	return *finding->port.s && !is_of_job(finding);
}

static bool is_of_packets(const struct rscope_finding *finding)
{
	return !*finding->port.s && !is_of_job(finding);
}

bool rscope_supersedes(const struct rscope_finding *finding, const struct rscope_finding *counted)
{
	return is_of_job(finding) && is_of_port(counted) && !counted->qps.count &&
	       !strcmp(finding->id, counted->id) && !strcmp(finding->port.s, counted->port.s) &&
	       finding->began_ns <= counted->active_ns + RSCOPE_SAME_TIME_NS &&
	       counted->active_ns <= finding->active_ns + RSCOPE_SAME_TIME_NS;
}

static void take_figures(struct rscope_finding *finding, const struct rscope_finding *other)
{
	for (int i = 0; i < RSCOPE_FINDING_FIGURES && other->figures[i].name; i++)
		if (!rscope_is_cited(finding, other->figures[i].name))
			rscope_cite(finding, other->figures[i].name, other->figures[i].value);
}

static void take_counters(struct rscope_finding *finding, const struct rscope_finding *counted)
{
	take_figures(finding, counted);
	rscope_say(finding, " The port's counters agree.");
}

static bool is_seen_in(const struct rscope_finding *finding, const struct rscope_finding *packets)
{
	const struct rscope_owner *owner = rscope_finding_owner(packets);

	return is_of_packets(packets) && !strcmp(finding->id, packets->id) && *finding->dst.s &&
	       (!strcmp(finding->dst.s, packets->dst.s) ||
		!strcmp(finding->dst.s, packets->src.s)) &&
	       (!*finding->src.s || !strcmp(finding->src.s, packets->src.s) ||
		!strcmp(finding->src.s, packets->dst.s)) &&
	       (!owner || rscope_is_same_job(owner, &finding->owner));
}

static void take_job(struct rscope_finding *packets, const struct rscope_finding *finding)
{
	packets->severity = rscope_max(packets->severity, finding->severity);
	packets->qps = finding->qps;
	rscope_say(packets, " On this host: %s", finding->evidence);
}

static void drop_marked(struct rscope_snapshot *snapshot)
{
	size_t kept = 0;

	rscope_list_for_each(finding, &snapshot->findings)
		if (finding->id)
			memmove(&snapshot->findings.items[kept++], finding, sizeof(*finding));
	snapshot->findings.count = kept;
}

void rscope_merge_findings(struct rscope_snapshot *snapshot)
{
	bool has_dropped = false;

	rscope_list_for_each(other, &snapshot->findings) {
		bool is_superseded = false;

		if (!other->id || is_of_job(other) || !snapshot->host.present)
			continue;
		rscope_list_for_each(finding, &snapshot->findings) {
			if (!finding->id || !is_of_job(finding))
				continue;
			if (rscope_supersedes(finding, other)) {
				take_counters(finding, other);
				is_superseded = has_dropped = true;
			} else if (is_seen_in(finding, other)) {
				take_job(other, finding);
				finding->id = NULL;
				has_dropped = true;
			}
		}
		if (is_superseded)
			other->id = NULL;
	}
	if (has_dropped)
		drop_marked(snapshot);
}
