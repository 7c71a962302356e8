// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/collect/collector.h"

#include <errno.h>
#include <string.h>

#include "findings/diagnosis.h"
#include "source/collect/parts.h"

void rscope_collector_init(struct rscope_collector *collector,
			   const struct rscope_collector_options *options,
			   struct rscope_tables *tables, struct rscope_snapshot *snapshot)
{
	*collector = (struct rscope_collector){ .options = *options,
						.tables = tables,
						.snapshot = snapshot };
	rscope_hash_init(&collector->standpoint.local_addresses, 0);
	rscope_hash_init(&collector->setups, sizeof(struct rscope_handshake));
	rscope_spells_init(&collector->spells);
	rscope_flows_init(collector);
	rscope_peers_init(collector);
	snapshot->filtered = rscope_filter_is_set(&options->filter);
}

void rscope_collector_free(struct rscope_collector *collector)
{
	rscope_spells_free(&collector->spells);
	rscope_flows_free(collector);
	rscope_peers_free(collector);
	rscope_hash_clear(&collector->setups);
	rscope_hash_clear(&collector->standpoint.local_addresses);
	free(collector->idle.items);
}

bool rscope_is_idle(const struct rscope_collector *collector, uint64_t last_ns, uint64_t factor)
{
	uint64_t idle_ns = collector->options.idle_ns * factor;

	return idle_ns && rscope_elapsed(last_ns, collector->snapshot->now_ns) > idle_ns;
}

int rscope_mark_idle(struct rscope_collector *collector, const struct rscope_key *key)
{
	struct rscope_key *marked = rscope_list_add(&collector->idle);

	if (!marked)
		return -ENOMEM;
	*marked = *key;
	return 0;
}

int rscope_take_idle(struct rscope_collector *collector, enum rscope_table table,
		     rscope_visitor *last_look, void *context)
{
	struct rscope_tables *tables = collector->tables;
	int err = 0;

	for (size_t i = 0; i < collector->idle.count && !err; i++) {
		union rscope_entry entry;

		err = tables->ops->fetch(tables, table, &collector->idle.items[i], &entry, true);
		if (!err && last_look)
			err = last_look(&collector->idle.items[i], &entry, context);
	}
	collector->idle.count = 0;
	return err;
}

int rscope_sweep(struct rscope_collector *collector, enum rscope_table table,
		 rscope_visitor *visitor, rscope_visitor *last_look, void *context)
{
	return collector->tables->ops->visit(collector->tables, table, visitor, context)
		       ?: rscope_take_idle(collector, table, last_look, context);
}

static int note_pauses(const struct rscope_key *key, const void *value, void *context)
{
	struct rscope_collector *collector = context;
	const struct rscope_pauses *pauses = value;

	for (int priority = 0; priority < RSCOPE_PAUSE_CLASSES; priority++) {
		struct rscope_pause *pause;

		if (!pauses->classes[priority].frames)
			continue;
		pause = rscope_list_add(&collector->snapshot->pauses);
		if (!pause)
			return -ENOMEM;
		memcpy(pause->sender, &key->src, sizeof(pause->sender));
		pause->priority = priority;
		pause->counts = pauses->classes[priority];
	}
	if (rscope_is_idle(collector, pauses->last_ns, RSCOPE_LONG_IDLE_FACTOR))
		return rscope_mark_idle(collector, key);
	return 0;
}

static int by_sender(const void *left, const void *right)
{
	const struct rscope_pause *a = left, *b = right;

	return memcmp(a->sender, b->sender, sizeof(a->sender)) ?: a->priority - b->priority;
}

static int collect_pauses(struct rscope_collector *collector)
{
	int err;

	collector->snapshot->pauses.count = 0;
	err = rscope_sweep(collector, RSCOPE_TABLE_PAUSES, note_pauses, NULL, collector);
	rscope_list_sort(&collector->snapshot->pauses, by_sender);
	return err;
}

static int collect_totals(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	struct rscope_tally loose;
	int err = collector->tables->ops->read_loose(collector->tables, &loose);

	if (err)
		return err;
	snapshot->totals = collector->retired_totals;
	rscope_tally_add(&snapshot->totals, &collector->live_totals);
	if (!snapshot->filtered) {
		rscope_tally_add(&snapshot->totals, &loose);
		return 0;
	}
	/* Nobody knows whether these would have passed the filter, so they are not hidden. */
	snapshot->totals.counts[RSCOPE_UNTRACKED] = loose.counts[RSCOPE_UNTRACKED];
	snapshot->totals.began_ns[RSCOPE_SIGN_TABLE_FULL] = loose.began_ns[RSCOPE_SIGN_TABLE_FULL];
	snapshot->totals.counts[RSCOPE_UNRECORDED] = loose.counts[RSCOPE_UNRECORDED];
	return 0;
}

int rscope_collect(struct rscope_collector *collector)
{
	static int (*const parts[])(struct rscope_collector * collector) = {
		rscope_collect_flows, rscope_show_flows,	rscope_collect_peers,
		collect_totals,	      rscope_collect_groups,	rscope_collect_setups,
		collect_pauses,	      rscope_collect_dead_ends,
	};

	/* They point at flows that may be about to go. */
	collector->snapshot->findings.count = 0;
	collector->idle.count = 0;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(parts); i++) {
		int err = parts[i](collector);

		if (!err)
			continue;
		collector->snapshot->flows.count = 0;
		return err;
	}
	collector->previous_ns = collector->snapshot->now_ns;
	return rscope_diagnose_next(collector->snapshot, &collector->spells);
}
