/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who may see and change what the agent has, by the credentials of a Unix socket's peer. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

#define RSCOPE_NO_READERS ((gid_t)-1)

/* Root, or the agent's own user. */
bool rscope_is_operator(uid_t uid);

/* The group that --group names, or RSCOPE_NO_READERS if there is no such group. */
gid_t rscope_find_readers(const char *name);

/* Whether @peer, at the other end of @fd, is an operator or one of @readers. */
bool rscope_may_see_all(int fd, const struct ucred *peer, gid_t readers);
