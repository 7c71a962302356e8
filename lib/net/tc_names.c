// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/tc_names.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* An abstract socket goes with its process, and is in the interfaces' own network namespace. */
static int open_name(const char *kind, __u32 id, bool holding)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 +
			   sprintf(name.sun_path + 1, "rdmascope/%s/%x", kind, id);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;
	if (!(holding ? bind : connect)(fd, (struct sockaddr *)&name, length))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

int rscope_tc_hold(const char *kind, __u32 id)
{
	return open_name(kind, id, true);
}

/* Trying to hold it would make it look held to another process that asked at the same time. */
bool rscope_tc_is_held(const char *kind, __u32 id)
{
	int fd = open_name(kind, id, false);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}
