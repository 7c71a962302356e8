// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/channel.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/descriptor.h"
#include "util/text.h"

#define SEGMENT_BYTES 200
#define CONNECTING_NS (5 * RSCOPE_SECOND)
#define GREETING_NS (20 * RSCOPE_SECOND)
#define BUSY_NS (60 * RSCOPE_SECOND)

bool rscope_await_fd(int fd, short events, uint64_t deadline_ns)
{
	struct pollfd wait = { fd, events, 0 };
	int ready;

	do {
		struct timespec left =
			rscope_timespec(rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), deadline_ns));

		ready = ppoll(&wait, 1, &left, NULL);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

void rscope_sleep(uint64_t ns)
{
	rscope_await_fd(-1, 0, rscope_clock(CLOCK_MONOTONIC) + ns);
}

static int transfer(int fd, short events, char *message, size_t size, uint64_t patience_ns)
{
	uint64_t deadline_ns = rscope_clock(CLOCK_MONOTONIC) + patience_ns;

	while (size) {
		ssize_t moved;

		if (!rscope_await_fd(fd, events, deadline_ns))
			return -ETIMEDOUT;
		moved = events == POLLIN ? recv(fd, message, size, MSG_DONTWAIT)
					 : send(fd, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (moved < 0 && errno == EAGAIN)
			continue;
		if (moved <= 0)
			return moved && errno != EPIPE ? -errno : -ECONNRESET;
		message += moved;
		size -= moved;
	}
	return 0;
}

int rscope_send_message(int fd, const void *message, size_t size, uint64_t patience_ns)
{
	return transfer(fd, POLLOUT, (char *)message, size, patience_ns);
}

int rscope_receive_message(int fd, void *message, size_t size, uint64_t patience_ns)
{
	return transfer(fd, POLLIN, message, size, patience_ns);
}

int rscope_channel_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){ SEGMENT_BYTES }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

struct rscope_addr rscope_socket_address(const struct sockaddr_storage *socket)
{
	struct rscope_addr address = { 0 };

	if (socket->ss_family == AF_INET)
		rscope_addr_set_ipv4(&address,
				     ((const struct sockaddr_in *)socket)->sin_addr.s_addr);
	else if (socket->ss_family == AF_INET6)
		memcpy(&address, &((const struct sockaddr_in6 *)socket)->sin6_addr,
		       sizeof(address));
	return address;
}

struct rscope_addr rscope_channel_peer(int fd)
{
	struct sockaddr_storage peer = { 0 };

	getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) });
	return rscope_socket_address(&peer);
}

/* A greeting is shorter than any datagram that agents seal with this key, so neither passes for the
 * other. */
void rscope_prove(const struct rscope_peer_key *key, const struct rscope_probe_greeting *greeting,
		  struct rscope_probe_proof *proof)
{
	*proof = (struct rscope_probe_proof){ .magic = htobe32(RSCOPE_PROBE_MAGIC) };
	if (key)
		crypto_auth(proof->mac, (const uint8_t *)greeting, sizeof(*greeting), key->bytes);
}

static int connect_to(const struct addrinfo *address)
{
	int fd = rscope_channel_socket(address->ai_family), err = ETIMEDOUT;

	if (fd < 0)
		return fd;
	if (connect(fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS)
		err = errno;
	else if (rscope_await_fd(fd, POLLOUT, rscope_clock(CLOCK_MONOTONIC) + CONNECTING_NS))
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &err, &(socklen_t){ sizeof(err) });
	if (!err)
		return fd;
	close(fd);
	return -err;
}

static int reach(const char *target, uint16_t port, struct rscope_error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *addresses;
	char service[8];
	int fd = -EHOSTUNREACH, err;

	snprintf(service, sizeof(service), "%u", port);
	err = getaddrinfo(target, service, &hints, &addresses);
	if (err)
		return rscope_fail(error, ENOENT,
				   "cannot look up '%s' (%s); give an IP address or a host's name",
				   target, gai_strerror(err));
	for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
		fd = connect_to(each);
	freeaddrinfo(addresses);
	if (fd == -ECONNREFUSED)
		return rscope_fail(
			error, -fd,
			"nothing listens on TCP port %u of %s; start 'rdmascope probe --listen' there",
			port, target);
	if (fd < 0)
		return rscope_fail(
			error, -fd,
			"cannot reach TCP port %u of %s (%s); if the host is up, open that port, or give its address on another network",
			port, target, strerror(-fd));
	return fd;
}

static int shake_hands(int fd, const char *target, const struct rscope_peer_key *key,
		       struct rscope_probe_description *description, struct rscope_error *error)
{
	struct rscope_probe_greeting greeting;
	struct rscope_probe_proof proof;
	int err = rscope_receive_message(fd, &greeting, sizeof(greeting), GREETING_NS);
	bool wants_key;

	if (err || greeting.magic != htobe32(RSCOPE_PROBE_MAGIC))
		return rscope_fail(
			error, EPROTO,
			"what listens on %s is no probe of this version; check --port, and run one release at both ends",
			target);
	if (greeting.welcome == htobe32(RSCOPE_BUSY))
		return rscope_fail(
			error, EBUSY,
			"the listener on %s stays busy with other probes; try again later", target);
	wants_key = greeting.welcome == htobe32(RSCOPE_WELCOME_WITH_KEY);
	if (wants_key && !key)
		return rscope_fail(error, EACCES,
				   "%s answers only those who have its key; give --peer-key FILE",
				   target);
	rscope_prove(wants_key ? key : NULL, &greeting, &proof);
	err = rscope_send_message(fd, &proof, sizeof(proof), GREETING_NS);
	err = err ?: rscope_receive_message(fd, description, sizeof(*description), GREETING_NS);
	if (err == -ECONNRESET && wants_key)
		return rscope_fail(error, EACCES,
				   "%s refused the key; give --peer-key the file that it has",
				   target);
	if (err)
		return rscope_fail(error, -err, "the listener on %s broke off (%s); see its log",
				   target, strerror(-err));
	return 0;
}

static void defuse_field(char *text, size_t size)
{
	text[size - 1] = '\0';
	rscope_defuse(text);
}

/* A listener is believed no further than it must be. */
static void bring_into_range(struct rscope_probe_description *description)
{
	defuse_field(description->host, sizeof(description->host));
	description->port_count =
		htobe32(rscope_min(be32toh(description->port_count), RSCOPE_PROBE_PORTS));
	for (int i = 0; i < RSCOPE_PROBE_PORTS; i++) {
		struct rscope_described_port *port = &description->ports[i];

		defuse_field(port->device, sizeof(port->device));
		defuse_field(port->driver, sizeof(port->driver));
		port->gid_count = rscope_min(port->gid_count, RSCOPE_PROBE_GIDS);
	}
}

int rscope_dial_listener(const char *target, uint16_t port, const struct rscope_peer_key *key,
			 struct rscope_probe_description *description, struct rscope_error *error)
{
	uint64_t deadline_ns = rscope_clock(CLOCK_MONOTONIC) + BUSY_NS;

	for (;;) {
		int fd = reach(target, port, error);
		int err = fd < 0 ? fd : shake_hands(fd, target, key, description, error);

		if (!err) {
			bring_into_range(description);
			return fd;
		}
		rscope_close_if_open(&fd);
		if (err != -EBUSY || rscope_clock(CLOCK_MONOTONIC) > deadline_ns)
			return err;
		rscope_sleep((500 + arc4random_uniform(1000)) * RSCOPE_MS);
	}
}
