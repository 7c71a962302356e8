// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/native.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "source/capture/foresight.h"
#include "util/hash.h"

struct rscope_frame {
	const __u8 *bytes;
	__u32 captured;
	const struct rscope_arrival *arrival;
};

#include "datapath/track/engine.h"

/* Only as many shortcuts are used as the QPs need, or each would lie on a page of its own. */
#define FIRST_SHORTCUTS 1024
#define SHORTCUT_BYTES_A_QP 128

struct rscope_native {
	struct rscope_tables tables;
	struct rscope_engine_config config;
	struct rscope_hash hashes[RSCOPE_TABLES];
	__u32 capacities[RSCOPE_TABLES];
	struct rscope_psn_bucket *psn_buckets;
	struct rscope_shortcut *shortcuts;
	__u32 most_shortcuts;
	struct rscope_foresight foresight;
	struct rscope_tally loose;
	struct rscope_work work;
	rscope_touch_taker *take_touch; /* or NULL */
	void *touch_context;
	bool read_once;
};

/* In BPF the tables are global, so the seam has no argument to name them by. */
static __thread struct rscope_native *current;

RSCOPE_INLINE bool rscope_frame_read(const struct rscope_frame *frame, __u32 offset, void *to,
				     __u64 bytes)
{
	if (offset + bytes > frame->captured)
		return false;
	memcpy(to, frame->bytes + offset, bytes);
	return true;
}

RSCOPE_INLINE void *touched(enum rscope_table table, void *value)
{
	if (__builtin_expect(current->take_touch != NULL, 0) && value)
		current->take_touch(current->touch_context, table, value);
	return value;
}

RSCOPE_INLINE void *rscope_find(enum rscope_table table, const struct rscope_key *key)
{
	struct rscope_habit *habit = current->foresight.habit;

	if (table != RSCOPE_TABLE_QPS)
		return touched(table, rscope_hash_find(&current->hashes[table], key));
	if (!habit->qp || !rscope_hash_has_key(habit->qp, key))
		habit->qp = rscope_hash_find(&current->hashes[table], key);
	return touched(table, habit->qp);
}

RSCOPE_INLINE struct rscope_qp *rscope_find_busy_qp(const struct rscope_key *key)
{
	return rscope_find(RSCOPE_TABLE_QPS, key);
}

/* Those that the wider mask leaves in the wrong place are never found again. */
static void fit_shortcuts(struct rscope_native *engine)
{
	if (engine->config.shortcuts < engine->most_shortcuts &&
	    engine->config.shortcuts * sizeof(*engine->shortcuts) <
		    engine->hashes[RSCOPE_TABLE_QPS].count * SHORTCUT_BYTES_A_QP)
		engine->config.shortcuts *= 2;
}

RSCOPE_INLINE void *rscope_find_or_add(enum rscope_table table, const struct rscope_key *key)
{
	if (table == RSCOPE_TABLE_QPS)
		fit_shortcuts(current);
	if (current->hashes[table].count >= current->capacities[table])
		return rscope_find(table, key);
	return touched(table, rscope_hash_find_or_add(&current->hashes[table], key));
}

RSCOPE_INLINE struct rscope_psn_bucket *rscope_psn_bucket(__u32 index)
{
	return &current->psn_buckets[index];
}

RSCOPE_INLINE struct rscope_shortcut *rscope_shortcut(__u32 index)
{
	return current->foresight.habit->shortcut = &current->shortcuts[index];
}

RSCOPE_INLINE struct rscope_tally *rscope_loose_tally(void)
{
	return &current->loose;
}

RSCOPE_INLINE const volatile struct rscope_engine_config *rscope_config(void)
{
	return &current->config;
}

RSCOPE_INLINE void rscope_lock(struct bpf_spin_lock *lock)
{
}

RSCOPE_INLINE void rscope_unlock(struct bpf_spin_lock *lock)
{
}

RSCOPE_INLINE void rscope_repeat(__u32 times, long (*step)(__u32 index, void *context),
				 void *context)
{
	for (__u32 i = 0; i < times; i++)
		if (step(i, context))
			break;
}

RSCOPE_INLINE struct rscope_work *rscope_work(void)
{
	return &current->work;
}

RSCOPE_INLINE struct rscope_arrival rscope_arrival_of(const struct rscope_frame *frame)
{
	return *frame->arrival;
}

RSCOPE_INLINE bool rscope_fill_cursor(const struct rscope_frame *frame, __u32 offset, __u32 bytes,
				      struct rscope_cursor *cursor)
{
	if (offset >= frame->captured)
		return false;
	cursor->bytes = frame->bytes + offset;
	cursor->captured = rscope_min(bytes, frame->captured - offset);
	return true;
}

void rscope_native_observe(struct rscope_native *engine, const struct rscope_arrival *arrival,
			   const __u8 *bytes, __u32 captured)
{
	struct rscope_frame frame = { bytes, captured, arrival };

	current = engine;
	rscope_observe(&frame, bytes,
		       bytes + (arrival->link == RSCOPE_LINK_ETHERNET ? captured : 0));
}

void rscope_native_expect(struct rscope_native *engine, const __u8 *ahead)
{
	rscope_foresee(&engine->foresight, ahead, engine->hashes[RSCOPE_TABLE_QPS].count);
}

void rscope_native_tell_touches(struct rscope_native *engine, rscope_touch_taker *take,
				void *context)
{
	engine->take_touch = take;
	engine->touch_context = context;
}

void rscope_native_finish(struct rscope_native *engine)
{
	engine->read_once = true;
}

static struct rscope_native *engine_of(struct rscope_tables *tables)
{
	return (struct rscope_native *)tables;
}

static int visit(struct rscope_tables *tables, enum rscope_table table, rscope_visitor *visitor,
		 void *context)
{
	const void *value;

	rscope_hash_for_each(value, &engine_of(tables)->hashes[table]) {
		int err = visitor(rscope_hash_key(value), value, context);

		if (err)
			return err;
	}
	return 0;
}

static int visit_changed_qps(struct rscope_tables *tables, rscope_visitor *visitor, void *context)
{
	return visit(tables, RSCOPE_TABLE_QPS, visitor, context);
}

static int drain_qps(struct rscope_tables *tables, rscope_visitor *visitor, void *context)
{
	struct rscope_native *engine = engine_of(tables);

	if (!engine->read_once)
		return visit(tables, RSCOPE_TABLE_QPS, visitor, context);
	free(engine->foresight.habits);
	rscope_foresight_init(&engine->foresight);
	return rscope_hash_drain(&engine->hashes[RSCOPE_TABLE_QPS], visitor, context);
}

static int fetch(struct rscope_tables *tables, enum rscope_table table,
		 const struct rscope_key *key, union rscope_entry *value, bool removing)
{
	struct rscope_hash *hash = &engine_of(tables)->hashes[table];
	void *found = rscope_hash_find(hash, key);

	if (!found)
		return -ENOENT;
	memcpy(value, found, hash->value_size);
	if (removing)
		rscope_hash_remove(hash, found);
	return 0;
}

static int read_loose(struct rscope_tables *tables, struct rscope_tally *tally)
{
	*tally = engine_of(tables)->loose;
	return 0;
}

struct rscope_tables *rscope_native_tables(struct rscope_native *engine)
{
	return &engine->tables;
}

struct rscope_native *rscope_native_new(const struct rscope_engine_options *options)
{
	static const struct rscope_tables_ops ops = { visit, visit_changed_qps, drain_qps, fetch,
						      read_loose };
	struct rscope_native *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return NULL;
	engine->tables.ops = &ops;
	rscope_foresight_init(&engine->foresight);
	engine->config = rscope_engine_config(options);
	for (int table = 0; table < RSCOPE_TABLES; table++) {
		rscope_hash_init_pooled(&engine->hashes[table], rscope_table_value_size(table));
		engine->capacities[table] = rscope_table_capacity(table, options->max_flows);
	}
	engine->psn_buckets = calloc(engine->config.psn_buckets, sizeof(*engine->psn_buckets));
	engine->shortcuts = calloc(engine->config.shortcuts, sizeof(*engine->shortcuts));
	engine->most_shortcuts = engine->config.shortcuts;
	engine->config.shortcuts = rscope_min(engine->most_shortcuts, FIRST_SHORTCUTS);
	if (!engine->psn_buckets || !engine->shortcuts) {
		rscope_native_free(engine);
		return NULL;
	}
	return engine;
}

void rscope_native_free(struct rscope_native *engine)
{
	if (!engine)
		return;
	for (int table = 0; table < RSCOPE_TABLES; table++)
		rscope_hash_clear(&engine->hashes[table]);
	free(engine->psn_buckets);
	free(engine->shortcuts);
	free(engine->foresight.habits);
	free(engine);
}
