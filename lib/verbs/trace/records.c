// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Making and freeing the records. An object that has none is left as the provider made it. */
#include "verbs/trace/tracer.h"

#define SHORTEST_RING 16
#define LONGEST_RING 4096

struct traced_qps traced_qps;
static struct traced_qps unused_qps;

/* The key of each completion channel's count of waiters, which is kept by its descriptor. */
static const char channels;

static void *new_record(size_t size)
{
	void *record = aligned_alloc(64, (size + 63) / 64 * 64);

	return record ? memset(record, 0, size) : NULL;
}

static bool add_record(const void *object, uint32_t number, void *record)
{
	if (record && table_add(object, number, record))
		return true;
	free(record);
	note_gap(RSCOPE_GAP_NO_ROOM);
	return false;
}

void follow_context(struct ibv_context *context)
{
	struct verbs_context *makes_cqs = verbs_get_ctx_op(context, create_cq_ex);
	struct verbs_context *makes_qps = verbs_get_ctx_op(context, create_qp_ex);
	struct traced_context *record;

	if (context_record(context) || !own_sheet())
		return;
	record = new_record(sizeof(*record));
	if (record)
		*record = (struct traced_context){ context->ops,
						   makes_cqs ? makes_cqs->create_cq_ex : NULL,
						   makes_qps ? makes_qps->create_qp_ex : NULL };
	if (!add_record(context, ITSELF, record))
		return;
	/* Other threads may be using a context that was not opened through us. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	context->ops.poll_cq = trace_poll_cq;
	context->ops.post_send = trace_post_send;
	context->ops.req_notify_cq = trace_req_notify_cq;
	if (makes_cqs)
		makes_cqs->create_cq_ex = trace_create_cq_ex;
	if (makes_qps)
		makes_qps->create_qp_ex = trace_create_qp_ex;
}

void forget_context(struct ibv_context *context)
{
	struct traced_context *record = context_record(context);
	struct traced_qp *qp, *next;

	if (!record)
		return;
	/* The kernel destroys what the program has left. */
	for (qp = LIST_FIRST(&traced_qps); qp; qp = next) {
		next = LIST_NEXT(qp, link);
		if (qp->context == context)
			forget_qp(qp);
	}
	context->ops = record->provider;
	if (record->create_cq_ex)
		verbs_get_ctx(context)->create_cq_ex = record->create_cq_ex;
	if (record->create_qp_ex)
		verbs_get_ctx(context)->create_qp_ex = record->create_qp_ex;
	table_remove(context, ITSELF);
	free(record);
}

unsigned int *waiters_on(int channel_fd)
{
	return table_find(&channels, channel_fd);
}

void follow_cq(struct ibv_cq *verbs, struct ibv_cq_ex *extended)
{
	struct traced_context *context = context_record(verbs->context);
	struct traced_cq *cq = context ? new_record(sizeof(*cq)) : NULL;

	if (!add_record(verbs, ITSELF, cq))
		return;
	cq->poll_cq = context->provider.poll_cq;
	cq->capacity = verbs->cqe;
	cq->channel_fd = verbs->channel ? verbs->channel->fd : -1;
	if (verbs->channel && !waiters_on(cq->channel_fd))
		add_record(&channels, cq->channel_fd, calloc(1, sizeof(*cq->waiters)));
	cq->waiters = verbs->channel ? waiters_on(cq->channel_fd) : NULL;
	if (extended) {
		cq->start_poll = extended->start_poll;
		cq->next_poll = extended->next_poll;
		extended->start_poll = trace_start_poll;
		extended->next_poll = trace_next_poll;
	}
}

/* While it has users, the provider will refuse to destroy it. */
void forget_cq(struct ibv_cq *verbs)
{
	struct traced_cq *cq = table_find(verbs, ITSELF);
	struct ibv_cq_ex *extended = (struct ibv_cq_ex *)verbs;

	if (!cq || cq->users)
		return;
	if (cq->start_poll) {
		extended->start_poll = cq->start_poll;
		extended->next_poll = cq->next_poll;
	}
	table_remove(verbs, ITSELF);
	free(cq);
}

static struct traced_qp *take_unused_qp(void)
{
	struct traced_qp *qp = LIST_FIRST(&unused_qps);

	if (qp)
		LIST_REMOVE(qp, link);
	else
		qp = new_record(sizeof(*qp));
	if (qp)
		LIST_INSERT_HEAD(&traced_qps, qp, link);
	return qp;
}

/* A provider may free a request's place before its completion is polled, so this has more. */
static __u32 ring_size(__u32 max_send_wr)
{
	__u32 size = SHORTEST_RING;

	while (size <= max_send_wr && size < LONGEST_RING)
		size *= 2;
	return size;
}

struct traced_qp *follow_qp(struct ibv_qp *verbs, __u32 max_send_wr, bool signals_all)
{
	struct traced_context *context = context_record(verbs->context);
	struct traced_qp *qp = table_find(verbs, ITSELF);
	bool *turn, is_whole;

	if (qp || !context)
		return qp;
	/* Its number is free again, so whatever had it has gone without our seeing. */
	qp = table_find(verbs->context, verbs->qp_num);
	if (qp)
		forget_qp(qp);
	qp = take_unused_qp();
	if (!qp) {
		note_gap(RSCOPE_GAP_NO_ROOM);
		return NULL;
	}
	turn = seize_turn(&qp->poller);
	qp->verbs = verbs;
	qp->context = verbs->context;
	qp->qpn = verbs->qp_num;
	qp->send_cq = verbs->send_cq;
	qp->recv_cq = verbs->recv_cq;
	qp->post_send = context->provider.post_send;
	qp->signals_all = signals_all;
	qp->was_accepted = false;
	qp->poster = (struct turn){ 0 };
	qp->cq = verbs->send_cq ? table_find(verbs->send_cq, ITSELF) : NULL;
	if (qp->cq)
		qp->cq->users++;
	qp->ring_mask = ring_size(max_send_wr) - 1;
	qp->ring = calloc(qp->ring_mask + 1, sizeof(*qp->ring));
	qp->story = (struct rscope_traced_story){ .place = place_of(verbs->context),
						  .type = verbs->qp_type,
						  .is_blind = verbs->send_cq && !qp->cq,
						  .created_ns = rscope_clock(CLOCK_MONOTONIC) };
	qp->story.place.qpn = qp->qpn;
	is_whole = qp->ring && begin_life(qp);
	end_turn(turn);
	if (!is_whole || !table_add(verbs, ITSELF, qp) || !table_add(qp->context, qp->qpn, qp)) {
		note_gap(RSCOPE_GAP_NO_ROOM);
		forget_qp(qp);
		return NULL;
	}
	trace_builders(qp);
	return qp;
}

/* No thread may be posting to a QP that is being destroyed, but one may be polling. */
void forget_qp(struct traced_qp *qp)
{
	bool *turn = seize_turn(&qp->poller);

	end_life(qp);
	end_turn(turn);
	table_remove(qp->verbs, ITSELF);
	table_remove(qp->context, qp->qpn);
	if (qp->cq)
		qp->cq->users--;
	free(qp->ring);
	qp->ring = NULL;
	LIST_REMOVE(qp, link);
	LIST_INSERT_HEAD(&unused_qps, qp, link);
}

void clear_work(struct traced_qp *qp, bool afresh)
{
	bool *poster = seize_turn(&qp->poster), *poller = seize_turn(&qp->poller);

	if (afresh) {
		struct rscope_traced_story last = qp->story;

		end_life(qp);
		qp->story = (struct rscope_traced_story){ .place = place_of(qp->context),
							  .type = last.type,
							  .is_blind = last.is_blind,
							  .created_ns = last.created_ns };
		qp->story.place.qpn = qp->qpn;
		begin_life(qp);
	} else if (qp->slot) {
		rscope_store(&qp->slot->reaped, qp->slot->signalled);
		rscope_store(&qp->slot->broken_ns, 0);
		qp->lead = (struct lead){ 0 };
	}
	end_turn(poller);
	end_turn(poster);
}

/* Threads that had a turn are not in the child. */
void disown_qps_after_fork(void)
{
	struct traced_qp *qp;

	LIST_FOREACH(qp, &traced_qps, link) {
		qp->slot = NULL;
		qp->poster = qp->poller = (struct turn){ 0 };
		qp->batch = (struct batch){ 0 };
	}
	LIST_FOREACH(qp, &unused_qps, link)
		qp->poller = (struct turn){ 0 };
}

/* As when a program connects, and then puts itself in the background. */
bool adopt_inherited(struct traced_qp *qp)
{
	bool *poster, *poller, has_slot;

	lock_records();
	poster = seize_turn(&qp->poster);
	poller = seize_turn(&qp->poller);
	has_slot = qp->slot || begin_life(qp);
	end_turn(poller);
	end_turn(poster);
	unlock_records();
	return has_slot;
}
