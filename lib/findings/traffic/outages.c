// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/traffic/outages.h"

#include <errno.h>
#include <string.h>

/* Longer than the retries of any ACK timeout in common use. */
#define SEPARATE_NS (60 * RSCOPE_SECOND)

/* All flows between two hosts, either way. */
struct pair {
	uint64_t silent_ns;   /* the earliest sending that went unanswered, or 0 */
	uint64_t answered_ns; /* the latest packet of a flow that gets answers */
	bool silent_responders[2];
	size_t outage; /* its index plus one */
};

/* Its partners are counted from the start of one outage. */
struct host {
	uint64_t silent;
	uint64_t working;
	bool is_silent_responder;
	bool cut_off;
};

typedef RSCOPE_LIST(struct pair *) pair_list;

void rscope_outages_init(struct rscope_outages *outages)
{
	*outages = (struct rscope_outages){ 0 };
	rscope_hash_init(&outages->pairs, sizeof(struct pair));
}

void rscope_outages_free(struct rscope_outages *outages)
{
	rscope_list_for_each(outage, &outages->all) {
		free(outage->cut_off.items);
		free(outage->others.items);
	}
	free(outages->all.items);
	rscope_hash_clear(&outages->pairs);
}

static struct rscope_key pair_key(const struct rscope_flow *flow)
{
	return rscope_either_way(&(struct rscope_key){ .src = flow->src, .dst = flow->dst });
}

int rscope_outages_note(struct rscope_outages *outages, const struct rscope_flow *flow, bool silent)
{
	bool answered = !flow->stuck.silent_rounds &&
			(flow->iwarp || rscope_flow_count(flow, RSCOPE_RESPONSES));
	struct rscope_key key = pair_key(flow);
	struct pair *pair;

	if (!silent && !answered)
		return 0;
	pair = rscope_hash_find_or_add(&outages->pairs, &key);
	if (!pair)
		return -ENOMEM;
	if (silent) {
		pair->silent_ns = rscope_earlier(pair->silent_ns, flow->stuck.sent_ns);
		pair->silent_responders[rscope_addr_equal(&flow->dst, &key.dst)] = true;
	} else {
		pair->answered_ns = rscope_max(pair->answered_ns, flow->tally.last_ns);
	}
	return 0;
}

static struct rscope_key end_key(const struct pair *pair, int end)
{
	const struct rscope_key *key = rscope_hash_key(pair);

	return (struct rscope_key){ .src = end ? key->dst : key->src };
}

static struct host *end_of(const struct rscope_hash *hosts, const struct pair *pair, int end)
{
	struct rscope_key key = end_key(pair, end);

	return rscope_hash_find(hosts, &key);
}

/* Returns how many hosts do not answer, or -ENOMEM. */
static long count_silent(struct rscope_hash *hosts, struct pair **pairs, size_t count)
{
	long responders = 0;

	for (size_t i = 0; i < 2 * count; i++) {
		struct rscope_key key = end_key(pairs[i / 2], i % 2);
		struct host *host = rscope_hash_find_or_add(hosts, &key);

		if (!host)
			return -ENOMEM;
		host->silent++;
		if (pairs[i / 2]->silent_responders[i % 2] && !host->is_silent_responder) {
			host->is_silent_responder = true;
			responders++;
		}
	}
	return responders;
}

static void count_working(struct rscope_hash *hosts, const struct rscope_hash *pairs,
			  uint64_t since_ns)
{
	const struct pair *pair;

	rscope_hash_for_each(pair, pairs) {
		for (int end = 0; end < 2 && !pair->silent_ns && pair->answered_ns > since_ns;
		     end++) {
			struct host *host = end_of(hosts, pair, end);

			if (host)
				host->working++;
		}
	}
}

/*
 * The end that has lost the greater part of its partners. Each is granted one more that works, so
 * that a host of which only one partner is seen counts as having lost half.
 */
static void blame(const struct rscope_hash *hosts, const struct pair *pair)
{
	struct host *a = end_of(hosts, pair, 0), *b = end_of(hosts, pair, 1);
	int order = rscope_compare(a->silent * (b->working + 1), b->silent * (a->working + 1));

	a->cut_off |= order > 0 || (!order && pair->silent_responders[0]);
	b->cut_off |= order < 0 || (!order && pair->silent_responders[1]);
}

static int by_address(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct rscope_addr));
}

static int list_hosts(struct rscope_outage *outage, const struct rscope_hash *hosts)
{
	const struct host *host;

	rscope_hash_for_each(host, hosts) {
		rscope_host_list *list = host->cut_off ? &outage->cut_off : &outage->others;
		struct rscope_addr *address = rscope_list_add(list);

		if (!address)
			return -ENOMEM;
		*address = rscope_hash_key(host)->src;
		outage->others_working += !host->cut_off && host->working;
	}
	rscope_list_sort(&outage->cut_off, by_address);
	rscope_list_sort(&outage->others, by_address);
	return 0;
}

static int add_outage(struct rscope_outages *outages, struct rscope_hash *hosts,
		      struct pair **pairs, size_t count)
{
	struct rscope_outage *outage = rscope_list_add(&outages->all);

	if (!outage)
		return -ENOMEM;
	count_working(hosts, &outages->pairs, pairs[0]->silent_ns);
	for (size_t i = 0; i < count; i++) {
		blame(hosts, pairs[i]);
		pairs[i]->outage = outages->all.count;
	}
	return list_hosts(outage, hosts);
}

/* For pairs that fell silent together, earliest first. */
static int consider(struct rscope_outages *outages, struct pair **pairs, size_t count)
{
	struct rscope_hash hosts;
	long responders;
	int err;

	rscope_hash_init(&hosts, sizeof(struct host));
	responders = count_silent(&hosts, pairs, count);
	err = responders < 0 ? -ENOMEM : 0;
	if (responders >= RSCOPE_OUTAGE_RESPONDERS)
		err = add_outage(outages, &hosts, pairs, count);
	rscope_hash_clear(&hosts);
	return err;
}

static int earliest_first(const void *left, const void *right)
{
	const struct pair *const *a = left, *const *b = right;

	return rscope_compare((*a)->silent_ns, (*b)->silent_ns);
}

int rscope_find_outages(struct rscope_outages *outages)
{
	pair_list silent = { 0 };
	struct pair *pair, **slot;
	int err = 0;

	rscope_hash_for_each(pair, &outages->pairs) {
		if (!pair->silent_ns)
			continue;
		slot = rscope_list_add(&silent);
		if (slot)
			*slot = pair;
		else
			err = -ENOMEM;
	}
	rscope_list_sort(&silent, earliest_first);
	for (size_t start = 0, end = 1; end <= silent.count && !err; end++) {
		if (end < silent.count &&
		    silent.items[end]->silent_ns - silent.items[end - 1]->silent_ns < SEPARATE_NS)
			continue;
		err = consider(outages, silent.items + start, end - start);
		start = end;
	}
	free(silent.items);
	return err;
}

const struct rscope_outage *rscope_outage_of(const struct rscope_outages *outages,
					     const struct rscope_flow *flow)
{
	struct rscope_key key = pair_key(flow);
	const struct pair *pair = rscope_hash_find(&outages->pairs, &key);

	return pair && pair->outage ? &outages->all.items[pair->outage - 1] : NULL;
}
