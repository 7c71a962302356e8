// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/census.h"

#include <errno.h>
#include <string.h>

#include "util/hash.h"

static int by_pid(const void *a, const void *b)
{
	const struct rscope_process *one = a, *other = b;

	return rscope_compare(one->owner.pid, other->owner.pid)
		       ?: strcmp(one->owner.command, other->owner.command);
}

static int count_qp(struct rscope_host *host, struct rscope_hash *places,
		    const struct rscope_local_qp *qp)
{
	struct rscope_key key = { .id = qp->owner.pid };
	struct rscope_process *process;
	size_t *place;

	if (!qp->owner.pid) {
		memcpy(&key.src, qp->owner.command, sizeof(key.src));
		memcpy(&key.dst, qp->owner.command + sizeof(key.src), sizeof(key.dst));
	}
	place = rscope_hash_find_or_add(places, &key);
	if (!place)
		return -ENOMEM;
	if (!*place) {
		process = rscope_list_add(&host->processes);
		if (!process)
			return -ENOMEM;
		process->owner = qp->owner;
		*place = host->processes.count;
	}
	process = &host->processes.items[*place - 1];
	process->qps++;
	process->failed_qps += !!qp->failed_ns;
	if (!rscope_peer_is_known(&process->peer))
		process->peer = qp->peer;
	else if (rscope_peer_is_known(&qp->peer))
		process->has_other_peers |=
			!rscope_addr_equal(&process->peer.address, &qp->peer.address);
	return 0;
}

int rscope_list_processes(struct rscope_host *host)
{
	struct rscope_hash places;
	int err = 0;

	rscope_hash_init(&places, sizeof(size_t));
	host->processes.count = 0;
	for (size_t i = 0; !err && i < host->qps.count; i++) {
		const struct rscope_local_qp *qp = &host->qps.items[i];

		if (!qp->gone_ns && rscope_owner_is_known(&qp->owner))
			err = count_qp(host, &places, qp);
	}
	rscope_hash_clear(&places);
	rscope_list_sort(&host->processes, by_pid);
	return err;
}
