// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/owners.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "host/owners/qp_table.h"
#include "util/clock.h"

struct rscope_owners {
	struct rscope_qp_table table;
	uint64_t due_ns;
	uint64_t last_cost_ns;
};

struct rscope_owners *rscope_owners_new(void)
{
	struct rscope_owners *owners = calloc(1, sizeof(*owners));

	if (owners)
		rscope_qp_table_init(&owners->table);
	return owners;
}

void rscope_owners_free(struct rscope_owners *owners)
{
	if (owners)
		rscope_qp_table_free(&owners->table);
	free(owners);
}

static void explain(struct rscope_host *host, const struct rscope_qp_listing *listing, int err)
{
	char *text = host->owners_missing;
	size_t size = sizeof(host->owners_missing), unread = 0;

	for (size_t i = 0; i < listing->devices.count; i++)
		unread += !!listing->devices.items[i].err;
	if (err == -EPROTONOSUPPORT)
		snprintf(
			text, size,
			"the kernel has no RDMA netlink: load the RDMA stack with 'modprobe ib_core'");
	else if (err)
		snprintf(text, size,
			 "RDMA netlink failed (%s): a sandbox must allow AF_NETLINK sockets",
			 strerror(-err));
	else if (!listing->devices.count)
		snprintf(
			text, size,
			"RDMA netlink lists no device: in a container, use the host's network and PID namespaces");
	else if (unread == listing->devices.count)
		snprintf(text, size, "%s would not list its QPs (%s): see the kernel's log",
			 listing->devices.items[0].name, strerror(-listing->devices.items[0].err));
	else
		*text = '\0';
}

static int list_qps(struct rscope_owners *owners, struct rscope_snapshot *snapshot)
{
	uint64_t began_ns = rscope_clock(CLOCK_MONOTONIC), cost_ns;
	struct rscope_qp_listing listing;
	int err;

	if (snapshot->now_ns < owners->due_ns)
		return 0;
	err = rscope_list_qps(&listing);
	if (err != -ENOMEM) {
		explain(&snapshot->host, &listing, err);
		/* Without RDMA netlink there are no QPs. Other failures say nothing of them. */
		if (!err || err == -EPROTONOSUPPORT)
			err = rscope_qp_table_update(&owners->table, &listing, snapshot);
		else
			err = 0;
	}
	rscope_qp_listing_free(&listing);
	cost_ns = rscope_clock(CLOCK_MONOTONIC) - began_ns;
	/* One slow listing may only have waited for the CPU, and must not blind us for a minute. */
	owners->due_ns = snapshot->now_ns +
			 rscope_listing_interval(rscope_min(cost_ns, owners->last_cost_ns));
	owners->last_cost_ns = cost_ns;
	return err;
}

int rscope_owners_refresh(struct rscope_owners *owners, struct rscope_snapshot *snapshot)
{
	return list_qps(owners, snapshot) ?: rscope_qp_table_show(&owners->table, &snapshot->host);
}

const struct rscope_owner *rscope_owners_find(const struct rscope_owners *owners,
					      const struct rscope_snapshot *snapshot,
					      const struct rscope_flow *flow)
{
	const struct rscope_local_qp *qp =
		rscope_qp_index_find(&owners->table.index, &snapshot->host, flow);

	return qp && rscope_owner_is_known(&qp->owner) ? &qp->owner : NULL;
}
