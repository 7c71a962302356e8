/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An array that grows. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define RSCOPE_LIST(type)                \
	struct {                         \
		__typeof__(type) *items; \
		size_t count;            \
		size_t room;             \
	}

/* Adds an item of zeroes, and gives its address, or NULL if there is no memory for it. */
#define rscope_list_add(list)                                                        \
	((__typeof__((list)->items))rscope_list_grow(&(list)->items, &(list)->count, \
						     &(list)->room,                  \
						     sizeof(__typeof__(*(list)->items))))

/* Declares @item, which points to each in turn. */
#define rscope_list_for_each(item, list)                                                          \
	for (__auto_type(item) = (list)->items; (item) && (item) < (list)->items + (list)->count; \
	     (item)++)

/* Keeps the first @kept items, and gives back the room of the rest. */
#define rscope_list_shrink(list, kept)                                                         \
	((list)->count = (kept), rscope_list_fit(&(list)->items, (list)->count, &(list)->room, \
						 sizeof(__typeof__(*(list)->items))))

#define rscope_list_sort(list, compare) \
	rscope_list_order((list)->items, (list)->count, sizeof(__typeof__(*(list)->items)), compare)

void *rscope_list_grow(void *items_pointer, size_t *count, size_t *room, size_t size);
void rscope_list_fit(void *items_pointer, size_t count, size_t *room, size_t size);
void rscope_list_order(void *items, size_t count, size_t size,
		       int (*compare)(const void *a, const void *b));

/* -1, 0 or 1, for such a comparison. */
#define rscope_compare(a, b) (((a) > (b)) - ((a) < (b)))
