/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the JSON report are built with. */
#pragma once

#include <errno.h>
#include <jansson.h>
#include <math.h>

#include "model/snapshot.h"
#include "model/throttle.h"

/*
 * A builder returns NULL when memory runs out, and json_pack() passes that on. Lists are written an
 * item at a time, so that memory does not grow with the number of flows.
 */
typedef json_t *builder(const struct rscope_snapshot *snapshot, size_t index);

static inline json_t *number(uint64_t value)
{
	return json_integer((json_int_t)rscope_min(value, INT64_MAX));
}

static inline json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static inline json_t *text_or_null(const char *text)
{
	return text && *text ? json_string(text) : json_null();
}

static inline json_t *address(const struct rscope_addr *addr)
{
	return json_string(rscope_addr_text(addr).s);
}

static inline json_t *moment(const struct rscope_snapshot *snapshot, uint64_t ns)
{
	return ns ? json_string(rscope_time_text(rscope_wall_time(snapshot, ns)).s) : json_null();
}

/* These three take over their arguments, and give NULL if either is. */
static inline json_t *with(json_t *object, const char *key, json_t *value)
{
	if (!json_object_set_new(object, key, value))
		return object;
	json_decref(object);
	return NULL;
}

static inline json_t *then(json_t *array, json_t *value)
{
	if (!json_array_append_new(array, value))
		return array;
	json_decref(array);
	return NULL;
}

static inline json_t *joined(json_t *object, json_t *more)
{
	if (!json_object_update_new(object, more))
		return object;
	json_decref(object);
	return NULL;
}

static inline json_t *real_or_null(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

/* A command's whole output. It takes over @value, and returns 0 or -ENOMEM. */
static inline int dump_json(FILE *out, json_t *value)
{
	if (!value)
		return -ENOMEM;
	json_dumpf(value, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(value);
	return 0;
}

/* The host's parts. */
builder rscope_json_port, rscope_json_event, rscope_json_process, rscope_json_socket;
json_t *rscope_json_host(const struct rscope_host *host);
json_t *rscope_json_owner(const struct rscope_owner *owner);
json_t *rscope_json_local_qp(const struct rscope_snapshot *snapshot,
			     const struct rscope_local_qp *qp);

/* Rate control's. */
json_t *rscope_json_limit(const struct rscope_limit *limit);
json_t *rscope_json_rows(const struct rscope_control *control, enum rscope_throttle_kind kind);
json_t *rscope_json_control(const struct rscope_control *control);
