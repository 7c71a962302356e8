// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/socket/clients.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A job has a process for each core. Operators are let in past both. */
#define MAX_CLIENTS 2048
#define MAX_FOR_A_USER 512

/* So that a crowd of requests delays the next grant by little. */
#define REQUESTS_AT_A_TIME 8

#define MAX_SHARED_BYTES (4 << 20)

bool rscope_client_is_operator(const struct rscope_client *client)
{
	return rscope_is_operator(client->peer.uid);
}

void *rscope_map_shared(int fd, size_t bytes)
{
	void *memory;

	if (!rscope_is_sealed_memfd(fd, bytes, MAX_SHARED_BYTES))
		return NULL;
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static bool is_bpf_object(int fd)
{
	struct bpf_map_info info = { 0 };

	return !bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) });
}

/* What requests are meant to carry closes at once, and so never counts against its user. */
static void close_passed(struct rscope_clients *clients, const struct rscope_client *client,
			 int *fd)
{
	if (*fd < 0 || rscope_is_sealed_memfd(*fd, 0, MAX_SHARED_BYTES) || is_bpf_object(*fd))
		rscope_close_if_open(fd);
	else
		rscope_close_async(&clients->listener.closer, fd, client->peer.uid);
}

static bool send_reply(int fd, struct rscope_exchange *exchange, int err)
{
	struct rscope_reply *reply = &exchange->reply;

	reply->error = -err;
	snprintf(reply->text, sizeof(reply->text), "%s", exchange->words.text);
	rscope_defuse(reply->text);
	return rscope_send_with(fd, reply, sizeof(*reply), exchange->returned, MSG_DONTWAIT) > 0;
}

static void drop(struct rscope_clients *clients, struct rscope_client *client)
{
	clients->ops->on_disconnect(clients->context, client);
	rscope_list_for_each(each, &clients->all)
		if (*each == client)
			*each = clients->all.items[clients->all.count - 1];
	clients->all.count--;
	if (client->accounts)
		munmap(client->accounts, sizeof(*client->accounts));
	rscope_perf_close(&client->misses);
	rscope_listener_hang_up(&clients->listener, &client->fd);
	free(client);
}

static bool has_room_for(const struct rscope_clients *clients, const struct rscope_client *newcomer)
{
	size_t same_user = 0;

	rscope_list_for_each(client, &clients->all)
		same_user += (*client)->peer.uid == newcomer->peer.uid;
	return rscope_client_is_operator(newcomer) ||
	       (clients->all.count < MAX_CLIENTS && same_user < MAX_FOR_A_USER);
}

static void admit(struct rscope_clients *clients)
{
	int fd = accept4(clients->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct rscope_client *client, **place;
	socklen_t size = sizeof(client->peer);
	struct rscope_exchange refusal = { .returned = -1, .reply.room = { 0 } };

	if (fd < 0)
		return;
	client = calloc(1, sizeof(*client));
	if (client && !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->peer, &size) &&
	    has_room_for(clients, client) && (place = rscope_list_add(&clients->all))) {
		client->fd = fd;
		client->sees_all = rscope_may_see_all(fd, &client->peer, clients->readers);
		*place = client;
		if (epoll_ctl(clients->listener.epoll, EPOLL_CTL_ADD, fd,
			      &(struct epoll_event){ EPOLLIN, { client } }))
			drop(clients, client);
		return;
	}
	send_reply(
		fd, &refusal,
		rscope_fail(&refusal.words, EDQUOT,
			    "the agent takes %d connections from a user, and %d in all; close some",
			    MAX_FOR_A_USER, MAX_CLIENTS));
	rscope_listener_hang_up(&clients->listener, &fd);
	free(client);
}

static int answer(struct rscope_clients *clients, struct rscope_client *client,
		  struct rscope_exchange *exchange, size_t size)
{
	if (size != sizeof(exchange->request) ||
	    exchange->request.version != RSCOPE_CONTROL_VERSION)
		return rscope_fail(&exchange->words, EPROTO,
				   "the agent does not understand this request; upgrade it");
	return clients->ops->answer(clients->context, client, exchange);
}

static int refuse_descriptors(bool held_up, struct rscope_error *words)
{
	if (held_up)
		return rscope_fail(
			words, EDQUOT,
			"files that this user passed earlier do not close, so the agent takes no more; check the file system that they are on");
	return rscope_fail(
		words, ETOOMANYREFS,
		"the agent has no room for this request's descriptors; pass one at most, and check the agent's 'ulimit -n'");
}

/* Returns false when the client is done with. */
static bool hear(struct rscope_clients *clients, struct rscope_client *client)
{
	struct rscope_exchange exchange = { .passed = -1, .returned = -1, .reply.room = { 0 } };
	bool held_up = rscope_closer_is_over_quota(&clients->listener.closer, client->peer.uid);
	ssize_t size =
		rscope_receive_untrusted(client->fd, &exchange.request, sizeof(exchange.request),
					 held_up ? NULL : &exchange.passed, MSG_TRUNC);
	bool goes_on = size < 0 && errno == EAGAIN;

	/* Such a request cannot be taken off the connection, so that ends. */
	if (size < 0 && errno == ETOOMANYREFS)
		send_reply(client->fd, &exchange, refuse_descriptors(held_up, &exchange.words));
	else if (size > 0)
		goes_on =
			send_reply(client->fd, &exchange, answer(clients, client, &exchange, size));
	close_passed(clients, client, &exchange.passed);
	rscope_close_if_open(&exchange.returned);
	return goes_on;
}

void rscope_clients_serve(struct rscope_clients *clients)
{
	struct epoll_event events[REQUESTS_AT_A_TIME];
	int count = epoll_wait(clients->listener.epoll, events, RSCOPE_ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		if (!events[i].data.ptr)
			admit(clients);
		else if (!hear(clients, events[i].data.ptr))
			drop(clients, events[i].data.ptr);
	}
}

int rscope_clients_open(struct rscope_clients *clients, const char *path, const char *readers,
			const struct rscope_client_ops *ops, void *context,
			struct rscope_error *error)
{
	*clients = (struct rscope_clients){ .ops = ops,
					    .context = context,
					    .readers = rscope_find_readers(readers) };
	return rscope_listen(&clients->listener, path, SOCK_SEQPACKET, "--control-socket", error);
}

void rscope_clients_close(struct rscope_clients *clients)
{
	while (clients->all.count)
		drop(clients, clients->all.items[clients->all.count - 1]);
	free(clients->all.items);
	rscope_listener_close(&clients->listener);
}
