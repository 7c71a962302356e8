// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ends.h"

#include <errno.h>

/* Numbers are reused, so the ends are matched by when they were connected, or else went. */
static uint64_t moment_of(const struct rscope_local_qp *qp)
{
	return qp->times.rtr_ns ?: qp->gone_ns ?: INT64_MAX;
}

static uint64_t time_between(const struct rscope_local_qp *a, const struct rscope_local_qp *b)
{
	return rscope_max(moment_of(a), moment_of(b)) - rscope_min(moment_of(a), moment_of(b));
}

static int by_numbers(const void *left, const void *right)
{
	const struct rscope_local_qp *a = *(const struct rscope_local_qp *const *)left;
	const struct rscope_local_qp *b = *(const struct rscope_local_qp *const *)right;

	return rscope_compare(a->qpn, b->qpn) ?: rscope_compare(a->remote_qpn, b->remote_qpn) ?:
	       rscope_compare((uintptr_t)a->ends.host, (uintptr_t)b->ends.host) ?:
	       rscope_compare(moment_of(a), moment_of(b));
}

struct claim {
	const char *host;
	bool disputed;
};

static int claim(struct rscope_directory *directory, const struct rscope_addr *address,
		 const char *host)
{
	struct claim *held =
		rscope_hash_find_or_add(&directory->hosts, &(struct rscope_key){ .src = *address });

	if (!held)
		return -ENOMEM;
	held->disputed |= held->host && held->host != host;
	held->host = host;
	return 0;
}

int rscope_directory_init(struct rscope_directory *directory,
			  const struct rscope_snapshot *snapshot)
{
	int err = 0;

	*directory = (struct rscope_directory){ 0 };
	rscope_hash_init(&directory->hosts, sizeof(struct claim));
	directory->qps = calloc(snapshot->host.qps.count + 1, sizeof(struct rscope_local_qp *));
	if (!directory->qps)
		return -ENOMEM;
	rscope_list_for_each(host, &snapshot->chronicle.hosts)
		rscope_list_for_each(address, &host->addresses)
			err = err ?: claim(directory, address, host->name);
	rscope_list_for_each(qp, &snapshot->host.qps)
		if (qp->remote_qpn)
			directory->qps[directory->qp_count++] = qp;
	qsort(directory->qps, directory->qp_count, sizeof(struct rscope_local_qp *), by_numbers);
	/* No host records its own LID, but its peers' QPs give it away. */
	rscope_list_for_each(qp, &snapshot->host.qps) {
		const struct rscope_local_qp *other = rscope_addr_is_lid(&qp->peer.address)
							      ? rscope_other_end(directory, qp)
							      : NULL;

		if (other && other->ends.host)
			err = err ?: claim(directory, &qp->peer.address, other->ends.host);
	}
	return err;
}

void rscope_directory_free(struct rscope_directory *directory)
{
	rscope_hash_clear(&directory->hosts);
	free(directory->qps);
}

const char *rscope_host_at(const struct rscope_directory *directory,
			   const struct rscope_addr *address)
{
	const struct claim *held =
		rscope_hash_find(&directory->hosts, &(struct rscope_key){ .src = *address });

	return held && !held->disputed ? held->host : NULL;
}

static size_t first_not_before(const struct rscope_directory *directory,
			       const struct rscope_local_qp *wanted)
{
	size_t low = 0, high = directory->qp_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_numbers(&directory->qps[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct rscope_local_qp *mirror_at(const struct rscope_directory *directory,
					       size_t index, const struct rscope_local_qp *qp)
{
	const struct rscope_local_qp *other =
		index < directory->qp_count ? directory->qps[index] : NULL;

	return other && other->qpn == qp->remote_qpn && other->remote_qpn == qp->qpn ? other : NULL;
}

static bool may_lead_to(const struct rscope_directory *directory, const struct rscope_local_qp *qp,
			const char *host)
{
	const char *known = rscope_host_at(directory, &qp->peer.address);

	if (known)
		return known == host;
	return !rscope_peer_is_known(&qp->peer) || rscope_addr_is_lid(&qp->peer.address);
}

const struct rscope_local_qp *rscope_other_end(const struct rscope_directory *directory,
					       const struct rscope_local_qp *qp)
{
	struct rscope_local_qp wanted = { .qpn = qp->remote_qpn,
					  .remote_qpn = qp->qpn,
					  .times.rtr_ns = moment_of(qp),
					  .ends.host =
						  rscope_host_at(directory, &qp->peer.address) };
	size_t at = first_not_before(directory, &wanted);
	const struct rscope_local_qp *best = NULL;

	/* With no address to go by, the pair of numbers must be the only one. */
	if (!wanted.ends.host && mirror_at(directory, at + 1, qp))
		return NULL;
	for (size_t i = at ? at - 1 : 0; i <= at; i++) {
		const struct rscope_local_qp *other = mirror_at(directory, i, qp);

		if (other && other != qp && may_lead_to(directory, qp, other->ends.host) &&
		    may_lead_to(directory, other, qp->ends.host) &&
		    (!best || time_between(qp, other) < time_between(qp, best)))
			best = other;
	}
	return best;
}
