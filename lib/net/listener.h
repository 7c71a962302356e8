/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A Unix socket that one agent at a time listens on. */
#pragma once

#include "net/closer.h"
#include "proto/agent.h"
#include "util/descriptor.h"
#include "util/error.h"

struct rscope_listener {
	struct sockaddr_un address;
	int lock;
	int fd;
	int epoll; /* has the socket, with a NULL pointer for its data */
	struct rscope_closer closer;
};

/* @option is the one that names another path. Close the listener even after a failure. */
int rscope_listen(struct rscope_listener *listener, const char *path, int type, const char *option,
		  struct rscope_error *error);
/* The same with no file. Returns 0 or a negative errno. */
int rscope_listen_abstract(struct rscope_listener *listener, const struct sockaddr_un *address,
			   int type);
void rscope_listener_close(struct rscope_listener *listener);

/* Ends the connection at *@fd, if that is open, without waiting for anything queued on it. */
void rscope_listener_hang_up(struct rscope_listener *listener, int *fd);
