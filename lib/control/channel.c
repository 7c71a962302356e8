// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/channel.h"

#include <errno.h>
#include <netinet/in.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "control/key_file.h"
#include "util/clock.h"

#define MAX_SESSIONS 16384
#define FORGET_AFTER_NS (600 * RSCOPE_SECOND)
#define BUFFER_BYTES (RSCOPE_MAX_GROUPS * 4096)

struct session {
	struct rscope_peer_session tickets;
	struct rscope_peer_message latest; /* that we sent */
	uint64_t used_ns;
	unsigned int ifindex;
	bool heard;
};

/* Both ends' addresses are in a message, so that it cannot be turned round or sent elsewhere. */
struct envelope {
	struct sockaddr_in6 peer;
	struct iovec bytes;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static struct msghdr wrap(struct envelope *envelope, struct rscope_peer_datagram *datagram)
{
	*envelope = (struct envelope){ .bytes = { datagram, sizeof(*datagram) } };
	return (struct msghdr){ .msg_name = &envelope->peer,
				.msg_namelen = sizeof(envelope->peer),
				.msg_iov = &envelope->bytes,
				.msg_iovlen = 1,
				.msg_control = envelope->control,
				.msg_controllen = sizeof(envelope->control) };
}

static void transmit(const struct rscope_channel *channel, struct rscope_peer_datagram *datagram,
		     unsigned int ifindex)
{
	struct envelope envelope;
	struct msghdr header = wrap(&envelope, datagram);
	struct cmsghdr *control = (struct cmsghdr *)envelope.control;
	struct in6_pktinfo source = { 0 };

	envelope.bytes.iov_len = rscope_peer_size(datagram);
	envelope.peer = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					       .sin6_port = htons(channel->port),
					       .sin6_scope_id = ifindex };
	memcpy(&envelope.peer.sin6_addr, &datagram->message.to, sizeof(struct in6_addr));
	memcpy(&source.ipi6_addr, &datagram->message.from, sizeof(struct in6_addr));
	if (IN6_IS_ADDR_LINKLOCAL(&source.ipi6_addr))
		source.ipi6_ifindex = ifindex;
	control->cmsg_len = CMSG_LEN(sizeof(source));
	control->cmsg_level = IPPROTO_IPV6;
	control->cmsg_type = IPV6_PKTINFO;
	memcpy(CMSG_DATA(control), &source, sizeof(source));
	/* One that cannot be sent is as one that is lost. */
	sendmsg(channel->fd, &header, MSG_DONTWAIT);
}

/*
 * A user can name any number of peers that have no agent. So that those cannot keep out the rest,
 * the oldest that has never answered gives way.
 */
static bool make_way(struct rscope_channel *channel)
{
	struct session *session;

	if (channel->sessions.count < MAX_SESSIONS)
		return true;
	rscope_hash_for_each(session, &channel->sessions) {
		if (!session->heard) {
			rscope_hash_remove(&channel->sessions, session);
			return true;
		}
	}
	return false;
}

static struct session *find_session(struct rscope_channel *channel, const struct rscope_addr *local,
				    const struct rscope_addr *peer, unsigned int ifindex)
{
	struct rscope_key key = { .src = *local, .dst = *peer };
	struct session *session = rscope_hash_find(&channel->sessions, &key);

	if (!session && make_way(channel))
		session = rscope_hash_find_or_add(&channel->sessions, &key);
	if (session) {
		session->used_ns = rscope_clock(CLOCK_MONOTONIC);
		session->ifindex = ifindex ?: session->ifindex;
	}
	return session;
}

static void send_latest(const struct rscope_channel *channel, struct session *session)
{
	struct rscope_peer_datagram datagram;

	rscope_peer_seal(&channel->key, &session->tickets, &session->latest, &datagram);
	transmit(channel, &datagram, session->ifindex);
}

void rscope_channel_send(struct rscope_channel *channel, const struct rscope_peer_message *message,
			 unsigned int ifindex)
{
	struct session *session =
		channel->fd < 0 ? NULL
				: find_session(channel, &message->from, &message->to, ifindex);

	if (!session)
		return;
	session->latest = *message;
	send_latest(channel, session);
}

int rscope_channel_receive(struct rscope_channel *channel, struct rscope_peer_message *message)
{
	struct rscope_peer_datagram datagram = { 0 }, answer;
	struct envelope envelope;
	struct msghdr header = wrap(&envelope, &datagram);
	ssize_t bytes = recvmsg(channel->fd, &header, MSG_DONTWAIT | MSG_TRUNC);
	struct in6_pktinfo arrival;
	struct rscope_addr from, to;
	struct session *session;
	unsigned int verdict;

	if (bytes < 0)
		return -1;
	memcpy(&arrival, CMSG_DATA((struct cmsghdr *)envelope.control), sizeof(arrival));
	memcpy(&from, &envelope.peer.sin6_addr, sizeof(from));
	memcpy(&to, &arrival.ipi6_addr, sizeof(to));
	if (!rscope_peer_is_genuine(&channel->key, &datagram, bytes, &from, &to)) {
		channel->forged++;
		return 0;
	}
	session = find_session(channel, &to, &from, arrival.ipi6_ifindex);
	if (!session)
		return 0;
	session->heard = true;
	verdict = rscope_peer_admit(&channel->key, &session->tickets, &datagram, &answer);
	channel->replayed += !!(verdict & RSCOPE_PEER_REPLAYED);
	if (verdict & RSCOPE_PEER_SEND_ANSWER)
		transmit(channel, &answer, session->ifindex);
	if (verdict & RSCOPE_PEER_SEND_AGAIN)
		send_latest(channel, session);
	*message = datagram.message;
	return !!(verdict & RSCOPE_PEER_TAKE);
}

void rscope_channel_sweep(struct rscope_channel *channel, uint64_t now_ns)
{
	struct session *session;

	rscope_hash_for_each(session, &channel->sessions)
		if (rscope_elapsed(session->used_ns, now_ns) > FORGET_AFTER_NS)
			rscope_hash_remove(&channel->sessions, session);
}

/*
 * All groups' orders go out in one burst and in one order, and so their replies come. A buffer that
 * held fewer would lose the same ones each time, until those groups broke.
 */
static void make_room(int fd, int forced, int capped)
{
	const int bytes = BUFFER_BYTES;

	if (setsockopt(fd, SOL_SOCKET, forced, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, capped, &bytes, sizeof(bytes));
}

int rscope_channel_open(struct rscope_channel *channel, const char *key_path, uint16_t port,
			struct rscope_error *error)
{
	const struct sockaddr_in6 any = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	int err;

	*channel = (struct rscope_channel){ .fd = -1, .port = port };
	rscope_hash_init(&channel->sessions, sizeof(struct session));
	if (!key_path)
		return 0;
	err = rscope_read_key(key_path, &channel->key, error);
	if (err)
		return err;
	channel->fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (channel->fd < 0)
		return rscope_fail(
			error, errno,
			"cannot make a socket for other agents (%m); it needs AF_INET6, even for IPv4: see rdmascope.conf(5)");
	if (setsockopt(channel->fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int)) ||
	    setsockopt(channel->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){ 1 }, sizeof(int)) ||
	    bind(channel->fd, (const struct sockaddr *)&any, sizeof(any)))
		return rscope_fail(
			error, errno,
			"cannot listen on UDP port %u (%m); give all agents another --peer-port",
			port);
	make_room(channel->fd, SO_RCVBUFFORCE, SO_RCVBUF);
	make_room(channel->fd, SO_SNDBUFFORCE, SO_SNDBUF);
	return 0;
}

void rscope_channel_close(struct rscope_channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	rscope_hash_clear(&channel->sessions);
	sodium_memzero(&channel->key, sizeof(channel->key));
}
