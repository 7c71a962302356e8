/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A sender that gets no further, over RoCE or TCP. */
#pragma once

#include "datapath/wire/base.h"

/* A payload that an MTU in the path may be too small for. */
#define RSCOPE_LARGE_BYTES 1024

/* Resends that keep starting from the same place. */
struct rscope_stall {
	__u32 rounds;
	__u32 silent_rounds; /* since anything last came back */
	__u64 position;
	__u64 sent_end; /* how far sending had come at the latest of them */
	__u64 since_ns;
	__u64 sent_ns;		 /* the last sending before them; 0 if not known */
	__u64 answered_after_ns; /* from the first of them */
	__u32 read_bytes;	 /* if it is a READ; all ones if the capture cut that off */
	bool full_size;
};

RSCOPE_INLINE void rscope_stall_note(struct rscope_stall *stall, __u64 position, __u64 sent_end,
				     __u64 now)
{
	if (stall->position != position)
		*stall = (struct rscope_stall){ .position = position, .since_ns = now };
	stall->sent_end = sent_end;
	stall->rounds++;
	stall->silent_rounds++;
}
