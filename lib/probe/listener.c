// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "probe/channel.h"
#include "probe/description.h"
#include "probe/verbs/end.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/text.h"
#include "util/thread.h"

#define CLIENTS 8
#define CLIENTS_AN_ADDRESS 2

#define ACCEPT_SPACING_NS (10 * RSCOPE_MS)
#define REQUEST_SPACING_NS RSCOPE_MS
/* Making QPs, and changing them, are commands to a NIC's firmware, which jobs need too. */
#define SETUP_SPACING_NS (20 * RSCOPE_MS)

#define PROOF_NS (5 * RSCOPE_SECOND)
#define IDLE_NS (30 * RSCOPE_SECOND)
#define VISIT_NS (900 * RSCOPE_SECOND)

/* However many are turned away, the log gets one line in this time. */
#define COMPLAINT_SPACING_NS (10 * RSCOPE_SECOND)

struct client {
	struct rscope_probe_listener *listener;
	pthread_t thread;
	struct rscope_addr address;
	int fd; /* negative if the place is free. It stays open until the thread is joined. */
	bool done;
};

struct rscope_probe_listener {
	struct rscope_listener_options options;
	struct rscope_peer_key key;
	int fd;
	bool stopping;
	uint64_t complained_ns;
	pthread_t thread;
	struct client clients[CLIENTS];
};

static void complain(struct client *client, const char *what)
{
	struct rscope_probe_listener *listener = client->listener;
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
	uint64_t last_ns = __atomic_load_n(&listener->complained_ns, __ATOMIC_RELAXED);

	if (last_ns && now_ns < last_ns + COMPLAINT_SPACING_NS)
		return;
	__atomic_store_n(&listener->complained_ns, now_ns, __ATOMIC_RELAXED);
	listener->options.tell("turned away %s, which %s", rscope_addr_text(&client->address).s,
			       what);
}

static struct rscope_probe_greeting greeting_of(enum rscope_welcome welcome)
{
	struct rscope_probe_greeting greeting = { .magic = htobe32(RSCOPE_PROBE_MAGIC),
						  .welcome = htobe32(welcome) };

	arc4random_buf(greeting.nonce, sizeof(greeting.nonce));
	return greeting;
}

static bool admit(struct client *client)
{
	const struct rscope_peer_key *key = client->listener->options.key;
	struct rscope_probe_greeting greeting =
		greeting_of(key ? RSCOPE_WELCOME_WITH_KEY : RSCOPE_WELCOME);
	struct rscope_probe_proof given, right;

	rscope_prove(key, &greeting, &right);
	if (rscope_send_message(client->fd, &greeting, sizeof(greeting), PROOF_NS) ||
	    rscope_receive_message(client->fd, &given, sizeof(given), PROOF_NS) ||
	    given.magic != right.magic) {
		complain(client,
			 key ? "is no probe, or has no key" : "is no probe of this version");
		return false;
	}
	if (sodium_memcmp(&given, &right, sizeof(right))) {
		complain(client, "has another key");
		return false;
	}
	return true;
}

static void answer(struct client *client, struct rscope_probe_end *end)
{
	uint64_t end_ns = rscope_clock(CLOCK_MONOTONIC) + VISIT_NS;
	struct rscope_probe_request request;
	struct rscope_probe_reply reply;
	bool is_first = true;

	while (rscope_clock(CLOCK_MONOTONIC) < end_ns &&
	       !rscope_receive_message(client->fd, &request, sizeof(request), IDLE_NS)) {
		bool is_light = request.kind == htobe32(RSCOPE_FIRE_LANES) ||
				request.kind == htobe32(RSCOPE_COUNT_LANES);

		if (!client->listener->options.verbs->serve(end, &request, &reply)) {
			complain(client, "sent nonsense");
			return;
		}
		if (is_first && !reply.error)
			client->listener->options.tell("probed by %s",
						       rscope_addr_text(&client->address).s);
		is_first &= !!reply.error;
		if (rscope_send_message(client->fd, &reply, sizeof(reply), IDLE_NS))
			return;
		rscope_sleep(is_light ? REQUEST_SPACING_NS : SETUP_SPACING_NS);
	}
}

static void visit(struct client *client)
{
	struct rscope_probe_end *end = calloc(1, sizeof(*end));
	struct sockaddr_storage own = { 0 };
	struct rscope_addr dialled;

	if (!end)
		return;
	getsockname(client->fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	dialled = rscope_socket_address(&own);
	end->fd = client->fd;
	end->lanes.known_peers[end->lanes.known_peer_count++] = client->address;
	if (!rscope_describe_host(&dialled, &end->description) &&
	    !rscope_send_message(client->fd, &end->description, sizeof(end->description), IDLE_NS))
		answer(client, end);
	client->listener->options.verbs->close(end);
	free(end);
}

static void *serve(void *context)
{
	struct client *client = context;

	if (admit(client))
		visit(client);
	__atomic_store_n(&client->done, true, __ATOMIC_RELEASE);
	shutdown(client->fd, SHUT_RDWR);
	return NULL;
}

static void dismiss(struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	pthread_join(client->thread, NULL);
	rscope_close_if_open(&client->fd);
}

static struct client *place_for(struct rscope_probe_listener *listener,
				const struct rscope_addr *address)
{
	struct client *free_place = NULL;
	int namesakes = 0;

	for (struct client *client = listener->clients; client < listener->clients + CLIENTS;
	     client++) {
		if (client->fd >= 0 && __atomic_load_n(&client->done, __ATOMIC_ACQUIRE))
			dismiss(client);
		if (client->fd < 0)
			free_place = client;
		else
			namesakes += rscope_addr_equal(&client->address, address);
	}
	return namesakes < CLIENTS_AN_ADDRESS ? free_place : NULL;
}

static void take_on(struct rscope_probe_listener *listener, int fd)
{
	struct rscope_probe_greeting busy = greeting_of(RSCOPE_BUSY);
	struct rscope_addr address = rscope_channel_peer(fd);
	struct client *client = place_for(listener, &address);

	if (client) {
		*client = (struct client){ .listener = listener, .address = address, .fd = fd };
		if (!rscope_start_thread(&client->thread, serve, client))
			return;
		client->fd = -1;
	}
	rscope_send_message(fd, &busy, sizeof(busy), 0);
	close(fd);
}

static void *accept_clients(void *context)
{
	struct rscope_probe_listener *listener = context;

	while (!__atomic_load_n(&listener->stopping, __ATOMIC_ACQUIRE)) {
		int fd;

		poll(&(struct pollfd){ listener->fd, POLLIN, 0 }, 1, -1);
		fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
		if (fd >= 0)
			take_on(listener, fd);
		rscope_sleep(ACCEPT_SPACING_NS);
	}
	return NULL;
}

/* Returns the socket, or a negative errno. */
static int listen_at(const void *address, socklen_t size)
{
	int fd = rscope_channel_socket(((const struct sockaddr *)address)->sa_family), err;

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (!bind(fd, address, size) && !listen(fd, SOMAXCONN))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

int rscope_listen_for_probes(const struct rscope_listener_options *options,
			     struct rscope_probe_listener **opened, struct rscope_error *error)
{
	struct sockaddr_in6 both = { .sin6_family = AF_INET6, .sin6_port = htobe16(options->port) };
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = both.sin6_port };
	struct rscope_probe_listener *listener = calloc(1, sizeof(*listener));
	int err;

	if (!listener)
		return rscope_out_of_memory(error);
	listener->options = *options;
	if (options->key) {
		listener->key = *options->key;
		listener->options.key = &listener->key;
	}
	for (int i = 0; i < CLIENTS; i++)
		listener->clients[i].fd = -1;
	listener->fd = listen_at(&both, sizeof(both));
	if (listener->fd == -EAFNOSUPPORT)
		listener->fd = listen_at(&ipv4, sizeof(ipv4));
	err = listener->fd < 0 ? -listener->fd
			       : rscope_start_thread(&listener->thread, accept_clients, listener);
	if (!err) {
		*opened = listener;
		return 0;
	}
	rscope_close_if_open(&listener->fd);
	free(listener);
	return rscope_fail(
		error, err, "cannot listen on TCP port %u (%s); %s", options->port, strerror(err),
		err == EADDRINUSE
			? "a listener or an agent may be answering already, or choose another port"
			: "choose another port");
}

void rscope_stop_listening(struct rscope_probe_listener *listener)
{
	if (!listener)
		return;
	__atomic_store_n(&listener->stopping, true, __ATOMIC_RELEASE);
	shutdown(listener->fd, SHUT_RDWR);
	pthread_join(listener->thread, NULL);
	for (int i = 0; i < CLIENTS; i++)
		if (listener->clients[i].fd >= 0)
			dismiss(&listener->clients[i]);
	close(listener->fd);
	free(listener);
}
