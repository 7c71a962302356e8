// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../../unit/twin.h"
#include "fuzz.h"
#include "source/capture/native.h"
#include "source/collect/collector.h"

#define FLOWS 8

static struct rscope_native *engine;
static struct rscope_collector collector;
static struct rscope_snapshot snapshot;
static uint64_t frames_fed, frames_counted;

void engine_start(void)
{
	const struct rscope_engine_options options = { FLOWS, 1, { 1 }, false };
	const struct rscope_collector_options retiring = { .idle_ns = 4 * RSCOPE_SECOND };

	engine = rscope_native_new(&options);
	require(engine);
	snapshot = (struct rscope_snapshot){ .max_flows = FLOWS,
					     .start_ns = RSCOPE_SECOND,
					     .now_ns = RSCOPE_SECOND };
	frames_fed = frames_counted = 0;
	rscope_collector_init(&collector, &retiring, rscope_native_tables(engine), &snapshot);
	twin_start(options, &retiring);
}

/* No retiring or pairing may lose a frame, or count one twice. */
static void collect(void)
{
	require(twin_agrees(rscope_native_tables(engine), snapshot.now_ns));
	require(!rscope_collect(&collector));
	require(snapshot.totals.counts[RSCOPE_FRAMES] >= frames_counted);
	frames_counted = snapshot.totals.counts[RSCOPE_FRAMES];
	/* One sFlow datagram holds several samples. */
	require(frames_counted - snapshot.totals.counts[RSCOPE_SAMPLED] <= frames_fed);
}

/* @how has the step in time, the interface, the direction, and whether to take a snapshot first. */
void engine_feed(const uint8_t *frame, size_t length, uint8_t how)
{
	static const int64_t steps[] = { 1000,
					 0,
					 -1000,
					 100000,
					 20 * RSCOPE_MS,
					 300 * RSCOPE_MS,
					 2 * RSCOPE_SECOND,
					 6 * RSCOPE_SECOND };
	struct rscope_arrival arrival = { .now = snapshot.now_ns += steps[how & 7],
					  .interface = how >> 3 & 1,
					  .direction = (how >> 4 & 3) % 3,
					  .wire_bytes = length };

	if (how >> 6 == 3)
		collect();
	twin_feed(&arrival, frame, length);
	rscope_native_observe(engine, &arrival, frame, length);
	frames_fed++;
}

void engine_end(void)
{
	snapshot.ended = true;
	collect();
	/* It is most of the time, and a few of the inputs reach all of it. */
	if (frames_fed % 8 == 1)
		export_all(&snapshot);
	rscope_collector_free(&collector);
	rscope_snapshot_free(&snapshot);
	rscope_native_free(engine);
	twin_stop();
}
