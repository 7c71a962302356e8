// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counting ibv_wr_*(). Nothing of a batch counts unless ibv_wr_complete() takes it all. */
#include "verbs/credits.h"
#include "verbs/trace/stage.h"

static struct traced_qp *record_of(struct ibv_qp_ex *verbs)
{
	return table_find(&verbs->qp_base, ITSELF);
}

static void end_request(struct traced_qp *qp, __u32 bytes)
{
	struct batch *batch = &qp->batch;

	if (!batch->kind)
		return;
	batch->signalled =
		stage_request(qp, batch->signalled, batch->id, batch->flags, batch->kind, bytes);
	count_post(&batch->posts, batch->kind, 1, bytes);
	batch->kind = RSCOPE_TRACED_UNKNOWN;
}

/* Each of these two returns the provider's calls. */
static const struct ibv_qp_ex *begin_request(struct ibv_qp_ex *verbs, __u8 kind)
{
	struct traced_qp *qp = record_of(verbs);

	if (qp->batch.turn) {
		end_request(qp, 0);
		qp->batch.id = verbs->wr_id;
		qp->batch.flags = verbs->wr_flags;
		qp->batch.kind = kind;
	}
	return &qp->provider;
}

/* The request may have been begun by a vendor's call, which we do not see. */
static const struct ibv_qp_ex *add_data(struct ibv_qp_ex *verbs, __u32 bytes)
{
	struct traced_qp *qp = record_of(verbs);

	end_request(qp, bytes);
	return &qp->provider;
}

static void wr_start(struct ibv_qp_ex *verbs)
{
	struct traced_qp *qp = record_of(verbs);
	bool *turn = begin_posting(qp);

	qp->provider.wr_start(verbs);
	if (!turn)
		return;
	qp->batch.turn = turn;
	qp->batch.signalled = qp->slot->signalled;
	qp->batch.lead_before = qp->lead;
}

static void end_batch(struct traced_qp *qp, bool was_posted)
{
	struct batch *batch = &qp->batch;
	bool *turn = batch->turn;

	for (int kind = RSCOPE_TRACED_SEND; kind < RSCOPE_TRACED_RECEIVE; kind++) {
		if (!batch->posts.requests[kind])
			continue;
		if (was_posted)
			count_post(&qp->slot->posts, kind, batch->posts.requests[kind],
				   batch->posts.bytes[kind]);
		batch->posts.requests[kind] = batch->posts.bytes[kind] = 0;
	}
	if (!was_posted)
		qp->lead = batch->lead_before;
	batch->kind = RSCOPE_TRACED_UNKNOWN;
	batch->turn = NULL;
	end_turn(turn);
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct traced_qp *qp = record_of(verbs);
	__u64 signalled;
	int err;

	if (!qp->batch.turn)
		return qp->provider.wr_complete(verbs);
	end_request(qp, 0);
	signalled = qp->slot->signalled;
	publish_staged(qp, qp->batch.signalled);
	err = qp->provider.wr_complete(verbs);
	if (err)
		publish_staged(qp, signalled);
	end_batch(qp, !err);
	return err;
}

static void wr_abort(struct ibv_qp_ex *verbs)
{
	struct traced_qp *qp = record_of(verbs);
	bool is_counted = qp->batch.turn;

	qp->provider.wr_abort(verbs);
	if (is_counted)
		end_batch(qp, false);
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin_request(qp, RSCOPE_TRACED_SEND)->wr_send(qp);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	begin_request(qp, RSCOPE_TRACED_SEND)->wr_send_imm(qp, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	begin_request(qp, RSCOPE_TRACED_SEND)->wr_send_inv(qp, rkey);
}

static void wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t bytes, uint16_t mss)
{
	begin_request(qp, RSCOPE_TRACED_SEND)->wr_send_tso(qp, header, bytes, mss);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t to)
{
	begin_request(qp, RSCOPE_TRACED_WRITE)->wr_rdma_write(qp, rkey, to);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t to, __be32 immediate)
{
	begin_request(qp, RSCOPE_TRACED_WRITE)->wr_rdma_write_imm(qp, rkey, to, immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t from)
{
	begin_request(qp, RSCOPE_TRACED_READ)->wr_rdma_read(qp, rkey, from);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t at, uint64_t compare,
			      uint64_t swap)
{
	begin_request(qp, RSCOPE_TRACED_ATOMIC)->wr_atomic_cmp_swp(qp, rkey, at, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t at, uint64_t add)
{
	begin_request(qp, RSCOPE_TRACED_ATOMIC)->wr_atomic_fetch_add(qp, rkey, at, add);
}

static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t at, const void *value)
{
	begin_request(qp, RSCOPE_TRACED_ATOMIC)->wr_atomic_write(qp, rkey, at, value);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	begin_request(qp, RSCOPE_TRACED_OTHER)->wr_bind_mw(qp, mw, rkey, info);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	begin_request(qp, RSCOPE_TRACED_OTHER)->wr_local_inv(qp, rkey);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t bytes)
{
	add_data(qp, bytes)->wr_set_sge(qp, lkey, address, bytes);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
	__u32 bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += list[i].length;
	add_data(qp, bytes)->wr_set_sge_list(qp, count, list);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *data, size_t bytes)
{
	add_data(qp, bytes)->wr_set_inline_data(qp, data, bytes);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *list)
{
	__u32 bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += list[i].length;
	add_data(qp, bytes)->wr_set_inline_data_list(qp, count, list);
}

#define FOR_EACH_BUILDER(apply)     \
	apply(wr_start);            \
	apply(wr_complete);         \
	apply(wr_abort);            \
	apply(wr_send);             \
	apply(wr_send_imm);         \
	apply(wr_send_inv);         \
	apply(wr_send_tso);         \
	apply(wr_rdma_write);       \
	apply(wr_rdma_write_imm);   \
	apply(wr_rdma_read);        \
	apply(wr_atomic_cmp_swp);   \
	apply(wr_atomic_fetch_add); \
	apply(wr_bind_mw);          \
	apply(wr_local_inv);        \
	apply(wr_set_sge);          \
	apply(wr_set_sge_list);     \
	apply(wr_set_inline_data);  \
	apply(wr_set_inline_data_list)

/* A container may have a libibverbs from before that member, which keeps a few flags there. */
static bool has_atomic_write(const struct ibv_qp_ex *extended)
{
	return (uintptr_t)extended->wr_atomic_write > UINT16_MAX;
}

/* If the shim of 'run' comes first, it wraps ours, and wrapping it in turn would make a loop. */
static bool leads_to_us(void *call)
{
	Dl_info its, shim;

	return rscope_shim_yield && !comes_before_shim() && dladdr(call, &its) &&
	       dladdr(rscope_shim_yield, &shim) && its.dli_fbase == shim.dli_fbase;
}

#define HOOK(call)                                                                        \
	if (extended->call && extended->call != (call) && !leads_to_us(extended->call)) { \
		qp->provider.call = extended->call;                                       \
		__atomic_store_n(&extended->call, call, __ATOMIC_RELEASE);                \
	}

#define UNHOOK(call)                  \
	if (extended->call == (call)) \
	extended->call = qp->provider.call

void trace_builders(struct traced_qp *qp)
{
	struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp->verbs);

	if (extended) {
		FOR_EACH_BUILDER(HOOK);
		if (has_atomic_write(extended))
			HOOK(wr_atomic_write);
	}
}

void untrace_builders(struct traced_qp *qp)
{
	struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp->verbs);

	if (extended) {
		FOR_EACH_BUILDER(UNHOOK);
		UNHOOK(wr_atomic_write);
	}
}
