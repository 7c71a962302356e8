/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has QPs now. */
#pragma once

#include "model/host.h"

/* Rewrites host->processes from host->qps. Returns 0 or -ENOMEM. */
int rscope_list_processes(struct rscope_host *host);
