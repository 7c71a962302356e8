// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "perf.h"
#include "util/clock.h"

#define MAGIC 0x72737066 /* "rspf" */
#define VERSION 1
#define MOST_WORDS 16
#define KEEPALIVE_SECONDS 2
#define CLOCK_ROUNDS 16

struct frame {
	__be32 magic;
	__be16 version;
	__be16 kind;
	__be64 words[MOST_WORDS];
};

#define HEADER_BYTES offsetof(struct frame, words)

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		refuse("cannot set up a TCP socket: %m");
}

/* A host that dies sends no FIN. The timeout bounds connect() too. */
static void set_tcp_options(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, PATIENCE_NS / RSCOPE_MS);
}

static struct rscope_addr addr_of(const union socket_address *address)
{
	struct rscope_addr addr;

	if (address->any.sa_family == AF_INET)
		rscope_addr_set_ipv4(&addr, address->v4.sin_addr.s_addr);
	else
		memcpy(&addr, &address->v6.sin6_addr, sizeof(addr));
	return addr;
}

/* @err is EPIPE for an orderly close, and ETIME for a deadline of ours. */
static void check(const struct channel *channel, int err)
{
	if (err == ETIME)
		refuse("%s does not answer; check that it is not stopped", channel->peer.s);
	if (err)
		refuse("%s went away (%s); see what it printed", channel->peer.s,
		       err == EPIPE ? "it closed the connection" : strerror(err));
}

int channel_try_send(const struct channel *channel, unsigned int kind, const void *message,
		     size_t bytes)
{
	struct frame frame = { htobe32(MAGIC), htobe16(VERSION), htobe16(kind), { 0 } };
	const uint64_t *words = message;
	ssize_t sent;

	assert(bytes <= sizeof(frame.words));
	for (size_t i = 0; i < bytes / sizeof(*words); i++)
		frame.words[i] = htobe64(words[i]);
	sent = send(channel->fd, &frame, sizeof(frame), MSG_NOSIGNAL);
	return sent == sizeof(frame) ? 0 : sent < 0 ? errno : EPIPE;
}

void channel_send(const struct channel *channel, unsigned int kind, const void *message,
		  size_t bytes)
{
	check(channel, channel_try_send(channel, kind, message, bytes));
}

static int receive_bytes(const struct channel *channel, void *buffer, size_t bytes,
			 uint64_t deadline_ns)
{
	for (size_t have = 0; have < bytes;) {
		struct timespec left = rscope_timespec(rscope_elapsed(now_ns(), deadline_ns));
		struct pollfd input = { .fd = channel->fd, .events = POLLIN };
		ssize_t got;

		if (!ppoll(&input, 1, deadline_ns == NO_DEADLINE ? NULL : &left, NULL))
			return ETIME;
		got = recv(channel->fd, (char *)buffer + have, bytes - have, MSG_DONTWAIT);
		if (got > 0)
			have += got;
		else if (!got || errno != EAGAIN)
			return got ? errno : EPIPE;
	}
	return 0;
}

int channel_try_receive(const struct channel *channel, unsigned int kind, void *message,
			size_t bytes, uint64_t deadline_ns)
{
	struct frame frame = { 0 };
	uint64_t *words = message;
	int err;

	assert(bytes <= sizeof(frame.words));
	/* The header first: another version's frames may have another length. */
	err = receive_bytes(channel, &frame, HEADER_BYTES, deadline_ns);
	if (err)
		return err;
	if (be32toh(frame.magic) != MAGIC)
		refuse("%s is not rdmascope-perf; choose another --port", channel->peer.s);
	if (be16toh(frame.version) != VERSION)
		refuse("%s speaks version %u, and we speak %u; install the same release on both",
		       channel->peer.s, be16toh(frame.version), VERSION);
	if (be16toh(frame.kind) != kind)
		refuse("%s sent message %u in place of %u; install the same release on both",
		       channel->peer.s, be16toh(frame.kind), kind);
	err = receive_bytes(channel, frame.words, sizeof(frame.words), now_ns() + PATIENCE_NS);
	for (size_t i = 0; i < bytes / sizeof(*words); i++)
		words[i] = be64toh(frame.words[i]);
	return err;
}

void channel_receive_by(const struct channel *channel, unsigned int kind, void *message,
			size_t bytes, uint64_t deadline_ns)
{
	check(channel, channel_try_receive(channel, kind, message, bytes, deadline_ns));
}

void channel_receive(const struct channel *channel, unsigned int kind, void *message, size_t bytes)
{
	channel_receive_by(channel, kind, message, bytes, now_ns() + PATIENCE_NS);
}

void channel_send_bytes(const struct channel *channel, const void *data, size_t bytes)
{
	uint64_t words[MOST_WORDS] = { 0 };

	for (size_t at = 0; at < bytes; at += sizeof(words)) {
		memcpy(words, (const char *)data + at, rscope_min(bytes - at, sizeof(words)));
		for (size_t i = 0; i < MOST_WORDS; i++)
			words[i] = be64toh(words[i]);
		channel_send(channel, BYTES, words, sizeof(words));
	}
}

void channel_receive_bytes(const struct channel *channel, void *data, size_t bytes)
{
	uint64_t words[MOST_WORDS];

	for (size_t at = 0; at < bytes; at += sizeof(words)) {
		channel_receive(channel, BYTES, words, sizeof(words));
		for (size_t i = 0; i < MOST_WORDS; i++)
			words[i] = htobe64(words[i]);
		memcpy((char *)data + at, words, rscope_min(bytes - at, sizeof(words)));
	}
}

bool channel_has_message(const struct channel *channel)
{
	ssize_t got = recv(channel->fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT);

	if (!got || (got < 0 && errno != EAGAIN))
		check(channel, got ? errno : EPIPE);
	return got > 0;
}

static void greet(struct channel *channel, int fd, const union socket_address *peer)
{
	struct rscope_addr peer_addr = addr_of(peer);
	union socket_address local = { 0 };
	uint64_t ours = 0, theirs;

	if (getsockname(fd, &local.any, &(socklen_t){ sizeof(local) }))
		refuse("cannot tell this host's address: %m");
	*channel = (struct channel){ fd, addr_of(&local), rscope_addr_text(&peer_addr) };
	for (const char *letter = common.benchmark->name; *letter; letter++)
		ours = ours << 8 | (uint8_t)*letter;
	channel_send(channel, HELLO, &ours, sizeof(ours));
	channel_receive(channel, HELLO, &theirs, sizeof(theirs));
	if (theirs != ours)
		refuse("%s runs another benchmark; run '%s' on both", channel->peer.s,
		       common.benchmark->name);
}

static int open_listener(void)
{
	/* The two families keep the port in the same place, and zeroes are both wildcards. */
	union socket_address wildcard = { .v6 = { AF_INET6, htobe16(common.tcp_port) } };
	int fd = socket(AF_INET6, SOCK_STREAM, 0);

	if (fd >= 0) {
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	} else {
		wildcard.any.sa_family = AF_INET;
		fd = socket(AF_INET, SOCK_STREAM, 0);
	}
	if (fd < 0)
		refuse("cannot open a TCP socket: %m");
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (bind(fd, &wildcard.any, sizeof(wildcard)) || listen(fd, SOMAXCONN))
		refuse("cannot listen on port %d: %m; choose another --port", (int)common.tcp_port);
	return fd;
}

void channel_accept(struct channel *channels, size_t count)
{
	int listener = open_listener();

	say("listening on port %d for %s", (int)common.tcp_port,
	    rscope_count_text(count, "peer").s);
	for (size_t i = 0; i < count; i++) {
		union socket_address peer = { 0 };
		int fd = accept(listener, &peer.any, &(socklen_t){ sizeof(peer) });

		if (fd < 0)
			refuse("cannot accept a connection: %m");
		set_tcp_options(fd);
		greet(&channels[i], fd, &peer);
	}
	close(listener);
}

void channel_connect(struct channel *channel, const char *host)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	char port[8];
	int err;

	snprintf(port, sizeof(port), "%d", (int)common.tcp_port);
	err = getaddrinfo(host, port, &hints, &found);
	if (err)
		refuse("cannot find '%s': %s; give its IP address", host, gai_strerror(err));
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		int fd = socket(each->ai_family, SOCK_STREAM, 0);
		union socket_address peer = { 0 };

		if (fd >= 0)
			set_tcp_options(fd);
		if (fd >= 0 && !connect(fd, each->ai_addr, each->ai_addrlen)) {
			memcpy(&peer, each->ai_addr, each->ai_addrlen);
			freeaddrinfo(found);
			greet(channel, fd, &peer);
			return;
		}
		err = errno;
		if (fd >= 0)
			close(fd);
	}
	refuse("cannot connect to port %s of %s: %s; start 'rdmascope-perf %s --listen' there",
	       port, host, strerror(err), common.benchmark->name);
}

/* They read theirs at some point of the round trip, so the shortest one says most. */
struct clock_pair channel_compare_clocks(const struct channel *channel)
{
	struct clock_pair best = { .error_ns = UINT64_MAX };

	for (int round = 0; round < CLOCK_ROUNDS; round++) {
		uint64_t asked_ns = now_ns(), theirs_ns, half_ns;

		channel_send(channel, CLOCK_READING, NULL, 0);
		channel_receive(channel, CLOCK_READING, &theirs_ns, sizeof(theirs_ns));
		half_ns = (now_ns() - asked_ns) / 2;
		if (half_ns < best.error_ns)
			best = (struct clock_pair){ asked_ns + half_ns, theirs_ns, half_ns };
	}
	return best;
}

void channel_show_clock(const struct channel *channel)
{
	for (int round = 0; round < CLOCK_ROUNDS; round++) {
		channel_receive(channel, CLOCK_READING, NULL, 0);
		channel_send(channel, CLOCK_READING, &(uint64_t){ now_ns() }, sizeof(uint64_t));
	}
}

uint64_t our_time(const struct clock_pair *before, const struct clock_pair *after,
		  uint64_t theirs_ns)
{
	uint64_t span_ns = rscope_max(rscope_elapsed(before->theirs_ns, after->theirs_ns), 1);
	uint64_t into_ns = rscope_min(rscope_elapsed(before->theirs_ns, theirs_ns), span_ns);

	return before->ours_ns +
	       (uint64_t)((__uint128_t)into_ns * (after->ours_ns - before->ours_ns) / span_ns);
}
