// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/recording/counts.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "model/throttle.h"
#include "util/digest.h"

struct count {
	uint64_t previous;
	uint64_t sum;
	uint32_t run;
};

struct row {
	union rscope_throttle_item item; /* as it last was */
	const struct rscope_field *list;
	uint64_t seen_in; /* the latest snapshot that had it */
	bool was_inside;
};

struct pass {
	struct rscope_count_window *window;
	enum {
		BASELINE,
		INSIDE,
		LOOK_FOR_RESTART,
		SHOW
	} purpose;
	uint32_t run;
	uint64_t ns;
	bool restarted; /* the row is a new one under an old name */
	int err;
};

void rscope_count_window_init(struct rscope_count_window *window)
{
	*window = (struct rscope_count_window){ 0 };
	rscope_hash_init(&window->counts, sizeof(struct count));
	rscope_hash_init(&window->rows, sizeof(struct row));
}

void rscope_count_window_free(struct rscope_count_window *window)
{
	rscope_hash_clear(&window->counts);
	rscope_hash_clear(&window->rows);
}

/* A count is known by its path: a digest of the fields and items on the way to it. */
static void *find(struct pass *pass, struct rscope_hash *hash, uint64_t path)
{
	void *value = rscope_hash_find_or_add(
		hash, &(struct rscope_key){ .id = path, .scope = path >> 32 });

	if (!value)
		pass->err = -ENOMEM;
	return value;
}

static void pass_count(struct pass *pass, const struct rscope_field *field, void *item,
		       uint64_t path)
{
	struct count *count = find(pass, &pass->window->counts, path);
	uint64_t value = rscope_field_get(field, item);
	/* It starts again with the agent, and with a group that was forgotten. */
	bool restarted = !count || count->run != pass->run || value < count->previous;

	if (!count || pass->purpose == LOOK_FOR_RESTART) {
		pass->restarted |= restarted;
	} else if (pass->purpose == SHOW) {
		rscope_field_set(field, item, count->sum);
	} else {
		if (pass->purpose == INSIDE)
			count->sum += value - (restarted || pass->restarted ? 0 : count->previous);
		count->previous = value;
		count->run = pass->run;
	}
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */
static uint64_t identify(const struct rscope_schema *schema, const void *item, uint64_t path)
{
	rscope_for_each_field(field, schema) {
		const char *place = rscope_field_place(field, item);

		if (!field->identifies)
			continue;
		if (field->type == RSCOPE_FIELD_OBJECT)
			path = identify(field->of, place, path);
		else
			path = rscope_digest(path, place,
					     field->type == RSCOPE_FIELD_TEXT ? strlen(place) + 1
									      : field->size);
	}
	return path;
}

static void pass_object(struct pass *pass, const struct rscope_schema *schema, void *item,
			uint64_t path);

/* One that was away, or of which any count has gone back, is new. */
static void remember(struct pass *pass, const struct rscope_field *list, void *item, uint64_t path)
{
	struct row *row = find(pass, &pass->window->rows, path);
	struct pass look = *pass;

	if (!row)
		return;
	look.purpose = LOOK_FOR_RESTART;
	look.restarted = row->seen_in + 1 != pass->window->snapshots;
	pass_object(&look, list->of, item, path);
	look.purpose = pass->purpose;
	pass_object(&look, list->of, item, path);
	pass->err = look.err;
	memcpy(&row->item, item, list->of->size);
	row->list = list;
	row->seen_in = pass->window->snapshots;
	row->was_inside |= pass->purpose == INSIDE;
}

static void recall(struct pass *pass, const struct rscope_field *list, void *parent)
{
	const struct row *row;
	void *item;

	rscope_empty_list(list, parent);
	rscope_hash_for_each(row, &pass->window->rows) {
		if (row->list != list || !row->was_inside)
			continue;
		item = rscope_add_item(list, parent, 0, NULL);
		if (!item) {
			pass->err = -ENOMEM;
			return;
		}
		memcpy(item, &row->item, list->of->size);
		rscope_for_each_field(field, list->of)
			if (field->fleeting && row->seen_in != pass->window->snapshots)
				rscope_field_set(field, item, 0);
	}
}

static void pass_items(struct pass *pass, const struct rscope_field *list, void *parent,
		       uint64_t path)
{
	if (list->remembered && pass->purpose == SHOW)
		recall(pass, list, parent);
	for (size_t i = 0; i < rscope_item_count(list, parent); i++) {
		void *item = rscope_item_at(list, parent, i);

		if (item && list->remembered && pass->purpose != SHOW)
			remember(pass, list, item, identify(list->of, item, path));
		else if (item)
			pass_object(pass, list->of, item, identify(list->of, item, path));
	}
}

/* QP numbers are reused, so a path cannot name a QP. qps.c follows them. */
static bool holds_qps(const struct rscope_field *field)
{
	return field->of == &rscope_local_qp_schema;
}

static void pass_object(struct pass *pass, const struct rscope_schema *schema, void *item,
			uint64_t path)
{
	struct rscope_reading *reading = item;

	for (size_t i = 0; i < schema->count; i++) {
		const struct rscope_field *field = &schema->fields[i];
		uint64_t further = rscope_digest(path, &i, sizeof(i));

		if (field->internal || field->shared || holds_qps(field) ||
		    !(field->counts || field->of) ||
		    (pass->purpose != SHOW && !rscope_field_is_known(field, item)))
			continue;
		if (field->counts)
			pass_count(pass, field, item, further);
		else if (field->type == RSCOPE_FIELD_OBJECT)
			pass_object(pass, field->of, rscope_field_place(field, item), further);
		else if (field->type != RSCOPE_FIELD_POINTER)
			pass_items(pass, field, item, further);
	}
	if (schema == &rscope_reading_schema && pass->purpose == SHOW && rscope_has_total(reading))
		reading->per_second =
			pass->ns ? (double)reading->gained * 1e9 / (double)pass->ns : NAN;
}

void rscope_add_gains(const struct rscope_schema *schema, void *sum, const void *was,
		      const void *before, const void *now)
{
	rscope_for_each_field(field, schema) {
		if (field->counts)
			rscope_field_set(field, sum,
					 rscope_field_get(field, was) +
						 rscope_elapsed(rscope_field_get(field, before),
								rscope_field_get(field, now)));
		else if (field->type == RSCOPE_FIELD_OBJECT)
			rscope_add_gains(field->of, rscope_field_place(field, sum),
					 rscope_field_place(field, was),
					 rscope_field_place(field, before),
					 rscope_field_place(field, now));
	}
}
/* NOLINTEND(misc-no-recursion) */

#define FIRST_PATH 0xcbf29ce484222325ULL

int rscope_count_window_add(struct rscope_count_window *window, struct rscope_snapshot *snapshot,
			    bool inside)
{
	struct pass pass = { window, inside ? INSIDE : BASELINE, .run = snapshot->run };
	struct row *row;

	window->snapshots++;
	pass_object(&pass, &rscope_snapshot_schema, snapshot, FIRST_PATH);
	rscope_hash_for_each(row, &window->rows)
		if (!row->was_inside && row->seen_in != window->snapshots)
			rscope_hash_remove(&window->rows, row);
	return pass.err;
}

int rscope_count_window_show(struct rscope_count_window *window, struct rscope_snapshot *snapshot,
			     uint64_t ns)
{
	struct pass pass = { window, SHOW, .ns = ns };

	pass_object(&pass, &rscope_snapshot_schema, snapshot, FIRST_PATH);
	return pass.err;
}
