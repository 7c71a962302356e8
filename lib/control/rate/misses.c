// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/misses.h"

#include <stdio.h>
#include <unistd.h>

#include "host/cache/llc.h"

#define MAX_THREADS 4096 /* in all: each takes a descriptor */
#define READ_EVERY_NS (25 * RSCOPE_MS)

int rscope_misses_open(struct rscope_misses *misses, const char *event, struct rscope_error *error)
{
	struct rscope_perf_sum trial = { 0 };
	int err = rscope_perf_event_named(event ?: RSCOPE_LLC_MISSES, &misses->event, error);

	if (err)
		return err;
	err = rscope_perf_add_thread(&trial, &misses->event, gettid());
	rscope_perf_close(&trial);
	if (err)
		rscope_llc_explain(misses->missing, sizeof(misses->missing), misses->event.name,
				   err);
	return 0;
}

void rscope_misses_follow(struct rscope_misses *misses, const struct rscope_clients *clients,
			  struct rscope_client *client)
{
	size_t threads = 0;

	if (*misses->missing)
		return;
	rscope_list_for_each(other, &clients->all) {
		if ((*other)->peer.pid == client->peer.pid && (*other)->misses.counters.count)
			return;
		threads += (*other)->misses.counters.count;
	}
	rscope_perf_add_process(&client->misses, &misses->event, client->peer.pid,
				rscope_elapsed(threads, MAX_THREADS));
}

uint64_t rscope_misses_read(struct rscope_misses *misses, const struct rscope_clients *clients,
			    uint64_t now_ns)
{
	if (now_ns - misses->read_ns < READ_EVERY_NS)
		return misses->total;
	misses->read_ns = now_ns;
	rscope_list_for_each(client, &clients->all) {
		uint64_t before = (*client)->misses.reading.total;

		rscope_perf_read(&(*client)->misses, now_ns);
		misses->total += (*client)->misses.reading.total - before;
	}
	return misses->total;
}
