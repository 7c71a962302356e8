// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A group as a QP for each member. The library has no CQ of its own, so a request can end only in
 * the place of a completion that the application shows it, and each ends the oldest that it can.
 *
 * There are enough of those. A success frees one signalled request at most, and an evicted member's
 * QP flushes one for each that it held back. A failed group posts markers, which are flushed, until
 * no request is left.
 */
#include <stdlib.h>

#include "verbs/last_error.h"
#include "verbs/multicast/group.h"

/* A wr_id has the low bits of the message's number, then the member's index, then this. */
#define INDEX_SHIFT 32
#define MARKER (1ULL << 40)

struct request {
	__u64 wr_id;
	bool signalled;
	bool is_write;
};

struct branch {
	struct ibv_qp *qp;
	struct rscope_member_status status;
	bool halted;	  /* its count of messages is final */
	bool is_unused;	  /* its QP is for a member that has not been readmitted yet */
	__u32 former_qpn; /* whose flushes may still be in the CQ */
};

struct unicast {
	struct rscope_group_attr attr; /* what a QP is made of */
	struct branch branches[RSCOPE_MAX_MEMBERS];
	__u32 count;
	__u32 live; /* not evicted */

	struct request *requests; /* a ring, by message number */
	__u32 depth;
	__u64 head;
	__u64 tail;

	bool failed;
	enum ibv_wc_status cause; /* for the next request that fails */
	__u32 vendor_err;
	__u32 markers; /* under way */
};

static bool is_live(const struct branch *branch)
{
	return branch->status.state != RSCOPE_MEMBER_EVICTED;
}

static __u64 wr_id_of(__u32 index, __u64 message)
{
	return RSCOPE_WR_ID_BASE | (__u64)index << INDEX_SHIFT | (__u32)message;
}

static int connect_member(struct rscope_multicast_group *group, __u32 index, struct ibv_qp **qp)
{
	const struct rscope_member_plan *member = &group->plan.members[index];
	struct rscope_endpoint peer = { member->address, member->qpn };
	const struct unicast *self = group->state;
	int err = rscope_make_sender(group, &self->attr, 1, qp); /* one for a marker */

	return err ?: rscope_connect_sender(group, *qp, &peer, member->psn);
}

static int open_group(struct rscope_multicast_group *group, const struct rscope_group_attr *attr,
		      __u32 *peer_qpns)
{
	struct unicast *self = group->state;

	self->attr = (struct rscope_group_attr){ .pd = attr->pd,
						 .send_cq = attr->send_cq,
						 .cap = attr->cap };
	self->count = self->live = group->plan.member_count;
	self->depth = attr->cap.max_send_wr;
	for (__u32 i = 0; i < self->count; i++) {
		int err = connect_member(group, i, &self->branches[i].qp);

		if (err)
			return err;
		peer_qpns[i] = self->branches[i].qp->qp_num;
	}
	self->requests = calloc(self->depth, sizeof(*self->requests));
	return self->requests ? 0 : rscope_lack("a queue of requests");
}

static void close_group(struct rscope_multicast_group *group)
{
	struct unicast *self = group->state;

	for (__u32 i = 0; i < self->count && self->branches[i].qp; i++)
		ibv_destroy_qp(self->branches[i].qp);
	free(self->requests);
}

static int post_marker(struct unicast *self, __u32 index)
{
	struct ibv_send_wr marker = { .wr_id = wr_id_of(index, self->tail) | MARKER,
				      .opcode = IBV_WR_RDMA_WRITE,
				      .send_flags = IBV_SEND_SIGNALED };
	__u32 count = 1;
	int err = rscope_post_batch(self->branches[index].qp, &marker, &count);

	self->markers += count;
	return err;
}

static int keep_flushing(struct unicast *self)
{
	return self->failed && !self->markers && self->head != self->tail ? post_marker(self, 0)
									  : 0;
}

/* A QP that has finished unsignalled requests flushes nothing, so a marker asks how far it got. */
static void fail_group(struct unicast *self, enum ibv_wc_status cause, __u32 vendor_err)
{
	self->failed = true;
	self->cause = cause;
	self->vendor_err = vendor_err;
	for (__u32 i = 0; i < self->count; i++) {
		struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
		struct branch *branch = &self->branches[i];
		int err = ibv_modify_qp(branch->qp, &attr, IBV_QP_STATE);

		if (!branch->halted && (err || post_marker(self, i)))
			branch->halted = true;
	}
}

/* @offsets are the application's remote_addr of each. */
static int post_to(struct rscope_multicast_group *group, __u32 index, struct ibv_send_wr *batch,
		   const __u64 *offsets, __u32 *count)
{
	const struct rscope_member_plan *member = &group->plan.members[index];
	const struct unicast *self = group->state;

	for (__u32 i = 0; i < *count; i++) {
		batch[i].wr_id = wr_id_of(index, self->tail + i);
		batch[i].wr.rdma.remote_addr = member->base + offsets[i];
		batch[i].wr.rdma.rkey = member->rkey;
	}
	return rscope_post_batch(self->branches[index].qp, batch, count);
}

/* The QPs are alike, so the first decides how many are taken, and the others must agree. */
static int post_to_all(struct rscope_multicast_group *group, struct ibv_send_wr *batch,
		       __u32 *count)
{
	struct unicast *self = group->state;
	__u64 offsets[RSCOPE_GROUP_BATCH] = { 0 };
	bool first = true, agree = true;
	int err = 0;

	for (__u32 i = 0; i < *count; i++)
		offsets[i] = batch[i].wr.rdma.remote_addr;
	for (__u32 i = 0; i < self->count && *count; i++) {
		__u32 taken = *count;

		if (!is_live(&self->branches[i]))
			continue;
		if (first) {
			err = post_to(group, i, batch, offsets, count);
			first = false;
		} else if (post_to(group, i, batch, offsets, &taken)) {
			self->branches[i].halted = true;
			agree = false;
		}
	}
	self->tail += *count;
	if (!agree)
		fail_group(self, IBV_WC_LOC_QP_OP_ERR, 0);
	return err;
}

static int post(struct rscope_multicast_group *group, struct ibv_send_wr *batch, __u32 count,
		__u32 *taken)
{
	struct unicast *self = group->state;
	__u32 room = self->depth - (self->tail - self->head);
	int err;

	*taken = count < room ? count : room;
	for (__u32 i = 0; i < *taken; i++)
		self->requests[(self->tail + i) % self->depth] =
			(struct request){ batch[i].wr_id, batch[i].send_flags & IBV_SEND_SIGNALED,
					  rscope_wr_is_write(&batch[i]) };
	if (self->failed) {
		self->tail += *taken;
		err = keep_flushing(self);
		if (err) {
			self->tail -= *taken;
			*taken = 0;
		}
	} else {
		err = post_to_all(group, batch, taken);
	}
	if (err || *taken == count)
		return err;
	return rscope_refuse(ENOMEM,
			     "%u requests are under way, which is the group's max_send_wr; signal "
			     "some, and show their completions to rscope_group_takes()",
			     self->depth);
}

/* A member is still answering after an error that is the sender's own. */
static enum rscope_member_state state_after(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return RSCOPE_MEMBER_SILENT;
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_BAD_RESP_ERR:
		return RSCOPE_MEMBER_FAILED;
	default:
		return RSCOPE_MEMBER_ANSWERING;
	}
}

/* A QP completes in order, so even a failure shows that the member has what came before. */
static void note(struct rscope_multicast_group *group, struct branch *branch,
		 const struct ibv_wc *wc)
{
	struct rscope_member_status *status = &branch->status;
	struct unicast *self = group->state;

	status->messages += (__u32)(wc->wr_id - status->messages) + !wc->status;
	if (!wc->status)
		return;
	branch->halted = true;
	status->state = state_after(wc->status);
	if (self->failed)
		return;
	if (status->state != RSCOPE_MEMBER_ANSWERING && group->plan.flags & RSCOPE_PLAN_EVICTS &&
	    self->live > 1) {
		status->state = RSCOPE_MEMBER_EVICTED;
		self->live--;
	} else {
		fail_group(self, wc->status, wc->vendor_err);
	}
}

/* Makes @wc that of the oldest request that has ended and is to be seen, if there is one. */
static bool end_oldest(struct unicast *self, struct ibv_wc *wc)
{
	bool settled = self->failed;
	__u64 all_have = self->tail;

	for (const struct branch *each = self->branches; each < self->branches + self->count;
	     each++) {
		if (is_live(each) && each->status.messages < all_have)
			all_have = each->status.messages;
		settled &= each->halted;
	}
	while (self->head < (settled ? self->tail : all_have)) {
		const struct request *request = &self->requests[self->head % self->depth];
		bool fails = self->head++ >= all_have;

		if (!fails && !request->signalled)
			continue;
		*wc = (struct ibv_wc){ .wr_id = request->wr_id,
				       .opcode =
					       request->is_write ? IBV_WC_RDMA_WRITE : IBV_WC_SEND,
				       .qp_num = self->branches[0].qp->qp_num };
		if (fails) {
			wc->status = self->cause;
			wc->vendor_err = self->vendor_err;
			self->cause = IBV_WC_WR_FLUSH_ERR;
			self->vendor_err = 0;
		}
		return true;
	}
	return false;
}

static bool takes(struct rscope_multicast_group *group, struct ibv_wc *wc)
{
	__u8 index = wc->wr_id >> INDEX_SHIFT;
	struct unicast *self = group->state;
	bool shown;

	if (wc->wr_id < RSCOPE_WR_ID_BASE || index >= self->count)
		return false;
	if (wc->qp_num != self->branches[index].qp->qp_num)
		return wc->qp_num == self->branches[index].former_qpn;
	if (wc->wr_id & MARKER)
		self->markers--;
	if (!self->branches[index].halted)
		note(group, &self->branches[index], wc);
	shown = end_oldest(self, wc);
	keep_flushing(self);
	return !shown;
}

static int query(struct rscope_multicast_group *group, __u32 index,
		 struct rscope_member_status *status)
{
	const struct unicast *self = group->state;

	*status = self->branches[index].status;
	return 0;
}

static int check_sound(const struct unicast *self)
{
	return self->failed ? rscope_refuse(ECONNABORTED, "the group has failed; make a new one")
			    : 0;
}

static int invite_again(struct rscope_multicast_group *group, __u32 index, __u32 *peer_qpn)
{
	struct unicast *self = group->state;
	struct branch *branch = &self->branches[index];
	struct ibv_qp *qp = NULL;
	int err = check_sound(self);

	/* They may be counting on the old QP's flushes, which go with it. */
	for (__u64 i = self->head; i < self->tail && !err; i++)
		if (self->requests[i % self->depth].signalled)
			err = rscope_refuse(
				EAGAIN,
				"requests are under way; wait for their completions, and try again");
	err = err ?: connect_member(group, index, &qp);
	if (err) {
		if (qp)
			ibv_destroy_qp(qp);
		return err;
	}
	if (!branch->is_unused)
		branch->former_qpn = branch->qp->qp_num;
	branch->is_unused = true;
	ibv_destroy_qp(branch->qp);
	branch->qp = qp;
	*peer_qpn = qp->qp_num;
	return 0;
}

static int readmit(struct rscope_multicast_group *group, __u32 index, uint64_t *first_message)
{
	struct unicast *self = group->state;
	int err = check_sound(self);

	if (err)
		return err;
	self->branches[index].status =
		(struct rscope_member_status){ RSCOPE_MEMBER_ANSWERING, self->tail };
	self->branches[index].halted = false;
	self->branches[index].is_unused = false;
	self->live++;
	*first_message = self->tail;
	return 0;
}

const struct rscope_group_ops rscope_unicast_ops = {
	.method = RSCOPE_MULTICAST_UNICAST,
	.state_size = sizeof(struct unicast),
	.open = open_group,
	.close = close_group,
	.post = post,
	.query = query,
	.invite_again = invite_again,
	.readmit = readmit,
	.takes = takes,
};
