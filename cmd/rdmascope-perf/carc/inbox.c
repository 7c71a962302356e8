// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "inbox.h"

#include <endian.h>

#include "util/pattern.h"

#define BATCH 32

static uint64_t all_slots(const struct inbox *inbox)
{
	return inbox->slots * carc.senders;
}

static char *slot_of(const struct inbox *inbox, size_t number, uint64_t sequence)
{
	return (char *)inbox->ring->addr +
	       (number * inbox->slots + sequence % inbox->slots) * carc.size;
}

/* A WRITE places its data before it finds that no receive is posted, so one slot stays spare. */
static uint64_t receives(const struct inbox *inbox)
{
	return inbox->slots - 1;
}

void inbox_open(struct inbox *inbox, const struct channel *channel)
{
	*inbox = (struct inbox){ .slots = carc.ring / carc.senders / carc.size };
	rc_open(&inbox->device, channel);
	rc_create_cq(&inbox->device, receives(inbox) * carc.senders);
	inbox->ring = rc_allocate(&inbox->device, all_slots(inbox) * carc.size);
	inbox->order = allocated(calloc(all_slots(inbox), sizeof(*inbox->order)));
}

void inbox_close(struct inbox *inbox)
{
	free(inbox->order);
	rc_free(inbox->ring);
	rc_close(&inbox->device);
}

static void post_receive(struct inbox *inbox, size_t number, uint64_t sequence)
{
	struct ibv_sge slot = { (uintptr_t)slot_of(inbox, number, sequence), carc.size,
				inbox->ring->lkey };
	struct ibv_recv_wr *refused, request = { .wr_id = number, .sg_list = &slot, .num_sge = 1 };

	if (!inbox->sources[number].failure)
		rc_check(ibv_post_recv(inbox->sources[number].rc.qp, &request, &refused),
			 "post a receive");
}

void inbox_connect(struct inbox *inbox, size_t number, const struct channel *channel)
{
	struct rc_qp *rc = &inbox->sources[number].rc;

	rc_create(rc, &inbox->device, channel, 1, receives(inbox));
	for (uint64_t sequence = 0; sequence < receives(inbox); sequence++)
		post_receive(inbox, number, sequence);
	rc->local.buffer = (uintptr_t)slot_of(inbox, number, 0);
	rc->local.rkey = inbox->ring->rkey;
	rc_connect(rc, channel);
}

void inbox_reset(struct inbox *inbox)
{
	struct ibv_wc flushed[BATCH];

	for (struct source *source = inbox->sources; source < inbox->sources + carc.senders;
	     source++) {
		if (source->credits)
			rscope_close_credits(source->credits);
		ibv_destroy_qp(source->rc.qp);
		*source = (struct source){ 0 };
	}
	while (rc_poll(&inbox->device, flushed, BATCH))
		;
	/* What one run left would pass for the next run's data. */
	memset(inbox->ring->addr, 0, inbox->ring->length);
	inbox->arrived = inbox->processed = 0;
	inbox->corrupt = false;
}

static void admit(struct inbox *inbox, const struct ibv_wc *completion)
{
	struct source *source = &inbox->sources[completion->wr_id];

	source->failure = source->failure ?: completion->status;
	if (completion->status)
		return;
	if (completion->byte_len != carc.size ||
	    (carc.write && be32toh(completion->imm_data) != (uint32_t)source->arrived))
		inbox->corrupt = true;
	source->arrived++;
	inbox->order[inbox->arrived++ % all_slots(inbox)] = completion->wr_id;
}

uint64_t inbox_collect(struct inbox *inbox)
{
	struct ibv_wc completions[BATCH];
	uint64_t before = inbox->arrived;
	int count;

	do {
		count = rc_poll(&inbox->device, completions, BATCH);
		for (int i = 0; i < count; i++)
			admit(inbox, &completions[i]);
	} while (count == BATCH);
	return (inbox->arrived - before) * carc.size;
}

size_t inbox_process(struct inbox *inbox)
{
	size_t number = inbox->order[inbox->processed++ % all_slots(inbox)];
	struct source *source = &inbox->sources[number];
	uint64_t sequence = source->processed++;
	const char *message = slot_of(inbox, number, sequence);
	struct message_header header;

	memcpy(&header, message, sizeof(header));
	if (le64toh(header.sequence) != sequence ||
	    !rscope_pattern_matches(message + sizeof(header), carc.size - sizeof(header),
				    message_seed(number, sequence)))
		inbox->corrupt = true;
	if (sequence % carc.flow_messages == 0)
		source->flow_ready_ns = le64toh(header.ready_ns);
	post_receive(inbox, number, sequence + receives(inbox));
	if (source->credits)
		rscope_return_credits(source->credits, carc.size);
	return number;
}
