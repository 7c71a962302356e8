// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counting completions, and the polls that find none. */
#include "verbs/trace/tracer.h"

static const struct request *awaited_request(const struct traced_qp *qp, bool *is_any)
{
	__u64 reaped = qp->slot->reaped;

	*is_any = reaped < __atomic_load_n(&qp->slot->signalled, __ATOMIC_ACQUIRE);
	return *is_any ? oldest_request(qp, reaped) : NULL;
}

static __attribute__((noinline)) void note_latency(struct rscope_traced_qp *slot, __u64 posted_ns)
{
	__u64 ns = rscope_elapsed(posted_ns, rscope_clock(CLOCK_MONOTONIC));

	add_to(&slot->latency_sum_ns, ns);
	rscope_store(&slot->latency_max_ns, rscope_max(slot->latency_max_ns, ns));
	add_to(&slot->latencies[rscope_latency_bucket(ns)], 1);
}

/* One that we did not see posted still ends a wait: better too few outstanding than a false stall.
 */
static inline void note_sent(struct traced_qp *qp, __u64 id)
{
	struct rscope_traced_qp *slot = qp->slot;
	bool is_any;
	const struct request *request = awaited_request(qp, &is_any);

	add_to(&slot->completions, 1);
	if (request && request->id == id) {
		__u32 bytes =
			rscope_max(request->bytes, request->has_lead ? request->lead.largest : 0);

		if (bytes > slot->largest_completed)
			rscope_store(&slot->largest_completed, bytes);
		if (request->posted_ns)
			note_latency(slot, request->posted_ns);
	}
	if (is_any)
		__atomic_store_n(&slot->reaped, slot->reaped + 1, __ATOMIC_RELEASE);
}

static bool is_senders_status(enum ibv_wc_status status)
{
	return status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_RNR_RETRY_EXC_ERR ||
	       status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR ||
	       status == IBV_WC_BAD_RESP_ERR;
}

/* An error's opcode is undefined. It may be a receive's, or an unsignalled request's. */
static void identify(const struct traced_qp *qp, const struct ibv_cq *cq, const struct ibv_wc *wc,
		     struct rscope_traced_error *error)
{
	bool is_any, may_be_receive = cq == qp->recv_cq;
	const struct request *request = awaited_request(qp, &is_any);
	struct lead lead = is_any ? (struct lead){ 0 } : qp->lead;

	if (request && request->has_lead)
		lead = request->lead;
	if (cq != qp->send_cq) {
		error->kind = RSCOPE_TRACED_RECEIVE;
	} else if (request && request->id == wc->wr_id &&
		   (!lead.kind || lead.last_id != wc->wr_id)) {
		error->kind = request->kind;
		error->bytes = request->bytes;
	} else if (!lead.kind) {
		if (may_be_receive && qp->cq && (request || !is_any))
			error->kind = RSCOPE_TRACED_RECEIVE;
	} else if ((!may_be_receive || is_senders_status(wc->status)) && !lead.is_mixed &&
		   (!request || request->id != wc->wr_id || request->kind == lead.kind)) {
		error->kind = lead.kind;
		error->bytes = lead.largest;
	}
}

static __attribute__((noinline)) void note_failed(struct traced_qp *qp, const struct ibv_cq *cq,
						  const struct ibv_wc *wc)
{
	struct rscope_traced_qp *slot = qp->slot;
	bool is_flush = wc->status == IBV_WC_WR_FLUSH_ERR;

	add_to(is_flush ? &slot->flushes : &slot->errors, 1);
	if (!is_flush && !slot->error.ns) {
		slot->error.status = wc->status;
		slot->error.vendor_error = wc->vendor_err;
		identify(qp, cq, wc, &slot->error);
		__atomic_store_n(&slot->error.ns, rscope_clock(CLOCK_MONOTONIC), __ATOMIC_RELEASE);
	}
	/* A datagram that is too long for its buffer does the QP no harm. */
	if (!slot->broken_ns && (qp->story.type == IBV_QPT_RC || cq == qp->send_cq || is_flush))
		rscope_store(&slot->broken_ns, rscope_clock(CLOCK_MONOTONIC));
}

RSCOPE_INLINE void note_completion(const struct ibv_cq *cq, const struct ibv_wc *wc)
{
	struct traced_qp *qp = table_find(cq->context, wc->qp_num);
	bool *turn;

	if (!qp)
		return;
	turn = take_turn(&qp->poller);
	if (!qp->slot || qp->qpn != wc->qp_num || qp->context != cq->context) {
		/* It has gone meanwhile, or is the parent's. */
	} else if (wc->status != IBV_WC_SUCCESS) {
		note_failed(qp, cq, wc);
	} else if (wc->opcode < IBV_WC_RECV || wc->opcode >= IBV_WC_DRIVER1) {
		note_sent(qp, wc->wr_id);
	} else if (wc->opcode < IBV_WC_TM_ADD || wc->opcode > IBV_WC_TM_SYNC) {
		add_to(&qp->slot->receives, 1);
		add_to(&qp->slot->received_bytes, wc->byte_len);
	}
	end_turn(turn);
}

/* The CQ's counts move last, so that the watcher never finds it swept with a wait still on. */
static __attribute__((noinline)) int note_completions(struct ibv_cq *verbs, struct traced_cq *cq,
						      int room, const struct ibv_wc *completions,
						      int count)
{
	for (int i = 0; i < count; i++)
		note_completion(verbs, &completions[i]);
	if (!cq || count <= 0)
		return count;
	add_to(&cq->taken, count);
	if (count < room)
		add_to(&cq->drains, 1);
	return count;
}

static __attribute__((noinline)) int poll_unknown_cq(struct ibv_cq *cq, int room,
						     struct ibv_wc *completions)
{
	return note_completions(
		cq, NULL, room, completions,
		context_record(cq->context)->provider.poll_cq(cq, room, completions));
}

int trace_poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *completions)
{
	struct traced_cq *cq = table_find(verbs, ITSELF);
	int count;

	if (!cq)
		return poll_unknown_cq(verbs, room, completions);
	count = cq->poll_cq(verbs, room, completions);
	if (count || room <= 0)
		return note_completions(verbs, cq, room, completions, count);
	add_to(&cq->drains, 1);
	return 0;
}

static __attribute__((noinline)) void note_current(struct ibv_cq_ex *verbs, struct traced_cq *cq)
{
	struct ibv_wc wc = { .wr_id = verbs->wr_id,
			     .status = verbs->status,
			     .qp_num = ibv_wc_read_qp_num(verbs) };

	if (wc.status != IBV_WC_SUCCESS) {
		wc.vendor_err = verbs->read_vendor_err ? ibv_wc_read_vendor_err(verbs) : 0;
	} else {
		wc.opcode = ibv_wc_read_opcode(verbs);
		if (wc.opcode & IBV_WC_RECV)
			wc.byte_len = ibv_wc_read_byte_len(verbs);
	}
	note_completion(ibv_cq_ex_to_cq(verbs), &wc);
	add_to(&cq->taken, 1);
}

static inline int note_step(struct ibv_cq_ex *verbs, struct traced_cq *cq, int err)
{
	if (err == ENOENT)
		add_to(&cq->drains, 1);
	else if (!err)
		note_current(verbs, cq);
	return err;
}

int trace_start_poll(struct ibv_cq_ex *verbs, struct ibv_poll_cq_attr *attr)
{
	struct traced_cq *cq = table_find(verbs, ITSELF);

	return note_step(verbs, cq, cq->start_poll(verbs, attr));
}

int trace_next_poll(struct ibv_cq_ex *verbs)
{
	struct traced_cq *cq = table_find(verbs, ITSELF);

	return note_step(verbs, cq, cq->next_poll(verbs));
}

/* It is marked first, since another thread may take the event before the call returns. */
int trace_req_notify_cq(struct ibv_cq *verbs, int solicited_only)
{
	struct traced_cq *cq = solicited_only ? NULL : table_find(verbs, ITSELF);
	int err;

	if (cq && !rscope_load(&cq->is_armed)) {
		add_to(&cq->armings, 1);
		rscope_store(&cq->drains_at_arming, rscope_load(&cq->drains));
		rscope_store(&cq->is_armed, true);
	}
	err = context_record(verbs->context)->provider.req_notify_cq(verbs, solicited_only);
	if (cq && err)
		rscope_store(&cq->is_armed, false);
	return err;
}

static void stop_waiting(void *waiters)
{
	if (waiters)
		__atomic_sub_fetch((unsigned int *)waiters, 1, __ATOMIC_RELAXED);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **verbs, void **cq_context)
{
	unsigned int *volatile waiters = waiters_on(channel->fd);
	struct traced_cq *cq;
	volatile int err;

	if (waiters)
		__atomic_add_fetch(waiters, 1, __ATOMIC_RELAXED);
	pthread_cleanup_push(stop_waiting, waiters);
	err = REAL(ibv_get_cq_event)(channel, verbs, cq_context);
	pthread_cleanup_pop(true);
	cq = err ? NULL : table_find(*verbs, ITSELF);
	if (cq)
		rscope_store(&cq->is_armed, false);
	return err;
}
