// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/qps/match.h"

#include <errno.h>

#include "model/verbs/shown.h"

/* Two for each of its ends. */
#define MOST_FLOW_KEYS 4

/* No QP has a number as high as this. */
#define BY_SERVICE (1U << 31)

struct end {
	const struct rscope_local_qp *qp; /* one that is still there, if any fits */
	unsigned int rivals;
	bool is_shown; /* in the row of a flow */
};

static const struct rscope_addr any_host;

static struct rscope_key roce_key(const struct rscope_addr *near, const struct rscope_addr *far,
				  uint32_t near_qpn, uint32_t far_qpn)
{
	return (struct rscope_key){ *near, *far, near_qpn, far_qpn };
}

/* An iWARP QP's own TCP port is not known, so its peer, service and owner stand for it. */
static struct rscope_key iwarp_key(const struct rscope_addr *far, uint16_t port, uint32_t pid)
{
	return (struct rscope_key){ .dst = *far, .id = BY_SERVICE | port, .scope = pid };
}

static size_t keys_of_flow(const struct rscope_flow *flow, struct rscope_key *keys)
{
	const struct rscope_addr *hosts[] = { &flow->src, &flow->dst };
	const uint32_t qpns[] = { flow->src_qpn, flow->dst_qpn };
	uint32_t pid = rscope_flow_owner(flow)->pid;
	size_t count = 0;

	for (int near = 0, far = 1; near <= 1; near++, far--) {
		uint32_t far_qpn = flow->origin.transport == RSCOPE_UD ? RSCOPE_NO_QPN : qpns[far];

		if (flow->origin.protocol == RSCOPE_IWARP) {
			/* Within one host, the flow's owner is that of only one end. */
			if (rscope_addr_equal(&flow->src, &flow->dst) && near)
				pid = 0;
			keys[count++] = iwarp_key(hosts[far], flow->origin.src_port, pid);
			keys[count++] = iwarp_key(hosts[far], flow->dst_port, pid);
		} else if (!rscope_flow_has_ports(flow)) {
			keys[count++] = roce_key(hosts[near], hosts[far], qpns[near], far_qpn);
			keys[count++] = roce_key(hosts[near], &any_host, qpns[near], far_qpn);
		}
	}
	return count;
}

typedef void end_visitor(struct end *end, const struct rscope_local_qp *qp, void *context);

struct visit {
	const struct top_matches *matches;
	const struct rscope_local_qp *qp;
	end_visitor *visitor;
	void *context;
};

static void visit_key(const struct visit *visit, struct rscope_key key)
{
	struct end *end = rscope_hash_find(&visit->matches->ends, &key);

	if (end)
		visit->visitor(end, visit->qp, visit->context);
}

/* A flow that is not paired names only one of its QPs. */
static void visit_from(const struct visit *visit, const struct rscope_addr *near)
{
	const struct rscope_local_qp *qp = visit->qp;
	const struct rscope_addr *far = &qp->peer.address;

	visit_key(visit, roce_key(near, far, qp->qpn, RSCOPE_NO_QPN));
	if (!qp->remote_qpn)
		return;
	visit_key(visit, roce_key(near, far, qp->qpn, qp->remote_qpn));
	visit_key(visit, roce_key(near, far, RSCOPE_NO_QPN, qp->remote_qpn));
}

static void visit_ends(const struct top_matches *matches, const struct rscope_local_qp *qp,
		       end_visitor *visitor, void *context)
{
	const struct rscope_port *port = rscope_port_of_qp(&matches->snapshot->host, qp);
	const struct visit visit = { matches, qp, visitor, context };

	if (!matches->ends.count)
		return;
	if (port && port->fabric == RSCOPE_ON_IWARP) {
		visit_key(&visit,
			  iwarp_key(&qp->peer.address, qp->peer.service_port, qp->owner.pid));
		visit_key(&visit, iwarp_key(&qp->peer.address, qp->peer.service_port, 0));
	} else if (!rscope_addr_is_unspecified(&qp->path.source)) {
		visit_from(&visit, &qp->path.source);
	} else if (port) {
		rscope_list_for_each(gid, &port->gids)
			visit_from(&visit, &gid->address);
	}
}

static void claim(struct end *end, const struct rscope_local_qp *qp, void *unused)
{
	if (!end->qp || (end->qp->gone_ns && !qp->gone_ns))
		*end = (struct end){ .qp = qp };
	else if (end->qp != qp && !end->qp->gone_ns == !qp->gone_ns)
		end->rivals++;
}

static struct end *best_end(const struct top_matches *matches, const struct rscope_flow *flow)
{
	struct rscope_key keys[MOST_FLOW_KEYS];
	size_t count = matches->ends.count ? keys_of_flow(flow, keys) : 0;
	struct end *best = NULL;

	for (size_t i = 0; i < count; i++) {
		struct end *end = rscope_hash_find(&matches->ends, &keys[i]);

		if (end && end->qp && !end->rivals &&
		    (!best || rscope_qp_condition(end->qp) > rscope_qp_condition(best->qp)))
			best = end;
	}
	return best;
}

int top_matches_find(struct top_matches *matches, const struct rscope_snapshot *snapshot)
{
	matches->snapshot = snapshot;
	rscope_hash_init(&matches->ends, sizeof(struct end));
	if (!snapshot->host.qps.count)
		return 0;
	rscope_list_for_each(flow, &snapshot->flows) {
		struct rscope_key keys[MOST_FLOW_KEYS];

		for (size_t i = keys_of_flow(*flow, keys); i--;)
			if (!rscope_hash_find_or_add(&matches->ends, &keys[i]))
				return -ENOMEM;
	}
	rscope_list_for_each(qp, &snapshot->host.qps)
		if (!rscope_qp_is_management(qp))
			visit_ends(matches, qp, claim, NULL);
	rscope_list_for_each(flow, &snapshot->flows) {
		struct end *end = best_end(matches, *flow);

		if (end)
			end->is_shown = true;
	}
	return 0;
}

void top_matches_free(struct top_matches *matches)
{
	rscope_hash_clear(&matches->ends);
}

const struct rscope_local_qp *top_qp_of_flow(const struct top_matches *matches,
					     const struct rscope_flow *flow)
{
	const struct end *end = best_end(matches, flow);

	return end ? end->qp : NULL;
}

/* Trouble must be in sight even where it is not certain which flow is the QP's. */
static void note_if_shown(struct end *end, const struct rscope_local_qp *qp, void *is_shown)
{
	*(bool *)is_shown |= !rscope_qp_is_troubled(qp) || (end->is_shown && end->qp == qp);
}

bool top_qp_needs_row(const struct top_matches *matches, const struct rscope_local_qp *qp)
{
	const struct rscope_port *port = rscope_port_of_qp(&matches->snapshot->host, qp);
	bool is_watched = port ? port->watched : !matches->snapshot->counters_only;
	bool is_shown = false;

	if (rscope_qp_is_management(qp))
		return false;
	/* Any packets that it had were seen, and their flow may have been retired. */
	if (qp->gone_ns && is_watched && !rscope_qp_is_troubled(qp))
		return false;
	visit_ends(matches, qp, note_if_shown, &is_shown);
	return !is_shown;
}
