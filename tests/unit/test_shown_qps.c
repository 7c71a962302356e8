// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which of a host's QPs the agent lists, when it cannot list them all. */
#include "model/verbs/shown.h"
#include "rig.h"

#define LATELY (100 * SECOND)

static struct rscope_local_qp *add(struct rscope_host *host, uint32_t pid)
{
	struct rscope_local_qp *qp = rscope_list_add(&host->qps);

	assert_non_null(qp);
	*qp = (struct rscope_local_qp){ .qpn = host->qps.count, .owner.pid = pid };
	return qp;
}

static void trouble_and_news_come_before_many_quiet_qps(void **state)
{
	struct rscope_qp_bounds bounds = { { 9, 9, 9, 2 }, .in_all = 9, .lately_ns = LATELY };
	static const uint32_t wanted[] = { 3005, 3004, 3003, 1, 3001 };
	struct rscope_host host = { 0 }, chosen;

	for (int i = 0; i < 3000; i++)
		add(&host, 1);
	add(&host, 2);
	add(&host, 1)->gone_ns = LATELY - 1;
	add(&host, 1)->work = (struct rscope_work){ .known = true, .outstanding = 1 };
	add(&host, 1)->gone_ns = LATELY + 1;
	add(&host, 1)->work.stall.since_ns = 1;
	chosen = host;
	assert_int_equal(rscope_choose_qps(&chosen, &bounds), 0);
	assert_int_equal(chosen.qps.count, RSCOPE_ARRAY_SIZE(wanted));
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(wanted); i++)
		assert_int_equal(chosen.qps.items[i].qpn, wanted[i]);
	assert_int_equal(chosen.omitted_qps, 2999);
	free(chosen.qps.items);

	chosen = host;
	bounds.in_all = 1;
	assert_int_equal(rscope_choose_qps(&chosen, &bounds), 0);
	assert_int_equal(chosen.qps.items[0].qpn, 3005);
	assert_int_equal(chosen.omitted_qps, 3003);
	free(chosen.qps.items);
	free(host.qps.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(trouble_and_news_come_before_many_quiet_qps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
