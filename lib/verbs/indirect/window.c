// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Each slot is a zero-based type 2 memory window, which keeps its rkey when it is bound again.
 *
 * Soft-RoCE checks a write against the region under a window, and not against the window's length.
 * So each buffer gets a region of its own. Deregistering that also waits for a packet that is
 * being copied, which invalidating the window does not.
 */
#include <string.h>

#include "verbs/indirect/table.h"
#include "verbs/indirect/writer.h"
#include "verbs/last_error.h"

#define MAX_POSTED (4 * RSCOPE_MAX_WINDOWS)

struct window {
	struct ibv_mw *mw;
	/* What it is bound to, once all that has been posted has run. */
	struct ibv_mr *mr;
	__u64 pointer;
};

struct windows {
	struct window all[RSCOPE_MAX_WINDOWS];
	__u32 posted, completed;
	struct ibv_mr *freed_by[MAX_POSTED]; /* each request under way */
	bool failed;
};

/* Some drivers, such as irdma's and hns's, hand out windows of a type that they do not claim. */
static int need_type_2(const struct rscope_qp *qp)
{
	struct ibv_context *context = qp->verbs->context;
	struct ibv_device_attr device;

	if (!ibv_query_device(context, &device) &&
	    device.device_cap_flags &
		    (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B))
		return 0;
	return rscope_refuse(EOPNOTSUPP, "%s has no type 2 memory windows; use another method",
			     ibv_get_device_name(context->device));
}

static int open_offer(struct rscope_table_offer *offer, struct rscope_terms *terms)
{
	struct windows *windows = rscope_offer_state(offer);
	int err = need_type_2(&offer->qp) ?: rscope_need_remote_write(offer);

	for (__u32 slot = 0; !err && slot < terms->slots; slot++) {
		struct ibv_mw *mw = ibv_alloc_mw(offer->qp.verbs->pd, IBV_MW_TYPE_2);

		if (!mw)
			return rscope_refuse(EOPNOTSUPP,
					     "the device gives no type 2 memory window (%s); use "
					     "another method",
					     strerror(errno));
		windows->all[slot].mw = mw;
		terms->keys[slot] = mw->rkey;
	}
	return err;
}

static void drop_region(struct ibv_mr **mr)
{
	if (*mr)
		ibv_dereg_mr(*mr);
	*mr = NULL;
}

static void drop_windows(struct rscope_table_offer *offer)
{
	struct windows *windows = rscope_offer_state(offer);

	for (struct window *window = windows->all; window < windows->all + RSCOPE_MAX_WINDOWS;
	     window++) {
		if (window->mw)
			ibv_dealloc_mw(window->mw);
		drop_region(&window->mr);
		*window = (struct window){ 0 };
	}
	for (int i = 0; i < MAX_POSTED; i++)
		drop_region(&windows->freed_by[i]);
}

static int post(struct rscope_table_offer *offer, struct ibv_send_wr *wr, struct ibv_mr *freed)
{
	struct windows *windows = rscope_offer_state(offer);
	int err;

	wr->wr_id = rscope_wr_id(RSCOPE_REBIND, 0);
	wr->send_flags = IBV_SEND_SIGNALED;
	err = rscope_post_send(&offer->qp, wr);
	if (!err)
		windows->freed_by[windows->posted++ % MAX_POSTED] = freed;
	return err;
}

static int unbind_window(struct rscope_table_offer *offer, struct window *window)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = window->mw->rkey };
	int err = post(offer, &wr, window->mr);

	if (!err)
		*window = (struct window){ .mw = window->mw };
	return err;
}

static int bind_window(struct rscope_table_offer *offer, struct window *window, __u64 pointer)
{
	struct rscope_buffer buffer = rscope_buffer_at(offer->table, pointer);
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };

	window->mr = ibv_reg_mr(offer->qp.verbs->pd, buffer.addr, buffer.length,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	if (!window->mr)
		return rscope_cannot_register(buffer.length);
	window->pointer = pointer;
	wr.bind_mw.mw = window->mw;
	wr.bind_mw.rkey = window->mw->rkey;
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		.mr = window->mr,
		.addr = (uintptr_t)buffer.addr,
		.length = buffer.length,
		.mw_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED,
	};
	return post(offer, &wr, NULL);
}

/* What the send queue has no room for is left until a completion makes some. */
static int follow(struct rscope_table_offer *offer, __u32 slot)
{
	struct windows *windows = rscope_offer_state(offer);
	__u32 room = rscope_min(offer->qp.cap.max_send_wr, MAX_POSTED);
	__u64 pointer = offer->table->pointers[slot];
	struct window *window = &windows->all[slot];
	int err = 0;

	while (!offer->closed && !windows->failed && window->pointer != pointer &&
	       windows->posted - windows->completed < room) {
		err = window->pointer ? unbind_window(offer, window)
				      : bind_window(offer, window, pointer);
		windows->failed = err;
	}
	return err;
}

static bool is_settled(struct rscope_table_offer *offer)
{
	const struct windows *windows = rscope_offer_state(offer);

	return !windows->failed && windows->completed == windows->posted;
}

/* A bind that is still to run would fail the QP if its window had gone. */
static void drop_if_closed(struct rscope_table_offer *offer)
{
	if (offer->closed && is_settled(offer))
		drop_windows(offer);
}

static bool take(struct rscope_table_offer *offer, enum rscope_purpose purpose, struct ibv_wc *wc)
{
	struct windows *windows = rscope_offer_state(offer);

	if (purpose != RSCOPE_REBIND)
		return false;
	windows->failed |= wc->status != IBV_WC_SUCCESS;
	if (windows->failed || windows->completed == windows->posted)
		return true;
	drop_region(&windows->freed_by[windows->completed++ % MAX_POSTED]);
	for (__u32 slot = 0; slot < offer->table->slots; slot++) {
		if (follow(offer, slot))
			rscope_force_qp(&offer->qp, IBV_QPS_ERR);
	}
	drop_if_closed(offer);
	return true;
}

static void address(struct rscope_writer *writer, struct ibv_send_wr *wr, __u32 slot, __u32 offset)
{
	wr->wr.rdma.remote_addr = offset;
	wr->wr.rdma.rkey = writer->terms.keys[slot];
}

const struct rscope_method rscope_window = {
	.name = "window",
	.max_slots = RSCOPE_MAX_WINDOWS,
	.if_late = "its window has not been bound again; show the send queue's completions to "
		   "rscope_offer_takes()",
	.offer = {
		.state_size = sizeof(struct windows),
		.open = open_offer,
		.release = drop_windows,
		.move = follow,
		.close = drop_if_closed,
		.has_passed = is_settled,
		.take = take,
	},
	.writer = { .address = address },
};
