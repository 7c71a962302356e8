// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Cgroup paths, and what /proc says of a process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/owners/process.h"

#define POD "0f6e2b1c-53aa-4b7e-9c1d-8e2f5a7b9c10"

static void jobs_and_pods_are_found_in_cgroup_paths(void **state)
{
	static const struct {
		const char *text, *job, *pod;
	} cases[] = {
		{ "0::/system.slice/slurmstepd.scope/job_4711/step_0/user/task_3\n", "4711", "" },
		{ "0::/system.slice/node7_slurmstepd.scope/job_9", "9", "" },
		{ "5:cpuset:/slurm/uid_1000/job_88/step_batch\n0::/system.slice\n", "88", "" },
		{ "4:cpu,cpuacct:/kubepods/burstable/pod" POD "/abc\n", "", POD },
		{ "0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod0f6e2b1c_53aa_4b7e_9c1d_8e2f5a7b9c10.slice/crio-1.scope\n",
		  "", POD },
		{ "0::/kubepods/pod0123456789abcdef0123456789abcdef/x\n", "",
		  "0123456789abcdef0123456789abcdef" },
		{ "0::/backup/job_12\n", "", "" },
		{ "0::/slurm/job_12x\n", "", "" },
		{ "0::/slurm/job_12345678901234567890\n", "", "" },
		{ "0::/kubepods/podabc\n", "", "" },
		{ "0::/machine.slice/libpod" POD "\n", "", "" },
		{ "\n\nno colons\n1:\n", "", "" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct rscope_owner owner = { .job = "stale", .pod = "stale" };

		rscope_parse_cgroups(cases[i].text, &owner);
		assert_string_equal(owner.job, cases[i].job);
		assert_string_equal(owner.pod, cases[i].pod);
	}
}

static void the_most_telling_hierarchy_is_shown(void **state)
{
	struct rscope_owner owner;

	rscope_parse_cgroups("3:cpu:/\n2:memory:/a\n0::/b:c\n", &owner);
	assert_string_equal(owner.cgroup, "/b:c");
	rscope_parse_cgroups("3:cpu:/\n2:memory:/a\n0::/\n", &owner);
	assert_string_equal(owner.cgroup, "/a");
	rscope_parse_cgroups("2:memory:/slurm/job_1\n0::/b\n", &owner);
	assert_string_equal(owner.cgroup, "/slurm/job_1");
}

static void a_long_or_hostile_path_is_cut_and_defused(void **state)
{
	char text[600] = "0::/\033[2J\xff";
	struct rscope_owner owner;

	memset(text + strlen(text), 'x', 400);
	memcpy(text + strlen(text), "/slurm/job_5", sizeof("/slurm/job_5"));
	rscope_parse_cgroups(text, &owner);
	assert_memory_equal(owner.cgroup, "/?[2J?x", 7);
	assert_int_equal(strlen(owner.cgroup), sizeof(owner.cgroup) - 1);
	assert_string_equal(owner.job, "5");
}

static void *describe_self(void *owner)
{
	prctl(PR_SET_NAME, "worker");
	rscope_describe_process(gettid(), owner);
	return NULL;
}

static void a_thread_stands_for_its_process(void **state)
{
	uint64_t start = rscope_thread_start(getpid());
	struct rscope_owner owner;
	pthread_t thread;

	prctl(PR_SET_NAME, "a) 1 2\n\033b");
	assert_int_equal(pthread_create(&thread, NULL, describe_self, &owner), 0);
	pthread_join(thread, NULL);
	assert_int_equal(owner.pid, getpid());
	assert_string_equal(owner.command, "a) 1 2??b");
	assert_true(start > 1);
	assert_int_equal(rscope_thread_start(getpid()), start);
}

static void a_process_that_cannot_be_seen_keeps_its_pid(void **state)
{
	struct rscope_owner owner;

	rscope_describe_process(INT32_MAX, &owner);
	assert_int_equal(owner.pid, INT32_MAX);
	assert_string_equal(owner.command, "?");
	assert_int_equal(rscope_thread_start(INT32_MAX), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_and_pods_are_found_in_cgroup_paths),
		cmocka_unit_test(the_most_telling_hierarchy_is_shown),
		cmocka_unit_test(a_long_or_hostile_path_is_cut_and_defused),
		cmocka_unit_test(a_thread_stands_for_its_process),
		cmocka_unit_test(a_process_that_cannot_be_seen_keeps_its_pid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
