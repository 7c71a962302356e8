// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/sampler.h"

#include "source/collect/describe.h"

/* One of the engine's. */
struct entry {
	enum rscope_table table;
	const void *value;
	uint64_t stops;	    /* of a sender of pause frames, when it was last read */
	uint64_t wall_ns;   /* when it was last touched */
	struct entry *next; /* among those that wait to be read */
	bool waits;
};

struct rscope_sampler {
	struct rscope_history *history;
	struct rscope_host_history *host;
	struct rscope_native *engine;
	struct rscope_hash entries;
	struct entry *waiting;
	uint64_t wall_ns; /* of the latest frame */
	bool has_begun;
};

static void touch(void *context, enum rscope_table table, const void *value)
{
	struct rscope_sampler *sampler = context;
	uint64_t address = (uintptr_t)value;
	struct entry *entry;

	if (table != RSCOPE_TABLE_QPS && table != RSCOPE_TABLE_UNMATCHED &&
	    table != RSCOPE_TABLE_STREAMS && table != RSCOPE_TABLE_DATAGRAMS &&
	    table != RSCOPE_TABLE_PAUSES)
		return;
	entry = rscope_hash_find_or_add(
		&sampler->entries, &(struct rscope_key){ .id = address, .scope = address >> 32 });
	sampler->history->is_incomplete |= !entry;
	if (!entry || entry->waits)
		return;
	*entry = (struct entry){ table, value, entry->stops, sampler->wall_ns, sampler->waiting,
				 true };
	sampler->waiting = entry;
}

static int describe_qp(const struct rscope_sampler *sampler, const struct rscope_qp *qp,
		       struct rscope_flow *flow, bool ended)
{
	struct rscope_tables *tables = rscope_native_tables(sampler->engine);
	const struct rscope_key *key = rscope_hash_key(qp);
	union rscope_entry entry;

	if (qp->rtts.pages_used < RSCOPE_RTT_PAGES ||
	    tables->ops->fetch(tables, RSCOPE_TABLE_OUTLIERS, key, &entry, false))
		entry.outliers.rtts = (struct rscope_rtts){ 0 };
	rscope_unpage_rtts(&qp->rtts, &entry.outliers.rtts);
	return rscope_describe_qp(flow, key, qp, &entry.outliers.rtts, ended);
}

static void read_pauses(struct entry *entry, struct rscope_gain *gain)
{
	const struct rscope_pauses *pauses = entry->value;
	uint64_t before = entry->stops;

	entry->stops = 0;
	for (int i = 0; i < RSCOPE_PAUSE_CLASSES; i++)
		entry->stops += pauses->classes[i].stops;
	gain->amounts[RSCOPE_SEEN_PAUSES] += entry->stops - before;
}

static void read_entry(struct rscope_sampler *sampler, struct entry *entry,
		       struct rscope_gain *gain, bool ended)
{
	const struct rscope_key *key = rscope_hash_key(entry->value);
	struct rscope_iwarp iwarp = { 0 };
	struct rscope_flow flow = { .iwarp = &iwarp };
	int err = 0;

	if (entry->table == RSCOPE_TABLE_PAUSES) {
		read_pauses(entry, gain);
		return;
	}
	if (entry->table == RSCOPE_TABLE_QPS)
		err = describe_qp(sampler, entry->value, &flow, ended);
	else if (entry->table == RSCOPE_TABLE_STREAMS)
		err = rscope_describe_stream(&flow, key, entry->value);
	else if (entry->table == RSCOPE_TABLE_DATAGRAMS)
		err = rscope_describe_datagrams(&flow, key, entry->value);
	else
		rscope_describe_unmatched(&flow, key, entry->value);
	sampler->history->is_incomplete |= err != 0;
	rscope_history_take_flow(sampler->history, sampler->host, rscope_hash_key(entry), &flow,
				 gain);
	free(flow.rtt.buckets);
	free(iwarp.read_rtt.buckets);
}

static void add(struct rscope_sampler *sampler, uint64_t from_ns, uint64_t to_ns,
		const struct rscope_gain *gain)
{
	if (rscope_series_add(&sampler->host->series, from_ns, to_ns, gain))
		sampler->history->is_incomplete = true;
}

static void end_slot(struct rscope_sampler *sampler)
{
	struct rscope_tables *tables = rscope_native_tables(sampler->engine);
	struct rscope_flow loose = { 0 };
	struct rscope_gain gain = { 0 };

	for (struct entry *entry = sampler->waiting; entry; entry = entry->next) {
		read_entry(sampler, entry, &gain, false);
		entry->waits = false;
	}
	sampler->waiting = NULL;
	if (!rscope_filter_is_set(&sampler->history->filter) &&
	    !tables->ops->read_loose(tables, &loose.tally))
		rscope_history_take_flow(sampler->history, sampler->host, &(struct rscope_key){ 0 },
					 &loose, &gain);
	add(sampler, sampler->wall_ns, sampler->wall_ns, &gain);
}

struct rscope_sampler *rscope_sampler_new(struct rscope_history *history,
					  struct rscope_native *engine)
{
	struct rscope_host_history *host = rscope_history_host(history, "");
	struct rscope_sampler *sampler = host ? malloc(sizeof(*sampler)) : NULL;

	if (!sampler)
		return NULL;
	*sampler = (struct rscope_sampler){ .history = history, .host = host, .engine = engine };
	rscope_hash_init(&sampler->entries, sizeof(struct entry));
	rscope_native_tell_touches(engine, touch, sampler);
	return sampler;
}

void rscope_sampler_advance(struct rscope_sampler *sampler, uint64_t wall_ns)
{
	uint64_t width_ns = sampler->host->series.width_ns ?: 1;

	if (sampler->has_begun && wall_ns / width_ns != sampler->wall_ns / width_ns)
		end_slot(sampler);
	sampler->wall_ns = wall_ns;
	sampler->has_begun = true;
}

/* The end settles what was waiting for a later packet. */
static void end_capture(struct rscope_sampler *sampler)
{
	const struct rscope_series *series = &sampler->host->series;
	struct rscope_gain throughout = { 0 };
	struct entry *entry;

	end_slot(sampler);
	rscope_hash_for_each(entry, &sampler->entries) {
		struct rscope_gain gain = { 0 };

		read_entry(sampler, entry, &gain, true);
		add(sampler, entry->wall_ns, entry->wall_ns, &gain);
	}
	/* Whole slots, since a packet in a sliver of one would be an absurd rate. */
	for (int i = 0; i <= RSCOPE_SEEN_PAUSES; i++)
		throughout.measured[i] = true;
	add(sampler, series->first * series->width_ns, (series->last + 1) * series->width_ns,
	    &throughout);
}

void rscope_sampler_finish(struct rscope_sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->has_begun)
		end_capture(sampler);
	rscope_native_tell_touches(sampler->engine, NULL, NULL);
	rscope_hash_clear(&sampler->entries);
	free(sampler);
}
