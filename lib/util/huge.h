/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory for a table that is read at random, in huge pages where the kernel has them. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RSCOPE_HUGE_PAGE_BYTES ((size_t)2 << 20)

/* A small table would waste most of its page, and a vast one is mostly never touched. */
static inline size_t rscope_huge_span(size_t size)
{
	if (size < RSCOPE_HUGE_PAGE_BYTES / 2 || size > 32 * RSCOPE_HUGE_PAGE_BYTES)
		return 0;
	return size + -size % RSCOPE_HUGE_PAGE_BYTES;
}

/* All zeroes, or NULL. */
static inline void *rscope_huge_alloc(size_t size)
{
	size_t span = rscope_huge_span(size), slack;
	char *start;

	if (!span)
		return calloc(1, size);
	start = mmap(NULL, span + RSCOPE_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED)
		return NULL;
	slack = -(uintptr_t)start % RSCOPE_HUGE_PAGE_BYTES;
	if (slack)
		munmap(start, slack);
	munmap(start + slack + span, RSCOPE_HUGE_PAGE_BYTES - slack);
	madvise(start + slack, span, MADV_HUGEPAGE);
	return start + slack;
}

static inline void rscope_huge_free(void *memory, size_t size)
{
	if (memory && rscope_huge_span(size))
		munmap(memory, rscope_huge_span(size));
	else
		free(memory);
}
