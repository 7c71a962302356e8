// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Following receive completions and re-posts, to learn what the program has processed. */
#include "util/clock.h"
#include "verbs/preload/shim.h"
#include "verbs/waits.h"

/* A thread that spins for this long on a send's completion is blocked, as if its post were held. */
#define SLOW_SEND_NS (20 * RSCOPE_MS)
#define POLLS_TO_A_CLOCK_READ 256

static __thread struct {
	bool polls_receives;
	unsigned int empty_polls; /* in a row, of CQs that take no receives */
	__u64 spin_began_ns;
} self;

static bool is_receive(enum ibv_wc_opcode opcode)
{
	return opcode == IBV_WC_RECV || opcode == IBV_WC_RECV_RDMA_WITH_IMM;
}

static void stop_waiting(struct shim_qp *qp)
{
	if (qp->is_waiting)
		LIST_REMOVE(qp, link);
	qp->is_waiting = qp->is_fresh = false;
}

/* Takes the CQ's lock, since another thread may be destroying the QP. */
static void note_receive(const void *cq, struct shim_cq *record, uint32_t qpn, uint32_t bytes)
{
	struct shim_qp *qp;

	self.polls_receives = true;
	pthread_mutex_lock(&record->lock);
	qp = table_find(cq, qpn);
	if (qp)
		backlog_add(qp->backlog, qp->credits, bytes);
	if (qp && !qp->is_fresh) {
		stop_waiting(qp);
		LIST_INSERT_HEAD(&record->waiting, qp, link);
		qp->is_waiting = qp->is_fresh = true;
		rscope_store(&qp->has_received, true);
		rscope_store(&record->has_fresh, true);
	}
	pthread_mutex_unlock(&record->lock);
}

/* Programs spin on an empty CQ, so this usually takes no lock. */
static void settle_earlier_polls(struct shim_cq *record)
{
	__u64 sweep_at = rscope_load(&record->sweep_at);
	bool sweeps_all = sweep_at != NEVER && backlog_now() >= sweep_at;
	struct shim_qp *qp, *next;

	if (!sweeps_all && !rscope_load(&record->has_fresh))
		return;
	pthread_mutex_lock(&record->lock);
	sweep_at = sweeps_all ? NEVER : record->sweep_at;
	for (qp = LIST_FIRST(&record->waiting); qp && (sweeps_all || qp->is_fresh); qp = next) {
		__u64 due = backlog_polled(qp->backlog);

		next = LIST_NEXT(qp, link);
		qp->is_fresh = false;
		if (due == NEVER)
			stop_waiting(qp);
		sweep_at = rscope_min(sweep_at, due);
	}
	rscope_store(&record->has_fresh, false);
	rscope_store(&record->sweep_at, sweep_at);
	pthread_mutex_unlock(&record->lock);
}

static void note_poll(struct shim_cq *record, bool is_empty)
{
	__u64 now;

	settle_earlier_polls(record);
	if (!is_empty || rscope_load(&record->users)) {
		self.empty_polls = 0;
		return;
	}
	if (++self.empty_polls % POLLS_TO_A_CLOCK_READ)
		return;
	now = rscope_clock(CLOCK_MONOTONIC);
	if (self.empty_polls == POLLS_TO_A_CLOCK_READ)
		self.spin_began_ns = now;
	else if (now - self.spin_began_ns >= SLOW_SEND_NS)
		rscope_note_blocked(now);
}

int shim_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	int count = provider_of(cq->context)->poll_cq(cq, room, completions);
	struct shim_cq *record = table_find(cq, ITSELF);

	if (!record)
		return count;
	if (room > 0)
		note_poll(record, !count);
	for (int i = 0; i < count; i++) {
		const struct ibv_wc *wc = &completions[i];

		if (wc->status == IBV_WC_SUCCESS && is_receive(wc->opcode))
			note_receive(cq, record, wc->qp_num, wc->byte_len);
	}
	return count;
}

static void note_current(struct ibv_cq_ex *cq, struct shim_cq *record)
{
	if (cq->status == IBV_WC_SUCCESS && is_receive(ibv_wc_read_opcode(cq)))
		note_receive(cq, record, ibv_wc_read_qp_num(cq), ibv_wc_read_byte_len(cq));
}

int shim_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	struct shim_cq *record = table_find(cq, ITSELF);
	int err = record->start_poll(cq, attr);

	note_poll(record, err == ENOENT);
	if (!err)
		note_current(cq, record);
	return err;
}

/* This goes on with the same poll: the program may have yet to process the batch. */
int shim_next_poll(struct ibv_cq_ex *cq)
{
	struct shim_cq *record = table_find(cq, ITSELF);
	int err = record->next_poll(cq);

	if (!err)
		note_current(cq, record);
	return err;
}

static void note_posts(struct backlog *backlog, const struct ibv_recv_wr *wr, int err,
		       struct ibv_recv_wr *const *bad_wr)
{
	const struct ibv_recv_wr *end = NULL;
	unsigned int count = 0;

	/* A provider that refuses the whole list may name none of it. */
	if (err)
		end = bad_wr && *bad_wr ? *bad_wr : wr;
	for (; wr && wr != end; wr = wr->next)
		count++;
	if (count)
		backlog_reposted(backlog, count, !self.polls_receives);
}

int shim_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int err = provider_of(qp->context)->post_recv(qp, wr, bad_wr);
	struct shim_qp *record = table_find(qp, ITSELF);

	if (record)
		note_posts(record->backlog, wr, err, bad_wr);
	return err;
}

int shim_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int err = provider_of(srq->context)->post_srq_recv(srq, wr, bad_wr);
	struct shim_srq *record = table_find(srq, ITSELF);

	if (record)
		note_posts(record->backlog, wr, err, bad_wr);
	return err;
}

bool start_receiving(struct ibv_qp *qp, struct shim_qp *record)
{
	bool added;

	pthread_mutex_lock(&record->cq->lock);
	added = table_add(qp->recv_cq, qp->qp_num, record);
	pthread_mutex_unlock(&record->cq->lock);
	return added;
}

void stop_receiving(struct ibv_qp *qp, struct shim_qp *record)
{
	pthread_mutex_lock(&record->cq->lock);
	table_remove(qp->recv_cq, qp->qp_num);
	stop_waiting(record);
	pthread_mutex_unlock(&record->cq->lock);
	backlog_withdraw(record->backlog, record->credits, record->srq);
}
