/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Folds bytes into a digest, by FNV-1a's step. It tells things apart, and resists no attack. */
static inline uint64_t rscope_digest(uint64_t digest, const void *bytes, size_t size)
{
	const unsigned char *byte = bytes;

	while (size--)
		digest = (digest ^ *byte++) * 0x100000001b3ULL;
	return digest;
}
