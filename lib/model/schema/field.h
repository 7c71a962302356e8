/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each kind of thing in a snapshot has one table of fields. JSON out and in, windows, copies,
 * Prometheus, top's plain columns and the reference page all walk those tables.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/list.h"

enum rscope_field_type {
	RSCOPE_FIELD_NUMBER, /* unsigned, of any width */
	RSCOPE_FIELD_FLAG,
	RSCOPE_FIELD_REAL, /* NAN if it was not measured */
	RSCOPE_FIELD_TIME, /* on the snapshot's clock; 0 is never */
	RSCOPE_FIELD_NAME, /* an enum */
	RSCOPE_FIELD_BITS, /* a set of the numbers 0 to 63 */
	RSCOPE_FIELD_TEXT,
	RSCOPE_FIELD_CONSTANT, /* points to text that lasts as long as the program */
	RSCOPE_FIELD_ADDRESS,
	RSCOPE_FIELD_MAC,
	RSCOPE_FIELD_INTERFACE,
	RSCOPE_FIELD_BUCKETS, /* of a struct rscope_slim_histogram */
	RSCOPE_FIELD_OBJECT,  /* with no name, its fields stand among its parent's */
	RSCOPE_FIELD_POINTER, /* to an object that its parent owns, or NULL */
	RSCOPE_FIELD_LIST,    /* an RSCOPE_LIST */
	RSCOPE_FIELD_ARRAY,   /* whose items are those that are known */
};

struct rscope_field;

/* @item is always the struct whose table has the field. */
typedef bool rscope_known(const void *item, const struct rscope_field *field);

struct rscope_schema {
	const char *name; /* its heading in the reference; NULL to list its keys in its parent's */
	const struct rscope_field *fields;
	size_t count;
	size_t size;
	bool (*known)(const void *item);   /* optional: an item that is not is null */
	int (*mend)(void *item);	   /* optional: after reading. Returns 0 or -ENOMEM. */
	const struct rscope_schema *whole; /* if this has only its first fields */
};

struct rscope_field {
	const char *name;  /* the JSON key */
	const char *label; /* for a person */
	const char *help;
	const char
		*metric;   /* for Prometheus; a reading gives its total, and a time is in seconds */
	const char *title; /* of its column in top */

	/* Where it lives. One with no size is only derived. */
	const struct rscope_schema *of;
	const char *(*name_of)(unsigned int value);
	double (*derive)(const void *item); /* NAN if it has no value */
	const char *(*describe)(const void *item);
	const uint16_t *(*counted)(
		const void *item); /* a list that is written in its count's place */
	uint64_t most;		   /* the greatest value that is read; 0 for whatever fits */
	enum rscope_field_type type;
	uint32_t offset;
	uint32_t size;

	/* When it is null. */
	uint32_t known_flag; /* one more than the offset of a bool that says so */
	rscope_known *known;
	void (*read_nothing)(void *item); /* for a value that is null or false */
	uint64_t none;
	bool optional; /* when it is @none, or empty */
	bool of_agent; /* otherwise it depends on when tables were read, as a report must not */

	/* What a window makes of it. Otherwise it is as it last was. */
	bool counts;	 /* it only grows, and the window has its gain */
	bool identifies; /* its item, from one snapshot to the next */
	bool remembered; /* a list that has all items that were there at any time */
	bool fleeting;	 /* it is 0 once its item has gone */

	/* Where it goes. */
	bool internal; /* not to JSON */
	bool unread;   /* not back from it */
	bool omitted;  /* left out of it, in place of null */
	bool shared;   /* items are pointers to what the snapshot does not own */
	bool by_name;  /* a list as an object: each item's first field is the second's key */
	bool bare;     /* a list of each item's only field */
	bool headline; /* Prometheus has it for each peer and QP */
};

/* Any RSCOPE_LIST. */
struct __attribute__((may_alias)) rscope_any_list {
	void *items;
	size_t count;
	size_t room;
};

#define rscope_for_each_field(field, schema)                        \
	for (const struct rscope_field *(field) = (schema)->fields; \
	     (field) && (field) < (schema)->fields + (schema)->count; (field)++)

static inline void *rscope_field_place(const struct rscope_field *field, const void *item)
{
	return (char *)item + field->offset;
}

/* For a field that is stored as an integer. A value that is too great is cut down. */
uint64_t rscope_field_get(const struct rscope_field *field, const void *item);
void rscope_field_set(const struct rscope_field *field, void *item, uint64_t value);

/* For a NAME, a TEXT or a CONSTANT. It may be NULL. */
const char *rscope_field_text(const struct rscope_field *field, const void *item);

/* For a NUMBER or a FLAG, stored or derived. */
uint64_t rscope_field_number(const struct rscope_field *field, const void *item);
double rscope_field_real(const struct rscope_field *field, const void *item);

/* For an OBJECT or a POINTER. */
void *rscope_field_object(const struct rscope_field *field, const void *item);

/* Whether it has a value, and so is not null. */
bool rscope_field_is_known(const struct rscope_field *field, const void *item);

/* For a LIST or an ARRAY. An ARRAY's count is its room, and its empty places give NULL. */
size_t rscope_item_count(const struct rscope_field *field, const void *item);
void *rscope_item_at(const struct rscope_field *field, const void *item, size_t index);

/* Owns what shared items point to, for a snapshot that was read or copied. */
struct rscope_pool {
	RSCOPE_LIST(struct {
		const struct rscope_schema *schema;
		void *item;
	})
	blocks;
};

/*
 * Adds an item of zeroes to a LIST, or gives an ARRAY's item @index. Returns NULL if there is no
 * memory for it.
 */
void *rscope_add_item(const struct rscope_field *field, void *item, size_t index,
		      struct rscope_pool *pool);

void rscope_empty_list(const struct rscope_field *field, void *item);
void rscope_pool_clear(struct rscope_pool *pool);

/* Frees all that @item owns, and leaves its lists empty. */
void rscope_release(const struct rscope_schema *schema, void *item);

/* A copy that shares nothing. Returns 0 or -ENOMEM, and must be released either way. */
int rscope_copy(const struct rscope_schema *schema, void *to, const void *from,
		struct rscope_pool *pool);

extern const struct rscope_schema rscope_snapshot_schema, rscope_flow_schema,
	rscope_flow_name_schema, rscope_totals_schema, rscope_peer_schema, rscope_group_schema,
	rscope_pause_schema, rscope_owner_schema, rscope_reading_schema, rscope_host_schema,
	rscope_port_schema, rscope_gid_schema, rscope_probe_schema, rscope_local_qp_schema,
	rscope_qp_peer_schema, rscope_work_counts_schema, rscope_failed_verb_schema,
	rscope_failed_connect_schema, rscope_process_schema, rscope_socket_schema,
	rscope_llc_schema, rscope_ends_schema, rscope_chronicle_schema, rscope_point_schema,
	rscope_segment_schema, rscope_control_schema;
