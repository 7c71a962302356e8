// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dgram/sender.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "dgram/socket.h"

/* Held-back sends go once they would not leave room in one joined packet for another such. */
#define HELD_BYTES DGRAM_LARGEST_PAYLOAD

struct dgram_send {
	uint64_t wr_id;
	struct rscope_dgram_ah *peer;
	const uint8_t *bytes;
	struct rscope_segment first;
	int status;
	bool signaled;
};

int dgram_sender_init(struct dgram_sender *sender, const struct rscope_dgram_qp_attr *attr,
		      struct dgram_peers *peers, uint64_t *counts, int fd)
{
	sender->peers = peers;
	sender->counts = counts;
	sender->fd = fd;
	sender->mtu = attr->mtu;
	sender->room = attr->max_send_wr;
	sender->sends = calloc(sender->room, sizeof(*sender->sends));
	return sender->sends ? 0 : ENOMEM;
}

void dgram_sender_free(struct dgram_sender *sender)
{
	free(sender->sends);
}

static struct dgram_send *send_at(const struct dgram_sender *sender, uint64_t index)
{
	return &sender->sends[index % sender->room];
}

static uint32_t overhead_of(bool tagged)
{
	return rscope_segment_header_bytes(tagged) + RSCOPE_DGRAM_CRC_BYTES;
}

/* Segments are as equal as can be, and a last one that is nearly so is padded: then GSO can run on.
 */
static struct rscope_segment segment_at(const struct dgram_send *send, uint32_t offset)
{
	struct rscope_segment segment = send->first;
	uint32_t left = segment.message_bytes - offset;

	segment.offset = offset;
	segment.payload_bytes = rscope_min(segment.stride, left);
	segment.datagram_bytes =
		overhead_of(segment.tagged) +
		(offset && left + RSCOPE_DGRAM_MAX_PAD >= segment.stride ? segment.stride
									 : segment.payload_bytes);
	return segment;
}

static uint32_t wire_bytes(const struct rscope_segment *first)
{
	return first->message_bytes + rscope_segment_count(first->message_bytes, first->stride) *
					      overhead_of(first->tagged);
}

static int enqueue(struct dgram_sender *sender, const struct rscope_dgram_send_wr *wr)
{
	bool tagged = wr->opcode == RSCOPE_DGRAM_WRITE_RECORD;
	struct rscope_dgram_ah *peer = wr->ah;
	uint32_t segments, stride;

	if (!peer || (!tagged && wr->opcode != RSCOPE_DGRAM_SEND) || (wr->length && !wr->addr) ||
	    wr->send_flags & ~(RSCOPE_DGRAM_SIGNALED | RSCOPE_DGRAM_MORE))
		return EINVAL;
	if (wr->length > RSCOPE_DGRAM_MAX_MESSAGE)
		return EMSGSIZE;
	if (sender->end - sender->oldest == sender->room)
		dgram_sender_flush(sender);
	if (sender->end - sender->oldest == sender->room)
		return ENOMEM;
	segments = rscope_segment_count(wr->length,
					peer->route.largest_datagram - overhead_of(tagged));
	stride = rscope_max((wr->length + segments - 1) / segments, RSCOPE_DGRAM_MIN_STRIDE);
	peer->holds++;
	*send_at(sender, sender->end) = (struct dgram_send){
		.wr_id = wr->wr_id,
		.peer = peer,
		.bytes = wr->addr ?: "",
		.first = { .target = wr->offset,
			   .stag = wr->stag,
			   .stream = peer->stream,
			   .msn = ++peer->msn,
			   .message_bytes = wr->length,
			   .stride = stride,
			   .tagged = tagged },
		.signaled = wr->send_flags & RSCOPE_DGRAM_SIGNALED,
	};
	sender->waiting_bytes += wire_bytes(&send_at(sender, sender->end++)->first);
	return 0;
}

int dgram_sender_post(struct dgram_sender *sender, struct rscope_dgram_send_wr *wr,
		      struct rscope_dgram_send_wr **bad_wr)
{
	bool hold = false;
	int err = 0;

	for (; wr && !(err = enqueue(sender, wr)); wr = wr->next)
		hold = wr->send_flags & RSCOPE_DGRAM_MORE;
	if (err)
		*bad_wr = wr;
	if (err || !hold ||
	    sender->waiting_bytes + wire_bytes(&send_at(sender, sender->end - 1)->first) >
		    HELD_BYTES)
		dgram_sender_flush(sender);
	return err;
}

static void fill_batch(struct dgram_sender *sender)
{
	uint32_t offset = sender->unsent_offset;

	dgram_batch_empty(&sender->batch);
	for (uint64_t index = sender->unsent; index < sender->end; index++, offset = 0) {
		const struct dgram_send *send = send_at(sender, index);

		do {
			struct rscope_segment segment = segment_at(send, offset);
			struct dgram_parts parts = {
				.header_bytes = rscope_segment_header_bytes(segment.tagged),
				.payload_bytes = segment.payload_bytes,
				.pad = segment.datagram_bytes - overhead_of(segment.tagged) -
				       segment.payload_bytes,
				.payload = send->bytes + offset,
			};

			rscope_segment_encode(&segment, &parts.header.unreliable);
			if (!dgram_batch_add(&sender->batch, &send->peer->route, &parts))
				return;
			offset += segment.payload_bytes;
		} while (offset < send->first.message_bytes);
	}
}

static void finish_send(struct dgram_sender *sender, int status)
{
	struct dgram_send *send = send_at(sender, sender->unsent++);

	send->status = status;
	sender->unsent_offset = 0;
	sender->waiting_bytes -= wire_bytes(&send->first);
}

static void note_sent(struct dgram_sender *sender, uint32_t datagrams)
{
	sender->counts[RSCOPE_DGRAM_DATAGRAMS_SENT] += datagrams;
	while (datagrams--) {
		const struct rscope_segment *first = &send_at(sender, sender->unsent)->first;

		sender->unsent_offset += first->stride;
		if (sender->unsent_offset >= first->message_bytes)
			finish_send(sender, 0);
	}
}

static void note_failure(struct dgram_sender *sender, int code)
{
	if (code == EAGAIN)
		sender->blocked = true;
	else if (!dgram_batch_give_up_offload(&sender->batch, code, sender->mtu))
		finish_send(sender, code);
}

static void release_oldest(struct dgram_sender *sender)
{
	dgram_peer_put(sender->peers, send_at(sender, sender->oldest++)->peer);
}

static void release_unsignaled(struct dgram_sender *sender)
{
	while (dgram_sender_has_completions(sender) && !send_at(sender, sender->oldest)->signaled &&
	       !send_at(sender, sender->oldest)->status)
		release_oldest(sender);
}

void dgram_sender_flush(struct dgram_sender *sender)
{
	/* Asking is cheaper than summing a batch that would be refused. */
	if (sender->blocked && poll(&(struct pollfd){ sender->fd, POLLOUT, 0 }, 1, 0) <= 0)
		return;
	sender->blocked = false;
	while (sender->unsent < sender->end && !sender->blocked) {
		int sent;

		fill_batch(sender);
		sent = dgram_batch_send(&sender->batch, sender->fd);
		if (sent < 0)
			note_failure(sender, -sent);
		for (int i = 0; i < sent; i++)
			note_sent(sender, sender->batch.packets[i].datagrams);
	}
	release_unsignaled(sender);
}

int dgram_sender_poll(struct dgram_sender *sender, int count, struct rscope_dgram_wc *wc)
{
	int given = 0;

	dgram_sender_flush(sender);
	for (; given < count && dgram_sender_has_completions(sender); given++, wc++) {
		const struct dgram_send *send = send_at(sender, sender->oldest);

		dgram_start_completion(
			wc, send->first.tagged ? RSCOPE_DGRAM_WRITE_RECORD : RSCOPE_DGRAM_SEND,
			send->peer, send->first.msn);
		wc->wr_id = send->wr_id;
		wc->status = send->status;
		wc->byte_len = send->first.message_bytes;
		release_oldest(sender);
		release_unsignaled(sender);
	}
	return given;
}
