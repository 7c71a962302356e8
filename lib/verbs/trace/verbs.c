// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of libibverbs that we stand in front of. Each has the real one's result and errno. */
#include "verbs/trace/tracer.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define NEEDED_WC_FLAGS (IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM)

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (context) {
		lock_records();
		follow_context(context);
		unlock_records();
	}
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	lock_records();
	forget_context(context);
	unlock_records();
	return REAL(ibv_close_device)(context);
}

static void note_new_cq(struct ibv_context *context, struct ibv_cq *cq, struct ibv_cq_ex *extended)
{
	if (!cq) {
		note_failed_call(RSCOPE_CALL_CREATE_CQ, context, 0);
		return;
	}
	lock_records();
	/* It may have been imported, or opened by a vendor's call. */
	follow_context(context);
	follow_cq(cq, extended);
	forgive_probes(RSCOPE_CALL_CREATE_CQ);
	unlock_records();
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	note_new_cq(context, cq, NULL);
	return cq;
}

/* A completion's QP can be read only if that was asked for. If it is refused, we do without. */
struct ibv_cq_ex *trace_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct traced_context *record = context_record(context);
	struct ibv_cq_init_attr_ex wider = { 0 };
	struct ibv_cq_ex *cq;

	/* The program's struct may be an earlier, shorter one. */
	memcpy(&wider, attr,
	       attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD
		       ? sizeof(wider)
		       : offsetof(struct ibv_cq_init_attr_ex, parent_domain));
	wider.wc_flags |= NEEDED_WC_FLAGS;
	cq = record->create_cq_ex(context, &wider);
	if (!cq && wider.wc_flags != attr->wc_flags) {
		cq = record->create_cq_ex(context, attr);
		if (cq)
			return cq;
	}
	note_new_cq(context, ibv_cq_ex_to_cq(cq), cq);
	return cq;
}

/* A record goes before its object does, whose address another thread may get at once. */
int ibv_destroy_cq(struct ibv_cq *cq)
{
	lock_records();
	forget_cq(cq);
	unlock_records();
	return REAL(ibv_destroy_cq)(cq);
}

/* Only so that a program which looks it up in our handle reaches the shim of 'run'. */
int ibv_destroy_srq(struct ibv_srq *srq)
{
	return REAL(ibv_destroy_srq)(srq);
}

static void note_new_qp(struct ibv_context *context, struct ibv_qp *qp, __u32 max_send_wr,
			bool signals_all)
{
	if (!qp) {
		note_failed_call(RSCOPE_CALL_CREATE_QP, context, 0);
		return;
	}
	lock_records();
	follow_context(context);
	follow_qp(qp, max_send_wr, signals_all);
	forgive_probes(RSCOPE_CALL_CREATE_QP);
	unlock_records();
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp *qp = REAL(ibv_create_qp)(pd, attr);

	note_new_qp(pd->context, qp, attr->cap.max_send_wr, attr->sq_sig_all);
	return qp;
}

struct ibv_qp *trace_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = context_record(context)->create_qp_ex(context, attr);

	note_new_qp(context, qp, attr->cap.max_send_wr, attr->sq_sig_all);
	return qp;
}

/* It may have been made by a vendor's call, such as mlx5dv_create_qp(). */
static struct traced_qp *record_for(struct ibv_qp *verbs)
{
	struct traced_qp *qp = table_find(verbs, ITSELF);
	struct ibv_qp_init_attr created = { 0 };
	struct ibv_qp_attr attr;

	if (qp)
		return qp;
	follow_context(verbs->context);
	ibv_query_qp(verbs, &attr, IBV_QP_CAP, &created);
	return follow_qp(verbs, created.cap.max_send_wr, created.sq_sig_all);
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	struct traced_qp *qp = table_find(verbs, ITSELF);
	int err;

	/* The shim of 'run' must find its own builders in place, or the provider's. */
	if (qp && comes_before_shim())
		untrace_builders(qp);
	err = REAL(ibv_modify_qp)(verbs, attr, mask);
	if (err) {
		note_failed_modify(verbs, attr, mask, err);
	} else {
		lock_records();
		qp = record_for(verbs);
		if (qp)
			note_modified(qp, attr, mask);
		unlock_records();
	}
	if (qp)
		trace_builders(qp);
	return err;
}

int ibv_destroy_qp(struct ibv_qp *verbs)
{
	struct traced_qp *qp;

	lock_records();
	qp = table_find(verbs, ITSELF);
	if (qp) {
		untrace_builders(qp);
		forget_qp(qp);
	}
	unlock_records();
	return REAL(ibv_destroy_qp)(verbs);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	int err = REAL(ibv_get_async_event)(context, event);

	if (!err) {
		lock_records();
		note_event(event);
		unlock_records();
	}
	return err;
}

static struct ibv_mr *note_mr(struct ibv_mr *mr, struct ibv_pd *pd, size_t bytes)
{
	if (!mr)
		note_failed_call(RSCOPE_CALL_REG_MR, pd->context, bytes);
	return mr;
}

/* libibverbs makes the first two call the third, through us, and a failure is to count once. */
static __thread bool is_registering;

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t bytes, int access)
{
	struct ibv_mr *mr;

	is_registering = true;
	mr = REAL(ibv_reg_mr)(pd, address, bytes, access);
	is_registering = false;
	return note_mr(mr, pd, bytes);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
			       int access)
{
	struct ibv_mr *mr;

	is_registering = true;
	mr = REAL_AT(ibv_reg_mr_iova, "IBVERBS_1.7")(pd, address, bytes, iova, access);
	is_registering = false;
	return note_mr(mr, pd, bytes);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
				unsigned int access)
{
	struct ibv_mr *mr =
		REAL_AT(ibv_reg_mr_iova2, "IBVERBS_1.8")(pd, address, bytes, iova, access);

	return is_registering ? mr : note_mr(mr, pd, bytes);
}

/* NCCL gives it no descriptor, to learn from the error whether it is there. */
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova,
				 int fd, int access)
{
	__auto_type real = REAL_AT(ibv_reg_dmabuf_mr, "IBVERBS_1.12");
	struct ibv_mr *mr;

	if (!real) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	mr = real(pd, offset, bytes, iova, fd, access);
	if (!mr && fd >= 0)
		note_failed_call(RSCOPE_CALL_REG_DMABUF_MR, pd->context, bytes);
	return mr;
}
