// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The quick ways of writing values, against the libraries that they stand in for. */
#include <jansson.h>
#include <math.h>

#include "format/json/sink.h"
#include "rig.h"

static struct rscope_sink sink;

static void assert_written_as(json_t *value)
{
	char *expected = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));

	*sink.at = '\0';
	assert_string_equal(sink.bytes, expected);
	rscope_sink_init(&sink, NULL);
	free(expected);
	json_decref(value);
}

static void check_real(double value)
{
	rscope_sink_real(&sink, value);
	assert_written_as(json_real(value));
}

static void reals_are_as_jansson_writes_them(void **state)
{
	static const double edges[] = { 0,	  -0.0,	    1,	      -1.5,	1.2,	  1.000005,
					1.015625, 1.234565, 9.999994, 9.999995, 9.999996, 2.5 };
	unsigned short seed[3] = { 1 };

	rscope_sink_init(&sink, NULL);
	for (int power = -6; power < 18; power++) {
		for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(edges); i++)
			check_real(edges[i] * pow(10, power));
		for (int i = 0; i < 2000; i++)
			check_real(erand48(seed) * pow(10, power));
	}
}

static void text_is_escaped_where_it_must_be(void **state)
{
	static const char *const texts[] = { "", "eth0/1", "a\"b", "a\\b", "a\nb", "\x7f", "né" };

	rscope_sink_init(&sink, NULL);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(texts); i++) {
		rscope_sink_text(&sink, texts[i]);
		assert_written_as(json_string(texts[i]));
	}
}

static void times_are_right_from_one_day_to_another(void **state)
{
	assert_string_equal(rscope_time_text(0).s, "1970-01-01T00:00:00.000000Z");
	assert_string_equal(rscope_time_text(1709251199999999999).s, "2024-02-29T23:59:59.999999Z");
	assert_string_equal(rscope_time_text(1709251200000001000).s, "2024-03-01T00:00:00.000001Z");
	assert_string_equal(rscope_time_text(UINT64_MAX).s, "2554-07-21T23:34:33.709551Z");
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(reals_are_as_jansson_writes_them),
		cmocka_unit_test(text_is_escaped_where_it_must_be),
		cmocka_unit_test(times_are_right_from_one_day_to_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
