// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/join.h"

#include <errno.h>
#include <string.h>

#include "host/owners/rdma_netlink.h"
#include "model/flow.h"
#include "util/hash.h"

/* Sources look at different moments, so their times for one change differ by up to this. */
#define SKEW_NS (2 * RSCOPE_SECOND)

/* The rows that have one number on one device, as chains of places counted from 1. */
struct namesakes {
	struct rscope_hash firsts;
	uint32_t *next;
	bool *taken;
};

static struct rscope_key key_of(const struct rscope_local_qp *qp)
{
	struct rscope_key key = { .id = qp->qpn };

	memcpy(&key.src, qp->device, strnlen(qp->device, sizeof(key.src)));
	return key;
}

static bool differ(uint32_t one, uint32_t other)
{
	return one && other && one != other;
}

static bool ended_before(const struct rscope_local_qp *one, const struct rscope_local_qp *other)
{
	return one->gone_ns && one->gone_ns < other->times.created_ns;
}

/* How far apart two accounts of a QP number are, or UINT64_MAX if they are of different QPs. */
static uint64_t distance(const struct rscope_local_qp *row, const struct rscope_local_qp *told)
{
	uint64_t one = row->times.created_ns, other = told->times.created_ns, apart;

	if (strcmp(row->device, told->device) != 0 || differ(row->port, told->port) ||
	    differ(row->owner.pid, told->owner.pid) || ended_before(row, told))
		return UINT64_MAX;
	/* Or any process could speak for a module's QP. */
	if (told->owner.pid && !told->kernel_traced && !row->owner.pid && *row->owner.command)
		return UINT64_MAX;
	if (one && other) {
		apart = rscope_max(one, other) - rscope_min(one, other);
		return apart <= SKEW_NS ? apart : UINT64_MAX;
	}
	/* Netlink gives no age, but a QP that it found well at some time had not gone by then. */
	if (told->gone_ns && row->well_ns > told->gone_ns + SKEW_NS)
		return UINT64_MAX;
	return SKEW_NS + (!row->gone_ns != !told->gone_ns);
}

static void overlay_path(struct rscope_qp_path *path, const struct rscope_qp_path *told)
{
	struct rscope_qp_path known = *path;

	*path = *told;
	path->mtu = path->mtu ?: known.mtu;
	path->source_port = path->source_port ?: known.source_port;
	if (rscope_addr_is_unspecified(&path->source))
		path->source = known.source;
}

static void overlay_times(struct rscope_qp_times *times, const struct rscope_qp_times *told)
{
	times->created_ns = times->created_ns ?: told->created_ns;
	times->init_ns = rscope_max(times->init_ns, told->init_ns);
	times->rtr_ns = rscope_max(times->rtr_ns, told->rtr_ns);
	times->rts_ns = rscope_max(times->rts_ns, told->rts_ns);
	times->err_ns = rscope_max(times->err_ns, told->err_ns);
}

static void overlay(struct rscope_local_qp *row, const struct rscope_local_qp *told)
{
	row->port = row->port ?: told->port;
	row->remote_qpn = told->remote_qpn ?: row->remote_qpn;
	/* The cm_id's address comes with its port, and on InfiniBand says more than a LID. */
	if (told->peer.service_port ||
	    (!row->peer.service_port && rscope_peer_is_known(&told->peer)))
		row->peer = told->peer;
	if (!rscope_owner_is_known(&row->owner) || !strcmp(row->owner.command, "?") ||
	    (!row->owner.pid && !strcmp(row->owner.command, RSCOPE_CM_MODULE)))
		row->owner = rscope_owner_is_known(&told->owner) ? told->owner : row->owner;
	/* Only netlink asks the NIC, which can move a QP to the error state by itself. */
	if (*told->state && !row->failed_ns && (!row->listed || told->gone_ns || told->failed_ns))
		memcpy(row->state, told->state, sizeof(row->state));
	row->failed_ns = rscope_earlier(row->failed_ns, told->failed_ns);
	row->gone_ns = rscope_earlier(row->gone_ns, told->gone_ns);
	row->kernel_traced |= told->kernel_traced;
	if (told->path.known)
		overlay_path(&row->path, &told->path);
	if (told->retries.known)
		row->retries = told->retries;
	overlay_times(&row->times, &told->times);
	if (told->fatal_event) {
		row->fatal_event = told->fatal_event;
		row->fatal_event_ns = told->fatal_event_ns;
	}
	if (told->work.known)
		row->work = told->work;
}

static int index_rows(struct namesakes *namesakes, const struct rscope_host *host)
{
	rscope_hash_init(&namesakes->firsts, sizeof(uint32_t));
	namesakes->next = calloc(host->qps.count + 1, sizeof(*namesakes->next));
	namesakes->taken = calloc(host->qps.count + 1, sizeof(*namesakes->taken));
	if (!namesakes->next || !namesakes->taken)
		return -ENOMEM;
	for (uint32_t place = host->qps.count; place; place--) {
		struct rscope_key key = key_of(&host->qps.items[place - 1]);
		uint32_t *first = rscope_hash_find_or_add(&namesakes->firsts, &key);

		if (!first)
			return -ENOMEM;
		namesakes->next[place] = *first;
		*first = place;
	}
	return 0;
}

static int join_qp(struct rscope_host *host, struct namesakes *namesakes,
		   const struct rscope_local_qp *told)
{
	struct rscope_key key = key_of(told);
	const uint32_t *first = rscope_hash_find(&namesakes->firsts, &key);
	uint64_t least = UINT64_MAX;
	struct rscope_local_qp *row;
	uint32_t nearest = 0;

	for (uint32_t place = first ? *first : 0; place; place = namesakes->next[place]) {
		uint64_t apart = distance(&host->qps.items[place - 1], told);

		if (!namesakes->taken[place] && apart < least) {
			least = apart;
			nearest = place;
		}
	}
	if (nearest) {
		namesakes->taken[nearest] = true;
		overlay(&host->qps.items[nearest - 1], told);
		return 0;
	}
	row = rscope_list_add(&host->qps);
	if (!row)
		return -ENOMEM;
	*row = *told;
	return 0;
}

int rscope_join_qps(struct rscope_host *host, const rscope_told_qps *told)
{
	struct namesakes namesakes;
	int err;

	if (!told->count)
		return 0;
	err = index_rows(&namesakes, host);
	/* A number's present life has the first claim to the row that netlink lists. */
	for (int gone = 0; gone <= 1; gone++)
		rscope_list_for_each(qp, told)
			if (!err && !!qp->gone_ns == gone)
				err = join_qp(host, &namesakes, qp);
	rscope_hash_clear(&namesakes.firsts);
	free(namesakes.next);
	free(namesakes.taken);
	return err;
}

static bool is_same_failure(const struct rscope_failed_verb *a, const struct rscope_failed_verb *b)
{
	return a->attempts.owner.pid == b->attempts.owner.pid && a->error == b->error &&
	       !strcmp(a->verb, b->verb) && (!a->cause || !b->cause || a->cause == b->cause) &&
	       !differ(a->attempts.qpn, b->attempts.qpn);
}

int rscope_join_failed_verb(struct rscope_host *host, const struct rscope_failed_verb *verb)
{
	struct rscope_failed_verb *added;

	rscope_list_for_each(known, &host->failed_verbs) {
		if (!is_same_failure(known, verb))
			continue;
		if (verb->cause && !known->cause)
			*known = *verb;
		return 0;
	}
	added = rscope_list_add(&host->failed_verbs);
	if (!added)
		return -ENOMEM;
	*added = *verb;
	return 0;
}
