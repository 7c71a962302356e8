// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/listener.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anybody may connect, so that those who may not ask are told why. */
#define SOCKET_MODE 0666

/* The lock goes with its process, so a socket found under it is a dead agent's. */
static int take_path(struct rscope_listener *listener, const char *path)
{
	char name[sizeof(listener->address.sun_path) + sizeof(".lock")];
	struct stat status;

	snprintf(name, sizeof(name), "%s.lock", path);
	listener->lock = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (listener->lock < 0 || flock(listener->lock, LOCK_EX | LOCK_NB))
		return -errno;
	if (!lstat(path, &status) && S_ISSOCK(status.st_mode))
		unlink(path);
	return 0;
}

static int listen_on(struct rscope_listener *listener, int type)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	mode_t mask = umask(0777 & ~SOCKET_MODE);
	int err = bind(fd, (struct sockaddr *)&listener->address, sizeof(listener->address))
			  ? -errno
			  : 0;

	umask(mask);
	if (err) {
		rscope_close_if_open(&fd);
		return err;
	}
	listener->fd = fd;
	listener->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (listen(fd, SOMAXCONN) || epoll_ctl(listener->epoll, EPOLL_CTL_ADD, fd, &event))
		return -errno;
	return 0;
}

int rscope_listen(struct rscope_listener *listener, const char *path, int type, const char *option,
		  struct rscope_error *error)
{
	int err;

	*listener = (struct rscope_listener){ .lock = -1, .fd = -1, .epoll = -1 };
	err = rscope_agent_address(path, &listener->address);
	err = err ?: take_path(listener, path);
	err = err ?: listen_on(listener, type);
	if (err == -EWOULDBLOCK)
		return rscope_fail(error, EADDRINUSE,
				   "another agent serves %s; stop it, or give another %s", path,
				   option);
	return err ? rscope_fail(error, -err, "cannot serve %s (%s); give another %s", path,
				 strerror(-err), option)
		   : 0;
}

int rscope_listen_abstract(struct rscope_listener *listener, const struct sockaddr_un *address,
			   int type)
{
	*listener =
		(struct rscope_listener){ .address = *address, .lock = -1, .fd = -1, .epoll = -1 };
	return listen_on(listener, type);
}

void rscope_listener_hang_up(struct rscope_listener *listener, int *fd)
{
	if (*fd < 0)
		return;
	epoll_ctl(listener->epoll, EPOLL_CTL_DEL, *fd, NULL);
	shutdown(*fd, SHUT_RDWR);
	rscope_close_async(&listener->closer, fd, RSCOPE_NO_SENDER);
}

void rscope_listener_close(struct rscope_listener *listener)
{
	if (listener->fd >= 0 && *listener->address.sun_path)
		unlink(listener->address.sun_path);
	/* Connections that were never accepted can have descriptors queued too. */
	rscope_listener_hang_up(listener, &listener->fd);
	rscope_closer_free(&listener->closer);
	rscope_close_if_open(&listener->epoll);
	rscope_close_if_open(&listener->lock);
}
