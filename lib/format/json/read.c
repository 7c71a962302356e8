// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/json/read.h"

#include <errno.h>
#include <math.h>
#include <netinet/ether.h>
#include <search.h>
#include <string.h>

#include "model/filter.h"

#define MAX_LASTING_TEXTS 4096

/* So that no sum of them overflows. */
#define MAX_BUCKET_SAMPLES ((1ULL << 52) - 1)
#define MAX_REAL 1e18

struct reader {
	struct rscope_snapshot *snapshot;
	struct rscope_pool *pool;
	int err;
};

static uint64_t to_number(const json_t *value)
{
	json_int_t number = json_integer_value(value);

	return number > 0 ? number : 0;
}

static uint64_t to_time(const json_t *value)
{
	const char *text = json_string_value(value);
	uint64_t ns;

	/* The earliest time that there is must not read as "never". */
	return text && rscope_time_parse(text, &ns) ? rscope_max(ns, 1) : 0;
}

uint64_t rscope_json_number(const json_t *object, const char *key)
{
	return to_number(json_object_get(object, key));
}

uint64_t rscope_json_time(const json_t *object, const char *key)
{
	return to_time(json_object_get(object, key));
}

bool rscope_json_is_report(const json_t *report)
{
	return rscope_json_number(report, "schema") == RSCOPE_SCHEMA;
}

static void copy_text(char *to, size_t size, const char *text)
{
	snprintf(to, size, "%s", text ?: "");
	rscope_defuse(to);
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(left, right);
}

const char *rscope_lasting_text(const char *text)
{
	static size_t count;
	static void *tree;
	char defused[512], *copy, **found;

	copy_text(defused, sizeof(defused), text);
	found = tfind(defused, &tree, compare_texts);
	if (found)
		return *found;
	copy = count < MAX_LASTING_TEXTS ? strdup(defused) : NULL;
	if (!copy || !tsearch(copy, &tree, compare_texts)) {
		free(copy);
		return "?";
	}
	count++;
	return copy;
}

/* The first value that has this name, or else 0. */
static uint64_t to_enum(const struct rscope_field *field, const char *name)
{
	for (unsigned int value = 0; name && value <= field->most; value++)
		if (!strcmp(name, field->name_of(value) ?: ""))
			return value;
	return 0;
}

static uint64_t to_bits(const json_t *array)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < json_array_size(array); i++)
		bits |= 1ULL << (to_number(json_array_get(array, i)) & 63);
	return bits;
}

/* Interfaces have only names in JSON, so they get numbers as they turn up. */
static uint32_t to_interface(struct rscope_snapshot *snapshot, const char *text, const char *hook)
{
	struct rscope_text name;
	size_t i = 0;

	copy_text(name.s, sizeof(name.s), text);
	while (i < snapshot->interfaces.count &&
	       strcmp(snapshot->interfaces.items[i].name, name.s) != 0)
		i++;
	if (i == snapshot->interfaces.count)
		rscope_snapshot_name_interface(snapshot, i, name.s,
					       hook ? rscope_lasting_text(hook) : NULL);
	return i;
}

static int read_buckets(struct rscope_slim_histogram *slim, const json_t *buckets)
{
	struct rscope_histogram whole = { .sum_ns = slim->sum_ns,
					  .min_ns = slim->min_ns,
					  .max_ns = slim->max_ns };

	for (size_t i = 0; i < json_array_size(buckets); i++) {
		const json_t *bucket = json_array_get(buckets, i);
		uint64_t samples = to_number(json_array_get(bucket, 1)) & MAX_BUCKET_SAMPLES;

		whole.buckets[rscope_rtt_bucket(to_number(json_array_get(bucket, 0)))] += samples;
		whole.samples += samples;
	}
	return rscope_slim_copy(slim, &whole);
}

static void read_text(const struct rscope_field *field, void *item, const char *text)
{
	void *place = rscope_field_place(field, item);
	struct rscope_prefix prefix;

	if (!text)
		return;
	if (field->type == RSCOPE_FIELD_TEXT)
		copy_text(place, field->size, text);
	else if (field->type == RSCOPE_FIELD_CONSTANT)
		*(const char **)place = rscope_lasting_text(text);
	else if (field->type == RSCOPE_FIELD_MAC)
		ether_aton_r(text, place);
	else if (rscope_hosts_parse(text, &prefix))
		*(struct rscope_addr *)place = prefix.addr;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */
static void read_value(struct reader *reader, const struct rscope_field *field, void *item,
		       const json_t *value);

static void read_object(struct reader *reader, const struct rscope_schema *schema, void *item,
			const json_t *object)
{
	rscope_for_each_field(field, schema)
		if (!field->internal && !field->unread)
			read_value(reader, field, item,
				   field->name ? json_object_get(object, field->name) : object);
	if (schema->mend)
		reader->err |= schema->mend(item);
}

/* Gives NULL for an item past an array's room, too. */
static void *add_item(struct reader *reader, const struct rscope_field *field, void *item,
		      size_t *count)
{
	void *added;

	if (field->type == RSCOPE_FIELD_ARRAY && *count == rscope_item_count(field, item))
		return NULL;
	added = rscope_add_item(field, item, (*count)++, reader->pool);
	if (!added)
		reader->err = -ENOMEM;
	return added;
}

static void read_items(struct reader *reader, const struct rscope_field *field, void *item,
		       const json_t *items)
{
	const struct rscope_field *first = field->of->fields;
	size_t count = 0, i;
	const char *name;
	json_t *value;
	void *each;

	if (field->type == RSCOPE_FIELD_LIST)
		rscope_empty_list(field, item);
	json_object_foreach(field->by_name ? (json_t *)items : NULL, name, value) {
		each = add_item(reader, field, item, &count);
		if (!each)
			return;
		read_text(first, each, name);
		read_value(reader, first + 1, each, value);
		if (field->of->mend)
			reader->err |= field->of->mend(each);
	}
	json_array_foreach(field->by_name ? NULL : items, i, value) {
		each = field->bare || json_is_object(value) ? add_item(reader, field, item, &count)
							    : NULL;
		if (each && field->bare)
			read_value(reader, first, each, value);
		else if (each)
			read_object(reader, field->of, each, value);
	}
}

static void read_pointed(struct reader *reader, const struct rscope_schema *schema, void **pointer,
			 const json_t *object)
{
	if (!json_is_object(object))
		return;
	*pointer = calloc(1, schema->size);
	if (*pointer)
		read_object(reader, schema, *pointer, object);
	else
		reader->err = -ENOMEM;
}

static void read_value(struct reader *reader, const struct rscope_field *field, void *item,
		       const json_t *value)
{
	bool known = field->type == RSCOPE_FIELD_OBJECT	  ? json_is_object(value)
		     : field->type == RSCOPE_FIELD_NUMBER ? json_is_integer(value)
							  : json_is_true(value);
	void *place = rscope_field_place(field, item);

	if (field->known_flag)
		((bool *)item)[field->known_flag - 1] = known;
	if (field->read_nothing && !known)
		field->read_nothing(item);
	if (!field->size && field->type != RSCOPE_FIELD_OBJECT)
		return;
	switch (field->type) {
	case RSCOPE_FIELD_NUMBER:
		rscope_field_set(field, item,
				 known ? rscope_min(to_number(value), field->most ?: UINT64_MAX)
				       : field->none);
		break;
	case RSCOPE_FIELD_FLAG:
		rscope_field_set(field, item, known);
		break;
	case RSCOPE_FIELD_REAL:
		*(double *)place = json_is_number(value)
					   ? fmin(fabs(json_number_value(value)), MAX_REAL)
					   : NAN;
		break;
	case RSCOPE_FIELD_TIME:
		rscope_field_set(field, item, to_time(value));
		break;
	case RSCOPE_FIELD_NAME:
		rscope_field_set(field, item, to_enum(field, json_string_value(value)));
		break;
	case RSCOPE_FIELD_BITS:
		rscope_field_set(field, item, to_bits(value));
		break;
	case RSCOPE_FIELD_TEXT:
	case RSCOPE_FIELD_CONSTANT:
	case RSCOPE_FIELD_ADDRESS:
	case RSCOPE_FIELD_MAC:
		read_text(field, item, json_string_value(value));
		break;
	case RSCOPE_FIELD_INTERFACE:
		rscope_field_set(field, item,
				 to_interface(reader->snapshot, json_string_value(value), NULL));
		break;
	case RSCOPE_FIELD_BUCKETS:
		reader->err |= read_buckets(place, value);
		break;
	case RSCOPE_FIELD_OBJECT:
		read_object(reader, field->of, place, value);
		break;
	case RSCOPE_FIELD_POINTER:
		read_pointed(reader, field->of, place, value);
		break;
	case RSCOPE_FIELD_LIST:
	case RSCOPE_FIELD_ARRAY:
		read_items(reader, field, item, value);
		break;
	}
}
/* NOLINTEND(misc-no-recursion) */

/* For a line that does not say, from its processes, which count all of their QPs. */
static uint64_t count_unlisted_qps(const struct rscope_host *host)
{
	uint64_t owned = 0;

	rscope_list_for_each(process, &host->processes)
		owned += process->qps;
	return rscope_elapsed(host->qps.count, owned);
}

int rscope_read_json(struct rscope_snapshot *snapshot, struct rscope_pool *pool,
		     const json_t *report)
{
	const json_t *source = json_object_get(report, "source"), *interface;
	struct reader reader = { snapshot, pool, 0 };
	size_t i;

	rscope_pool_clear(pool);
	rscope_host_free(&snapshot->host);
	rscope_control_free(&snapshot->control);
	snapshot->totals = (struct rscope_tally){ 0 };
	snapshot->peers.count = 0;
	snapshot->counters_only = false;
	json_array_foreach(json_object_get(source, "interfaces"), i, interface)
		to_interface(snapshot, json_string_value(json_object_get(interface, "name")),
			     json_string_value(json_object_get(interface, "hook")));
	read_object(&reader, &rscope_snapshot_schema, snapshot, report);
	if (!json_object_get(report, "omitted_qps"))
		snapshot->host.omitted_qps = count_unlisted_qps(&snapshot->host);
	return reader.err;
}
