// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/verbs/qp.h"

#include <stdio.h>

struct rscope_text rscope_qp_peer_text(const struct rscope_qp_peer *peer)
{
	bool is_ipv4 = rscope_addr_is_ipv4(&peer->address);
	struct rscope_text text = { "" };

	if (peer->service_port)
		snprintf(text.s, sizeof(text.s), "%s%.45s%s:%u", is_ipv4 ? "" : "[",
			 rscope_addr_text(&peer->address).s, is_ipv4 ? "" : "]",
			 peer->service_port);
	else if (rscope_peer_is_known(peer))
		text = rscope_addr_text(&peer->address);
	return text;
}

struct rscope_qp_text rscope_qp_text(const struct rscope_local_qp *qp)
{
	struct rscope_text peer = rscope_qp_peer_text(&qp->peer);
	bool is_owned = rscope_owner_is_known(&qp->owner);
	struct rscope_qp_text text;

	snprintf(text.s, sizeof(text.s), "QP %u%s%s%s%s", qp->qpn, is_owned ? " of " : "",
		 is_owned ? rscope_owner_text(&qp->owner).s : "", *peer.s ? " with " : "", peer.s);
	return text;
}

const char *rscope_fatal_event_name(unsigned int event)
{
	static const char *const names[RSCOPE_FATAL_EVENTS] = {
		[RSCOPE_EVENT_QP_FATAL] = "IBV_EVENT_QP_FATAL",
		[RSCOPE_EVENT_QP_REQ_ERR] = "IBV_EVENT_QP_REQ_ERR",
		[RSCOPE_EVENT_QP_ACCESS_ERR] = "IBV_EVENT_QP_ACCESS_ERR",
		[RSCOPE_EVENT_CQ_ERR] = "IBV_EVENT_CQ_ERR",
		[RSCOPE_EVENT_RECOVERY] = "ERROR_RECOVERY",
	};

	return names[event];
}

uint64_t rscope_qp_proven_failure(const struct rscope_local_qp *qp)
{
	return qp->work.error.ns ?: qp->fatal_event_ns;
}

bool rscope_qp_is_troubled(const struct rscope_local_qp *qp)
{
	return rscope_qp_proven_failure(qp) || qp->work.stall.since_ns ||
	       (qp->failed_ns && qp->unclosed_ns > qp->failed_ns);
}
