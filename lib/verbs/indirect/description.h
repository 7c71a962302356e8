/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a server tells a client about an offer, and its form on the wire. */
#pragma once

#include <rdmascope.h>

#include "datapath/wire/base.h"

#define RSCOPE_MAX_WINDOWS 16

struct rscope_terms {
	enum rscope_indirect_method method;
	__u32 server_qpn;
	__u32 client_qpn;
	__u32 slots;
	__u32 offset_bits;

	/* Each method gives these a meaning of its own. */
	__u32 buffers;
	__u32 keys[RSCOPE_MAX_WINDOWS];
	__u64 addresses[3];
};

void rscope_encode_terms(const struct rscope_terms *terms,
			 struct rscope_table_description *description);

/* Returns 0, or a worded errno. */
int rscope_decode_terms(const struct rscope_table_description *description,
			struct rscope_terms *terms);
