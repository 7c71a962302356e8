// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counting ibv_post_send(). The program's list is only read, and goes to the provider whole. */
#include "verbs/trace/stage.h"

static inline __u8 kind_of(const struct ibv_send_wr *wr)
{
	static const __u8 kinds[] = {
		[IBV_WR_RDMA_WRITE] = RSCOPE_TRACED_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = RSCOPE_TRACED_WRITE,
		[IBV_WR_SEND] = RSCOPE_TRACED_SEND,
		[IBV_WR_SEND_WITH_IMM] = RSCOPE_TRACED_SEND,
		[IBV_WR_RDMA_READ] = RSCOPE_TRACED_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = RSCOPE_TRACED_ATOMIC,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = RSCOPE_TRACED_ATOMIC,
		[IBV_WR_LOCAL_INV] = RSCOPE_TRACED_OTHER,
		[IBV_WR_BIND_MW] = RSCOPE_TRACED_OTHER,
		[IBV_WR_SEND_WITH_INV] = RSCOPE_TRACED_SEND,
		[IBV_WR_TSO] = RSCOPE_TRACED_SEND,
	};

	if (wr->opcode < RSCOPE_ARRAY_SIZE(kinds))
		return kinds[wr->opcode];
	return wr->opcode == IBV_WR_ATOMIC_WRITE ? RSCOPE_TRACED_ATOMIC : RSCOPE_TRACED_OTHER;
}

/* No device takes this many, so a provider refuses such a list without reading it. */
#define MOST_SGES 1024

/* Other kinds carry no data, and programs leave their lists unset. */
static inline __u32 bytes_of(const struct ibv_send_wr *wr, __u8 kind)
{
	__u32 bytes = 0;

	if (kind == RSCOPE_TRACED_OTHER || !wr->sg_list || wr->num_sge > MOST_SGES)
		return 0;
	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	return bytes;
}

static void stage_list(struct traced_qp *qp, __u64 signalled, const struct ibv_send_wr *wr,
		       const struct ibv_send_wr *end)
{
	for (; wr && wr != end; wr = wr->next)
		signalled = stage_request(qp, signalled, wr->wr_id, wr->send_flags, kind_of(wr),
					  bytes_of(wr, kind_of(wr)));
	publish_staged(qp, signalled);
}

static __attribute__((noinline)) int post_list(struct traced_qp *qp, struct ibv_send_wr *wr,
					       struct ibv_send_wr **bad_wr)
{
	const struct ibv_send_wr *end = NULL;
	__u64 signalled = qp->slot->signalled;
	struct lead lead = qp->lead;
	int err;

	stage_list(qp, signalled, wr, NULL);
	err = qp->post_send(qp->verbs, wr, bad_wr);
	if (err) {
		/* A provider that refuses the whole list may name none of it. */
		for (end = wr; end && (!bad_wr || end != *bad_wr);)
			end = end->next;
		end = end ?: wr;
		qp->lead = lead;
		stage_list(qp, signalled, wr, end);
	}
	for (; wr != end; wr = wr->next)
		count_post(&qp->slot->posts, kind_of(wr), 1, bytes_of(wr, kind_of(wr)));
	return err;
}

/* The same for one request that follows no unsignalled one, which is easier to take back. */
static inline int post_one(struct traced_qp *qp, struct ibv_send_wr *wr,
			   struct ibv_send_wr **bad_wr)
{
	__u64 signalled = qp->slot->signalled;
	__u8 kind = kind_of(wr);
	__u32 bytes = bytes_of(wr, kind);
	int err;

	publish_staged(qp, stage_request(qp, signalled, wr->wr_id, wr->send_flags, kind, bytes));
	err = qp->post_send(qp->verbs, wr, bad_wr);
	if (__builtin_expect(!err, true)) {
		count_post(&qp->slot->posts, kind, 1, bytes);
	} else {
		qp->lead = (struct lead){ 0 };
		publish_staged(qp, signalled);
	}
	return err;
}

int trace_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct traced_qp *qp = table_find(verbs, ITSELF);
	bool *turn = qp && wr ? begin_posting(qp) : NULL;
	int err;

	if (!turn)
		return context_record(verbs->context)->provider.post_send(verbs, wr, bad_wr);
	err = wr->next || qp->lead.kind ? post_list(qp, wr, bad_wr) : post_one(qp, wr, bad_wr);
	end_turn(turn);
	return err;
}
