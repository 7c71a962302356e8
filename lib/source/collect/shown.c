// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gives the collected flows their rates and owners, and lists those that pass the filter. */
#include <errno.h>
#include <string.h>

#include "source/collect/parts.h"

/* Fewer marks than this in one interval are no spell of congestion, however few the packets. */
#define SPELL_SIGNS 10

static bool is_local(const struct rscope_standpoint *standpoint, const struct rscope_addr *addr)
{
	return rscope_hash_find(&standpoint->local_addresses, &(struct rscope_key){ .src = *addr });
}

static enum rscope_vantage vantage_of(const struct rscope_collector *collector,
				      const struct rscope_flow *flow)
{
	const struct rscope_standpoint *standpoint = &collector->standpoint;
	struct rscope_key hosts = rscope_flow_hosts(flow);

	if (collector->snapshot->live) {
		if (is_local(standpoint, &hosts.src))
			return RSCOPE_AT_REQUESTER;
		return is_local(standpoint, &hosts.dst) ? RSCOPE_AT_RESPONDER : RSCOPE_ON_PATH;
	}
	if (!standpoint->whole_host || flow->responses_only)
		return RSCOPE_VANTAGE_UNKNOWN;
	if (flow->origin.direction == RSCOPE_EGRESS)
		return RSCOPE_AT_REQUESTER;
	/* A copy could be on its way out again, or only on its way up from a bond's port. */
	return rscope_flow_count(flow, RSCOPE_CAPTURE_COPIES) ? RSCOPE_VANTAGE_UNKNOWN
							      : RSCOPE_AT_RESPONDER;
}

static void watch_for_congestion(struct rscope_tracked *tracked)
{
	struct rscope_flow *flow = tracked->flow;
	uint64_t packets =
		rscope_elapsed(tracked->previous_packets, rscope_distinct_packets(&flow->tally));
	uint64_t signs =
		rscope_elapsed(tracked->previous_signs, rscope_congestion_signs(&flow->tally));

	tracked->previous_signs += signs;
	flow->is_congested_now =
		signs >= SPELL_SIGNS && signs * 100 >= packets * RSCOPE_CONGESTED_PERCENT;
}

static void measure_rates(const struct rscope_collector *collector, struct rscope_tracked *tracked)
{
	const struct rscope_snapshot *snapshot = collector->snapshot;
	struct rscope_flow *flow = tracked->flow;
	uint64_t bytes = rscope_flow_count(flow, RSCOPE_PAYLOAD_BYTES);
	uint64_t packets = rscope_distinct_packets(&flow->tally);
	uint64_t ns =
		rscope_elapsed(collector->previous_ns ?: snapshot->start_ns, snapshot->now_ns);

	if (snapshot->ended)
		rscope_flow_average(flow);
	if (snapshot->ended || !ns)
		return;
	flow->recent.packets_per_second =
		(double)rscope_elapsed(tracked->previous_packets, packets) * 1e9 / (double)ns;
	flow->recent.bytes_per_second =
		(double)rscope_elapsed(tracked->previous_bytes, bytes) * 1e9 / (double)ns;
	tracked->previous_packets = packets;
	tracked->previous_bytes = bytes;
}

static int gather(struct rscope_collector *collector, const struct rscope_flow *flow)
{
	struct rscope_ranked_flow *ranked = rscope_list_add(&collector->gathered);

	if (!ranked)
		return -ENOMEM;
	*ranked = (struct rscope_ranked_flow){ flow->tally.first_ns, flow };
	return 0;
}

/* Takes the flow over from the index. */
static int keep_retired(struct rscope_collector *collector, struct rscope_flow *flow)
{
	struct rscope_flow **kept = rscope_list_add(&collector->retired);

	if (!kept) {
		rscope_flow_free(flow);
		return -ENOMEM;
	}
	*kept = flow;
	flow->recent.packets_per_second = flow->recent.bytes_per_second = 0;
	collector->snapshot->retired_flows++;
	rscope_tally_add(&collector->retired_totals, &flow->tally);
	return rscope_peers_retire(collector, flow);
}

/* A flow keeps its owner after that has gone, unless a new connection takes the QP number. */
static void note_owner(const struct rscope_standpoint *standpoint, struct rscope_tracked *tracked)
{
	struct rscope_flow *flow = tracked->flow;

	if (tracked->restarts != rscope_flow_count(flow, RSCOPE_RESTARTS))
		rscope_flow_set_owner(flow, NULL);
	tracked->restarts = rscope_flow_count(flow, RSCOPE_RESTARTS);
	/* With no memory for it, it is asked for again next time. */
	if (standpoint->find_owner && !flow->owner)
		rscope_flow_set_owner(flow, standpoint->find_owner(standpoint->context, flow));
}

static int sort_out(struct rscope_collector *collector, struct rscope_tracked *tracked)
{
	struct rscope_flow *flow = tracked->flow;
	bool passes;

	rscope_prefetch_after(collector, tracked);
	flow->vantage = vantage_of(collector, flow);
	flow->before = tracked->traffic;
	tracked->traffic = (struct rscope_traffic){ rscope_flow_count(flow, RSCOPE_FRAMES),
						    rscope_flow_count(flow, RSCOPE_REQUESTS) };
	if (collector->spells.end)
		watch_for_congestion(tracked);
	measure_rates(collector, tracked);
	note_owner(&collector->standpoint, tracked);
	passes = rscope_filter_passes(&collector->options.filter, flow);
	if (!flow->retired) {
		collector->snapshot->live_flows += passes;
		return passes ? gather(collector, flow) : 0;
	}
	rscope_hash_remove(&collector->flows, tracked);
	if (passes)
		return keep_retired(collector, flow);
	rscope_flow_free(flow);
	return 0;
}

static void forget_oldest_retired(struct rscope_collector *collector)
{
	size_t excess = rscope_elapsed(collector->options.keep_retired, collector->retired.count);

	if (!excess)
		return;
	for (size_t i = 0; i < excess; i++)
		rscope_flow_free(collector->retired.items[i]);
	collector->retired.count -= excess;
	memmove(collector->retired.items, collector->retired.items + excess,
		collector->retired.count * sizeof(struct rscope_flow *));
}

static int by_first_packet(const void *left, const void *right)
{
	const struct rscope_ranked_flow *first = left, *second = right;
	const struct rscope_flow *a = first->flow, *b = second->flow;

	if (first->first_ns != second->first_ns)
		return rscope_compare(first->first_ns, second->first_ns);
	return memcmp(&a->src, &b->src, sizeof(a->src)) ?:
	       memcmp(&a->dst, &b->dst, sizeof(a->dst)) ?:
	       rscope_compare(a->dst_qpn, b->dst_qpn) ?:
	       rscope_compare(a->src_qpn, b->src_qpn) ?:
	       rscope_compare(a->origin.src_port, b->origin.src_port) ?:
	       rscope_compare(a->dst_port, b->dst_port) ?:
	       rscope_compare(a->responses_only, b->responses_only);
}

/* Most snapshots have the flows of the one before, which are then in order already. */
static int show_gathered(struct rscope_collector *collector)
{
	rscope_ranked_list *now = &collector->gathered, *sorted = &collector->gathered_before;
	struct rscope_snapshot *snapshot = collector->snapshot;
	size_t bytes = now->count * sizeof(*now->items);

	if (!snapshot->ended && now->count == sorted->count &&
	    now->count == snapshot->flows.count &&
	    (!bytes || !memcmp(now->items, sorted->items, bytes)))
		return 0;
	snapshot->flows.count = sorted->count = 0;
	rscope_list_for_each(ranked, now) {
		if (!rscope_list_add(sorted) || !rscope_list_add(&snapshot->flows))
			return -ENOMEM;
		sorted->items[sorted->count - 1] = *ranked;
	}
	rscope_list_sort(sorted, by_first_packet);
	for (size_t i = 0; i < sorted->count; i++)
		snapshot->flows.items[i] = sorted->items[i].flow;
	return 0;
}

int rscope_show_flows(struct rscope_collector *collector)
{
	rscope_ranked_list spare = collector->gathered_before;
	struct rscope_tracked *tracked;
	int err = 0;

	collector->gathered_before = collector->gathered;
	collector->gathered = (rscope_ranked_list){ spare.items, 0, spare.room };
	collector->snapshot->live_flows = 0;
	forget_oldest_retired(collector);
	rscope_hash_for_each(tracked, &collector->flows)
		err = err ?: sort_out(collector, tracked);
	for (size_t i = 0; i < collector->retired.count && !err; i++)
		err = gather(collector, collector->retired.items[i]);
	return err ?: show_gathered(collector);
}
