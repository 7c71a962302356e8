// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps a model flow for each of the engine's, and marks those whose entries it has retired. */
#include <errno.h>
#include <string.h>

#include "source/collect/describe.h"
#include "source/collect/parts.h"

/* Responses share their key with the other QP's requests, so their row needs a scope of its own. */
#define UNMATCHED_SCOPE RSCOPE_SCOPE(RSCOPE_TRANSPORTS)

#define CACHE_LINE 64

void rscope_flows_init(struct rscope_collector *collector)
{
	rscope_hash_init(&collector->flows, sizeof(struct rscope_tracked));
}

void rscope_flows_free(struct rscope_collector *collector)
{
	const struct rscope_tracked *tracked;

	rscope_hash_for_each(tracked, &collector->flows)
		rscope_flow_free(tracked->flow);
	rscope_hash_clear(&collector->flows);
	for (size_t i = 0; i < collector->retired.count; i++)
		rscope_flow_free(collector->retired.items[i]);
	free(collector->retired.items);
	free(collector->gathered.items);
	free(collector->gathered_before.items);
}

const struct rscope_flow *rscope_live_flow(const struct rscope_collector *collector,
					   const struct rscope_key *key)
{
	const struct rscope_tracked *tracked = rscope_hash_find(&collector->flows, key);

	return tracked ? tracked->flow : NULL;
}

void rscope_prefetch_after(const struct rscope_collector *collector,
			   const struct rscope_tracked *tracked)
{
	const struct rscope_tracked *next = rscope_hash_next(&collector->flows, tracked);

	for (size_t at = 0; next && at < sizeof(*next->flow); at += CACHE_LINE)
		__builtin_prefetch((const char *)next->flow + at, 1);
	if (next)
		__builtin_prefetch(rscope_hash_next(&collector->flows, next));
}

/* A table gives its entries in much the same order each time, which is the order of our own. */
static struct rscope_tracked *find_next(struct rscope_collector *collector,
					const struct rscope_key *key)
{
	struct rscope_tracked *tracked =
		rscope_hash_next(&collector->flows, collector->latest_found);

	if (!tracked || memcmp(rscope_hash_key(tracked), key, sizeof(*key)) != 0)
		tracked = rscope_hash_find(&collector->flows, key);
	if (!tracked)
		return NULL;
	collector->latest_found = tracked;
	rscope_prefetch_after(collector, tracked);
	return tracked;
}

static struct rscope_tracked *track(struct rscope_collector *collector,
				    const struct rscope_key *key)
{
	struct rscope_tracked *tracked = find_next(collector, key);
	bool iwarp = key->scope == RSCOPE_SCOPE(RSCOPE_TCP);
	struct rscope_flow *flow;

	if (tracked)
		return tracked;
	flow = calloc(1, sizeof(*flow));
	if (!flow)
		return NULL;
	flow->iwarp = iwarp ? calloc(1, sizeof(*flow->iwarp)) : NULL;
	if (flow->iwarp || !iwarp)
		tracked = rscope_hash_find_or_add(&collector->flows, key);
	if (!tracked) {
		rscope_flow_free(flow);
		return NULL;
	}
	flow->serial = ++collector->serials;
	tracked->flow = flow;
	return tracked;
}

static struct rscope_flow *flow_for(struct rscope_collector *collector,
				    const struct rscope_key *key)
{
	const struct rscope_tracked *tracked = track(collector, key);

	return tracked ? tracked->flow : NULL;
}

/* Returns whether there is such an entry. */
static bool fetch(const struct rscope_collector *collector, enum rscope_table table,
		  const struct rscope_key *key, union rscope_entry *entry, bool removing)
{
	return !collector->tables->ops->fetch(collector->tables, table, key, entry, removing);
}

static int place_qp(struct rscope_collector *collector, const struct rscope_key *key,
		    const struct rscope_qp *qp, bool retiring)
{
	struct rscope_tracked *tracked = track(collector, key);
	union rscope_entry entry;

	if (!tracked)
		return -ENOMEM;
	if (qp->rtts.pages_used < RSCOPE_RTT_PAGES ||
	    !fetch(collector, RSCOPE_TABLE_OUTLIERS, key, &entry, retiring))
		entry.outliers.rtts = (struct rscope_rtts){ 0 };
	rscope_unpage_rtts(&qp->rtts, &entry.outliers.rtts);
	tracked->qp_last_ns = rscope_max(qp->tally.last_ns, 1);
	tracked->has_unmatched = false;
	tracked->flow->retired = retiring;
	return rscope_describe_qp(tracked->flow, key, qp, &entry.outliers.rtts,
				  retiring || collector->snapshot->ended);
}

static int note_qp(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_qp *qp = value;

	/* Another CPU has added the entry, and is about to count its first packet. */
	if (!qp->tally.counts[RSCOPE_FRAMES])
		return 0;
	return place_qp(context, key, qp, false);
}

static int retire_qp(const struct rscope_key *key, const void *value, void *context)
{
	struct rscope_collector *collector = context;

	collector->return_paths_swept_ns = 0;
	return place_qp(collector, key, value, true);
}

/* What has not changed is not read, unless its flow's counts have to be set afresh. */
static int sweep_qps(struct rscope_collector *collector)
{
	struct rscope_tables *tables = collector->tables;
	const struct rscope_tracked *tracked;
	int err;

	if (!collector->snapshot->ended)
		err = tables->ops->visit_changed_qps(tables, note_qp, collector);
	else if (collector->options.idle_ns)
		err = tables->ops->visit(tables, RSCOPE_TABLE_QPS, note_qp, collector);
	else
		return tables->ops->drain_qps(tables, note_qp, collector);
	rscope_hash_for_each(tracked, &collector->flows) {
		const struct rscope_key *key = rscope_hash_key(tracked);
		union rscope_entry entry;

		if (err || !tracked->qp_last_ns)
			continue;
		if (rscope_is_idle(collector, tracked->qp_last_ns, 1))
			err = rscope_mark_idle(collector, key);
		else if (tracked->has_unmatched &&
			 fetch(collector, RSCOPE_TABLE_QPS, key, &entry, false))
			err = place_qp(collector, key, &entry.qp, false);
	}
	return err ?: rscope_take_idle(collector, RSCOPE_TABLE_QPS, retire_qp, collector);
}

/* The flow that these responses answer, if both ends of the link still agree. */
static struct rscope_tracked *answered_flow(const struct rscope_collector *collector,
					    const struct rscope_key *key,
					    const struct rscope_return_path *path)
{
	struct rscope_key requests = rscope_key_reversed(key, path->responder_qpn);
	struct rscope_tracked *tracked =
		path->responder_qpn ? rscope_hash_find(&collector->flows, &requests) : NULL;

	return tracked && tracked->flow->src_qpn == key->id ? tracked : NULL;
}

static struct rscope_tracked *flow_of_unmatched(const struct rscope_collector *collector,
						const struct rscope_key *key)
{
	union rscope_entry entry;

	if (!fetch(collector, RSCOPE_TABLE_RETURN_PATHS, key, &entry, false))
		return NULL;
	return answered_flow(collector, key, &entry.return_path);
}

/* Responses that came before the pairing go to their flow after all. Otherwise they get a row. */
static int place_unmatched(struct rscope_collector *collector, const struct rscope_key *key,
			   const struct rscope_unmatched *unmatched,
			   struct rscope_tracked *answered, bool retiring)
{
	struct rscope_key own = *key;
	struct rscope_tracked *row;
	struct rscope_flow *flow;

	own.scope = UNMATCHED_SCOPE;
	if (answered) {
		rscope_tally_add(&answered->flow->tally, &unmatched->tally);
		answered->has_unmatched = true;
		row = rscope_hash_find(&collector->flows, &own);
		if (row) {
			collector->latest_found = NULL;
			rscope_flow_free(row->flow);
			rscope_hash_remove(&collector->flows, row);
		}
		return 0;
	}
	flow = flow_for(collector, &own);
	if (!flow)
		return -ENOMEM;
	rscope_describe_unmatched(flow, key, unmatched);
	flow->retired = retiring;
	return 0;
}

static int note_unmatched(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_unmatched *unmatched = value;
	struct rscope_tracked *answered = flow_of_unmatched(context, key);

	if (!unmatched->tally.counts[RSCOPE_FRAMES])
		return 0;
	if (answered ? answered->flow->retired
		     : rscope_is_idle(context, unmatched->tally.last_ns, 1))
		return rscope_mark_idle(context, key);
	return place_unmatched(context, key, unmatched, answered, false);
}

static int retire_unmatched(const struct rscope_key *key, const void *value, void *context)
{
	return place_unmatched(context, key, value, flow_of_unmatched(context, key), true);
}

static int note_return_path(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_return_path *path = value;
	const struct rscope_tracked *answered = answered_flow(context, key, path);

	if (answered ? answered->flow->retired
		     : path->changed_ns && rscope_is_idle(context, path->changed_ns, 1))
		return rscope_mark_idle(context, key);
	return 0;
}

/* They hold no counts, so they are read only when some may have to go. */
static int sweep_return_paths(struct rscope_collector *collector)
{
	uint64_t now_ns = collector->snapshot->now_ns;

	if (rscope_elapsed(collector->return_paths_swept_ns, now_ns) <
		    collector->options.idle_ns / 2 &&
	    collector->return_paths_swept_ns)
		return 0;
	collector->return_paths_swept_ns = now_ns;
	return rscope_sweep(collector, RSCOPE_TABLE_RETURN_PATHS, note_return_path, NULL,
			    collector);
}

static int place_stream(struct rscope_collector *collector, const struct rscope_key *key,
			const struct rscope_stream *stream, bool retiring)
{
	struct rscope_flow *flow;

	if (!stream->tally.counts[RSCOPE_FRAMES])
		return 0;
	flow = flow_for(collector, key);
	if (!flow)
		return -ENOMEM;
	flow->retired = retiring;
	return rscope_describe_stream(flow, key, stream);
}

static int note_stream(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_stream *stream = value;
	uint64_t last_ns = rscope_max(stream->tally.last_ns, stream->heard_ns);

	/* Once forgotten, an open connection would not be known as iWARP again. */
	if (last_ns &&
	    rscope_is_idle(context, last_ns, stream->ended ? 1 : RSCOPE_LONG_IDLE_FACTOR))
		return rscope_mark_idle(context, key);
	return place_stream(context, key, stream, false);
}

static int retire_stream(const struct rscope_key *key, const void *value, void *context)
{
	return place_stream(context, key, value, true);
}

static int place_datagrams(struct rscope_collector *collector, const struct rscope_key *key,
			   const struct rscope_datagrams *datagrams, bool retiring)
{
	struct rscope_flow *flow = flow_for(collector, key);

	if (!flow)
		return -ENOMEM;
	flow->retired = retiring;
	return rscope_describe_datagrams(flow, key, datagrams);
}

static int note_datagrams(const struct rscope_key *key, const void *value, void *context)
{
	const struct rscope_datagrams *datagrams = value;

	if (!datagrams->tally.counts[RSCOPE_FRAMES])
		return 0;
	if (rscope_is_idle(context, datagrams->tally.last_ns, 1))
		return rscope_mark_idle(context, key);
	return place_datagrams(context, key, datagrams, false);
}

static int retire_datagrams(const struct rscope_key *key, const void *value, void *context)
{
	return place_datagrams(context, key, value, true);
}

int rscope_collect_flows(struct rscope_collector *collector)
{
	int err;

	collector->latest_found = NULL;
	/* Requests first: their counts are set afresh, and unpaired responses are then added. */
	err = sweep_qps(collector);
	err = err
		      ?: rscope_sweep(collector, RSCOPE_TABLE_UNMATCHED, note_unmatched,
				      retire_unmatched, collector);
	err = err ?: sweep_return_paths(collector);
	err = err
		      ?: rscope_sweep(collector, RSCOPE_TABLE_STREAMS, note_stream, retire_stream,
				      collector);
	return err
		       ?: rscope_sweep(collector, RSCOPE_TABLE_DATAGRAMS, note_datagrams,
				       retire_datagrams, collector);
}
