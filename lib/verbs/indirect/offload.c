// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's tc program resolves each write as it arrives. See proto/pointers.h. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/agent.h"
#include "verbs/identify.h"
#include "verbs/indirect/table.h"
#include "verbs/indirect/writer.h"
#include "verbs/last_error.h"

struct offload {
	struct rscope_registration registration;
	bool registered;
	__u64 *words; /* its group, once it has a place */
	__u64 *records;
	__u64 mark;
};

/* The agent may be slow, so it is asked without the lock, and two threads may both ask. */
static int share(struct rscope_pointer_table *table)
{
	size_t size = rscope_table_words(table->slots, table->ring) * sizeof(__u64);
	struct rscope_request request;
	__u64 *words;
	bool first;
	int err, fd;

	if (__atomic_load_n(&table->shared.words, __ATOMIC_ACQUIRE))
		return 0;
	memset(&request, 0, sizeof(request));
	request.kind = RSCOPE_MAKE_TABLE;
	request.offer.slots = table->slots;
	request.offer.ring = table->ring;
	err = rscope_session_fetch(table->agent->session, &request, &fd);
	if (err)
		return err;
	words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (words == MAP_FAILED) {
		err = rscope_lack("a mapping of the table");
		close(fd);
		return err;
	}

	pthread_mutex_lock(&table->lock);
	first = !table->shared.words;
	if (first) {
		memcpy(words, table->pointers, table->slots * sizeof(*words));
		table->shared.fd = fd;
		__atomic_store_n(&table->shared.words, words, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&table->lock);
	if (!first) {
		munmap(words, size);
		close(fd);
	}
	return 0;
}

/* In rotation: an agent that stalled through a revocation may yet write to the old place. */
static int take_place(struct rscope_pointer_table *table, struct offload *offload)
{
	struct rscope_shared_table *shared = &table->shared;
	__u32 places = rscope_table_places(table->ring);

	pthread_mutex_lock(&table->lock);
	for (__u32 tried = 0; !offload->words && tried < places; tried++) {
		__u32 place = shared->next_place++ % places;

		if (shared->taken[place])
			continue;
		shared->taken[place] = true;
		offload->registration.request.offer.place = place;
		offload->words = &shared->words[rscope_offer_word(table->slots, place, 0)];
		memset(offload->words, 0, RSCOPE_OFFER_WORDS * sizeof(__u64));
		offload->records =
			&shared->words[rscope_record_word(table->slots, place, table->ring, 0, 0)];
		memset(offload->records, 0, sizeof(__u64) * table->ring * RSCOPE_RECORD_WORDS);
	}
	pthread_mutex_unlock(&table->lock);
	if (offload->words)
		return 0;
	return rscope_refuse(
		ENOSPC,
		"the table is offloaded to %u QPs, which is the most; revoke an offer, "
		"or use another method",
		places);
}

static int open_offer(struct rscope_table_offer *offer, struct rscope_terms *terms)
{
	struct offload *offload = rscope_offer_state(offer);
	struct rscope_offer_request *request = &offload->registration.request.offer;
	struct rscope_pointer_table *table = offer->table;
	int err;

	if (!table->agent)
		return rscope_refuse(EOPNOTSUPP, "offload needs the agent; create the table with "
						 "a handle from rscope_open_agent()");
	if (table->ring && offer->qp.cap.max_recv_wr >= table->ring && !offer->qp.verbs->srq)
		return rscope_refuse(
			EINVAL,
			"QP %u has a max_recv_wr of %u; give rscope_record_landings() at least that",
			offer->qp.verbs->qp_num, offer->qp.cap.max_recv_wr);
	err = rscope_check_not_inherited(table->agent);
	err = err ?: rscope_need_remote_write(offer);
	err = err ?: rscope_identify_qp(offer->qp.verbs, &request->qp);
	err = err ?: share(table);
	err = err ?: take_place(table, offload);
	if (err)
		return err;

	request->tag = arc4random() | RSCOPE_TAG_PREFIX;
	request->slots = table->slots;
	request->offset_bits = table->offset_bits;
	request->ring = terms->buffers = table->ring;
	request->rkey = table->mr->rkey;
	request->base = (uintptr_t)table->mr->addr;
	offload->registration.request.kind = RSCOPE_OFFER_TABLE;
	offload->registration.passed = table->shared.fd;
	err = rscope_session_register_now(table->agent->session, &offload->registration);
	offload->registered = !err;
	terms->keys[0] = request->tag;
	return err;
}

static void close_offer(struct rscope_table_offer *offer)
{
	struct offload *offload = rscope_offer_state(offer);

	__atomic_store_n(&offload->words[RSCOPE_CLOSED], 1, __ATOMIC_SEQ_CST);
}

static void release_offer(struct rscope_table_offer *offer)
{
	struct offload *offload = rscope_offer_state(offer);
	struct rscope_request revocation = offload->registration.request;
	struct rscope_pointer_table *table = offer->table;

	revocation.kind = RSCOPE_REVOKE_OFFER;
	if (offload->registered)
		rscope_session_unregister(table->agent->session, &offload->registration,
					  &revocation);
	if (!offload->words)
		return;
	pthread_mutex_lock(&table->lock);
	table->shared.taken[revocation.offer.place] = false;
	pthread_mutex_unlock(&table->lock);
}

static void mark(struct rscope_table_offer *offer)
{
	struct offload *offload = rscope_offer_state(offer);

	offload->mark = __atomic_load_n(&offload->words[RSCOPE_BEGUN], __ATOMIC_ACQUIRE);
}

static bool has_passed(struct rscope_table_offer *offer)
{
	struct offload *offload = rscope_offer_state(offer);

	return __atomic_load_n(&offload->words[RSCOPE_LANDED], __ATOMIC_ACQUIRE) >= offload->mark;
}

/* The one that has landed is the earliest that has not been read. */
static void claim_landing(struct rscope_table_offer *offer, const struct ibv_wc *wc)
{
	struct offload *offload = rscope_offer_state(offer);
	__u64 claimed = offload->words[RSCOPE_CLAIMED], lowest = UINT64_MAX, address;
	const __u64 *record = NULL;

	for (size_t i = 0; i < offer->table->ring; i++) {
		const __u64 *each = &offload->records[i * RSCOPE_RECORD_WORDS];
		__u64 found = __atomic_load_n(&each[RSCOPE_RECORD_MARK], __ATOMIC_ACQUIRE);

		if (found > claimed && found < lowest) {
			lowest = found;
			record = each;
		}
	}
	offer->landing = (struct rscope_landing){ 0 };
	if (!record || record[RSCOPE_RECORD_LENGTH] != wc->byte_len)
		return;
	address = record[RSCOPE_RECORD_ADDRESS] % RSCOPE_NUMBERED;
	offer->landing = (struct rscope_landing){
		.buffer = rscope_buffer_at(offer->table, record[RSCOPE_RECORD_POINTER]),
		.slot = address >> RSCOPE_SLOT_SHIFT,
		.offset = address,
	};
	__atomic_store_n(&offload->words[RSCOPE_CLAIMED], lowest, __ATOMIC_RELEASE);
}

static bool take(struct rscope_table_offer *offer, enum rscope_purpose purpose, struct ibv_wc *wc)
{
	if (!wc->status && wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		claim_landing(offer, wc);
	return false;
}

static void address(struct rscope_writer *writer, struct ibv_send_wr *wr, __u32 slot, __u32 offset)
{
	wr->wr.rdma.remote_addr = (__u64)slot << RSCOPE_SLOT_SHIFT | offset;
	wr->wr.rdma.rkey = writer->terms.keys[0];
	if (writer->terms.buffers && wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		wr->wr.rdma.remote_addr |= RSCOPE_NUMBERED | (__u64)writer->numbered++
								     << RSCOPE_NUMBER_SHIFT;
}

const struct rscope_method rscope_offload = {
	.name = "offload",
	.max_slots = RSCOPE_MAX_SLOTS,
	.tells_landings = true,
	.if_late = "its client has not finished it, or the agent is away; wait longer",
	.offer = {
		.state_size = sizeof(struct offload),
		.open = open_offer,
		.release = release_offer,
		.close = close_offer,
		.mark = mark,
		.has_passed = has_passed,
		.take = take,
	},
	.writer = { .address = address },
};
