// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/preload/table.h"

#include <stdlib.h>

struct slot *table_chains[1 << CHAIN_BITS];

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
