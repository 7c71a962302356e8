// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/preload/table.h"

#include <stdlib.h>

#include "datapath/wire/base.h"

#define CHAINS 8192

/* Emptied and reused but never freed, so a reader can pass through one at any time. */
struct slot {
	const void *object;
	uint32_t number;
	void *record;
	struct slot *next;
};

static struct slot *chains[CHAINS];

static struct slot **chain_of(const void *object, uint32_t number)
{
	return &chains[rscope_mix(rscope_mix(0, (uintptr_t)object >> 4), number) % CHAINS];
}

static struct slot *slot_of(const void *object, uint32_t number)
{
	struct slot *slot = __atomic_load_n(chain_of(object, number), __ATOMIC_ACQUIRE);

	while (slot && (__atomic_load_n(&slot->object, __ATOMIC_ACQUIRE) != object ||
			__atomic_load_n(&slot->number, __ATOMIC_ACQUIRE) != number ||
			/* It may have been reused between those two loads. */
			__atomic_load_n(&slot->object, __ATOMIC_ACQUIRE) != object))
		slot = slot->next;
	return slot;
}

void *table_find(const void *object, uint32_t number)
{
	struct slot *slot = slot_of(object, number);

	return slot ? slot->record : NULL;
}

bool table_add(const void *object, uint32_t number, void *record)
{
	struct slot **chain = chain_of(object, number), *slot = *chain;

	while (slot && slot->object)
		slot = slot->next;
	if (!slot) {
		slot = calloc(1, sizeof(*slot));
		if (!slot)
			return false;
		slot->next = *chain;
		__atomic_store_n(chain, slot, __ATOMIC_RELEASE);
	}
	slot->record = record;
	__atomic_store_n(&slot->number, number, __ATOMIC_RELEASE);
	__atomic_store_n(&slot->object, object, __ATOMIC_RELEASE);
	return true;
}

void table_remove(const void *object, uint32_t number)
{
	struct slot *slot = slot_of(object, number);

	if (slot)
		__atomic_store_n(&slot->object, NULL, __ATOMIC_RELEASE);
}
