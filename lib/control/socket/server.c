// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/socket/server.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "control/socket/access.h"
#include "net/listener.h"
#include "util/clock.h"
#include "util/thread.h"

#define MAX_CLIENTS 64

/* For a client that neither asks nor reads, and for an update that keeps one waiting. */
#define CLIENT_PATIENCE_NS (10 * RSCOPE_SECOND)
#define UPDATE_PATIENCE_NS (30 * RSCOPE_SECOND)

#define TICK_NS RSCOPE_SECOND

struct client {
	int fd;	      /* -1 for a free place */
	int reply_fd; /* -1 until there is a report for it */
	off_t sent;
	size_t heard;
	uint64_t moved_ns; /* when a byte last went either way */
	uint64_t asked_ns; /* 0 until the request has come */
	uint64_t update;   /* the latest at that time */
};

struct report {
	int fd; /* a file in memory; -1 if there is none */
	uint64_t update;
};

/* Only the caller may read the snapshot, so it writes the reports. The thread does all else. */
struct rscope_server {
	rscope_content *write_report;
	const void *context;
	uint64_t update;   /* counts from 1; the thread reads it */
	uint64_t reported; /* the latest update that has a report */
	int wanted_fd;	   /* the thread asks for a report */
	int reports[2];	   /* a pipe that takes them to it, and whose closing ends it */
	pthread_t thread;
	bool running;
	/* The rest is the thread's. */
	struct rscope_listener listener;
	gid_t readers;
	struct report report;
	struct client clients[MAX_CLIENTS];
};

static bool is_waiting(const struct client *client)
{
	return client->fd >= 0 && client->asked_ns && client->reply_fd < 0;
}

static uint64_t latest_update(const struct rscope_server *server)
{
	return __atomic_load_n(&server->update, __ATOMIC_ACQUIRE);
}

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

static void dismiss(struct rscope_server *server, struct client *client, const char *why)
{
	if (is_waiting(client))
		refuse(client->fd, why);
	drop(server, client);
}

static bool may_ask(const struct rscope_server *server, int fd)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       rscope_may_see_all(fd, &peer, server->readers);
}

/* With every place taken, the client that has been still for longest loses its own. */
static struct client *make_room(struct rscope_server *server)
{
	struct client *oldest = server->clients;

	for (struct client *client = oldest; client < server->clients + MAX_CLIENTS; client++) {
		if (client->fd < 0)
			return client;
		if (client->moved_ns < oldest->moved_ns)
			oldest = client;
	}
	dismiss(server, oldest, "too many clients are asking at once; ask again");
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
	*client = (struct client){ fd, -1, .moved_ns = rscope_clock(CLOCK_MONOTONIC) };
	if (epoll_ctl(server->listener.epoll, EPOLL_CTL_ADD, fd, &event))
		drop(server, client);
}

static bool await(struct rscope_server *server, struct client *client, uint32_t events)
{
	return !epoll_ctl(server->listener.epoll, EPOLL_CTL_MOD, client->fd,
			  &(struct epoll_event){ events, { client } });
}

/* A descriptor of the client's own, so that an update does not change a reply under way. */
static void start_reply(struct rscope_server *server, struct client *client)
{
	client->reply_fd = fcntl(server->report.fd, F_DUPFD_CLOEXEC, 0);
	if (client->reply_fd < 0 || !await(server, client, EPOLLOUT))
		dismiss(server, client,
			"it has no memory or descriptors left for a report; check its limits");
}

/* These two return false when the client is done with. */
static bool hear(struct rscope_server *server, struct client *client)
{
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
	client->asked_ns = client->moved_ns = rscope_clock(CLOCK_MONOTONIC);
	client->update = latest_update(server);
	if (server->report.fd < 0 || server->report.update < client->update)
		return await(server, client, 0) && !eventfd_write(server->wanted_fd, 1);
	start_reply(server, client);
	return true;
}

static bool answer(struct client *client)
{
	ssize_t bytes = sendfile(client->fd, client->reply_fd, &client->sent, INT_MAX);

	if (bytes > 0)
		client->moved_ns = rscope_clock(CLOCK_MONOTONIC);
	return bytes > 0 || (bytes && errno == EAGAIN);
}

/* Returns false when the server is closing. */
static bool take_report(struct rscope_server *server)
{
	struct report report;

	if (read(server->reports[0], &report, sizeof(report)) != sizeof(report))
		return false;
	rscope_close_if_open(&server->report.fd);
	server->report = report;
	for (struct client *each = server->clients; each < server->clients + MAX_CLIENTS; each++)
		if (is_waiting(each) && each->update <= report.update)
			start_reply(server, each);
	return true;
}

/* JSON may start with spaces, and they keep a client that waits from timing out. */
static void look_after(struct rscope_server *server, struct client *client, uint64_t now_ns)
{
	if (!is_waiting(client)) {
		if (now_ns - client->moved_ns > CLIENT_PATIENCE_NS)
			drop(server, client);
	} else if (now_ns - client->asked_ns > UPDATE_PATIENCE_NS) {
		dismiss(server, client,
			"its update has not finished in 30 s; check its log and the host's load");
	} else if (now_ns - client->moved_ns >= TICK_NS) {
		send(client->fd, " ", 1, MSG_NOSIGNAL);
		client->moved_ns = now_ns;
	}
}

/* Returns whether anything is left that time alone will change. */
static bool tidy_up(struct rscope_server *server)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
	bool has_clients = false;

	if (server->report.update < latest_update(server))
		rscope_close_if_open(&server->report.fd);
	for (int i = 0; i < MAX_CLIENTS; i++) {
		look_after(server, &server->clients[i], now_ns);
		has_clients |= server->clients[i].fd >= 0;
	}
	rscope_closer_sweep(&server->listener.closer);
	return has_clients || server->report.fd >= 0 || server->listener.closer.all.count;
}

/* One step for each client that is ready. Returns false when the server is closing. */
static bool serve_round(struct rscope_server *server, int timeout_ms)
{
	struct epoll_event events[MAX_CLIENTS + 2];
	int count =
		epoll_wait(server->listener.epoll, events, RSCOPE_ARRAY_SIZE(events), timeout_ms);
	bool newcomer = false, reported = false;

	for (int i = 0; i < count; i++) {
		struct client *client = events[i].data.ptr;

		if (events[i].data.ptr == server->reports)
			reported = true;
		else if (!client)
			newcomer = true;
		/* One that waits has an event only if it has hung up. */
		else if (is_waiting(client) ||
			 !(client->asked_ns ? answer(client) : hear(server, client)))
			drop(server, client);
	}
	/* Last, since these may drop a client that has an event above. */
	if (newcomer)
		admit(server);
	return !reported || take_report(server);
}

static void *run(void *server)
{
	while (serve_round(server, tidy_up(server) ? (int)(TICK_NS / RSCOPE_MS) : -1))
		;
	return NULL;
}

void rscope_server_serve(struct rscope_server *server)
{
	struct report report = { .update = server->update };
	eventfd_t requests;

	if (eventfd_read(server->wanted_fd, &requests) || server->reported == report.update)
		return;
	report.fd = memfd_create("rdmascope-report", MFD_CLOEXEC);
	if (report.fd >= 0 && rscope_write_to_fd(report.fd, server->write_report, server->context))
		rscope_close_if_open(&report.fd);
	if (write(server->reports[1], &report, sizeof(report)) < 0)
		rscope_close_if_open(&report.fd);
	if (report.fd >= 0)
		server->reported = report.update;
}

void rscope_server_update(struct rscope_server *server)
{
	__atomic_add_fetch(&server->update, 1, __ATOMIC_RELEASE);
}

int rscope_server_fd(const struct rscope_server *server)
{
	return server->wanted_fd;
}

/* Returns 0 or an errno. */
static int start(struct rscope_server *server)
{
	struct epoll_event event = { EPOLLIN, { server->reports } };
	int err;

	server->wanted_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (server->wanted_fd < 0 || pipe2(server->reports, O_CLOEXEC | O_NONBLOCK) ||
	    epoll_ctl(server->listener.epoll, EPOLL_CTL_ADD, server->reports[0], &event))
		return errno;
	err = rscope_start_thread(&server->thread, run, server);
	server->running = !err;
	return err;
}

int rscope_server_open(const char *path, const char *group, rscope_content *report,
		       const void *context, struct rscope_server **opened,
		       struct rscope_error *error)
{
	struct rscope_server *server = malloc(sizeof(*server));
	int err, trouble;

	if (!server)
		return rscope_out_of_memory(error);
	*server = (struct rscope_server){ .write_report = report,
					  .context = context,
					  .update = 1,
					  .wanted_fd = -1,
					  .reports = { -1, -1 },
					  .readers = rscope_find_readers(group),
					  .report.fd = -1 };
	for (int i = 0; i < MAX_CLIENTS; i++)
		server->clients[i].fd = server->clients[i].reply_fd = -1;
	err = rscope_listen(&server->listener, path, SOCK_STREAM, "--socket", error);
	trouble = err ? 0 : start(server);
	if (trouble)
		err = rscope_fail(error, trouble, "cannot serve %s (%s); check 'ulimit -a'", path,
				  strerror(trouble));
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
	rscope_close_if_open(&server->reports[1]);
	if (server->running)
		pthread_join(server->thread, NULL);
	for (int i = 0; i < MAX_CLIENTS; i++)
		dismiss(server, &server->clients[i],
			"it is stopping; ask again once it has started");
	rscope_listener_close(&server->listener);
	rscope_close_if_open(&server->report.fd);
	rscope_close_if_open(&server->reports[0]);
	rscope_close_if_open(&server->wanted_fd);
	free(server);
}
