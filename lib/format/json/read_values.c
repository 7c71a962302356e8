// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/json/read_values.h"

#include <math.h>
#include <search.h>
#include <string.h>

#include "model/filter.h"

#define MAX_LASTING_TEXTS 4096

uint64_t rscope_get_number(const json_t *object, const char *key)
{
	json_int_t number = json_integer_value(json_object_get(object, key));

	return number > 0 ? number : 0;
}

double rscope_get_real(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	return json_is_number(number) ? fmin(fabs(json_number_value(number)), 1e18) : NAN;
}

bool rscope_get_flag(const json_t *object, const char *key)
{
	const json_t *flag = json_object_get(object, key);

	return json_is_true(flag);
}

uint64_t rscope_get_time(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	uint64_t ns;

	/* The earliest time that there is must not read as "never". */
	return text && rscope_time_parse(text, &ns) ? rscope_max(ns, 1) : 0;
}

uint8_t rscope_get_priority(const json_t *object)
{
	const json_t *priority = json_object_get(object, "priority");

	return json_is_integer(priority) ? rscope_get_number(object, "priority") % RSCOPE_PRIORITIES
					 : RSCOPE_LINK_PAUSE;
}

struct rscope_addr rscope_to_address(const json_t *string)
{
	struct rscope_prefix prefix;

	if (!rscope_hosts_parse(json_string_value(string) ?: "", &prefix))
		return (struct rscope_addr){ 0 };
	return prefix.addr;
}

void rscope_copy_text(char *to, size_t size, const char *text)
{
	snprintf(to, size, "%s", text ?: "");
	if (*to)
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

	rscope_copy_text(defused, sizeof(defused), text);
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
