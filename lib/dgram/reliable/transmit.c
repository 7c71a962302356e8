// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts a peer's datagrams on the wire. Each also tells what has come the other way. */
#include <errno.h>

#include "dgram/reliable/parts.h"

#define STAMP_NS (1U << RSCOPE_STAMP_SHIFT)

/* An ACK costs its sender about as much as 16 KiB do. */
#define MOST_UNASKED_BYTES (256 << 10)

/* After Linux had no room for what was to be sent. */
#define RETRY_NS 50000

/* Each is later than the one before, so that an echo names one sending. */
static uint32_t next_stamp(struct rdm_peer *peer)
{
	peer->out.stamp_ns = rscope_max(peer->endpoint->now_ns / STAMP_NS * STAMP_NS,
					peer->out.stamp_ns + STAMP_NS);
	return peer->out.stamp_ns / STAMP_NS;
}

static bool has_holes(const struct rdm_incoming *in)
{
	return in->expected != in->end;
}

/* An echo says that all before it is listed or lost, so only an ACK carries it past holes. */
static void start_parts(struct rdm_peer *peer, uint8_t kind, uint8_t flags, uint16_t payload_bytes,
			struct dgram_parts *parts)
{
	const struct rdm_endpoint *endpoint = peer->endpoint;
	const struct rdm_incoming *in = &peer->in;
	bool echoes = in->ack_ns && (kind == RSCOPE_RELIABLE_ACK || !has_holes(in));
	uint64_t held_us = echoes ? rscope_elapsed(in->echo_came_ns, endpoint->now_ns) / 1000 : 0;

	if (endpoint->unexpected_bytes > endpoint->attr.unexpected_bytes)
		flags |= RSCOPE_RELIABLE_CROWDED;
	if (peer->path.unanswered_ns >= RSCOPE_SECOND)
		flags |= RSCOPE_RELIABLE_UNANSWERED;
	if (echoes && in->saw_duplicate)
		flags |= RSCOPE_RELIABLE_SAW_DUPLICATE;
	parts->header_bytes = rscope_reliable_header_bytes(kind);
	parts->payload_bytes = payload_bytes;
	parts->pad = 0;
	parts->header.reliable.preamble = (struct rscope_reliable_preamble){
		.magic = rscope_be32(RSCOPE_RELIABLE_MAGIC),
		.stream = rscope_be32(peer->own_stream),
		.length = rscope_be16(parts->header_bytes + payload_bytes + RSCOPE_DGRAM_CRC_BYTES),
		.kind = kind,
		.flags = flags,
		.stamp = rscope_be32(next_stamp(peer)),
		.peer_stream = rscope_be32(peer->stream),
		.expected_dsn = rscope_be32(in->expected),
		.echo = rscope_be32(echoes ? in->echo : 0),
		.held_us = rscope_be16(rscope_min(held_us, RSCOPE_LONGEST_HOLD_US)),
		.window_kib =
			rscope_be16(rscope_min(rdm_offered_window(endpoint) >> 10, UINT16_MAX)),
	};
}

static void note_echoed(struct rdm_incoming *in)
{
	in->ack_ns = 0;
	in->saw_duplicate = false;
}

/* What Linux refuses for another reason counts as lost, and the peer may then seem silent. */
static bool should_retry(struct rdm_endpoint *endpoint, int code)
{
	/* An earlier packet's ICMP error is reported here too. */
	endpoint->has_errors = true;
	return code == EAGAIN || code == ENOBUFS || code == ECONNREFUSED;
}

static void send_alone(struct rdm_peer *peer, const struct dgram_parts *parts)
{
	struct rdm_endpoint *endpoint = peer->endpoint;
	int sent;

	dgram_batch_empty(&endpoint->batch);
	dgram_batch_add(&endpoint->batch, &peer->route, parts);
	sent = dgram_batch_send(&endpoint->batch, endpoint->socket);
	if (sent < 0 && should_retry(endpoint, -sent))
		dgram_batch_send(&endpoint->batch, endpoint->socket);
}

static void acknowledge(struct rdm_peer *peer, uint8_t flags)
{
	uint8_t selective[RSCOPE_DSN_WINDOW / 8] = { 0 };
	struct rdm_incoming *in = &peer->in;
	uint32_t span = in->end - in->expected;
	struct dgram_parts parts = { .payload = selective };

	for (uint32_t i = 0; i < span; i++)
		selective[i / 8] |= rdm_has_arrived(in, in->expected + i) << i % 8;
	start_parts(peer, RSCOPE_RELIABLE_ACK, flags, (span + 7) / 8, &parts);
	send_alone(peer, &parts);
	note_echoed(in);
}

void rdm_probe(struct rdm_peer *peer)
{
	peer->endpoint->counts.probes++;
	acknowledge(peer, RSCOPE_RELIABLE_ACK_NOW);
}

void rdm_refuse_stream(struct rdm_peer *peer, uint32_t stream)
{
	struct dgram_parts parts = { 0 };

	start_parts(peer, RSCOPE_RELIABLE_RESET, 0, 0, &parts);
	parts.header.reliable.preamble.peer_stream = rscope_be32(stream);
	send_alone(peer, &parts);
}

static bool is_last(const struct rdm_flight *flight)
{
	return flight->offset + flight->payload_bytes == flight->send->end;
}

static bool wants_ack_now(const struct rdm_outgoing *out, const struct rdm_flight *flight,
			  uint32_t window)
{
	return flight->sendings || flight->kind == RSCOPE_RELIABLE_GOODBYE ||
	       (flight->send->cookie && flight->kind != RSCOPE_RELIABLE_ANNOUNCE &&
		is_last(flight)) ||
	       out->unasked_bytes + rdm_cost(flight) >= rscope_min(window / 3, MOST_UNASKED_BYTES);
}

static void describe(const struct rdm_flight *flight, struct rscope_reliable_header *header)
{
	const struct rdm_send *send = flight->send;

	switch (flight->kind) {
	case RSCOPE_RELIABLE_SEND:
	case RSCOPE_RELIABLE_ANNOUNCE:
		header->preamble.flags |= send->envelope.flags;
		header->envelope.tag = rscope_be64(send->envelope.tag);
		header->envelope.data = rscope_be64(send->envelope.data);
		header->envelope.length = rscope_be64(send->envelope.length);
		break;
	case RSCOPE_RELIABLE_READY:
		header->ready.stag = rscope_be32(send->stag);
		header->ready.length = rscope_be64(send->envelope.length);
		break;
	case RSCOPE_RELIABLE_WRITE:
		header->write.ddp = RSCOPE_DDP_VERSION | RSCOPE_DDP_TAGGED |
				    (is_last(flight) ? RSCOPE_DDP_LAST : 0);
		header->write.rdmap = RSCOPE_RDMAP_VERSION_1 | RSCOPE_RDMAP_WRITE;
		header->write.stag = rscope_be32(send->stag);
		header->write.tagged_offset = rscope_be64(flight->offset);
		break;
	}
}

static bool add_flight(struct rdm_peer *peer, uint32_t dsn, uint32_t window)
{
	struct rdm_outgoing *out = &peer->out;
	struct rdm_flight *flight = rdm_flight_at(out, dsn);
	bool asks = wants_ack_now(out, flight, window);
	struct dgram_parts parts;

	start_parts(peer, flight->kind,
		    (asks ? RSCOPE_RELIABLE_ACK_NOW : 0) |
			    (flight->sendings ? RSCOPE_RELIABLE_RESENT : 0),
		    flight->payload_bytes, &parts);
	parts.payload = flight->payload_bytes ? flight->send->bytes + flight->offset : NULL;
	parts.header.reliable.preamble.dsn = rscope_be32(dsn);
	describe(flight, &parts.header.reliable);
	if (!dgram_batch_add(&peer->endpoint->batch, &peer->route, &parts))
		return false;
	if (!has_holes(&peer->in))
		note_echoed(&peer->in);
	flight->state = RDM_FLYING;
	flight->sent_ns = out->stamp_ns;
	out->due--;
	out->flying_bytes += rdm_cost(flight);
	out->unasked_bytes = asks ? 0 : out->unasked_bytes + rdm_cost(flight);
	return true;
}

/* Resends go first. Returns how many datagrams it took, whose DSNs it leaves in @dsns. */
static uint32_t fill_batch(struct rdm_peer *peer, uint32_t *dsns)
{
	struct rdm_outgoing *out = &peer->out;
	uint32_t window = rdm_window(peer), count = 0, dsn = out->due ? out->oldest : out->next;

	dgram_batch_empty(&peer->endpoint->batch);
	while (out->due || (out->flying_bytes < window && rdm_cut(peer, window))) {
		if (out->due == 1 && rdm_flight_at(out, out->next - 1)->state == RDM_DUE)
			dsn = out->next - 1;
		while (rdm_flight_at(out, dsn)->state != RDM_DUE)
			dsn++;
		if ((out->flying_bytes &&
		     out->flying_bytes + rdm_cost(rdm_flight_at(out, dsn)) > window) ||
		    !add_flight(peer, dsn, window))
			break;
		dsns[count++] = dsn;
	}
	return count;
}

/* Returns whether to go on. */
static bool send_batch(struct rdm_peer *peer, const uint32_t *dsns, uint32_t count)
{
	struct rdm_endpoint *endpoint = peer->endpoint;
	int packets = dgram_batch_send(&endpoint->batch, endpoint->socket);
	uint32_t gone = 0;
	bool blocked = false;

	if (packets < 0 && !dgram_batch_give_up_offload(&endpoint->batch, -packets, UINT32_MAX)) {
		blocked = should_retry(endpoint, -packets);
		gone = blocked ? 0 : count;
	}
	for (int i = 0; i < packets; i++)
		gone += endpoint->batch.packets[i].datagrams;
	for (uint32_t i = 0; i < count; i++) {
		struct rdm_flight *flight = rdm_flight_at(&peer->out, dsns[i]);

		if (i < gone) {
			endpoint->counts.sent++;
			endpoint->counts.resent += !!flight->sendings;
			flight->sendings = rscope_min(flight->sendings + 1, 2);
			continue;
		}
		flight->state = RDM_DUE;
		peer->out.due++;
		peer->out.flying_bytes -= rdm_cost(flight);
		/* One that asked for an ACK may be among these. */
		peer->out.unasked_bytes = MOST_UNASKED_BYTES;
	}
	if (gone)
		peer->path.quiet_since_ns = endpoint->now_ns;
	if (blocked)
		peer->path.look_ns = endpoint->now_ns + RETRY_NS;
	return !blocked;
}

void rdm_transmit(struct rdm_peer *peer)
{
	uint32_t dsns[DGRAM_BATCH_DATAGRAMS], count;

	while ((count = fill_batch(peer, dsns)) && send_batch(peer, dsns, count))
		;
	if (peer->in.ack_ns && peer->in.ack_ns <= peer->endpoint->now_ns)
		acknowledge(peer, 0);
	rdm_set_timer(peer);
}
