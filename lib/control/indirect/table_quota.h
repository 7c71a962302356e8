/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The pointer tables that users hold, offered or not. Each pins kernel memory for as long as any
 * process has it open or mapped, whatever becomes of the connection that asked for it.
 */
#pragma once

#include <sys/types.h>

#include "util/error.h"

#define RSCOPE_TABLES_FOR_A_USER 128

struct rscope_table_quota {
	int census; /* an epoll descriptor */
};

/* Close it even after a failure. */
int rscope_table_quota_open(struct rscope_table_quota *quota, struct rscope_error *error);
void rscope_table_quota_close(struct rscope_table_quota *quota);

/* Returns 0 if the user may have one more, or else a negative errno. */
int rscope_table_quota_check(const struct rscope_table_quota *quota, uid_t uid,
			     struct rscope_error *error);

/* Counts the table as the user's until the kernel releases it. Returns 0 or a negative errno. */
int rscope_table_quota_charge(struct rscope_table_quota *quota, int table_fd, uid_t uid,
			      struct rscope_error *error);
