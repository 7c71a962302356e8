// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Pods' names from the kubelet's folders, and how they are shown. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/owners/pods.h"
#include "host/owners/process.h"

#define UID "0f6e2b1c-53aa-4b7e-9c1d-8e2f5a7b9c10"
#define STATIC_UID "0123456789abcdef0123456789abcdef"

static const char *named(struct rscope_pods *pods, uint64_t seconds, const char *uid)
{
	static struct rscope_pod_text text;
	struct rscope_owner owner = { .pod_name = "stale" };

	snprintf(owner.pod, sizeof(owner.pod), "%s", uid);
	rscope_pods_name(pods, seconds * RSCOPE_SECOND, &owner);
	text = rscope_pod_text(&owner);
	return text.s;
}

static void names_are_read_once_and_outlast_their_folders(void **state)
{
	static const char *const entries[] = { "ml_trainer-0_" UID,
					       "kube-system_etcd-node1.example_" STATIC_UID,
					       "ml_\033[2J_bad", "_nameless_bad", "plain" };
	char folder[] = "/tmp/rdmascope-pods-XXXXXX";
	struct rscope_pods pods = { .folder = mkdtemp(folder) };

	assert_int_equal(chdir(folder), 0);
	assert_string_equal(named(&pods, 0, UID), UID);
	for (size_t i = 0; i < sizeof(entries) / sizeof(*entries); i++)
		assert_int_equal(mkdir(entries[i], 0700), 0);
	assert_string_equal(named(&pods, 59, UID), UID);
	assert_string_equal(named(&pods, 60, UID), "ml/trainer-0");
	assert_string_equal(named(&pods, 60, "bad"), "bad");
	assert_string_equal(named(&pods, 60, ""), "");
	for (size_t i = 0; i < sizeof(entries) / sizeof(*entries); i++)
		assert_int_equal(rmdir(entries[i]), 0);
	assert_int_equal(rmdir(folder), 0);
	assert_string_equal(named(&pods, 999, "new"), "new");
	assert_string_equal(named(&pods, 999, UID), "ml/trainer-0");
	assert_string_equal(named(&pods, 999, STATIC_UID), "kube-system/etcd-node1.example");
	for (int i = 0; i < 10000; i++) {
		char uid[16];

		snprintf(uid, sizeof(uid), "%d", i);
		named(&pods, 999, uid);
	}
	assert_in_range(pods.known.count, 1, 4096);
	rscope_hash_clear(&pods.known);
}

static void a_pod_is_found_from_inside_another(void **state)
{
	struct rscope_owner owner;

	rscope_parse_cgroups("0::/../../pod" UID "/abc\n", &owner);
	assert_string_equal(owner.pod, UID);
	rscope_parse_cgroups("0::/../../../besteffort/pod" UID "/abc\n", &owner);
	assert_string_equal(owner.pod, UID);
	rscope_parse_cgroups("0::/../../../../machine.slice/libpod" UID "\n", &owner);
	assert_string_equal(owner.pod, "");
}

static void text_keeps_pods_apart(void **state)
{
	struct rscope_owner one = { 7, "python", .pod = UID, "ml", "trainer-0" }, other = one;

	assert_string_equal(rscope_owner_text(&one).s, "python[7] pod ml/trainer-0");
	*other.pod = 'f';
	assert_false(rscope_is_same_job(&one, &other));
	snprintf(other.pod_name, sizeof(other.pod_name), "%0200d-worker-17", 0);
	assert_string_equal(rscope_pod_text(&other).s,
			    "ml/0000000000000000000000000...000000000000000000-worker-17");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_read_once_and_outlast_their_folders),
		cmocka_unit_test(a_pod_is_found_from_inside_another),
		cmocka_unit_test(text_keeps_pods_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
