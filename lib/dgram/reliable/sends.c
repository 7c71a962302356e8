// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A send's life: it is queued, cut into datagrams, and completed when they have all landed. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/reliable/parts.h"
#include "util/clock.h"

/* For each peer, so that a slow one holds up no other. */
#define MOST_COPIED_BYTES (1 << 20)

/* Past this for all peers, a send that need not be copied waits for its ACK instead. */
#define SPARE_COPIED_BYTES (256 << 10)

#define FIRST_FLIGHTS 4

/* Where the MTU is huge, a small window must still hold a few datagrams. */
#define LEAST_STRIDE 4096

static size_t copied_bytes(const struct rdm_send *send)
{
	return send->is_copy ? sizeof(*send) + send->envelope.length : 0;
}

static void complete(struct rdm_peer *peer, struct rdm_send *send, int error)
{
	struct rdm_endpoint *endpoint = peer->endpoint;

	if (send->cookie) {
		endpoint->owner->sent(endpoint->owner, send->cookie, error);
		endpoint->completions++;
	}
	send->cookie = NULL;
}

int rdm_send(struct rdm_peer *peer, const struct rdm_send_request *request)
{
	uint64_t length = request->envelope.length;
	bool eager = length <= RDM_EAGER_BYTES && request->promise != RDM_MATCHED &&
		     !peer->out.is_crowded;
	bool can_copy = length <= RDM_COPIED_BYTES && peer->out.copied_bytes < MOST_COPIED_BYTES;
	bool is_copy =
		request->must_copy || (can_copy && eager && request->promise == RDM_BUFFER_FREE &&
				       peer->endpoint->copied_bytes < SPARE_COPIED_BYTES);
	struct rdm_send *send;

	if (peer->is_unreachable)
		return EHOSTUNREACH;
	if (is_copy && !can_copy)
		return length > RDM_COPIED_BYTES ? EMSGSIZE : EAGAIN;
	send = malloc(sizeof(*send) + (is_copy ? length : 0));
	if (!send)
		return ENOMEM;
	*send = (struct rdm_send){
		.envelope = request->envelope,
		.bytes = is_copy ? send->copy : request->bytes,
		.end = length,
		.cookie = request->cookie,
		.kind = eager ? RSCOPE_RELIABLE_SEND : RSCOPE_RELIABLE_ANNOUNCE,
		.is_copy = is_copy,
		.was_completed = is_copy && request->promise == RDM_BUFFER_FREE,
	};
	if (is_copy && length)
		memcpy(send->copy, request->bytes, length);
	peer->out.copied_bytes += copied_bytes(send);
	peer->endpoint->copied_bytes += copied_bytes(send);
	if (send->was_completed)
		complete(peer, send, 0);
	TAILQ_INSERT_TAIL(&peer->out.messages, send, link);
	peer->endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	rdm_transmit(peer);
	return 0;
}

int rdm_queue_notice(struct rdm_peer *peer, uint8_t kind, uint32_t stag, uint64_t length)
{
	struct rdm_send *send = malloc(sizeof(*send));

	if (!send)
		return ENOMEM;
	*send = (struct rdm_send){ .envelope.length = length, .stag = stag, .kind = kind };
	TAILQ_INSERT_TAIL(&peer->out.messages, send, link);
	return 0;
}

static void finish(struct rdm_peer *peer, struct rdm_send *send, int error)
{
	complete(peer, send, error);
	peer->out.copied_bytes -= copied_bytes(send);
	peer->endpoint->copied_bytes -= copied_bytes(send);
	free(send);
}

void rdm_release(struct rdm_peer *peer, struct rdm_send *send)
{
	if (!--send->unacknowledged && send->stage == RDM_CUT)
		finish(peer, send, 0);
}

int rdm_start_write(struct rdm_peer *peer, uint32_t stag, uint64_t length)
{
	struct rdm_send *send;

	TAILQ_FOREACH(send, &peer->out.waiting, link)
		if (send->stag == stag)
			break;
	if (!send || length > send->end)
		return EPROTO;
	TAILQ_REMOVE(&peer->out.waiting, send, link);
	send->end = length;
	send->kind = RSCOPE_RELIABLE_WRITE;
	send->stage = length ? RDM_QUEUED : RDM_CUT;
	if (length)
		TAILQ_INSERT_TAIL(&peer->out.writes, send, link);
	else if (!send->unacknowledged)
		finish(peer, send, 0);
	return 0;
}

static bool make_room(struct rdm_outgoing *out)
{
	uint32_t room = out->room ? 2 * out->room : FIRST_FLIGHTS;
	struct rdm_flight *flights;

	if (out->next - out->oldest < out->room)
		return true;
	flights = room <= RSCOPE_DSN_WINDOW ? reallocarray(NULL, room, sizeof(*flights)) : NULL;
	if (!flights)
		return false;
	for (uint32_t dsn = out->oldest; dsn != out->next; dsn++)
		flights[dsn & (room - 1)] = *rdm_flight_at(out, dsn);
	free(out->flights);
	out->flights = flights;
	out->room = room;
	return true;
}

static uint32_t next_payload(const struct rdm_peer *peer, const struct rdm_send *send,
			     uint32_t window)
{
	uint32_t datagram =
		rscope_min(peer->route.largest_datagram, rscope_max(window / 2, LEAST_STRIDE));

	if (send->kind == RSCOPE_RELIABLE_ANNOUNCE)
		return 0;
	return rscope_min(send->end - send->cut_bytes,
			  datagram - rscope_reliable_header_bytes(send->kind) -
				  RSCOPE_DGRAM_CRC_BYTES);
}

bool rdm_cut(struct rdm_peer *peer, uint32_t window)
{
	struct rdm_outgoing *out = &peer->out;
	struct rdm_sends *queue = TAILQ_EMPTY(&out->messages) ? &out->writes : &out->messages;
	struct rdm_send *send = TAILQ_FIRST(queue);
	struct rdm_flight *flight;

	if (!send || !make_room(out))
		return false;
	flight = rdm_flight_at(out, out->next);
	*flight = (struct rdm_flight){ .send = send,
				       .offset = send->cut_bytes,
				       .payload_bytes = next_payload(peer, send, window),
				       .kind = send->kind };
	send->cut_bytes += flight->payload_bytes;
	send->unacknowledged++;
	if (send->kind == RSCOPE_RELIABLE_ANNOUNCE) {
		send->stag = out->next;
		send->stage = RDM_WAITING;
		TAILQ_REMOVE(queue, send, link);
		TAILQ_INSERT_TAIL(&out->waiting, send, link);
	} else if (send->cut_bytes == send->end) {
		send->stage = RDM_CUT;
		TAILQ_REMOVE(queue, send, link);
	} else if (send->kind == RSCOPE_RELIABLE_SEND) {
		send->kind = RSCOPE_RELIABLE_MORE;
	}
	out->next++;
	out->due++;
	return true;
}

bool rdm_fail_sends(struct rdm_peer *peer, int error)
{
	struct rdm_outgoing *out = &peer->out;
	bool stranded = false;

	for (uint32_t dsn = out->oldest; dsn != out->next; dsn++) {
		const struct rdm_flight *flight = rdm_flight_at(out, dsn);

		if (!--flight->send->unacknowledged && flight->send->stage == RDM_CUT)
			TAILQ_INSERT_TAIL(&out->waiting, flight->send, link);
	}
	free(out->flights);
	TAILQ_CONCAT(&out->waiting, &out->writes, link);
	TAILQ_CONCAT(&out->waiting, &out->messages, link);
	for (struct rdm_send *send = TAILQ_FIRST(&out->waiting), *next; send; send = next) {
		next = TAILQ_NEXT(send, link);
		stranded |= send->was_completed;
		finish(peer, send, error);
	}
	return stranded;
}
