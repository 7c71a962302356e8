// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the RDMA CM knows better: a peer's IP address and service, and why a connect failed. */
#include <rdma/rdma_cma.h>

#include "verbs/trace/tracer.h"

/* We do not link with it, since most programs do without. */
#define REAL_CM(name) REAL_IN("librdmacm.so.1", name, "RDMACM_1.0")

static struct rscope_traced_place place_of_id(struct rdma_cm_id *id, bool was_accepted)
{
	struct rscope_traced_place place = place_of(id->verbs);
	const struct rdma_addr *ends = &id->route.addr;

	place.port = id->port_num;
	place.qpn = id->qp ? id->qp->qp_num : 0;
	if (ends->dst_addr.sa_family == AF_INET)
		rscope_addr_set_ipv4(&place.peer, ends->dst_sin.sin_addr.s_addr);
	else if (ends->dst_addr.sa_family == AF_INET6)
		memcpy(&place.peer, &ends->dst_sin6.sin6_addr, sizeof(place.peer));
	else
		return place;
	/* Both families have it in the same place. */
	place.service_port =
		rscope_be16((was_accepted ? &ends->src_sin : &ends->dst_sin)->sin_port);
	return place;
}

static void note_peer(struct rdma_cm_id *id, const struct rdma_conn_param *param, bool is_accepted)
{
	struct rscope_traced_place place = place_of_id(id, is_accepted);
	__u32 qpn = place.qpn ?: param ? param->qp_num : 0;
	struct traced_qp *qp;

	if (!qpn || !id->verbs || !place.service_port || id->qp_type == IBV_QPT_UD)
		return;
	lock_records();
	qp = table_find(id->verbs, qpn);
	if (qp) {
		qp->was_accepted = is_accepted;
		qp->story.place.port = place.port;
		qp->story.place.peer = place.peer;
		qp->story.place.service_port = place.service_port;
		publish_story(qp);
	}
	unlock_records();
}

static int absent(void)
{
	errno = ENOSYS;
	return -1;
}

/* A call that waits for its own event may have had its failure noted from that. */
static __thread bool has_noted_event;

/* Soft iWARP, for one, fails in the call itself and raises no event. */
static void note_failed_connect(struct rdma_cm_id *id)
{
	struct rscope_traced_failure failure = { .place = place_of_id(id, false),
						 .call = RSCOPE_CALL_CONNECT,
						 .error = errno };

	if (errno == ECONNREFUSED)
		failure.clue = RSCOPE_CLUE_REJECTED;
	else if (errno == ETIMEDOUT)
		failure.clue = RSCOPE_CLUE_UNANSWERED;
	lock_records();
	note_failure(&failure);
	unlock_records();
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	__auto_type real = REAL_CM(rdma_connect);
	int err;

	note_peer(id, param, false);
	has_noted_event = false;
	err = real ? real(id, param) : absent();
	if (err && !has_noted_event && errno != EINTR)
		note_failed_connect(id);
	return err;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	__auto_type real = REAL_CM(rdma_accept);

	note_peer(id, param, true);
	return real ? real(id, param) : absent();
}

/* iWARP's CM moves the QP itself. */
static void note_established(struct traced_qp *qp)
{
	if (qp && qp->context->device->transport_type == IBV_TRANSPORT_IWARP &&
	    qp->story.state < IBV_QPS_RTS)
		note_modified(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS }, IBV_QP_STATE);
}

static void note_cm_event(const struct rdma_cm_event *event)
{
	struct traced_qp *qp = event->id->qp ? table_find(event->id->qp, ITSELF) : NULL;
	struct rscope_traced_failure failure = { .place = place_of_id(event->id, false),
						 .call = RSCOPE_CALL_CONNECT,
						 .error = event->status < 0 ? -event->status : 0 };

	switch (event->event) {
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		note_established(qp);
		note_connected(&failure.place);
		return;
	case RDMA_CM_EVENT_REJECTED:
		failure.clue = RSCOPE_CLUE_REJECTED;
		failure.reject_reason = event->status > 0 ? event->status : 0;
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		failure.clue = RSCOPE_CLUE_UNANSWERED;
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		failure.clue = RSCOPE_CLUE_UNRESOLVED;
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		break;
	default:
		return;
	}
	has_noted_event = true;
	if (!qp || !qp->was_accepted)
		note_failure(&failure);
}

/* librdmacm's calls that wait for their own event come through here too. */
int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	__auto_type real = REAL_CM(rdma_get_cm_event);
	int err = real ? real(channel, event) : absent();

	if (!err && (*event)->id) {
		lock_records();
		note_cm_event(*event);
		unlock_records();
	}
	return err;
}
