// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The client READs a slot's entry, checks the bounds, and WRITEs.
 *
 * For retiring, the client keeps a notice on the server: IDLE, or an epoch that it has seen. The
 * server changes the epoch after the pointers, and waits for either. The responder runs requests
 * in order, so a notice lands after the WRITEs before it, and ahead of the READs after it.
 *
 * A READ is not atomic, even within a word. So a pointer has a checksum, epochs look random, and
 * an epoch vouches only for the READs that are posted after it has been seen.
 */
#include <endian.h>

#include "verbs/indirect/table.h"
#include "verbs/indirect/writer.h"
#include "verbs/last_error.h"

#define IDLE 0
#define FIRST_EPOCH 1
#define MAX_TORN_READS 1000

/* Two epochs, a pause and a resumption. */
#define MAX_NOTICES 4

enum {
	REGION,
	ENTRIES,
	NOTICE
}; /* among the terms' keys and addresses */

struct entry {
	__be64 pointer;
	/* The pointer's and the last one's, so an owner that stops in mid-move blocks nobody. */
	__be64 sums[2];
	__u64 epoch; /* only compared and echoed, so it has no byte order */
};

struct server {
	struct ibv_mr *entries;
	struct ibv_mr *notice;
	__u64 epochs;
	__u64 epoch;
};

struct client {
	struct ibv_mr *entries; /* one for each write */
	__u64 resolved;		/* the first write whose pointer has not been read */
	__u32 torn_reads;
	bool active;
	bool pausing;
	__u64 told;	 /* the epoch in the latest notice */
	__u64 seen;	 /* one to be told, unless it is the same */
	__u64 tell_from; /* once the writes before this have been posted */
};

static __u64 scramble(__u64 word)
{
	return (__u64)rscope_mix(rscope_mix(1, word), word >> 32) << 32 |
	       rscope_mix(rscope_mix(2, word >> 32), word);
}

static int open_offer(struct rscope_table_offer *offer, struct rscope_terms *terms)
{
	struct server *server = rscope_offer_state(offer);
	const struct rscope_qp *qp = &offer->qp;
	const struct ibv_mr *regions[NOTICE + 1];
	struct entry *entries;
	int err = rscope_need_remote_write(offer);

	if (err)
		return err;
	if (!(qp->attr.qp_access_flags & IBV_ACCESS_REMOTE_READ) || !qp->attr.max_dest_rd_atomic)
		return rscope_refuse(EACCES,
				     "read-write needs QP %u to take READs; give it "
				     "IBV_ACCESS_REMOTE_READ and a max_dest_rd_atomic of 1 or more",
				     qp->verbs->qp_num);
	err = rscope_make_region(qp, terms->slots * sizeof(*entries), IBV_ACCESS_REMOTE_READ,
				 &server->entries);
	err = err
		      ?: rscope_make_region(qp, sizeof(__u64), IBV_ACCESS_REMOTE_WRITE,
					    &server->notice);
	if (err)
		return err;

	entries = server->entries->addr;
	for (__u32 slot = 0; slot < terms->slots; slot++)
		entries[slot].epoch = FIRST_EPOCH;
	regions[REGION] = offer->table->mr;
	regions[ENTRIES] = server->entries;
	regions[NOTICE] = server->notice;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(regions); i++) {
		terms->keys[i] = regions[i]->rkey;
		terms->addresses[i] = (uintptr_t)regions[i]->addr;
	}
	terms->offset_bits = offer->table->offset_bits;
	return 0;
}

static void release_offer(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);

	rscope_free_region(server->entries);
	rscope_free_region(server->notice);
}

static __be64 sum_of(__be64 pointer)
{
	return htobe64(scramble(be64toh(pointer)));
}

static int publish(struct rscope_table_offer *offer, __u32 slot)
{
	struct server *server = rscope_offer_state(offer);
	struct entry *entry = (struct entry *)server->entries->addr + slot;
	__be64 pointer = htobe64(rscope_offered_pointer(offer, slot));
	int spare = entry->sums[0] == sum_of(entry->pointer);

	__atomic_store_n(&entry->sums[spare], sum_of(pointer), __ATOMIC_RELAXED);
	__atomic_store_n(&entry->pointer, pointer, __ATOMIC_RELEASE);
	return 0;
}

static void close_offer(struct rscope_table_offer *offer)
{
	for (__u32 slot = 0; slot < offer->table->slots; slot++)
		publish(offer, slot);
}

static void mark(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);
	struct entry *entries = server->entries->addr;

	/* With its second bit set, it is neither IDLE nor the first. */
	server->epoch = scramble(++server->epochs) | 2;
	for (__u32 slot = 0; slot < offer->table->slots; slot++)
		__atomic_store_n(&entries[slot].epoch, server->epoch, __ATOMIC_RELAXED);
}

static bool has_passed(struct rscope_table_offer *offer)
{
	struct server *server = rscope_offer_state(offer);
	__u64 notice = __atomic_load_n((__u64 *)server->notice->addr, __ATOMIC_ACQUIRE);

	return notice == IDLE || notice == server->epoch;
}

static int open_writer(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	const struct rscope_qp *qp = &writer->qp;
	int err;

	client->told = client->seen = FIRST_EPOCH;
	err = rscope_need_capacity(qp, "max_send_wr", qp->cap.max_send_wr,
				   writer->depth + MAX_NOTICES);
	err = err ?: rscope_need_capacity(qp, "max_send_sge", qp->cap.max_send_sge, 1);
	err = err ?: rscope_need_capacity(qp, "max_inline_data", qp->cap.max_inline_data, 8);
	err = err ?: rscope_need_capacity(qp, "max_rd_atomic", qp->attr.max_rd_atomic, 1);
	return err
		       ?: rscope_make_region(qp, writer->depth * sizeof(struct entry), 0,
					     &client->entries);
}

static void release_writer(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);

	rscope_free_region(client->entries);
}

/* Inline and unsignalled, so that the last can outlive the writer. */
static int notify(struct rscope_writer *writer, __u64 notice)
{
	struct client *client = rscope_writer_state(writer);
	struct ibv_sge word = { .addr = (uintptr_t)&notice, .length = sizeof(notice) };
	struct ibv_send_wr wr = {
		.wr_id = rscope_wr_id(RSCOPE_NOTICE, 0),
		.sg_list = &word,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_INLINE,
		.wr.rdma = { writer->terms.addresses[NOTICE], writer->terms.keys[NOTICE] },
	};
	int err = rscope_post_send(&writer->qp, &wr);

	if (err)
		return err;
	client->active = notice != IDLE;
	if (client->active)
		client->told = notice;
	return 0;
}

static int notify_if_due(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);

	if (!client->active)
		return 0;
	if (client->pausing && client->resolved == writer->tail)
		return notify(writer, IDLE);
	if (client->seen != client->told && client->resolved >= client->tell_from)
		return notify(writer, client->seen);
	return 0;
}

static int read_entry(struct rscope_writer *writer, __u32 index, enum rscope_purpose purpose)
{
	struct client *client = rscope_writer_state(writer);
	struct entry *entry = (struct entry *)client->entries->addr + index;
	struct ibv_sge into = { (uintptr_t)entry, sizeof(*entry), client->entries->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &into,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_READ,
		.wr.rdma.remote_addr = writer->terms.addresses[ENTRIES] +
				       writer->writes[index].slot * sizeof(*entry),
		.wr.rdma.rkey = writer->terms.keys[ENTRIES],
	};

	return rscope_writer_send(writer, &wr, purpose, index);
}

static int start(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);
	int err = client->active ? 0 : notify(writer, client->seen);

	err = err ?: read_entry(writer, (writer->tail - 1) % writer->depth, RSCOPE_LOOKUP);
	if (!err)
		client->pausing = false;
	return err;
}

static int write_through(struct rscope_writer *writer, __u32 index, __u64 pointer)
{
	const struct rscope_terms *terms = &writer->terms;
	struct rscope_write *write = &writer->writes[index];
	struct ibv_send_wr wr = write->wr;

	/* A harmless request stands in, for a completion at the right place in the order. */
	if (!rscope_pointer_covers(pointer, terms->offset_bits, write->offset, write->length)) {
		write->status = IBV_WC_REM_ACCESS_ERR;
		return read_entry(writer, index, RSCOPE_DATA);
	}
	wr.wr.rdma.remote_addr = terms->addresses[REGION] +
				 rscope_pointer_offset(pointer, terms->offset_bits) + write->offset;
	wr.wr.rdma.rkey = terms->keys[REGION];
	return rscope_writer_send(writer, &wr, RSCOPE_DATA, index);
}

static int resolve(struct rscope_writer *writer, __u32 index)
{
	struct client *client = rscope_writer_state(writer);
	struct entry entry = ((struct entry *)client->entries->addr)[index];
	__be64 sum = sum_of(entry.pointer);

	/* Those behind a torn READ are repeated too, which keeps the WRITEs in order. */
	if (index != client->resolved % writer->depth)
		return read_entry(writer, index, RSCOPE_LOOKUP);
	if (sum != entry.sums[0] && sum != entry.sums[1])
		return ++client->torn_reads > MAX_TORN_READS
			       ? EBADMSG
			       : read_entry(writer, index, RSCOPE_LOOKUP);

	client->torn_reads = 0;
	client->resolved++;
	if (client->seen == client->told && entry.epoch != IDLE) {
		client->seen = entry.epoch;
		client->tell_from = writer->tail;
	}
	return write_through(writer, index, be64toh(entry.pointer)) ?: notify_if_due(writer);
}

static bool step(struct rscope_writer *writer, enum rscope_purpose purpose, const struct ibv_wc *wc)
{
	int err = purpose == RSCOPE_LOOKUP ? resolve(writer, (__u32)wc->wr_id % writer->depth) : 0;

	if (err)
		rscope_fail_writer(writer,
				   err == EBADMSG ? IBV_WC_BAD_RESP_ERR : IBV_WC_LOC_QP_OP_ERR);
	return purpose == RSCOPE_DATA;
}

static int pause_writer(struct rscope_writer *writer)
{
	struct client *client = rscope_writer_state(writer);

	client->pausing = true;
	return notify_if_due(writer);
}

const struct rscope_method rscope_read_write = {
	.name = "read-write",
	.max_slots = RSCOPE_MAX_SLOTS,
	.if_late = "its client has neither written again nor paused; have it call "
		   "rscope_pause_writer() when it is idle",
	.offer = {
		.state_size = sizeof(struct server),
		.open = open_offer,
		.release = release_offer,
		.move = publish,
		.close = close_offer,
		.mark = mark,
		.has_passed = has_passed,
	},
	.writer = {
		.state_size = sizeof(struct client),
		.open = open_writer,
		.release = release_writer,
		.start = start,
		.step = step,
		.pause = pause_writer,
	},
};
