// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/socket/access.h"

#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool rscope_is_operator(uid_t uid)
{
	return !uid || uid == geteuid();
}

gid_t rscope_find_readers(const char *name)
{
	const struct group *entry = name ? getgrnam(name) : NULL;

	return entry ? entry->gr_gid : RSCOPE_NO_READERS;
}

static bool is_in_group(int fd, gid_t group)
{
	socklen_t size = NGROUPS_MAX * sizeof(gid_t);
	gid_t *groups = malloc(size);
	bool found = false;

	if (groups && !getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		for (size_t i = 0; i < size / sizeof(gid_t); i++)
			found |= groups[i] == group;
	free(groups);
	return found;
}

bool rscope_may_see_all(int fd, const struct ucred *peer, gid_t readers)
{
	return rscope_is_operator(peer->uid) ||
	       (readers != RSCOPE_NO_READERS && (peer->gid == readers || is_in_group(fd, readers)));
}
