// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "twin.h"

#include <string.h>

#include "source/capture/native.h"

static struct rscope_native *engine;
static struct rscope_collector collector;
static struct rscope_snapshot snapshot;

void twin_start(struct rscope_engine_options options,
		const struct rscope_collector_options *retiring)
{
	options.thorough = true;
	engine = rscope_native_new(&options);
	if (!engine)
		abort();
	snapshot = (struct rscope_snapshot){ .max_flows = options.max_flows };
	rscope_collector_init(&collector, retiring, rscope_native_tables(engine), &snapshot);
}

void twin_stop(void)
{
	rscope_collector_free(&collector);
	rscope_snapshot_free(&snapshot);
	rscope_native_free(engine);
}

void twin_feed(const struct rscope_arrival *arrival, const uint8_t *bytes, uint32_t captured)
{
	rscope_native_observe(engine, arrival, bytes, captured);
}

struct comparison {
	struct rscope_tables *other;
	enum rscope_table table;
};

static int differs(const struct rscope_key *key, const void *value, void *context)
{
	const struct comparison *with = context;
	union rscope_entry entry;

	return with->other->ops->fetch(with->other, with->table, key, &entry, false) ||
	       memcmp(value, &entry, rscope_table_value_size(with->table)) != 0;
}

bool twin_agrees(struct rscope_tables *tables, uint64_t now_ns)
{
	struct rscope_tables *own = rscope_native_tables(engine);
	struct rscope_tally loose, own_loose;

	for (int table = 0; table < RSCOPE_TABLES; table++)
		if (tables->ops->visit(tables, table, differs,
				       &(struct comparison){ own, table }) ||
		    own->ops->visit(own, table, differs, &(struct comparison){ tables, table }))
			return false;
	tables->ops->read_loose(tables, &loose);
	own->ops->read_loose(own, &own_loose);
	snapshot.now_ns = now_ns;
	return !memcmp(&loose, &own_loose, sizeof(loose)) &&
	       (!collector.options.idle_ns || !rscope_collect(&collector));
}
