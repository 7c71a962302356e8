/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading one member of a JSON object. None of these fails: what is not there is 0 or empty. */
#pragma once

#include <jansson.h>

#include "model/snapshot.h"

uint64_t rscope_get_number(const json_t *object, const char *key);

/* NAN if it is not there. */
double rscope_get_real(const json_t *object, const char *key);
bool rscope_get_flag(const json_t *object, const char *key);
uint64_t rscope_get_time(const json_t *object, const char *key);

/* RSCOPE_LINK_PAUSE if it has none. */
uint8_t rscope_get_priority(const json_t *object);
struct rscope_addr rscope_to_address(const json_t *string);

/* Cut to fit, and defused. */
void rscope_copy_text(char *to, size_t size, const char *text);
#define rscope_get_text(array, object, key) \
	rscope_copy_text(array, sizeof(array), json_string_value(json_object_get(object, key)))

/* A defused copy that lasts as long as the program. Past a few thousand, it is "?". */
const char *rscope_lasting_text(const char *text);

/* Sets @result to the first value below @count that @name_of gives this name, or else to 0. */
#define rscope_get_named(result, object, key, name_of, count)                        \
	do {                                                                         \
		const char *name_ = json_string_value(json_object_get(object, key)); \
		(result) = 0;                                                        \
		for (int i_ = (count)-1; name_ && i_ >= 0; i_--)                     \
			if (!strcmp(name_, name_of(i_) ?: ""))                       \
				(result) = i_;                                       \
	} while (0)

/* The host's parts. rscope_import_host() returns 0 or -ENOMEM. */
struct rscope_owner rscope_get_owner(const json_t *object);
void rscope_import_local_qp(struct rscope_local_qp *qp, const json_t *object);
int rscope_import_host(struct rscope_host *host, const json_t *report);

/* Rate control's part. Returns 0 or -ENOMEM. */
int rscope_import_control(struct rscope_control *control, const json_t *report);
