// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Looking a map up by its id would take CAP_SYS_ADMIN. But epoll watches a file without keeping it
 * open, and an array always polls as ready, so one wait lists exactly the tables that still exist.
 */
#include "control/indirect/table_quota.h"

#include <errno.h>
#include <sys/epoll.h>

#include "control/socket/access.h"
#include "datapath/indirect/resolve.h"
#include "util/descriptor.h"

int rscope_table_quota_open(struct rscope_table_quota *quota, struct rscope_error *error)
{
	quota->census = epoll_create1(EPOLL_CLOEXEC);
	return quota->census < 0 ? rscope_fail(error, errno, "cannot make an epoll descriptor: %m")
				 : 0;
}

void rscope_table_quota_close(struct rscope_table_quota *quota)
{
	rscope_close_if_open(&quota->census);
}

int rscope_table_quota_check(const struct rscope_table_quota *quota, uid_t uid,
			     struct rscope_error *error)
{
	struct epoll_event tables[RSCOPE_MAX_TABLES];
	int count, same_user = 0;

	if (rscope_is_operator(uid))
		return 0;
	count = epoll_wait(quota->census, tables, RSCOPE_MAX_TABLES, 0);
	if (count < 0)
		return rscope_fail(error, errno, "the agent cannot count its tables: %m");
	for (int i = 0; i < count; i++)
		same_user += tables[i].data.u32 == uid;
	if (count < RSCOPE_MAX_TABLES && same_user < RSCOPE_TABLES_FOR_A_USER)
		return 0;
	return rscope_fail(
		error, EDQUOT,
		"a user may hold %d tables, and all users %d; destroy some, or use fewer with more slots",
		RSCOPE_TABLES_FOR_A_USER, RSCOPE_MAX_TABLES);
}

int rscope_table_quota_charge(struct rscope_table_quota *quota, int table_fd, uid_t uid,
			      struct rscope_error *error)
{
	struct epoll_event table = { EPOLLERR, { .u32 = uid } };

	if (rscope_is_operator(uid) || !epoll_ctl(quota->census, EPOLL_CTL_ADD, table_fd, &table))
		return 0;
	return rscope_fail(error, errno, "the agent cannot count another table: %m");
}
