/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * From a verbs object to the shim's record of it. Finding takes no lock, but the caller must know
 * that the key is not being removed. Adding and removing take turns, under the caller's lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of an object's own record. A CQ or a context may have one for each QP number too. */
#define ITSELF UINT32_MAX

#define CHAIN_BITS 14

/* Emptied and reused but never freed, so a reader can pass through one at any time. */
struct slot {
	const void *object;
	uint32_t number;
	void *record;
	struct slot *next;
};

extern struct slot *table_chains[1 << CHAIN_BITS] __attribute__((visibility("hidden")));

static inline struct slot **chain_of(const void *object, uint32_t number)
{
	return &table_chains[((uintptr_t)object + number) * 0x9e3779b97f4a7c15ULL >>
			     (64 - CHAIN_BITS)];
}

static inline struct slot *slot_of(const void *object, uint32_t number)
{
	struct slot *slot = __atomic_load_n(chain_of(object, number), __ATOMIC_ACQUIRE);

	while (slot && (__atomic_load_n(&slot->object, __ATOMIC_ACQUIRE) != object ||
			__atomic_load_n(&slot->number, __ATOMIC_ACQUIRE) != number ||
			/* It may have been reused between those two loads. */
			__atomic_load_n(&slot->object, __ATOMIC_ACQUIRE) != object))
		slot = slot->next;
	return slot;
}

/* Inline, since each post and each poll begins with it. */
static inline void *table_find(const void *object, uint32_t number)
{
	struct slot *slot = slot_of(object, number);

	return slot ? slot->record : NULL;
}

/* False if there is no memory. */
bool table_add(const void *object, uint32_t number, void *record);
void table_remove(const void *object, uint32_t number);
