// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/socket/server.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "control/socket/access.h"
#include "net/listener.h"
#include "util/clock.h"

#define MAX_CLIENTS 16
#define CLIENT_PATIENCE_NS (10 * RSCOPE_SECOND)

/* So that a stream of connections delays the next update by little. */
#define ROUNDS_AT_A_TIME 128

struct client {
	int fd;	      /* -1 for a free place */
	int reply_fd; /* -1 until the request has come */
	off_t sent;
	uint64_t since_ns;
	size_t heard;
};

struct rscope_server {
	struct rscope_listener listener;
	int report_fd; /* a file in memory; -1 if out of date */
	gid_t readers;
	rscope_content *report;
	const void *context;
	struct client clients[MAX_CLIENTS];
};

static void drop(struct rscope_server *server, struct client *client)
{
	rscope_listener_hang_up(&server->listener, &client->fd);
	rscope_close_if_open(&client->reply_fd);
}

static void refuse(int fd, const char *why)
{
	/* It fits in any socket's buffer. */
	dprintf(fd, "{\"error\":\"%s\"}\n", why);
}

static bool may_ask(const struct rscope_server *server, int fd)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       rscope_may_see_all(fd, &peer, server->readers);
}

/* With every place taken, the client that has had its place longest loses it. */
static struct client *make_room(struct rscope_server *server)
{
	struct client *oldest = server->clients;

	for (struct client *client = oldest; client < server->clients + MAX_CLIENTS; client++) {
		if (client->fd < 0)
			return client;
		if (client->since_ns < oldest->since_ns)
			oldest = client;
	}
	drop(server, oldest);
	return oldest;
}

static void admit(struct rscope_server *server)
{
	int fd = accept4(server->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN };
	struct client *client;

	if (fd < 0)
		return;
	if (!may_ask(server, fd)) {
		refuse(fd,
		       "only root and members of the agent's group may ask it; join that group (by default rdmascope)");
		rscope_listener_hang_up(&server->listener, &fd);
		return;
	}
	event.data.ptr = client = make_room(server);
	*client = (struct client){ fd, -1, 0, rscope_clock(CLOCK_MONOTONIC), 0 };
	if (epoll_ctl(server->listener.epoll, EPOLL_CTL_ADD, fd, &event))
		drop(server, client);
}

/* A descriptor of the client's own, so that an update does not change a reply under way. */
static int open_report(struct rscope_server *server)
{
	if (server->report_fd < 0) {
		server->report_fd = memfd_create("rdmascope-report", MFD_CLOEXEC);
		if (server->report_fd >= 0 &&
		    rscope_write_to_fd(server->report_fd, server->report, server->context))
			rscope_close_if_open(&server->report_fd);
	}
	return fcntl(server->report_fd, F_DUPFD_CLOEXEC, 0);
}

/* These two return false when the client is done with. */
static bool hear(struct rscope_server *server, struct client *client)
{
	struct epoll_event event = { EPOLLOUT, { client } };
	const char *expected = &RSCOPE_SNAPSHOT_REQUEST[client->heard];
	char request[sizeof(RSCOPE_SNAPSHOT_REQUEST)];
	ssize_t bytes = rscope_receive_untrusted(client->fd, request, strlen(expected), NULL, 0);

	if (bytes <= 0)
		return bytes && errno == EAGAIN;
	if (memcmp(request, expected, bytes) != 0) {
		refuse(client->fd, "the only request is 'snapshot'");
		return false;
	}
	client->heard += bytes;
	if (expected[bytes])
		return true;
	client->reply_fd = open_report(server);
	return client->reply_fd >= 0 &&
	       !epoll_ctl(server->listener.epoll, EPOLL_CTL_MOD, client->fd, &event);
}

static bool answer(struct client *client)
{
	ssize_t bytes = sendfile(client->fd, client->reply_fd, &client->sent, INT_MAX);

	return bytes > 0 || (bytes && errno == EAGAIN);
}

/* One step for each client that is ready. Returns whether any was. */
static bool serve_round(struct rscope_server *server)
{
	struct epoll_event events[MAX_CLIENTS + 1];
	int count = epoll_wait(server->listener.epoll, events, RSCOPE_ARRAY_SIZE(events), 0);
	bool newcomer = false;

	for (int i = 0; i < count; i++) {
		struct client *client = events[i].data.ptr;

		newcomer |= !client;
		if (client && !(client->reply_fd < 0 ? hear(server, client) : answer(client)))
			drop(server, client);
	}
	/* Last, since it may take the place of a client that has an event above. */
	if (newcomer)
		admit(server);
	return count > 0;
}

/* An agent whose updates run late calls this only once between two of them. */
void rscope_server_serve(struct rscope_server *server)
{
	for (int round = 0; round < ROUNDS_AT_A_TIME && serve_round(server); round++)
		;
}

void rscope_server_update(struct rscope_server *server)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);

	rscope_close_if_open(&server->report_fd);
	rscope_closer_sweep(&server->listener.closer);
	for (int i = 0; i < MAX_CLIENTS; i++)
		if (now_ns - server->clients[i].since_ns > CLIENT_PATIENCE_NS)
			drop(server, &server->clients[i]);
}

int rscope_server_fd(const struct rscope_server *server)
{
	return server->listener.epoll;
}

int rscope_server_open(const char *path, const char *group, rscope_content *report,
		       const void *context, struct rscope_server **opened,
		       struct rscope_error *error)
{
	struct rscope_server *server = malloc(sizeof(*server));
	int err;

	if (!server)
		return rscope_out_of_memory(error);
	*server = (struct rscope_server){ .report_fd = -1,
					  .readers = rscope_find_readers(group),
					  .report = report,
					  .context = context };
	for (int i = 0; i < MAX_CLIENTS; i++)
		server->clients[i].fd = server->clients[i].reply_fd = -1;
	err = rscope_listen(&server->listener, path, SOCK_STREAM, "--socket", error);
	if (err)
		rscope_server_close(server);
	else
		*opened = server;
	return err;
}

void rscope_server_close(struct rscope_server *server)
{
	if (!server)
		return;
	for (int i = 0; i < MAX_CLIENTS; i++)
		drop(server, &server->clients[i]);
	rscope_listener_close(&server->listener);
	rscope_close_if_open(&server->report_fd);
	free(server);
}
