// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Anything that has a table of fields, as JSON. It goes straight to the stream, in no more memory.
 */
#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "format/format.h"

/* The report's members and their items get a line each. */
#define LINED_DEPTH 2

struct writer {
	FILE *out;
	const struct rscope_snapshot *snapshot;
	bool one_line;
	bool empty; /* the object or array that is open has nothing in it yet */
	int depth;
	bool lined; /* each of its values starts a line */
	int err;
};

static void put(const struct writer *writer, const char *text)
{
	fputs_unlocked(text, writer->out);
}

static void put_number(const struct writer *writer, uint64_t value)
{
	if (value < 10)
		putc_unlocked('0' + (int)value, writer->out);
	else
		fprintf(writer->out, "%llu", rscope_min(value, INT64_MAX));
}

/* For words of our own, and addresses and times, none of which needs escaping. */
static void put_word(const struct writer *writer, const char *word)
{
	putc_unlocked('"', writer->out);
	put(writer, word);
	putc_unlocked('"', writer->out);
}

static void put_json(struct writer *writer, json_t *value)
{
	if (value)
		json_dumpf(value, writer->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
	else
		writer->err = -ENOMEM;
	json_decref(value);
}

static void start_value(struct writer *writer)
{
	if (!writer->empty)
		put(writer, writer->one_line || writer->lined ? "," : ", ");
	if (writer->lined)
		fprintf(writer->out, "\n%*s", 2 * writer->depth, "");
	writer->empty = false;
}

static struct writer open_bracket(const struct writer *outer, char bracket)
{
	struct writer inner = *outer;

	putc_unlocked(bracket, outer->out);
	inner.empty = true;
	inner.depth++;
	inner.lined = !outer->one_line &&
		      (inner.depth < LINED_DEPTH || (inner.depth == LINED_DEPTH && bracket == '['));
	return inner;
}

static void close_bracket(struct writer *outer, const struct writer *inner, char bracket)
{
	if (inner->lined && !inner->empty)
		fprintf(outer->out, "\n%*s", 2 * outer->depth, "");
	putc_unlocked(bracket, outer->out);
	outer->err = inner->err;
}

static void write_bits(struct writer *writer, uint64_t bits)
{
	struct writer inner = open_bracket(writer, '[');

	for (; bits; bits &= bits - 1) {
		start_value(&inner);
		put_number(&inner, __builtin_ctzll(bits));
	}
	close_bracket(writer, &inner, ']');
}

static void write_numbers(struct writer *writer, const uint16_t *numbers, size_t count)
{
	struct writer inner = open_bracket(writer, '[');

	for (size_t i = 0; i < count; i++) {
		start_value(&inner);
		put_number(&inner, numbers[i]);
	}
	close_bracket(writer, &inner, ']');
}

static void write_buckets(struct writer *writer, const struct rscope_slim_histogram *histogram)
{
	struct writer inner = open_bracket(writer, '[');

	for (int i = 0; i < histogram->count; i++) {
		if (!histogram->buckets[i])
			continue;
		start_value(&inner);
		put(&inner, "[");
		put_number(&inner, rscope_bucket_start(histogram->first + i));
		put(&inner, writer->one_line ? "," : ", ");
		put_number(&inner, histogram->buckets[i]);
		put(&inner, "]");
	}
	close_bracket(writer, &inner, ']');
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */
static void write_value(struct writer *writer, const struct rscope_field *field, const void *item,
			bool known);

static void write_members(struct writer *writer, const struct rscope_schema *schema,
			  const void *item)
{
	rscope_for_each_field(field, schema) {
		bool known;

		if (field->internal)
			continue;
		if (!field->name) {
			write_members(writer, field->of, rscope_field_object(field, item));
			continue;
		}
		known = rscope_field_is_known(field, item) &&
			(!field->of_agent || writer->snapshot->run);
		if (!known && field->omitted)
			continue;
		start_value(writer);
		put_word(writer, field->name);
		put(writer, writer->one_line ? ":" : ": ");
		write_value(writer, field, item, known);
	}
}

static void write_object(struct writer *writer, const struct rscope_schema *schema,
			 const void *item)
{
	struct writer inner = open_bracket(writer, '{');

	write_members(&inner, schema, item);
	close_bracket(writer, &inner, '}');
}

static void write_items(struct writer *writer, const struct rscope_field *field, const void *item)
{
	struct writer inner = open_bracket(writer, field->by_name ? '{' : '[');
	const struct rscope_field *first = field->of->fields, *value = first + field->by_name;

	for (size_t i = 0; i < rscope_item_count(field, item) && !ferror_unlocked(inner.out); i++) {
		const void *each = rscope_item_at(field, item, i);

		if (!each)
			continue;
		start_value(&inner);
		if (field->by_name) {
			write_value(&inner, first, each, true);
			put(&inner, writer->one_line ? ":" : ": ");
		}
		if (field->by_name || field->bare)
			write_value(&inner, value, each, rscope_field_is_known(value, each));
		else
			write_object(&inner, field->of, each);
	}
	close_bracket(writer, &inner, field->by_name ? '}' : ']');
}

static void write_value(struct writer *writer, const struct rscope_field *field, const void *item,
			bool known)
{
	const struct rscope_snapshot *snapshot = writer->snapshot;
	const void *place = rscope_field_place(field, item);

	if (!known) {
		put(writer, "null");
		return;
	}
	switch (field->type) {
	case RSCOPE_FIELD_NUMBER:
		if (field->counted && field->counted(item))
			write_numbers(writer, field->counted(item), rscope_field_get(field, item));
		else
			put_number(writer, rscope_field_number(field, item));
		break;
	case RSCOPE_FIELD_FLAG:
		put(writer, rscope_field_number(field, item) ? "true" : "false");
		break;
	case RSCOPE_FIELD_REAL:
		put_json(writer, json_real(rscope_field_real(field, item)));
		break;
	case RSCOPE_FIELD_TIME:
		put_word(writer,
			 rscope_time_text(rscope_wall_time(snapshot, rscope_field_get(field, item)))
				 .s);
		break;
	case RSCOPE_FIELD_NAME:
		put_word(writer, rscope_field_text(field, item));
		break;
	case RSCOPE_FIELD_BITS:
		write_bits(writer, rscope_field_get(field, item));
		break;
	case RSCOPE_FIELD_TEXT:
	case RSCOPE_FIELD_CONSTANT:
		put_json(writer, json_string(rscope_field_text(field, item)));
		break;
	case RSCOPE_FIELD_ADDRESS:
		put_word(writer, rscope_addr_text(place).s);
		break;
	case RSCOPE_FIELD_MAC:
		put_word(writer, rscope_mac_text(place).s);
		break;
	case RSCOPE_FIELD_INTERFACE:
		put_json(writer,
			 json_string(
				 rscope_interface_text(snapshot, rscope_field_get(field, item)).s));
		break;
	case RSCOPE_FIELD_BUCKETS:
		write_buckets(writer, place);
		break;
	case RSCOPE_FIELD_OBJECT:
	case RSCOPE_FIELD_POINTER:
		write_object(writer, field->of, rscope_field_object(field, item));
		break;
	case RSCOPE_FIELD_LIST:
	case RSCOPE_FIELD_ARRAY:
		write_items(writer, field, item);
		break;
	}
}
/* NOLINTEND(misc-no-recursion) */

static int write_document(struct writer *writer, const struct rscope_schema *schema,
			  const void *item)
{
	write_object(writer, schema, item);
	put(writer, "\n");
	return writer->err;
}

int rscope_write_json(FILE *out, const struct rscope_snapshot *snapshot, bool one_line)
{
	struct writer writer = { .out = out, .snapshot = snapshot, .one_line = one_line };

	return write_document(&writer, &rscope_snapshot_schema, snapshot);
}

int rscope_write_control_lists(FILE *out, const struct rscope_control *control, const char *first,
			       size_t count)
{
	struct rscope_schema lists = { .fields = rscope_control_schema.fields, .count = count };
	struct rscope_snapshot empty = { 0 };
	struct writer writer = { .out = out, .snapshot = &empty };

	while (!lists.fields->name || strcmp(lists.fields->name, first) != 0)
		lists.fields++;
	return write_document(&writer, &lists, control);
}
