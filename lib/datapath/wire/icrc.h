/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Patching the ICRC for changed headers, without reading the payload. A CRC is linear, so what to
 * XOR into it is the CRC of old ^ new, carried on over zeroes to the packet's end. Damage that the
 * packet had already stays detectable.
 */
#pragma once

#include "datapath/wire/roce.h"

#define RSCOPE_CRC32_POLYNOMIAL 0xedb88320U

/* The most from a changed header to the ICRC. */
#define RSCOPE_ICRC_REACH_WORDS ((RSCOPE_MAX_MTU + 128) / 4)

/* Bits are reflected, as in zlib: the top one is x^0. */
struct rscope_icrc_tables {
	__u32 bytes[256];
	__u32 powers[RSCOPE_ICRC_REACH_WORDS]; /* x^(32 * index) */
};

RSCOPE_INLINE __u32 rscope_times_x(__u32 value)
{
	return value >> 1 ^ (RSCOPE_CRC32_POLYNOMIAL & -(value & 1));
}

/* Goes on over one more word of old ^ new, given as it is in memory. Start from 0. */
RSCOPE_INLINE __u32 rscope_icrc_feed(const volatile struct rscope_icrc_tables *tables, __u32 crc,
				     __be32 difference)
{
	crc ^= __builtin_bswap32(rscope_be32(difference));
#pragma GCC unroll 4
	for (int i = 0; i < 4; i++)
		crc = crc >> 8 ^ tables->bytes[crc & 0xff];
	return crc;
}

/* It has no branch, each of which would double the verifier's paths. */
RSCOPE_STAGE __u32 rscope_icrc_multiply(__u32 a, __u32 b)
{
	__u32 product = 0;

#pragma GCC unroll 32
	for (int bit = 31; bit >= 0; bit--) {
		__u32 has_term = a >> bit & 1, is_odd = b & 1;

		rscope_opaque(has_term);
		rscope_opaque(is_odd);
		product ^= b & -has_term;
		b = b >> 1 ^ (RSCOPE_CRC32_POLYNOMIAL & -is_odd);
	}
	return product;
}

/* What to XOR into the ICRC as it is in memory, if @words unchanged ones come before it. */
RSCOPE_INLINE __be32 rscope_icrc_patch(const volatile struct rscope_icrc_tables *tables, __u32 crc,
				       __u64 words)
{
	rscope_opaque(words);
	if (words >= RSCOPE_ICRC_REACH_WORDS)
		return 0;
	return rscope_be32(__builtin_bswap32(rscope_icrc_multiply(tables->powers[words], crc)));
}

#ifndef __bpf__
static inline void rscope_icrc_prepare(struct rscope_icrc_tables *tables)
{
	for (__u32 byte = 0; byte < RSCOPE_ARRAY_SIZE(tables->bytes); byte++) {
		tables->bytes[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			tables->bytes[byte] = rscope_times_x(tables->bytes[byte]);
	}
	tables->powers[0] = 1U << 31;
	for (int i = 1; i < RSCOPE_ICRC_REACH_WORDS; i++)
		tables->powers[i] = rscope_icrc_feed(tables, tables->powers[i - 1], 0);
}
#endif
