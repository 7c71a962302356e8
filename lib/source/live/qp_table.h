/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the hooks' table of QPs, which bpf/qp_table.h describes. Each returns 0 or -errno. */
#pragma once

#include "source/collect/tables.h"

struct rscope_qp_table {
	int entries_fd;
	int places_fd;
	int vacant_fd;
	__u32 capacity;
	const __u64 *places_begun;
	__u8 *marks;
};

/* With @changed_only, it passes over the QPs that had no packet since the last such visit. */
int rscope_qp_table_visit(const struct rscope_qp_table *table, bool changed_only,
			  rscope_visitor *visitor, void *context);

int rscope_qp_table_fetch(const struct rscope_qp_table *table, const struct rscope_key *key,
			  struct rscope_qp *qp, bool removing);
