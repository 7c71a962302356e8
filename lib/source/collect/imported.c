// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finishes a snapshot that was read from JSON, and not from the engine's tables. */
#include "source/collect/parts.h"

/* A finding that names no flow is about the host, and no filter hides it. */
static bool finding_passes(const struct rscope_filter *filter, const struct rscope_finding *finding)
{
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (rscope_filter_passes(filter, finding->flows[i]))
			return true;
	return !finding->flows[0];
}

static void apply_filter(struct rscope_snapshot *snapshot, const struct rscope_filter *filter)
{
	size_t flows = 0, findings = 0;

	snapshot->filtered = true;
	snapshot->totals = (struct rscope_tally){ 0 };
	snapshot->live_flows = 0;
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (!rscope_filter_passes(filter, flow))
			continue;
		snapshot->flows.items[flows++] = flow;
		snapshot->live_flows += !flow->retired;
		rscope_tally_add(&snapshot->totals, &flow->tally);
	}
	for (size_t i = 0; i < snapshot->findings.count; i++)
		if (finding_passes(filter, &snapshot->findings.items[i]))
			snapshot->findings.items[findings++] = snapshot->findings.items[i];
	snapshot->flows.count = flows;
	snapshot->findings.count = findings;
	rscope_filter_host(filter, &snapshot->host);
}

int rscope_collect_imported(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	int err = 0;

	if (rscope_filter_is_set(&collector->options.filter))
		apply_filter(snapshot, &collector->options.filter);
	collector->options.idle_ns = 0;
	rscope_hash_clear(&collector->peers);
	for (size_t i = 0; i < snapshot->flows.count && !err; i++)
		if (snapshot->flows.items[i]->retired)
			err = rscope_peers_retire(collector, snapshot->flows.items[i]);
	return err ?: rscope_collect_peers(collector);
}
