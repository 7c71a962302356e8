// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dgram/receiver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/crc.h"

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(RSCOPE_DGRAM_MAX_MESSAGE == RSCOPE_DGRAM_MESSAGE_BYTES, "one limit, two headers");

/* A datagram that has passed every check. */
struct delivery {
	struct rscope_segment segment;
	const uint8_t *payload;
	struct rscope_dgram_ah *source;
	uint8_t *target; /* of a Write-Record's first byte */
	bool can_wait;
};

int dgram_receiver_init(struct dgram_receiver *receiver, const struct rscope_dgram_qp_attr *attr,
			struct dgram_peers *peers, uint64_t *counts)
{
	*receiver = (struct dgram_receiver){
		.peers = peers,
		.counts = counts,
		.posted = calloc(attr->max_recv_wr, sizeof(*receiver->posted)),
		.posted_room = attr->max_recv_wr,
		.pool = calloc(attr->max_assemblies, sizeof(*receiver->pool)),
		.ranges = calloc(DGRAM_MAX_RANGES, 2 * sizeof(*receiver->ranges)),
	};
	rscope_hash_init(&receiver->regions, sizeof(struct rscope_dgram_mr));
	TAILQ_INIT(&receiver->open);
	TAILQ_INIT(&receiver->spare);
	if (!receiver->posted || !receiver->pool || !receiver->ranges)
		return ENOMEM;
	for (uint32_t i = 0; i < attr->max_assemblies; i++)
		TAILQ_INSERT_TAIL(&receiver->spare, &receiver->pool[i], link);
	return 0;
}

void dgram_receiver_free(struct dgram_receiver *receiver)
{
	rscope_hash_clear(&receiver->regions);
	free(receiver->posted);
	free(receiver->pool);
	free(receiver->ranges);
}

int dgram_receiver_post(struct dgram_receiver *receiver, const struct rscope_dgram_recv_wr *wr)
{
	if (wr->length && !wr->addr)
		return EINVAL;
	if (receiver->posted_count + receiver->buffers_in_use == receiver->posted_room)
		return ENOMEM;
	receiver->posted[(receiver->first_posted + receiver->posted_count++) %
			 receiver->posted_room] =
		(struct dgram_buffer){ wr->wr_id, wr->addr, wr->length };
	return 0;
}

static struct dgram_buffer take_buffer(struct dgram_receiver *receiver)
{
	struct dgram_buffer buffer = receiver->posted[receiver->first_posted];

	receiver->first_posted = (receiver->first_posted + 1) % receiver->posted_room;
	receiver->posted_count--;
	receiver->buffers_in_use++;
	return buffer;
}

static void return_buffer(struct dgram_receiver *receiver, struct dgram_buffer buffer)
{
	receiver->first_posted = (receiver->first_posted ?: receiver->posted_room) - 1;
	receiver->posted[receiver->first_posted] = buffer;
	receiver->posted_count++;
	receiver->buffers_in_use--;
}

int dgram_receiver_register(struct dgram_receiver *receiver, void *addr, size_t length,
			    struct rscope_dgram_mr **mr)
{
	struct rscope_key key = { 0 };

	if (!addr)
		return EINVAL;
	while (!key.id || rscope_hash_find(&receiver->regions, &key))
		key.id = arc4random();
	*mr = rscope_hash_find_or_add(&receiver->regions, &key);
	if (!*mr)
		return ENOMEM;
	**mr = (struct rscope_dgram_mr){ addr, length, key.id };
	return 0;
}

static void close_assembly(struct dgram_receiver *receiver, struct dgram_assembly *assembly)
{
	TAILQ_REMOVE(&receiver->open, assembly, link);
	TAILQ_INSERT_HEAD(&receiver->spare, assembly, link);
	dgram_peer_put(receiver->peers, assembly->source);
}

static void complete(struct dgram_receiver *receiver, const struct dgram_assembly *assembly,
		     struct rscope_dgram_wc *wc)
{
	const struct rscope_segment *first = &assembly->first;
	struct rscope_dgram_range *placed = receiver->ranges + receiver->range_count;

	dgram_start_completion(wc, first->tagged ? RSCOPE_DGRAM_RECORD : RSCOPE_DGRAM_RECV,
			       assembly->source, first->msn);
	wc->byte_len = assembly->placed_bytes;
	if (!first->tagged) {
		wc->wr_id = assembly->buffer.wr_id;
		receiver->buffers_in_use--;
		return;
	}
	wc->record.stag = first->stag;
	wc->record.written = (struct rscope_dgram_range){ first->target, first->message_bytes };
	wc->record.placed = placed;
	wc->record.placed_count = dgram_assembly_ranges(assembly, placed);
	receiver->range_count += wc->record.placed_count;
}

bool dgram_give_up(struct dgram_receiver *receiver, struct dgram_assembly *assembly,
		   struct rscope_dgram_wc *wc)
{
	bool tagged = assembly->first.tagged;

	receiver->counts[RSCOPE_DGRAM_INCOMPLETE]++;
	if (tagged)
		complete(receiver, assembly, wc);
	else
		return_buffer(receiver, assembly->buffer);
	close_assembly(receiver, assembly);
	return tagged;
}

static unsigned int drop(struct dgram_receiver *receiver, enum rscope_dgram_counter reason)
{
	receiver->counts[reason]++;
	return DGRAM_TAKEN;
}

/* Returns whether the message is now whole. */
static bool place(struct dgram_assembly *assembly, const struct delivery *delivery)
{
	const struct rscope_segment *segment = &delivery->segment;
	uint8_t *start = segment->tagged ? delivery->target : assembly->buffer.addr;

	if (segment->payload_bytes)
		memcpy(start + segment->offset, delivery->payload, segment->payload_bytes);
	return assembly->placed_bytes == segment->message_bytes;
}

static unsigned int continue_message(struct dgram_receiver *receiver,
				     struct dgram_assembly *assembly,
				     const struct delivery *delivery, struct rscope_dgram_wc *wc)
{
	if (!dgram_assembly_agrees(assembly, &delivery->segment))
		return drop(receiver, RSCOPE_DGRAM_BAD_LENGTH);
	if (!dgram_assembly_add(assembly, &delivery->segment))
		return drop(receiver, RSCOPE_DGRAM_DUPLICATES);
	if (place(assembly, delivery)) {
		complete(receiver, assembly, wc);
		close_assembly(receiver, assembly);
		return DGRAM_TAKEN | DGRAM_COMPLETED;
	}
	assembly->expiry_ns = 0;
	TAILQ_REMOVE(&receiver->open, assembly, link);
	TAILQ_INSERT_HEAD(&receiver->open, assembly, link);
	return DGRAM_TAKEN;
}

/* Its source has gone on to a later message, so the rest of an earlier one is most likely lost. */
static void reclaim_buffer(struct dgram_receiver *receiver, const struct delivery *delivery)
{
	struct dgram_assembly *assembly;

	TAILQ_FOREACH_REVERSE(assembly, &receiver->open, dgram_assemblies, link) {
		const struct rscope_segment *first = &assembly->first;

		if (assembly->source == delivery->source && !first->tagged &&
		    (first->stream != delivery->segment.stream ||
		     (int32_t)(delivery->segment.msn - first->msn) > 0)) {
			dgram_give_up(receiver, assembly, NULL);
			return;
		}
	}
}

static unsigned int start_message(struct dgram_receiver *receiver, const struct delivery *delivery,
				  struct rscope_dgram_wc *wc)
{
	const struct rscope_segment *segment = &delivery->segment;
	bool whole = segment->payload_bytes == segment->message_bytes;
	struct dgram_assembly passing, *assembly = &passing;

	if (!segment->tagged && !receiver->posted_count) {
		if (delivery->can_wait)
			return 0;
		reclaim_buffer(receiver, delivery);
	}
	if (!whole && TAILQ_EMPTY(&receiver->spare) &&
	    dgram_give_up(receiver, dgram_stalest(receiver), wc))
		return DGRAM_COMPLETED;
	rscope_msn_note(&delivery->source->received, segment->stream, segment->msn);
	if (!segment->tagged && !receiver->posted_count)
		return drop(receiver, RSCOPE_DGRAM_NO_RECEIVE);
	if (!segment->tagged &&
	    segment->message_bytes > receiver->posted[receiver->first_posted].length)
		return drop(receiver, RSCOPE_DGRAM_TOO_LONG);

	if (!whole) {
		assembly = TAILQ_FIRST(&receiver->spare);
		TAILQ_REMOVE(&receiver->spare, assembly, link);
		TAILQ_INSERT_HEAD(&receiver->open, assembly, link);
		assembly->expiry_ns = 0;
		delivery->source->holds++;
	}
	assembly->source = delivery->source;
	assembly->buffer = segment->tagged ? (struct dgram_buffer){ 0 } : take_buffer(receiver);
	dgram_assembly_start(assembly, segment);
	dgram_assembly_add(assembly, segment);
	if (!place(assembly, delivery))
		return DGRAM_TAKEN;
	complete(receiver, assembly, wc);
	return DGRAM_TAKEN | DGRAM_COMPLETED;
}

static unsigned int deliver(struct dgram_receiver *receiver, const struct delivery *delivery,
			    struct rscope_dgram_wc *wc)
{
	const struct rscope_segment *segment = &delivery->segment;
	enum rscope_msn_standing standing =
		rscope_msn_standing(&delivery->source->received, segment->stream, segment->msn);
	struct dgram_assembly *assembly;

	if (standing != RSCOPE_MSN_SEEN && standing != RSCOPE_MSN_STALE)
		return start_message(receiver, delivery, wc);
	TAILQ_FOREACH(assembly, &receiver->open, link)
		if (assembly->source == delivery->source && assembly->first.msn == segment->msn &&
		    assembly->first.stream == segment->stream)
			return continue_message(receiver, assembly, delivery, wc);
	return drop(receiver,
		    standing == RSCOPE_MSN_SEEN ? RSCOPE_DGRAM_DUPLICATES : RSCOPE_DGRAM_STALE);
}

/* The whole message must fit, so that a write that overruns its region changes none of it. */
static unsigned int find_target(struct dgram_receiver *receiver, struct delivery *delivery)
{
	const struct rscope_segment *segment = &delivery->segment;
	const struct rscope_dgram_mr *mr =
		rscope_hash_find(&receiver->regions, &(struct rscope_key){ .id = segment->stag });

	if (!mr)
		return drop(receiver, RSCOPE_DGRAM_BAD_STAG);
	if (segment->target > mr->length || segment->message_bytes > mr->length - segment->target)
		return drop(receiver, RSCOPE_DGRAM_BAD_BOUNDS);
	delivery->target = (uint8_t *)mr->addr + segment->target;
	return 0;
}

/* Returns 0, or DGRAM_TAKEN if the datagram has been refused. */
static unsigned int check(struct dgram_receiver *receiver, const struct dgram_arrival *arrival,
			  struct delivery *delivery)
{
	const struct rscope_dgram_header *header = (const void *)arrival->bytes;
	enum rscope_segment_fault fault;

	if (arrival->length < sizeof(*header))
		return drop(receiver, RSCOPE_DGRAM_BAD_LENGTH);
	fault = rscope_segment_decode(header, &delivery->segment);
	if (header->magic != rscope_be32(RSCOPE_DGRAM_MAGIC))
		return drop(receiver, RSCOPE_DGRAM_BAD_HEADER);
	if (delivery->segment.datagram_bytes != arrival->length)
		return drop(receiver, RSCOPE_DGRAM_BAD_LENGTH);
	if (!dgram_crc_is_right(arrival->bytes, arrival->length))
		return drop(receiver, RSCOPE_DGRAM_BAD_CRC);
	if (fault)
		return drop(receiver, fault == RSCOPE_SEGMENT_FOREIGN ? RSCOPE_DGRAM_BAD_HEADER
								      : RSCOPE_DGRAM_BAD_LENGTH);
	delivery->payload = arrival->bytes + rscope_segment_header_bytes(delivery->segment.tagged);
	return delivery->segment.tagged ? find_target(receiver, delivery) : 0;
}

unsigned int dgram_receive(struct dgram_receiver *receiver, const struct dgram_arrival *arrival,
			   struct rscope_dgram_wc *wc)
{
	struct delivery delivery = { .can_wait = arrival->can_wait };
	unsigned int outcome;

	if (!dgram_can_record(receiver))
		return 0;
	outcome = check(receiver, arrival, &delivery);
	if (outcome)
		return outcome;
	delivery.source = dgram_peer_get(receiver->peers, arrival->source);
	if (!delivery.source)
		return drop(receiver, RSCOPE_DGRAM_NO_RECEIVE);
	outcome = deliver(receiver, &delivery, wc);
	dgram_peer_put(receiver->peers, delivery.source);
	return outcome;
}
