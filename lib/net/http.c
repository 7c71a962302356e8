// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/descriptor.h"
#include "util/list.h"
#include "util/thread.h"

#define TICK_MS 200
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define EXPOSITION_FORMAT "text/plain; version=0.0.4; charset=utf-8"

struct client {
	uint64_t came_ns; /* 0 if the place is free */
	int fd;
	bool is_answered;
};

struct rscope_http {
	struct MHD_Daemon *daemon;
	pthread_t thread;
	atomic_bool stopping;
	uint16_t port;
	uint64_t patience_ns;
	struct client clients[RSCOPE_HTTP_CLIENTS + 1]; /* the thread's alone */

	pthread_mutex_t lock;	   /* of what follows; never held across I/O */
	struct MHD_Response *page; /* the library keeps it for those who are still reading */
	uint64_t stale_ns;
};

bool rscope_http_parse(const char *text, union rscope_http_address *address)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? colon - text : 0;
	bool bracketed = length >= 2 && *text == '[' && colon[-1] == ']';
	char host[INET6_ADDRSTRLEN];
	unsigned long port;

	if (!length || length >= sizeof(host) + 2 || !colon[1] ||
	    colon[1 + strspn(colon + 1, "0123456789")])
		return false;
	port = strtoul(colon + 1, NULL, 10);
	snprintf(host, sizeof(host), "%.*s", (int)length - 2 * bracketed, text + bracketed);
	memset(address, 0, sizeof(*address));
	if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
		address->v4.sin_family = AF_INET;
		address->v4.sin_port = htons(port);
	} else if (bracketed && inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1) {
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
	}
	return address->any.sa_family && port <= UINT16_MAX;
}

/* Takes over a response, which may be NULL. Each connection is for one request. */
static struct MHD_Response *with_headers(struct MHD_Response *response, const char *type)
{
	if (!response || (MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) &&
			  MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD") &&
			  MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close")))
		return response;
	MHD_destroy_response(response);
	return NULL;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned int status, const char *text)
{
	struct MHD_Response *response = with_headers(
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT),
		PLAIN_TEXT);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request)
{
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	bool wants_page = !strcmp(path, "/metrics");
	struct rscope_http *http = context;
	enum MHD_Result result;

	if (client)
		client->is_answered = true;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
	if (!wants_page && strcmp(path, "/healthz") != 0)
		return say(connection, MHD_HTTP_NOT_FOUND,
			   "rdmascope has /metrics and /healthz.\n");
	pthread_mutex_lock(&http->lock);
	if (!http->page)
		result = say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The agent is starting.\n");
	else if (rscope_clock(CLOCK_MONOTONIC) >= http->stale_ns)
		result = say(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			     "The agent's updates have stopped. See its log, and the kernel's.\n");
	else if (wants_page)
		result = MHD_queue_response(connection, MHD_HTTP_OK, http->page);
	else
		result = say(connection, MHD_HTTP_OK, "The metrics are fresh.\n");
	pthread_mutex_unlock(&http->lock);
	return result;
}

/* The library sees the end of the stream, and closes the socket. */
static void send_away(const struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
}

/* A scraper asks at once, so those who have not asked go first. */
static void make_room(struct rscope_http *http, const struct client *newest)
{
	const struct client *chosen = NULL;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(http->clients); i++) {
		const struct client *client = &http->clients[i];

		if (!client->came_ns)
			return;
		if (client != newest && (!chosen || (client->is_answered == chosen->is_answered
							     ? client->came_ns < chosen->came_ns
							     : chosen->is_answered)))
			chosen = client;
	}
	if (chosen)
		send_away(chosen);
}

static void note_connection(void *context, struct MHD_Connection *connection, void **place,
			    enum MHD_ConnectionNotificationCode code)
{
	struct rscope_http *http = context;
	struct client *client = *place;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (client)
			client->came_ns = 0;
		return;
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(http->clients); i++) {
		client = &http->clients[i];
		if (client->came_ns)
			continue;
		*client = (struct client){
			.came_ns = rscope_clock(CLOCK_MONOTONIC),
			.fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				      ->connect_fd,
		};
		*place = client;
		make_room(http, client);
		return;
	}
}

/* The library's own timeout starts again with each byte, so a trickle would outlast it. */
static void *serve(void *context)
{
	struct rscope_http *http = context;

	while (!http->stopping) {
		MHD_run_wait(http->daemon, TICK_MS);
		for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(http->clients); i++) {
			const struct client *client = &http->clients[i];

			if (client->came_ns &&
			    rscope_clock(CLOCK_MONOTONIC) - client->came_ns > http->patience_ns)
				send_away(client);
		}
	}
	return NULL;
}

static const char *remedy(int err)
{
	switch (err) {
	case EADDRINUSE:
		return "stop what listens there, or choose another port";
	case EADDRNOTAVAIL:
		return "give one of this host's addresses";
	case EACCES:
		return "choose a port above 1023";
	case EAFNOSUPPORT:
		return "the service needs a drop-in for that: see rdmascope.conf(5)";
	default:
		return "check the address, and 'ulimit -a'";
	}
}

/* Returns a socket, or a negative errno. The library would not say why it failed. */
static int listen_on(union rscope_http_address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);
	int on = 1, err;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    (address->any.sa_family == AF_INET ||
	     !setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on))) &&
	    !bind(fd, &address->any, size) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, &address->any, &size))
		return fd;
	err = -errno;
	rscope_close_if_open(&fd);
	return err;
}

/* Returns 0 or a negative errno. */
static int start(struct rscope_http *http, union rscope_http_address *address)
{
	int fd = listen_on(address), err;

	if (fd < 0)
		return fd;
	http->port = ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port
							     : address->v6.sin6_port);
	http->daemon = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int)RSCOPE_ARRAY_SIZE(http->clients),
		MHD_OPTION_NOTIFY_CONNECTION, note_connection, http, MHD_OPTION_END);
	if (!http->daemon)
		return errno ? -errno : -ENOMEM;
	err = rscope_start_thread(&http->thread, serve, http);
	if (err)
		MHD_stop_daemon(http->daemon);
	return -err;
}

int rscope_http_open(const char *address, uint64_t patience_ns, struct rscope_http **opened,
		     struct rscope_error *error)
{
	struct rscope_http *http = calloc(1, sizeof(*http));
	union rscope_http_address parsed;
	int err;

	if (!http)
		return rscope_out_of_memory(error);
	pthread_mutex_init(&http->lock, NULL);
	http->patience_ns = patience_ns;
	err = rscope_http_parse(address, &parsed) ? start(http, &parsed) : -EINVAL;
	if (err) {
		free(http);
		return rscope_fail(error, -err, "cannot serve HTTP on %s: %s; %s", address,
				   strerror(-err), remedy(-err));
	}
	*opened = http;
	return 0;
}

void rscope_http_close(struct rscope_http *http)
{
	if (!http)
		return;
	http->stopping = true;
	pthread_join(http->thread, NULL);
	MHD_stop_daemon(http->daemon);
	if (http->page)
		MHD_destroy_response(http->page);
	free(http);
}

uint16_t rscope_http_port(const struct rscope_http *http)
{
	return http->port;
}

int rscope_http_publish(struct rscope_http *http, char *page, size_t size, uint64_t fresh_ns)
{
	struct MHD_Response *new =
		MHD_create_response_from_buffer_with_free_callback(size, page, free);
	struct MHD_Response *old;

	if (!new)
		free(page);
	new = with_headers(new, EXPOSITION_FORMAT);
	if (!new)
		return -ENOMEM;
	pthread_mutex_lock(&http->lock);
	old = http->page;
	http->page = new;
	http->stale_ns = rscope_clock(CLOCK_MONOTONIC) + fresh_ns;
	pthread_mutex_unlock(&http->lock);
	if (old)
		MHD_destroy_response(old);
	return 0;
}
