// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/list.h"

#include <string.h>

void *rscope_list_grow(void *items_pointer, size_t *count, size_t *room, size_t size)
{
	char *items;

	memcpy(&items, items_pointer, sizeof(items));
	if (*count == *room) {
		size_t wanted = *room ? *room * 2 : 4;

		items = reallocarray(items, wanted, size);
		if (!items)
			return NULL;
		memcpy(items_pointer, &items, sizeof(items));
		*room = wanted;
	}
	return memset(items + (*count)++ * size, 0, size);
}

void rscope_list_fit(void *items_pointer, size_t count, size_t *room, size_t size)
{
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = count && count < *room ? reallocarray(items, count, size) : NULL;
	if (items) {
		memcpy(items_pointer, &items, sizeof(items));
		*room = count;
	}
}

void rscope_list_order(void *items, size_t count, size_t size,
		       int (*compare)(const void *a, const void *b))
{
	/* An empty list has no array, and qsort() must be given one. */
	if (count)
		qsort(items, count, size, compare);
}
