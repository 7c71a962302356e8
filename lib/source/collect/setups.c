// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps the CM and MPA exchanges that failed, or had to be repeated. */
#include <errno.h>
#include <string.h>

#include "source/collect/parts.h"

/* A peer that is there answers, or is asked again, well within this. */
#define UNANSWERED_NS (5 * RSCOPE_SECOND)

/* A DREQ that is lost once or twice harms nobody, and may yet be answered. */
#define UNANSWERED_DREQS 3

static bool is_troubled(const struct rscope_collector *collector, const struct rscope_key *key,
			const struct rscope_handshake *handshake)
{
	const struct rscope_flow *stream =
		handshake->protocol == RSCOPE_IWARP ? rscope_live_flow(collector, key) : NULL;
	uint64_t now_ns = collector->snapshot->now_ns;

	/* FPDUs show that a reply came, though the capture has none. */
	if (stream && rscope_flow_count(stream, RSCOPE_FPDUS))
		return false;
	switch (handshake->state) {
	case RSCOPE_ESTABLISHED:
		/* After an MRA the repeat was for a slow application. TCP's own resends are
		 * counted. */
		return (handshake->requests > 1 || handshake->replies > 1) &&
		       !handshake->patient_until_ns && handshake->protocol != RSCOPE_IWARP;
	case RSCOPE_REQUESTED:
	case RSCOPE_REPLIED:
		if (handshake->patient_until_ns)
			return now_ns > handshake->patient_until_ns;
		if (handshake->purpose == RSCOPE_DISCONNECTING)
			return handshake->requests >= UNANSWERED_DREQS;
		if (handshake->state == RSCOPE_REPLIED)
			return handshake->replies > 1;
		return handshake->requests > 1 ||
		       rscope_elapsed(handshake->last_ns, now_ns) > UNANSWERED_NS;
	default:
		return true;
	}
}

static int note_handshake(const struct rscope_key *key, const void *value, void *context)
{
	struct rscope_collector *collector = context;
	const struct rscope_handshake *handshake = value;
	struct rscope_handshake *kept = rscope_hash_find(&collector->setups, key);
	uint64_t waiting_ns = handshake->state <= RSCOPE_REPLIED ? handshake->patient_until_ns : 0;

	if (!handshake->last_ns)
		return 0;
	if (is_troubled(collector, key, handshake) &&
	    rscope_filter_passes_setup(&collector->options.filter, key, handshake)) {
		kept = rscope_hash_find_or_add(&collector->setups, key);
		if (!kept)
			return -ENOMEM;
		*kept = *handshake;
	} else if (kept) {
		rscope_hash_remove(&collector->setups, kept);
	}
	if (rscope_is_idle(collector, rscope_max(handshake->last_ns, waiting_ns), 1))
		return rscope_mark_idle(collector, key);
	return 0;
}

static int by_first_request(const void *left, const void *right)
{
	const struct rscope_failed_setup *a = left, *b = right;

	return rscope_compare(a->handshake.first_ns, b->handshake.first_ns)
		       ?: memcmp(&a->dst, &b->dst, sizeof(a->dst));
}

int rscope_collect_setups(struct rscope_collector *collector)
{
	struct rscope_snapshot *snapshot = collector->snapshot;
	struct rscope_handshake *kept;
	int err;

	/* Those that the engine no longer has are kept for as long as retired flows are. */
	rscope_hash_for_each(kept, &collector->setups)
		if (collector->setups.count > collector->options.keep_retired &&
		    rscope_is_idle(collector, kept->last_ns, 1))
			rscope_hash_remove(&collector->setups, kept);
	err = rscope_sweep(collector, RSCOPE_TABLE_HANDSHAKES, note_handshake, NULL, collector);
	if (err)
		return err;
	snapshot->failed_setups.count = 0;
	rscope_hash_for_each(kept, &collector->setups) {
		struct rscope_failed_setup *setup = rscope_list_add(&snapshot->failed_setups);
		const struct rscope_key *key = rscope_hash_key(kept);

		if (!setup)
			return -ENOMEM;
		*setup = (struct rscope_failed_setup){ key->src, key->dst, *kept };
	}
	rscope_list_sort(&snapshot->failed_setups, by_first_request);
	return 0;
}
