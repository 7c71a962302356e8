// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/json/sink.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>

#define REAL_DIGITS 6
#define LONGEST_WORD 256

void rscope_sink_init(struct rscope_sink *sink, FILE *out)
{
	sink->out = out;
	sink->at = sink->bytes;
	sink->err = 0;
}

void rscope_sink_flush(struct rscope_sink *sink)
{
	fwrite_unlocked(sink->bytes, 1, sink->at - sink->bytes, sink->out);
	sink->at = sink->bytes;
}

static int take_dumped(const char *bytes, size_t size, void *context)
{
	while (size--)
		rscope_sink_char(context, *bytes++);
	return 0;
}

static void put_json(struct rscope_sink *sink, json_t *value)
{
	if (value)
		json_dump_callback(value, take_dumped, sink,
				   JSON_ENCODE_ANY | JSON_REAL_PRECISION(REAL_DIGITS));
	else
		sink->err = -ENOMEM;
	json_decref(value);
}

void rscope_sink_text(struct rscope_sink *sink, const char *text)
{
	const char *end = text;

	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
		end++;
	if (*end || end - text > LONGEST_WORD)
		put_json(sink, json_string(text));
	else
		rscope_sink_word(sink, text);
}

/* Returns false for what is out of the usual range, or so near a tie that rounding could err. */
static bool round_real(double value, char digits[REAL_DIGITS], int *exponent)
{
	static const double powers[] = { 1e0, 1e1, 1e2,	 1e3,  1e4,  1e5,  1e6, 1e7,
					 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14 };
	int power = 0, shift;
	uint64_t whole;

	if (!(value >= 1 && value < powers[RSCOPE_ARRAY_SIZE(powers) - 1]))
		return false;
	while (value >= powers[power + 1])
		power++;
	shift = REAL_DIGITS - 1 - power;
	value = shift >= 0 ? value * powers[shift] : value / powers[-shift];
	whole = (uint64_t)value;
	value -= (double)whole;
	whole += value > 0.5;
	if (fabs(value - 0.5) < 1e-6 || (double)whole >= powers[REAL_DIGITS])
		return false;
	rscope_put_decimal(digits, whole);
	*exponent = power;
	return true;
}

void rscope_sink_real(struct rscope_sink *sink, double value)
{
	int exponent, before_point, count = REAL_DIGITS;
	char digits[REAL_DIGITS];

	if (value == 0 && !signbit(value)) {
		rscope_sink_put(sink, "0.0");
		return;
	}
	if (!round_real(value, digits, &exponent)) {
		put_json(sink, json_real(value));
		return;
	}
	before_point = exponent < REAL_DIGITS ? exponent + 1 : 1;
	while (count > before_point && digits[count - 1] == '0')
		count--;
	for (int i = 0; i < count; i++) {
		if (i == before_point)
			rscope_sink_char(sink, '.');
		rscope_sink_char(sink, digits[i]);
	}
	if (exponent >= REAL_DIGITS) {
		rscope_sink_char(sink, 'e');
		rscope_sink_number(sink, exponent);
	} else if (count == before_point) {
		rscope_sink_put(sink, ".0");
	}
}
