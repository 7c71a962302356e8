// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/history/listing.h"

#include <errno.h>
#include <string.h>

/* Of peers, and as many again of jobs. One more row takes the rest. */
#define MOST_SUMS 64

enum {
	OF_PEER,
	OF_JOB,
	OF_REST
};

static const uint8_t troubles[] = {
	RSCOPE_PSN_GAPS,	   RSCOPE_RETRANSMITTED,
	RSCOPE_TIMEOUTS,	   RSCOPE_TIMEOUTS_ANSWERED,
	RSCOPE_NAKS_SEQUENCE,	   RSCOPE_NAKS_RNR,
	RSCOPE_NAKS_FATAL,	   RSCOPE_NAKS_INVALID_REQUEST,
	RSCOPE_NAKS_REMOTE_ACCESS, RSCOPE_NAKS_REMOTE_OPERATION,
	RSCOPE_LOSSES_BEFORE,	   RSCOPE_LOSSES_AFTER,
	RSCOPE_READ_LOSSES,	   RSCOPE_REORDERED,
	RSCOPE_TCP_GAPS,	   RSCOPE_MSN_GAPS,
	RSCOPE_MESSAGES_SKIPPED,   RSCOPE_DATAGRAM_GAPS,
};

/* These rise in a healthy flow too. */
static const uint8_t volumes[] = { RSCOPE_FRAMES,	 RSCOPE_REQUESTS,   RSCOPE_RESPONSES,
				   RSCOPE_PAYLOAD_BYTES, RSCOPE_ECN_MARKED, RSCOPE_CNPS };

struct past_troubles {
	uint64_t sum;
	uint64_t counts[RSCOPE_ARRAY_SIZE(troubles)];
};

/* A flow as of the previous line. There are many, so it is small. */
struct known_flow {
	uint64_t volumes[RSCOPE_ARRAY_SIZE(volumes)];
	struct past_troubles *troubles; /* NULL if it has had none */
	uint32_t seen_in;
	bool is_named; /* by a finding that lasts */
	bool is_seated;
	bool was_listed; /* ever */
	bool was_summed; /* in the previous line */
};

uint64_t rscope_trouble_count(const struct rscope_tally *tally)
{
	uint64_t sum = tally->operations[RSCOPE_OP_TERMINATE].packets;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(troubles); i++)
		sum += tally->counts[troubles[i]];
	return sum;
}

static struct rscope_key key_of(const struct rscope_flow *flow)
{
	return (struct rscope_key){ .id = flow->serial, .scope = flow->serial >> 32 };
}

static void note_named_flows(struct rscope_flow_listing *listing,
			     const struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(finding, &snapshot->findings) {
		for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++) {
			struct rscope_key key = key_of(finding->flows[i]);
			struct known_flow *known = rscope_hash_find(&listing->flows, &key);

			if (known && !finding->ended_ns)
				known->is_named = true;
		}
	}
}

/* Returns NULL if there is no room for another row of its kind, or no memory. */
static struct rscope_summed *row_for(struct rscope_flow_listing *listing, struct rscope_key key,
				     int kind)
{
	struct rscope_summed *sum;

	key.scope = kind;
	if (kind == OF_REST)
		return rscope_hash_find_or_add(&listing->sums, &key);
	sum = rscope_hash_find(&listing->sums, &key);
	if (sum || listing->rows[kind] == MOST_SUMS)
		return sum;
	sum = rscope_hash_find_or_add(&listing->sums, &key);
	listing->rows[kind] += sum != NULL;
	return sum;
}

static struct rscope_summed *sum_for(struct rscope_flow_listing *listing,
				     const struct rscope_flow *flow)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);
	struct rscope_summed *sum = row_for(listing, hosts, OF_PEER);
	const char *job;

	if (sum) {
		sum->src = hosts.src;
		sum->dst = hosts.dst;
		return sum;
	}
	job = rscope_flow_owner(flow)->job;
	sum = *job ? row_for(listing, rscope_text_key("%s", job), OF_JOB) : NULL;
	if (sum)
		memcpy(sum->job, job, sizeof(sum->job));
	return sum ?: row_for(listing, (struct rscope_key){ 0 }, OF_REST);
}

static int sum_flow(struct rscope_flow_listing *listing, const struct known_flow *known,
		    const struct rscope_flow *flow)
{
	struct rscope_summed *sum = sum_for(listing, flow);
	uint64_t gains[RSCOPE_FLOW_COUNTERS];

	if (!sum)
		return -ENOMEM;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(volumes); i++)
		gains[volumes[i]] =
			rscope_elapsed(known->volumes[i], flow->tally.counts[volumes[i]]);
	sum->flows++;
	sum->packets += gains[RSCOPE_FRAMES];
	sum->bytes += gains[RSCOPE_PAYLOAD_BYTES];
	sum->ecn_marked += gains[RSCOPE_ECN_MARKED];
	sum->cnps += gains[RSCOPE_CNPS];
	listing->line.omitted_flows++;
	return 0;
}

static int list_flow(struct rscope_snapshot *line, const struct known_flow *known,
		     const struct rscope_flow *flow)
{
	const struct rscope_flow **listed = rscope_list_add(&line->flows);
	struct rscope_joined *joined;

	if (!listed)
		return -ENOMEM;
	*listed = flow;
	if (!known->was_summed)
		return 0;
	joined = rscope_list_add(&line->joined);
	if (!joined)
		return -ENOMEM;
	*joined = (struct rscope_joined){ flow->serial, flow->tally };
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(volumes); i++)
		joined->before.counts[volumes[i]] = known->volumes[i];
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(troubles); i++)
		joined->before.counts[troubles[i]] =
			known->troubles ? known->troubles->counts[i] : 0;
	/* A Terminate is the last thing that a connection says. */
	if (!known->troubles)
		joined->before.operations[RSCOPE_OP_TERMINATE].packets = 0;
	return 0;
}

static int remember(struct known_flow *known, const struct rscope_flow *flow, uint64_t trouble)
{
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(volumes); i++)
		known->volumes[i] = flow->tally.counts[volumes[i]];
	if (!trouble)
		return 0;
	known->troubles = known->troubles ?: malloc(sizeof(*known->troubles));
	if (!known->troubles)
		return -ENOMEM;
	known->troubles->sum = trouble;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(troubles); i++)
		known->troubles->counts[i] = flow->tally.counts[troubles[i]];
	return 0;
}

static int take_flow(struct rscope_flow_listing *listing, const struct rscope_flow *flow,
		     size_t most)
{
	struct rscope_key key = key_of(flow);
	struct known_flow *known = rscope_hash_find_or_add(&listing->flows, &key);
	uint64_t trouble = rscope_trouble_count(&flow->tally);
	bool is_listed;
	int err;

	if (!known)
		return -ENOMEM;
	/* A flow keeps its seat, so that its history is whole. A reload can lower the bound. */
	listing->seated -= known->is_seated;
	known->is_seated = listing->seated < most;
	listing->seated += known->is_seated;
	is_listed = known->is_seated || known->is_named || flow->is_congested_now ||
		    flow->stuck.rounds || flow->refused.naks ||
		    trouble != (known->troubles ? known->troubles->sum : 0) ||
		    (known->was_listed && (flow->retired || listing->line.ended));
	err = is_listed ? list_flow(&listing->line, known, flow) : sum_flow(listing, known, flow);
	known->seen_in = listing->lines;
	known->is_named = false;
	known->was_listed |= is_listed;
	known->was_summed = !is_listed;
	return err ?: remember(known, flow, trouble);
}

static void forget_flows(struct rscope_flow_listing *listing, bool all)
{
	struct known_flow *known;

	rscope_hash_for_each(known, &listing->flows) {
		if (!all && known->seen_in == (uint32_t)listing->lines)
			continue;
		listing->seated -= known->is_seated;
		free(known->troubles);
		rscope_hash_remove(&listing->flows, known);
	}
}

static int show_sums(struct rscope_flow_listing *listing)
{
	struct rscope_summed *sum, *shown;

	rscope_hash_for_each(sum, &listing->sums) {
		uint32_t kind = rscope_hash_key(sum)->scope;

		if (!sum->flows) {
			if (kind != OF_REST)
				listing->rows[kind]--;
			rscope_hash_remove(&listing->sums, sum);
			continue;
		}
		shown = rscope_list_add(&listing->line.summed);
		if (!shown)
			return -ENOMEM;
		*shown = *sum;
		sum->flows = 0;
	}
	return 0;
}

static void free_lists(struct rscope_snapshot *line)
{
	free(line->flows.items);
	free(line->summed.items);
	free(line->joined.items);
}

int rscope_list_flows(struct rscope_flow_listing *listing, const struct rscope_snapshot *snapshot,
		      size_t most)
{
	struct rscope_snapshot *line = &listing->line;
	int err = 0;

	if (!listing->lines++) {
		rscope_hash_init(&listing->flows, sizeof(struct known_flow));
		rscope_hash_init(&listing->sums, sizeof(struct rscope_summed));
	}
	free_lists(line);
	*line = *snapshot;
	memset(&line->flows, 0, sizeof(line->flows));
	note_named_flows(listing, snapshot);
	for (size_t i = 0; i < snapshot->flows.count && !err; i++)
		err = take_flow(listing,
				rscope_flow_in_turn(snapshot, i, sizeof(struct rscope_flow)),
				most ?: SIZE_MAX);
	if (listing->flows.count > snapshot->flows.count)
		forget_flows(listing, false);
	return err ?: show_sums(listing);
}

void rscope_flow_listing_free(struct rscope_flow_listing *listing)
{
	forget_flows(listing, true);
	rscope_hash_clear(&listing->flows);
	rscope_hash_clear(&listing->sums);
	free_lists(&listing->line);
}

const struct rscope_tally *rscope_counts_on_joining(const struct rscope_snapshot *line,
						    const struct rscope_flow *flow, size_t *next)
{
	if (*next == line->joined.count || line->joined.items[*next].serial != flow->serial)
		return NULL;
	return &line->joined.items[(*next)++].before;
}
