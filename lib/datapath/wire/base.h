/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What code built both as BPF and natively may rely on. It has no libc. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

/* Linux 6.1 allows no call under a spin lock, so helpers are always inlined. */
#define RSCOPE_INLINE static inline __attribute__((always_inline))

/*
 * A stage is a global function in BPF. The verifier checks it once, apart from its callers, which
 * keeps the number of paths small. In return it takes any pointer argument to be possibly NULL.
 */
#ifdef __bpf__
#define RSCOPE_STAGE __attribute__((noinline))
/* Makes the compiler test and use one register, so that the verifier sees the bound. */
#define rscope_opaque(value) asm volatile("" : "+r"(value))
#else
#define RSCOPE_STAGE static inline
#define rscope_opaque(value) ((void)0)
#endif

/* They keep a steady packet's instructions together, and so in few lines of the cache. */
#define rscope_likely(condition) __builtin_expect(!!(condition), 1)
#define rscope_unlikely(condition) __builtin_expect(!!(condition), 0)

#define RSCOPE_PACKED __attribute__((packed))
#define RSCOPE_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define RSCOPE_MS 1000000ULL
#define RSCOPE_SECOND 1000000000ULL

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define rscope_be16(value) __builtin_bswap16(value)
#define rscope_be32(value) __builtin_bswap32(value)
#define rscope_be64(value) __builtin_bswap64(value)
#else
#define rscope_be16(value) ((__u16)(value))
#define rscope_be32(value) ((__u32)(value))
#define rscope_be64(value) ((__u64)(value))
#endif

RSCOPE_INLINE __u64 rscope_min(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

RSCOPE_INLINE __u64 rscope_max(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* Capture timestamps can step back, and two CPUs read the clock before they take a lock. */
RSCOPE_INLINE __u64 rscope_elapsed(__u64 since, __u64 now)
{
	return now > since ? now - since : 0;
}

RSCOPE_INLINE __u32 rscope_mix(__u32 hash, __u32 word)
{
	hash = (hash ^ word) * 0x9e3779b1U;
	return hash ^ (hash >> 15);
}
