// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tables of fields leave nothing out, and a snapshot comes back from JSON, or a copy, whole. */
#include <bpf/btf.h>
#include <stdio.h>

#include "format/format.h"
#include "format/json/read.h"
#include "random.h"
#include "rig.h"

#define ITEMS 2

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest. */
static bool is_declared(const struct rscope_schema *schema, size_t offset)
{
	rscope_for_each_field(field, schema) {
		if (field->known_flag == offset + 1)
			return true;
		if (offset < field->offset)
			continue;
		if (field->type == RSCOPE_FIELD_OBJECT
			    ? is_declared(field->of, offset - field->offset)
			    : offset < field->offset + field->size)
			return true;
	}
	return false;
}

/* The compiler's own description of this file's types. */
static struct btf *types;

static void assert_declared(const struct rscope_schema *schema, int type_id, size_t start)
{
	const struct btf_type *type = btf__type_by_id(types, type_id);

	assert_true(btf_vlen(type) > 0);
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		int member_id = btf__resolve_type(types, member->type);
		size_t offset = start + btf_member_bit_offset(type, i) / 8;

		if (btf_is_struct(btf__type_by_id(types, member_id)))
			assert_declared(schema, member_id, offset);
		else if (!is_declared(schema, offset))
			fail_msg("%s of %s is in no table",
				 btf__name_by_offset(types, member->name_off),
				 btf__name_by_offset(types, type->name_off));
	}
}

static void assert_covered(const char *name, const struct rscope_schema *schema)
{
	int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);

	assert_true(id > 0);
	assert_declared(schema, id, 0);
}

static const struct rscope_schema *schema_of(const struct rscope_schema *parent, const char *name)
{
	rscope_for_each_field(field, parent)
		if (field->name && !strcmp(field->name, name))
			return field->of;
	fail_msg("no field %s", name);
	return parent;
}

static void every_member_is_in_its_table(void **state)
{
	const struct rscope_schema *snapshot = &rscope_snapshot_schema,
				   *control = &rscope_control_schema;

	types = btf__parse_elf("/proc/self/exe", NULL);
	assert_non_null(types);
	assert_covered("rscope_snapshot", snapshot);
	assert_covered("rscope_flow", &rscope_flow_schema);
	assert_covered("rscope_iwarp", schema_of(&rscope_flow_schema, "iwarp"));
	assert_covered("rscope_finding", schema_of(snapshot, "findings"));
	assert_covered("rscope_event", schema_of(snapshot, "events"));
	assert_covered("rscope_group", &rscope_group_schema);
	assert_covered("rscope_member", schema_of(&rscope_group_schema, "members"));
	assert_covered("rscope_group_port", schema_of(&rscope_group_schema, "interfaces"));
	assert_covered("rscope_pause", &rscope_pause_schema);
	assert_covered("rscope_port", &rscope_port_schema);
	assert_covered("rscope_gid", schema_of(&rscope_port_schema, "gids"));
	assert_covered("rscope_local_qp", &rscope_local_qp_schema);
	assert_covered("rscope_failed_verb", &rscope_failed_verb_schema);
	assert_covered("rscope_failed_connect", &rscope_failed_connect_schema);
	assert_covered("rscope_probe", &rscope_probe_schema);
	assert_covered("rscope_probe_direction", schema_of(&rscope_probe_schema, "directions"));
	assert_covered("rscope_process", &rscope_process_schema);
	assert_covered("rscope_socket", &rscope_socket_schema);
	assert_covered("rscope_limit", schema_of(control, "limits"));
	assert_covered("rscope_inflow", schema_of(control, "inflows"));
	assert_covered("rscope_outflow", schema_of(control, "outflows"));
	assert_covered("rscope_offloaded", schema_of(control, "offloaded"));
	assert_covered("rscope_replicated", schema_of(control, "groups"));
	assert_covered("rscope_replica", schema_of(control, "members"));
	btf__free(types);
}

struct filler {
	uint64_t *random;
	struct rscope_pool pool;
	unsigned int texts; /* each differs, since some are keys */
};

static void fill(struct filler *filler, const struct rscope_schema *schema, void *item);

/* Several values may have one name, and the first of them is what is read. */
static uint64_t any_name(uint64_t *random, const struct rscope_field *field)
{
	uint32_t value = random_between(random, 1, field->most ?: 1);

	while (value && field->name_of(value - 1) &&
	       !strcmp(field->name_of(value), field->name_of(value - 1)))
		value--;
	return value;
}

static void fill_buckets(uint64_t *random, struct rscope_slim_histogram *slim)
{
	struct rscope_histogram whole = {
		.samples = 7, .sum_ns = 7000, .min_ns = 100, .max_ns = 9000
	};

	whole.buckets[random_between(random, 0, 50)] = 3;
	whole.buckets[random_between(random, 51, 99)] = 4;
	assert_int_equal(rscope_slim_copy(slim, &whole), 0);
}

static void fill_field(struct filler *filler, const struct rscope_field *field, void *item)
{
	uint32_t number = random_between(filler->random, 1, field->most ?: 250);
	void *place = rscope_field_place(field, item);

	switch (field->type) {
	case RSCOPE_FIELD_NUMBER:
	case RSCOPE_FIELD_BITS:
		rscope_field_set(field, item, number);
		break;
	case RSCOPE_FIELD_FLAG:
		rscope_field_set(field, item, number & 1);
		break;
	case RSCOPE_FIELD_REAL:
		*(double *)place = number / 4.0;
		break;
	case RSCOPE_FIELD_TIME:
		rscope_field_set(field, item, 1700000000 * SECOND + number * US);
		break;
	case RSCOPE_FIELD_NAME:
		rscope_field_set(field, item, any_name(filler->random, field));
		break;
	case RSCOPE_FIELD_TEXT:
		snprintf(place, field->size, "\"\\é%u", ++filler->texts % 1000);
		break;
	case RSCOPE_FIELD_CONSTANT:
		*(const char **)place =
			rscope_lasting_text(rscope_count_text(++filler->texts, "word").s);
		break;
	case RSCOPE_FIELD_ADDRESS:
	case RSCOPE_FIELD_MAC:
		memset(place, 1 + (int)number % 100, field->size);
		break;
	case RSCOPE_FIELD_INTERFACE:
		rscope_field_set(field, item, number % ITEMS);
		break;
	case RSCOPE_FIELD_BUCKETS:
		fill_buckets(filler->random, place);
		break;
	case RSCOPE_FIELD_POINTER:
		*(void **)place = calloc(1, field->of->size);
		fill(filler, field->of, *(void **)place);
		break;
	case RSCOPE_FIELD_OBJECT:
		fill(filler, field->of, place);
		break;
	case RSCOPE_FIELD_LIST:
	case RSCOPE_FIELD_ARRAY:
		for (size_t i = 0; i < ITEMS; i++)
			fill(filler, field->of, rscope_add_item(field, item, i, &filler->pool));
		break;
	}
}

static void fill(struct filler *filler, const struct rscope_schema *schema, void *item)
{
	rscope_for_each_field(field, schema) {
		if (field->known_flag)
			((bool *)item)[field->known_flag - 1] = true;
		if (!field->internal && !field->unread && (field->size || field->of))
			fill_field(filler, field, item);
	}
	if (schema->mend)
		assert_int_equal(schema->mend(item), 0);
}

static size_t compared;

static void assert_same(const struct rscope_schema *schema, const void *a, const void *b);

static void assert_same_items(const struct rscope_field *field, const void *a, const void *b)
{
	assert_int_equal(rscope_item_count(field, a), rscope_item_count(field, b));
	for (size_t i = 0; i < rscope_item_count(field, a); i++)
		assert_same(field->of, rscope_item_at(field, a, i), rscope_item_at(field, b, i));
}

/* It compares memory, and not what would be written of it. */
static void assert_same(const struct rscope_schema *schema, const void *a, const void *b)
{
	assert_int_equal(!a, !b);
	if (!a || !b)
		return;
	rscope_for_each_field(field, schema) {
		const void *one = rscope_field_place(field, a),
			   *other = rscope_field_place(field, b);

		if (field->internal || field->unread || (field->known && !field->known(a, field)))
			continue;
		if (field->type == RSCOPE_FIELD_BUCKETS) {
			struct rscope_histogram wide[] = { rscope_widen(one), rscope_widen(other) };

			assert_memory_equal(&wide[0], &wide[1], sizeof(*wide));
		} else if (field->type == RSCOPE_FIELD_LIST || field->type == RSCOPE_FIELD_ARRAY) {
			assert_same_items(field, a, b);
		} else if (field->of) {
			assert_same(field->of, rscope_field_object(field, a),
				    rscope_field_object(field, b));
		} else if (field->type == RSCOPE_FIELD_TEXT) {
			assert_string_equal(rscope_field_text(field, a),
					    rscope_field_text(field, b));
		} else if (memcmp(one, other, field->size) != 0) {
			fail_msg("%s differs", field->name);
		}
		compared++;
	}
}
/* NOLINTEND(misc-no-recursion) */

static void fill_snapshot(struct filler *filler, struct rscope_snapshot *snapshot)
{
	rscope_snapshot_name_interface(snapshot, 0, "eth0", "tc");
	rscope_snapshot_name_interface(snapshot, 1, "eth1", NULL);
	fill(filler, &rscope_snapshot_schema, snapshot);
}

static json_t *report_of(const struct rscope_snapshot *snapshot, bool one_line)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);
	json_t *report;

	assert_int_equal(rscope_write_json(out, snapshot, one_line), 0);
	fclose(out);
	report = json_loads(text, 0, NULL);
	assert_non_null(report);
	free(text);
	return report;
}

static void a_full_snapshot_comes_back_from_json(uint64_t *random)
{
	struct rscope_snapshot original = { 0 }, back = { 0 };
	struct filler filler = { .random = random };
	struct rscope_pool pool = { 0 };
	json_t *report;

	fill_snapshot(&filler, &original);
	report = report_of(&original, random_chance(random, 50));
	assert_int_equal(rscope_read_json(&back, &pool, report), 0);
	compared = 0;
	assert_same(&rscope_snapshot_schema, &original, &back);
	assert_true(compared > 1000);
	assert_true(back.flows.items[0]->stuck.rounds && back.host.qps.count == ITEMS);
	json_decref(report);
	rscope_snapshot_free(&original);
	rscope_snapshot_free(&back);
	rscope_pool_clear(&filler.pool);
	rscope_pool_clear(&pool);
}

/* The sanitizer would see anything that the copy still shared. */
static void a_copy_outlives_its_original(uint64_t *random)
{
	struct rscope_snapshot original = { 0 }, copy;
	struct filler filler = { .random = random };
	struct rscope_pool pool = { 0 };
	json_t *before, *after;

	fill_snapshot(&filler, &original);
	before = report_of(&original, true);
	assert_int_equal(rscope_copy(&rscope_snapshot_schema, &copy, &original, &pool), 0);
	assert_same(&rscope_snapshot_schema, &original, &copy);
	rscope_snapshot_free(&original);
	rscope_pool_clear(&filler.pool);
	after = report_of(&copy, true);
	assert_true(json_equal(before, after));
	json_decref(before);
	json_decref(after);
	rscope_snapshot_free(&copy);
	rscope_pool_clear(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_is_in_its_table),
		PROPERTY(a_full_snapshot_comes_back_from_json, 30),
		PROPERTY(a_copy_outlives_its_original, 5),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
