// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Setting the state up, and bringing each new snapshot into it. */
#include "top/state.h"

#include "model/schema/field.h"
#include "top/qps/rows.h"
#include "top/views/readings.h"

void top_state_init(struct top_state *state)
{
	for (int i = 0; i < top_view_count; i++)
		top_table_init(&state->tables[i], top_views[i]);
}

void top_state_free(struct top_state *state)
{
	for (int i = 0; i < top_view_count; i++)
		top_table_free(&state->tables[i]);
	top_thaw(state);
}

static double throughput(const struct top_moment *moment)
{
	const struct rscope_host *host = &moment->snapshot->host;

	if (!moment->snapshot->counters_only)
		return moment->bytes_per_second;
	return top_host_sum(host, TOP_PORT_BYTES).per_second;
}

static int record_trends(struct top_state *state)
{
	int status = 0;

	top_trend_add(&state->throughput, throughput(&state->shown));
	for (int i = 0; !status && i < top_view_count; i++)
		status = top_table_record(&state->tables[i], state->shown.snapshot);
	return status;
}

/* A new run numbers its flows afresh, so one would inherit another's trend. */
static void forget_flows(struct top_state *state)
{
	struct top_table *table = &state->tables[top_view_index(&top_flows_view)];

	top_trends_free(&table->trends);
	top_trends_init(&table->trends);
	top_mark_stale(state);
}

int top_state_refresh(struct top_state *state, const struct rscope_top_feed *feed,
		      struct rscope_error *error)
{
	bool first = !state->latest.snapshot;
	int status = feed->refresh(feed->context, &state->latest.snapshot, error);

	if (status)
		return status;
	top_moment_measure(&state->latest);
	if (state->latest.restarted)
		forget_flows(state);
	if (first && state->latest.snapshot->counters_only &&
	    !top_follows_qps(state->latest.snapshot))
		state->view = top_view_index(&top_ports_view);
	if (state->paused)
		return 0;
	state->shown = state->latest;
	top_mark_stale(state);
	/* The rates of an ended source are means over all of it, and so no sample. */
	if (state->shown.repeated || state->shown.snapshot->ended)
		return 0;
	return record_trends(state) ? rscope_out_of_memory(error) : 0;
}

void top_thaw(struct top_state *state)
{
	if (state->paused)
		rscope_snapshot_free(&state->frozen);
	rscope_pool_clear(&state->frozen_flows);
	state->paused = false;
}

void top_toggle_pause(struct top_state *state)
{
	state->shown = state->latest;
	top_mark_stale(state);
	if (state->paused) {
		top_thaw(state);
		return;
	}
	state->paused = true;
	if (!rscope_copy(&rscope_snapshot_schema, &state->frozen, state->latest.snapshot,
			 &state->frozen_flows)) {
		state->shown.snapshot = &state->frozen;
		return;
	}
	top_thaw(state);
	state->notice = "Not paused: there is no memory for a copy of the flows.";
}

int top_state_seek(struct top_state *state, struct rscope_top_feed *feed,
		   struct rscope_error *error)
{
	uint64_t target_ns = state->seek_ns;
	bool was_paused = state->paused;
	int status;

	state->seek_ns = 0;
	if (feed->seek(feed, target_ns, &state->seek_error)) {
		state->notice = state->seek_error.text;
		return 0;
	}
	/* Rates and trends would otherwise span the jump. */
	top_thaw(state);
	state->latest = (struct top_moment){ .snapshot = state->latest.snapshot };
	state->throughput = (struct top_trend){ 0 };
	for (int i = 0; i < top_view_count; i++) {
		top_trends_free(&state->tables[i].trends);
		top_trends_init(&state->tables[i].trends);
	}
	status = top_state_refresh(state, feed, error);
	if (!status && was_paused)
		top_toggle_pause(state);
	return status ?: 1;
}
