// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Takes each of a peer's datagrams once. Writes are placed as they come, and the rest in order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/crc.h"
#include "dgram/reliable/parts.h"

/* A peer has a share of the socket's buffer if it has sent this much at once, lately. */
#define BUSY_BYTES 1024
#define EPOCH_SHIFT 23 /* about 8 ms */

uint32_t rdm_offered_window(const struct rdm_endpoint *endpoint)
{
	return endpoint->socket_bytes /
	       rscope_max(rscope_max(endpoint->busy_peers[0], endpoint->busy_peers[1]), 1);
}

static void note_busy(struct rdm_peer *peer)
{
	struct rdm_endpoint *endpoint = peer->endpoint;
	uint32_t epoch = endpoint->now_ns >> EPOCH_SHIFT;

	if (epoch != endpoint->epoch) {
		endpoint->busy_peers[1] = endpoint->busy_peers[0];
		endpoint->busy_peers[0] = 0;
		endpoint->epoch = epoch;
	}
	endpoint->busy_peers[0] += peer->in.busy_epoch != epoch;
	peer->in.busy_epoch = epoch;
}

static void owe_ack(struct rdm_peer *peer, const struct rscope_reliable_preamble *preamble,
		    bool at_once)
{
	uint32_t stamp = rscope_be32(preamble->stamp);
	uint64_t now_ns = peer->endpoint->now_ns;
	struct rdm_incoming *in = &peer->in;

	if (!in->ack_ns || (int32_t)(stamp - in->echo) > 0) {
		in->echo = stamp;
		in->echo_came_ns = now_ns;
	}
	if (at_once || preamble->flags & RSCOPE_RELIABLE_ACK_NOW)
		in->ack_ns = now_ns;
	else if (!in->ack_ns)
		in->ack_ns = now_ns + RDM_ACK_DELAY_NS;
}

static int deliver(struct rdm_peer *peer, const uint8_t *datagram)
{
	const struct rscope_reliable_header *header = (const void *)datagram;
	const uint8_t *payload = datagram + rscope_reliable_header_bytes(header->preamble.kind);
	size_t bytes = rscope_reliable_payload_bytes(&header->preamble);

	switch (header->preamble.kind) {
	case RSCOPE_RELIABLE_SEND:
	case RSCOPE_RELIABLE_ANNOUNCE:
		return rdm_begin_message(peer, header, payload, bytes);
	case RSCOPE_RELIABLE_MORE:
		return rdm_continue_message(peer, payload, bytes);
	case RSCOPE_RELIABLE_READY:
		return rdm_start_write(peer, rscope_be32(header->ready.stag),
				       rscope_be64(header->ready.length));
	case RSCOPE_RELIABLE_WRITE:
		return rdm_place(peer, header, payload, bytes);
	default:
		return ESHUTDOWN;
	}
}

static int keep_early(struct rdm_incoming *in, uint32_t dsn, const uint8_t *datagram, size_t length)
{
	struct rdm_early *early = malloc(sizeof(*early) + length), *before;

	if (!early)
		return ENOMEM;
	early->dsn = dsn;
	memcpy(early->bytes, datagram, length);
	TAILQ_FOREACH_REVERSE(before, &in->early, rdm_earlies, link)
		if ((int32_t)(before->dsn - dsn) < 0)
			break;
	if (before)
		TAILQ_INSERT_AFTER(&in->early, before, early, link);
	else
		TAILQ_INSERT_HEAD(&in->early, early, link);
	return 0;
}

static int catch_up(struct rdm_peer *peer)
{
	struct rdm_incoming *in = &peer->in;
	struct rdm_early *early = TAILQ_FIRST(&in->early);
	int err = 0;

	for (; !err && rdm_has_arrived(in, in->expected); in->expected++) {
		struct rdm_early *taken = early;

		in->arrived[in->expected % RSCOPE_DSN_WINDOW / 64] &= ~(1ULL << in->expected % 64);
		if (!taken || taken->dsn != in->expected)
			continue;
		early = TAILQ_NEXT(taken, link);
		TAILQ_REMOVE(&in->early, taken, link);
		err = deliver(peer, taken->bytes);
		free(taken);
	}
	return err;
}

static int take_in_sequence(struct rdm_peer *peer, const uint8_t *datagram)
{
	const struct rscope_reliable_preamble *preamble = (const void *)datagram;
	uint32_t dsn = rscope_be32(preamble->dsn), length = rscope_be16(preamble->length);
	struct rdm_incoming *in = &peer->in;
	int32_t ahead = (int32_t)(dsn - in->expected);
	int err;

	if (ahead >= RSCOPE_DSN_WINDOW)
		return EPROTO;
	/* A hole that opens or fills is news that the sender needs now. */
	owe_ack(peer, preamble, dsn != in->end);
	if (ahead < 0 || rdm_has_arrived(in, dsn)) {
		peer->endpoint->counts.duplicates++;
		in->saw_duplicate = true;
		return 0;
	}
	if (length >= BUSY_BYTES)
		note_busy(peer);
	in->arrived[dsn % RSCOPE_DSN_WINDOW / 64] |= 1ULL << dsn % 64;
	if ((int32_t)(dsn - in->end) >= 0)
		in->end = dsn + 1;
	if (ahead && preamble->kind != RSCOPE_RELIABLE_WRITE)
		return keep_early(in, dsn, datagram, length);
	err = deliver(peer, datagram);
	return err ?: catch_up(peer);
}

/* Returns whether the datagram belongs to the two streams that are in use. */
static bool is_current(struct rdm_peer *peer, const struct rscope_reliable_preamble *preamble)
{
	uint32_t stream = rscope_be32(preamble->stream), ours = rscope_be32(preamble->peer_stream);
	bool is_answerable = rscope_reliable_has_dsn(preamble->kind) ||
			     preamble->flags & RSCOPE_RELIABLE_ACK_NOW;

	if (preamble->kind == RSCOPE_RELIABLE_RESET) {
		if (ours == peer->own_stream)
			rdm_forget(peer, ECONNRESET);
		return false;
	}
	if (stream == peer->former_stream || (ours && ours != peer->own_stream) ||
	    (ours && peer->stream && stream != peer->stream)) {
		if (is_answerable)
			rdm_refuse_stream(peer, stream);
		return false;
	}
	/* Another endpoint has taken the address, or the same one has given up on us. */
	if (peer->stream && stream != peer->stream)
		rdm_forget(peer, ECONNRESET);
	peer->stream = stream;
	peer->is_unreachable = false;
	return true;
}

static void take_datagram(struct rdm_peer *peer, const uint8_t *datagram)
{
	const struct rscope_reliable_preamble *preamble = (const void *)datagram;
	bool is_ack = preamble->kind == RSCOPE_RELIABLE_ACK;
	int err = 0;

	if (!is_current(peer, preamble))
		return;
	if (preamble->peer_stream)
		err = rdm_take_ack(peer, preamble, datagram + sizeof(*preamble),
				   is_ack ? rscope_reliable_payload_bytes(preamble) : 0);
	if (!err && !is_ack)
		err = take_in_sequence(peer, datagram);
	else if (preamble->flags & RSCOPE_RELIABLE_ACK_NOW)
		owe_ack(peer, preamble, true);
	if (!err)
		return;
	/* That is also the answer to a GOODBYE. */
	rdm_refuse_stream(peer, peer->stream);
	rdm_forget(peer, err == ESHUTDOWN ? 0 : err);
}

void rdm_take_packet(struct rdm_endpoint *endpoint, const union rscope_dgram_address *source,
		     const uint8_t *bytes, size_t length)
{
	struct rdm_peer *peer = NULL;

	for (size_t size; length; bytes += size, length -= size) {
		const struct rscope_reliable_preamble *preamble = (const void *)bytes;

		if (length < sizeof(*preamble) || rscope_reliable_payload_bytes(preamble) < 0 ||
		    rscope_be16(preamble->length) > length) {
			endpoint->counts.refused++;
			break;
		}
		size = rscope_be16(preamble->length);
		if (!dgram_crc_is_right(bytes, size) ||
		    (!peer && rdm_find_peer(endpoint, source, &peer))) {
			endpoint->counts.refused++;
			continue;
		}
		endpoint->counts.received++;
		take_datagram(peer, bytes);
	}
	if (peer)
		rdm_transmit(peer);
}
