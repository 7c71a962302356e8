// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/incident/waits.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "findings/verbs/deaths.h"
#include "model/filter.h"

/* Trouble that begins this long after the first is another incident. */
#define INCIDENT_NS (300 * RSCOPE_SECOND)

/* A recording that broke off longer before a wait than this says nothing about it. */
#define BREAK_NS (60 * RSCOPE_SECOND)

/* The two ends of a QP are connected within this of each other, so more is the clocks' doing. */
#define CONNECTING_NS (5 * RSCOPE_SECOND)

static uint64_t distance(uint64_t a, uint64_t b)
{
	return rscope_max(a, b) - rscope_min(a, b);
}

/* With no name, it is the only host that was recorded. */
static struct rscope_party *party_named(struct rscope_waits *waits, const char *name)
{
	const char *known = name ?: waits->snapshot->chronicle.hosts.items->name;
	struct rscope_key key = rscope_text_key("%s", known);
	struct rscope_party *party = rscope_hash_find_or_add(&waits->parties, &key);

	if (party)
		snprintf(party->name.s, sizeof(party->name.s), "%s", known);
	else
		waits->err = -ENOMEM;
	return party;
}

static struct rscope_party *party_at(struct rscope_waits *waits, const struct rscope_addr *address)
{
	if (rscope_addr_is_unspecified(address))
		return NULL;
	return party_named(waits, rscope_host_at(&waits->directory, address)
					  ?: rscope_addr_text(address).s);
}

static struct rscope_party *peer_of(struct rscope_waits *waits, const struct rscope_local_qp *qp)
{
	return qp->ends.peer_host ? party_named(waits, qp->ends.peer_host)
				  : party_at(waits, &qp->peer.address);
}

static void add_wait(struct rscope_waits *waits, struct rscope_wait wait)
{
	struct rscope_wait *added;

	if (!wait.waiter || !wait.peer || wait.waiter == wait.peer)
		return;
	added = rscope_list_add(&waits->list);
	if (added)
		*added = wait;
	else
		waits->err = -ENOMEM;
}

/* Gives a wait with no beginning if the QP did not wait. */
static struct rscope_wait wait_of(const struct rscope_local_qp *qp, bool gets_rnr_naks)
{
	const struct rscope_stalled_work *stall = &qp->work.stall;
	const struct rscope_failed_work *error = &qp->work.error;
	bool resumed = !stall->lasts && qp->work.completed_ns > stall->since_ns &&
		       !(error->ns && qp->work.completed_ns >= error->ns);
	struct rscope_wait wait = { .qp = qp, .noticed_ns = rscope_qp_proven_failure(qp) };

	if (error->ns && error->status == IBV_WC_RNR_RETRY_EXC_ERR) {
		wait.began_ns = error->ns;
		wait.not_ready = true;
	} else if (error->ns && (error->status == IBV_WC_RETRY_EXC_ERR ||
				 error->status == IBV_WC_RESP_TIMEOUT_ERR)) {
		wait.began_ns = rscope_elapsed(rscope_retrying_ns(qp), error->ns);
		if (stall->since_ns && !resumed)
			wait.began_ns = stall->since_ns;
	} else if (!error->ns && qp->fatal_event == RSCOPE_EVENT_RECOVERY) {
		wait.began_ns = qp->fatal_event_ns;
	} else if (!wait.noticed_ns && stall->since_ns && stall->polling) {
		wait.began_ns = stall->since_ns;
		wait.noticed_ns =
			rscope_min(stall->until_ns, stall->since_ns + 2 * RSCOPE_CLOCK_DOUBT_NS);
		wait.not_ready = gets_rnr_naks && stall->kind == RSCOPE_WORK_SEND;
		wait.passed = resumed;
	}
	return wait;
}

static void note_qp(struct rscope_waits *waits, const struct rscope_local_qp *qp)
{
	const struct rscope_local_qp *other = rscope_other_end(&waits->directory, qp);
	struct rscope_party *host = party_named(waits, qp->ends.host), *peer = peer_of(waits, qp);
	struct rscope_wait wait;

	if (!host || rscope_is_prober(&qp->owner))
		return;
	if (other && peer != host && qp->times.rtr_ns && other->times.rtr_ns) {
		uint64_t ns = distance(qp->times.rtr_ns, other->times.rtr_ns);

		host->skew_ns = host->has_skew ? rscope_min(host->skew_ns, ns) : ns;
		host->has_skew = true;
	}
	if (peer && peer != host && !rscope_qp_is_troubled(qp))
		host->worked_ns = rscope_max(host->worked_ns, qp->work.completed_ns);
	wait = wait_of(qp, host->gets_rnr_naks);
	wait.waiter = host;
	wait.peer = peer;
	wait.other = other;
	if (wait.began_ns)
		add_wait(waits, wait);
}

static bool is_one_of(const char *id, const char *const *ids)
{
	while (*ids && strcmp(id, *ids) != 0)
		ids++;
	return *ids;
}

/* What packets, counters and the CM tell. A traced QP tells its own story better. */
static void note_finding(struct rscope_waits *waits, const struct rscope_finding *finding)
{
	static const char *const silences[] = { "no-response",	     "retries-exceeded",
						"unresponsive-peer", "connection-failed",
						"connection-lost",   NULL };
	static const char *const links[] = { "link-down", "link-flap", NULL };
	struct rscope_party *host = party_named(waits, finding->host);
	struct rscope_wait wait = { .began_ns = finding->began_ns,
				    .noticed_ns = finding->began_ns,
				    .passed = finding->severity != RSCOPE_ERROR };
	struct rscope_prefix dst;

	if (!host)
		return;
	host->gets_rnr_naks |= !strcmp(finding->id, "receiver-not-ready");
	if (is_one_of(finding->id, links))
		host->link_down_ns = rscope_earlier(host->link_down_ns, finding->began_ns);
	if (!is_one_of(finding->id, silences) || !finding->began_ns)
		return;
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++) {
		wait.waiter = party_at(waits, &finding->flows[i]->src);
		wait.peer = party_at(waits, &finding->flows[i]->dst);
		add_wait(waits, wait);
	}
	wait.waiter = host;
	for (size_t i = 0; !finding->flows[0] && i < rscope_named_count(&finding->qps); i++) {
		const struct rscope_local_qp *qp = &finding->qps.first[i];

		wait.peer = peer_of(waits, qp);
		if (!wait_of(qp, false).began_ns)
			add_wait(waits, wait);
	}
	if (!finding->flows[0] && !finding->qps.count && rscope_hosts_parse(finding->dst.s, &dst)) {
		wait.peer = party_at(waits, &dst.addr);
		add_wait(waits, wait);
	}
}

/* What a QP told of a pair of hosts stands for what a finding says of the same pair. */
static void drop_repeats(struct rscope_waits *waits)
{
	struct rscope_hash told;
	size_t kept = 0;

	rscope_hash_init(&told, sizeof(bool));
	rscope_list_for_each(wait, &waits->list) {
		struct rscope_key key =
			rscope_text_key("%s\n%s", wait->waiter->name.s, wait->peer->name.s);

		if (wait->qp && !rscope_hash_find_or_add(&told, &key))
			waits->err = -ENOMEM;
	}
	rscope_list_for_each(wait, &waits->list) {
		struct rscope_key key =
			rscope_text_key("%s\n%s", wait->waiter->name.s, wait->peer->name.s);

		if (wait->qp || !rscope_hash_find(&told, &key))
			waits->list.items[kept++] = *wait;
	}
	waits->list.count = kept;
	rscope_hash_clear(&told);
}

static int lasting_and_oldest_first(const void *left, const void *right)
{
	const struct rscope_wait *a = left, *b = right;

	return rscope_compare(a->passed, b->passed) ?: rscope_compare(a->began_ns, b->began_ns) ?:
	       strcmp(a->waiter->name.s, b->waiter->name.s) ?:
	       strcmp(a->peer->name.s, b->peer->name.s);
}

/* A wait that passed counts only if none lasted. */
static void keep_first_incident(struct rscope_waits *waits)
{
	const struct rscope_wait *first;
	size_t kept = 0;

	rscope_list_sort(&waits->list, lasting_and_oldest_first);
	first = waits->list.items;
	rscope_list_for_each(wait, &waits->list) {
		if (wait->passed != first->passed)
			break;
		if (wait->began_ns - first->began_ns > INCIDENT_NS + waits->doubt_ns) {
			waits->later++;
			continue;
		}
		kept++;
		wait->waiter->waited_ns = rscope_earlier(wait->waiter->waited_ns, wait->began_ns);
		if (!wait->qp || rscope_qp_proven_failure(wait->qp))
			wait->waiter->failed_ns =
				rscope_earlier(wait->waiter->failed_ns, wait->noticed_ns);
	}
	waits->list.count = kept;
}

/* One of the waiter's times, by the peer's clock. */
static uint64_t at_peer(const struct rscope_wait *wait, uint64_t ns)
{
	uint64_t here = wait->qp ? wait->qp->times.rtr_ns : 0;
	uint64_t there = wait->other ? wait->other->times.rtr_ns : 0;

	return here && there && distance(here, there) > CONNECTING_NS ? ns + there - here : ns;
}

static uint64_t break_before(const struct rscope_party *peer, uint64_t began_ns,
			     uint64_t noticed_ns)
{
	for (int i = 0; peer->recording && i < RSCOPE_KEPT_BREAKS; i++) {
		uint64_t ns = peer->recording->breaks_ns[i];

		if (ns && ns < noticed_ns && ns + BREAK_NS > began_ns)
			return ns;
	}
	return 0;
}

static void blame(struct rscope_wait *wait, enum rscope_wait_cause cause, uint64_t ns,
		  uint64_t margin_ns)
{
	wait->cause = cause;
	wait->cause_ns = ns;
	wait->margin_ns = margin_ns;
}

static void find_cause(struct rscope_wait *wait)
{
	const struct rscope_local_qp *other = wait->other;
	const struct rscope_party *peer = wait->peer;
	uint64_t began_ns = at_peer(wait, wait->began_ns),
		 noticed_ns = at_peer(wait, wait->noticed_ns);
	uint64_t stopped_ns = break_before(peer, began_ns, noticed_ns);
	uint64_t broken_ns =
		other && !wait_of(other, false).began_ns ? rscope_qp_proven_failure(other) : 0;
	uint64_t gone_ns = other ? other->gone_ns : 0;
	/* An end that outlived the first tries did not cause them. Peers close once told of a
	 * failure. */
	uint64_t midway_ns = began_ns + rscope_elapsed(began_ns, noticed_ns) / 2;
	bool closed = !other || gone_ns || other->failed_ns;

	if (wait->not_ready)
		blame(wait, peer->waited_ns ? RSCOPE_FOLLOWS : RSCOPE_PEER_NOT_READY, began_ns,
		      UINT64_MAX);
	else if (closed && peer->failed_ns && peer->failed_ns <= began_ns)
		blame(wait, RSCOPE_FOLLOWS, began_ns, began_ns - peer->failed_ns);
	else if (broken_ns && broken_ns < midway_ns)
		blame(wait, RSCOPE_PEER_FAILED, broken_ns, midway_ns - broken_ns);
	else if (gone_ns && gone_ns < midway_ns && (!peer->waited_ns || gone_ns < peer->waited_ns))
		blame(wait, RSCOPE_PEER_ENDED, gone_ns, midway_ns - gone_ns);
	else if (stopped_ns && !peer->waited_ns)
		blame(wait, RSCOPE_PEER_STOPPED, stopped_ns, noticed_ns - stopped_ns);
	else if (closed && peer->failed_ns)
		blame(wait, RSCOPE_UNREACHED, wait->began_ns, peer->failed_ns - began_ns);
	else
		blame(wait, RSCOPE_UNREACHED, wait->began_ns,
		      gone_ns ? distance(gone_ns, midway_ns) : UINT64_MAX);
}

int rscope_find_waits(struct rscope_waits *waits, const struct rscope_snapshot *snapshot)
{
	const struct rscope_party *each;

	*waits = (struct rscope_waits){ .snapshot = snapshot, .doubt_ns = RSCOPE_CLOCK_DOUBT_NS };
	rscope_hash_init(&waits->parties, sizeof(struct rscope_party));
	if (rscope_directory_init(&waits->directory, snapshot))
		return -ENOMEM;
	rscope_list_for_each(host, &snapshot->chronicle.hosts) {
		struct rscope_party *party = party_named(waits, host->name);

		if (party)
			party->recording = host;
	}
	rscope_list_for_each(finding, &snapshot->findings)
		note_finding(waits, finding);
	rscope_list_for_each(qp, &snapshot->host.qps)
		note_qp(waits, qp);
	rscope_hash_for_each(each, &waits->parties)
		waits->doubt_ns = rscope_max(waits->doubt_ns, each->skew_ns);
	drop_repeats(waits);
	keep_first_incident(waits);
	rscope_list_for_each(wait, &waits->list)
		find_cause(wait);
	return waits->err;
}

void rscope_waits_free(struct rscope_waits *waits)
{
	rscope_directory_free(&waits->directory);
	rscope_hash_clear(&waits->parties);
	free(waits->list.items);
}
