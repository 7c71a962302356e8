// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The library has no CQ of its own, so a write can end only in the place of a completion that the
 * application shows it. Once the QP has failed, each flushed send ends the oldest write, and more
 * are posted to be flushed until none is left.
 */
#include "verbs/indirect/writer.h"

#include <stdlib.h>
#include <string.h>

#include "verbs/last_error.h"

#define MAX_DEPTH 65536
#define MAX_LENGTH (1U << 31)

static void release(struct rscope_writer *writer)
{
	rscope_stop_keepalive(writer);
	pthread_mutex_destroy(&writer->lock);
	if (writer->ops->release)
		writer->ops->release(writer);
	rscope_free_region(writer->inlined);
	free(writer->lists);
	free(writer->writes);
	free(writer);
}

static int make_queue(struct rscope_writer *writer)
{
	const struct ibv_qp_cap *cap = &writer->qp.cap;
	size_t depth = writer->depth;

	writer->writes = calloc(depth, sizeof(*writer->writes));
	writer->lists = calloc(depth * cap->max_send_sge, sizeof(*writer->lists));
	if (!writer->writes || !writer->lists)
		return rscope_lack("a queue of writes");
	if (!cap->max_inline_data)
		return 0;
	return rscope_make_region(&writer->qp, depth * cap->max_inline_data, 0, &writer->inlined);
}

static int check_opening(const struct rscope_qp *qp, const struct rscope_terms *terms, __u32 depth)
{
	if (!depth || depth > MAX_DEPTH)
		return rscope_refuse(EINVAL, "a writer cannot have a depth of %u; give 1 to %d",
				     depth, MAX_DEPTH);
	if (terms->client_qpn != qp->verbs->qp_num || terms->server_qpn != qp->attr.dest_qp_num)
		return rscope_refuse(
			EINVAL,
			"the description is for QP %u writing to QP %u, and this is QP "
			"%u connected to %u; use the one that was made for it",
			terms->client_qpn, terms->server_qpn, qp->verbs->qp_num,
			qp->attr.dest_qp_num);
	return 0;
}

struct rscope_writer *rscope_open_writer(struct ibv_qp *qp,
					 const struct rscope_table_description *description,
					 uint32_t depth)
{
	const struct rscope_writer_ops *ops;
	struct rscope_qp adopted = { 0 };
	struct rscope_writer *writer;
	struct rscope_terms terms;
	int err = 0;

	if (rscope_decode_terms(description, &terms) || rscope_adopt_qp(qp, &adopted) ||
	    check_opening(&adopted, &terms, depth))
		return NULL;
	ops = &rscope_find_method(terms.method)->writer;
	writer = calloc(1, sizeof(*writer) + ops->state_size);
	if (!writer) {
		rscope_lack("a writer");
		return NULL;
	}
	writer->qp = adopted;
	writer->terms = terms;
	writer->ops = ops;
	writer->depth = depth;
	writer->cause = IBV_WC_WR_FLUSH_ERR;
	pthread_mutex_init(&writer->lock, NULL);
	if (ops->open)
		err = ops->open(writer) ?: make_queue(writer);
	if (!err)
		return writer;
	release(writer);
	errno = err;
	return NULL;
}

enum rscope_indirect_method rscope_writer_method(const struct rscope_writer *writer)
{
	return writer->terms.method;
}

int rscope_pause_writer(struct rscope_writer *writer)
{
	return writer->ops->pause && !writer->failed ? writer->ops->pause(writer) : 0;
}

int rscope_close_writer(struct rscope_writer *writer)
{
	enum ibv_qp_state state = rscope_qp_state(&writer->qp);

	if (state == IBV_QPS_RTS || state == IBV_QPS_SQD) {
		int err;

		if (writer->head != writer->tail)
			return rscope_refuse(
				EBUSY,
				"%llu writes are under way; show their completions to "
				"rscope_writer_takes(), or move the QP to the error state",
				writer->tail - writer->head);
		err = rscope_pause_writer(writer);
		if (err)
			return err;
	}
	release(writer);
	return 0;
}

int rscope_address_indirect(struct rscope_writer *writer, struct ibv_send_wr *wr, uint32_t slot,
			    uint32_t offset)
{
	int err = rscope_check_slot(slot, writer->terms.slots);

	if (!writer->ops->address)
		return rscope_refuse(
			EOPNOTSUPP, "a write by %s is several requests; use rscope_post_indirect()",
			rscope_indirect_method_str(writer->terms.method));
	if (!err)
		writer->ops->address(writer, wr, slot, offset);
	return err;
}

int rscope_writer_send(struct rscope_writer *writer, struct ibv_send_wr *wr,
		       enum rscope_purpose purpose, __u32 index)
{
	int err;

	wr->wr_id = rscope_wr_id(purpose, index);
	wr->send_flags |= IBV_SEND_SIGNALED;
	err = rscope_post_send(&writer->qp, wr);
	writer->sending += !err;
	return err;
}

void rscope_fail_writer(struct rscope_writer *writer, enum ibv_wc_status cause)
{
	if (!writer->failed && cause != IBV_WC_WR_FLUSH_ERR)
		rscope_force_qp(&writer->qp, IBV_QPS_ERR);
	writer->failed = true;
	if (writer->cause == IBV_WC_WR_FLUSH_ERR)
		writer->cause = cause;
}

static int keep_flushing(struct rscope_writer *writer)
{
	struct ibv_send_wr nothing = { .opcode = IBV_WR_RDMA_WRITE };

	if (writer->sending || writer->head == writer->tail)
		return 0;
	return rscope_writer_send(writer, &nothing, RSCOPE_FLUSH, 0);
}

static int measure(const struct rscope_writer *writer, const struct ibv_send_wr *wr, __u32 *length)
{
	const struct rscope_qp *qp = &writer->qp;
	__u64 total = 0;

	if (wr->next ||
	    (wr->opcode != IBV_WR_RDMA_WRITE && wr->opcode != IBV_WR_RDMA_WRITE_WITH_IMM))
		return rscope_refuse(EINVAL, "the request is a list, or not a WRITE; post one "
					     "IBV_WR_RDMA_WRITE or IBV_WR_RDMA_WRITE_WITH_IMM");
	for (int i = 0; i < wr->num_sge; i++)
		total += wr->sg_list[i].length;
	if (!total || total > MAX_LENGTH)
		return rscope_refuse(EINVAL, "a write cannot have %llu bytes; give 1 to %u", total,
				     MAX_LENGTH);
	*length = total;
	if (wr->send_flags & IBV_SEND_INLINE)
		return rscope_need_capacity(qp, "max_inline_data", qp->cap.max_inline_data, total);
	return rscope_need_capacity(qp, "max_send_sge", qp->cap.max_send_sge,
				    (__u64)wr->num_sge + writer->ops->own_sges);
}

/* The caller may reuse the request, its list and any inline data as soon as the post returns. */
static void keep(struct rscope_writer *writer, struct rscope_write *write)
{
	const struct ibv_qp_cap *cap = &writer->qp.cap;
	size_t index = write - writer->writes;
	struct ibv_sge *list = &writer->lists[index * cap->max_send_sge];
	struct ibv_send_wr *wr = &write->wr;

	if (wr->send_flags & IBV_SEND_INLINE) {
		char *copy = (char *)writer->inlined->addr + index * cap->max_inline_data;

		*list = (struct ibv_sge){ (uintptr_t)copy, write->length, writer->inlined->lkey };
		for (int i = 0; i < wr->num_sge; i++) {
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs keeps it as a number */
			const void *data = (const void *)(uintptr_t)wr->sg_list[i].addr;

			if (wr->sg_list[i].length)
				copy = mempcpy(copy, data, wr->sg_list[i].length);
		}
		wr->num_sge = 1;
		wr->send_flags &= ~IBV_SEND_INLINE;
	} else {
		memcpy(list, wr->sg_list, wr->num_sge * sizeof(*list));
	}
	wr->sg_list = list;
}

static int enqueue(struct rscope_writer *writer, const struct rscope_write *write)
{
	struct rscope_write *kept;
	int err;

	if (writer->tail - writer->head == writer->depth)
		return rscope_refuse(ENOMEM,
				     "%u writes are under way, which is the writer's depth; show "
				     "completions to rscope_writer_takes() first",
				     writer->depth);
	kept = rscope_write_at(writer, writer->tail++);
	*kept = *write;
	keep(writer, kept);
	err = writer->failed ? 0 : writer->ops->start(writer);
	if (!err && writer->failed)
		err = keep_flushing(writer);
	if (err)
		writer->tail--;
	return err;
}

int rscope_post_indirect(struct rscope_writer *writer, const struct ibv_send_wr *wr, uint32_t slot,
			 uint32_t offset)
{
	struct rscope_write write = { .wr = *wr, .slot = slot, .offset = offset };
	int err =
		rscope_check_slot(slot, writer->terms.slots) ?: measure(writer, wr, &write.length);

	if (err)
		return err;
	if (writer->ops->address) {
		__u32 numbered = writer->numbered;

		writer->ops->address(writer, &write.wr, slot, offset);
		err = rscope_post_send(&writer->qp, &write.wr);
		writer->numbered = err ? numbered : writer->numbered;
		return err;
	}
	pthread_mutex_lock(&writer->lock);
	err = enqueue(writer, &write);
	pthread_mutex_unlock(&writer->lock);
	return err;
}

/* Makes @wc the oldest write's, and returns whether the application is to see it. */
static bool end_oldest(struct rscope_writer *writer, struct ibv_wc *wc)
{
	const struct rscope_write *write = rscope_write_at(writer, writer->head++);

	*wc = (struct ibv_wc){
		.wr_id = write->wr.wr_id,
		.status = write->status,
		.opcode = IBV_WC_RDMA_WRITE,
		.vendor_err = wc->vendor_err,
		.byte_len = write->length,
		.qp_num = wc->qp_num,
	};
	return wc->status || write->wr.send_flags & IBV_SEND_SIGNALED || writer->qp.signals_all;
}

static bool take(struct rscope_writer *writer, enum rscope_purpose purpose, struct ibv_wc *wc)
{
	bool counted = purpose < RSCOPE_NOTICE, ends = false, shown;

	if (counted && writer->sending)
		writer->sending--;
	if (purpose == RSCOPE_PROBE)
		writer->keepalive.probing = false;
	if (wc->status)
		rscope_fail_writer(writer, wc->status);
	if (writer->head == writer->tail)
		return true;

	if (!writer->failed) {
		ends = writer->ops->step(writer, purpose, wc);
	} else if (counted && wc->status) {
		rscope_write_at(writer, writer->head)->status = writer->cause;
		writer->cause = IBV_WC_WR_FLUSH_ERR;
		ends = true;
	}
	shown = ends && end_oldest(writer, wc);
	if (writer->failed)
		keep_flushing(writer);
	return !shown;
}

static bool is_misplaced(struct rscope_writer *writer, enum rscope_purpose purpose,
			 const struct ibv_wc *wc)
{
	return writer->ops->is_misplaced && !wc->status && wc->opcode & IBV_WC_RECV &&
	       writer->ops->is_misplaced(writer, purpose, wc);
}

bool rscope_writer_takes(struct rscope_writer *writer, struct ibv_wc *wc)
{
	enum rscope_purpose purpose = rscope_purpose_of(&writer->qp, wc);
	bool taken = false;

	if (!writer->ops->step || wc->qp_num != writer->qp.verbs->qp_num ||
	    purpose >= RSCOPE_REBIND)
		return false;
	pthread_mutex_lock(&writer->lock);
	writer->keepalive.quiet_ticks = 0;
	if (is_misplaced(writer, purpose, wc)) {
		wc->status = IBV_WC_BAD_RESP_ERR;
		rscope_fail_writer(writer, wc->status);
		keep_flushing(writer);
		taken = purpose != RSCOPE_NOT_OURS;
	} else if (purpose != RSCOPE_NOT_OURS) {
		taken = take(writer, purpose, wc);
	}
	pthread_mutex_unlock(&writer->lock);
	return taken;
}
