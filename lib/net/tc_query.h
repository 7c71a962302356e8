/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is on an interface's ingress and egress hooks already. libbpf cannot list it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/list.h"

enum rscope_ingress_qdisc {
	RSCOPE_QDISC_NONE,
	RSCOPE_QDISC_CLSACT,
	RSCOPE_QDISC_INGRESS, /* the older kind, which has no egress hook */
};

struct rscope_tc_filter {
	uint32_t handle;
	uint16_t priority;
	bool egress;
	bool ours; /* an rdmascope program, of this process or another */
};

struct rscope_tc_state {
	enum rscope_ingress_qdisc qdisc;
	RSCOPE_LIST(struct rscope_tc_filter) filters;
};

/* Returns 0 or a negative errno. The caller frees state->filters.items either way. */
int rscope_tc_query(unsigned int ifindex, struct rscope_tc_state *state);
