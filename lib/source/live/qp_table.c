// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/live/qp_table.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "datapath/track/roce/places.h"

/* Few enough to stay in the nearest cache. */
#define BATCH_ENTRIES 8

static int visit_run(const struct rscope_qp_table *table, __u32 first, __u32 count,
		     rscope_visitor *visitor, void *context)
{
	LIBBPF_OPTS(bpf_map_batch_opts, locked, .elem_flags = BPF_F_LOCK);
	__u32 places[BATCH_ENTRIES], before = first - 1, last;
	struct rscope_qp qps[BATCH_ENTRIES];
	int err = bpf_map_lookup_batch(table->entries_fd, first ? &before : NULL, &last, places,
				       qps, &count, &locked);

	for (__u32 i = 0; i < count && !err; i++)
		if (qps[i].key.scope != RSCOPE_VACANT_SCOPE && qps[i].tally.counts[RSCOPE_FRAMES])
			err = visitor(&qps[i].key, &qps[i], context);
	return err;
}

static bool take_reading(const struct rscope_qp_table *table, __u32 place)
{
	__u8 due = __atomic_load_n(&table->marks[place], __ATOMIC_RELAXED);

	/* If this fails, a hook has just set it again. */
	if (due)
		__atomic_compare_exchange_n(&table->marks[place], &(__u8){ due }, due - 1, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	return due;
}

int rscope_qp_table_visit(const struct rscope_qp_table *table, bool changed_only,
			  rscope_visitor *visitor, void *context)
{
	__u32 end =
		rscope_min(__atomic_load_n(table->places_begun, __ATOMIC_ACQUIRE), table->capacity);
	int err = 0;

	for (__u32 first = 0, count; first < end && !err; first += count ?: 1) {
		for (count = 0; count < BATCH_ENTRIES && first + count < end; count++)
			if (changed_only && !take_reading(table, first + count))
				break;
		if (count)
			err = visit_run(table, first, count, visitor, context);
	}
	return err;
}

int rscope_qp_table_fetch(const struct rscope_qp_table *table, const struct rscope_key *key,
			  struct rscope_qp *qp, bool removing)
{
	static const struct rscope_qp vacant = { .key.scope = RSCOPE_VACANT_SCOPE };
	__u32 place;
	int err = removing ? bpf_map_lookup_and_delete_elem(table->places_fd, key, &place)
			   : bpf_map_lookup_elem(table->places_fd, key, &place);

	err = err ?: bpf_map_lookup_elem_flags(table->entries_fd, &place, qp, BPF_F_LOCK);
	if (err || !removing)
		return err;
	/* Shortcuts may still lead here. */
	return bpf_map_update_elem(table->entries_fd, &place, &vacant, BPF_F_LOCK)
		       ?: bpf_map_update_elem(table->vacant_fd, NULL, &place, 0);
}
