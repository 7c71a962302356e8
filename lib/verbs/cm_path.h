/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP's path as the RDMA CM has it, for drivers whose ibv_query_qp() leaves that out. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Fills in the port, the GID index and the peer's GID. False unless the CM connected @qp. */
bool rscope_find_cm_path(struct ibv_qp *qp, struct ibv_ah_attr *path);
