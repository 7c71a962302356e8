// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Anything that has a table of fields, as JSON. It goes to the stream in bounded memory. */
#include <string.h>

#include "format/format.h"
#include "format/json/sink.h"
#include "util/thread.h"

/* The report's members and their items get a line each. */
#define LINED_DEPTH 2

/* Enough to be worth starting a thread for. */
#define RUN_ITEMS ((size_t)1024)

struct writer {
	struct rscope_sink *sink;
	const struct rscope_snapshot *snapshot;
	bool one_line;
	bool empty; /* the object or array that is open has nothing in it yet */
	int depth;
	bool lined; /* each of its values starts a line */
};

static void start_line(const struct writer *writer)
{
	rscope_sink_char(writer->sink, '\n');
	for (int i = 0; i < writer->depth; i++)
		rscope_sink_put(writer->sink, "  ");
}

/* A comma or a colon, and the space after it if there is to be one. */
static inline void put_mark(const struct writer *writer, char mark, bool spaced)
{
	char *at = rscope_sink_room(writer->sink, 2);

	at[0] = mark;
	at[1] = ' ';
	writer->sink->at = at + 1 + (spaced && !writer->one_line);
}

static inline void start_value(struct writer *writer)
{
	if (!writer->empty)
		put_mark(writer, ',', !writer->lined);
	if (writer->lined)
		start_line(writer);
	writer->empty = false;
}

static struct writer open_bracket(const struct writer *outer, char bracket)
{
	struct writer inner = *outer;

	rscope_sink_char(outer->sink, bracket);
	inner.empty = true;
	inner.depth++;
	inner.lined = !outer->one_line &&
		      (inner.depth < LINED_DEPTH || (inner.depth == LINED_DEPTH && bracket == '['));
	return inner;
}

static void close_bracket(struct writer *outer, const struct writer *inner, char bracket)
{
	if (inner->lined && !inner->empty)
		start_line(outer);
	rscope_sink_char(outer->sink, bracket);
}

static void write_bits(struct writer *writer, uint64_t bits)
{
	struct writer inner = open_bracket(writer, '[');

	for (; bits; bits &= bits - 1) {
		start_value(&inner);
		rscope_sink_number(writer->sink, __builtin_ctzll(bits));
	}
	close_bracket(writer, &inner, ']');
}

static void write_numbers(struct writer *writer, const uint16_t *numbers, size_t count)
{
	struct writer inner = open_bracket(writer, '[');

	for (size_t i = 0; i < count; i++) {
		start_value(&inner);
		rscope_sink_number(writer->sink, numbers[i]);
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
		rscope_sink_put(writer->sink, "[");
		rscope_sink_number(writer->sink, rscope_bucket_start(histogram->first + i));
		put_mark(&inner, ',', true);
		rscope_sink_number(writer->sink, histogram->buckets[i]);
		rscope_sink_put(writer->sink, "]");
	}
	close_bracket(writer, &inner, ']');
}

static inline void write_key(struct writer *writer, const struct rscope_field *field)
{
	start_value(writer);
	rscope_sink_word(writer->sink, field->name);
	put_mark(writer, ':', true);
}

/* Stored, and never null. */
static inline bool is_plain_number(const struct rscope_field *field)
{
	return field->type == RSCOPE_FIELD_NUMBER && !field->known && !field->known_flag &&
	       !field->derive && !field->counted && !field->optional && !field->of_agent;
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
		if (is_plain_number(field)) {
			write_key(writer, field);
			rscope_sink_number(writer->sink, rscope_field_get(field, item));
			continue;
		}
		known = rscope_field_is_known(field, item) &&
			(!field->of_agent || writer->snapshot->run);
		if (!known && field->omitted)
			continue;
		write_key(writer, field);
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

/* Some of the items of a list. */
struct run {
	struct writer writer;
	const struct rscope_field *field;
	const void *item;
	size_t start;
	size_t end;
};

static void *write_run(void *context)
{
	struct run *run = context;
	struct writer *writer = &run->writer;
	const struct rscope_field *field = run->field, *first = field->of->fields,
				  *value = first + field->by_name;

	for (size_t i = run->start; i < run->end && !ferror_unlocked(writer->sink->out); i++) {
		const void *each = rscope_item_at(field, run->item, i);

		if (!each)
			continue;
		start_value(writer);
		if (field->by_name) {
			write_value(writer, first, each, true);
			put_mark(writer, ':', true);
		}
		if (field->by_name || field->bare)
			write_value(writer, value, each, rscope_field_is_known(value, each));
		else
			write_object(writer, field->of, each);
	}
	return NULL;
}

/* Writes two runs of items, the later on a thread, into @aside. That one is left if it fails. */
static void write_two_runs(struct run *run, struct rscope_sink *aside, char *const *text)
{
	struct run later = *run;
	pthread_t thread;
	bool helped;

	run->end = later.start = run->start + RUN_ITEMS;
	later.end = later.start + RUN_ITEMS;
	later.writer.sink = aside;
	later.writer.empty = false;
	rewind(aside->out);
	helped = !rscope_start_thread(&thread, write_run, &later);
	write_run(run);
	run->start = run->end;
	if (!helped)
		return;
	pthread_join(thread, NULL);
	rscope_sink_flush(aside);
	if (run->writer.empty || aside->err || fflush(aside->out) || ferror(aside->out))
		return;
	rscope_sink_flush(run->writer.sink);
	fwrite_unlocked(*text, 1, ftell(aside->out), run->writer.sink->out);
	run->start = later.end;
}

/* Moves ->start past most of a long list. */
static void write_on_two_cores(struct run *run, size_t count)
{
	struct rscope_sink *aside = malloc(sizeof(*aside));
	char *text = NULL;
	size_t size;
	FILE *memory = aside ? open_memstream(&text, &size) : NULL;

	if (memory) {
		rscope_sink_init(aside, memory);
		while (count - run->start >= 2 * RUN_ITEMS &&
		       !ferror_unlocked(run->writer.sink->out))
			write_two_runs(run, aside, &text);
		fclose(memory);
	}
	free(text);
	free(aside);
}

static void write_items(struct writer *writer, const struct rscope_field *field, const void *item)
{
	struct run run = { .writer = open_bracket(writer, field->by_name ? '{' : '['),
			   .field = field,
			   .item = item };
	size_t count = rscope_item_count(field, item);

	/* A person waits for a report. An agent's lines should rather cost little. */
	if (run.writer.lined && field->of == &rscope_flow_schema && count >= 2 * RUN_ITEMS)
		write_on_two_cores(&run, count);
	run.end = count;
	write_run(&run);
	close_bracket(writer, &run.writer, field->by_name ? '}' : ']');
}

static void write_value(struct writer *writer, const struct rscope_field *field, const void *item,
			bool known)
{
	const struct rscope_snapshot *snapshot = writer->snapshot;
	const void *place = rscope_field_place(field, item);

	if (!known) {
		rscope_sink_put(writer->sink, "null");
		return;
	}
	switch (field->type) {
	case RSCOPE_FIELD_NUMBER:
		if (field->counted && field->counted(item))
			write_numbers(writer, field->counted(item), rscope_field_get(field, item));
		else
			rscope_sink_number(writer->sink, rscope_field_number(field, item));
		break;
	case RSCOPE_FIELD_FLAG:
		rscope_sink_put(writer->sink, rscope_field_number(field, item) ? "true" : "false");
		break;
	case RSCOPE_FIELD_REAL:
		rscope_sink_real(writer->sink, rscope_field_real(field, item));
		break;
	case RSCOPE_FIELD_TIME:
		rscope_sink_word(
			writer->sink,
			rscope_time_text(rscope_wall_time(snapshot, rscope_field_get(field, item)))
				.s);
		break;
	case RSCOPE_FIELD_NAME:
		rscope_sink_word(writer->sink, rscope_field_text(field, item));
		break;
	case RSCOPE_FIELD_BITS:
		write_bits(writer, rscope_field_get(field, item));
		break;
	case RSCOPE_FIELD_TEXT:
	case RSCOPE_FIELD_CONSTANT:
		rscope_sink_text(writer->sink, rscope_field_text(field, item));
		break;
	case RSCOPE_FIELD_ADDRESS:
		rscope_sink_word(writer->sink, rscope_addr_text(place).s);
		break;
	case RSCOPE_FIELD_MAC:
		rscope_sink_word(writer->sink, rscope_mac_text(place).s);
		break;
	case RSCOPE_FIELD_INTERFACE:
		rscope_sink_text(writer->sink,
				 rscope_interface_text(snapshot, rscope_field_get(field, item)).s);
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

static int write_document(FILE *out, struct writer writer, const struct rscope_schema *schema,
			  const void *item)
{
	struct rscope_sink sink;

	rscope_sink_init(&sink, out);
	writer.sink = &sink;
	write_object(&writer, schema, item);
	rscope_sink_char(&sink, '\n');
	rscope_sink_flush(&sink);
	return sink.err;
}

int rscope_write_json(FILE *out, const struct rscope_snapshot *snapshot, bool one_line)
{
	struct writer writer = { .snapshot = snapshot, .one_line = one_line };

	return write_document(out, writer, &rscope_snapshot_schema, snapshot);
}

int rscope_write_control_lists(FILE *out, const struct rscope_control *control, const char *first,
			       size_t count)
{
	struct rscope_schema lists = { .fields = rscope_control_schema.fields, .count = count };
	struct rscope_snapshot empty = { 0 };
	struct writer writer = { .snapshot = &empty };

	while (!lists.fields->name || strcmp(lists.fields->name, first) != 0)
		lists.fields++;
	return write_document(out, writer, &lists, control);
}
