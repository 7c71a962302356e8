/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An interface's egress qdiscs, and whether they would keep departure times. Needs no privilege. */
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

/* fq's own limits would drop paced packets, and a drop on its own egress is fatal to an rxe QP. */
#define RSCOPE_FQ_COMMAND "tc qdisc replace dev %s root fq limit 100000 flow_limit 10000"

/* All that it takes to make a classless qdisc again. */
struct rscope_root_qdisc {
	char kind[IF_NAMESIZE];
	uint32_t handle; /* 0 for the kernel's default */
	uint32_t option_bytes;
	uint8_t options[512];
};

struct rscope_egress {
	struct rscope_root_qdisc root;
	bool fq; /* is the root, or is on each queue. The rest are then the least of any, */
	uint32_t limit;
	uint32_t flow_limit;
	uint64_t horizon_ns;
	uint64_t drops; /* and the sum. */
};

/* Returns 0 or a negative errno. */
int rscope_inspect_egress(unsigned int ifindex, struct rscope_egress *egress);

/* What is wrong with it for pacing, to follow the interface's name; or NULL. */
const char *rscope_egress_fault(const struct rscope_egress *egress);
