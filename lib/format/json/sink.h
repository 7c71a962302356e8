/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* JSON's plain values into a buffer, as jansson would write them. stdio costs too much a call. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "util/text.h"

#define RSCOPE_SINK_BYTES (32 * 1024)

struct rscope_sink {
	FILE *out;
	char *at;
	int err;
	char bytes[RSCOPE_SINK_BYTES];
};

void rscope_sink_init(struct rscope_sink *sink, FILE *out);
void rscope_sink_flush(struct rscope_sink *sink);

/* Where up to @size bytes can go. The caller then moves ->at past those that it wrote. */
static inline char *rscope_sink_room(struct rscope_sink *sink, size_t size)
{
	if (size > (size_t)(sink->bytes + sizeof(sink->bytes) - sink->at))
		rscope_sink_flush(sink);
	return sink->at;
}

/* For text that is short and needs no escaping. */
static inline void rscope_sink_put(struct rscope_sink *sink, const char *text)
{
	size_t length = strlen(text);

	sink->at = mempcpy(rscope_sink_room(sink, length), text, length);
}

static inline void rscope_sink_char(struct rscope_sink *sink, char character)
{
	*rscope_sink_room(sink, 1) = character;
	sink->at++;
}

static inline void rscope_sink_number(struct rscope_sink *sink, uint64_t value)
{
	if (value < 10)
		rscope_sink_char(sink, (char)('0' + value));
	else
		sink->at = rscope_put_decimal(rscope_sink_room(sink, sizeof("9223372036854775807")),
					      rscope_min(value, INT64_MAX));
}

/* For words of our own, and addresses and times, none of which needs escaping. */
static inline void rscope_sink_word(struct rscope_sink *sink, const char *word)
{
	size_t length = strlen(word);
	char *at = rscope_sink_room(sink, length + 2);

	*at = '"';
	at = mempcpy(at + 1, word, length);
	*at = '"';
	sink->at = at + 1;
}

void rscope_sink_text(struct rscope_sink *sink, const char *text);

/* To six significant digits. */
void rscope_sink_real(struct rscope_sink *sink, double value);
