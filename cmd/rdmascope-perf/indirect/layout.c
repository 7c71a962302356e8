// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where each of the benchmark's writes belongs in the server's region. */
#include "indirect.h"

/* Well within the usual 'ulimit -l' of 8 MiB. */
#define REGION_BYTES (2 << 20)

uint64_t place_count(void)
{
	return rscope_min(indirect.plan.count, REGION_BYTES / indirect.plan.size);
}

uint32_t slots_used(void)
{
	return rscope_min(place_count(), POINTERS);
}

struct place place_of(uint64_t write)
{
	uint64_t number = write % place_count();

	return (struct place){ number % POINTERS, number / POINTERS * indirect.plan.size };
}

size_t buffer_bytes(void)
{
	return (place_count() + POINTERS - 1) / POINTERS * indirect.plan.size;
}

/* Backwards, so that a write which ignored its pointer would not land right. */
size_t buffer_start(uint32_t slot)
{
	return (slots_used() - 1 - slot) * buffer_bytes();
}
