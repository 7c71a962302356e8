/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the host that has an address, and the other end of a QP, in a report on recordings. */
#pragma once

#include "model/snapshot.h"
#include "util/hash.h"

/* It holds while the snapshot's QPs stay where they are. */
struct rscope_directory {
	struct rscope_hash hosts; /* by address */
	const struct rscope_local_qp **qps;
	size_t qp_count;
};

/* Returns 0 or -ENOMEM. Free it either way. */
int rscope_directory_init(struct rscope_directory *directory,
			  const struct rscope_snapshot *snapshot);
void rscope_directory_free(struct rscope_directory *directory);

/* These give NULL if there is none, or more than one that it could be. */
const char *rscope_host_at(const struct rscope_directory *directory,
			   const struct rscope_addr *address);
const struct rscope_local_qp *rscope_other_end(const struct rscope_directory *directory,
					       const struct rscope_local_qp *qp);
