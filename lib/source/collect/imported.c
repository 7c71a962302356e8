// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finishes a snapshot that was read from JSON, and not from the engine's tables. */
#include "source/collect/parts.h"

void rscope_filter_imported(struct rscope_snapshot *snapshot, const struct rscope_filter *filter)
{
	size_t flows = 0;

	if (!rscope_filter_is_set(filter))
		return;
	snapshot->filtered = true;
	snapshot->totals = (struct rscope_tally){ 0 };
	snapshot->live_flows = snapshot->summed.count = snapshot->joined.count = 0;
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (!rscope_filter_passes(filter, flow))
			continue;
		snapshot->flows.items[flows++] = flow;
		snapshot->live_flows += !flow->retired;
		rscope_tally_add(&snapshot->totals, &flow->tally);
	}
	snapshot->flows.count = flows;
	rscope_filter_host(filter, &snapshot->host);
	rscope_filter_findings(filter, snapshot);
}

int rscope_collect_imported(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	int err = 0;

	rscope_note_filter_limits(&collector->options.filter, snapshot);
	rscope_filter_imported(snapshot, &collector->options.filter);
	collector->options.idle_ns = 0;
	rscope_peers_free(collector);
	for (size_t i = 0; i < snapshot->flows.count && !err; i++)
		if (snapshot->flows.items[i]->retired)
			err = rscope_peers_retire(collector, snapshot->flows.items[i]);
	return err ?: rscope_collect_peers(collector);
}
