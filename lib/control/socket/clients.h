/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control socket's connections. Any user may make one, so nothing here waits for a client. */
#pragma once

#include "control/socket/access.h"
#include "host/cache/perf_event.h"
#include "model/control.h"
#include "net/listener.h"
#include "proto/accounts.h"
#include "proto/control.h"

struct rscope_client {
	int fd;
	struct ucred peer;
	bool sees_all;
	struct rscope_accounts *accounts; /* NULL until it has shared them */
	struct rscope_perf_sum misses;
	struct rscope_control listed; /* while it goes through the groups one by one */
};

/* The two descriptors are -1 if there are none, and are closed once the reply has gone. */
struct rscope_exchange {
	struct rscope_request request;
	int passed;
	struct rscope_reply reply;
	struct rscope_error words;
	int returned;
};

struct rscope_client_ops {
	/* Returns 0 or a negative errno. */
	int (*answer)(void *context, struct rscope_client *client,
		      struct rscope_exchange *exchange);
	void (*on_disconnect)(void *context, struct rscope_client *client);
};

struct rscope_clients {
	struct rscope_listener listener;
	const struct rscope_client_ops *ops;
	void *context;
	gid_t readers;
	RSCOPE_LIST(struct rscope_client *) all;
};

/* Members of the group @readers may see all that operators do. Close it even after a failure. */
int rscope_clients_open(struct rscope_clients *clients, const char *path, const char *readers,
			const struct rscope_client_ops *ops, void *context,
			struct rscope_error *error);
void rscope_clients_close(struct rscope_clients *clients);

/* For when listener.epoll is readable. */
void rscope_clients_serve(struct rscope_clients *clients);

/* Root, or the agent's own user. */
bool rscope_client_is_operator(const struct rscope_client *client);

/* Maps @bytes of a client's memfd. Returns NULL unless it is small, and sealed at its size. */
void *rscope_map_shared(int fd, size_t bytes);
