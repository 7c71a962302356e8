// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What ACKs and silence mean. A datagram is lost when one that was sent after it has been echoed
 * and it has not arrived, as in RACK (RFC 8985). Silence brings only a probe, whose echo then
 * tells. So a peer that is merely slow is never sent anything twice.
 */
#include <errno.h>
#include <stdlib.h>

#include "dgram/reliable/parts.h"

#define FIRST_WINDOW (128 << 10)
#define LEAST_WINDOW (4 << 10)
#define MOST_WINDOW (16 << 20)
#define WINDOW_KEPT_PERCENT 70

/* Of a window's growth in a round trip, once slow start is over. */
#define MOST_STEP (8 << 10)

#define FIRST_RTT_NS (10 * RSCOPE_MS)
#define LEAST_SPREAD_NS 100000
#define LONGEST_WAIT_NS RSCOPE_SECOND

/* A longer ring is freed when it is empty, since most peers are idle most of the time. */
#define KEPT_FLIGHTS 16

void rdm_path_init(struct rdm_path *path)
{
	*path = (struct rdm_path){ .window = FIRST_WINDOW,
				   .slow_start_end = MOST_WINDOW,
				   .offered_window = FIRST_WINDOW };
}

uint32_t rdm_window(const struct rdm_peer *peer)
{
	return rscope_max(rscope_min(peer->path.window, peer->path.offered_window), LEAST_WINDOW);
}

/* RFC 6298, section 2. */
static void take_rtt(struct rdm_path *path, uint64_t ns)
{
	uint64_t error = llabs((int64_t)(ns - path->smoothed_rtt_ns));

	path->latest_rtt_ns = ns;
	path->rtt_spread_ns =
		path->smoothed_rtt_ns ? (3 * path->rtt_spread_ns + error) / 4 : ns / 2;
	path->smoothed_rtt_ns = path->smoothed_rtt_ns ? (7 * path->smoothed_rtt_ns + ns) / 8 : ns;
}

static void note_answer(struct rdm_peer *peer)
{
	peer->path.probes = 0;
	peer->path.unanswered_ns = 0;
	peer->path.quiet_since_ns = peer->endpoint->now_ns;
}

static void take_echo(struct rdm_peer *peer, uint32_t echo, uint16_t held_us)
{
	uint32_t age = (peer->out.stamp_ns >> RSCOPE_STAMP_SHIFT) - echo;
	uint64_t sent_ns = rscope_elapsed((uint64_t)age << RSCOPE_STAMP_SHIFT, peer->out.stamp_ns);

	if (sent_ns <= peer->path.echoed_ns)
		return;
	peer->path.echoed_ns = sent_ns;
	note_answer(peer);
	if (held_us < RSCOPE_LONGEST_HOLD_US)
		take_rtt(&peer->path, rscope_max(rscope_elapsed(sent_ns + held_us * 1000ULL,
								peer->endpoint->now_ns),
						 1));
}

static void note_reordering(struct rdm_path *path)
{
	path->reordering_ns =
		rscope_min(rscope_max(2 * path->reordering_ns, path->smoothed_rtt_ns / 4),
			   path->smoothed_rtt_ns + RDM_ACK_DELAY_NS);
}

/* Only a window that is in use shows that the path can take more. */
static void grow(struct rdm_peer *peer, uint32_t landed_bytes, uint32_t used_bytes)
{
	struct rdm_path *path = &peer->path;

	if (2ULL * used_bytes < path->window || path->window >= MOST_WINDOW)
		return;
	if (path->window < path->slow_start_end) {
		path->window += landed_bytes;
		return;
	}
	path->grown_bytes += landed_bytes;
	if (path->grown_bytes < path->window)
		return;
	path->grown_bytes = 0;
	path->window += rscope_min(peer->route.largest_datagram, MOST_STEP);
}

static void lose(struct rdm_peer *peer, struct rdm_flight *flight)
{
	struct rdm_path *path = &peer->path;

	flight->state = RDM_DUE;
	peer->out.due++;
	peer->out.flying_bytes -= rdm_cost(flight);
	if (flight->sent_ns <= path->backed_off_ns)
		return;
	path->backed_off_ns = peer->out.stamp_ns;
	path->window =
		rscope_max((uint64_t)rdm_window(peer) * WINDOW_KEPT_PERCENT / 100, LEAST_WINDOW);
	path->slow_start_end = path->window;
	path->grown_bytes = 0;
}

static void find_losses(struct rdm_peer *peer)
{
	struct rdm_outgoing *out = &peer->out;
	struct rdm_path *path = &peer->path;

	for (uint32_t dsn = out->oldest; dsn != out->next; dsn++) {
		struct rdm_flight *flight = rdm_flight_at(out, dsn);
		uint64_t lost_ns = flight->sent_ns + path->latest_rtt_ns + path->reordering_ns;

		if (flight->state != RDM_FLYING)
			continue;
		if (flight->sent_ns >= path->echoed_ns) {
			/* All that follow were sent later still. */
			if (flight->sendings == 1)
				break;
		} else if (lost_ns <= peer->endpoint->now_ns) {
			lose(peer, flight);
		} else if (!path->look_ns || lost_ns < path->look_ns) {
			path->look_ns = lost_ns;
		}
	}
}

/* Returns what that frees of the window. @echoed_ns is as it was before this ACK. */
static uint32_t land(struct rdm_peer *peer, struct rdm_flight *flight, uint64_t echoed_ns,
		     bool *overtaken)
{
	uint32_t bytes = flight->state == RDM_FLYING ? rdm_cost(flight) : 0;

	if (flight->state == RDM_LANDED)
		return 0;
	*overtaken |= flight->sendings == 1 && flight->sent_ns < echoed_ns;
	peer->out.due -= flight->state == RDM_DUE;
	peer->out.flying_bytes -= bytes;
	flight->state = RDM_LANDED;
	return bytes;
}

int rdm_take_ack(struct rdm_peer *peer, const struct rscope_reliable_preamble *preamble,
		 const uint8_t *selective, size_t selective_bytes)
{
	struct rdm_outgoing *out = &peer->out;
	uint32_t expected = rscope_be32(preamble->expected_dsn), landed = 0,
		 used = out->flying_bytes;
	bool overtaken = preamble->flags & RSCOPE_RELIABLE_SAW_DUPLICATE;
	uint64_t echoed_ns = peer->path.echoed_ns;

	/* It was overtaken by one that said more. */
	if ((int32_t)(expected - out->oldest) < 0)
		return 0;
	if (expected - out->oldest > out->next - out->oldest)
		return EPROTO;
	peer->path.offered_window = rscope_be16(preamble->window_kib) << 10;
	out->is_crowded = preamble->flags & RSCOPE_RELIABLE_CROWDED;
	if (expected == out->oldest && !preamble->echo && !selective_bytes)
		return 0;
	if (expected != out->oldest)
		note_answer(peer);
	if (preamble->echo)
		take_echo(peer, rscope_be32(preamble->echo), rscope_be16(preamble->held_us));
	/* A send completes only when all before it has landed, so that nothing can keep it waiting.
	 */
	for (; out->oldest != expected; out->oldest++) {
		landed += land(peer, rdm_flight_at(out, out->oldest), echoed_ns, &overtaken);
		rdm_release(peer, rdm_flight_at(out, out->oldest)->send);
	}
	for (uint32_t i = 1; i < rscope_min(selective_bytes * 8, out->next - expected); i++)
		if (selective[i / 8] >> i % 8 & 1)
			landed +=
				land(peer, rdm_flight_at(out, expected + i), echoed_ns, &overtaken);
	if (overtaken)
		note_reordering(&peer->path);
	grow(peer, landed, used);
	find_losses(peer);
	if (out->oldest != out->next)
		return 0;
	out->unasked_bytes = 0;
	if (out->room > KEPT_FLIGHTS && TAILQ_EMPTY(&out->messages) && TAILQ_EMPTY(&out->writes)) {
		free(out->flights);
		out->flights = NULL;
		out->room = 0;
	}
	return 0;
}

/* Until the next probe; 0 if nothing depends on the peer. */
static uint64_t wait_ns(const struct rdm_peer *peer)
{
	const struct rdm_outgoing *out = &peer->out;
	const struct rdm_path *path = &peer->path;
	uint64_t longest = rscope_min(LONGEST_WAIT_NS, peer->endpoint->attr.patience_ns / 8 + 1),
		 ns;

	if (out->oldest == out->next)
		return TAILQ_EMPTY(&out->waiting) && TAILQ_EMPTY(&out->messages) &&
				       TAILQ_EMPTY(&out->writes) &&
				       TAILQ_EMPTY(&peer->in.transfers) && !peer->in.assembling
			       ? 0
			       : longest;
	ns = (path->smoothed_rtt_ns ?: FIRST_RTT_NS) +
	     rscope_max(4 * path->rtt_spread_ns, LEAST_SPREAD_NS);
	if (out->unasked_bytes && !path->probes)
		ns += 2 * RDM_ACK_DELAY_NS;
	return rscope_min(rscope_min(ns, longest) << rscope_min(path->probes, 20), longest);
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
	return a && b ? rscope_min(a, b) : a | b;
}

void rdm_set_timer(struct rdm_peer *peer)
{
	struct rdm_endpoint *endpoint = peer->endpoint;
	uint64_t wait = wait_ns(peer), due_ns = sooner(peer->in.ack_ns, peer->path.look_ns);

	if (wait)
		due_ns = sooner(due_ns, peer->path.quiet_since_ns + wait);
	endpoint->due_ns = sooner(endpoint->due_ns, due_ns);
	if (due_ns && !peer->has_timer)
		LIST_INSERT_HEAD(&endpoint->timed, peer, among_timed);
	else if (!due_ns && peer->has_timer)
		LIST_REMOVE(peer, among_timed);
	peer->has_timer = due_ns;
}

static void run_timer(struct rdm_peer *peer)
{
	const struct rdm_endpoint *endpoint = peer->endpoint;
	struct rdm_path *path = &peer->path;
	uint64_t wait = wait_ns(peer);

	if (path->look_ns && path->look_ns <= endpoint->now_ns) {
		path->look_ns = 0;
		find_losses(peer);
	}
	if (wait && path->quiet_since_ns + wait <= endpoint->now_ns) {
		path->unanswered_ns += path->probes++ ? wait : 0;
		path->quiet_since_ns = endpoint->now_ns;
		if (path->unanswered_ns > endpoint->attr.patience_ns)
			rdm_forget(peer, ETIMEDOUT);
		else
			rdm_probe(peer);
	}
	rdm_transmit(peer);
}

void rdm_run_timers(struct rdm_endpoint *endpoint)
{
	endpoint->due_ns = 0;
	for (struct rdm_peer *peer = LIST_FIRST(&endpoint->timed), *next; peer; peer = next) {
		next = LIST_NEXT(peer, among_timed);
		run_timer(peer);
	}
}
