// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/foresight.h"

#include <stdlib.h>

#include "datapath/wire/in_place.h"
#include "util/hash.h"

/* Fewer stay in the cache by themselves. */
#define FEWEST_QPS 128

/* Its requests and its responses each take one. */
#define HABITS_A_QP 4
#define FEWEST_HABITS 32768

void rscope_foresight_init(struct rscope_foresight *foresight)
{
	*foresight = (struct rscope_foresight){ .habit = &foresight->unforeseen };
	for (size_t i = 0; i < RSCOPE_RECORDS_AHEAD; i++)
		foresight->coming[i] = &foresight->unforeseen;
}

/* It starts afresh, and goes without if there is no memory. */
static void grow(struct rscope_foresight *foresight, size_t qps)
{
	free(foresight->habits);
	rscope_foresight_init(foresight);
	foresight->habit_count =
		2ULL << rscope_highest_bit(rscope_max(qps * HABITS_A_QP, FEWEST_HABITS) - 1);
	foresight->habits = calloc(foresight->habit_count, sizeof(*foresight->habits));
}

static struct rscope_habit *habit_of(struct rscope_foresight *foresight, const uint8_t *frame)
{
	const uint8_t *end = frame + RSCOPE_BYTES_AHEAD;
	struct rscope_headers headers = rscope_locate_headers(frame, end);
	rscope_placed_rc *start = (const void *)headers.transport;
	struct rscope_addr src, dst;
	uint64_t hosts;

	if (headers.protocol != RSCOPE_IP_UDP || !rscope_lies_within(start, end))
		return &foresight->unforeseen;
	rscope_read_hosts(&headers, &src, &dst);
	hosts = rscope_mix(rscope_mix(0, src.words[3]), dst.words[3]);
	return &foresight->habits[(hosts + (rscope_be32(start->bth.qpn) & RSCOPE_24_BITS)) &
				  (foresight->habit_count - 1)];
}

/* What a healthy QP's packets read and write. GCC drops a call that only prefetches. */
static inline __attribute__((always_inline)) void fetch(const struct rscope_qp *qp)
{
	__builtin_prefetch(rscope_hash_key(qp));
	__builtin_prefetch(qp);
	__builtin_prefetch(&qp->sequence.request_ns);
	__builtin_prefetch(&qp->sequence.reads.open_bytes);
	__builtin_prefetch(&qp->sequence.skipped_requests);
	__builtin_prefetch(&qp->sequence.skipped_responses);
	__builtin_prefetch(&qp->tally.operations[RSCOPE_OP_WRITE]);
	__builtin_prefetch(&qp->tally.operations[RSCOPE_OP_ACK]);
	__builtin_prefetch(&qp->tally.last_ns);
	__builtin_prefetch(&qp->tally.counts[RSCOPE_PAYLOAD_BYTES]);
	__builtin_prefetch(&qp->copies[RSCOPE_REQUEST_SIDE]);
	__builtin_prefetch(&qp->copies[RSCOPE_RESPONSE_SIDE]);
	__builtin_prefetch(&qp->timers);
	__builtin_prefetch(&qp->rtts.page_of);
}

void rscope_foresee(struct rscope_foresight *foresight, const uint8_t *ahead, size_t qps)
{
	const struct rscope_habit *near;
	struct rscope_habit **place;

	if (qps < FEWEST_QPS)
		return;
	if (qps * HABITS_A_QP > foresight->habit_count)
		grow(foresight, qps);
	place = &foresight->coming[foresight->turn % RSCOPE_RECORDS_AHEAD];
	near = foresight->coming[(foresight->turn++ + RSCOPE_RECORDS_AHEAD / 2) %
				 RSCOPE_RECORDS_AHEAD];
	foresight->habit = *place;
	*place = ahead && foresight->habits ? habit_of(foresight, ahead) : &foresight->unforeseen;
	__builtin_prefetch(*place);
	if (near->shortcut)
		__builtin_prefetch(near->shortcut);
	if (near->qp)
		fetch(near->qp);
}
