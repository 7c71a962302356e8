// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/finding.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/hash.h"

const char *rscope_severity_name(enum rscope_severity severity)
{
	static const char *const names[] = { "info", "warning", "error" };

	return names[severity];
}

const char *rscope_place_name(enum rscope_place place)
{
	static const char *const names[] = {
		[RSCOPE_REQUESTERS_SIDE] = "requester",
		[RSCOPE_RESPONDERS_SIDE] = "responder",
		[RSCOPE_BOTH_SIDES] = "both",
	};

	return names[place];
}

const char *rscope_lost_name(enum rscope_lost lost)
{
	static const char *const names[RSCOPE_LOST_WAYS] = {
		[RSCOPE_LOST_REQUESTS] = "requests",
		[RSCOPE_LOST_RESPONSES] = "responses",
		[RSCOPE_LOST_BOTH] = "both",
		[RSCOPE_LOST_EITHER] = "either",
	};

	return names[lost];
}

struct rscope_subject rscope_finding_subject(const struct rscope_finding *finding)
{
	bool backwards = finding->lost == RSCOPE_LOST_RESPONSES;
	const char *src = backwards ? finding->dst.s : finding->src.s;
	const char *dst = backwards ? finding->src.s : finding->dst.s;
	struct rscope_subject subject = { "" };
	size_t used = 0;

	if (finding->host)
		used = snprintf(subject.s, sizeof(subject.s), "on %.63s%s", finding->host,
				*finding->port.s || *src || *dst ? ", " : "");
	if (*finding->port.s)
		snprintf(subject.s + used, sizeof(subject.s) - used, "%s%s%s", finding->port.s,
			 *dst ? " -> " : "", dst);
	else if (*src || *dst)
		snprintf(subject.s + used, sizeof(subject.s) - used, "%s %s %s", *src ? src : "*",
			 finding->lost >= RSCOPE_LOST_BOTH ? "<->" : "->", *dst ? dst : "*");
	return subject;
}

const struct rscope_owner *rscope_finding_owner(const struct rscope_finding *finding)
{
	if (rscope_owner_is_known(&finding->owner))
		return &finding->owner;
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (finding->flows[i]->owner)
			return finding->flows[i]->owner;
	for (size_t i = 0; i < rscope_named_count(&finding->qps); i++)
		if (rscope_owner_is_known(&finding->qps.first[i].owner))
			return &finding->qps.first[i].owner;
	return NULL;
}

struct rscope_key rscope_finding_key(const struct rscope_finding *finding)
{
	if (rscope_owner_is_known(&finding->owner))
		return rscope_text_key("%s %s %s", finding->id, finding->port.s,
				       rscope_job_text(&finding->owner).s);
	return rscope_text_key("%s %s %s %s", finding->id, finding->port.s, finding->src.s,
			       finding->dst.s);
}

int rscope_keep_finding(struct rscope_kept_finding *kept, const struct rscope_finding *finding)
{
	/* A flow's iWARP state goes with it, and its name needs only to know that it had one. */
	static struct rscope_iwarp no_state;
	__typeof__(kept->flows) flows;
	int count = 0;

	while (count < RSCOPE_FINDING_FLOWS && finding->flows[count])
		count++;
	flows = reallocarray(kept->flows, count ?: 1, sizeof(*flows));
	if (!flows)
		return -ENOMEM;
	kept->flows = flows;
	kept->finding = *finding;
	for (int i = 0; i < count; i++) {
		struct rscope_flow *flow = &flows[i].flow;

		*flow = *finding->flows[i];
		flows[i].owner = *rscope_flow_owner(flow);
		flow->owner = flow->owner ? &flows[i].owner : NULL;
		flow->iwarp = flow->iwarp ? &no_state : NULL;
		flow->rtt = (struct rscope_slim_histogram){ 0 };
		kept->finding.flows[i] = flow;
	}
	return 0;
}

static int worst_first(const void *left, const void *right)
{
	const struct rscope_finding *a = left, *b = right;

	return rscope_compare(b->severity, a->severity) ?:
	       rscope_compare(a->began_ns, b->began_ns) ?:
	       strcmp(a->id, b->id) ?:
	       strcmp(a->port.s, b->port.s) ?: strcmp(a->src.s, b->src.s) ?:
	       strcmp(a->dst.s, b->dst.s) ?:
	       strcmp(a->evidence, b->evidence) ?: strcmp(a->host ?: "", b->host ?: "");
}

void rscope_sort_findings(struct rscope_snapshot *snapshot)
{
	rscope_list_sort(&snapshot->findings, worst_first);
}
