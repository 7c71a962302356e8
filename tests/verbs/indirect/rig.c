// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rig.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/pointers.h"
#include "verbs/agent.h"
#include "verbs/last_error.h"

#undef ibv_reg_mr

struct rig rig;

void *bytes_at(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct end *end = (struct end *)qp;
	struct request *request = &end->sends[end->posted % QUEUE_ROOM];

	if (end->posted - end->run == end->attr.cap.max_send_wr)
		return ENOMEM;
	request->wr = *wr;
	for (int i = 0; i < wr->num_sge; i++)
		request->list[i] = wr->sg_list[i];
	if (wr->send_flags & IBV_SEND_INLINE) {
		memcpy(request->inlined, bytes_at(wr->sg_list->addr), wr->sg_list->length);
		request->list->addr = (uintptr_t)request->inlined;
	}
	end->posted++;
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct end *end = (struct end *)qp;

	end->receives[end->awaited++ % QUEUE_ROOM] = (struct request){
		.wr.wr_id = wr->wr_id,
		.list[0].addr = wr->num_sge ? wr->sg_list->addr : 0,
	};
	return 0;
}

static void complete(struct end *end, struct ibv_wc wc)
{
	wc.qp_num = end->qp.qp_num;
	end->completions[end->completed++ % QUEUE_ROOM] = wc;
}

static __u32 gather(const struct request *request, uint64_t to)
{
	__u32 bytes = 0;

	for (int i = 0; i < request->wr.num_sge; bytes += request->list[i++].length)
		memcpy(bytes_at(to + bytes), bytes_at(request->list[i].addr),
		       request->list[i].length);
	return bytes;
}

static void deliver(const struct request *request, struct end *to)
{
	const struct request *receive = &to->receives[to->received++ % QUEUE_ROOM];
	bool immediate = request->wr.opcode == IBV_WR_SEND_WITH_IMM;

	assert(to->received <= to->awaited);
	complete(to, (struct ibv_wc){ .wr_id = receive->wr.wr_id,
				      .opcode = IBV_WC_RECV,
				      .byte_len = gather(request, receive->list->addr),
				      .imm_data = request->wr.imm_data,
				      .wc_flags = immediate ? IBV_WC_WITH_IMM : 0 });
}

static bool is_answering(const struct end *end)
{
	return !end->is_dead && end->attr.qp_state == IBV_QPS_RTS;
}

bool run_one(struct end *end)
{
	const struct request *request = &end->sends[end->run % QUEUE_ROOM];
	const struct ibv_send_wr *wr = &request->wr;
	struct ibv_wc wc = { .wr_id = wr->wr_id };
	bool is_ready = end->attr.qp_state == IBV_QPS_RTS;

	/* As on Soft-RoCE, 7 retries never run out. */
	if (end->run == end->posted ||
	    (is_ready && !is_answering(end->peer) && end->attr.retry_cnt == 7))
		return false;
	end->run++;
	if (!is_ready)
		wc.status = IBV_WC_WR_FLUSH_ERR;
	else if (!is_answering(end->peer))
		wc.status = IBV_WC_RETRY_EXC_ERR;
	else if (wr->opcode == IBV_WR_RDMA_WRITE && wr->wr.rdma.rkey == UINT32_MAX)
		wc.status = IBV_WC_REM_ACCESS_ERR;
	else if (wr->opcode == IBV_WR_RDMA_READ)
		memcpy(bytes_at(request->list->addr), bytes_at(wr->wr.rdma.remote_addr),
		       request->list->length);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		gather(request, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM)
		deliver(request, end->peer);
	if (wc.status == IBV_WC_REM_ACCESS_ERR)
		end->peer->attr.qp_state = IBV_QPS_ERR;
	if (wc.status && is_ready)
		end->attr.qp_state = IBV_QPS_ERR;
	if (wc.status || wr->send_flags & IBV_SEND_SIGNALED)
		complete(end, wc);
	return true;
}

bool poll_one(struct end *end, struct ibv_wc *wc)
{
	if (end->polled == end->completed)
		return false;
	*wc = end->completions[end->polled++ % QUEUE_ROOM];
	return true;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));

	assert(mw);
	mw->context = pd->context;
	return mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	free(mw);
	return 0;
}

static void connect_end(struct end *end, __u32 qpn, struct end *peer, __u32 peer_qpn)
{
	end->qp = (struct ibv_qp){
		.context = rig.pd.context, .pd = &rig.pd, .qp_num = qpn, .qp_type = IBV_QPT_RC
	};
	end->attr = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_RTS,
		.dest_qp_num = peer_qpn,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.cap = { 8, 2, 4, 1, 16 },
		.ah_attr.is_global = true,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};
	end->peer = peer;
}

void reset_rig(void)
{
	static struct ibv_context context = { .ops = { .post_send = post_send,
						       .post_recv = post_recv,
						       .alloc_mw = alloc_mw,
						       .dealloc_mw = dealloc_mw } };

	memset(&rig, 0, sizeof(rig));
	rig.pd.context = &context;
	rig.device.device_cap_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	connect_end(&rig.client, 17, &rig.server, 18);
	connect_end(&rig.server, 18, &rig.client, 17);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return "rig0";
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	entry->gid_type = IBV_GID_TYPE_ROCE_V2;
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = rig.device;
	return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *created)
{
	*attr = ((struct end *)qp)->attr;
	created->cap = attr->cap;
	return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	/* A NIC does not wait to be asked, so what was posted has run by now. */
	while (qp == &rig.server.qp && run_one(&rig.server))
		;
	((struct end *)qp)->attr.qp_state = attr->qp_state;
	return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr = malloc(sizeof(*mr));

	assert(mr);
	*mr = (struct ibv_mr){ .pd = pd, .addr = addr, .length = length, .rkey = 1 };
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	free(mr);
	return 0;
}

int rscope_check_not_inherited(const struct rscope_agent *agent)
{
	return 0;
}

int rscope_session_fetch(struct rscope_session *session, struct rscope_request *request, int *fd)
{
	size_t size = rscope_table_words(request->offer.slots, request->offer.ring) * sizeof(__u64);

	*fd = memfd_create("table", 0);
	if (*fd < 0 || ftruncate(*fd, size))
		return rscope_lack("a table");
	rig.words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	return 0;
}

int rscope_session_register_now(struct rscope_session *session,
				struct rscope_registration *registration)
{
	if (rig.refusal)
		return rscope_refuse(rig.refusal, "refused");
	rig.offered = registration->request.offer;
	return 0;
}

void rscope_session_unregister(struct rscope_session *session,
			       struct rscope_registration *registration,
			       struct rscope_request *undo)
{
	assert(undo->kind == RSCOPE_REVOKE_OFFER && undo->offer.tag == rig.offered.tag);
	rig.offered.tag = 0;
}
