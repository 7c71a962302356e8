// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/indirect/queue_pair.h"

#include <string.h>
#include <sys/mman.h>

#include "verbs/identify.h"
#include "verbs/last_error.h"
#include "verbs/post.h"

int rscope_adopt_qp(struct ibv_qp *verbs, struct rscope_qp *qp)
{
	struct ibv_qp_init_attr created = { 0 };
	int err = rscope_query_rc_qp(verbs,
				     IBV_QP_STATE | IBV_QP_CAP | IBV_QP_DEST_QPN |
					     IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_QP_RD_ATOMIC |
					     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_TIMEOUT |
					     IBV_QP_RETRY_CNT,
				     &qp->attr, &created);

	if (err)
		return err;
	if (qp->attr.qp_state != IBV_QPS_RTS)
		return rscope_refuse(ENOTCONN, "QP %u is not ready to send; bring it to RTS first",
				     verbs->qp_num);
	qp->verbs = verbs;
	qp->cap = created.cap;
	qp->signals_all = created.sq_sig_all;
	return 0;
}

enum ibv_qp_state rscope_qp_state(const struct rscope_qp *qp)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr now;

	return ibv_query_qp(qp->verbs, &now, IBV_QP_STATE, &created) ? IBV_QPS_UNKNOWN
								     : now.qp_state;
}

int rscope_force_qp(const struct rscope_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp->verbs, &attr, IBV_QP_STATE);
}

int rscope_need_capacity(const struct rscope_qp *qp, const char *capacity, __u32 has, __u64 needs)
{
	if (has >= needs)
		return 0;
	return rscope_refuse(EINVAL, "QP %u has a %s of %u; create it with %llu or more",
			     qp->verbs->qp_num, capacity, has, needs);
}

int rscope_post_send(const struct rscope_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return rscope_word_post(qp->verbs, "send", ibv_post_send(qp->verbs, wr, &bad));
}

int rscope_post_recv(const struct rscope_qp *qp, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	return rscope_word_post(qp->verbs, "receive", ibv_post_recv(qp->verbs, wr, &bad));
}

int rscope_cannot_register(size_t size)
{
	int err = errno;

	return rscope_refuse(err, "cannot register %zu bytes: %s; check 'ulimit -l'", size,
			     strerror(err));
}

/* Pages of its own, so that no peer is given a key to a page of the heap. */
int rscope_make_region(const struct rscope_qp *qp, size_t size, int access, struct ibv_mr **mr)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int err;

	if (memory == MAP_FAILED)
		return rscope_lack("a buffer");
	/* Without local write access, the page of zeroes might be pinned in place of ours. */
	*mr = ibv_reg_mr(qp->verbs->pd, memory, size, access | IBV_ACCESS_LOCAL_WRITE);
	if (*mr)
		return 0;
	err = rscope_cannot_register(size);
	munmap(memory, size);
	return err;
}

void rscope_free_region(struct ibv_mr *mr)
{
	struct rscope_buffer memory;

	if (!mr)
		return;
	memory = (struct rscope_buffer){ mr->addr, mr->length };
	ibv_dereg_mr(mr);
	munmap(memory.addr, memory.length);
}
