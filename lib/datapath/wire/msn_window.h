/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which of a source's latest messages have been seen. Zeroes are a source that is not yet known. */
#pragma once

#include "datapath/wire/base.h"

/* A ring of words, of which the newest is partly used, so advancing clears whole words. */
#define RSCOPE_MSN_WORDS 4
#define RSCOPE_MSN_WINDOW ((RSCOPE_MSN_WORDS - 1) * 64)

struct rscope_msn_window {
	__u64 seen[RSCOPE_MSN_WORDS];
	__u32 highest;
	__u32 stream;
	__u32 former_stream; /* of the source before it restarted */
};

enum rscope_msn_standing {
	RSCOPE_MSN_FIRST, /* of its stream */
	RSCOPE_MSN_AHEAD,
	RSCOPE_MSN_LATE,
	RSCOPE_MSN_SEEN,
	RSCOPE_MSN_STALE,
};

RSCOPE_INLINE enum rscope_msn_standing rscope_msn_standing(const struct rscope_msn_window *window,
							   __u32 stream, __u32 msn)
{
	if (stream != window->stream)
		return stream == window->former_stream ? RSCOPE_MSN_STALE : RSCOPE_MSN_FIRST;
	if ((__s32)(msn - window->highest) > 0)
		return RSCOPE_MSN_AHEAD;
	if (window->highest - msn > RSCOPE_MSN_WINDOW)
		return RSCOPE_MSN_STALE;
	return window->seen[msn / 64 % RSCOPE_MSN_WORDS] >> msn % 64 & 1 ? RSCOPE_MSN_SEEN
									 : RSCOPE_MSN_LATE;
}

/* For an MSN that is first, ahead or late. */
RSCOPE_INLINE void rscope_msn_note(struct rscope_msn_window *window, __u32 stream, __u32 msn)
{
	if (stream != window->stream) {
		__builtin_memset(window->seen, 0, sizeof(window->seen));
		window->former_stream = window->stream;
		window->stream = stream;
		window->highest = msn;
	} else if ((__s32)(msn - window->highest) > 0) {
		__u32 words = (msn - window->highest + window->highest % 64) / 64;

		for (__u32 i = 1; i <= RSCOPE_MSN_WORDS && i <= words; i++)
			window->seen[(window->highest / 64 + i) % RSCOPE_MSN_WORDS] = 0;
		window->highest = msn;
	}
	window->seen[msn / 64 % RSCOPE_MSN_WORDS] |= 1ULL << msn % 64;
}
