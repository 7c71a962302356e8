// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The choice of a budget, on fixed curves. */
#include "host/cache/probe.h"
#include "rig.h"

#define M (1 << 20)
#define NO_KNEE 0

/* The costs are those at 1M, 1.5M, 2M, 3M, 4M, 6M and so on. */
#define KNEE(...) knee((double[]){ __VA_ARGS__ }, RSCOPE_ARRAY_SIZE(((double[]){ __VA_ARGS__ })))

static uint64_t knee(const double *costs, size_t count)
{
	struct rscope_cache_curve curve = { .count = count };
	const struct rscope_cache_point *found;

	for (size_t i = 0; i < count; i++)
		curve.points[i] =
			(struct rscope_cache_point){ (i % 2 ? 3ULL : 2ULL) * M / 2 << i / 2,
						     costs[i] };
	found = rscope_cache_knee(&curve);
	return found ? found->bytes : NO_KNEE;
}

static void a_step_gives_the_size_before_it(void **state)
{
	assert_int_equal(KNEE(24, 24, 24, 24, 24, 24, 24, 63, 63, 63, 63, 63), 8 * M);
}

static void a_slope_gives_its_foot(void **state)
{
	assert_int_equal(KNEE(24, 24, 24, 24, 25, 30, 36, 45, 55, 62, 63, 63, 63, 63), 4 * M);
}

static void the_last_level_is_chosen_though_an_inner_one_has_the_larger_step(void **state)
{
	assert_int_equal(KNEE(8, 8, 8, 40, 40, 41, 41, 42, 42, 60, 63, 63, 63, 63), 16 * M);
}

static void a_spike_is_not_the_knee(void **state)
{
	assert_int_equal(KNEE(24, 24, 24, 70, 24, 24, 24, 63, 63, 63, 63, 63), 8 * M);
	assert_int_equal(KNEE(24, 24, 24, 24, 24, 70, 24, 24, 24, 24, 24), NO_KNEE);
	assert_int_equal(KNEE(24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 70), NO_KNEE);
}

/* Measured on a busy host, whose cache has 32M. */
static void a_dip_in_the_cost_of_memory_is_not_a_cache(void **state)
{
	assert_int_equal(
		KNEE(63, 65, 64, 69, 71, 62, 74, 79, 84, 112, 122, 136, 104, 118, 126, 130, 154),
		6 * M);
}

static void a_curve_that_hardly_climbs_has_no_knee(void **state)
{
	assert_int_equal(KNEE(60, 61, 59, 62, 60, 63, 66, 68, 70, 69, 70), NO_KNEE);
	assert_int_equal(KNEE(90, 80, 70, 60, 50, 40, 30), NO_KNEE);
}

static void a_steady_climb_has_no_knee(void **state)
{
	assert_int_equal(KNEE(20, 23, 26, 30, 35, 40, 46, 53, 61, 70), NO_KNEE);
}

static void too_few_points_have_no_knee(void **state)
{
	assert_int_equal(knee(NULL, 0), NO_KNEE);
	assert_int_equal(KNEE(24), NO_KNEE);
	assert_int_equal(KNEE(24, 63, 63), NO_KNEE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_step_gives_the_size_before_it),
		cmocka_unit_test(a_slope_gives_its_foot),
		cmocka_unit_test(the_last_level_is_chosen_though_an_inner_one_has_the_larger_step),
		cmocka_unit_test(a_spike_is_not_the_knee),
		cmocka_unit_test(a_dip_in_the_cost_of_memory_is_not_a_cache),
		cmocka_unit_test(a_curve_that_hardly_climbs_has_no_knee),
		cmocka_unit_test(a_steady_climb_has_no_knee),
		cmocka_unit_test(too_few_points_have_no_knee),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
