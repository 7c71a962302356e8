// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/schema/field.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "model/histogram.h"

uint64_t rscope_field_get(const struct rscope_field *field, const void *item)
{
	const void *place = rscope_field_place(field, item);

	switch (field->size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)place;
	case sizeof(uint16_t):
		return *(const uint16_t *)place;
	case sizeof(uint32_t):
		return *(const uint32_t *)place;
	default:
		return *(const uint64_t *)place;
	}
}

void rscope_field_set(const struct rscope_field *field, void *item, uint64_t value)
{
	void *place = rscope_field_place(field, item);

	switch (field->size) {
	case 0:
		break;
	case sizeof(uint8_t):
		*(uint8_t *)place = rscope_min(value, UINT8_MAX);
		break;
	case sizeof(uint16_t):
		*(uint16_t *)place = rscope_min(value, UINT16_MAX);
		break;
	case sizeof(uint32_t):
		*(uint32_t *)place = rscope_min(value, UINT32_MAX);
		break;
	default:
		*(uint64_t *)place = value;
	}
}

const char *rscope_field_text(const struct rscope_field *field, const void *item)
{
	if (field->describe)
		return field->describe(item);
	if (field->type == RSCOPE_FIELD_NAME)
		return field->name_of(rscope_field_get(field, item));
	if (field->type == RSCOPE_FIELD_CONSTANT)
		return *(const char **)rscope_field_place(field, item);
	return rscope_field_place(field, item);
}

uint64_t rscope_field_number(const struct rscope_field *field, const void *item)
{
	return field->derive ? (uint64_t)fmin(field->derive(item), 0x1p63)
			     : rscope_field_get(field, item);
}

double rscope_field_real(const struct rscope_field *field, const void *item)
{
	return field->derive ? field->derive(item) : *(double *)rscope_field_place(field, item);
}

void *rscope_field_object(const struct rscope_field *field, const void *item)
{
	void *place = rscope_field_place(field, item);

	return field->type == RSCOPE_FIELD_POINTER ? *(void **)place : place;
}

static bool is_known_object(const struct rscope_schema *schema, const void *object)
{
	return object && (!schema->known || schema->known(object));
}

bool rscope_field_is_known(const struct rscope_field *field, const void *item)
{
	const char *text;

	if ((field->known && !field->known(item, field)) ||
	    (field->known_flag && !((const bool *)item)[field->known_flag - 1]))
		return false;
	switch (field->type) {
	case RSCOPE_FIELD_NUMBER:
		if (field->derive)
			return !isnan(field->derive(item));
		return !field->optional || rscope_field_get(field, item) != field->none;
	case RSCOPE_FIELD_REAL:
		return isfinite(rscope_field_real(field, item));
	case RSCOPE_FIELD_TIME:
		return rscope_field_get(field, item);
	case RSCOPE_FIELD_NAME:
	case RSCOPE_FIELD_TEXT:
	case RSCOPE_FIELD_CONSTANT:
		text = rscope_field_text(field, item);
		return text && (*text || !field->optional);
	case RSCOPE_FIELD_OBJECT:
	case RSCOPE_FIELD_POINTER:
		return is_known_object(field->of, rscope_field_object(field, item));
	default:
		return true;
	}
}

static size_t stride(const struct rscope_field *field)
{
	return field->shared ? sizeof(void *) : field->of->size;
}

size_t rscope_item_count(const struct rscope_field *field, const void *item)
{
	const struct rscope_any_list *list = rscope_field_place(field, item);

	return field->type == RSCOPE_FIELD_LIST ? list->count : field->size / stride(field);
}

static void *slot_at(const struct rscope_field *field, const void *item, size_t index)
{
	struct rscope_any_list *list = rscope_field_place(field, item);

	return (char *)(field->type == RSCOPE_FIELD_LIST ? list->items : list) +
	       index * stride(field);
}

void *rscope_item_at(const struct rscope_field *field, const void *item, size_t index)
{
	void *slot = slot_at(field, item, index), *object = field->shared ? *(void **)slot : slot;

	return is_known_object(field->of, object) ? object : NULL;
}

static void *pooled(struct rscope_pool *pool, const struct rscope_schema *schema)
{
	__auto_type block = rscope_list_add(&pool->blocks);

	if (!block)
		return NULL;
	block->schema = schema->whole ?: schema;
	block->item = calloc(1, schema->size);
	pool->blocks.count -= !block->item;
	return block->item;
}

void *rscope_add_item(const struct rscope_field *field, void *item, size_t index,
		      struct rscope_pool *pool)
{
	struct rscope_any_list *list = rscope_field_place(field, item);
	void *object = field->shared ? pooled(pool, field->of) : NULL, **slot;

	if (field->shared && !object)
		return NULL;
	if (field->type == RSCOPE_FIELD_LIST)
		slot = rscope_list_grow(&list->items, &list->count, &list->room, stride(field));
	else
		slot = slot_at(field, item, index);
	if (!slot || !field->shared)
		return slot;
	return *slot = object;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */
void rscope_empty_list(const struct rscope_field *field, void *item)
{
	struct rscope_any_list *list = rscope_field_place(field, item);

	for (size_t i = 0; i < list->count && !field->shared; i++)
		rscope_release(field->of, slot_at(field, item, i));
	free(list->items);
	*list = (struct rscope_any_list){ 0 };
}

void rscope_release(const struct rscope_schema *schema, void *item)
{
	rscope_for_each_field(field, schema) {
		void *place = rscope_field_place(field, item);

		if (field->type == RSCOPE_FIELD_LIST) {
			rscope_empty_list(field, item);
		} else if (field->type == RSCOPE_FIELD_ARRAY && !field->shared) {
			for (size_t i = 0; i < rscope_item_count(field, item); i++)
				rscope_release(field->of, slot_at(field, item, i));
		} else if (field->type == RSCOPE_FIELD_BUCKETS) {
			free(((struct rscope_slim_histogram *)place)->buckets);
		} else if (field->type == RSCOPE_FIELD_OBJECT) {
			rscope_release(field->of, place);
		} else if (field->type == RSCOPE_FIELD_POINTER && !field->shared &&
			   *(void **)place) {
			rscope_release(field->of, *(void **)place);
			free(*(void **)place);
		}
	}
}

void rscope_pool_clear(struct rscope_pool *pool)
{
	rscope_list_for_each(block, &pool->blocks) {
		rscope_release(block->schema, block->item);
		free(block->item);
	}
	free(pool->blocks.items);
	*pool = (struct rscope_pool){ 0 };
}

static int copy_items(const struct rscope_field *field, void *to, const void *from,
		      struct rscope_pool *pool)
{
	int err = 0;

	memset(rscope_field_place(field, to), 0, field->size);
	for (size_t i = 0; i < rscope_item_count(field, from) && !err; i++) {
		const void *original = rscope_item_at(field, from, i);
		void *copy = original ? rscope_add_item(field, to, i, pool) : NULL;

		if (original)
			err = copy ? rscope_copy(field->of->whole ?: field->of, copy, original,
						 pool)
				   : -ENOMEM;
	}
	return err;
}

static int copy_buckets(struct rscope_slim_histogram *histogram)
{
	struct rscope_histogram whole = rscope_widen(histogram);

	*histogram = (struct rscope_slim_histogram){ 0 };
	return rscope_slim_copy(histogram, &whole);
}

/* It goes on past a failure, so that nothing is left pointing into the original. */
static int unshare(const struct rscope_schema *schema, void *to, const void *from,
		   struct rscope_pool *pool)
{
	int err = 0;

	rscope_for_each_field(field, schema) {
		void **place = rscope_field_place(field, to);
		const void *object = rscope_field_object(field, from);

		if (field->type == RSCOPE_FIELD_POINTER && field->shared) {
			*place = object ? pooled(pool, field->of) : NULL;
			if (object)
				err |= *place ? rscope_copy(field->of, *place, object, pool)
					      : -ENOMEM;
		} else if (field->type == RSCOPE_FIELD_LIST || field->shared) {
			err |= copy_items(field, to, from, pool);
		} else if (field->type == RSCOPE_FIELD_BUCKETS) {
			err |= copy_buckets((void *)place);
		} else if (field->type == RSCOPE_FIELD_OBJECT) {
			err |= unshare(field->of, place, object, pool);
		} else if (field->type == RSCOPE_FIELD_POINTER && object) {
			*place = malloc(field->of->size);
			err |= *place ? rscope_copy(field->of, *place, object, pool) : -ENOMEM;
		}
	}
	return err;
}

int rscope_copy(const struct rscope_schema *schema, void *to, const void *from,
		struct rscope_pool *pool)
{
	memcpy(to, from, schema->size);
	return unshare(schema, to, from, pool);
}
/* NOLINTEND(misc-no-recursion) */
