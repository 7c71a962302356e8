/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For small documents that are no part of a snapshot. json_pack() passes on a NULL for no memory.
 */
#pragma once

#include <errno.h>
#include <jansson.h>

#include "util/text.h"

static inline json_t *number(uint64_t value)
{
	return json_integer((json_int_t)rscope_min(value, INT64_MAX));
}

static inline json_t *number_if(bool known, uint64_t value)
{
	return known ? number(value) : json_null();
}

static inline json_t *address(const struct rscope_addr *addr)
{
	return json_string(rscope_addr_text(addr).s);
}

/* It takes over its arguments, and gives NULL if either is. */
static inline json_t *then(json_t *array, json_t *value)
{
	if (!json_array_append_new(array, value))
		return array;
	json_decref(array);
	return NULL;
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
