// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Pairs messages with receives, as fi_tagged(3) has it: a message takes the oldest receive that
 * fits, and a receive the oldest message. Each peer has its own lists, so that those stay short.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/reliable/parts.h"
#include "util/clock.h"

static bool fits(const struct rdm_receive *receive, const struct rdm_envelope *envelope)
{
	return receive->has_tag == !!(envelope->flags & RSCOPE_RELIABLE_HAS_TAG) &&
	       !((receive->tag ^ envelope->tag) & ~receive->ignored_bits);
}

static struct rdm_receives *list_of(struct rdm_endpoint *endpoint,
				    const struct rdm_receive *receive)
{
	return receive->from ? &receive->from->posted : &endpoint->posted;
}

bool rdm_cancel(struct rdm_endpoint *endpoint, struct rdm_receive *receive)
{
	if (!receive->serial)
		return false;
	TAILQ_REMOVE(list_of(endpoint, receive), receive, link);
	receive->serial = 0;
	return true;
}

static struct rdm_receive *first_that_fits(const struct rdm_receives *posted,
					   const struct rdm_envelope *envelope)
{
	struct rdm_receive *receive;

	TAILQ_FOREACH(receive, posted, link)
		if (fits(receive, envelope))
			break;
	return receive;
}

static struct rdm_receive *find_receive(const struct rdm_peer *peer,
					const struct rdm_envelope *envelope)
{
	struct rdm_receive *own = first_that_fits(&peer->posted, envelope);
	struct rdm_receive *any = first_that_fits(&peer->endpoint->posted, envelope);

	return own && (!any || own->serial < any->serial) ? own : any;
}

struct rdm_inbound *rdm_peek(struct rdm_endpoint *endpoint, const struct rdm_receive *receive)
{
	struct rdm_inbound *inbound =
		TAILQ_FIRST(receive->from ? &receive->from->unexpected : &endpoint->unexpected);

	while (inbound && (inbound->is_claimed || !fits(receive, &inbound->envelope)))
		inbound =
			receive->from ? TAILQ_NEXT(inbound, link) : TAILQ_NEXT(inbound, among_all);
	return inbound;
}

const struct rdm_envelope *rdm_envelope_of(const struct rdm_inbound *inbound)
{
	return &inbound->envelope;
}

const union rscope_dgram_address *rdm_source_of(const struct rdm_inbound *inbound)
{
	return &inbound->peer->route.address;
}

void rdm_claim(struct rdm_inbound *inbound)
{
	inbound->is_claimed = true;
}

static uint64_t wanted_bytes(const struct rdm_inbound *inbound)
{
	return rscope_min(inbound->envelope.length, inbound->receive->room);
}

static void finish(struct rdm_inbound *inbound)
{
	struct rdm_endpoint *endpoint = inbound->peer->endpoint;

	if (inbound->kept_bytes && !inbound->error && wanted_bytes(inbound))
		memcpy(inbound->receive->buffer, inbound->kept, wanted_bytes(inbound));
	endpoint->owner->received(endpoint->owner, inbound->receive, &inbound->envelope,
				  rdm_source_of(inbound), inbound->error);
	endpoint->completions++;
	free(inbound);
}

/* For an announced message that has found its receive. */
static int invite(struct rdm_inbound *inbound)
{
	struct rdm_peer *peer = inbound->peer;
	int err =
		rdm_queue_notice(peer, RSCOPE_RELIABLE_READY, inbound->stag, wanted_bytes(inbound));

	inbound->error = err;
	if (err || !wanted_bytes(inbound))
		finish(inbound);
	else
		TAILQ_INSERT_TAIL(&peer->in.transfers, inbound, link);
	return err;
}

static void unlist(struct rdm_inbound *inbound)
{
	struct rdm_endpoint *endpoint = inbound->peer->endpoint;

	TAILQ_REMOVE(&inbound->peer->unexpected, inbound, link);
	TAILQ_REMOVE(&endpoint->unexpected, inbound, among_all);
	endpoint->unexpected_bytes -= sizeof(*inbound) + inbound->kept_bytes;
}

void rdm_take(struct rdm_inbound *inbound, struct rdm_receive *receive)
{
	struct rdm_peer *peer = inbound->peer;
	int err;

	unlist(inbound);
	inbound->receive = receive;
	receive->serial = 0;
	if (inbound == peer->in.assembling)
		return;
	if (inbound->error || !inbound->is_announced) {
		finish(inbound);
		return;
	}
	peer->endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	err = invite(inbound);
	if (err)
		rdm_forget(peer, err);
	rdm_transmit(peer);
}

void rdm_post(struct rdm_endpoint *endpoint, struct rdm_receive *receive)
{
	struct rdm_inbound *inbound = rdm_peek(endpoint, receive);

	if (inbound) {
		rdm_take(inbound, receive);
		return;
	}
	receive->serial = ++endpoint->serials;
	TAILQ_INSERT_TAIL(list_of(endpoint, receive), receive, link);
}

int rdm_continue_message(struct rdm_peer *peer, const uint8_t *payload, size_t bytes)
{
	struct rdm_inbound *inbound = peer->in.assembling;
	uint64_t fitting;

	if (!inbound || bytes > inbound->envelope.length - inbound->placed_bytes)
		return EPROTO;
	if (inbound->kept_bytes) {
		memcpy(inbound->kept + inbound->placed_bytes, payload, bytes);
	} else if (inbound->receive) {
		fitting = rscope_min(bytes,
				     rscope_elapsed(inbound->placed_bytes, inbound->receive->room));
		if (fitting)
			memcpy((uint8_t *)inbound->receive->buffer + inbound->placed_bytes, payload,
			       fitting);
	}
	inbound->placed_bytes += bytes;
	if (inbound->placed_bytes < inbound->envelope.length)
		return 0;
	peer->in.assembling = NULL;
	if (inbound->receive)
		finish(inbound);
	return 0;
}

int rdm_begin_message(struct rdm_peer *peer, const struct rscope_reliable_header *header,
		      const uint8_t *payload, size_t bytes)
{
	struct rdm_envelope envelope = {
		.tag = rscope_be64(header->envelope.tag),
		.data = rscope_be64(header->envelope.data),
		.length = rscope_be64(header->envelope.length),
		.flags = header->preamble.flags &
			 (RSCOPE_RELIABLE_HAS_TAG | RSCOPE_RELIABLE_HAS_DATA),
	};
	bool is_announced = header->preamble.kind == RSCOPE_RELIABLE_ANNOUNCE;
	struct rdm_endpoint *endpoint = peer->endpoint;
	struct rdm_receive *receive = find_receive(peer, &envelope);
	uint32_t kept_bytes = receive || is_announced ? 0 : envelope.length;
	struct rdm_inbound *inbound;

	if (peer->in.assembling || (!is_announced && envelope.length > RDM_EAGER_BYTES))
		return EPROTO;
	inbound = malloc(sizeof(*inbound) + kept_bytes);
	if (!inbound)
		return ENOMEM;
	*inbound = (struct rdm_inbound){ .peer = peer,
					 .envelope = envelope,
					 .receive = receive,
					 .stag = rscope_be32(header->preamble.dsn),
					 .kept_bytes = kept_bytes,
					 .is_announced = is_announced };
	if (receive) {
		rdm_cancel(endpoint, receive);
	} else {
		TAILQ_INSERT_TAIL(&peer->unexpected, inbound, link);
		TAILQ_INSERT_TAIL(&endpoint->unexpected, inbound, among_all);
		endpoint->unexpected_bytes += sizeof(*inbound) + kept_bytes;
	}
	if (is_announced)
		return receive ? invite(inbound) : 0;
	peer->in.assembling = inbound;
	return rdm_continue_message(peer, payload, bytes);
}

int rdm_place(struct rdm_peer *peer, const struct rscope_reliable_header *header,
	      const uint8_t *payload, size_t bytes)
{
	uint64_t offset = rscope_be64(header->write.tagged_offset);
	struct rdm_inbound *inbound;

	TAILQ_FOREACH(inbound, &peer->in.transfers, link)
		if (inbound->stag == rscope_be32(header->write.stag))
			break;
	if (!inbound || offset > wanted_bytes(inbound) || bytes > wanted_bytes(inbound) - offset)
		return EPROTO;
	memcpy((uint8_t *)inbound->receive->buffer + offset, payload, bytes);
	inbound->placed_bytes += bytes;
	if (inbound->placed_bytes >= wanted_bytes(inbound)) {
		TAILQ_REMOVE(&peer->in.transfers, inbound, link);
		finish(inbound);
	}
	return 0;
}

/* Unexpected messages that are whole can still be had. The rest fail whichever receive they find.
 */
void rdm_fail_inbound(struct rdm_peer *peer, int error)
{
	struct rdm_inbound *inbound = peer->in.assembling, *next;

	if (inbound) {
		inbound->error = error;
		if (inbound->receive)
			finish(inbound);
	}
	for (inbound = TAILQ_FIRST(&peer->in.transfers); inbound; inbound = next) {
		next = TAILQ_NEXT(inbound, link);
		inbound->error = error;
		finish(inbound);
	}
	TAILQ_FOREACH(inbound, &peer->unexpected, link)
		if (inbound->is_announced)
			inbound->error = error;
}

void rdm_free_unexpected(struct rdm_endpoint *endpoint)
{
	for (struct rdm_inbound *inbound = TAILQ_FIRST(&endpoint->unexpected), *next; inbound;
	     inbound = next) {
		next = TAILQ_NEXT(inbound, among_all);
		free(inbound);
	}
}
