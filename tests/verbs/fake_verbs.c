// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A libibverbs with one device and no kernel, for as much as the puppet and the library use. A
 * message completes at both ends as it is posted. GID 0 is RoCEv1 and the others are RoCEv2.
 *
 * With FAKE_DEVICE set to irdma or bnxt_re, ibv_query_qp() leaves out what that driver does. With
 * infiniband, the port is that. With narrow, an extended CQ cannot tell a completion's QP.
 *
 * fake_verbs.h has the ways to make it fail.
 */
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fake_verbs.h"

#undef ibv_reg_mr

#define CQ_ROOM 1024
#define FIRST_QPN 17
#define MAX_QPS 65536
#define MOST_HELD 8

struct cq {
	struct ibv_cq_ex verbs;
	struct ibv_wc ring[CQ_ROOM], current;
	unsigned int produced, consumed;
	pthread_spinlock_t lock;
	bool is_armed;
};

struct channel {
	struct ibv_comp_channel verbs;
	int writing_fd;
};

struct qp {
	struct ibv_qp_ex verbs;
	bool extended;
	bool signals_all;
	pthread_spinlock_t lock;
	struct ibv_wc held[MOST_HELD];
	int held_count;
	bool is_held;
	struct ibv_qp_attr attr;
	struct ibv_send_wr batch[16];
	struct ibv_sge data[16];
	int built;
};

struct srq {
	struct ibv_srq verbs;
	struct ibv_srq_attr attr;
};

static struct ibv_device device = { .name = "fake0" };
static struct qp *qps[MAX_QPS];
static unsigned int qp_count;

static void *zeroes(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}

static bool imitates(const char *name)
{
	return !strcmp(getenv("FAKE_DEVICE") ?: "", name);
}

static int destroy(void *object)
{
	free(object);
	return 0;
}

static void complete(struct ibv_cq *verbs, struct ibv_wc wc)
{
	struct cq *cq = (struct cq *)verbs;

	pthread_spin_lock(&cq->lock);
	cq->ring[cq->produced++ % CQ_ROOM] = wc;
	if (cq->is_armed)
		(void)!write(((struct channel *)verbs->channel)->writing_fd, &verbs,
			     sizeof(void *));
	cq->is_armed = false;
	pthread_spin_unlock(&cq->lock);
}

static int poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *wc)
{
	struct cq *cq = (struct cq *)verbs;
	int count = 0;

	pthread_spin_lock(&cq->lock);
	while (count < room && cq->consumed != cq->produced)
		wc[count++] = cq->ring[cq->consumed++ % CQ_ROOM];
	pthread_spin_unlock(&cq->lock);
	return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	((struct cq *)cq)->is_armed = true;
	return 0;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	struct ibv_wc *current = &((struct cq *)cq)->current;

	if (!poll_cq(ibv_cq_ex_to_cq(cq), 1, current))
		return ENOENT;
	cq->wr_id = current->wr_id;
	cq->status = current->status;
	return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return next_poll(cq);
}

static void end_poll(struct ibv_cq_ex *cq)
{
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
	return ((struct cq *)cq)->current.opcode;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
	return ((struct cq *)cq)->current.byte_len;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *cq)
{
	return ((struct cq *)cq)->current.vendor_err;
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
	return ((struct cq *)cq)->current.qp_num;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct cq *cq;

	if (attr->wc_flags & IBV_WC_EX_WITH_QP_NUM && imitates("narrow")) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	cq = zeroes(sizeof(*cq));
	pthread_spin_init(&cq->lock, PTHREAD_PROCESS_PRIVATE);
	cq->verbs = (struct ibv_cq_ex){
		.context = context,
		.channel = attr->channel,
		.cqe = CQ_ROOM,
		.read_vendor_err = read_vendor_err,
		.start_poll = start_poll,
		.next_poll = next_poll,
		.end_poll = end_poll,
		.read_opcode = read_opcode,
		.read_byte_len = attr->wc_flags & IBV_WC_EX_WITH_BYTE_LEN ? read_byte_len : NULL,
		.read_qp_num = attr->wc_flags & IBV_WC_EX_WITH_QP_NUM ? read_qp_num : NULL,
	};
	return &cq->verbs;
}

static void deliver(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp *own = &qp->verbs.qp_base, *peer;
	struct ibv_wc wc = { .wr_id = wr->wr_id, .qp_num = own->qp_num };
	bool is_signalled = qp->signals_all || wr->send_flags & IBV_SEND_SIGNALED;

	qp->is_held |= wr->wr.rdma.rkey == FAKE_HELD_RKEY;
	if (qp->attr.qp_state == IBV_QPS_ERR) {
		wc.status = IBV_WC_WR_FLUSH_ERR;
	} else if (wr->wr.rdma.rkey == FAKE_BAD_RKEY) {
		wc.status = IBV_WC_REM_ACCESS_ERR;
		wc.vendor_err = FAKE_VENDOR_ERROR;
		wc.opcode = IBV_WC_RECV; /* which is undefined */
		qp->attr.qp_state = IBV_QPS_ERR;
	} else if (qp->is_held) {
		if (is_signalled && qp->held_count < MOST_HELD)
			qp->held[qp->held_count++] = wc;
		return;
	} else if (wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		peer = &qps[qp->attr.dest_qp_num - FIRST_QPN]->verbs.qp_base;
		complete(peer->recv_cq,
			 (struct ibv_wc){ .qp_num = peer->qp_num,
					  .byte_len = wr->sg_list->length,
					  .opcode = wr->opcode == IBV_WR_SEND
							    ? IBV_WC_RECV
							    : IBV_WC_RECV_RDMA_WITH_IMM });
	}
	if (is_signalled || wc.status)
		complete(own->send_cq, wc);
}

/* Like Soft-RoCE, it refuses more SGEs than the QP was made for. */
static int post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct qp *qp = (struct qp *)verbs;

	pthread_spin_lock(&qp->lock);
	for (; wr && wr->num_sge <= 1; wr = wr->next)
		deliver(qp, wr);
	pthread_spin_unlock(&qp->lock);
	if (wr)
		*bad_wr = wr;
	return wr ? EINVAL : 0;
}

static int post_receives(struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	while (wr && wr->num_sge <= 1)
		wr = wr->next;
	*bad_wr = wr;
	return wr ? EINVAL : 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post_receives(wr, bad_wr);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post_receives(wr, bad_wr);
}

static void begin(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	struct qp *qp = (struct qp *)verbs;
	int index = qp->built++;

	qp->batch[index] = (struct ibv_send_wr){ .wr_id = verbs->wr_id,
						 .send_flags = verbs->wr_flags,
						 .opcode = opcode,
						 .sg_list = &qp->data[index],
						 .wr.rdma.rkey = rkey };
	if (index)
		qp->batch[index - 1].next = &qp->batch[index];
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin(qp, IBV_WR_SEND, 0);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t to)
{
	begin(qp, IBV_WR_RDMA_WRITE, rkey);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t to, __be32 immediate)
{
	begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t from)
{
	begin(qp, IBV_WR_RDMA_READ, rkey);
}

static void wr_set_sge(struct ibv_qp_ex *verbs, uint32_t lkey, uint64_t address, uint32_t bytes)
{
	struct qp *qp = (struct qp *)verbs;

	qp->data[qp->built - 1].length = bytes;
}

static void wr_clear(struct ibv_qp_ex *qp)
{
	((struct qp *)qp)->built = 0;
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	struct ibv_send_wr *bad_wr;

	return post_send(&qp->qp_base, ((struct qp *)qp)->batch, &bad_wr);
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	unsigned int index = __atomic_fetch_add(&qp_count, 1, __ATOMIC_RELAXED) % MAX_QPS;
	struct qp *qp = zeroes(sizeof(*qp));

	qp->verbs.qp_base = (struct ibv_qp){
		.context = pd->context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.qp_type = attr->qp_type,
		.qp_num = FIRST_QPN + index,
	};
	qp->attr.cap = attr->cap;
	qp->signals_all = attr->sq_sig_all;
	pthread_spin_init(&qp->lock, PTHREAD_PROCESS_PRIVATE);
	qps[index] = qp;
	return &qp->verbs.qp_base;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = create_qp(attr->pd, (struct ibv_qp_init_attr *)attr);
	struct ibv_qp_ex *verbs = (struct ibv_qp_ex *)qp;

	((struct qp *)qp)->extended = true;
	verbs->wr_start = verbs->wr_abort = wr_clear;
	verbs->wr_send = wr_send;
	verbs->wr_rdma_write = wr_rdma_write;
	verbs->wr_rdma_write_imm = wr_rdma_write_imm;
	verbs->wr_rdma_read = wr_rdma_read;
	verbs->wr_set_sge = wr_set_sge;
	return qp;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device *list[] = { &device, NULL };

	return list;
}

const char *ibv_get_device_name(struct ibv_device *which)
{
	return which->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *which)
{
	static struct verbs_context opened = {
		.sz = sizeof(opened),
		.create_cq_ex = create_cq_ex,
		.create_qp_ex = create_qp_ex,
		.context.device = &device,
		.context.ops = { .poll_cq = poll_cq,
				 .req_notify_cq = req_notify_cq,
				 .post_send = post_send,
				 .post_recv = post_recv,
				 .post_srq_recv = post_srq_recv },
	};

	opened.context.abi_compat = __VERBS_ABI_IS_EXTENDED; /* NOLINT(performance-no-int-to-ptr) */
	return &opened.context;
}

int ibv_close_device(struct ibv_context *context)
{
	return 0;
}

/* No puppet asks, but a library that is bound at load time needs the name. */
int(ibv_query_port)(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr)
{
	return EOPNOTSUPP;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	*entry = (struct ibv_gid_entry){
		.gid.raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
		.gid_type = index ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1,
	};
	if (imitates("infiniband"))
		entry->gid_type = IBV_GID_TYPE_IB;
	if (index == FAKE_EMPTY_GID)
		return ENODATA;
	return port == 1 ? 0 : EINVAL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	static struct ibv_pd pd;

	pd.context = context;
	return &pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t bytes, int access)
{
	static struct ibv_mr mr;
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || bytes <= limit.rlim_cur)
		return &mr;
	errno = ENOMEM;
	return NULL;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, address, bytes, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	return ibv_cq_ex_to_cq(
		create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .channel = channel }));
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct channel *channel = zeroes(sizeof(*channel));
	int fds[2];

	if (pipe(fds))
		abort();
	*channel = (struct channel){ { context, fds[0], 0 }, fds[1] };
	return &channel->verbs;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	return read(channel->fd, cq, sizeof(void *)) > 0 ? 0 : -1;
}

/* It is always about the latest QP. */
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	event->element.qp = &qps[qp_count - 1]->verbs.qp_base;
	event->event_type = IBV_EVENT_QP_ACCESS_ERR;
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return destroy(cq);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct srq *srq = zeroes(sizeof(*srq));

	*srq = (struct srq){ { .context = pd->context }, attr->attr };
	return &srq->verbs;
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	*attr = ((struct srq *)srq)->attr;
	return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return destroy(srq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	if (attr->cap.max_inline_data <= FAKE_MOST_INLINE)
		return create_qp(pd, attr);
	errno = EINVAL;
	return NULL;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return ((struct qp *)qp)->extended ? (struct ibv_qp_ex *)qp : NULL;
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	struct qp *qp = (struct qp *)verbs;

	if (mask & IBV_QP_AV && attr->ah_attr.grh.sgid_index == FAKE_EMPTY_GID)
		return errno = ENODATA;
	for (int i = 0; attr->qp_state == IBV_QPS_RTS && i < qp->held_count; i++)
		complete(verbs->send_cq, qp->held[i]);
	qp->is_held = false;
	qp->held_count = 0;
	qp->attr.qp_state = attr->qp_state;
	if (mask & IBV_QP_PORT)
		qp->attr.port_num = attr->port_num;
	if (mask & IBV_QP_AV) {
		qp->attr.ah_attr = attr->ah_attr;
		qp->attr.dest_qp_num = attr->dest_qp_num;
	}
	/* mlx5 too can set this afresh when a QP changes state. */
	qp->verbs.wr_complete = wr_complete;
	return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *created)
{
	*attr = ((struct qp *)qp)->attr;
	created->cap = attr->cap;
	created->sq_sig_all = ((struct qp *)qp)->signals_all;
	if (imitates("irdma"))
		attr->ah_attr = (struct ibv_ah_attr){ 0 };
	if (imitates("bnxt_re"))
		attr->port_num = attr->ah_attr.port_num = 0;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return destroy(qp);
}
