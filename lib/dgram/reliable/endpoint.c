// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An endpoint's socket, its progress, and its closing. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* It needs time.h. */
#include <linux/errqueue.h>

#include "dgram/reliable/parts.h"
#include "util/clock.h"

#define SOCKET_BYTES (4 << 20)

/* A flood that completes nothing must not keep a poll from returning. */
#define MOST_READS_A_POLL 32

/* A peer that has never been heard may not have bound its socket yet. */
#define STARTING_NS (2 * RSCOPE_SECOND)

/* How long a closing endpoint waits for news: of its messages, and then of its goodbyes. */
#define LINGER_NS (10 * RSCOPE_SECOND)
#define GOODBYE_NS (500 * RSCOPE_MS)

int rdm_open(struct rdm_attr *attr, struct rdm_owner *owner, struct rdm_endpoint **opened)
{
	struct rscope_dgram_qp_attr wanted = { .address = attr->address,
					       .socket_buffer_bytes = SOCKET_BYTES };
	bool ipv4 = attr->address.any.sa_family == AF_INET;
	struct rdm_endpoint *endpoint;
	int fd = dgram_socket_open(&wanted), err;

	if (fd < 0)
		return -fd;
	endpoint = calloc(1, sizeof(*endpoint));
	/* ICMP tells at once of a peer that has died. */
	if (!endpoint ||
	    setsockopt(fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_RECVERR : IPV6_RECVERR,
		       &(int){ true }, sizeof(int))) {
		err = errno;
		free(endpoint);
		close(fd);
		return err;
	}
	attr->address = wanted.address;
	endpoint->attr = *attr;
	endpoint->owner = owner;
	endpoint->socket = fd;
	endpoint->socket_bytes = wanted.socket_buffer_bytes;
	rscope_hash_init(&endpoint->peers, sizeof(struct rdm_peer));
	TAILQ_INIT(&endpoint->posted);
	TAILQ_INIT(&endpoint->unexpected);
	*opened = endpoint;
	return 0;
}

/* The error quotes the start of the datagram, which shows whether it was of the stream in use. */
static void take_error(struct rdm_peer *peer, int code,
		       const struct rscope_reliable_preamble *quoted)
{
	if (code == EMSGSIZE)
		dgram_measure_route(&peer->route, UINT32_MAX);
	if (code != ECONNREFUSED || quoted->stream != rscope_be32(peer->own_stream) ||
	    !(quoted->peer_stream || peer->path.unanswered_ns > STARTING_NS))
		return;
	rdm_forget(peer, code);
	rdm_set_timer(peer);
}

static void read_errors(struct rdm_endpoint *endpoint)
{
	for (;;) {
		_Alignas(struct cmsghdr) uint8_t control[256];
		struct rscope_reliable_preamble quoted = { 0 };
		union rscope_dgram_address address = { 0 };
		struct msghdr message = { .msg_name = &address,
					  .msg_namelen = sizeof(address),
					  .msg_iov = &(struct iovec){ &quoted, sizeof(quoted) },
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		struct rscope_key key;
		struct rdm_peer *peer;

		if (recvmsg(endpoint->socket, &message, MSG_ERRQUEUE) < 0)
			break;
		key = dgram_address_key(&address);
		peer = rscope_hash_find(&endpoint->peers, &key);
		if (peer && CMSG_FIRSTHDR(&message))
			take_error(peer,
				   (int)((const struct sock_extended_err *)CMSG_DATA(
						 CMSG_FIRSTHDR(&message)))
					   ->ee_errno,
				   &quoted);
	}
	endpoint->has_errors = false;
}

/* Returns whether there may be more. */
static bool read_packet(struct rdm_endpoint *endpoint)
{
	union rscope_dgram_address source = { 0 };
	socklen_t size = sizeof(source);
	ssize_t length = recvfrom(endpoint->socket, endpoint->packet, sizeof(endpoint->packet), 0,
				  &source.any, &size);

	if (length < 0) {
		endpoint->has_errors |= errno != EAGAIN;
		return errno != EAGAIN;
	}
	endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	rdm_take_packet(endpoint, &source, endpoint->packet, length);
	return true;
}

void rdm_progress(struct rdm_endpoint *endpoint)
{
	uint64_t completions = endpoint->completions;
	bool more = true;

	for (int reads = 0;
	     more && reads < MOST_READS_A_POLL && endpoint->completions == completions; reads++)
		more = read_packet(endpoint);
	if (!endpoint->due_ns && !endpoint->has_errors)
		return;
	endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	/* What a peer sent before it went comes first, and so do the ACKs that a timer waits for.
	 */
	if (endpoint->has_errors && !more)
		read_errors(endpoint);
	if (endpoint->due_ns &&
	    endpoint->due_ns + (more ? RDM_ACK_DELAY_NS : 0) <= endpoint->now_ns)
		rdm_run_timers(endpoint);
}

int rdm_socket(const struct rdm_endpoint *endpoint)
{
	return endpoint->socket;
}

uint64_t rdm_due_ns(const struct rdm_endpoint *endpoint)
{
	return endpoint->has_errors ? 1 : endpoint->due_ns;
}

const struct rdm_counts *rdm_counts(const struct rdm_endpoint *endpoint)
{
	return &endpoint->counts;
}

static bool owes_messages(const struct rdm_outgoing *out)
{
	return out->copied_bytes || !TAILQ_EMPTY(&out->messages) || !TAILQ_EMPTY(&out->writes);
}

/*
 * A goodbye is resent until it is answered, and carries the last ACK, which the peer may be waiting
 * for. Returns how long to wait for news, or 0 if nobody is left.
 */
static uint64_t say_goodbyes(struct rdm_endpoint *endpoint, uint64_t *acknowledged)
{
	uint64_t patience_ns = 0;
	struct rdm_peer *peer;

	*acknowledged = 0;
	rscope_hash_for_each(peer, &endpoint->peers) {
		const struct rdm_outgoing *out = &peer->out;

		if (!peer->had_goodbye && !owes_messages(out) && (peer->stream || out->next) &&
		    !rdm_queue_notice(peer, RSCOPE_RELIABLE_GOODBYE, 0, 0)) {
			peer->had_goodbye = true;
			rdm_transmit(peer);
		}
		if (peer->had_goodbye && out->next - out->oldest <= 1)
			patience_ns = rscope_max(patience_ns, GOODBYE_NS);
		else if (out->next)
			patience_ns = rscope_min(LINGER_NS, endpoint->attr.patience_ns);
		*acknowledged += out->oldest;
	}
	return patience_ns;
}

static void linger(struct rdm_endpoint *endpoint)
{
	uint64_t acknowledged, before = UINT64_MAX, since_ns = 0, patience_ns;

	endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	while ((patience_ns = say_goodbyes(endpoint, &acknowledged))) {
		uint64_t due_ns = rdm_due_ns(endpoint);
		struct timespec wait;

		since_ns = acknowledged == before ? since_ns : endpoint->now_ns;
		before = acknowledged;
		if (endpoint->now_ns >= since_ns + patience_ns)
			return;
		wait = rscope_timespec(
			rscope_elapsed(endpoint->now_ns,
				       rscope_min(due_ns ?: UINT64_MAX, since_ns + patience_ns)));
		ppoll(&(struct pollfd){ endpoint->socket, POLLIN, 0 }, 1, &wait, NULL);
		rdm_progress(endpoint);
		endpoint->now_ns = rscope_clock(CLOCK_MONOTONIC);
	}
}

static void ignore_sent(struct rdm_owner *owner, void *cookie, int error)
{
}

static void ignore_received(struct rdm_owner *owner, struct rdm_receive *receive,
			    const struct rdm_envelope *envelope,
			    const union rscope_dgram_address *source, int error)
{
}

static void ignore_lost_peer(struct rdm_owner *owner, const union rscope_dgram_address *peer,
			     int error, bool stranded)
{
}

void rdm_close(struct rdm_endpoint *endpoint)
{
	struct rdm_owner nobody = { ignore_sent, ignore_received, ignore_lost_peer };
	struct rdm_owner *owner = endpoint->owner;
	struct rdm_peer *peer;

	endpoint->owner = &nobody;
	TAILQ_INIT(&endpoint->posted);
	rscope_hash_for_each(peer, &endpoint->peers)
		TAILQ_INIT(&peer->posted);
	linger(endpoint);
	rscope_hash_for_each(peer, &endpoint->peers)
		if (peer->out.copied_bytes)
			owner->lost_peer(owner, &peer->route.address, ETIMEDOUT, true);
	rdm_free_peers(endpoint);
	close(endpoint->socket);
	free(endpoint);
}
