/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ring in which the hooks can keep the latest headers. User space maps it. */
#pragma once

#include "datapath/wire/packet.h"

#define RSCOPE_RING_SLOT_BYTES 256

/* Frame N goes into slot N modulo their number, whichever CPU has it. */
struct rscope_ring_slot {
	__u64 stamp; /* N + 1, or 0 while it is being written */
	struct rscope_arrival arrival;
	__u64 captured;
	__u8 bytes[RSCOPE_RING_SLOT_BYTES - 2 * sizeof(__u64) - sizeof(struct rscope_arrival)];
};
