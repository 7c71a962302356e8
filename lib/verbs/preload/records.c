// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Making and freeing the shim's records. An object that has none is left as the provider made it.
 */
#include <stdlib.h>

#include "verbs/preload/shim.h"

static void *add_record(const void *object, size_t size)
{
	void *record = calloc(1, size);

	if (record && table_add(object, ITSELF, record))
		return record;
	free(record);
	warn_once(NO_MEMORY);
	return NULL;
}

static void remove_record(const void *object, void *record)
{
	table_remove(object, ITSELF);
	free(record);
}

void follow_context(struct ibv_context *context, create_cq_ex_call *create_cq_ex)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, create_cq_ex);
	struct shim_context *record;

	if (table_find(context, ITSELF))
		return;
	tally_device();
	record = add_record(context, sizeof(*record));
	if (!record)
		return;
	record->provider = context->ops;
	record->create_cq_ex = extended ? extended->create_cq_ex : NULL;
	/* Other threads may be using a context that was not opened through us. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	context->ops.poll_cq = shim_poll_cq;
	context->ops.post_recv = shim_post_recv;
	context->ops.post_srq_recv = shim_post_srq_recv;
	if (holds_posts())
		context->ops.post_send = shim_post_send;
	if (extended)
		extended->create_cq_ex = create_cq_ex;
}

void forget_context(struct ibv_context *context)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, create_cq_ex);
	struct shim_context *record = table_find(context, ITSELF);

	if (!record)
		return;
	context->ops = record->provider;
	if (extended)
		extended->create_cq_ex = record->create_cq_ex;
	remove_record(context, record);
}

void follow_cq(struct ibv_cq *cq, struct ibv_cq_ex *extended)
{
	struct shim_cq *record;

	if (!table_find(cq->context, ITSELF))
		return;
	record = add_record(cq, sizeof(*record));
	if (!record)
		return;
	pthread_mutex_init(&record->lock, NULL);
	record->sweep_at = NEVER;
	if (extended) {
		record->start_poll = extended->start_poll;
		record->next_poll = extended->next_poll;
		extended->start_poll = shim_start_poll;
		extended->next_poll = shim_next_poll;
	}
}

/* While it has users, the provider will refuse to destroy it. */
void forget_cq(struct ibv_cq *cq)
{
	struct shim_cq *record = table_find(cq, ITSELF);

	if (!record || record->users)
		return;
	if (record->start_poll) {
		((struct ibv_cq_ex *)cq)->start_poll = record->start_poll;
		((struct ibv_cq_ex *)cq)->next_poll = record->next_poll;
	}
	remove_record(cq, record);
}

/* Other threads may be posting to it, so the record is whole before it can be found. */
static struct shim_srq *follow_srq(struct ibv_srq *srq)
{
	struct shim_srq *record = table_find(srq, ITSELF);
	struct ibv_srq_attr attr = { 0 };

	if (record)
		return record;
	record = calloc(1, sizeof(*record));
	if (!record)
		return NULL;
	ibv_query_srq(srq, &attr);
	record->backlog = backlog_new(attr.max_wr);
	if (record->backlog && table_add(srq, ITSELF, record))
		return record;
	free(record->backlog);
	free(record);
	return NULL;
}

void forget_srq(struct ibv_srq *srq)
{
	struct shim_srq *record = table_find(srq, ITSELF);

	if (!record || record->users)
		return;
	free(record->backlog);
	remove_record(srq, record);
}

static struct backlog *backlog_for(struct ibv_qp *qp, struct shim_qp *record)
{
	struct ibv_qp_init_attr created = { 0 };
	struct ibv_qp_attr attr;

	if (qp->srq) {
		record->srq = follow_srq(qp->srq);
		return record->srq ? record->srq->backlog : NULL;
	}
	ibv_query_qp(qp, &attr, IBV_QP_CAP, &created);
	return backlog_new(created.cap.max_recv_wr);
}

struct shim_qp *follow_qp(struct ibv_qp *qp)
{
	struct shim_cq *cq = qp->recv_cq ? table_find(qp->recv_cq, ITSELF) : NULL;
	struct shim_qp *record = table_find(qp, ITSELF);

	if (record)
		return record;
	/* With completions that we cannot see, no credit would ever be returned. */
	if (!cq) {
		warn_once("a QP's receive completions cannot be followed; create its CQ with "
			  "ibv_create_cq() or ibv_create_cq_ex(), or use librdmascope(7)");
		return NULL;
	}
	record = calloc(1, sizeof(*record));
	if (!record)
		goto no_memory;
	record->cq = cq;
	pthread_mutex_init(&record->send_lock, NULL);
	record->backlog = backlog_for(qp, record);
	if (!record->backlog || !table_add(qp, ITSELF, record))
		goto free_record;
	rscope_store(&cq->users, cq->users + 1);
	if (record->srq)
		record->srq->users++;
	return record;

free_record:
	if (!record->srq)
		free(record->backlog);
	free(record);
no_memory:
	warn_once(NO_MEMORY);
	return NULL;
}

void forget_qp(struct ibv_qp *qp)
{
	struct shim_qp *record = table_find(qp, ITSELF);

	if (!record)
		return;
	unhook_builders(qp, record);
	rscope_store(&record->cq->users, record->cq->users - 1);
	if (record->srq)
		record->srq->users--;
	else
		free(record->backlog);
	remove_record(qp, record);
}
