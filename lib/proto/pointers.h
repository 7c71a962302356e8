/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A pointer table that the tc program resolves. It is a BPF array of 64-bit words, which its owner
 * has mapped: first the pointers, then a group of words for each QP that it is offered to,
 * and last, if its owner wants them, records of where writes with an immediate landed.
 */
#pragma once

#include "datapath/wire/base.h"

#define RSCOPE_MAX_SLOTS 65536
#define RSCOPE_MAX_OFFERS 1024 /* of one table */

/*
 * A client writes to the address slot << 32 | offset, with its offer's tag for an rkey. Soft-RoCE
 * gives no region an rkey with this prefix, so a request that is not resolved is refused.
 */
#define RSCOPE_TAG_PREFIX 0xff000000U
#define RSCOPE_SLOT_SHIFT 32

/* If landings are recorded, a write with an immediate has this in its address, under its number. */
#define RSCOPE_NUMBERED (1ULL << 48)
#define RSCOPE_NUMBER_SHIFT 49

#define RSCOPE_LANDING_RECORDS 16384 /* of a table; each offer has a ring of them */

/*
 * A pointer is one word, so that it moves atomically: a length over an offset into the region. The
 * offset takes only the bits that the region's size needs. 0 is the null pointer.
 */
RSCOPE_INLINE __u64 rscope_pack_pointer(__u64 offset, __u64 length, __u32 offset_bits)
{
	return length << (offset_bits & 63) | offset;
}

RSCOPE_INLINE __u64 rscope_pointer_length(__u64 pointer, __u32 offset_bits)
{
	return pointer >> (offset_bits & 63);
}

RSCOPE_INLINE __u64 rscope_pointer_offset(__u64 pointer, __u32 offset_bits)
{
	return pointer & ((1ULL << (offset_bits & 63)) - 1);
}

/*
 * The program raises BEGUN, with a full barrier, before it reads CLOSED or a pointer. So an owner
 * that changes either, makes a full barrier, and reads BEGUN, has the mark of every write that saw
 * the old value. They have all ended once LANDED reaches the mark. Both only rise, and outlast an
 * agent. LANDED becomes all ones if the QP fails at a request, after which it takes no other.
 */
enum rscope_offer_word {
	RSCOPE_BEGUN,
	RSCOPE_LANDED,
	RSCOPE_CLOSED,	/* the owner's: unless it is 0, nothing is resolved */
	RSCOPE_CLAIMED, /* the owner's: the mark of the latest record that it has read */
	RSCOPE_OFFER_WORDS,
};

RSCOPE_INLINE __u32 rscope_offer_word(__u32 slots, __u32 place, enum rscope_offer_word word)
{
	return slots + place * RSCOPE_OFFER_WORDS + word;
}

/*
 * Resends of a recorded write get the recorded pointer, so it does not matter which sending lands.
 * Writes land in the order of their marks: the next is that of the lowest above CLAIMED.
 */
enum rscope_record_word {
	RSCOPE_RECORD_MARK, /* of its first packet; written last */
	RSCOPE_RECORD_POINTER,
	RSCOPE_RECORD_ADDRESS, /* as the client gave it */
	RSCOPE_RECORD_LENGTH,
	RSCOPE_RECORD_NS, /* when the pointer was read */
	RSCOPE_RECORD_WORDS,
};

/* @ring is a power of two. */
RSCOPE_INLINE __u32 rscope_record_word(__u32 slots, __u32 place, __u32 ring, __u32 number,
				       enum rscope_record_word word)
{
	return rscope_offer_word(slots, RSCOPE_MAX_OFFERS, 0) +
	       (place * ring + (number & (ring - 1))) * RSCOPE_RECORD_WORDS + word;
}

/* @ring is 0 for a table that records no landings. */
RSCOPE_INLINE __u32 rscope_table_words(__u32 slots, __u32 ring)
{
	return rscope_offer_word(slots, RSCOPE_MAX_OFFERS, 0) +
	       (ring ? RSCOPE_LANDING_RECORDS * RSCOPE_RECORD_WORDS : 0);
}

RSCOPE_INLINE __u32 rscope_table_places(__u32 ring)
{
	return ring ? rscope_min(RSCOPE_LANDING_RECORDS / ring, RSCOPE_MAX_OFFERS)
		    : RSCOPE_MAX_OFFERS;
}
