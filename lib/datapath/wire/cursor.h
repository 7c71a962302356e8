/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A position in a frame's headers. */
#pragma once

#include "datapath/wire/base.h"

/* Room for a CM request over IPv6, in a mirror of an overlay or behind Geneve's longest options. */
#define RSCOPE_HEADER_WINDOW 448
#define RSCOPE_LARGEST_HEADER 48

/* The kinds of number that say what comes next. */
enum rscope_numbering {
	RSCOPE_ETHERTYPE,
	RSCOPE_GRE_TYPE,
	RSCOPE_IP_PROTOCOL,
	RSCOPE_UDP_PORT,
	RSCOPE_BTH_OPCODE,
};

struct rscope_cursor {
	__u32 captured;
	__u32 offset;
	__u32 end;	/* of the innermost IP packet on the wire: may be past what was captured */
	__u16 next;	/* names what starts at the offset, or what the parser gave up at */
	__u8 numbering; /* of that */
	bool fragment;
#ifdef __bpf__
	/* A copy, so that one parser serves XDP and tc, and skbs that are not linear. */
	__u8 bytes[RSCOPE_HEADER_WINDOW + RSCOPE_LARGEST_HEADER];
#else
	const __u8 *bytes;
#endif
};

/* The header @skip bytes past the cursor, or NULL if it was not captured whole. */
RSCOPE_INLINE const void *rscope_peek(const struct rscope_cursor *cursor, __u32 skip, __u32 size)
{
	__u64 offset = (__u64)cursor->offset + skip;

	if (offset + size > cursor->captured)
		return NULL;
	rscope_opaque(offset);
	if (offset > RSCOPE_HEADER_WINDOW)
		return NULL;
	return cursor->bytes + offset;
}

/* As rscope_peek(), and steps over the header. */
RSCOPE_INLINE const void *rscope_pull(struct rscope_cursor *cursor, __u32 size)
{
	const void *header = rscope_peek(cursor, 0, size);

	cursor->offset += size;
	return header;
}

RSCOPE_INLINE void rscope_expect(struct rscope_cursor *cursor, enum rscope_numbering numbering,
				 __u16 next)
{
	cursor->numbering = numbering;
	cursor->next = next;
}

RSCOPE_INLINE __u32 rscope_remaining(const struct rscope_cursor *cursor)
{
	return cursor->end > cursor->offset ? cursor->end - cursor->offset : 0;
}
