// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of libibverbs that the shim stands in front of. Each has the real one's result. */
#include <dlfcn.h>

#include "verbs/preload/shim.h"

/* Plain dlsym() can give the versions that are kept for libibverbs 1.0, with other structs. */
#define REAL(name) ((__typeof__(&(name)))dlvsym(RTLD_NEXT, #name, "IBVERBS_1.1"))

#define NEEDED_WC_FLAGS (IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM)

/* Never held across a real call: destroying waits for other threads to acknowledge events. */
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
	pthread_mutex_lock(&records_lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&records_lock);
}

static void enter_child(void)
{
	drop_agent_after_fork();
	unlock();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(lock, unlock, enter_child);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct shim_context *record = table_find(context, ITSELF);
	struct ibv_cq_init_attr_ex wider = { 0 };
	/* The program's struct may be an earlier, shorter one. */
	size_t size = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD
			      ? sizeof(wider)
			      : offsetof(struct ibv_cq_init_attr_ex, parent_domain);
	struct ibv_cq_ex *cq;

	memcpy(&wider, attr, size);
	wider.wc_flags |= NEEDED_WC_FLAGS;
	cq = record->create_cq_ex(context, &wider);
	if (!cq)
		return record->create_cq_ex(context, attr);
	lock();
	follow_cq(ibv_cq_ex_to_cq(cq), cq);
	unlock();
	return cq;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (context) {
		lock();
		follow_context(context, create_cq_ex);
		unlock();
	}
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	lock();
	forget_context(context);
	unlock();
	return REAL(ibv_close_device)(context);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	if (cq) {
		lock();
		/* It may have been imported, or opened by a vendor's call. */
		follow_context(context, create_cq_ex);
		follow_cq(cq, NULL);
		unlock();
	}
	return cq;
}

/* A record goes before its object does, whose address another thread may get at once. */
int ibv_destroy_cq(struct ibv_cq *cq)
{
	lock();
	forget_cq(cq);
	unlock();
	return REAL(ibv_destroy_cq)(cq);
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	lock();
	forget_srq(srq);
	unlock();
	return REAL(ibv_destroy_srq)(srq);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	lock();
	withdraw_qp(qp);
	forget_qp(qp);
	unlock();
	return REAL(ibv_destroy_qp)(qp);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	enum ibv_qp_state state = attr_mask & IBV_QP_STATE ? attr->qp_state : IBV_QPS_UNKNOWN;
	int err = REAL(ibv_modify_qp)(qp, attr, attr_mask);
	struct shim_qp *record;

	if (err || qp->qp_type != IBV_QPT_RC)
		return err;
	lock();
	if (state == IBV_QPS_RTR)
		enrol_qp(qp, attr_mask & IBV_QP_AV ? &attr->ah_attr : NULL);
	else if (state == IBV_QPS_RESET || state == IBV_QPS_ERR)
		withdraw_qp(qp);
	record = table_find(qp, ITSELF);
	if (record && holds_posts())
		hook_builders(qp, record);
	unlock();
	return 0;
}

void rscope_shim_yield(struct ibv_qp *qp)
{
	lock();
	yield_qp(qp);
	unlock();
}
