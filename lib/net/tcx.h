/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Our programs at the front of an interface's tcx chains, which Linux has from 6.6. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Where a program belongs in a chain. */
enum rscope_tcx_rank {
	RSCOPE_TCX_FIRST,
	RSCOPE_TCX_SECOND,
	RSCOPE_TCX_FOREIGN,
};

struct rscope_tcx_program {
	int fd;
	bool egress;
	enum rscope_tcx_rank rank;
	__u32 id;
	int name; /* tells other processes its rank, since opening it by id takes CAP_SYS_ADMIN */
};

enum rscope_tc_standing {
	RSCOPE_TC_IN_FRONT,
	RSCOPE_TC_BACK_IN_FRONT, /* somebody else's tcx program was ahead, until now */
	RSCOPE_TC_BEHIND,	 /* one is ahead, and stays so */
	RSCOPE_TC_REMOVED,
};

/* Fills in the last two fields from the first three. Returns 0 or a negative errno. */
int rscope_tcx_announce(struct rscope_tcx_program *program);
void rscope_tcx_withdraw(const struct rscope_tcx_program *program);

bool rscope_tcx_is_supported(int ifindex);

/* Returns a link, which goes with its process, or a negative errno: -ERANGE for a full chain. */
int rscope_tcx_attach(int ifindex, const struct rscope_tcx_program *program);

/* Moves the program up if it has been overtaken, which replaces @link. */
enum rscope_tc_standing
rscope_tcx_keep_in_front(int ifindex, const struct rscope_tcx_program *program, int *link);

/* The programs in both chains. There are none where they cannot be listed. */
struct rscope_tcx_census {
	unsigned int ours; /* of any rdmascope that is running */
	unsigned int foreign;
};

struct rscope_tcx_census rscope_tcx_count(int ifindex);
