// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The client SENDs a write in calls of up to a chunk, and the server copies each and answers it
 * with an empty SEND. The client leaves no more calls unanswered than the server has buffers, so
 * neither end waits out an RNR NAK.
 *
 * A SEND lands in the oldest receive, whoever posted it. So a call's immediate is the offer's
 * random tag, and a reply's is that tag over the call's number and the verdict. A message of ours
 * in a receive of the application's, or the other way round, fails the QP.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/indirect/table.h"
#include "verbs/indirect/writer.h"
#include "verbs/last_error.h"

#define CHUNK 65536
#define MAX_BUFFERS 16

enum verdict {
	ACCEPTED,
	REFUSED
};

/* Among the terms' keys. */
enum {
	TAG,
	PROBE_RKEY,
	PROBE_ACCESS
};

struct header {
	__be32 number;
	__be32 slot;
	__be32 offset;
	__be32 length;	 /* of the whole write */
	__be32 position; /* of this call's bytes in it */
	__be32 has_immediate;
	__be32 immediate;
};

struct call {
	struct header header;
	char bytes[CHUNK];
};

struct server {
	struct ibv_mr *calls;
	struct ibv_mr *probed; /* a byte for the client's keepalive */
	__u32 tag;
	__u32 buffers;
	bool failed;

	/* The write that has begun and not ended. Its target is NULL if it was refused. */
	char *target;
	struct rscope_landing landing;
	__u32 length, position;
	__u64 ended, mark;

	/* Replies wait here while the send queue is full. */
	__u32 judged, answered, sending;
	__be32 replies[MAX_BUFFERS];
};

struct client {
	struct ibv_mr *headers;
	struct ibv_sge *list;
	__u32 window;

	__u64 next;	/* the first write that has bytes left to send */
	__u32 position; /* in it */

	/* Counts of calls. One has ended when it has been both sent and answered. */
	__u64 awaited, posted, sent, answered, ended;
	__u64 write_of[MAX_BUFFERS];
	bool is_last[MAX_BUFFERS];
};

static __be32 reply_for(__u32 tag, __u32 number, enum verdict verdict)
{
	return htobe32(tag ^ (number << 1 | verdict));
}

static bool is_send_with(const struct ibv_wc *wc, __be32 immediate)
{
	return wc->opcode == IBV_WC_RECV && wc->wc_flags & IBV_WC_WITH_IMM &&
	       wc->imm_data == immediate;
}

/* Words rscope_last_error(). @ours says whose receive it was. */
static void describe_misplaced(const struct rscope_qp *qp, bool ours)
{
	rscope_refuse(EPROTO,
		      "on QP %u, %s; rpc takes over the receive queues at both ends, so exchange "
		      "other messages on another QP",
		      qp->verbs->qp_num,
		      ours ? "a receive of rpc's got a message that was not the one it expected"
			   : "a receive that the application posted got a message of rpc's");
}

static int check_queues(const struct rscope_qp *qp)
{
	if (qp->verbs->srq)
		return rscope_refuse(EOPNOTSUPP,
				     "rpc takes over the receive queue, and QP %u shares one; "
				     "create it without an SRQ",
				     qp->verbs->qp_num);
	return rscope_need_capacity(qp, "max_recv_wr", qp->cap.max_recv_wr, 1)
		       ?: rscope_need_capacity(qp, "max_send_wr", qp->cap.max_send_wr, 1);
}

static int await_call(struct rscope_table_offer *offer, __u32 index)
{
	struct server *server = rscope_offer_state(offer);
	struct call *call = (struct call *)server->calls->addr + index;
	struct ibv_sge into = { (uintptr_t)call, sizeof(*call), server->calls->lkey };
	struct ibv_recv_wr wr = {
		.wr_id = rscope_wr_id(RSCOPE_AWAIT_CALL, index),
		.sg_list = &into,
		.num_sge = 1,
	};

	return rscope_post_recv(&offer->qp, &wr);
}

static int open_offer(struct rscope_table_offer *offer, struct rscope_terms *terms)
{
	struct server *server = rscope_offer_state(offer);
	const struct rscope_qp *qp = &offer->qp;
	int access = (int)qp->attr.qp_access_flags &
		     (IBV_ACCESS_REMOTE_WRITE |
		      (qp->attr.max_dest_rd_atomic ? IBV_ACCESS_REMOTE_READ : 0));
	int err = check_queues(qp);

	server->buffers = terms->buffers = rscope_min(qp->cap.max_recv_wr, MAX_BUFFERS);
	err = err ?: rscope_need_capacity(qp, "max_recv_sge", qp->cap.max_recv_sge, 1);
	err = err ?: rscope_make_region(qp, 1, access, &server->probed);
	err = err
		      ?: rscope_make_region(qp, server->buffers * sizeof(struct call), 0,
					    &server->calls);
	if (err)
		return err;
	server->tag = terms->keys[TAG] = 1 + arc4random_uniform(UINT32_MAX);
	terms->keys[PROBE_RKEY] = server->probed->rkey;
	terms->keys[PROBE_ACCESS] = access;
	terms->addresses[0] = (uintptr_t)server->probed->addr;
	for (__u32 i = 0; !err && i < server->buffers; i++)
		err = await_call(offer, i);
	return err;
}

static void release_offer(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);

	rscope_free_region(server->calls);
	rscope_free_region(server->probed);
}

static void mark(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);

	server->mark = server->ended + (server->target != NULL);
}

/* It is the library that copies, so nothing lands once it has stopped. */
static bool has_passed(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);

	return server->failed || server->ended >= server->mark;
}

static char *look_up(const struct rscope_table_offer *offer, const struct header *header,
		     struct rscope_landing *landing)
{
	const struct rscope_pointer_table *table = offer->table;
	__u32 slot = be32toh(header->slot), offset = be32toh(header->offset);
	__u64 pointer = slot < table->slots ? rscope_offered_pointer(offer, slot) : 0;

	if (!rscope_pointer_covers(pointer, table->offset_bits, offset, be32toh(header->length)))
		return NULL;
	*landing = (struct rscope_landing){ rscope_buffer_at(table, pointer), slot, offset };
	return (char *)landing->buffer.addr + offset;
}

static bool is_in_turn(const struct server *server, const struct header *header, __u32 size)
{
	__u32 length = be32toh(header->length);

	return size > sizeof(*header) && size <= sizeof(struct call) &&
	       be32toh(header->position) == server->position &&
	       (!server->position || length == server->length) &&
	       size - sizeof(*header) <= length - server->position &&
	       server->judged - server->answered < server->buffers;
}

/* Returns 0, or a worded errno if the client has broken the protocol or the QP takes no receive. */
static int serve(struct rscope_table_offer *offer, struct ibv_wc *wc, bool *shown)
{
	struct server *server = rscope_offer_state(offer);
	__u32 index = (__u32)wc->wr_id % server->buffers;
	const struct call *call = (struct call *)server->calls->addr + index;
	const struct header *header = &call->header;
	__u32 bytes = wc->byte_len - sizeof(*header);
	bool is_probe = !wc->byte_len;

	if (!is_send_with(wc, htobe32(server->tag)) ||
	    !(is_probe || is_in_turn(server, header, wc->byte_len))) {
		describe_misplaced(&offer->qp, true);
		return EPROTO;
	}
	if (is_probe)
		return await_call(offer, index);
	if (!server->position) {
		server->length = be32toh(header->length);
		server->target = look_up(offer, header, &server->landing);
	}
	if (server->target)
		memcpy(server->target + server->position, call->bytes, bytes);
	server->replies[server->judged++ % MAX_BUFFERS] = reply_for(
		server->tag, be32toh(header->number), server->target ? ACCEPTED : REFUSED);
	server->position += bytes;

	if (server->position == server->length) {
		*shown = server->target && header->has_immediate;
		if (*shown) {
			offer->landing = server->landing;
			wc->wr_id = 0;
			wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
			wc->wc_flags = IBV_WC_WITH_IMM;
			wc->imm_data = header->immediate;
			wc->byte_len = server->length;
		}
		server->target = NULL;
		server->position = 0;
		server->ended++;
	}
	return await_call(offer, index);
}

static int answer(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);
	__u32 room = rscope_min(offer->qp.cap.max_send_wr, MAX_BUFFERS);
	int err = 0;

	for (; !err && server->answered != server->judged && server->sending < room;
	     server->sending++) {
		struct ibv_send_wr wr = {
			.wr_id = rscope_wr_id(RSCOPE_REPLY, 0),
			.opcode = IBV_WR_SEND_WITH_IMM,
			.send_flags = IBV_SEND_SIGNALED,
			.imm_data = server->replies[server->answered++ % MAX_BUFFERS],
		};

		err = rscope_post_send(&offer->qp, &wr);
	}
	return err;
}

/* The application gets @wc, as an error, or it would never hear of this. */
static void fail_offer(struct rscope_table_offer *offer, struct ibv_wc *wc, int err)
{
	struct server *server = rscope_offer_state(offer);

	server->failed = true;
	if (!offer->was_reset)
		rscope_force_qp(&offer->qp, IBV_QPS_ERR);
	wc->status = err == EPROTO ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_QP_OP_ERR;
	if (wc->wr_id >= RSCOPE_WR_ID_BASE)
		wc->wr_id = 0;
}

static bool take(struct rscope_table_offer *offer, enum rscope_purpose purpose, struct ibv_wc *wc)
{
	struct server *server = rscope_offer_state(offer);
	bool shown = false;
	int err = 0;

	if (purpose != RSCOPE_AWAIT_CALL && purpose != RSCOPE_REPLY) {
		if (!wc->status && is_send_with(wc, htobe32(server->tag))) {
			describe_misplaced(&offer->qp, false);
			fail_offer(offer, wc, EPROTO);
		}
		return false;
	}
	/* Calls can still be in the CQ of a QP that retiring has reset. */
	server->failed |= wc->status != IBV_WC_SUCCESS || offer->was_reset;
	if (server->failed)
		return true;
	if (purpose == RSCOPE_AWAIT_CALL)
		err = serve(offer, wc, &shown);
	else if (server->sending)
		server->sending--;
	err = err ?: answer(offer);
	if (err)
		fail_offer(offer, wc, err);
	return !shown && !err;
}

static int check_terms(const struct rscope_terms *terms)
{
	if (!terms->keys[TAG])
		return rscope_refuse(EPROTONOSUPPORT,
				     "the server's rpc does not say which write a reply is for; "
				     "upgrade its librdmascope");
	if (!terms->buffers || terms->buffers > MAX_BUFFERS)
		return rscope_refuse(EINVAL,
				     "the description has %u buffers, which rpc cannot; have the "
				     "server offer the table again",
				     terms->buffers);
	return 0;
}

static int open_writer(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	const struct rscope_terms *terms = &writer->terms;
	const struct rscope_qp *qp = &writer->qp;
	struct rscope_probe_target target = { .access = terms->keys[PROBE_ACCESS],
					      .address = terms->addresses[0],
					      .rkey = terms->keys[PROBE_RKEY],
					      .immediate = htobe32(terms->keys[TAG]) };
	int err = check_queues(qp);

	err = err ?: rscope_need_capacity(qp, "max_send_sge", qp->cap.max_send_sge, 2);
	err = err ?: check_terms(terms);
	if (err)
		return err;
	/* An entry of the send queue is left for a probe, if there is more than one. */
	client->window = rscope_min(rscope_min(terms->buffers, qp->cap.max_recv_wr),
				    rscope_max(qp->cap.max_send_wr - 1, 1));
	client->list = calloc(qp->cap.max_send_sge, sizeof(*client->list));
	if (!client->list)
		return rscope_lack("a list");
	err = rscope_make_region(qp, MAX_BUFFERS * sizeof(struct header), 0, &client->headers);
	return err ?: rscope_start_keepalive(writer, &target);
}

static void release_writer(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);

	rscope_free_region(client->headers);
	free(client->list);
}

/* Lists @bytes of the request's data, from @skip on. Returns how many entries that took. */
static int slice(const struct ibv_send_wr *wr, __u32 skip, __u32 bytes, struct ibv_sge *list)
{
	int count = 0;

	for (const struct ibv_sge *from = wr->sg_list; bytes; from++) {
		__u32 skipped = rscope_min(skip, from->length);
		__u32 length = rscope_min(from->length - skipped, bytes);

		if (length)
			list[count++] =
				(struct ibv_sge){ from->addr + skipped, length, from->lkey };
		skip -= skipped;
		bytes -= length;
	}
	return count;
}

static int await_reply(struct rscope_writer *writer)
{
	struct ibv_recv_wr wr = { .wr_id = rscope_wr_id(RSCOPE_AWAIT_REPLY, 0) };
	struct client *client = rscope_writer_state(writer);
	int err;

	/* One is left over if its call could not be posted. */
	if (client->awaited > client->posted)
		return 0;
	err = rscope_post_recv(&writer->qp, &wr);
	client->awaited += !err;
	return err;
}

static int send_call(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	const struct rscope_write *write = rscope_write_at(writer, client->next);
	__u32 bytes = rscope_min(write->length - client->position, CHUNK);
	__u32 index = client->posted % MAX_BUFFERS;
	struct header *header = (struct header *)client->headers->addr + index;
	struct ibv_send_wr wr = {
		.sg_list = client->list,
		.num_sge = 1 + slice(&write->wr, client->position, bytes, client->list + 1),
		.opcode = IBV_WR_SEND_WITH_IMM,
		.send_flags = write->wr.send_flags,
		.imm_data = htobe32(writer->terms.keys[TAG]),
	};
	int err;

	*header = (struct header){
		.number = htobe32(client->posted),
		.slot = htobe32(write->slot),
		.offset = htobe32(write->offset),
		.length = htobe32(write->length),
		.position = htobe32(client->position),
	};
	if (write->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		header->has_immediate = htobe32(1);
		header->immediate = write->wr.imm_data;
	}
	*client->list =
		(struct ibv_sge){ (uintptr_t)header, sizeof(*header), client->headers->lkey };
	err = await_reply(writer) ?: rscope_writer_send(writer, &wr, RSCOPE_DATA, 0);
	if (err)
		return err;

	client->posted++;
	client->position += bytes;
	client->write_of[index] = client->next;
	client->is_last[index] = client->position == write->length;
	if (client->is_last[index]) {
		client->next++;
		client->position = 0;
	}
	return 0;
}

static int send_calls(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	int err = 0;

	while (!err && client->next != writer->tail &&
	       client->posted - client->ended < client->window)
		err = send_call(writer);
	return err;
}

static int start(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	int err = send_calls(writer);

	/* It cannot be taken back once part of it has gone. */
	if (!err || !client->position)
		return err;
	rscope_fail_writer(writer, IBV_WC_LOC_QP_OP_ERR);
	return 0;
}

static bool is_reply(struct rscope_writer *writer, const struct ibv_wc *wc, enum verdict verdict)
{
	const struct client *client = rscope_writer_state(writer);

	return client->answered != client->posted && !wc->byte_len &&
	       is_send_with(wc, reply_for(writer->terms.keys[TAG], client->answered, verdict));
}

static bool is_misplaced(struct rscope_writer *writer, enum rscope_purpose purpose,
			 const struct ibv_wc *wc)
{
	bool ours = purpose == RSCOPE_AWAIT_REPLY;

	if (ours == (is_reply(writer, wc, ACCEPTED) || is_reply(writer, wc, REFUSED)))
		return false;
	/* After the first, every reply is out of place. */
	if (!writer->failed)
		describe_misplaced(&writer->qp, ours);
	return true;
}

/* A reply can overtake a lost ACK, and until that comes the QP may read the data again. */
static bool can_end_call(struct rscope_writer *writer)
{
	const struct client *client = rscope_writer_state(writer);

	/* The last call waits for a probe, which must neither outlive the writer nor crowd it. */
	if (writer->keepalive.probing && client->ended + 1 == client->posted)
		return false;
	return client->ended < rscope_min(client->sent, client->answered);
}

static bool step(struct rscope_writer *writer, enum rscope_purpose purpose, const struct ibv_wc *wc)
{
	struct client *client = rscope_writer_state(writer);
	bool ends;

	if (purpose == RSCOPE_DATA)
		client->sent++;
	if (purpose == RSCOPE_AWAIT_REPLY) {
		__u64 number = client->write_of[client->answered % MAX_BUFFERS];

		if (is_reply(writer, wc, REFUSED))
			rscope_write_at(writer, number)->status = IBV_WC_REM_ACCESS_ERR;
		client->answered++;
	}
	if (!can_end_call(writer))
		return false;
	ends = client->is_last[client->ended++ % MAX_BUFFERS];
	if (send_calls(writer))
		rscope_fail_writer(writer, IBV_WC_LOC_QP_OP_ERR);
	return ends;
}

const struct rscope_method rscope_rpc = {
	.name = "rpc",
	.max_slots = RSCOPE_MAX_SLOTS,
	.tells_landings = true,
	.if_late = "only part of it has been copied; keep showing completions to "
		   "rscope_offer_takes()",
	.offer = {
		.state_size = sizeof(struct server),
		.open = open_offer,
		.release = release_offer,
		.mark = mark,
		.has_passed = has_passed,
		.take = take,
	},
	.writer = {
		.state_size = sizeof(struct client),
		.own_sges = 1,
		.open = open_writer,
		.release = release_writer,
		.start = start,
		.step = step,
		.is_misplaced = is_misplaced,
	},
};
