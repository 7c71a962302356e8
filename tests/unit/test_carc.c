// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The control law, in simulation. */
#include "carc_model.h"
#include "random.h"
#include "rig.h"

#define MIB (1ULL << 20)
#define MB 1e6

#define assert_near(value, wanted, part) \
	assert_in_range((uint64_t)(value), (wanted) * (1 - (part)), (wanted) * (1 + (part)))

static struct world world;

/* As between emulated guests: each sender alone is five times too fast for the consumer. */
static void start(int senders)
{
	world = (struct world){ .message_bytes = 16384,
				.step_ns = RSCOPE_MS,
				.speed = MB,
				.ring_messages = WORLD_RING,
				.senders = senders,
				.pool.full_budget = MIB };
	for (int i = 0; i < senders; i++)
		world.sender[i] = (struct world_sender){ .host = i, .offered = 5 * MB };
}

static struct world_result run_for(double seconds)
{
	return world_run(&world, (uint64_t)(seconds * 1e9));
}

/* The bound holds throughout, and the rates are taken once they have settled. */
static struct world_result settle_within_budget(void)
{
	struct world_result settled;

	assert_in_range(run_for(4).peak_backlog, 0, MIB);
	settled = run_for(10);
	assert_in_range(settled.peak_backlog, 0, MIB);
	assert_near(settled.throughput, world.speed, 0.01);
	return settled;
}

static void without_grants_the_backlog_runs_away(void **state)
{
	start(2);
	world.uncontrolled = true;
	assert_true(run_for(2).peak_backlog > 16 * MIB);
}

static void the_rate_follows_the_consumer_down_and_up(void **state)
{
	static const double speeds[] = { MB, MB / 2, 2 * MB, MB / 4, 8 * MB };

	start(2);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(speeds); i++) {
		world.speed = speeds[i];
		assert_near(settle_within_budget().rates[0], speeds[i] / 2, 0.04);
	}
}

static void a_modest_sender_gets_all_that_it_asks_and_the_rest_share_the_rest(void **state)
{
	struct world_result result;

	start(3);
	world.sender[0].offered = 0.1 * MB;
	result = settle_within_budget();
	assert_near(result.rates[0], 0.1 * MB, 0.04);
	assert_near(result.rates[1], 0.45 * MB, 0.04);
	assert_near(result.rates[2], 0.45 * MB, 0.04);
}

static void a_host_gains_nothing_by_more_qps(void **state)
{
	struct world_result result;

	start(4);
	world.pool.full_budget = 4 * MIB;
	world.sender[2].host = world.sender[3].host = 1;
	run_for(30);
	result = run_for(40);
	assert_near(result.rates[0], MB / 2, 0.05);
	for (int i = 1; i < 4; i++)
		assert_near(result.rates[i], MB / 6, 0.08);
}

static void an_idle_sender_gives_its_share_back_and_can_return(void **state)
{
	start(2);
	settle_within_budget();
	assert_int_equal(world.sender[0].qp.share, MIB / 2);
	world.sender[1].offered = 0;
	settle_within_budget();
	assert_false(world.sender[1].qp.active);
	assert_int_equal(world.sender[1].qp.share, MIB / 32);
	assert_int_equal(world.sender[0].qp.share, MIB - MIB / 32);
	world.sender[1].offered = 5 * MB;
	assert_near(settle_within_budget().rates[1], MB / 2, 0.04);
}

static void a_stopped_process_starves_no_other(void **state)
{
	start(2);
	world.sender[0].ignored = true;
	world.sender[1].process = 1;
	world.ring_messages = 512;
	run_for(20);
	assert_near(run_for(10).rates[1], MB, 0.01);
	assert_int_equal(world.sender[0].qp.credit, 0);
	assert_in_range(world.sender[0].qp.rate, 0, MB / 500);
}

static void misses_shrink_the_budget_and_it_grows_back(void **state)
{
	uint64_t least = UINT64_MAX, most = 0;

	start(2);
	world.speed = 8 * MB;
	world.sender[0].offered = world.sender[1].offered = 20 * MB;
	world.pool.full_budget = 8 * MIB;
	run_for(2);
	assert_int_equal(world.pool.budget, 8 * MIB);

	/* Another program takes most of the cache. Half of the budget is what is kept filled. */
	world.cache_bytes = MIB;
	run_for(5);
	for (int i = 0; i < 50; i++) {
		assert_near(run_for(0.1).throughput, 8 * MB, 0.03);
		least = rscope_min(least, world.pool.budget);
		most = rscope_max(most, world.pool.budget);
	}
	assert_in_range(least, MIB, 2 * MIB);
	assert_in_range(most, least + 1, 3 * MIB);

	world.cache_bytes = 0;
	run_for(4);
	assert_int_equal(world.pool.budget, 8 * MIB);
}

static void misses_that_no_backlog_explains_leave_the_budget_alone(void **state)
{
	start(1);
	world.sender[0].offered = MB / 2;
	world.cache_bytes = 1;
	run_for(5);
	assert_true(world.pool.llc_misses > 30000);
	assert_int_equal(world.pool.budget, MIB);
}

static void endless_misses_leave_an_eighth(void **state)
{
	start(1);
	world.cache_bytes = 1;
	world.pool.full_budget = 4 * MIB;
	run_for(10);
	assert_int_equal(world.pool.budget, MIB / 2);
	assert_near(run_for(5).throughput, MB, 0.02);
}

static void restart_with_a_full_ring(uint64_t seen_bytes)
{
	start(1);
	world.ring_messages = 8 * MIB / world.message_bytes;
	world.uncontrolled = true;
	assert_int_equal(run_for(5).peak_backlog, 8 * MIB);
	world_restart_agent(&world, seen_bytes);
}

/* A full ring takes a message for each that is processed, which looks like no backlog at all. */
static void a_backlog_from_before_the_count_began_is_drained(void **state)
{
	for (uint64_t seen = 0; seen <= MIB / 2; seen = 2 * seen + 16384) {
		for (int unheeded_seconds = 0; unheeded_seconds <= 8; unheeded_seconds += 8) {
			restart_with_a_full_ring(seen);
			run_for(unheeded_seconds + 0.01);
			world.uncontrolled = false;
			run_for(2);
			assert_int_equal(world.sender[0].qp.credit, 0);
			assert_near(world.sender[0].qp.rate, MB / 4, 0.15);
			world.speed = 0;
			run_for(1);
			world.speed = MB;
			run_for(12);
			settle_within_budget();
		}
	}
}

static void a_restart_with_no_backlog_costs_under_a_second(void **state)
{
	start(1);
	world.sender[0].offered = MB / 2;
	run_for(5);
	world_restart_agent(&world, 0);
	assert_true(run_for(3).throughput > MB / 2 * 2 / 3);
	assert_near(run_for(3).throughput, MB / 2, 0.04);
}

static void a_pause_does_not_end_the_search_for_a_hidden_backlog(void **state)
{
	restart_with_a_full_ring(MIB / 4);
	world.uncontrolled = false;
	world.speed = 0;
	run_for(8);
	world.speed = MB;
	run_for(14);
	settle_within_budget();
}

static void a_user_gains_nothing_by_naming_hosts(void **state)
{
	/* All as the other user's sender, and then each as a host of its own. */
	for (int spread = 0; spread <= 1; spread++) {
		start(WORLD_SENDERS);
		world.pool.full_budget = 4 * MIB;
		world.speed = 4 * MB;
		for (int i = 1; i < WORLD_SENDERS; i++) {
			world.sender[i].user = world.sender[i].process = 1;
			world.sender[i].host = spread * i;
		}
		run_for(30);
		assert_int_equal(world.sender[0].qp.share, 2 * MIB);
		assert_true(run_for(40).rates[0] > 0.95 * world.speed / 2);
	}
}

#define FAST (400 * MB)

/* Two senders overload a consumer that is fast enough for the cache to matter, and has no PMU. */
static void start_fast(void)
{
	start(2);
	world.no_pmu = true;
	world.step_ns = RSCOPE_MS / 20;
	world.speed = FAST;
	world.ring_messages = 32 * MIB / world.message_bytes;
	world.sender[0].offered = world.sender[1].offered = 2 * FAST;
}

/* These two have the proportions that 'rdmascope-perf carc --native' shows. */
static void use_a_pool(void)
{
	world.cache_bytes = 2 * MIB;
	world.spilled_speed = FAST / 2;
	world.full_speed = 0;
}

static void use_a_ring(void)
{
	world.cache_bytes = 1;
	world.spilled_speed = FAST * 0.75;
	world.full_speed = FAST;
}

static void a_ring_is_let_go(void **state)
{
	for (int pmu = 0; pmu <= 1; pmu++) {
		struct world_result result;

		start_fast();
		world.no_pmu = !pmu;
		use_a_ring();
		result = run_for(20);
		assert_near(result.throughput, FAST, 0.02);
		assert_true(result.let_go_part > 0.9);
	}
}

static void a_pool_keeps_its_gain(void **state)
{
	start_fast();
	use_a_pool();
	assert_near(run_for(20).throughput, FAST, 0.04);
	assert_near(run_for(100).throughput, FAST, 0.01);
}

static void a_pool_that_is_seen_not_to_miss_is_never_let_go(void **state)
{
	start_fast();
	use_a_pool();
	world.no_pmu = false;
	assert_in_range(run_for(10).peak_backlog, 0, MIB);
}

static void it_takes_hold_again_when_that_would_gain(void **state)
{
	start_fast();
	use_a_ring();
	run_for(100);
	use_a_pool();
	assert_near(run_for(0.1).throughput, FAST / 2, 0.02);
	run_for(50);
	assert_near(run_for(20).throughput, FAST, 0.04);
	use_a_ring();
	run_for(100);
	assert_near(run_for(20).throughput, FAST, 0.02);
}

static void holding_that_costs_nothing_goes_on(void **state)
{
	start_fast();
	run_for(5);
	assert_true(run_for(30).let_go_part < 0.02);
}

static void a_consumer_that_often_loses_its_cpu_is_judged_rightly(void **state)
{
	for (uint64_t seed = 1; seed <= 6; seed++) {
		uint64_t random = seed;
		bool ring = seed % 2;
		double let_go_part = 0;

		start_fast();
		for (int i = 0; i < 200; i++) {
			world.speed = FAST;
			(ring ? use_a_ring : use_a_pool)();
			let_go_part +=
				run_for(random_between(&random, 20, 180) / 1e3).let_go_part / 200;
			world.speed = world.spilled_speed = world.full_speed = 0;
			run_for(random_between(&random, 1, 20) / 1e3);
		}
		assert_true(ring ? let_go_part > 0.85 : let_go_part < 0.1);
	}
}

static void one_process_is_let_go_and_another_held(void **state)
{
	start(2);
	world.sender[1].process = 1;
	world.sender[0].ignored = true;
	for (int i = 0; i < 100 && !world.processes[0].let_go; i++)
		run_for(0.1);
	assert_true(world.processes[0].let_go);
	run_for(2);
	assert_false(world.processes[1].let_go);
	assert_in_range(world.sender[1].qp.backlog, 0, MIB);
}

/* From just over half of the share, where credit ends, to several budgets. */
static void a_consumer_that_needs_more_than_its_share_is_not_choked(void **state)
{
	static const uint64_t needs[] = { 36, 48, 64, 256 };

	for (size_t i = 0; i < 2 * RSCOPE_ARRAY_SIZE(needs); i++) {
		start(1);
		world.speed = 4 * MB;
		world.ring_messages = 1024;
		*(i % 2 ? &world.kept_messages : &world.batch_messages) = needs[i / 2];
		run_for(90);
		assert_true(run_for(200).throughput > 0.9 * world.speed);
	}
}

static void a_pause_is_not_taken_for_a_need_for_long(void **state)
{
	for (int seconds = 1; seconds < 20; seconds += 3) {
		start(2);
		world.ring_messages = 8 * MIB / world.message_bytes;
		run_for(5);
		world.speed = 0;
		run_for(seconds);
		world.speed = MB;
		run_for(60);
		settle_within_budget();
	}
}

/* From megabytes a second to tens of gigabytes, with the time that a budget lasts as the unit. */
static void any_speed_and_crowd_stays_within_the_budget_and_keeps_busy(void **state)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		uint64_t random = seed, budget = random_between(&random, 4, 16) * MIB, unit_ns;
		struct world_result result;

		start((int)random_between(&random, 1, WORLD_SENDERS));
		world.pool.full_budget = budget;
		world.message_bytes = 4096 << random_between(&random, 0, 2);
		world.speed = 4 * MB * (1 << random_between(&random, 0, 13));
		unit_ns = (uint64_t)((double)budget / world.speed * 1e9);
		world.step_ns = rscope_min(unit_ns / 200, RSCOPE_MS);
		for (int i = 0; i < world.senders; i++)
			world.sender[i].offered = world.speed * random_between(&random, 2, 8);
		assert_in_range(world_run(&world, 5 * unit_ns + 50 * RSCOPE_MS).peak_backlog, 0,
				budget);
		result = world_run(&world, 10 * unit_ns);
		assert_in_range(result.peak_backlog, 0, budget);
		assert_near(result.throughput, world.speed, 0.02);
		for (int i = 0; i < world.senders; i++)
			assert_near(result.rates[i], world.speed / world.senders, 0.08);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_grants_the_backlog_runs_away),
		cmocka_unit_test(the_rate_follows_the_consumer_down_and_up),
		cmocka_unit_test(a_modest_sender_gets_all_that_it_asks_and_the_rest_share_the_rest),
		cmocka_unit_test(a_host_gains_nothing_by_more_qps),
		cmocka_unit_test(an_idle_sender_gives_its_share_back_and_can_return),
		cmocka_unit_test(a_stopped_process_starves_no_other),
		cmocka_unit_test(misses_shrink_the_budget_and_it_grows_back),
		cmocka_unit_test(misses_that_no_backlog_explains_leave_the_budget_alone),
		cmocka_unit_test(endless_misses_leave_an_eighth),
		cmocka_unit_test(a_backlog_from_before_the_count_began_is_drained),
		cmocka_unit_test(a_restart_with_no_backlog_costs_under_a_second),
		cmocka_unit_test(a_pause_does_not_end_the_search_for_a_hidden_backlog),
		cmocka_unit_test(a_user_gains_nothing_by_naming_hosts),
		cmocka_unit_test(a_ring_is_let_go),
		cmocka_unit_test(a_pool_keeps_its_gain),
		cmocka_unit_test(a_pool_that_is_seen_not_to_miss_is_never_let_go),
		cmocka_unit_test(it_takes_hold_again_when_that_would_gain),
		cmocka_unit_test(holding_that_costs_nothing_goes_on),
		cmocka_unit_test(a_consumer_that_often_loses_its_cpu_is_judged_rightly),
		cmocka_unit_test(one_process_is_let_go_and_another_held),
		cmocka_unit_test(a_consumer_that_needs_more_than_its_share_is_not_choked),
		cmocka_unit_test(a_pause_is_not_taken_for_a_need_for_long),
		cmocka_unit_test(any_speed_and_crowd_stays_within_the_budget_and_keeps_busy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
