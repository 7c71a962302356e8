// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The whole path is run on page faults, which need no PMU and can be made to order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/cache/llc.h"
#include "host/cache/perf_event.h"

#define PAGES 2000
#define STRAY_FAULTS 500 /* stacks, libraries and the sanitizers' shadow */

static struct rscope_llc_counters *counters;
static struct rscope_snapshot snapshot;
static struct rscope_error error;
static int channel[2];

static uint64_t scaled(struct rscope_perf_sample *last, uint64_t value, uint64_t enabled_ns,
		       uint64_t running_ns)
{
	uint64_t gain;

	assert_true(rscope_perf_scale(
		last, &(struct rscope_perf_sample){ value, enabled_ns, running_ns }, &gain));
	return gain;
}

static void each_interval_is_scaled_by_its_own_share(void **state)
{
	struct rscope_perf_sample last = { 0 }, starved = { 1010, 300, 125 };
	uint64_t gain;

	assert_int_equal(scaled(&last, 1000, 100, 25), 4000);
	/* Scaling the totals would now give 1616, which is a step back. */
	assert_int_equal(scaled(&last, 1010, 200, 125), 10);
	assert_int_equal(scaled(&last, 1010, 200, 125), 0);
	assert_false(rscope_perf_scale(&last, &starved, &gain));
	assert_int_equal(scaled(&last, 1110, 400, 175), 400);
	last = (struct rscope_perf_sample){ 0 };
	assert_int_equal(scaled(&last, 1ULL << 50, 1ULL << 41, 1ULL << 40), 1ULL << 51);
}

static void events_go_by_name(void **state)
{
	struct rscope_perf_event event;

	assert_int_equal(rscope_perf_event_named("LLC-load-misses", &event, &error), 0);
	assert_int_equal(event.attr.type, PERF_TYPE_HW_CACHE);
	assert_int_equal(event.attr.config, 0x10002);
	assert_int_equal(rscope_perf_event_named("r412e", &event, &error), 0);
	assert_int_equal(event.attr.type, PERF_TYPE_RAW);
	assert_int_equal(event.attr.config, 0x412e);
	assert_int_equal(rscope_perf_event_named("perf::PERF_COUNT_SW_PAGE_FAULTS", &event, &error),
			 0);
	assert_int_equal(event.attr.type, PERF_TYPE_SOFTWARE);
	assert_int_equal(event.attr.config, PERF_COUNT_SW_PAGE_FAULTS);
	assert_int_equal(rscope_llc_open(NULL, "LLC-mises", &counters, &error), -EINVAL);
	assert_non_null(strstr(error.text, "'LLC-mises'"));
}

static void refresh(void)
{
	snapshot.now_ns += 2 * RSCOPE_SECOND;
	assert_int_equal(rscope_llc_refresh(counters, &snapshot), 0);
}

static void there_are_figures_or_a_reason(void **state)
{
	assert_int_equal(rscope_llc_open(NULL, NULL, &counters, &error), 0);
	refresh();
	assert_string_equal(snapshot.host.llc_events[1], "cache-misses");
	assert_int_equal(!snapshot.host.sockets.count, !!*snapshot.host.llc_missing);
}

static void too_few_descriptors_give_no_partial_sum(void **state)
{
	struct rlimit usual, few;

	getrlimit(RLIMIT_NOFILE, &usual);
	few = (struct rlimit){ 257, usual.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
	assert_int_equal(rscope_llc_open("cpu-clock", "page-faults", &counters, &error), 0);
	setrlimit(RLIMIT_NOFILE, &usual);
	rscope_list_add(&snapshot.host.processes)->owner.pid = getpid();
	refresh();
	assert_int_equal(snapshot.host.sockets.count, 0);
	assert_true(*snapshot.host.llc_missing);
	assert_int_equal(snapshot.host.processes.items[0].llc.references.state, RSCOPE_ABSENT);
}

__attribute__((no_sanitize("address"))) static void *touch_pages(void *unused)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++)
		((volatile char *)pages)[i * page] = 1;
	return NULL;
}

/* Says that the last step is done, and waits to be told to take the next. */
static void pause_at(int end)
{
	char byte = 0;

	if (write(end, &byte, 1) != 1 || read(end, &byte, 1) != 1)
		_exit(0);
}

static void *old_thread(void *unused)
{
	pthread_t new_thread;

	pause_at(channel[1]);
	touch_pages(NULL);
	pause_at(channel[1]);
	pthread_create(&new_thread, NULL, touch_pages, NULL);
	pthread_join(new_thread, NULL);
	pause_at(channel[1]);
	return NULL;
}

static pid_t start_child(void)
{
	pthread_t thread;
	pid_t child;
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, channel), 0);
	child = fork();
	if (!child) {
		close(channel[0]);
		pthread_create(&thread, NULL, old_thread, NULL);
		pthread_join(thread, NULL);
		_exit(0);
	}
	close(channel[1]);
	assert_int_equal(read(channel[0], &byte, 1), 1);
	return child;
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 16384; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static bool may_count_own_processes(void)
{
	struct rscope_perf_sum sum = { 0 };
	struct rscope_perf_event event;
	int err;

	rscope_perf_event_named("page-faults", &event, &error);
	err = rscope_perf_add_thread(&sum, &event, getpid());
	rscope_perf_close(&sum);
	return err != -EACCES && err != -EPERM && err != -ENOSYS;
}

static void old_and_new_threads_of_an_owner_are_counted(void **state)
{
	const struct rscope_reading *faults;
	uint64_t on_sockets = 0;
	int descriptors;
	pid_t child;
	char byte = 0;

	if (!may_count_own_processes())
		skip();
	child = start_child();
	assert_int_equal(rscope_llc_open("cpu-clock", "page-faults", &counters, &error), 0);
	descriptors = open_descriptors();
	rscope_list_add(&snapshot.host.processes)->owner.pid = child;
	faults = &snapshot.host.processes.items[0].llc.misses;
	refresh();
	assert_int_equal(faults->state, RSCOPE_COUNTING);
	assert_true(isnan(faults->per_second));
	for (uint64_t round = 1; round <= 2; round++) {
		uint64_t before = faults->total;

		assert_int_equal(write(channel[0], &byte, 1), 1);
		assert_int_equal(read(channel[0], &byte, 1), 1);
		refresh();
		assert_in_range(faults->total - before, PAGES, PAGES + STRAY_FAULTS);
		assert_int_equal(2 * faults->per_second, faults->total - before);
	}
	for (size_t i = 0; i < snapshot.host.sockets.count; i++)
		on_sockets += snapshot.host.sockets.items[i].llc.misses.gained;
	assert_true(*snapshot.host.llc_missing || on_sockets >= 2 * PAGES);

	snapshot.host.processes.count = 0;
	refresh();
	assert_int_equal(open_descriptors(), descriptors);
	close(channel[0]);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static int tear_down(void **state)
{
	rscope_llc_close(counters);
	rscope_host_free(&snapshot.host);
	snapshot = (struct rscope_snapshot){ 0 };
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_interval_is_scaled_by_its_own_share),
		cmocka_unit_test(events_go_by_name),
		cmocka_unit_test_teardown(there_are_figures_or_a_reason, tear_down),
		cmocka_unit_test_teardown(too_few_descriptors_give_no_partial_sum, tear_down),
		cmocka_unit_test_teardown(old_and_new_threads_of_an_owner_are_counted, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
