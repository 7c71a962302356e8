/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The agent's socket. A client sends one request line and gets one line of JSON: a report, or an
 * object whose "error" has the cause and the remedy. The agent then closes the connection. While
 * an update keeps the client waiting, it gets a space every second or two, ahead of that line.
 */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define RSCOPE_AGENT_FOLDER "/run/rdmascope"
#define RSCOPE_AGENT_SOCKET RSCOPE_AGENT_FOLDER "/agent.sock"
#define RSCOPE_SNAPSHOT_REQUEST "snapshot\n"

/* Returns 0 or -ENAMETOOLONG. */
static inline int rscope_agent_address(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path))
		return -ENAMETOOLONG;
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

/* Returns a connected socket of that @type, on which no call waits for long, or a negative errno.
 */
int rscope_agent_dial(const char *path, int type);
